"""The part of the line that entity state keeps, however much more urgent traffic there is."""

from gateway.base.clock import SECOND

FLOOR, RAISED_FLOOR = 0.05, 0.2
STARVED_NS = 6 * SECOND  # longer than a few radios usually talk over one another
CROWDED = 0.75  # the share that the more urgent classes must take for state to count as starved
LEAST_BYTES = 64  # less than this is not worth a frame's header


class Floor:
    def __init__(self) -> None:
        self.share = FLOOR
        self._credit_bytes = 0.0
        self._window_ns = self._fed_ns = self._crowded_ns = self._urgent_bytes = 0

    @property
    def owed_bytes(self) -> int:
        return int(self._credit_bytes) if self._credit_bytes >= LEAST_BYTES else 0

    def account(self, now_ns: int, urgent_bytes: int, state_bytes: int, is_waiting: bool, payload_bps: float) -> None:
        """After a packet, given what it held, and whether state is still waiting."""
        credit_bytes = self._credit_bytes + urgent_bytes * self.share / (1 - self.share) - state_bytes
        self._credit_bytes = max(-LEAST_BYTES, min(2048.0, credit_bytes)) if is_waiting else 0.0
        self._urgent_bytes += urgent_bytes
        if now_ns - self._window_ns >= SECOND // 2:
            if 8 * self._urgent_bytes * SECOND / (now_ns - self._window_ns) > CROWDED * payload_bps:
                self._crowded_ns = now_ns
            else:
                self._fed_ns = now_ns
            self._window_ns, self._urgent_bytes = now_ns, 0
            if now_ns - self._fed_ns > STARVED_NS and is_waiting:
                self.share = RAISED_FLOOR
            elif now_ns - self._crowded_ns > STARVED_NS:
                self.share = FLOOR
