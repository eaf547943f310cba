"""What is known of the line to one peer, and what has crossed it. It outlives sessions and the peer's restarts."""

from math import inf

from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.cipher import Address
from gateway.link.contract import LinkSettings
from gateway.link.layout import FAR_CHUNK_BYTES, MAX_PLAINTEXT_BYTES, SHORT_HEADER
from gateway.link.pacer import Pacer
from gateway.link.rate import RateEstimate
from gateway.link.round_trip import RoundTrip

DATAGRAM_HOLD_NS = 50 * MILLISECOND  # how long a full datagram holds the line, and so how long an event may wait
LEAST_ROOM_BYTES = 128  # on the thinnest lines, headers would otherwise take everything
IPV4_UDP_BYTES, IPV6_UDP_BYTES = 28, 48
LOSS_MEMORY_PACKETS = 128


class Path:
    def __init__(self, settings: LinkSettings, cipher_bytes: int) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_bps)
        self.round_trip = RoundTrip()
        self.estimate = RateEstimate(settings.rate_bps)
        self.loss = 0.0
        self.sent_bytes = self.sent_datagrams = self.received_bytes = self.lost_datagrams = self.malformed = 0
        self._cipher_bytes = cipher_bytes
        self._outer_bytes = IPV4_UDP_BYTES + settings.overhead
        self._share_bps = inf
        self.resize()

    def configure(self, settings: LinkSettings) -> None:
        old, self.settings = self.settings, settings
        if (settings.rate_bps, settings.adapt) != (old.rate_bps, old.adapt):
            self.estimate = RateEstimate(settings.rate_bps)
        self._outer_bytes += settings.overhead - old.overhead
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
        self.pacer.set_rate(self.estimate.rate_bps)
        self.rate_bps = min(self.estimate.rate_bps, self._share_bps)
        self.wrapping_bytes = self._outer_bytes + self._cipher_bytes
        self.most_bytes = min(self.settings.mtu - self.wrapping_bytes, MAX_PLAINTEXT_BYTES)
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

    def note_fate(self, size_bytes: int, lost: bool) -> None:
        self.loss += (lost - self.loss) / LOSS_MEMORY_PACKETS
        self.lost_datagrams += lost
        self.estimate.add_fate(size_bytes, lost)

    def note_found(self, size_bytes: int) -> None:
        """A packet that was taken for lost had only been overtaken."""
        self.loss = max(0.0, self.loss - 1 / LOSS_MEMORY_PACKETS)
        self.estimate.add_found(size_bytes)

    def note_delay(self, now_ns: int, sent_ns: int, peer_ns: int, size_bytes: int) -> None:
        """When one of our packets arrived, on the peer's clock."""
        if self.settings.adapt and self.estimate.add_delay(now_ns, sent_ns, peer_ns, size_bytes):
            self.resize()
