"""Sorts the messages for one peer into their classes. The queues outlast outages and the peer's restarts."""

from collections.abc import Mapping

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate, Traffic
from gateway.base.snapshot import QueueSnapshot
from gateway.link.link import Link
from gateway.replica.settings import HIGH, LOW, NORMAL, PeerSettings
from gateway.replica.traffic.datagrams import Datagrams
from gateway.replica.traffic.events import Events
from gateway.replica.traffic.ledger import Ledger
from gateway.replica.traffic.reports import Reports
from gateway.replica.traffic.voice import Voice
from gateway.wire import dis
from gateway.world.messages import Kind, Message

_PROMPT_STATUS = (dis.TRANSMITTER_TYPE, dis.DESIGNATOR_TYPE)


class Queues:
    def __init__(self, settings: PeerSettings, ledger: Ledger) -> None:
        self._ranks, self._ledger = settings.pdu_ranks, ledger
        self.events = Events(settings, ledger)
        self.radios = Reports(settings, ledger)  # status that shares the events' stream, so that voice can follow it
        self.voice = Voice(settings, ledger, self.radios)
        self.bulk = Reports(settings, ledger)
        self.datagrams = Datagrams(settings, ledger)
        self._all = self.events, self.radios, self.voice, self.bulk, self.datagrams

    def rank(self, ranks: Mapping[int, int]) -> None:
        self._ranks = ranks

    def snapshot(self, now_ns: int) -> dict[Traffic, QueueSnapshot]:
        classes: dict[Traffic, list[Events | Voice | Reports | Datagrams]] = {
            Traffic.EVENT: [self.events],
            Traffic.VOICE: [self.voice],
            Traffic.BULK: [self.radios, self.bulk, self.datagrams],
        }
        return {
            traffic: QueueSnapshot(
                sum(map(len, queues)), max(0, now_ns - min(queue.oldest_ns for queue in queues)) / SECOND
            )
            for traffic, queues in classes.items()
        }

    @property
    def waiting(self) -> int:
        return len(self.events) + self.radios.waiting + self.voice.waiting + self.bulk.waiting + len(self.datagrams)

    @property
    def is_empty(self) -> bool:
        return not any(self._all)

    @property
    def deadline_ns(self) -> int:
        return min([queue.deadline_ns for queue in self._all])

    def expire(self, now_ns: int) -> None:
        for queue in self._all:
            queue.expire(now_ns)

    def offer(self, now_ns: int, message: Message, link: Link, voice_bps: float) -> None:
        kind = message.kind
        self._ledger.offered += kind is not Kind.SILENCE
        if kind is Kind.DATAGRAM:
            self.datagrams.offer(now_ns, message)
            return
        pdu_type = (
            message.subject[1]
            if message.subject
            else message.data[dis.TYPE_AT]
            if dis.is_framed(message.data)
            else None
        )
        rank = NORMAL if pdu_type is None else self._ranks.get(pdu_type, NORMAL)
        if message.subject and pdu_type in _PROMPT_STATUS and (rank == NORMAL or pdu_type == dis.TRANSMITTER_TYPE):
            if self.voice.is_talking(message):
                self.voice.offer_transmitter(message)
            else:
                self.radios.offer(now_ns, message)
        elif rank == HIGH or (kind is Kind.EVENT and rank != LOW):
            self.events.offer(now_ns, message, link.rate_bps)
        elif kind is not Kind.VOICE or rank == LOW:
            self.bulk.offer(now_ns, message)
        elif link.up:
            self.voice.offer_signal(now_ns, message, voice_bps)
        else:
            self._ledger.drop(now_ns, Fate.EXPIRED, "voice PDUs while the link is down")
