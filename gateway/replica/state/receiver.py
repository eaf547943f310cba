"""The receiving end of entity replication: a peer's frames and slot records become rows of the world."""

from collections import Counter, OrderedDict
from collections.abc import Callable

import numpy as np

from gateway.base import varint
from gateway.base.arrays import Bytes, Ints, as_array
from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.varint import MalformedError
from gateway.link.contract import TICK_NS, Arrival
from gateway.replica.coding.body import MAX_SLOTS
from gateway.replica.coding.codec import Codec, Decoder, DecodeResult, Frame, unpack_header
from gateway.replica.coding.descriptors import new_last, unpack_descriptors
from gateway.replica.state import mirror as mirrors
from gateway.wire import dis
from gateway.world.world import World

MAX_BYTES = 64 * 2**20
RETRY_NS = 2 * SECOND  # also time for a peer that returns to say which of them have ended
TRIES_A_PASS = 1000


class DeferredDescriptors:
    """A peer's descriptors for which the world had no room. The peer sends each only once, so they are kept."""

    def __init__(self) -> None:
        self._descriptors: OrderedDict[int, tuple[int, bytes]] = OrderedDict()  # by slot, each with its channel
        self._bytes = 0
        self.retry_ns = NEVER

    def __len__(self) -> int:
        return len(self._descriptors)

    def add(self, now_ns: int, slot: int, channel: int, descriptor: bytes) -> None:
        if self._bytes + len(descriptor) <= MAX_BYTES:
            self._descriptors[slot] = channel, descriptor
            self._bytes += len(descriptor)
            self.wake(now_ns)

    def remove(self, slot: int) -> None:
        self._bytes -= len(self._descriptors.pop(slot, (0, b""))[1])

    def rest(self) -> None:
        """Stop retrying, since an entity of a lost peer must not come to life."""
        self.retry_ns = NEVER

    def wake(self, now_ns: int) -> None:
        self.retry_ns = min(self.retry_ns, now_ns + RETRY_NS)

    def retry(self, now_ns: int, describe: Callable[[int, int, int, bytes], bool]) -> None:
        if now_ns < self.retry_ns:
            return
        for _ in range(min(TRIES_A_PASS, len(self._descriptors))):
            slot = next(iter(self._descriptors))
            if not describe(now_ns, slot, *self._descriptors[slot]):
                self._descriptors.move_to_end(slot)  # a smaller one may fit
                self.retry_ns = now_ns + RETRY_NS
                return
            self.remove(slot)
        self.retry_ns = now_ns if self._descriptors else NEVER


COAST_NS, STAND_NS = 5 * SECOND, 60 * SECOND
REVIVAL_NS = 2 * SECOND  # after a long outage, time for the peer to tell of what has ended or moved


def _has_whole_attributes(descriptor: Bytes) -> bool:
    """Whether a LAN could have given it. All that reads the world counts on each of its PDUs being whole."""
    end = len(descriptor)
    coupled_end = dis.coupled_end(descriptor, 0, dis.state_size(descriptor, 0), end)
    return end <= MAX_DATAGRAM_BYTES and dis.next_pdu(descriptor, 0, coupled_end, end) == end


class StateReceiver:
    """Decodes the peer's frames, keeps its slots as rows, and holds and then ends them if the peer is lost."""

    def __init__(self, world: World, origin: int, refused: Counter[str]) -> None:
        self._world, self._origin, self._refused = world, origin, refused
        self._mirror, self._decoder, self._alone = mirrors.new_mirror(origin), Decoder(), Codec(slots=0)
        self._last_slot = self.path_us = 0
        self._has_shown = False
        self._plans: dict[tuple[int, bool], int] = {}  # when to treat all rows, or only the orphans
        self._waiting, self._last_described = DeferredDescriptors(), new_last()

    @property
    def deadline_ns(self) -> int:
        return min([self._waiting.retry_ns, *self._plans.values()])

    def restart(self, now_ns: int) -> None:
        """The entities of the peer's last process stay for now, as orphans, since it will name most of them again."""
        self._treat(now_ns, mirrors.DISOWN, False)
        self._mirror, self._decoder, self._last_slot = mirrors.new_mirror(self._origin), Decoder(), 0
        self._waiting, self._last_described = DeferredDescriptors(), new_last()
        # No plan for orphans is put off, or a peer that keeps restarting would keep its ghosts for ever.
        end_ns = min(self._plans.get((mirrors.END, True), NEVER), now_ns + COAST_NS + STAND_NS)
        hold_ns = min(self._plans.get((mirrors.HOLD, True), NEVER), now_ns + COAST_NS)
        self._plans = {(mirrors.HOLD, True): hold_ns, (mirrors.END, True): end_ns} if self._has_shown else {}

    def lose(self, now_ns: int) -> None:
        """The peer has been silent for COAST_NS, so its entities stand still, and later end."""
        self._treat(now_ns, mirrors.HOLD, False)
        self._plans.pop((mirrors.REVIVE, False), None)
        self._plans[mirrors.END, False] = now_ns + STAND_NS
        self._waiting.rest()

    def regain(self, now_ns: int) -> None:
        self._treat(now_ns, mirrors.CARRY_ON, False)
        self._plans.pop((mirrors.END, False), None)
        self._plans[mirrors.REVIVE, False] = now_ns + REVIVAL_NS
        self._waiting.wake(now_ns)

    def expire(self, now_ns: int) -> None:
        for plan in [plan for plan, due_ns in self._plans.items() if due_ns <= now_ns]:
            del self._plans[plan]
            self._treat(now_ns, *plan)
        self._waiting.retry(now_ns, self._describe)

    def take_frame(self, arrival: Arrival, payload: bytes) -> DecodeResult:
        verdict, frame = self._decoder.decode(arrival.number, arrival.tick, payload)
        if frame is None:
            self._refused[verdict.value] += 1
        else:
            self._show(arrival, frame)
        return verdict

    def take_state(self, arrival: Arrival, time_ns: int, payload: bytes) -> None:
        header, at = unpack_header(payload, 1)
        if not self._alone.decode(1, time_ns // TICK_NS, header, payload, at):
            raise MalformedError("a state record does not decode")
        self._show(arrival, self._alone.last_frame())

    def take_descriptors(self, now_ns: int, channel: int, payload: bytes) -> None:
        data, places = as_array(payload), np.empty((len(payload) // dis.STATE_BYTES, 4), np.int64)
        places = places[: unpack_descriptors(data, self._last_slot, self._last_described, places)]
        attributed = (data[start:end] for _, start, end, _ in places[places[:, 3] > 0].tolist())
        if not len(places) or not all(map(_has_whole_attributes, attributed)):
            raise MalformedError("a descriptor is not an Entity State with its Attribute PDUs, or has no slot")
        self._has_shown, self._last_slot = True, int(places[-1, 0])
        refused = self._describe_all(now_ns, channel, places, data)
        for place, (slot, start, end, _) in enumerate(places.tolist()) if refused or self._waiting else ():
            self._waiting.remove(slot)
            if place in refused:
                self._refused["table_full"] += 1
                self._waiting.add(now_ns, slot, channel, data[start:end].tobytes())

    def take_ending(self, now_ns: int, time_ns: int, payload: bytes) -> None:
        slot, rest = self._named(payload)
        self._waiting.remove(slot)
        appearance = int.from_bytes(rest[:4]) if rest else -1
        mirrors.end(self._world.entities, self._mirror, slot, appearance, (time_ns + MILLISECOND) // TICK_NS, now_ns)

    def take_completion(self, now_ns: int) -> None:
        self._treat(now_ns, mirrors.END, True)
        for action in (mirrors.HOLD, mirrors.END):
            self._plans.pop((action, True), None)

    def _describe(self, now_ns: int, slot: int, channel: int, descriptor: bytes) -> bool:
        return not self._describe_all(now_ns, channel, np.array([[slot, 0, len(descriptor)]]), as_array(descriptor))

    def _describe_all(self, now_ns: int, channel: int, places: Ints, data: Bytes) -> set[int]:
        """Returns the places of those for which the world has no room."""
        entities, mirror, refused, place = self._world.entities, self._mirror, set(), -1
        while (place := mirrors.describe(entities, mirror, channel, places, place + 1, data, now_ns)) < len(places):
            refused.add(place)
        return refused

    def _named(self, payload: bytes) -> tuple[int, bytes]:
        step, at = varint.unpack_signed(payload, 0)
        if not 0 <= self._last_slot + step < MAX_SLOTS:
            raise MalformedError("a slot is out of range")
        self._last_slot += step
        return self._last_slot, payload[at:]

    def _show(self, arrival: Arrival, frame: Frame) -> None:
        entities, offset_ns = self._world.entities, arrival.offset_ns
        mirrors.show(entities, self._mirror, frame.slots, frame.states, offset_ns, self.path_us, arrival.now_ns)

    def _treat(self, now_ns: int, action: int, only_orphans: bool) -> None:
        mirrors.treat(self._world.entities, self._mirror, action, only_orphans, now_ns)
