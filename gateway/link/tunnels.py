"""The established sessions with one peer, and the choice of the one to send on.

Packets are taken from any of them, so the two ends need not change over at the same moment.
"""

from gateway.base.clock import NEVER, SECOND
from gateway.link.dialler import patience_ns
from gateway.link.path import Path
from gateway.link.tunnel import Tunnel

MAX_TUNNELS = 4
RENEW_AFTER_NS = 3600 * SECOND
RENEW_AFTER_PACKETS = 1 << 23  # both ways together: a third of what AES-GCM may safely seal with one key
MAX_PACKETS = 2 * RENEW_AFTER_PACKETS
SPARE_LIFE_NS = 10 * SECOND
SILENT_LIFE_NS = 120 * SECOND
FOLLOW_AFTER_NS = 2 * SECOND


class Tunnels:
    def __init__(self, path: Path) -> None:
        self.all: list[Tunnel] = []
        self.current: Tunnel | None = None
        self.leads = False  # ours is the lower link id: when both dial, our session is the one that stays
        self._path = path
        self._chosen_ns = 0

    def add(self, tunnel: Tunnel) -> None:
        if len(self.all) >= MAX_TUNNELS:
            self.drop(min((each for each in self.all if each is not self.current), key=lambda each: each.heard_ns))
        self.all.append(tunnel)

    def drop(self, tunnel: Tunnel) -> None:
        tunnel.is_closed = True
        self.all.remove(tunnel)
        if tunnel is self.current:
            self.current = None

    def drop_all(self, keep: Tunnel | None = None) -> None:
        for tunnel in [each for each in self.all if each is not keep]:
            self.drop(tunnel)

    def revoke(self, now_ns: int) -> bool:
        """Drop those whose key is no longer listed. Returns whether that has left none to send on."""
        had_current, accepted = self.current is not None, self._path.settings.fingerprints
        for tunnel in [each for each in self.all if each.session.peer_fingerprint not in accepted]:
            self.drop(tunnel)
        spares = [each for each in self.all if each.is_confirmed]
        if self.current is None and spares:
            self._choose(now_ns, spares[-1])
        return had_current and self.current is None

    def offer(self, now_ns: int, tunnel: Tunnel) -> None:
        """A session has been confirmed. The newer one wins, unless the two were dialled at the same time."""
        current = self.current
        is_sound = current is not None and current.is_confirmed and not current.is_outdated
        if current is not None and is_sound and current.dialled == self.leads != tunnel.dialled:
            is_rival = tunnel.begun_ns <= self._chosen_ns + FOLLOW_AFTER_NS
            if is_rival and now_ns - current.heard_ns < FOLLOW_AFTER_NS:
                return
        self._choose(now_ns, tunnel)

    def follow(self, now_ns: int, tunnel: Tunnel, is_stalled: bool) -> None:
        """The peer sends on another session. If both ends followed, they could swap for ever."""
        current = self.current
        if current is None or (now_ns - current.heard_ns > FOLLOW_AFTER_NS and (is_stalled or not self.leads)):
            self._choose(now_ns, tunnel)

    def wants_renewal(self, now_ns: int) -> bool:
        """The follower waits a little longer, so that only one end renews."""
        if self.current is None:
            return False
        wear = max((now_ns - self.current.begun_ns) / RENEW_AFTER_NS, self.current.packets / RENEW_AFTER_PACKETS)
        return wear >= (1.0 if self.leads else 1.05)

    def expiry_ns(self, tunnel: Tunnel) -> int:
        if tunnel.packets > MAX_PACKETS:
            return 0
        if tunnel is self.current and tunnel.is_confirmed:
            return tunnel.heard_ns + SILENT_LIFE_NS
        if tunnel.is_confirmed:
            return max(tunnel.heard_ns, self._chosen_ns) + SPARE_LIFE_NS
        return tunnel.progress_ns + patience_ns(self._path)

    def tend(self, now_ns: int) -> int:
        """Drop those that have expired, and run the others' timers. Returns when to call again."""
        next_ns = NEVER
        for tunnel in list(self.all):
            if now_ns >= self.expiry_ns(tunnel):
                self.drop(tunnel)
            else:
                tunnel.retry(now_ns)
                next_ns = min(next_ns, tunnel.retry_ns(), self.expiry_ns(tunnel))
        return next_ns

    def _choose(self, now_ns: int, tunnel: Tunnel) -> None:
        self.current, self._chosen_ns = tunnel, now_ns
        self._path.lead_to(tunnel.address)
