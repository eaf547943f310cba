"""Sorts the messages for one peer into their classes. The queues outlast outages and the peer's restarts.

A Transmitter waits wherever its radio's Signals do, so that it stays in order with them.
"""

from collections.abc import Callable
from dataclasses import replace

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate, Traffic
from gateway.base.recent import Recent
from gateway.base.snapshot import QueueSnapshot
from gateway.interest.peer_interest import PeerInterest
from gateway.link.link import Link
from gateway.replica.messages.datagrams import DatagramQueue
from gateway.replica.messages.events import EventQueue
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.reports import ReportQueue
from gateway.replica.messages.voice import VoiceQueue
from gateway.replica.settings import HIGH, LOW, NORMAL, PeerSettings
from gateway.wire import dis, status
from gateway.world.messages import EXACT_KINDS, Message, MessageKind

MAX_RADIOS = 2**16  # whose kind of traffic is remembered


def _pdu_type(message: Message) -> int | None:
    if message.subject:
        return message.subject[1]
    return message.data[dis.TYPE_AT] if dis.is_framed(message.data) else None


class Queues:
    """One queue for each class of message, with its own limits of age and size."""

    def __init__(self, settings: PeerSettings, ledger: Ledger, interest: PeerInterest) -> None:
        self._ranks, self._ledger = settings.pdu_ranks, ledger
        self._interest = interest
        self.repeated: set[tuple[int, bytes]] = set()  # the heartbeats that the peer has been told to regenerate
        self.events = EventQueue(settings, ledger)
        self.raised = ReportQueue(settings, ledger, self.repeated)  # what the operator ranks high, other than events
        # Transmitters and Designators share the events' stream, so that voice can follow them.
        self.radios = ReportQueue(settings, ledger, self.repeated)
        self.voice = VoiceQueue(settings, ledger, self.radios)
        self.bulk = ReportQueue(settings, ledger, self.repeated)
        self.datagrams = DatagramQueue(settings, ledger)
        self._all: tuple[EventQueue | VoiceQueue | ReportQueue | DatagramQueue, ...] = (
            self.events,
            self.raised,
            self.radios,
            self.voice,
            self.bulk,
            self.datagrams,
        )
        self._is_data_radio: Recent[tuple[int, bytes], bool] = Recent(MAX_RADIOS)  # false once it has carried voice

    def configure(self, settings: PeerSettings) -> None:
        self._ranks = settings.pdu_ranks
        for queue in self._all:
            queue.settings = settings

    def purge(self, is_doomed: Callable[[Message], bool]) -> int:
        """Returns how many PDUs went."""
        return sum(queue.purge(is_doomed) for queue in self._all)

    def snapshot(self, now_ns: int) -> dict[Traffic, QueueSnapshot]:
        classes: dict[Traffic, list[EventQueue | VoiceQueue | ReportQueue | DatagramQueue]] = {
            Traffic.EVENT: [self.events, self.raised],
            Traffic.VOICE: [self.voice],
            Traffic.BULK: [self.radios, self.bulk, self.datagrams],
        }
        return {
            traffic: QueueSnapshot(
                sum(map(len, queues)), max(0, *(queue.waited_ns(now_ns) for queue in queues)) / SECOND
            )
            for traffic, queues in classes.items()
        }

    @property
    def waiting(self) -> int:
        reports = self.raised.waiting + self.radios.waiting + self.bulk.waiting
        return len(self.events) + reports + self.voice.waiting + len(self.datagrams)

    @property
    def is_empty(self) -> bool:
        return not any(self._all)

    @property
    def deadline_ns(self) -> int:
        return min([queue.deadline_ns for queue in self._all])

    def waited_ns(self, now_ns: int) -> int:
        """The longest wait of any message that is not dropped for being a little late."""
        return max(queue.waited_ns(now_ns) for queue in (self.events, self.raised, self.bulk, self.datagrams))

    def expire(self, now_ns: int) -> None:
        for queue in self._all:
            queue.expire(now_ns)

    def offer(self, now_ns: int, message: Message, link: Link) -> None:
        kind = message.kind
        count = 0 if kind is MessageKind.SILENCE else message.count
        self._ledger.offered += count
        if link.up and not self._interest.wants_channel(message.channel):
            self._ledger.fates[Fate.NO_CHANNEL] += count
            self._ledger.stop([message], Fate.NO_CHANNEL)
            return
        if kind in EXACT_KINDS:
            self.datagrams.offer(now_ns, message)
            return
        pdu_type = _pdu_type(message)
        rank = NORMAL if pdu_type is None else self._ranks.get(pdu_type, NORMAL)
        if kind is MessageKind.EVENT and rank != LOW:
            self.events.offer(now_ns, message, link.rate_bps)
        elif kind is MessageKind.VOICE and rank == NORMAL:
            self._offer_voice(now_ns, message, link.up)
        elif pdu_type == dis.SIGNAL_TYPE and len(message.data) >= status.RADIO_END:
            self._offer_reliable_signal(now_ns, message, self.raised if rank == HIGH else self.bulk)
        elif pdu_type == dis.TRANSMITTER_TYPE and message.subject:
            self._offer_transmitter(now_ns, message)
        elif pdu_type == dis.DESIGNATOR_TYPE and message.subject and rank == NORMAL:
            self.radios.offer(now_ns, message)
        else:
            if kind is MessageKind.BULK and (subject := status.subject_of_state(message.data)):
                message = replace(message, subject=subject)
            (self.raised if rank == HIGH else self.bulk).offer(now_ns, message)

    def withdraw(self) -> list[Message]:
        """The events and datagrams that wait, which then count as never offered."""
        waiting = [*self.events.withdraw(), *iter(self.datagrams.take, None)]
        self._ledger.offered -= sum(each.count for each in waiting)
        return waiting

    def put_first(self, now_ns: int, events: list[Message], link: Link) -> None:
        """Offer events that are older than those that wait."""
        for message in events + self.withdraw():
            self.offer(now_ns, message, link)

    def _offer_transmitter(self, now_ns: int, report: Message) -> None:
        rank = self._ranks.get(dis.SIGNAL_TYPE, NORMAL)
        if rank == HIGH:
            self.raised.offer(now_ns, report)
        elif rank == LOW or self._is_data_radio.get((report.channel, report.subject)):
            self.bulk.offer(now_ns, report)
        elif self.voice.is_talking(report):
            self.voice.offer_transmitter(now_ns, report)
        else:
            self.radios.offer(now_ns, report)

    def _offer_voice(self, now_ns: int, signal: Message, is_up: bool) -> None:
        if signal.data[dis.TYPE_AT] == dis.SIGNAL_TYPE:
            self._note_radio(now_ns, (signal.channel, status.transmitter_of(signal.data)), is_data=False)
        if is_up:
            self.voice.offer_signal(
                now_ns, signal, self._interest.history.frequency_hz(signal.channel, signal.data) or 0
            )
        else:
            self._ledger.drop(now_ns, Fate.EXPIRED, "voice PDUs while the link is down")

    def _offer_reliable_signal(self, now_ns: int, signal: Message, queue: ReportQueue) -> None:
        radio = signal.channel, status.transmitter_of(signal.data)
        if queue is self.bulk:
            self._note_radio(now_ns, radio, is_data=True)
        queue.pin(*radio)
        queue.offer(now_ns, signal)

    def _note_radio(self, now_ns: int, radio: tuple[int, bytes], is_data: bool) -> None:
        """Learn what a radio carries, and move its waiting Transmitters if that is news."""
        was_data = self._is_data_radio.get(radio)
        if was_data in (False, is_data):
            return
        self._is_data_radio[radio] = is_data
        source, destination = (self.radios, self.bulk) if is_data else (self.bulk, self.radios)
        for report in source.withdraw(*radio):
            destination.offer(now_ns, report)
