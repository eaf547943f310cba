"""The part of the line that entity state keeps, however much more urgent traffic there is."""

from gateway.base.clock import SECOND

FLOOR, RAISED_FLOOR = 0.05, 0.2
STARVED_NS = 6 * SECOND  # longer than a few radios usually talk over one another
CROWDED = 0.75  # the share that the more urgent classes must take for state to count as starved
LEAST_BYTES = 64  # less than this is not worth a frame's header
MOST_CREDIT_BYTES = 2048
WINDOW_NS = SECOND // 2


class Floor:
    def __init__(self) -> None:
        self.share = FLOOR
        self.spare = 0.0  # the part of its floor that state lately left unused, so that its steps may narrow
        self._credit_bytes = 0.0
        self._window_ns = self._fed_ns = self._crowded_ns = self._urgent_bytes = self._state_bytes = 0

    @property
    def owed_bytes(self) -> int:
        return int(self._credit_bytes) if self._credit_bytes >= LEAST_BYTES else 0

    def account(self, urgent_bytes: int, state_bytes: int, is_waiting: bool) -> None:
        """After a packet, given what it held, and whether state is still waiting."""
        credit_bytes = self._credit_bytes + urgent_bytes * self.share / (1 - self.share) - state_bytes
        self._credit_bytes = max(-LEAST_BYTES, min(MOST_CREDIT_BYTES if is_waiting else LEAST_BYTES, credit_bytes))
        self._urgent_bytes += urgent_bytes
        self._state_bytes += state_bytes

    def review(self, now_ns: int, payload_bps: float, is_pressed: bool) -> None:
        """State is pressed if it waits, or has widened its steps so as not to."""
        if now_ns - self._window_ns < WINDOW_NS:
            return
        sent_bytes = self._urgent_bytes + self._state_bytes
        is_full = 8 * sent_bytes * SECOND / (now_ns - self._window_ns) > CROWDED * payload_bps
        if is_full and self._urgent_bytes > CROWDED * sent_bytes:
            self._crowded_ns = now_ns
            self.spare = max(0.0, 1 - self._state_bytes / (self.share * sent_bytes))
        else:
            self._fed_ns, self.spare = now_ns, 0.0
        self._window_ns, self._urgent_bytes, self._state_bytes = now_ns, 0, 0
        if now_ns - self._fed_ns > STARVED_NS and is_pressed:
            self.share = RAISED_FLOOR
        elif now_ns - self._crowded_ns > STARVED_NS:
            self.share = FLOOR
