"""One way across the line in a trial: what one LAN's simulators sent, against what the other LAN heard."""

from collections.abc import Callable, Iterable

from gateway.base.batch import IP_UDP_BYTES, Batch
from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.config.model import Lan
from gateway.lab.compare.comparer import Comparer
from gateway.lab.node import Node
from gateway.lab.plan.captures import CaptureReader, CaptureStream
from gateway.lab.plan.dialects import speaks_simnet
from gateway.lab.plan.meter import Meter, drops
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.result import TrialResult
from gateway.lab.plan.survey import Survey
from gateway.lab.simulated_lan import Datagram
from gateway.lab.simulation import Route
from gateway.wire import dis

_PARTIES_END = dis.ID_AT + 12

# What an outage is taken to disturb: what was on its way as it began, and the redialling and backlog after it.
BEFORE_OUTAGE_S = 1.0
AFTER_OUTAGE_S = 15.0


class DisView:
    """One LAN's datagrams as DIS, which is all that a comparer reads.

    If `is_translated`, events keep only what is the same in both dialects.
    """

    def __init__(self, lan: Lan, is_translated: bool) -> None:
        self._is_translated = is_translated
        self._to_dis = lan.dialect.to_dis(lan) if lan.dialect.to_dis else None

    def read(self, now_ns: int, datagrams: list[Datagram]) -> list[Datagram]:
        made: Iterable[Datagram] = datagrams
        if self._to_dis:
            made = self._to_dis(now_ns, Batch.of([data for _, data in datagrams], [at for at, _ in datagrams]))
        return [(time_ns, _type_and_parties(pdu)) for time_ns, pdu in made] if self._is_translated else datagrams


def _type_and_parties(pdu: bytes) -> bytes:
    """An event's type and its two parties. Each bridge chooses its stamp and its number for itself."""
    if len(pdu) < _PARTIES_END or pdu[dis.TYPE_AT] not in dis.EVENT_TYPES:
        return pdu
    return pdu[: dis.STAMP_AT] + bytes(4) + _PARTIES_END.to_bytes(2) + bytes(2) + pdu[dis.ID_AT : _PARTIES_END]


class Direction:
    """`site` is the sender's. `write(time_ns, payload)` gets what the other LAN hears, on the capture's clock."""

    def __init__(
        self,
        question: PlanQuestion,
        captures: CaptureReader,
        nodes: tuple[Node, Node],
        site: int,
        start_ns: int,
        write: Callable[[int, bytes], None] | None = None,
        with_tracks: bool = False,
    ) -> None:
        self._captures, self._start_ns, self._write, self._delay_ns = captures, start_ns, write, to_ns(question.delay_s)
        self._sender, self._receiver = nodes[site], nodes[1 - site]
        self._stream: CaptureStream = (captures.near, captures.far)[site]
        self.meter = Meter(self._sender.snapshot().peers[0])
        early_s = BEFORE_OUTAGE_S + 2 * question.delay_s
        excused = [(to_ns(span.from_s - early_s), to_ns(span.to_s + AFTER_OUTAGE_S)) for span in question.outages]
        self._comparer = Comparer(self._delay_ns, question.fidelity == "exact", excused, with_tracks)
        self._received: list[list[Datagram]] = [[] for _ in self._receiver.config.lans]  # the last LAN is judged
        self._readers = [
            DisView(node.config.lans[-1], speaks_simnet(question, site)) for node in (self._sender, self._receiver)
        ]
        self._survey = Survey(self._sender.config.lans[0], with_tracks) if site or question.filters else None
        self._receiver.on_lan = self._receive
        assert self._sender.site is not None
        self._query, self._peer = self._sender.site.query, self._sender.config.peers[0].name
        if self._survey:
            self._query.take_withheld(self._peer)

    def end_slice(self, from_ns: int, now_ns: int, sent: list[Datagram]) -> None:
        relay_bytes = sum(len(payload) for _, payload in sent) + IP_UDP_BYTES * len(sent)
        self.meter.read(from_ns, now_ns, self._sender.snapshot().peers[0], relay_bytes)
        received, self._received = self._received, [[] for _ in self._received]
        if self._write is not None:
            write, origin_ns = self._write, self._captures.origin_ns
            for time_ns, payload in received[0]:
                write(origin_ns + time_ns, payload)
        self._comparer.sent(self._readers[0].read(now_ns, sent))
        self._comparer.received(self._readers[1].read(now_ns, received[-1]))
        if survey := self._survey:
            local_ns = self._sender.clock.local_ns(self._start_ns + now_ns)
            self._comparer.withheld((now_ns, payload) for payload in self._query.take_withheld(self._peer))
            self._comparer.wanted(now_ns, *survey.take_reach(self._query.reach(local_ns, self._peer), now_ns))
        # After the capture the picture only fades, and the last few entities would pass for a full one.
        end_ns = self._captures.played_ns + self._delay_ns if self._captures.is_over else NEVER
        self._comparer.advance(min(now_ns, end_ns))

    def _receive(self, time_ns: int, lan: int, payloads: list[bytes]) -> None:
        time_ns -= self._start_ns
        self._received[lan] += [(time_ns, payload) for payload in payloads]

    def result(self, rate_bps: float, now_ns: int, is_drained: bool, route: Route, other: Route) -> TrialResult:
        captures, stream, sender = self._captures, self._stream, self._sender.snapshot()
        return TrialResult(
            rate_bps=rate_bps,
            capture_s=captures.played_ns / SECOND,
            skipped_s=captures.skipped_ns / SECOND,
            drain_s=(now_ns - captures.played_ns) / SECOND,
            drained=is_drained,
            datagrams=stream.count,
            pdus=sender.lans[0].heard_pdus,
            relay_bytes=stream.payload_bytes + IP_UDP_BYTES * stream.count,
            wan_bytes=route.sent_bytes,
            wan_datagrams=route.sent_datagrams,
            return_bytes=other.sent_bytes,
            overflowed=route.line.overflowed,
            dropped=drops(sender, self._receiver.snapshot()),
            whole=self._comparer.result(),
            calm=self._comparer.result(excusing=True),
            meter=self.meter,
            comparer=self._comparer,
            scene=self._survey.scene if self._survey else None,
        )
