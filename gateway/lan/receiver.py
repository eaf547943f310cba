"""The inward half of a LAN port: what is heard goes into the world, and what falls silent leaves it."""

import heapq

import numpy as np

from gateway.base.arrays import fields_of
from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, SECOND, SLACK_NS
from gateway.base.journal import Journal
from gateway.base.outcomes import Intake
from gateway.lan import heartbeats, simulators
from gateway.lan.intake import take_in
from gateway.lan.intake_tables import IntakeTables, new_tables
from gateway.lan.invalid_senders import InvalidSenders
from gateway.lan.settings import LanSettings
from gateway.lan.status_reports import StatusSuppressor
from gateway.lan.timeouts import PAUSE, REMOVE, RESUME, SPEND, command, time_out
from gateway.wire import dis, dis_messages, status
from gateway.wire.mentions import MUNITION_AT
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from gateway.world.messages import Message, MessageKind
from gateway.world.table import MAX_ENTITIES, Entities
from gateway.world.world import World

RELIABLE = 40  # is added to a management PDU's type, for its reliable form
STARTS, STOPS, REMOVES = ((each, each + RELIABLE) for each in (dis.START_TYPE, dis.STOP_TYPE, dis.REMOVE_TYPE))
# A Start and a Remove begin as a Stop does.
ADDRESSEE_AT, HOUR_AT, PAST_HOUR_AT, REASON_AT = dis_messages.offsets(dis.STOP_TYPE, "addressee hour past_hour reason")
TERMINATION = 2
MAX_WAITING = 2**16  # orders for later. Any more are applied at once
UNKNOWN_DELAY_NS = 300 * SECOND  # how far ahead a time may be, if it cannot be read

SCAN_NS = 250 * MILLISECOND
STALL_NS = 2 * SECOND


def _delay_ns(event: bytes) -> int | None:
    """From a Start's or a Stop's own stamp to the time that it names; or None if the two are on different clocks."""
    named, stamp = int.from_bytes(event[PAST_HOUR_AT:REASON_AT]), dis.stamp_of(event)
    if not any(event[HOUR_AT:REASON_AT]):
        return 0
    if named & 1 != stamp & 1 or not stamp:
        return None
    return max(0, ticks_apart(named >> 1, stamp >> 1)) * SECOND // SECOND_TICKS


class ManagementEvents:
    """Reads the events that may halt or end a LAN's own entities, and applies each at the time that it names."""

    def __init__(self, entities: Entities, tables: IntakeTables) -> None:
        self._entities, self._tables = entities, tables
        self._waiting: list[tuple[int, int, int]] = []  # when, the addressee and the order

    @property
    def deadline_ns(self) -> int:
        return self._waiting[0][0] if self._waiting else NEVER

    def hear(self, now_ns: int, sent_ns: int, event: bytes) -> None:
        pdu_type = event[dis.TYPE_AT]
        if event[0] not in dis.VERSIONS or len(event) < HOUR_AT + 4:
            return
        if pdu_type == dis.DETONATION_TYPE and any(event[MUNITION_AT : MUNITION_AT + 6]):
            self._apply(now_ns, dis.key_at(event, MUNITION_AT), SPEND)
        elif pdu_type in REMOVES and dis.key_at(event, ADDRESSEE_AT) & 0xFFFF > 0:
            self._apply(now_ns, dis.key_at(event, ADDRESSEE_AT), REMOVE)
        elif pdu_type in STARTS + STOPS and len(event) > REASON_AT:
            self._start_or_stop(now_ns, sent_ns, event)

    def expire(self, now_ns: int) -> None:
        while now_ns >= self.deadline_ns:
            self._apply(now_ns, *heapq.heappop(self._waiting)[1:])

    def _start_or_stop(self, now_ns: int, sent_ns: int, event: bytes) -> None:
        """A Stop for later also counts now, since some simulators do not read the time."""
        addressee, delay_ns = dis.key_at(event, ADDRESSEE_AT), _delay_ns(event)
        order = RESUME if event[dis.TYPE_AT] in STARTS else REMOVE if event[REASON_AT] == TERMINATION else PAUSE
        is_for_later = sent_ns + (delay_ns or 0) > now_ns and len(self._waiting) < MAX_WAITING
        if is_for_later:
            heapq.heappush(self._waiting, (sent_ns + (delay_ns or 0), addressee, order))
        if order != RESUME or not is_for_later:
            self._apply(now_ns, addressee, order, UNKNOWN_DELAY_NS if delay_ns is None else 0)

    def _apply(self, now_ns: int, addressee: int, order: int, within_ns: int = 0) -> None:
        command(self._entities, self._tables, addressee, order, now_ns, within_ns)


class LanReceiver:
    """Runs the intake kernel over each batch, posts what is not entity state as messages, and times entities out."""

    def __init__(self, world: World, origin: int, settings: LanSettings, journal: Journal) -> None:
        self._world, self._origin, self._settings, self._journal = world, origin, settings, journal
        self._tables = new_tables(origin, settings)
        self._port = fields_of(self._tables.port)
        self._heartbeats = StatusSuppressor(world, origin, settings.channel)
        self._orders = ManagementEvents(world.entities, self._tables)
        self.invalid = InvalidSenders(settings.name, journal)
        self._scan_ns = NEVER
        self.datagrams = 0

    @property
    def pdus(self) -> int:
        return int(self._port.pdus)

    @property
    def payload_bytes(self) -> int:
        return int(self._port.payload_bytes)

    @property
    def outcomes(self) -> dict[Intake, int]:
        return dict(zip(Intake, self._tables.outcomes.sum(axis=0).tolist(), strict=True))

    @property
    def outcomes_by_type(self) -> dict[tuple[int, Intake], int]:
        counts = self._tables.outcomes
        return {(kind, Intake(each)): int(counts[kind, each]) for kind, each in np.argwhere(counts).tolist()}

    @property
    def deadline_ns(self) -> int:
        return min(self._scan_ns + SLACK_NS, self._orders.deadline_ns, self._heartbeats.deadline_ns)

    def hear(self, now_ns: int, batch: Batch) -> None:
        self._allow_for_stall(now_ns)
        self._scan_ns = min(self._scan_ns, now_ns + SCAN_NS)
        self.datagrams += len(batch)
        taken = 0
        while taken < len(batch):
            taken = take_in(self._world.entities, self._tables, batch.data, batch.spans, taken)
            if found := self._port.found:
                for start, size, time_ns, source in self._tables.found[:found].tolist():
                    self._post(time_ns, source, bytes(batch.data.data[start : start + size]))

    def obey(self, now_ns: int, sent_ns: int, event: bytes) -> None:
        """Act on an event that this LAN's simulators hear, wherever it came from."""
        self._orders.hear(now_ns, sent_ns, event)

    def expire(self, now_ns: int) -> None:
        self._orders.expire(now_ns)
        if now_ns >= self._scan_ns:
            self._allow_for_stall(now_ns)
            time_out(self._world.entities, self._tables, now_ns)
            self._tell_news(now_ns)
            self._scan_ns = now_ns + SCAN_NS if self._world.live else NEVER
        self._heartbeats.expire(now_ns)

    def _allow_for_stall(self, now_ns: int) -> None:
        """If this process stood still, its simulators did not fall silent."""
        if now_ns - self._scan_ns > STALL_NS:
            self._port.listening_ns = self._scan_ns = now_ns

    def _post(self, time_ns: int, source: int, pdu: bytes) -> None:
        kind = MessageKind.BULK
        if dis.is_framed(pdu):
            if subject := status.subject_of(pdu):
                if not self._heartbeats.hear(time_ns, subject, pdu):
                    self._tables.outcomes[pdu[dis.TYPE_AT], Intake.MESSAGE] -= 1
                    self._tables.outcomes[pdu[dis.TYPE_AT], Intake.HEARTBEAT] += 1
                return
            if pdu[dis.TYPE_AT] in dis.EVENT_TYPES:
                kind = MessageKind.EVENT
                self.obey(time_ns, time_ns, pdu)
            elif status.is_voice(pdu):
                kind = MessageKind.VOICE
        if kind is MessageKind.BULK:
            self.invalid.hear(time_ns, source, pdu)
        self._world.post(Message(self._origin, self._settings.channel, kind, time_ns, pdu))

    def _tell_news(self, now_ns: int) -> None:
        lan = f'LAN "{self._settings.name}"'
        if self._port.table_full:
            self._port.table_full = 0
            text = f"{lan}: the table of {MAX_ENTITIES:,} entities is full, so further ones cross unchanged, as bulk"
            self._journal.warn(now_ns, text, f"{lan} full")
        if not self._port.news:
            return
        self._port.news = 0
        known = self._tables.simulators
        for index in np.flatnonzero(known["news"]):
            simulator = known[index]
            address = dis.simulator_name(int(simulator["address"]) - 1)
            name = f"{lan}: simulator {address}"
            if simulator["news"] & simulators.FLOODS:
                text = f"{name} sends over {self._settings.flood_limit:,} PDUs a second, and the excess is dropped."
                self._journal.warn(now_ns, f"{text} If that is meant, raise flood_limit.", f"{name} floods")
            if simulator["news"] & simulators.CHANGED_PACE:
                topic = f"{name} pace {simulators.treatment_of(simulator)}"  # or a quick recovery would go untold
                self._journal.warn(now_ns, f"{name} {simulators.pace_in_words(simulator)}", topic)
            if simulator["news"] & simulators.SLOW_HEARTBEAT and not simulator["timeout_ns"]:
                heartbeat_s = simulator["slowest_heartbeat_ms"] / 1000
                timeout_s = heartbeats.HEARTBEATS_TO_TIMEOUT * heartbeat_s
                text = f"{name} has a heartbeat of {heartbeat_s:.0f} s, so such entities end after {timeout_s:.0f} s"
                self._journal.info(now_ns, text, f"{name} heartbeat")
            if simulator["news"] & simulators.HOPS:
                remedy = f'To have them move smoothly, give this LAN derive_motion = ["{address}"]'
                self._journal.warn(
                    now_ns, f"{name} reports positions alone, so its entities hop. {remedy}", f"{name} hops"
                )
            simulator["news"] = 0
