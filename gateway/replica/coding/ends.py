"""How each end keeps its codec in step with the other, through loss, reordering and its own mistakes."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from gateway.replica.coding.frames import GENERATIONS, MAX_VOIDS, Codec, Frame, Header, Scales, unpack_header

REVERSIBLE_FRAMES = 64
MAX_PENDING_BYTES = 128 * 2**20


@dataclass(slots=True)
class _Sent:
    frame: Frame
    horizon: int
    acknowledged: bool | None = None


class Encoder:
    def __init__(self, on_commit: Callable[[int], None] = lambda number: None) -> None:
        """`on_commit` is given each frame's number just before the baselines take it in."""
        self.codec, self._on_commit = Codec(), on_commit
        self._generation = self._horizon = self._last_number = 0
        self._first_number = 1  # of this generation
        self._voids: list[tuple[int, int]] = []
        self._after_void = False
        self._unsettled: dict[int, _Sent] = {}
        self._uncommitted: deque[_Sent] = deque()

    @property
    def is_idle(self) -> bool:
        return not self._unsettled

    def encode(self, number: int, tick: int, scales: Scales, count: int, most_bytes: int) -> bytes:
        """A frame, or nothing if not one update fits."""
        header = Header(self._generation, scales, self._horizon, self._voids)
        payload = self.codec.encode(number, tick, header, count, most_bytes)
        sent = _Sent(self.codec.last_frame(), self._horizon)
        if not len(sent.frame.slots):
            return b""
        self._unsettled[number], self._last_number = sent, number
        self._uncommitted.append(sent)
        return payload

    def settle(self, number: int, acknowledged: bool) -> Frame | None:
        """Returns the packet's frame, if it had one."""
        sent = self._unsettled.pop(number, None)
        if sent is None:
            return None
        sent.acknowledged = acknowledged
        if acknowledged and self._voids:
            self._voids = [run for run in self._voids if run[1] > sent.horizon]
        while self._uncommitted and self._uncommitted[0].acknowledged is not None:
            self._pass(self._uncommitted.popleft())
        if len(self._voids) > MAX_VOIDS:
            self.repair(self._last_number)
        return sent.frame

    def repair(self, number: int) -> None:
        """The peer could not decode this packet's frame. From now on, each entity's first update is whole."""
        if self._first_number <= number <= self._last_number:
            self._generation, self._first_number = (self._generation + 1) % GENERATIONS, self._last_number + 1
            self._horizon, self._voids = 0, []
            self._uncommitted.clear()
            self.codec.forget()

    def _pass(self, sent: _Sent) -> None:
        self._horizon = sent.frame.number
        if sent.acknowledged:
            self._on_commit(sent.frame.number)
            self.codec.commit(sent.frame, for_good=True)
        elif self._after_void and self._voids:
            self._voids[-1] = self._voids[-1][0], self._horizon
        else:
            self._voids.append((self._horizon, self._horizon))
        self._after_void = not sent.acknowledged


class Verdict(Enum):
    DECODED = "decoded"
    LATE = "late_state"  # so late that what it was coded against is gone
    MISMATCH = "state_mismatch"


class Decoder:
    def __init__(self) -> None:
        self.codec = Codec()
        self._generation = self._newest = self._horizon = self._floor = self._pending_bytes = 0
        self._pending: dict[int, Frame] = {}
        self._committed: deque[Frame] = deque()

    def decode(self, number: int, tick: int, payload: bytes) -> tuple[Verdict, Frame | None]:
        header, at = unpack_header(payload, number)
        if header.generation != self._generation:
            if number < self._newest:
                return Verdict.LATE, None
            self._begin(header.generation, number)
        self._newest = max(self._newest, number)
        if number <= self._horizon or header.horizon < self._floor:
            return Verdict.LATE, None
        if header.horizon > self._horizon:
            self._commit_to(header)
        is_late = header.horizon < self._horizon
        ahead = [frame for frame in self._committed if frame.number > header.horizon] if is_late else []
        for frame in reversed(ahead):
            self.codec.revert(frame)
        try:
            decoded = self.codec.last_frame() if self.codec.decode(number, tick, header, payload, at) else None
        finally:
            for frame in ahead:
                self.codec.commit(frame)
        if decoded is None or self._pending_bytes > MAX_PENDING_BYTES:
            return Verdict.MISMATCH, None
        self._pending[number] = decoded
        self._pending_bytes += _weight(decoded)
        return Verdict.DECODED, decoded

    def _begin(self, generation: int, number: int) -> None:
        self._generation, self._newest = generation, number
        self._horizon = self._floor = self._pending_bytes = 0
        self._pending.clear()
        self._committed.clear()
        self.codec.forget()

    def _commit_to(self, header: Header) -> None:
        for number in sorted(self._pending):
            if number > header.horizon:
                break
            frame = self._pending.pop(number)
            self._pending_bytes -= _weight(frame)
            if not (header.voids and any(first <= number <= last for first, last in header.voids)):
                self.codec.commit(frame)
                self._committed.append(frame)
        while len(self._committed) > REVERSIBLE_FRAMES:
            self._floor = self._committed.popleft().number
        self._horizon = header.horizon


def _weight(frame: Frame) -> int:
    return 1024 + frame.states.nbytes + frame.trace.nbytes
