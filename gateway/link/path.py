"""What is known of the line to one peer, and what has crossed it. It outlives sessions and the peer's restarts."""

from math import inf

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.cipher import Address
from gateway.link.contract import LinkSettings
from gateway.link.control import FixedRate, RateController
from gateway.link.layout import FAR_CHUNK_BYTES, MAX_PLAINTEXT_BYTES, SHORT_HEADER
from gateway.link.mtu import PathMtu
from gateway.link.pacer import Pacer
from gateway.link.rate import RateEstimate
from gateway.link.round_trip import RoundTrip
from gateway.link.rounds import Rounds

DATAGRAM_HOLD_NS = 50 * MILLISECOND  # how long a full datagram holds the line, and so how long an event may wait
LEAST_ROOM_BYTES = 128  # on the thinnest lines, headers would otherwise take everything
IPV4_UDP_BYTES, IPV6_UDP_BYTES = 28, 48
LOSS_MEMORY_PACKETS = 128


class Path:
    def __init__(self, settings: LinkSettings, cipher_bytes: int) -> None:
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
        self.resize()

    def configure(self, settings: LinkSettings) -> None:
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
        return (IPV6_UDP_BYTES if ":" in address[0] else IPV4_UDP_BYTES) + self.settings.overhead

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
        suited = int(self.rate_bps * DATAGRAM_HOLD_NS / (8 * SECOND)) - self.wrapping_bytes
        self.suited_bytes = min(self.most_bytes, max(suited, SHORT_HEADER.size + FAR_CHUNK_BYTES + LEAST_ROOM_BYTES))

    def time_ns(self, size_bytes: int) -> int:
        """How long that many bytes take at the rate that this peer can count on."""
        return int(8 * SECOND * size_bytes / self.rate_bps)

    def charge(self, now_ns: int, datagram: bytes, address: Address) -> None:
        size_bytes = len(datagram) + self.outer_bytes(address)
        self.pacer.charge(now_ns, size_bytes)
        self.sent_bytes += size_bytes
        self.sent_datagrams += 1

    def note_received(self, datagram: bytes, address: Address) -> None:
        self.received_bytes += len(datagram) + self.outer_bytes(address)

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
