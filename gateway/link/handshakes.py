"""Shares one peer's line between its traffic and the handshakes that are charged to it."""

from collections import Counter

from gateway.base.clock import NEVER
from gateway.link.path import Path
from gateway.link.tunnel import Tunnel

TRUSTED_SHARE, STRANGERS_SHARE = 0.3, 0.04  # while traffic flows. Otherwise handshakes may have the whole line


class HandshakeQueue:
    """Strangers have a share of their own, so they can delay neither traffic nor a handshake with the real peer."""

    def __init__(self, path: Path) -> None:
        self.waiting: dict[Tunnel, bool] = {}  # those with something to send, and whether each is trusted
        self._path = path
        self._free_ns = {True: 0, False: 0}

    def add(self, tunnel: Tunnel, is_trusted: bool) -> None:
        if tunnel.outbox:
            self.waiting[tunnel] = is_trusted

    def due_ns(self, is_flowing: bool) -> int:
        for tunnel in [each for each in self.waiting if each.is_closed or not each.outbox]:
            del self.waiting[tunnel]
        return min((self._ready_ns(each, is_flowing) for each in self.waiting), default=NEVER)

    def pop(self, now_ns: int, is_flowing: bool) -> tuple[bytes, Tunnel]:
        """The trusted go first, then those that have come furthest, then those from the least crowded host."""
        crowds = Counter(tunnel.address[0] for tunnel in self.waiting)
        tunnel = min(
            (each for each in self.waiting if now_ns >= self._ready_ns(each, is_flowing)),
            key=lambda each: (not self.waiting[each], not each.is_answered, crowds[each.address[0]], each.begun_ns),
        )
        is_trusted, datagram = self.waiting[tunnel], tunnel.pop(now_ns, self._path.pacer.ns_per_byte)
        time_ns = self._path.time_ns(len(datagram) + self._path.outer_bytes(tunnel.address))
        if is_flowing:
            self._free_ns[is_trusted] = now_ns + int(time_ns / (TRUSTED_SHARE if is_trusted else STRANGERS_SHARE))
        return datagram, tunnel

    def _ready_ns(self, tunnel: Tunnel, is_flowing: bool) -> int:
        return max(tunnel.ready_ns, self._free_ns[self.waiting[tunnel]] if is_flowing else 0)
