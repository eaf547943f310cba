"""One playing of the captures, at one rate. Times count from the first packet."""

from collections.abc import Callable
from functools import partial

from gateway.base.batch import IP_UDP_BYTES
from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.errors import UserError
from gateway.base.journal import Note
from gateway.config.units import format_rate
from gateway.lab.clock import Clock
from gateway.lab.compare.comparer import Comparer
from gateway.lab.inlet import Datagram
from gateway.lab.plan.dialects import speaks_simnet
from gateway.lab.plan.dozing import Dozer
from gateway.lab.plan.meter import Meter, drops
from gateway.lab.plan.question import SITES, Question
from gateway.lab.plan.reader import Reader
from gateway.lab.plan.result import Result
from gateway.lab.plan.survey import Survey
from gateway.lab.plan.tape import Tape
from gateway.lab.simulation import Simulation
from gateway.site.peer import Peer

SLICE_NS = SECOND
MEETING_NS = 300 * SECOND  # for the handshake
SETTLING_NS = 2 * SECOND  # for its last acknowledgements, and the first estimates of the path
DRAIN_NS = 90 * SECOND
# A long silence is skipped once nothing is left to happen in it, or when a frozen exercise has been held long enough.
LEAST_SKIP_NS = 300 * SECOND
EMPTY_WAIT_NS = 30 * SECOND
LONGEST_WAIT_NS = 900 * SECOND
# What an outage is taken to disturb: what was on its way as it began, and the redialling and backlog after it.
BEFORE_OUTAGE_S = 1.0
AFTER_OUTAGE_S = 15.0
FAR_CLOCK_NS = 5_000 * SECOND + 123_456_789  # real sites' clocks are never in step


class Trial:
    """`write(time_ns, payload)` gets what the far gateway puts on its LAN, on the capture's clock."""

    def __init__(
        self,
        question: Question,
        rate_bps: float,
        tape: Tape,
        write: Callable[[int, bytes], None] | None = None,
        with_tracks: bool = False,
    ) -> None:
        self._question, self._rate_bps, self._tape, self._write = question, rate_bps, tape, write
        self._simulation = simulation = Simulation(question.seed)
        self._near = simulation.add(question.config(0, rate_bps))
        self._far = simulation.add(question.config(1, rate_bps), Clock(FAR_CLOCK_NS))
        line, overhead = question.clean_line(rate_bps), self._near.config.peers[0].overhead
        self._outward = simulation.connect(self._near, self._far, line, overhead)
        self._back = simulation.connect(self._far, self._near, line, overhead)
        self._meet()
        self._start_ns = simulation.now_ns
        self._dozers = Dozer(self._near), Dozer(self._far)
        self._meter = Meter(self._near.snapshot().peers[0])
        early_s = BEFORE_OUTAGE_S + 2 * question.delay_s
        excused = [(to_ns(span.from_s - early_s), to_ns(span.to_s + AFTER_OUTAGE_S)) for span in question.outages]
        self._comparer = Comparer(
            to_ns(question.delay_s), exact=question.fidelity == "exact", excused=excused, with_tracks=with_tracks
        )
        self._received: list[list[Datagram]] = [[] for _ in self._far.config.lans]  # the last LAN is judged
        self._readers = [Reader(node.config.lans[-1], speaks_simnet(question, 0)) for node in (self._near, self._far)]
        self._survey = Survey(self._near.config.lans[0], with_tracks) if question.filters else None
        self._far.on_lan = self._receive
        for name, node in zip(SITES, simulation.nodes, strict=True):
            node.on_note = partial(self._note, name)

    @property
    def _now_ns(self) -> int:
        return self._simulation.now_ns - self._start_ns

    @property
    def _peer(self) -> Peer:
        assert self._near.site is not None
        return self._near.site.peers[0]

    def run(self, progress: Callable[[float], None] = lambda played_s: None) -> Result:
        while not self._tape.is_over:
            self._play_slice()
            progress(self._now_ns / SECOND)
        outages_end_ns = to_ns(
            max((span.to_s for span in self._question.outages if self._began(span.from_s)), default=0)
        )
        end_ns = max(self._tape.played_ns, min(outages_end_ns, self._tape.played_ns + LONGEST_WAIT_NS)) + DRAIN_NS
        while not self._simulation.is_idle() and self._now_ns < end_ns:
            self._play_slice()
        return self._result()

    def _began(self, time_s: float) -> bool:
        return to_ns(time_s) <= self._now_ns

    def _meet(self) -> None:
        """Bring the link up on a line without faults, and then put the real line in its place."""
        simulation = self._simulation
        for node in simulation.nodes:
            node.start()
        if not simulation.run_until(simulation.links_are_up, MEETING_NS):
            raise UserError(
                f"The gateways could not finish a handshake at {format_rate(self._rate_bps)} with this delay and "
                "jitter. Check --rate, --delay and --jitter."
            )
        simulation.run(simulation.now_ns + SETTLING_NS + to_ns(4 * self._question.delay_s))
        for route in self._outward, self._back:
            route.line = simulation.line(self._question.line(self._rate_bps))
            route.sent_bytes = route.sent_datagrams = 0

    def _play_slice(self) -> None:
        tape, simulation, start_ns, from_ns = self._tape, self._simulation, self._start_ns, self._now_ns
        if tape.silence_ahead_ns > LEAST_SKIP_NS and self._is_dormant():
            tape.skip_silence()
        if self._survey:
            self._survey.listen(self._peer)
        payload_bytes = tape.near.payload_bytes
        sent, far_sent = tape.take(from_ns + SLICE_NS)
        for dozer, datagrams in zip(self._dozers, (sent, far_sent), strict=True):
            dozer.play(datagrams, start_ns)
        if tape.is_over:
            simulation.run(start_ns + tape.played_ns)
            simulation.run_until(simulation.is_idle, from_ns + SLICE_NS - self._now_ns)
        else:
            simulation.run(start_ns + from_ns + SLICE_NS)
        relay_bytes = tape.near.payload_bytes - payload_bytes + IP_UDP_BYTES * len(sent)
        self._meter.read(from_ns, self._now_ns, self._near.snapshot().peers[0], relay_bytes)
        self._compare(sent)

    def _is_dormant(self) -> bool:
        silent_ns = self._now_ns - self._tape.played_ns
        if silent_ns < EMPTY_WAIT_NS or not self._began(self._question.last_change_s):
            return False
        is_empty = self._simulation.is_idle() and not any(node.snapshot().entities for node in self._simulation.nodes)
        return is_empty or silent_ns >= LONGEST_WAIT_NS

    def _compare(self, sent: list[Datagram]) -> None:
        received, self._received = self._received, [[] for _ in self._received]
        if self._write is not None:
            write, origin_ns = self._write, self._tape.origin_ns
            for time_ns, payload in received[0]:
                write(origin_ns + time_ns, payload)
        self._comparer.sent(self._readers[0].read(self._now_ns, sent))
        self._comparer.received(self._readers[1].read(self._now_ns, received[-1]))
        if survey := self._survey:
            now_ns, local_ns = self._now_ns, self._near.clock.local_ns(self._simulation.now_ns)
            self._comparer.withheld((now_ns, payload) for payload in survey.take_withheld())
            self._comparer.wanted(now_ns, *survey.call_roll(self._peer, now_ns, local_ns))
        # After the capture the picture only fades, and the last few entities would pass for a full one.
        end_ns = self._tape.played_ns + to_ns(self._question.delay_s) if self._tape.is_over else NEVER
        self._comparer.advance(min(self._now_ns, end_ns))

    def _receive(self, time_ns: int, lan: int, payloads: list[bytes]) -> None:
        time_ns -= self._start_ns
        self._received[lan] += [(time_ns, payload) for payload in payloads]

    def _note(self, site: str, note: Note) -> None:
        self._meter.note(site, note.time_ns - self._start_ns, note)

    def _result(self) -> Result:
        tape, near = self._tape, self._near.snapshot()
        return Result(
            rate_bps=self._rate_bps,
            capture_s=tape.played_ns / SECOND,
            skipped_s=tape.skipped_ns / SECOND,
            drain_s=(self._now_ns - tape.played_ns) / SECOND,
            drained=self._simulation.is_idle(),
            datagrams=tape.near.count,
            pdus=near.lans[0].heard_pdus,
            relay_bytes=tape.near.payload_bytes + IP_UDP_BYTES * tape.near.count,
            wan_bytes=self._outward.sent_bytes,
            wan_datagrams=self._outward.sent_datagrams,
            return_bytes=self._back.sent_bytes,
            overflowed=self._outward.line.overflowed,
            dropped=drops(near, self._far.snapshot()),
            whole=self._comparer.result(),
            calm=self._comparer.result(excusing=True),
            meter=self._meter,
            comparer=self._comparer,
            scene=self._survey.scene if self._survey else None,
        )
