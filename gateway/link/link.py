"""The link to one peer, as its user sees it."""

from collections.abc import Iterator

from gateway.base.clock import SECOND
from gateway.base.snapshot import LinkSnapshot
from gateway.link.connection import Connection
from gateway.link.contract import LinkEvent, LinkSettings
from gateway.link.layout import FAR_CHUNK_BYTES, SHORT_HEADER
from gateway.link.path import Path


class Link:
    """What the user of a link may see and do. `contract.py` has the promises."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self._path, self._connection = path, connection

    @property
    def settings(self) -> LinkSettings:
        return self._path.settings

    @property
    def up(self) -> bool:
        return self._connection.up

    @property
    def heard_ns(self) -> int:
        """When the last authentic packet came, or 0."""
        return self._connection.heard_ns

    @property
    def rate_bps(self) -> float:
        """The estimate of the line's rate, or this peer's share of the uplink if that is less."""
        return self._path.rate_bps

    @property
    def sent_bytes(self) -> int:
        return self._path.sent_bytes

    @property
    def free_ns(self) -> int:
        """When the pacer allows the next packet."""
        return self._path.pacer.free_ns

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
        """The mean change of delay from one of the peer's packets to the next, as in RTP, net of their sizes."""
        return int(self._connection.clock.jitter_ns)

    @property
    def loss(self) -> float:
        """The recent share of our packets that the path lost. Outages and refusals are not in it."""
        return self._path.loss

    @property
    def has_events(self) -> bool:
        return bool(self._connection.exchange.sender.loss_detector.settled or self._connection.received)

    def events(self) -> Iterator[LinkEvent]:
        """Take them all, after each datagram that the endpoint says is for this link, and after its timers have run."""
        return self._connection.events()

    def set_greeting(self, greeting: bytes) -> None:
        """At most 256 bytes for the hello."""
        self._connection.greeting = greeting

    def ask_for_packet(self, at_ns: int) -> None:
        """When the user next wants one, for its frames or for data not yet written to a stream. Say so after each."""
        self._connection.exchange.sender.wanted_ns = at_ns

    def write(self, stream: int, data: bytes) -> None:
        """Bytes are kept until they are acknowledged, so the user limits how far it writes ahead."""
        sender = self._connection.exchange.sender
        sender.outflows[stream].write(data)
        sender.streams_stirred = True

    def waiting(self, stream: int) -> int:
        """Bytes that are unsent or lost."""
        return self._connection.exchange.sender.outflows[stream].waiting()

    def written(self, stream: int) -> int:
        return self._connection.exchange.sender.outflows[stream].written

    def acknowledged(self, stream: int) -> int:
        """The offset up to which the peer's user has every byte."""
        return self._connection.exchange.sender.outflows[stream].acknowledged

    def has_window(self, stream: int) -> bool:
        return self._connection.exchange.sender.outflows[stream].has_window()

    def reset(self, now_ns: int, reason: str) -> None:
        """Start afresh. There are no more packets or data until `PeerRestarted`, which the peer's user gets too."""
        self._connection.reset(now_ns, reason)

    def snapshot(self) -> LinkSnapshot:
        path = self._path
        return LinkSnapshot(
            up=self.up,
            round_trip_s=self.round_trip_ns / SECOND if path.round_trip.is_measured else 0.0,
            jitter_s=self.jitter_ns / SECOND,
            loss=path.loss,
            rate_bps=self.settings.rate_bps,
            estimated_rate_bps=path.rate_bps,
            sent_bytes=path.sent_bytes,
            received_bytes=path.received_bytes,
            sent_datagrams=path.sent_datagrams,
            lost_datagrams=path.lost_datagrams,
            sessions=self._connection.session_count,
            malformed=path.malformed,
            mtu_bytes=path.mtu.size_bytes,
            is_stale=self.up and self._connection.is_stale,
        )
