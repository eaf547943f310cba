"""What a link and its user promise each other. The user makes every call, and the link keeps no reference to it.

The link sets the pace. Its user says when it next wants a packet, and is handed one to fill when the line has room. A
packet carries chunks of reliable, ordered byte streams, and unreliable frames whose fate is reported. Whatever the link
has to tell is an event, which the user polls for.

A link has one path or several. Packets on different paths may overtake each other, and the link chooses the path.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

STREAMS = 4  # stream 0 is for urgent data: on a lossy or long path, its small chunks are sent twice
FRAME_KINDS = 8
TICK_NS = 100_000  # the unit of a packet's own time


@dataclass(frozen=True, slots=True)
class PathSettings:
    """One path of the link to a peer."""

    name: str  # the peer's
    fingerprint: str
    rate_bps: float
    address: tuple[str, int] | None = None  # a host name or a numeric host, and a port; None if the peer dials in
    mtu: int = 1228  # the largest IP packet, `overhead` included
    overhead: int = 0  # bytes that an inline encryptor adds to each datagram
    adapt: bool = True
    other_fingerprints: tuple[str, ...] = ()  # also accepted, while the peer replaces its key
    path: str = ""  # its own name, which is the same at both ends
    is_backup: bool = False
    way: str = ""  # by which it is dialled, as in an `Address`
    uplink_bps: float | None = None  # shared by every peer's path of this name, in place of the site's uplink

    @property
    def title(self) -> str:
        return f'peer "{self.name}"' + f', path "{self.path}",' * bool(self.path)

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return self.fingerprint, *self.other_fingerprints


class Arrival(NamedTuple):
    """The packet that a frame or a stream chunk came in."""

    now_ns: int
    number: int  # as `Packet.number`
    tick: int  # as `Packet.tick`
    offset_ns: int  # add this to a time on the peer's clock for our time, late by the path's least delay
    lag_ns: int = 0  # by how much its own path is longer than the one that the offset goes by


class Packet(Protocol):
    """One datagram being filled. Contents reach the other end in the order that they were added.

    Streams move only through `add_stream`, so the link's user decides all priorities.
    """

    @property
    def peer(self) -> str:
        """The name of the link that it is for."""

    @property
    def number(self) -> int:
        """Rises by one for each packet on any path, from 1, until `PeerRestarted`."""

    @property
    def tick(self) -> int:
        """The time on the sender's clock, divided by TICK_NS and rounded down. The receiver gets the same number."""

    @property
    def lag_ns(self) -> int:
        """How much later it will arrive than one on the quickest path would. 0 if that is too little to matter."""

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


class PeerRestarted(NamedTuple):
    """A peer process that we had not met has said hello. Streams and packet numbers begin afresh.

    Packets that were in flight to its predecessor are not settled.
    """

    greeting: bytes
    offset_ns: int  # roughly as in `Arrival`


class PassedOver(NamedTuple):
    """The peer has taken another host for this site. Nothing crosses until `PeerRestarted`."""


class StreamReceived(NamedTuple):
    """The next bytes of a stream, once each and in order."""

    arrival: Arrival
    stream: int
    data: bytes


@dataclass(slots=True)
class FrameReceived:
    """A frame, at most once. To leave its packet unacknowledged, set `is_refused` before taking the next event."""

    arrival: Arrival
    kind: int
    payload: bytes
    is_refused: bool = False


class PacketSettled(NamedTuple):
    """The fate of a packet that held frames, exactly once. One reported lost may have arrived all the same."""

    number: int
    is_acknowledged: bool


LinkEvent = PeerRestarted | PassedOver | StreamReceived | FrameReceived | PacketSettled
