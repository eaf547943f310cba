"""Finding which packets were lost, and noticing when the peer has stopped answering."""

from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.contract import TICK_NS, PacketSettled
from gateway.link.exchange import Exchange
from gateway.link.layout import Ack
from gateway.link.packet_builder import Chunk
from gateway.link.path import Path, RoundTrip

MAX_IN_FLIGHT = 30_000  # under half of what a 16-bit number can name
PACKET_THRESHOLD = 3  # only on a path that has never reordered
LEAST_REORDER_NS, MAX_REORDER_NS = 2 * MILLISECOND, 300 * MILLISECOND
MAX_REMEMBERED = 128  # lost packets that may yet turn out to have been late
ORDERLY_AFTER_PACKETS = 200

ASK_AFTER_NS = 1400 * MILLISECOND  # on an idle link, keepalives bring an answer every second
STALL_AFTER_NS = SECOND
STALL_AFTER_PROBES = 3
PROBE_GAP_NS = 200 * MILLISECOND
SLOW_PROBES_AFTER_NS = 60 * SECOND


@dataclass(slots=True)
class Sent:
    number: int
    sent_ns: int
    left_ns: int  # when its last bit should have left
    size_bytes: int
    wants_ack: bool
    link_number: int  # 0 unless it has frames that are yet to be settled
    chunks: list[Chunk]
    is_mtu_probe: bool = False
    excused: bool = False  # it is unacknowledged for a reason that says nothing about the path


class LossDetector:
    """Packets that have been sent and not yet settled, and the rules that find the lost ones.

    A packet is lost when a later one is acknowledged and it has had time to follow. That time starts short, and grows
    to cover any reordering that is seen. Each packet is settled exactly once.
    """

    def __init__(self, path: Path, exchange: Exchange) -> None:
        self.newest_answered = 0
        self.newest_answered_ns = 0  # when that packet was sent
        self.loss_ns = NEVER  # when `find_losses` next has work
        self.awaited = 0  # packets that asked for an acknowledgement, and that the peer has not reached
        self.ahead: deque[Sent] = deque()  # those that the peer has not reached
        self._path, self._outflows, self._settled = path, exchange.outflows, exchange.settled
        self._overtaken: list[Sent] = []
        self._lost: deque[Sent] = deque(maxlen=MAX_REMEMBERED)
        self._reorder_ns = 0
        self._wait_ns = 0  # what the newest answered packet took

    def add(self, packet: Sent) -> None:
        self.ahead.append(packet)
        self.awaited += packet.wants_ack

    def take_ack(self, now_ns: int, ack: Ack, tick: int, refusing: bool) -> bool:
        """Settle what an acknowledgement covers. Returns whether the peer has heard something newer than before."""
        edges = ack.edges
        if self._lost:
            self._find_late(now_ns, edges)
        if self._overtaken:
            self._review_overtaken(now_ns, edges, refusing)
        is_news = ack.newest > self.newest_answered
        if is_news:
            self.newest_answered = ack.newest
            self._advance(now_ns, ack, tick, refusing)
        if self._overtaken or self.loss_ns != NEVER:
            self.find_losses(now_ns)
        return is_news

    def find_losses(self, now_ns: int) -> None:
        round_trip = self._path.round_trip
        allowance_ns = max(self._reorder_ns, round_trip.least_ns >> 3, round_trip.spread_ns, LEAST_REORDER_NS)
        wait_ns = max(self._wait_ns, round_trip.smoothed_ns) + min(allowance_ns, MAX_REORDER_NS)
        is_orderly = not self._reorder_ns and self.newest_answered > ORDERLY_AFTER_PACKETS
        last_lost = self.newest_answered - PACKET_THRESHOLD if is_orderly else 0
        count = 0
        for packet in self._overtaken:
            if packet.number > last_lost and now_ns < packet.sent_ns + wait_ns:
                break
            count += 1
            if packet.is_mtu_probe:
                self._path.note_mtu_probe(now_ns, packet.size_bytes, has_arrived=False)
            elif not packet.excused:
                self._path.note_lost(now_ns, packet.sent_ns, packet.size_bytes)
            self._lost.append(packet)
            self._lose(now_ns, packet)
        del self._overtaken[:count]
        self.loss_ns = self._overtaken[0].sent_ns + wait_ns if self._overtaken else NEVER

    def resend_oldest(self) -> bool:
        """Queue the oldest unanswered chunks again, as a probe that also repairs. Returns whether there were any."""
        for packet in self.ahead:
            for stream, start, end in packet.chunks:
                self._outflows[stream].lose(start, end)
            if any(self._outflows[stream].is_ready() for stream, _, _ in packet.chunks):
                return True
        return False

    def hand_over(self, now_ns: int) -> None:
        """The path is in doubt, so what is in flight goes again on another. Its own packets are still awaited."""
        for packet in (*self._overtaken, *self.ahead):
            self._lose(now_ns, packet)
            packet.link_number, packet.chunks = 0, []

    def abandon(self, now_ns: int) -> None:
        """The peer is silent, so everything is given up. An outage is not counted in the path's share of loss."""
        packets = [*self._overtaken, *self.ahead]
        self._overtaken.clear()
        self.ahead.clear()
        self._lost.clear()
        self.awaited, self.loss_ns = 0, NEVER
        self._path.lost_datagrams += len(packets)
        for packet in packets:
            self._lose(now_ns, packet)

    def _advance(self, now_ns: int, ack: Ack, tick: int, refusing: bool) -> None:
        ahead, edges, path = self.ahead, ack.edges, self._path
        packet = oldest_awaited = None
        passed_bytes = 0
        while ahead and ahead[0].number <= ack.newest:
            packet = ahead.popleft()
            self.awaited -= packet.wants_ack
            passed_bytes += packet.size_bytes
            place = bisect_right(edges, packet.number)
            if place & 1:
                if oldest_awaited is None and packet.wants_ack:
                    oldest_awaited = packet
                path.note_arrived(packet.sent_ns, packet.size_bytes)
                self._acknowledge(now_ns, packet)
            else:
                packet.excused |= refusing or not place
                self._overtaken.append(packet)
        if oldest_awaited is not None:
            path.round_trip.add_wait(max(0, now_ns - oldest_awaited.left_ns))
        if packet is not None:
            self.newest_answered_ns = packet.sent_ns
            self._wait_ns = max(0, now_ns - packet.sent_ns - ack.delay_ticks * TICK_NS)
            path.round_trip.add_sample(now_ns, self._wait_ns)
            path.rounds.open.sent_bytes += passed_bytes
            path.note_delay(now_ns, packet.sent_ns, (tick - ack.delay_ticks) * TICK_NS, packet.size_bytes)

    def _review_overtaken(self, now_ns: int, edges: list[int], refusing: bool) -> None:
        waiting, self._overtaken = self._overtaken, []
        for packet in waiting:
            if bisect_right(edges, packet.number) & 1:
                self._widen(now_ns, packet)
                self._path.note_arrived(packet.sent_ns, packet.size_bytes)
                self._acknowledge(now_ns, packet)
            else:
                packet.excused |= refusing
                self._overtaken.append(packet)

    def _find_late(self, now_ns: int, edges: list[int]) -> None:
        if self._lost[-1].number < edges[0]:
            if self._lost[-1].number < self.newest_answered - MAX_REMEMBERED:
                self._lost.clear()
                self._reorder_ns -= self._reorder_ns >> 4
            return
        for packet in [each for each in self._lost if each.number >= edges[0] and bisect_right(edges, each.number) & 1]:
            self._lost.remove(packet)
            self._widen(now_ns, packet)
            if not (packet.excused or packet.is_mtu_probe):
                self._path.note_found(packet.sent_ns, packet.size_bytes)
            packet.link_number = 0  # they have been settled
            self._acknowledge(now_ns, packet)

    def _widen(self, now_ns: int, packet: Sent) -> None:
        late_ns = now_ns - packet.sent_ns - self._path.round_trip.smoothed_ns
        self._reorder_ns = min(max(self._reorder_ns, late_ns + (late_ns >> 2), LEAST_REORDER_NS), MAX_REORDER_NS)

    def _acknowledge(self, now_ns: int, packet: Sent) -> None:
        for stream, start, end in packet.chunks:
            self._outflows[stream].acknowledge(start, end)
        if packet.is_mtu_probe:
            self._path.note_mtu_probe(now_ns, packet.size_bytes, has_arrived=True)
        if packet.link_number:
            self._settled.append(PacketSettled(packet.link_number, True))

    def _lose(self, now_ns: int, packet: Sent) -> None:
        for stream, start, end in packet.chunks:
            self._outflows[stream].lose(start, end)
        if packet.link_number:
            self._settled.append(PacketSettled(packet.link_number, False))


class Watchdog:
    """Notices that the peer has stopped answering: first it probes, and then it calls the path stalled.

    An answer is an acknowledgement that names a newer packet than before, accepted or refused. Merely hearing the peer
    is not one, because a path can fail in one direction.
    """

    def __init__(self, now_ns: int, round_trip: RoundTrip) -> None:
        self._round_trip = round_trip
        self.note_answer(now_ns, is_awaiting=False)

    def note_answer(self, now_ns: int, is_awaiting: bool) -> None:
        self.answered_ns = now_ns
        self.is_stalled = False
        self.probes = 0
        self._asked_ns = now_ns if is_awaiting else NEVER
        self.due_ns = now_ns + (self._round_trip.ack_timeout_ns if is_awaiting else ASK_AFTER_NS)

    def note_question(self, left_ns: int) -> None:
        """A packet has asked for an acknowledgement."""
        if self._asked_ns == NEVER:
            self._asked_ns = left_ns
            self.due_ns = left_ns + self._round_trip.ack_timeout_ns

    def on_timeout(self, now_ns: int) -> bool:
        """Call at `due_ns`, and then send a probe. Returns whether all that is in flight should be given up."""
        ack_timeout_ns = self._round_trip.ack_timeout_ns
        self.probes += 1
        was_stalled = self.is_stalled
        if self.probes >= STALL_AFTER_PROBES and now_ns - self._asked_ns >= max(STALL_AFTER_NS, 2 * ack_timeout_ns):
            self.is_stalled = True
        if not self.is_stalled:
            self.due_ns = now_ns + min(ack_timeout_ns, 2 * PROBE_GAP_NS)
        else:
            self.due_ns = now_ns + (PROBE_GAP_NS if now_ns - self.answered_ns < SLOW_PROBES_AFTER_NS else SECOND)
        return self.is_stalled and not was_stalled
