"""The sending end of entity replication: spends its share of each packet on whatever is most wrong."""

import math
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from gateway.base.arrays import Ints, fields_of
from gateway.base.clock import MILLISECOND, NEVER, SECOND, SLACK_NS
from gateway.base.outcomes import Traffic
from gateway.base.snapshot import PictureSnapshot, QueueSnapshot
from gateway.interest.peer_interest import PeerInterest
from gateway.link.contract import Packet
from gateway.replica.coding.body import MAX_UPDATES
from gateway.replica.coding.codec import Encoder
from gateway.replica.coding.state import PER_METRE, STEPS
from gateway.replica.messages.events import is_shot
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.records import STATE_FRAME, RecordKind, RecordWriter
from gateway.replica.overload import QuantiserControl
from gateway.replica.settings import EntityRank, PeerSettings
from gateway.replica.state import shadow as shadows
from gateway.replica.state.error_audit import Audit
from gateway.replica.state.slot_table import SlotTable
from gateway.replica.state.suppression import METRES
from gateway.replica.usage import charge_frame
from gateway.wire.mentions import named_keys
from gateway.world.messages import Message
from gateway.world.table import LIVE, NONE
from gateway.world.world import World

# Between looks at the entities that have not reported. `replica/outbound.py` explains the figures.
SWEEP_NS = 200 * MILLISECOND  # Halved: 3.4 and 13.6 cm. Doubled: 3.6 and 13.7 cm.
ENGAGED_NS = 5 * SECOND
FRAME_BYTES = 7  # a frame's usual header
NOTE_BYTES, NOTES_SHARE = 64, 0.3
FIRST_SIGHT_SHARE = 0.7  # of a packet, at least, while entities wait to be seen at all
OVERRUN = 1.1  # a frame may pass its share by this much, since its size is only known once it is coded


@dataclass(slots=True)
class Sizes:
    """Running means of what entity state takes on the line, by which a frame is planned before it is coded."""

    update_bytes: float = 6.0
    whole_bytes: float = 20.0
    descriptor_bytes: float = 16.0

    @property
    def first_sight_bytes(self) -> float:
        return self.whole_bytes + self.descriptor_bytes

    def learn_descriptors(self, count: int, size_bytes: int) -> None:
        self.descriptor_bytes += (size_bytes / count - self.descriptor_bytes) / 4

    def learn_frame(self, count: int, size_bytes: int, wholes: int, whole_bytes: int) -> None:
        if wholes:
            self.whole_bytes += (whole_bytes / wholes - self.whole_bytes) * wholes / (wholes + 16)
        if others := count - wholes:
            mean = max(0.5, (size_bytes - whole_bytes) / others)
            self.update_bytes += (mean - self.update_bytes) * others / (others + 64)


class StateSender:
    """The entity state that one process of the peer is sent. A restart of the peer makes a new one."""

    def __init__(
        self,
        world: World,
        writer: RecordWriter,
        settings: PeerSettings,
        interest: PeerInterest,
        ledger: Ledger,
        now_ns: int,
        complete_ns: int,
    ) -> None:
        """By `complete_ns`, the site has been running for long enough to have heard every entity."""
        self._world, self._writer, self._interest, self._ledger = world, writer, interest, ledger
        self._shadow = shadows.new_shadow(interest.grades)
        self._port = fields_of(self._shadow.port)
        self._slot_table = SlotTable(world, self._shadow, writer, interest, settings.entity_ranks)
        self.audit = Audit(world.entities, self._shadow)
        self._encoder: Encoder = Encoder(lambda number: self.audit.judge(number, self._encoder.codec.baselines))
        self.pressure = QuantiserControl(settings.tolerance_m, settings.tolerance_deg, now_ns)
        self._complete_ns, self._sweep_ns = complete_ns, now_ns
        self._sizes = Sizes()
        self.updates = self._news_end = 0
        self.is_roomy = False  # all that waited at the last frame could leave in one bundle
        self._referenced: set[int] = set()  # the slots with news that events have named since the last frame
        self._publish_scales()

    @property
    def has_endings(self) -> bool:
        return self._slot_table.has_endings

    @property
    def unseen(self) -> int:
        return self._slot_table.unseen

    @property
    def referenced_bytes(self) -> int:
        """The bytes needed for the updates of the entities that events have named."""
        return math.ceil(FRAME_BYTES + len(self._referenced) * self._sizes.update_bytes) if self._referenced else 0

    @property
    def has_backlog(self) -> bool:
        return bool(self._port.pending or (self._slot_table.has_news and self._writer.is_open) or self._has_notes)

    @property
    def has_only_updates(self) -> bool:
        return bool(self._port.pending) and not (self._slot_table.has_news or self._interest.has_notes)

    @property
    def backlog_bytes(self) -> float:
        """Roughly what it would take to put the peer right."""
        first_sights = max(1, self._slot_table.unseen) if self._slot_table.has_news and self._writer.is_open else 0
        return float(
            self._port.pending * self._sizes.update_bytes
            + first_sights * self._sizes.first_sight_bytes
            + NOTE_BYTES * self._has_notes
        )

    @property
    def is_idle(self) -> bool:
        return (
            not (self._port.pending or self._slot_table.has_news or self.has_endings or self._interest.has_notes)
            and self._encoder.is_idle
        )

    @property
    def deadline_ns(self) -> int:
        return self._sweep_ns + SLACK_NS if self._slot_table.entities or self.pressure.level else NEVER

    @property
    def threshold_m(self) -> float:
        return float(METRES[self.pressure.scales.location])

    @property
    def _has_notes(self) -> bool:
        return self._interest.has_notes and self._writer.is_open

    @property
    def completion_ns(self) -> int:
        """When to tell the peer that it knows every entity, so that it can end those of our last process."""
        return self._complete_ns if self._writer.is_open else NEVER

    def postpone_complete(self, until_ns: int) -> None:
        self._complete_ns = max(self._complete_ns, until_ns)

    def is_due_complete(self, now_ns: int) -> bool:
        return now_ns >= self.completion_ns

    def rank(self, ranks: tuple[EntityRank, ...]) -> None:
        self._slot_table.rank(ranks)

    def sent_ns(self, index: int) -> int | None:
        """When a row's state last went, if the peer is shown it."""
        number = self._shadow.slot_of[index] - 1
        is_shown = number >= 0 and self._shadow.slots[number]["sent"]
        return int(self._shadow.beliefs[number]["time_ns"]) if is_shown else None

    def queue(self, now_ns: int) -> QueueSnapshot:
        listed_ns = self._shadow.slots["listed_ns"][self._shadow.pending[: self._port.pending]]
        return QueueSnapshot(
            len(listed_ns) + self._slot_table.unseen, float(now_ns - listed_ns.min(initial=now_ns)) / SECOND
        )

    def read(self, now_ns: int, regraded: Ints | None) -> None:
        if self._world.has_changes_among(self._interest.feeds):
            self._slot_table.notice(now_ns, self._world.changed, True)
        if regraded is not None:
            self._slot_table.notice(now_ns, regraded, False)
        if now_ns >= self._sweep_ns:
            self._sweep_ns = now_ns + SWEEP_NS
            self._ledger.saved_bytes["suppression"] += self._port.suppressed_bytes
            self._port.suppressed_bytes = 0
            if not self._port.pending and self.pressure.elapsed_s(now_ns) > SWEEP_NS / SECOND / 2:
                self.adjust(now_ns, 0.0, 1.0, 0.0)
            shadows.sweep(self._world.entities, self._shadow, 4000 + self._slot_table.entities // 50, now_ns)
            self.audit.sample(now_ns, self._encoder.codec.baselines, self._encoder.is_idle)

    def adjust(self, now_ns: int, rate_bps: float, spare: float, packet_s: float) -> None:
        """After a packet: let the steps follow what was left waiting."""
        pending = self._port.pending
        backlog_s = 8 * pending * self._sizes.update_bytes / rate_bps if pending else 0.0
        # First sights fill any packet, and get only what waiting updates leave, so none are then kept in hand.
        self.pressure.update(now_ns, backlog_s, spare, 0.0 if self._slot_table.has_news else packet_s)
        for row in self._interest.outbound.relevance.focused:
            if slot := int(self._shadow.slot_of[row]):
                self._engage(now_ns, slot - 1)
        if self.pressure.level != self._port.pressure:
            self._publish_scales()

    def send_referenced_state(self, now_ns: int, packet: Packet, event: Message) -> None:
        """The entities that an event names go with it, or before it if the peer may not know them."""
        entities, baselines = self._world.entities, self._encoder.codec.baselines
        lives, engaged_until_ns = entities.rows["life"], now_ns + ENGAGED_NS if is_shot(event) else 0
        for key in named_keys(event.data):
            index = self._world.find_anywhere(event.channel, key)
            if index == NONE or lives.item(index) != LIVE:
                continue
            slot = self._slot_table.ensure_known(now_ns, packet, index, self.pressure.scales, baselines)
            if slot is not None and shadows.hurry(entities, self._shadow, slot, engaged_until_ns, now_ns):
                self._referenced.add(slot)

    def mark_engaged(self, now_ns: int, event: Message) -> None:
        """A shot from anywhere engages its target here."""
        for key in named_keys(event.data) if is_shot(event) else ():
            index = self._world.find_anywhere(event.channel, key)
            if index != NONE and self._shadow.slot_of[index]:
                self._engage(now_ns, int(self._shadow.slot_of[index]) - 1)

    def write_endings(self, now_ns: int, named: Container[int], most_bytes: int) -> None:
        self._slot_table.write_endings(now_ns, self.pressure.scales, named, max(16, most_bytes // 2))

    def write_state(self, now_ns: int, packet: Packet, share_bytes: int, bundle_bytes: float) -> int:
        """Returns the bytes that the frame took. First sights may have half of the share, and any that is spare.

        What will all leave in one bundle needs no ranking. Descriptors then go first, many at once, and updates in
        order of slot, which takes less time and room.
        """
        pending_bytes = shadows.prioritise(self._shadow, now_ns) * self._sizes.update_bytes
        wanted_bytes = self.backlog_bytes + self._slot_table.redescribed * self._sizes.descriptor_bytes
        is_roomy = self.is_roomy = not (self.pressure.level or self._referenced) and wanted_bytes <= bundle_bytes
        end_room, is_escorting = packet.room - share_bytes, share_bytes <= self.referenced_bytes
        self._referenced.clear()
        news = 0 if is_escorting else self._write_stream(now_ns, packet, share_bytes, pending_bytes, is_roomy)
        share_bytes = packet.room - end_room
        fitting = news + (share_bytes - FRAME_BYTES - news * self._sizes.whole_bytes) / self._sizes.update_bytes
        most_bytes = min(packet.limit, max(96, round(share_bytes * OVERRUN)))
        count = self._choose(max(1, news, round(fitting)), not is_roomy) if share_bytes > 0 else 0
        return self._write_frame(now_ns, packet, count, most_bytes) if count else 0

    def write_more(self, now_ns: int, packet: Packet) -> int:
        """After a roomy `write_state` in the same pass: another full frame, if updates would still be left."""
        room = packet.room
        count = min(round((room - FRAME_BYTES) / self._sizes.update_bytes), MAX_UPDATES)
        if not 0 < count < self._port.pending:
            return 0
        self._encoder.codec.body.slots[:count] = self._shadow.pending[:count]
        return self._write_frame(now_ns, packet, count, min(packet.limit, round(room * OVERRUN)))

    def write_updates(self, now_ns: int, packet: Packet, share_bytes: int) -> int:
        """As `write_state`, with nothing on the stream."""
        shadows.prioritise(self._shadow, now_ns)
        count = self._choose(max(1, round((share_bytes - FRAME_BYTES) / self._sizes.update_bytes)), True)
        return self._write_frame(now_ns, packet, count, min(packet.limit, share_bytes)) if count else 0

    def settle(self, now_ns: int, number: int, acknowledged: bool) -> None:
        frame = self._encoder.settle(number, acknowledged)
        if frame is not None and not acknowledged:
            baselines = self._encoder.codec.baselines
            shadows.doubt(self._world.entities, self._shadow, frame.slots, number, baselines, now_ns)

    def repair(self, number: int) -> None:
        self._encoder.repair(number)

    def snapshot(self, earlier_updates: int) -> PictureSnapshot:
        mean_m, (worst_m, quiescent) = (
            (self.audit.mean_error_m, self._port.last_errors) if self._slot_table.entities else (0.0, (0.0, 0))
        )
        step_m = int(STEPS[self.pressure.scales.location]) / PER_METRE
        entities, unseen = self._slot_table.entities, self._slot_table.unseen
        return PictureSnapshot(
            entities,
            unseen,
            earlier_updates + self.updates,
            step_m,
            mean_m,
            max(mean_m, worst_m),
            quiescent=int(quiescent),
        )

    def _engage(self, now_ns: int, slot: int) -> None:
        self._shadow.slots[slot]["engaged_until_ns"] = now_ns + ENGAGED_NS

    def _publish_scales(self) -> None:
        self._port.scale, self._port.angle_scale, _ = self.pressure.scales
        self._port.pressure = self.pressure.level

    def _write_stream(self, now_ns: int, packet: Packet, share_bytes: int, pending_bytes: float, is_roomy: bool) -> int:
        """Notes and descriptors. Returns how many of the latter want their state in this packet."""
        news, written = 0, self._writer.written
        others_bytes = min(self._writer.waiting, written - self._news_end)  # events, which the share is not for
        if self._has_notes and self._writer.waiting - others_bytes < share_bytes:
            most_bytes = round(max(NOTES_SHARE * share_bytes, share_bytes - self.backlog_bytes))
            self._slot_table.write_notes(now_ns, self._interest.notes(now_ns, most_bytes))
            self._writer.flush(Traffic.STATE)
        has_news = self._slot_table.has_news and self._writer.is_open
        if has_news and is_roomy:
            self._write_news(now_ns, packet, share_bytes / self._sizes.descriptor_bytes, share_bytes + others_bytes)
        elif has_news:
            news_bytes = max(share_bytes * FIRST_SIGHT_SHARE, share_bytes - pending_bytes)
            most = news_bytes / self._sizes.first_sight_bytes
            news = self._write_news(now_ns, packet, most, int(news_bytes) + others_bytes)
        elif self.is_due_complete(now_ns):
            self._complete_ns = NEVER
            self._writer.add(RecordKind.COMPLETE, now_ns, b"")
            self._writer.flush(Traffic.STATE)
        self._writer.send(packet, min(share_bytes, self._writer.written - written) if others_bytes else share_bytes)
        return news

    def _write_news(self, now_ns: int, packet: Packet, most: float, most_bytes: int) -> int:
        before = self._writer.written
        count = self._slot_table.write_news(now_ns, packet, max(1, int(most)), most_bytes)
        self._writer.flush(Traffic.STATE)
        if count:
            self._news_end = self._writer.written
            self._sizes.learn_descriptors(count, self._writer.written - before)
            shadows.prioritise(self._shadow, now_ns)
        return count

    def _choose(self, most: int, is_ranked: bool) -> int:
        """Give the encoder its slots, in rising order. Returns how many."""
        pending = self._shadow.pending[: self._port.pending]
        count = min(len(pending), most, MAX_UPDATES)
        if is_ranked and count < len(pending):
            pending = pending[np.argsort(self._shadow.priorities[: len(pending)], kind="stable")[-count:]]
            pending.sort()
        else:
            pending.sort(kind="stable")  # quick for the later frames of a bundle, which find it in order
        self._encoder.codec.body.slots[:count] = pending[:count]
        return count

    def _write_frame(self, now_ns: int, packet: Packet, count: int, most_bytes: int) -> int:
        shadow, codec = self._shadow, self._encoder.codec
        shadows.want_current(self._world.entities, shadow, codec.body, codec.baselines, count, packet.tick)
        payload = self._encoder.encode(packet.number, packet.tick, self.pressure.scales, count, most_bytes)
        if not payload:  # an update that is larger than any share would hold up all the others for ever
            payload = self._encoder.encode(packet.number, packet.tick, self.pressure.scales, 1, packet.limit)
        if payload:
            packet.add_frame(STATE_FRAME, payload)
            carried_bytes = shadows.believe(self._world.entities, shadow, codec.body, now_ns)
            self._ledger.saved_bytes["coding"] += max(0, carried_bytes - len(payload))
            charge_frame(self._world.entities, shadow, codec.body, self._ledger.usage.states)
            self.updates += codec.frame.count
            self._sizes.learn_frame(codec.frame.count, codec.frame.size, codec.frame.wholes, codec.frame.whole_bytes)
        return len(payload)
