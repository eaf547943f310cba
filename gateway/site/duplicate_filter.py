"""A message that reaches a site by two ways is passed on once. Repeats by one way are the simulator's own, and stay."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.snapshot import Concern, PeerSnapshot
from gateway.lan.loop_guard import CONCERN_NS, LoopGuard
from gateway.wire import dis
from gateway.world.messages import EXACT_KINDS, Message
from gateway.world.world import World

MEMORY_NS = 10 * SECOND  # by how much one way may be slower than the other
RETURN_NS = 2 * SECOND  # the same for a LAN's own message, while no loop is known there
MAX_REMEMBERED = 2**16  # in each of two generations


class DuplicateFilter:
    def __init__(self, world: World, journal: Journal) -> None:
        self._world, self._journal = world, journal
        # By digest: the peer or the LAN that a message came by, and when.
        self._recent: dict[int, tuple[str | LoopGuard, int]] = {}
        self._older: dict[int, tuple[str | LoopGuard, int]] = {}
        self._turn_ns = -NEVER
        self._troubles: dict[str, tuple[str, int]] = {}  # by peer: what to say, and when it last sent a copy
        self._dropped: Counter[str] = Counter()  # by peer

    def sift(self, now_ns: int, ways: Mapping[int, str | LoopGuard]) -> None:
        """Take the copies out of this pass's messages. `ways` has a peer's name, or a LAN's guard, for each port."""
        if now_ns >= self._turn_ns or len(self._recent) >= MAX_REMEMBERED:
            self._older, self._recent, self._turn_ns = self._recent, {}, now_ns + MEMORY_NS
        messages = self._world.messages
        messages[:] = [each for each in messages if not self._is_copy(now_ns, each, ways.get(each.origin))]

    def concerns(self, now_ns: int) -> list[Concern]:
        return [Concern("loop", text) for text, last_ns in self._troubles.values() if now_ns - last_ns < CONCERN_NS]

    def counted(self, peer: PeerSnapshot) -> PeerSnapshot:
        copies = self._dropped[peer.name]
        return replace(peer, refused=peer.refused | {"copy": copies}) if copies else peer

    def forget(self, peer: str) -> None:
        self._troubles.pop(peer, None)
        self._dropped.pop(peer, None)

    def _is_copy(self, now_ns: int, message: Message, way: str | LoopGuard | None) -> bool:
        data = message.data
        if way is None or message.subject or len(data) < dis.HEADER_BYTES:
            return False
        if message.kind in EXACT_KINDS and data[dis.TYPE_AT] not in dis.EVENT_TYPES:
            return False
        if isinstance(way, LoopGuard) and not way.has_sources:
            return False
        digest = hash(data) ^ message.channel
        first, first_ns = self._recent.get(digest) or self._older.get(digest) or (way, now_ns)
        if first != way and isinstance(way, str) and self._is_within(now_ns, first, first_ns) and dis.is_framed(data):
            self._count_copy(now_ns, way, first, data)
            return True
        self._recent[digest] = way, now_ns
        return False

    @staticmethod
    def _is_within(now_ns: int, first: str | LoopGuard, first_ns: int) -> bool:
        if now_ns - first_ns < RETURN_NS:
            return True
        return now_ns - first_ns < MEMORY_NS and (isinstance(first, str) or first.is_troubled(now_ns))

    def _count_copy(self, now_ns: int, peer: str, first: str | LoopGuard, pdu: bytes) -> None:
        self._dropped[peer] += 1
        if isinstance(first, LoopGuard):
            first.doubt(pdu)
        other = f'peer "{first}" sends' if isinstance(first, str) else "were heard on this site's LAN"
        text = (
            f'peer "{peer}" sends PDUs that {other} too, and the copies are dropped. '
            "Two gateways share a LAN, or a relay joins two sites: their logs name the address."
        )
        self._troubles[peer] = text, now_ns
        self._journal.warn(now_ns, text, f"{peer} repeats")
