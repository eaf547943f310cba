"""Finds a second gateway or a stray relay on a DIS LAN, names it, and keeps its copies out of the exercise."""

from dataclasses import replace

import numpy as np

from gateway.base.arrays import fields_of
from gateway.base.batch import SPAN, Batch, source_text
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal, printable
from gateway.base.outcomes import Intake
from gateway.base.snapshot import Concern, LanSnapshot
from gateway.lan import loop_filter
from gateway.lan.loop_filter import LoopProbe
from gateway.world.world import World

CONCERN_NS = 15 * SECOND  # after the last copy
REVIEW_NS = SECOND
FIRST_PROBE_GAP_NS, LONGEST_PROBE_GAP_NS = 2 * SECOND, 30 * SECOND
ANSWER_GAP_NS = SECOND
REMIND_NS = 300 * SECOND


class LoopGuard:
    """It stands between a LAN and its port. Datagrams whose source is 0, as in a plan, are never judged."""

    def __init__(self, world: World, origin: int, channel: int, lan: str, site: str, journal: Journal) -> None:
        self._world, self._lan, self._site, self._journal = world, lan, site, journal
        self._loop_filter = loop_filter.new_loop_filter(origin, channel)
        self._port = fields_of(self._loop_filter.port)
        self._kept = np.zeros(0, SPAN)
        self._gateways: dict[int, str] = {}  # by source: the site whose probe came from there
        self._told: dict[int, tuple[str, int]] = {}  # by source: what the journal last said, and when
        self._answer: LoopProbe | None = None
        self._ask_ns = self._answer_ns = self._reviewed_ns = -NEVER
        self._gap_ns = FIRST_PROBE_GAP_NS
        self._datagrams = self._bytes = self._probes_sent = 0
        self.deadline_ns = NEVER
        self.has_sources = False

    def sift(self, now_ns: int, batch: Batch) -> Batch:
        """The same datagrams without the copies. It is lent until the next call."""
        if not (self.has_sources or batch.spans["source"].any()):
            return batch
        self.has_sources = True
        if len(self._kept) < len(batch) + loop_filter.SPARE_SPANS:
            self._kept = np.zeros(2 * len(batch) + loop_filter.SPARE_SPANS, SPAN)
        count = loop_filter.sift(self._world.entities, self._loop_filter, batch.data, batch.spans, self._kept)
        if not self._port.dropped:
            return batch
        kept = self._kept[:count]
        self._datagrams += len(batch) - count
        self._bytes += int(batch.spans["size"].sum() - kept["size"].sum())
        is_news = self._take_probes(now_ns, batch)
        self.deadline_ns = min(self.deadline_ns, now_ns if is_news else max(now_ns, self._reviewed_ns + REVIEW_NS))
        return Batch(batch.data, kept)

    def doubt(self, pdu: bytes) -> None:
        """A peer has sent a PDU that was heard on this LAN."""
        self._port.doubt = 1 + int.from_bytes(pdu[:2])

    def write(self, now_ns: int) -> None:
        if now_ns >= self.deadline_ns:
            self.deadline_ns, self._reviewed_ns = NEVER, now_ns
            if self._gateways:
                loop_filter.disown(self._world.entities, self._loop_filter, now_ns)
            self._tell(now_ns)

    def speak(self, now_ns: int, batches: list[Batch]) -> list[Batch]:
        """Note what the port is putting on the LAN, and add any probe that is due."""
        for batch in batches:
            loop_filter.note_spoken(self._loop_filter, batch.data, batch.spans, now_ns)
        if self._answer is None and not self._port.doubt:
            return batches
        probe, self._answer = self._answer or self._question(now_ns), None
        if probe is None:
            return batches
        self._probes_sent += 1
        return [Batch.of([probe.pack()], now_ns), *batches]

    def is_troubled(self, now_ns: int) -> bool:
        return bool(self._culprits(now_ns))

    def concerns(self, now_ns: int) -> list[Concern]:
        return [Concern("loop", printable(self._words(source))) for source in self._culprits(now_ns)]

    def counted(self, lan: LanSnapshot) -> LanSnapshot:
        """The port's counts, with what it never saw."""
        dropped = self._loop_filter.dropped
        pdus = {(int(kind), Intake.COPY): int(dropped[kind]) for kind in np.flatnonzero(dropped)}
        return replace(
            lan,
            heard_datagrams=lan.heard_datagrams + self._datagrams,
            heard_bytes=lan.heard_bytes + self._bytes,
            heard_pdus=lan.heard_pdus + sum(pdus.values()),
            intake=lan.intake | {Intake.COPY: sum(pdus.values())},
            sent_datagrams=lan.sent_datagrams + self._probes_sent,
            pdus=lan.pdus | pdus,
        )

    def _take_probes(self, now_ns: int, batch: Batch) -> bool:
        spans = self._loop_filter.probes[: self._port.probes]
        is_news = False
        for source, (_, pdu) in zip(spans["source"].tolist(), Batch(batch.data, spans), strict=True):
            probe = LoopProbe.unpack(pdu)
            is_news |= source not in self._gateways and now_ns >= self._reviewed_ns + REVIEW_NS // 10
            if self._gateways.get(source) != self._site:  # a relay repeats everyone's probes, and ours settles it
                self._gateways[source] = probe.site
            if probe.is_question and now_ns >= self._answer_ns:
                self._answer, self._answer_ns = (
                    probe._replace(site=self._site, is_question=False),
                    now_ns + ANSWER_GAP_NS,
                )
        if len(spans):
            known = set(self._loop_filter.senders["source"].tolist())
            self._gateways = {source: site for source, site in self._gateways.items() if source in known}
        return is_news

    def _question(self, now_ns: int) -> LoopProbe | None:
        """Doubt that lasts and brings no answer, as when two sites use one id, is voiced less and less often."""
        version, exercise = divmod(self._port.doubt - 1, 256)
        self._port.doubt = 0
        if now_ns < self._ask_ns:
            return None
        is_fresh = now_ns > self._ask_ns + LONGEST_PROBE_GAP_NS
        self._gap_ns = FIRST_PROBE_GAP_NS if is_fresh else min(2 * self._gap_ns, LONGEST_PROBE_GAP_NS)
        self._ask_ns = now_ns + self._gap_ns
        return LoopProbe(version if 4 <= version <= 7 else 6, exercise or 1, self._site, is_question=True)

    def _culprits(self, now_ns: int) -> list[int]:
        senders = self._loop_filter.senders[: self._port.senders]
        return list(senders["source"][now_ns - senders["copied_ns"] < CONCERN_NS].tolist())

    def _tell(self, now_ns: int) -> None:
        told, self._told = self._told, {}
        for source in self._culprits(now_ns):
            words = self._words(source)
            before, told_ns = told.get(source, ("", 0))
            if words != before or now_ns >= told_ns + REMIND_NS:
                self._journal.warn(now_ns, words, f"{self._lan} copies {source in self._gateways}")
                told_ns = now_ns
            self._told[source] = words, told_ns

    def _words(self, source: int) -> str:
        who, site = f'LAN "{self._lan}": {source_text(source)}', self._gateways.get(source)
        if site is None:
            return f"{who} repeats PDUs that others sent, and its copies are dropped. If it is a relay, stop it."
        if site == self._site:
            return f"{who} is a relay that sends this gateway's PDUs back, and its copies are dropped. Stop it."
        return (
            f'{who} is a second gateway, of site "{site}", or a relay from its LAN, and its copies are dropped. '
            "Simulators still hear things twice, so stop one of the two, or give it another port."
        )
