"""What is known of one line to a peer, and what has crossed it. It outlives sessions and the peer's restarts."""

from collections import deque
from math import inf

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link.bottleneck_signs import Rounds
from gateway.link.cipher import Address, is_tcp
from gateway.link.contract import PathSettings
from gateway.link.layout import FAR_CHUNK_BYTES, MAX_PLAINTEXT_BYTES, SHORT_HEADER
from gateway.link.pacer import Pacer
from gateway.link.rate import FixedRate, RateController, RateEstimate

GUESS_NS = 200 * MILLISECOND  # until the first sample
LEAST_MEMORY_NS = 30 * SECOND
TIMER_MARGIN_NS = 15 * MILLISECOND  # for a peer that holds an acknowledgement longer than it usually does
LEAP_NS, LONGEST_FIRST_NS = SECOND // 2, 10 * SECOND

BASE_BYTES = 500  # every path is taken to carry this, so handshakes keep to it
BLACK_HOLE_LOSSES = 3
MAX_PROBES = 2  # of one size
CLOSE_ENOUGH_BYTES = 16
RAISE_AFTER_NS = 60 * SECOND

DATAGRAM_HOLD_NS = 50 * MILLISECOND  # how long a full datagram holds the line, and so how long an event may wait
LEAST_ROOM_BYTES = 128  # on the thinnest lines, headers would otherwise take everything
IPV4_UDP_BYTES, IPV6_UDP_BYTES = 28, 48
TCP_MORE_BYTES = 26  # than UDP: the header with its timestamps, and the length before each datagram
LOSS_MEMORY_PACKETS = 128
UNANSWERED_NS = 4 * SECOND  # DTLS doubles its timer, so a fresh dial finds a returning peer sooner
LONG_PATH_NS = 10 * SECOND  # the longest round trip for which a link comes up
HANDSHAKE_BYTES = 16_000  # generously, with repeats


def _credible(sample_ns: int, usual_ns: int) -> int:
    """A host that was paused measures its pause. Taken whole, that would hide a dead peer for minutes."""
    return min(sample_ns, 2 * usual_ns + LEAP_NS)


class RoundTrip:
    """Estimates of the round trip, and of how long an acknowledgement is worth waiting for."""

    def __init__(self) -> None:
        self.smoothed_ns = self.least_ns = GUESS_NS
        self.ack_timeout_ns = SECOND  # from a packet's last bit to its acknowledgement, hardly ever exceeded
        self.spread_ns = 0
        self.is_measured = False
        self._wait_ns = -1
        self._recent_least_ns = NEVER
        self._forget_ns = 0

    def add_hint(self, hellos_ns: int) -> None:
        """How long the hellos took. On a long path, the first packets would else be given up before any answer."""
        if not self.is_measured:
            self.smoothed_ns = max(GUESS_NS, min(hellos_ns, LONGEST_FIRST_NS))
            self.ack_timeout_ns = max(SECOND, self.smoothed_ns * 3 // 2)

    def add_sample(self, now_ns: int, sample_ns: int) -> None:
        """A round trip, net of the time that the peer held its acknowledgement."""
        if not self.is_measured:
            self.smoothed_ns, self.is_measured = min(sample_ns, LONGEST_FIRST_NS), True
        if now_ns >= self._forget_ns:
            self.least_ns, self._recent_least_ns = self._recent_least_ns, NEVER
            self._forget_ns = now_ns + LEAST_MEMORY_NS
        if sample_ns < self._recent_least_ns:
            self._recent_least_ns, self.least_ns = sample_ns, min(self.least_ns, sample_ns)
        self.smoothed_ns += (_credible(sample_ns, self.smoothed_ns) - self.smoothed_ns) >> 3

    def add_wait(self, wait_ns: int) -> None:
        """How long a packet really waited for its acknowledgement."""
        wait_ns = min(wait_ns, LONGEST_FIRST_NS) if self._wait_ns < 0 else _credible(wait_ns, self._wait_ns)
        if self._wait_ns < 0:
            self._wait_ns, self.spread_ns = wait_ns, wait_ns >> 2
        self.spread_ns += (abs(wait_ns - self._wait_ns) - self.spread_ns) >> 3
        self._wait_ns += (wait_ns - self._wait_ns) >> 3
        self.ack_timeout_ns = self._wait_ns + 4 * self.spread_ns + TIMER_MARGIN_NS


class PathMtu:
    """Finds the largest packet that a path carries, from which packets are acknowledged, after RFC 8899.

    It starts at the configured `mtu`. When large packets keep vanishing while later, smaller ones arrive, it falls to a
    size that is known to pass, and searches upward with padded probes, one at a time.
    """

    def __init__(self, ceiling_bytes: int) -> None:
        self.size_bytes = self.probe_bytes = self._ceiling_bytes = ceiling_bytes
        self.probe_ns = NEVER  # when to send a probe
        self._too_big_bytes = ceiling_bytes + 1
        self._tries = 0
        self._arrived: list[tuple[int, int]] = []  # when sent and size; each is larger than all that came later
        self._lost: deque[tuple[int, int]] = deque(maxlen=BLACK_HOLE_LOSSES)

    @property
    def is_settled(self) -> bool:
        return self._too_big_bytes - self.size_bytes <= CLOSE_ENOUGH_BYTES

    def note_arrived(self, sent_ns: int, size_bytes: int) -> None:
        if size_bytes > BASE_BYTES:
            while self._arrived and self._arrived[-1][1] <= size_bytes:
                self._arrived.pop()
            self._arrived.append((sent_ns, size_bytes))

    def note_lost(self, now_ns: int, sent_ns: int, size_bytes: int) -> bool:
        """A later packet has arrived. Returns whether the size has fallen."""
        if not BASE_BYTES < size_bytes <= self.size_bytes:
            return False
        self._lost.append((sent_ns, size_bytes))
        if len(self._lost) < BLACK_HOLE_LOSSES or any(self._largest_after(at_ns) >= size for at_ns, size in self._lost):
            return False
        self._lost.clear()
        self.probe_bytes, self.size_bytes = self.size_bytes, self._largest_after(sent_ns)  # it may have been chance
        self._too_big_bytes, self._tries, self.probe_ns = self._ceiling_bytes + 1, 0, now_ns
        return True

    def note_probe(self, now_ns: int, size_bytes: int, has_arrived: bool) -> None:
        if size_bytes != self.probe_bytes or self.probe_ns != NEVER:
            return  # it is from an earlier search
        self._tries, self.probe_ns = self._tries + 1, now_ns
        if has_arrived:
            self.size_bytes = size_bytes
            self._too_big_bytes = max(self._too_big_bytes, size_bytes + 1)
        elif self._tries < MAX_PROBES:
            return
        else:
            self._too_big_bytes = min(self._too_big_bytes, size_bytes)
        self._tries, self.probe_bytes = 0, (self.size_bytes + self._too_big_bytes) // 2
        if self.size_bytes == self._ceiling_bytes:
            self.probe_ns = NEVER
        elif self.is_settled:
            self.probe_bytes, self.probe_ns = self._ceiling_bytes, now_ns + RAISE_AFTER_NS

    def interrupt(self, now_ns: int) -> None:
        """Whatever was in flight will not be heard of."""
        self._lost.clear()
        if self.size_bytes < self._ceiling_bytes and self.probe_ns == NEVER:
            self.probe_ns = now_ns

    def _largest_after(self, sent_ns: int) -> int:
        return next((size for at_ns, size in self._arrived if at_ns > sent_ns), BASE_BYTES)


class Path:
    """The round trip, MTU, loss, rate estimate and pacer of the line to one peer."""

    def __init__(self, settings: PathSettings, cipher_bytes: int) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_bps)
        self.round_trip = RoundTrip()
        self.mtu = PathMtu(min(settings.mtu, MAX_PLAINTEXT_BYTES))
        self._estimate_afresh()
        self._delivered_bytes = 0
        self.loss = 0.0
        self.sent_bytes = self.sent_datagrams = self.received_bytes = self.lost_datagrams = self.malformed = 0
        self._cipher_bytes = cipher_bytes
        self._outer_bytes = IPV4_UDP_BYTES + settings.overhead
        self._share_bps = inf
        self.hold_ns = DATAGRAM_HOLD_NS
        self.uplink_pacer: Pacer | None = None
        # The scheduler sets these, on a link with several paths.
        self.is_in_use, self.lag_ns = True, 0
        self.quicker: Path | None = None
        self.scheduled_ns = 0
        self.resize()

    def configure(self, settings: PathSettings) -> None:
        old, self.settings = self.settings, settings
        if (settings.rate_bps, settings.adapt) != (old.rate_bps, old.adapt):
            self._estimate_afresh()
        if settings.mtu != old.mtu:
            self.mtu = PathMtu(min(settings.mtu, MAX_PLAINTEXT_BYTES))
        self._outer_bytes += settings.overhead - old.overhead
        self.resize()

    def _estimate_afresh(self) -> None:
        self.rounds, rate_bps = Rounds(), self.settings.rate_bps
        self.estimate: RateController = (
            RateEstimate(rate_bps, self.rounds) if self.settings.adapt else FixedRate(rate_bps)
        )

    def interrupt(self, now_ns: int) -> None:
        """What was in flight has been given up, for a reason that says nothing about the line's rate."""
        self.rounds.interrupt()
        self.estimate.on_outage()
        self.mtu.interrupt(now_ns)
        self.resize()

    def outer_bytes(self, address: Address) -> int:
        """What the line carries besides a datagram's UDP payload."""
        udp_bytes = IPV6_UDP_BYTES if ":" in address[0] else IPV4_UDP_BYTES
        return udp_bytes + TCP_MORE_BYTES * is_tcp(address) + self.settings.overhead

    def lead_to(self, address: Address) -> None:
        self._outer_bytes = self.outer_bytes(address)
        self.resize()

    def set_share(self, share_bps: float) -> None:
        self._share_bps = share_bps
        self.resize()

    def resize(self) -> None:
        """Follow a change of rate. The share is enforced by the uplink, so that others may use what we leave."""
        probe = self.estimate.probe
        self.pacer.set_rate(max(self.estimate.rate_bps, probe.rate_bps if probe and probe.is_sending else 0))
        self.rate_bps = min(self.estimate.rate_bps, self._share_bps)
        self.wrapping_bytes = self._outer_bytes + self._cipher_bytes
        self.most_bytes = min(self.mtu.size_bytes - self.wrapping_bytes, MAX_PLAINTEXT_BYTES)
        suited = int(self.rate_bps * self.hold_ns / (8 * SECOND)) - self.wrapping_bytes
        self.suited_bytes = min(self.most_bytes, max(suited, SHORT_HEADER.size + FAR_CHUNK_BYTES + LEAST_ROOM_BYTES))

    @property
    def free_ns(self) -> int:
        return max(self.pacer.free_ns, self.uplink_pacer.free_ns) if self.uplink_pacer else self.pacer.free_ns

    def may_take(self, wanted_ns: int) -> bool:
        """Whether a packet that is wanted then should go by this path, and not wait for another."""
        quicker = self.quicker
        return self.is_in_use and (not quicker or quicker.free_ns > max(wanted_ns, self.free_ns, self.scheduled_ns))

    @property
    def handshake_timeout_ns(self) -> int:
        """How long a handshake may go without progress."""
        wait_ns = UNANSWERED_NS + 2 * self.round_trip.smoothed_ns if self.round_trip.is_measured else LONG_PATH_NS
        return wait_ns + self.time_ns(HANDSHAKE_BYTES)

    def time_ns(self, size_bytes: int) -> int:
        """How long that many bytes take at the rate that this peer can count on."""
        return int(8 * SECOND * size_bytes / self.rate_bps)

    def charge(self, now_ns: int, datagram: bytes, address: Address) -> None:
        size_bytes = len(datagram) + self.outer_bytes(address)
        self.pacer.charge(now_ns, size_bytes)
        self.sent_bytes += size_bytes
        self.sent_datagrams += 1

    def note_received(self, now_ns: int, datagram: bytes, address: Address) -> None:
        outer_bytes = self.outer_bytes(address)
        self.received_bytes += len(datagram) + outer_bytes
        if is_tcp(address) and self.pacer.free_ns < now_ns + DATAGRAM_HOLD_NS:  # the kernel may acknowledge each
            self.pacer.charge(now_ns, outer_bytes)
            self.sent_bytes += outer_bytes

    def note_sent(self, now_ns: int, size_bytes: int) -> None:
        if (probe := self.estimate.probe) and probe.is_sending:
            probe.note_sent(now_ns, size_bytes)
            if not probe.is_sending:
                self.resize()

    def note_arrived(self, sent_ns: int, size_bytes: int) -> None:
        self.loss -= self.loss / LOSS_MEMORY_PACKETS
        self._delivered_bytes += size_bytes
        self.rounds.add_fate(size_bytes, lost=False)
        self.mtu.note_arrived(sent_ns, size_bytes)

    def note_lost(self, now_ns: int, sent_ns: int, size_bytes: int) -> None:
        self.lost_datagrams += 1
        self.loss += (1 - self.loss) / LOSS_MEMORY_PACKETS
        self.rounds.add_fate(size_bytes, lost=True)
        if self.mtu.note_lost(now_ns, sent_ns, size_bytes):
            self.resize()

    def note_found(self, sent_ns: int, size_bytes: int) -> None:
        """A packet that was taken for lost had only been overtaken."""
        self.loss = max(0.0, self.loss - 1 / LOSS_MEMORY_PACKETS)
        self.rounds.open.lost -= 1
        self.note_arrived(sent_ns, size_bytes)

    def note_mtu_probe(self, now_ns: int, size_bytes: int, has_arrived: bool) -> None:
        self.mtu.note_probe(now_ns, size_bytes, has_arrived)
        self.resize()

    def note_delay(self, now_ns: int, sent_ns: int, peer_ns: int, size_bytes: int) -> None:
        """When one of our packets arrived, on the peer's clock."""
        estimate = self.estimate
        if latest := self.rounds.add_delay(sent_ns, peer_ns, size_bytes, estimate.line_bps):
            estimate.on_round(now_ns, latest)
            self.resize()
        if estimate.probe and estimate.probe.note_arrival(sent_ns, peer_ns, self._delivered_bytes):
            estimate.on_probe(now_ns, estimate.probe)
            self.resize()
