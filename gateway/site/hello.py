"""What two sites tell each other in the link's hello, and the shapes of network that they refuse."""

from typing import Any, NamedTuple

from gateway.interest.settings import Subscription

_FLAGS = ("any_channel", "is_choosy", "claims_spoke", "has_other_peers", "is_exact", "is_promoted", "has_listened")
TIME_BYTES = 6


class Greeting(NamedTuple):
    channels: tuple[int, ...]
    any_channel: bool  # a hub, which may need a channel on which it has no LAN
    is_choosy: bool  # wants no entity until it has stated its interest
    claims_spoke: bool  # takes the other site for its spoke
    has_other_peers: bool
    is_exact: bool  # in what it sends
    is_promoted: bool  # it has taken over from another host
    has_listened: bool  # it knows which events that host has put on the LANs
    # These two are on the sender's clock.
    listening_ms: int = 0  # since when it knows of every event that has reached its site
    last_event_ms: int = 0  # the time of the latest event that it has had from the other site

    @classmethod
    def unpack(cls, packed: bytes) -> "Greeting":
        """What is missing counts as zero, and what a later release adds is ignored."""
        end = 1 + 4 * sum(packed[:1])
        channels = tuple(int.from_bytes(packed[at : at + 4]) for at in range(1, end, 4))
        flags = sum(packed[end : end + 1])
        listening_ms, last_event_ms = (
            int.from_bytes(packed[at:][:TIME_BYTES]) for at in (end + 1, end + 1 + TIME_BYTES)
        )
        switches: Any = {name: bool(flags >> bit & 1) for bit, name in enumerate(_FLAGS)}
        return cls(channels, **switches, listening_ms=listening_ms, last_event_ms=last_event_ms)

    def pack(self) -> bytes:
        flags = sum(getattr(self, name) << bit for bit, name in enumerate(_FLAGS))
        channels = b"".join(each.to_bytes(4) for each in self.channels)
        times = b"".join(max(0, each).to_bytes(TIME_BYTES) for each in (self.listening_ms, self.last_event_ms))
        return bytes((len(self.channels),)) + channels + bytes((flags,)) + times

    @property
    def subscription(self) -> Subscription:
        """What to assume until the site states one."""
        return Subscription(
            None if self.any_channel else self.channels, is_choosy=self.is_choosy, is_waiting=self.is_choosy
        )


def refusal(ours: Greeting, theirs: Greeting) -> str | None:
    """Only hubs relay, and only to and from spokes. So nothing can loop, or come twice, if each spoke is a leaf."""
    if ours.claims_spoke and theirs.claims_spoke:
        return "each site has the other as a spoke. Keep spoke = true only in the hub's config"
    if ours.claims_spoke and theirs.has_other_peers:
        return "it is a spoke here, but has other peers. A spoke's config lists its one hub and no other peer"
    if theirs.claims_spoke and ours.has_other_peers:
        return "it has this site as a spoke, but this site has other peers. A spoke's config lists only its one hub"
    return None
