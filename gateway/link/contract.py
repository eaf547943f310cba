"""What a link and the port above it promise each other.

The link pulls: when the line has room and the port says that it has something, the port fills one packet. A packet
carries chunks of reliable, ordered byte streams, and unreliable frames whose fate is reported.
"""

from dataclasses import dataclass
from typing import Protocol

STREAMS = 4  # stream 0 is for urgent data: on a lossy or long path, its small chunks are sent twice
FRAME_KINDS = 8
TICK_NS = 100_000  # the unit of a packet's own time


@dataclass(frozen=True, slots=True)
class LinkSettings:
    name: str
    fingerprint: str
    rate_bps: float
    address: tuple[str, int] | None = None  # a host name or a numeric host, and a port; None if the peer dials in
    mtu: int = 1228  # the largest IP packet, `overhead` included
    overhead: int = 0  # bytes that an inline encryptor adds to each datagram
    adapt: bool = True
    other_fingerprints: tuple[str, ...] = ()  # also accepted, while the peer replaces its key

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return self.fingerprint, *self.other_fingerprints


@dataclass(frozen=True, slots=True)
class Arrival:
    """The packet that a frame or a stream chunk came in."""

    now_ns: int
    number: int  # as `Packet.number`
    tick: int  # as `Packet.tick`
    offset_ns: int  # add this to a time on the peer's clock for our time, late by the path's least delay


class Packet(Protocol):
    """One datagram being filled. Contents reach the other port in the order that they were added."""

    @property
    def number(self) -> int:
        """Rises by one for each packet, from 1, until `Port.restarted`."""

    @property
    def tick(self) -> int:
        """The time on the sender's clock, divided by TICK_NS and rounded down. The receiver gets the same number."""

    @property
    def room(self) -> int:
        """The largest payload of a frame or chunk that still fits the size that suits the line's rate."""

    @property
    def limit(self) -> int:
        """The largest payload of a frame that still fits the MTU, for one that cannot be cut to `room`."""

    def shrink(self, by_bytes: int) -> None:
        """Give up that much of `room`."""

    def add_stream(self, stream: int, most: int) -> int:
        """Add up to `most` bytes of what the stream has waiting, lost chunks first. Returns the bytes added."""

    def add_frame(self, kind: int, payload: bytes) -> None: ...


class Port(Protocol):
    """The user of a link."""

    def greeting(self) -> bytes:
        """At most 256 bytes for the hello."""

    def restarted(self, now_ns: int, greeting: bytes) -> None:
        """A peer process that we had not met has said hello. Streams and packet numbers begin afresh.

        Packets that were in flight to its predecessor are not settled.
        """

    def due_ns(self) -> int:
        """When the port next wants a packet to fill, for its frames or for data not yet written to a stream."""

    def fill(self, now_ns: int, packet: Packet) -> None:
        """Fill a packet. Streams move only through `add_stream`, so the port decides all priorities."""

    def take_stream(self, arrival: Arrival, stream: int, data: bytes) -> None:
        """The next bytes of a stream, once each and in order."""

    def take_frame(self, arrival: Arrival, kind: int, payload: bytes) -> bool:
        """A frame, at most once. False refuses it, and the packet then goes unacknowledged."""

    def settled(self, now_ns: int, number: int, acknowledged: bool) -> None:
        """The fate of a packet that held frames, exactly once. One reported lost may have arrived all the same."""
