"""Tells a peer which entity is in which slot, what it looks like, and when it ends. All this goes in a stream."""

from collections import deque
from collections.abc import Container
from itertools import islice
from typing import NamedTuple

import numpy as np

from gateway.base import varint
from gateway.base.arrays import Ints, Table, fields_of
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.outcomes import Traffic
from gateway.interest.peer_interest import Notes, PeerInterest
from gateway.link.contract import TICK_NS, Packet
from gateway.replica.coding.body import MAX_SLOTS
from gateway.replica.coding.codec import Codec, Header, Scales
from gateway.replica.coding.descriptors import new_last, pack_descriptors
from gateway.replica.messages.records import MAX_RECORD_BYTES, RecordKind, RecordWriter
from gateway.replica.overload import ranks_of
from gateway.replica.settings import HIGH, EntityRank
from gateway.replica.state import shadow as shadows
from gateway.replica.state.shadow import Shadow
from gateway.world.table import DEACTIVATED, LIVE
from gateway.world.world import World

REUSE_AFTER_NS = SECOND
LARGE_DESCRIPTOR_BYTES = 400
MOST_LAST_STATES = 8  # when more entities than this end together, each ends where the peer believes it to be
LAST_STATES_BELOW = 4  # in scales of pressure. So does all but what ranks high, on a line that is short of room
ALWAYS_SORTED = 4096


class _Ending(NamedTuple):
    slot: int
    row: int
    key: int
    appearance: int | None  # None if it is released without a word
    last_state: Table | None


class SlotTable:
    """A slot is the small number by which frames name an entity. Its records share the events' reliable stream."""

    def __init__(
        self, world: World, shadow: Shadow, writer: RecordWriter, interest: PeerInterest, ranks: tuple[EntityRank, ...]
    ) -> None:
        self._interest = interest
        self._introduced: list[int] = []
        self._world, self._shadow, self._writer = world, shadow, writer
        self._port = fields_of(shadow.port)
        self._priorities = ranks
        self._alone, self._last_described = Codec(slots=0), new_last()
        self._vouched_ns: dict[int, int] = {}  # by slot: the time of the last state that went in the stream
        self._endings: deque[_Ending] = deque()
        self._redescribed: deque[int] = deque()
        self._vacated: deque[tuple[int, int, int]] = deque()  # when, the stream offset of the ending, and the slot
        self._last_slot = self._sorted = self._sorted_ns = self.entities = 0

    @property
    def unseen(self) -> int:
        return int(self._port.unseen)

    @property
    def has_endings(self) -> bool:
        return bool(self._endings)

    @property
    def redescribed(self) -> int:
        """How many entities that the peer knows wait to have a changed descriptor sent."""
        return len(self._redescribed)

    @property
    def has_news(self) -> bool:
        return bool(self._redescribed or (self._port.unseen and self.entities < MAX_SLOTS))

    def rank(self, priorities: tuple[EntityRank, ...]) -> None:
        if priorities != self._priorities:
            self._priorities, slots = priorities, self._shadow.slots[: self._port.slots]
            slots["rank"] = self._ranks(slots["row"].copy())

    def notice(self, now_ns: int, rows: Ints, are_reports: bool) -> None:
        entities, shadow = self._world.entities, self._shadow
        shadows.notice(entities, shadow, rows, are_reports, now_ns)
        if redescribed := self._port.redescribed:
            self._redescribed += shadow.redescribed[:redescribed].tolist()
        if retired := self._port.retired:
            has_room = self._port.pressure < LAST_STATES_BELOW and not self.unseen
            for slot in shadow.retired[:retired].tolist():
                index = shadow.slots[slot]["row"]
                row, motion = entities.rows[index], entities.motion[index : index + 1]
                has_left = row["life"] == LIVE and shadow.grades[index] < 0
                appearance = int(motion[0]["appearance"]) if row["life"] == DEACTIVATED or has_left else None
                may_tell = row["life"] == DEACTIVATED and shadow.grades[index] == -1  # not if a rule denies how it ends
                is_fresh = (
                    may_tell
                    and (has_room or shadow.slots[slot]["rank"] == HIGH)
                    and now_ns - motion[0]["time_ns"] < SECOND
                )
                last_state = motion.copy() if is_fresh and retired + len(self._endings) <= MOST_LAST_STATES else None
                self._endings.append(_Ending(slot, int(index), int(row["key"]), appearance, last_state))

    def write_endings(self, now_ns: int, scales: Scales, named: Container[int], most: int) -> None:
        """An ending waits while an event that names its entity does."""
        ended = []
        for _ in range(min(most, len(self._endings))):
            ending = self._endings.popleft()
            if ending.key in named:
                self._endings.append(ending)
                continue
            if ending.last_state is not None:
                self._write_state(now_ns, ending.slot, ending.last_state, scales)
            appearance = b"" if ending.appearance is None else ending.appearance.to_bytes(4)
            self._writer.add(RecordKind.END, now_ns, self._name(ending.slot) + appearance)
            ended.append(ending)
        self.write_notes(
            now_ns,
            self._interest.show(now_ns, [each.row for each in ended if not self._shadow.slot_of[each.row]], False),
        )
        self._writer.flush(Traffic.STATE)
        self.entities -= len(ended)
        self._vacated += ((now_ns, self._writer.written, each.slot) for each in ended)

    def write_news(self, now_ns: int, packet: Packet, most: int, most_bytes: int) -> int:
        """Up to `most` descriptors, new and changed by turns. Returns how many."""
        self._sort_unseen(now_ns)
        written = 0
        while written < most and self._writer.waiting < most_bytes:
            most_new = 1 if self._redescribed else most - written
            sizes = self._redescribe(now_ns) if written % 2 else []
            sizes = sizes or self._introduce_next(now_ns, packet, most_new) or self._redescribe(now_ns)
            if not sizes:
                break
            written += len(sizes)
            if sizes[-1] > LARGE_DESCRIPTOR_BYTES:  # it may not compress, and events would wait behind too many
                self._writer.flush(Traffic.STATE)
        self._announce(now_ns)
        return written

    def write_notes(self, now_ns: int, notes: Notes) -> None:
        for channel, note in notes:
            self._writer.add(RecordKind.NOTE, now_ns, note, channel)

    def ensure_known(self, now_ns: int, packet: Packet, index: int, scales: Scales, baselines: Table) -> int | None:
        """Make sure that the peer knows an entity before whatever is written next. Returns its slot."""
        if not self._shadow.slot_of.item(index):
            if self._shadow.grades[index] < 0 or not (slots := self._free_slots(now_ns, 1)):
                return None
            self._introduce(now_ns, packet, slots, np.array([index]))
            self._announce(now_ns)
        number: int = self._shadow.slot_of.item(index) - 1
        acknowledged, is_lossy = baselines["number"].item(number), self._writer.is_lossy
        if acknowledged >= self._shadow.slots["since"].item(number) and not is_lossy:
            return number
        slot, time_ns = self._shadow.slots[number], int(self._world.entities.motion[index]["time_ns"])
        # An event outlives the loss of its packet and a frame does not, so on a lossy line news goes in the stream too.
        has_news = (slot["score"] >= 1 or acknowledged < slot["sent"]) and self._vouched_ns.get(number) != time_ns
        if (acknowledged < slot["since"] and not slot["vouched"]) or (has_news and is_lossy):
            self._vouched_ns[number] = time_ns
            slot["vouched"] = slot["owed"] = True  # this state overrides any frame in flight, so another must follow
            motion = self._world.entities.motion[index : index + 1].copy()
            motion["appearance"] = shadows.next_appearance(self._world.entities, self._shadow, number)
            self._write_state(now_ns, number, motion, scales)
        return number

    def _announce(self, now_ns: int) -> None:
        if self._introduced:
            self.write_notes(now_ns, self._interest.show(now_ns, self._introduced, True))
            self._introduced = []

    def _sort_unseen(self, now_ns: int) -> None:
        """The last in the list goes first: by rank, detail and motion, then by id, to keep neighbours close."""
        count = self.unseen
        if count > max(1, self._sorted) and (count < ALWAYS_SORTED or now_ns - self._sorted_ns > SECOND):
            rows, entities = self._shadow.unseen[:count], self._world.entities
            is_moving = entities.motion["velocity"][rows].any(axis=1)
            rows[:] = rows[
                np.lexsort((-entities.rows["key"][rows], is_moving, self._shadow.grades[rows] == 0, self._ranks(rows)))
            ]
            self._sorted, self._sorted_ns = count, now_ns

    def _ranks(self, rows: Ints) -> Ints:
        return ranks_of(self._world, rows, self._priorities)

    def _introduce_next(self, now_ns: int, packet: Packet, most: int) -> list[int]:
        """Returns the sizes of the descriptors written, as the next three methods do."""
        if not self.unseen:
            return []
        slots = self._free_slots(now_ns, most)
        rows = np.empty(len(slots), np.int64)
        count = shadows.take_unseen(self._world.entities, self._shadow, rows, LARGE_DESCRIPTOR_BYTES)
        self._sorted = min(self._sorted, self.unseen)
        return self._introduce(now_ns, packet, slots[:count], rows[:count]) if count else []

    def _introduce(self, now_ns: int, packet: Packet, slots: list[int], rows: Ints) -> list[int]:
        for slot in slots[: len(self._vacated)]:
            if self._vacated[0][2] == slot:
                self._vacated.popleft()
        numbers, ranks = np.array(slots), self._ranks(rows)
        shadows.occupy(self._world.entities, self._shadow, numbers, rows, ranks, packet.number, now_ns)
        self.entities += len(slots)
        self._introduced += rows.tolist()
        return self._describe(now_ns, numbers, rows)

    def _redescribe(self, now_ns: int) -> list[int]:
        while self._redescribed:
            number = self._redescribed.popleft()
            slot = self._shadow.slots[number]
            if slot["active"] and slot["redescribed"] and self._world.entities.rows[slot["row"]]["life"] == LIVE:
                rows = np.array([slot["row"]])
                slot["redescribed"], slot["rank"] = False, self._ranks(rows)[0]
                return self._describe(now_ns, np.array([number]), rows)
        return []

    def _describe(self, now_ns: int, slots: Ints, rows: Ints) -> list[int]:
        entities, record = self._world.entities, np.empty(MAX_RECORD_BYTES, np.uint8)
        channel, sizes = int(entities.rows[rows[0]]["channel"]), entities.rows["size"][rows]
        self._writer.note_descriptors(entities.rows["key"][rows], sizes)
        while len(rows):
            count, size = pack_descriptors(entities, rows, slots, self._last_slot, self._last_described, record)
            self._writer.add(RecordKind.DESCRIBE, now_ns, record[:size].tobytes(), channel)
            self._last_slot, rows, slots = int(slots[count - 1]), rows[count:], slots[count:]
        return list(sizes.tolist())

    def _free_slots(self, now_ns: int, most: int) -> list[int]:
        """A slot is used again only when the peer has had its ending, and any frame about it is long gone."""
        slots = []
        for ended_ns, offset, slot in islice(self._vacated, most):
            if now_ns - ended_ns <= REUSE_AFTER_NS or not self._writer.has_reached(offset):
                break
            slots.append(slot)
        unused = self._port.slots
        return [*slots, *range(unused, min(unused + most - len(slots), MAX_SLOTS))]

    def _name(self, slot: int) -> bytes:
        step, self._last_slot = slot - self._last_slot, slot
        return varint.pack_signed(step)

    def _write_state(self, now_ns: int, slot: int, motion: Table, scales: Scales) -> None:
        tick = now_ns // MILLISECOND * MILLISECOND // TICK_NS  # a record's time is in milliseconds
        self._alone.body.slots[0] = slot
        shadows.want_alone(self._shadow, motion, self._alone.body, tick)
        self._writer.add(RecordKind.STATE, now_ns, self._alone.encode(1, tick, Header(0, scales, 0, []), 1, 1024))
