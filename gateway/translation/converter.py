"""Recorded traffic of any dialects into one, on the recording's own clock. Modern DIS is the way between the others."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND
from gateway.base.journal import Journal
from gateway.translation.dis.rewriter import Expander, Rewriter
from gateway.translation.draft import codes, messages
from gateway.translation.outcomes import Outcome, Tally, Untranslatable
from gateway.translation.remap import Remap
from gateway.translation.simnet.bridge import BridgeOutput, SimnetBridge
from gateway.translation.simnet.dis_to_simnet import FRAME_NS, TIMEOUT_NS
from gateway.translation.simnet.terrain import Terrain
from gateway.translation.simnet.type_table import TypeTable, pack_type, unpack_type
from gateway.wire import dis1991, dis_messages, spans
from gateway.wire.formats import CapturedPacket, WireFormat
from gateway.wire.records import Malformed
from gateway.wire.simnet import association, pdus
from gateway.wire.stamps import stamp_after

MAX_BATCH = 2048
_LONGEST_BATCH_NS = 1000 * MILLISECOND


@dataclass(frozen=True, slots=True)
class Target:
    dialect: WireFormat
    version: int = 7  # of modern DIS
    remap: Remap = field(default_factory=Remap)
    timeout_ns: int = TIMEOUT_NS


class Converter:
    """`terrain` is asked for only if SIMNET meets another dialect."""

    def __init__(self, target: Target, terrain: Callable[[], Terrain], types: TypeTable, journal: Journal) -> None:
        self._target, self._terrain, self._types, self._journal = target, terrain, types, journal
        self.read: Counter[WireFormat] = Counter()
        self.tally = Tally()  # of the input's PDUs, in their first step
        self.onward = Tally()  # of the modern PDUs that were made on the way to a third dialect
        self._expander, self._draft = Expander(), messages.DraftReader()
        self._bridges: dict[bool, SimnetBridge] = {}
        self._now_ns = 0

    def convert(self, packets: Iterable[CapturedPacket]) -> Iterator[CapturedPacket]:
        """Both are in order of time."""
        for dialect, run in groupby(packets, attrgetter("dialect")):
            for chunk in self._chunks(run):
                self.read[dialect] += len(chunk)
                yield from self._catch_up(chunk[0].time_ns - 1)
                self._now_ns = chunk[-1].time_ns
                filled = [packet for packet in chunk if packet.payload]
                self.tally.add(dialect, "unknown", Outcome.TRUNCATED, len(chunk) - len(filled))
                made = [*(self._convert(dialect, filled) if filled else ()), *self._catch_up(self._now_ns)]
                yield from sorted(made, key=attrgetter("time_ns"))
        if self._target.dialect is not WireFormat.SIMNET and self._bridges:
            yield from self._from_modern(self._bridge(False).finish().dis, onward=True)

    def _chunks(self, packets: Iterable[CapturedPacket]) -> Iterator[list[CapturedPacket]]:
        """Updates that we add fall between ticks, so a batch on its way to SIMNET stays within one."""
        span_ns = FRAME_NS if self._target.dialect is WireFormat.SIMNET else _LONGEST_BATCH_NS
        for _, group in groupby(packets, lambda packet: (packet.time_ns - 1) // span_ns):
            chunk: list[CapturedPacket] = []
            for packet in group:
                chunk.append(packet)
                if len(chunk) == MAX_BATCH:
                    yield chunk
                    chunk = []
            if chunk:
                yield chunk

    def _bridge(self, onward: bool) -> SimnetBridge:
        if onward not in self._bridges:
            tally = self.onward if onward else self.tally
            self._bridges[onward] = SimnetBridge(
                self._placed, self._types, self._journal, tally, self._target.timeout_ns, attempts=1
            )
        return self._bridges[onward]

    @cached_property
    def _placed(self) -> Terrain:
        return self._terrain()

    def _catch_up(self, until_ns: int) -> Iterator[CapturedPacket]:
        while due := [bridge for bridge in self._bridges.values() if bridge.deadline_ns <= until_ns]:
            bridge = min(due, key=attrgetter("deadline_ns"))
            self._now_ns = max(self._now_ns, bridge.deadline_ns)
            yield from self._results(bridge.advance(self._now_ns))

    def _results(self, output: BridgeOutput) -> Iterator[CapturedPacket]:
        if self._target.dialect is WireFormat.SIMNET:
            return _packets(association.block(output.simnet), WireFormat.SIMNET)
        return self._from_modern(output.dis, onward=True)

    def _convert(self, dialect: WireFormat, chunk: list[CapturedPacket]) -> Iterator[CapturedPacket]:
        if dialect is self._target.dialect and dialect is not WireFormat.DIS:
            copy = self._copy_simnet if dialect is WireFormat.SIMNET else self._copy_draft
            return (packet._replace(payload=made) for packet in chunk if (made := copy(packet.payload)))
        batch = Batch.of([packet.payload for packet in chunk], [packet.time_ns for packet in chunk])
        if dialect is WireFormat.SIMNET:
            self._bridge(False).hear_simnet(batch)
            return self._results(self._bridge(False).advance(self._now_ns))
        if dialect is WireFormat.DRAFT:
            modern = [(pdu, each.time_ns) for each in chunk if (pdu := self._draft_to_modern(each))]
            return self._from_modern(
                Batch.of([pdu for pdu, _ in modern], [time_ns for _, time_ns in modern]), onward=True
            )
        if self._target.dialect is not WireFormat.DIS:
            return self._from_modern(batch, onward=False)
        batch.spans["source"] = range(len(chunk))  # so that each datagram keeps its addresses
        rewritten = self._rewriters[False].rewrite(batch)
        return (
            chunk[index]._replace(payload=payload)
            for index, (_, payload) in zip(rewritten.spans["source"], rewritten, strict=True)
        )

    @cached_property
    def _rewriters(self) -> tuple[Rewriter, Rewriter]:
        """For the input's own PDUs, and for those that we made."""
        version, remap = self._target.version, self._target.remap
        if self._target.dialect is not WireFormat.DIS:
            return Rewriter(None, remap, Tally()), Rewriter(None, remap, Tally())
        return Rewriter(version, remap, self.tally, expands_updates=True), Rewriter(version, remap, self.onward)

    def _from_modern(self, batch: Batch, onward: bool) -> Iterator[CapturedPacket]:
        if len(batch) and (self._target.dialect is WireFormat.DIS or self._target.remap):
            batch = self._rewriters[onward].rewrite(batch)
        if self._target.dialect is WireFormat.DIS or not len(batch):
            yield from _packets(batch, WireFormat.DIS)
        elif self._target.dialect is WireFormat.SIMNET:
            self._bridge(onward).hear_dis(batch)
            yield from self._results(self._bridge(onward).advance(self._now_ns))
        else:
            for found in spans.split_dis(batch):
                if pdu := self._modern_to_draft(spans.bytes_of(batch, found), self.onward if onward else self.tally):
                    yield CapturedPacket(int(found["time_ns"]), WireFormat.DRAFT, pdu)

    def _draft_to_modern(self, packet: CapturedPacket) -> bytes:
        pdu = packet.payload
        return _counted(
            self.tally,
            WireFormat.DRAFT,
            dis1991.name(pdu),
            lambda: self._draft.to_modern(dis1991.decode(pdu), stamp_after(0, packet.time_ns)),
        )

    def _modern_to_draft(self, pdu: bytes, tally: Tally) -> bytes:
        name = dis_messages.name(pdu)
        return _counted(
            tally, WireFormat.DIS, name, lambda: messages.to_draft(dis_messages.decode(self._expander.take(pdu)))
        )

    def _copy_draft(self, pdu: bytes) -> bytes:
        remap = self._target.remap

        def retype(old: int) -> int:
            new = remap.types.get(pack_type(codes.type_to_modern(unpack_type(old))))
            return old if new is None else pack_type(codes.type_to_draft(unpack_type(new)))

        def remapped() -> bytes:
            return remap.in_places(pdu, 1, dis1991.LAYOUTS[dis1991.decode(pdu)["kind"]].places(pdu), 8, retype)

        return _counted(self.tally, WireFormat.DRAFT, dis1991.name(pdu), remapped)

    def _copy_simnet(self, datagram: bytes) -> bytes:
        apdus, rest = association.split(datagram)
        for apdu in apdus:
            self.tally.add(WireFormat.SIMNET, pdus.name(apdu.protocol, apdu.data), Outcome.TRANSLATED)
        if rest:
            self.tally.add(
                WireFormat.SIMNET,
                "association",
                Outcome.TRUNCATED if association.HEADER_BYTES[rest[0]] else Outcome.UNKNOWN_KIND,
            )
        return b"".join(self._target.remap.simnet(apdu, self._types).encode() for apdu in apdus)


def _packets(batch: Batch, dialect: WireFormat) -> Iterator[CapturedPacket]:
    return (CapturedPacket(time_ns, dialect, payload) for time_ns, payload in batch)


def _counted(tally: Tally, dialect: WireFormat, name: str, translate: Callable[[], bytes]) -> bytes:
    made, outcome = b"", Outcome.TRANSLATED
    try:
        made = translate()
    except Untranslatable as error:
        outcome = error.outcome
    except Malformed:
        outcome = Outcome.UNKNOWN_KIND if name == "unknown" else Outcome.TRUNCATED
    tally.add(dialect, name, outcome)
    return made
