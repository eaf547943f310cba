"""One playing of the captures, at one rate. Times count from the first packet."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.errors import UserError
from gateway.base.journal import Note
from gateway.config.lines import MAX_PATHS
from gateway.config.units import format_rate
from gateway.lab.clock import Clock
from gateway.lab.node import Node
from gateway.lab.plan.captures import CaptureReader
from gateway.lab.plan.direction import Direction
from gateway.lab.plan.question import SITES, PlanQuestion
from gateway.lab.plan.result import TrialResult
from gateway.lab.simulated_lan import Datagram
from gateway.lab.simulation import Simulation
from gateway.site.read_policy import simulated_delay_ns
from gateway.wire import dis

SLICE_NS = SECOND
MEETING_NS = 300 * SECOND  # for the handshake
SETTLING_NS = 2 * SECOND  # for its last acknowledgements, and the first estimates of the path
DRAIN_NS = 90 * SECOND
SHARPENING_NS = SECOND  # the run goes on this long after the last delivery, or state would keep the line busy
# A long silence is skipped once nothing is left to happen in it, or when a frozen exercise has been held long enough.
LEAST_SKIP_NS = 300 * SECOND
EMPTY_WAIT_NS = 30 * SECOND
LONGEST_WAIT_NS = 900 * SECOND
FAR_CLOCK_NS = 5_000 * SECOND + 123_456_789  # real sites' clocks are never in step


class CoalescedReads:
    """Spares a simulated gateway the turns that change nothing, which are most of them.

    Entity state cannot leave before its bundle is due and the line is free. So the LAN is next read then, or sooner
    if it carries anything else. Each datagram keeps its own time of arrival.

    For a running node with one peer. Play its LAN's datagrams through this, in order of time.
    """

    def __init__(self, node: Node) -> None:
        assert node.site is not None
        self._node, self._site = node, node.site
        self._prompt_ns: deque[int] = deque()  # when each datagram comes that may not wait
        node.coalesce = self._until_ns

    def play(self, datagrams: Iterable[Datagram], start_ns: int) -> None:
        """Their times count from `start_ns`."""
        timed = [(start_ns + time_ns, payload) for time_ns, payload in datagrams]
        self._prompt_ns.extend([time_ns for time_ns, payload in timed if not _is_only_state(payload)])
        self._node.play(timed)

    def _until_ns(self, read_ns: int) -> int:
        prompt_ns, site = self._prompt_ns, self._site
        while prompt_ns and prompt_ns[0] <= read_ns:
            prompt_ns.popleft()
        wait_ns = simulated_delay_ns(site.coalescing_ns, prompt_ns[0] - read_ns if prompt_ns else NEVER)
        return min(read_ns + wait_ns, self._node.clock.true_ns(site.state_due_ns))


def _is_only_state(payload: bytes) -> bool:
    return dis.length_of(payload) == len(payload) >= dis.STATE_BYTES and payload[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE


class Trial:
    """`write(time_ns, payload)` gets what the far gateway puts on its LAN, on the capture's clock."""

    def __init__(
        self,
        question: PlanQuestion,
        rate_bps: float,
        captures: CaptureReader,
        write: Callable[[int, bytes], None] | None = None,
        with_tracks: bool = False,
    ) -> None:
        self._question, self._rate_bps, self._captures = question, rate_bps, captures
        self._simulation = simulation = Simulation(question.seed)
        self._near = simulation.add(question.config(0, rate_bps))
        self._far = simulation.add(question.config(1, rate_bps), Clock(FAR_CLOCK_NS))
        line, overhead = question.clean_line(rate_bps), self._near.config.peers[0].overhead
        self._outward = simulation.connect(self._near, self._far, line, overhead)
        self._back = simulation.connect(self._far, self._near, line, overhead)
        self._outward.paths = self._back.paths = range(MAX_PATHS)
        self._meet()
        self._start_ns = simulation.now_ns
        self._reads = CoalescedReads(self._near), CoalescedReads(self._far)
        nodes = self._near, self._far
        self._directions = [Direction(question, captures, nodes, 0, self._start_ns, write, with_tracks)]
        if question.far_capture and question.judges_back:
            self._directions.append(Direction(question, captures, nodes, 1, self._start_ns))
        for name, node in zip(SITES, simulation.nodes, strict=True):
            node.on_note = partial(self._note, name)

    @property
    def _now_ns(self) -> int:
        return self._simulation.now_ns - self._start_ns

    def run(self, progress: Callable[[float], None] = lambda played_s: None) -> TrialResult:
        while not self._captures.is_over:
            self._play_slice()
            progress(self._now_ns / SECOND)
        outages_end_ns = to_ns(
            max((span.to_s for span in self._question.outages if self._began(span.from_s)), default=0)
        )
        end_ns = (
            max(self._captures.played_ns, min(outages_end_ns, self._captures.played_ns + LONGEST_WAIT_NS)) + DRAIN_NS
        )
        carried_ns = self._now_ns
        while not self._simulation.is_idle() and self._now_ns < min(end_ns, carried_ns + SHARPENING_NS):
            self._play_slice()
            carried_ns = self._now_ns if self._has_undelivered() else carried_ns
        return self._result()

    def _has_undelivered(self) -> bool:
        snapshots = [node.snapshot() for node in self._simulation.nodes]
        peers, lans = [each.peers[0] for each in snapshots], [lan for each in snapshots for lan in each.lans]
        is_cut = any(self._began(span.from_s) and not self._began(span.to_s + 2) for span in self._question.outages)
        return is_cut or any(peer.waiting or peer.picture.unsent for peer in peers) or any(lan.waiting for lan in lans)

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
        captures, simulation, start_ns, from_ns = self._captures, self._simulation, self._start_ns, self._now_ns
        if captures.silence_ahead_ns > LEAST_SKIP_NS and self._is_dormant():
            captures.skip_silence()
        sent, far_sent = captures.take(from_ns + SLICE_NS)
        for reads, datagrams in zip(self._reads, (sent, far_sent), strict=True):
            reads.play(datagrams, start_ns)
        if captures.is_over:
            simulation.run(start_ns + captures.played_ns)
            simulation.run_until(simulation.is_idle, from_ns + SLICE_NS - self._now_ns)
        else:
            simulation.run(start_ns + from_ns + SLICE_NS)
        for direction, datagrams in zip(self._directions, (sent, far_sent), strict=False):
            direction.end_slice(from_ns, self._now_ns, datagrams)

    def _is_dormant(self) -> bool:
        silent_ns = self._now_ns - self._captures.played_ns
        if silent_ns < EMPTY_WAIT_NS or not self._began(self._question.last_change_s):
            return False
        is_empty = self._simulation.is_idle() and not any(node.snapshot().entities for node in self._simulation.nodes)
        return is_empty or silent_ns >= LONGEST_WAIT_NS

    def _note(self, site: str, note: Note) -> None:
        self._directions[0].meter.note(site, note.time_ns - self._start_ns, note)

    def _result(self) -> TrialResult:
        routes = (self._outward, self._back), (self._back, self._outward)
        outward, *back = (
            direction.result(self._rate_bps, self._now_ns, not self._has_undelivered(), *each)
            for direction, each in zip(self._directions, routes, strict=False)
        )
        return replace(outward, back=next(iter(back), None))
