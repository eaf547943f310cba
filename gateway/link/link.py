"""The link to one peer, as its user sees it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gateway.base.clock import SECOND
from gateway.base.snapshot import LinkSnapshot
from gateway.link.connection import Connection
from gateway.link.contract import LinkEvent
from gateway.link.layout import FAR_CHUNK_BYTES, SHORT_HEADER
from gateway.link.path import DATAGRAM_HOLD_NS, Path
from gateway.link.scheduler import PROMPT_NS
from gateway.link.subflow import Subflow

_COUNTS = "received_bytes", "sent_datagrams", "lost_datagrams", "sessions", "malformed"


class Link:
    """What a link's user may see and do. `contract.py` has the promises. Sizes and delays are the quickest path's."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._subflows, self._scheduler = connection, connection.subflows, connection.scheduler

    @property
    def _path(self) -> Path:
        return self._scheduler.lead.path

    @property
    def ceiling_bps(self) -> float:
        """As configured, without any backup."""
        paths = [each.path.settings for each in self._subflows]
        return sum(each.rate_bps for each in paths if not each.is_backup) or sum(each.rate_bps for each in paths)

    @property
    def up(self) -> bool:
        return self._subflows[0].up or any(each.up for each in self._subflows)

    @property
    def heard_ns(self) -> int:
        """When the last authentic packet came, or 0."""
        return self._connection.heard_ns

    @property
    def rate_bps(self) -> float:
        """Of the paths in use: each one's estimate, or its share of the uplink if that is less."""
        if len(self._subflows) == 1:
            return self._subflows[0].path.rate_bps
        return sum(each.path.rate_bps for each in self._subflows if each.path.is_in_use)

    @property
    def prompt_rate_bps(self) -> float:
        """The same, without the paths that lag."""
        return sum(each.path.rate_bps for each in self._subflows if not each.path.lag_ns)

    @property
    def has_several_paths(self) -> bool:
        return len(self._subflows) > 1

    def tolerate(self, lag_ns: int) -> None:
        """Let paths be used that are so much longer than the quickest."""
        self._scheduler.patience_ns = lag_ns

    def stretch_packets(self, factor: float) -> None:
        """Let a packet hold the line for so many times as long as usual, which saves headers and costs delay."""
        for path in (each.path for each in self._subflows):
            if path.hold_ns != (hold_ns := round(factor * DATAGRAM_HOLD_NS)):
                path.hold_ns = hold_ns
                path.resize()

    def rivalry(self, now_ns: int) -> str:
        return self._connection.rivalry(now_ns)

    @property
    def sent_bytes(self) -> int:
        return self._connection.former_sent_bytes + sum(each.path.sent_bytes for each in self._subflows)

    @property
    def free_ns(self) -> int:
        """When the pacer allows the next packet."""
        return min((each.path.pacer.free_ns for each in self._subflows if each.path.is_in_use), default=0)

    @property
    def packet_bytes(self) -> int:
        """`Packet.room` in a packet that holds nothing, not even an acknowledgement."""
        return self._path.suited_bytes - SHORT_HEADER.size - FAR_CHUNK_BYTES

    @property
    def most_packet_bytes(self) -> int:
        """As `packet_bytes`, for `Packet.limit`."""
        return self._path.most_bytes - SHORT_HEADER.size - FAR_CHUNK_BYTES

    @property
    def overhead_bytes(self) -> int:
        """All the headers of a datagram."""
        return self._path.wrapping_bytes + SHORT_HEADER.size

    @property
    def round_trip_ns(self) -> int:
        return self._path.round_trip.smoothed_ns

    @property
    def least_round_trip_ns(self) -> int:
        return self._path.round_trip.least_ns

    @property
    def jitter_ns(self) -> int:
        """The mean change of delay from one of the peer's packets to the next, as in RTP, net of their sizes.

        Packets on several paths may overtake each other too.
        """
        return int(self._scheduler.lead.clock.jitter_ns) + PROMPT_NS // 3 * self.has_several_paths

    @property
    def loss(self) -> float:
        """The recent share of our packets that the path lost. Outages and refusals are not in it."""
        return self._path.loss

    @property
    def has_events(self) -> bool:
        return bool(self._connection.exchange.settled or self._connection.received)

    def events(self) -> Iterator[LinkEvent]:
        """Take them all, after each datagram that the endpoint says is for this link, and after its timers have run."""
        return self._connection.events()

    def set_greeting(self, greeting: bytes) -> None:
        """At most 200 bytes for the hello."""
        self._connection.greeting = greeting

    def ask_for_packet(self, at_ns: int) -> None:
        """When the user next wants one, for its frames or for data not yet written to a stream. Say so after each."""
        self._connection.exchange.wanted_ns = at_ns

    def write(self, stream: int, data: bytes) -> None:
        """Bytes are kept until they are acknowledged, so the user limits how far it writes ahead."""
        exchange = self._connection.exchange
        exchange.outflows[stream].write(data)
        exchange.streams_stirred = True

    def waiting(self, stream: int) -> int:
        """Bytes that are unsent or lost."""
        return self._connection.exchange.outflows[stream].waiting()

    def written(self, stream: int) -> int:
        return self._connection.exchange.outflows[stream].written

    def acknowledged(self, stream: int) -> int:
        """The offset up to which the peer's user has every byte."""
        return self._connection.exchange.outflows[stream].acknowledged

    def has_window(self, stream: int) -> bool:
        return self._connection.exchange.outflows[stream].has_window()

    def reset(self, now_ns: int, reason: str) -> None:
        """Start afresh. There are no more packets or data until `PeerRestarted`, which the peer's user gets too."""
        self._connection.reset(now_ns, reason)

    def snapshot(self) -> LinkSnapshot:
        """Counts are of all paths together, and the other figures of the quickest."""
        paths = {each.path.settings.path: _snapshot(each) for each in self._subflows}
        counts: dict[str, Any] = {name: sum(getattr(each, name) for each in paths.values()) for name in _COUNTS}
        working = [
            each.path
            for each in self._subflows
            if each.up and (each.path.is_in_use or not each.path.settings.is_backup)
        ]
        return replace(
            paths[self._path.settings.path],
            **counts,
            up=self.up,
            sent_bytes=self.sent_bytes,
            rate_bps=self.ceiling_bps,
            estimated_rate_bps=sum(each.rate_bps for each in working or [self._path]),
            is_stale=any(each.is_stale for each in paths.values()),
            version_conflict=self._connection.version_conflict,
            paths={name: each for name, each in paths.items() if name},
        )


def _snapshot(subflow: Subflow) -> LinkSnapshot:
    path = subflow.path
    return LinkSnapshot(
        up=subflow.up,
        round_trip_s=path.round_trip.smoothed_ns / SECOND if path.round_trip.is_measured else 0.0,
        jitter_s=subflow.clock.jitter_ns / SECOND,
        loss=path.loss,
        rate_bps=path.settings.rate_bps,
        estimated_rate_bps=path.rate_bps,
        sent_bytes=path.sent_bytes,
        received_bytes=path.received_bytes,
        sent_datagrams=path.sent_datagrams,
        lost_datagrams=path.lost_datagrams,
        sessions=subflow.session_count,
        malformed=path.malformed,
        mtu_bytes=path.mtu.size_bytes,
        is_stale=subflow.up and subflow.is_stale,
        is_in_use=path.is_in_use and subflow.is_flowing(),
    )
