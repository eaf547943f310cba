"""State frames, and how each end keeps its codec in step through loss, reordering and restarts.

Both ends hold the same baselines and the same model: what results from committing, in order, every frame up to the
horizon except the void ones. The sender moves its horizon only over frames whose fate it knows, and names the lost
ones as void until it hears that this was understood. So a lost or late frame never spoils another.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from gateway.base import varint
from gateway.base.arrays import Ints, Table, fields_of
from gateway.base.varint import IncompleteError, MalformedError
from gateway.replica.coding import body, entropy
from gateway.replica.coding.body import CODER
from gateway.replica.coding.entropy import Cells
from gateway.replica.coding.state import PER_SECOND, STATE
from gateway.replica.coding.teacher import Teacher

GENERATIONS = 4
MAX_VOIDS = 32
_HAS_VOIDS, _FINE = 0x80, 0x40

MOST_LEARNED_A_SECOND = 6000  # updates. Learning doubles the work for each, and a line that takes more is not thin
FINE_LISTING_SLOTS, COARSE_LISTING_SLOTS = 24, 128  # slots for each update, up to which it pays to flag every one
REVERSIBLE_FRAMES = 128
TEACHING_EVERY = 4  # packets, on a line with room for a heavy flow. The model still sees plenty
MAX_PENDING_BYTES = 128 * 2**20


class Scales(NamedTuple):
    location: int
    angle: int
    fine: bool


class Header(NamedTuple):
    generation: int  # a new one begins with no baselines and an empty model
    scales: Scales
    horizon: int
    voids: list[tuple[int, int]]  # rising runs of packet numbers, first and last

    is_learning: bool = False
    is_listed: bool = False

    def pack(self, number: int) -> bytes:
        flags = _HAS_VOIDS * bool(self.voids) | _FINE * self.scales.fine
        packed = bytes((self.generation << 6 | self.scales.location, flags | self.scales.angle))
        packed += varint.pack(
            (number - self.horizon if self.horizon else 0) << 2 | self.is_listed << 1 | self.is_learning
        )
        if self.voids:
            packed += varint.pack(len(self.voids))
            above = self.horizon
            for first, last in reversed(self.voids):
                packed += varint.pack(above - last) + varint.pack(last - first)
                above = first
        return packed


def unpack_header(payload: bytes, number: int) -> tuple[Header, int]:
    modes, at = varint.unpack(payload, 2)
    distance = modes >> 2
    horizon = above = number - distance if distance else 0
    voids: list[tuple[int, int]] = []
    if payload[1] & _HAS_VOIDS:
        count, at = varint.unpack(payload, at)
        if count > MAX_VOIDS:
            raise MalformedError("a state frame has too many voids")
        for _ in range(count):
            below, at = varint.unpack(payload, at)
            length, at = varint.unpack(payload, at)
            voids.insert(0, (above - below - length, above - below))
            above -= below + length
    if above < 0:
        raise MalformedError("a state frame names packets that cannot be")
    scales = Scales(payload[0] & 0x3F, payload[1] & 0x3F, bool(payload[1] & _FINE))
    return Header(payload[0] >> 6, scales, horizon, voids, bool(modes & 1), bool(modes & 2)), at


@dataclass(slots=True)
class Frame:
    """What committing a frame takes. While it is committed, `states` holds the baselines that it replaced."""

    number: int
    slots: Ints
    states: Table
    trace: Cells
    undo: Cells = field(init=False)


class Codec:
    """One end's baselines and model. With no room for baselines, it codes frames that stand alone."""

    def __init__(self, slots: int = body.MAX_SLOTS) -> None:
        self.baselines = np.zeros(slots, STATE)
        self.body = body.new_body()
        self._spare = np.zeros(1, STATE)
        self.coder = np.zeros(1, CODER)
        self.frame, self._decisions = fields_of(self.body.frame), self.coder["decisions"]
        self._model, self._trace, self._digits = (self.coder[name][0] for name in ("model", "trace", "digits"))

    def forget(self) -> None:
        self.baselines = np.zeros(len(self.baselines), STATE)
        self._model[:] = 0

    def encode(self, number: int, tick: int, header: Header, count: int, most_bytes: int) -> bytes:
        """As many as fit of the first `count` slots and wanted states in `body`."""
        packed, frame = header.pack(number), self.frame
        self._begin(number, tick, header, count)
        body.code_body(self.coder, self.body, self.baselines, most_bytes - len(packed) - 4, False)
        coded: bytes = self._digits[: frame.size].astype(np.uint8).tobytes()
        return packed + varint.pack(frame.count) + int.to_bytes(frame.checksum, 2) + coded

    def decode(self, number: int, tick: int, header: Header, payload: bytes, at: int) -> bool:
        """Decode the rest of a frame into `body`. False if the checksum shows that the two ends differ."""
        count, at = varint.unpack(payload, at)
        size = len(payload) - at - 2
        if size < 0:
            raise IncompleteError("a state frame is cut short")
        if count > body.MAX_UPDATES or size > entropy.MAX_FRAME_BYTES:
            raise MalformedError("a state frame is too large")
        self._begin(number, tick, header, count)
        self.frame.checksum = int.from_bytes(payload[at : at + 2])
        self._digits[:size] = np.frombuffer(payload, np.uint8, size, at + 2)
        return body.code_body(self.coder, self.body, self.baselines, size, True)

    def last_frame(self) -> Frame:
        number, count = self.frame.number, self.frame.count
        teaches = self.frame.is_learning or not self.frame.fine or number % TEACHING_EVERY == 0
        trace = self._trace[: self._decisions.item() * teaches].copy()
        return Frame(number, self.body.slots[:count].copy(), self.body.states[:count], trace)

    def commit(self, frame: Frame, for_good: bool = False) -> None:
        frame.undo = frame.trace if for_good else np.empty(len(frame.trace), np.int32)
        self._exchange(frame, body.FOR_GOOD if for_good else body.FORWARD)

    def revert(self, frame: Frame) -> None:
        self._exchange(frame, body.BACK)

    def _begin(self, number: int, tick: int, header: Header, count: int) -> None:
        """Each frame has states of its own, since it keeps them until it is committed."""
        frame, (row, slots, wanted, _, origin, sizes) = self.frame, self.body
        self.body = body.Body(row, slots, wanted, np.empty(count, STATE), origin, sizes)
        frame.number, frame.tick, frame.count = number, tick, count
        frame.scale, frame.angle_scale, frame.fine = header.scales
        frame.is_learning, frame.is_listed = header.is_learning, header.is_listed

    def _exchange(self, frame: Frame, way: int) -> None:
        spare = self._spare
        body.exchange(self._model, self.baselines, frame.slots, frame.states, spare, frame.trace, frame.undo, way)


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
        self._teacher = Teacher(self.codec.coder)
        self._load, self._load_tick = 0.0, 0  # updates, fading over a second
        self._unsettled: dict[int, _Sent] = {}
        self._uncommitted: deque[_Sent] = deque()

    @property
    def is_idle(self) -> bool:
        return not self._unsettled

    def encode(self, number: int, tick: int, scales: Scales, count: int, most_bytes: int) -> bytes:
        """A frame, or nothing if not one update fits."""
        self._load, self._load_tick = self._load * math.exp(min(0, self._load_tick - tick) / PER_SECOND) + count, tick
        is_learning = self._load < MOST_LEARNED_A_SECOND
        is_listed = is_learning and self.codec.body.slots[count - 1] < count * (
            FINE_LISTING_SLOTS if scales.fine else COARSE_LISTING_SLOTS
        )
        if is_learning:
            self._teacher.prepare(tick, most_bytes)
        header = Header(self._generation, scales, self._horizon, self._voids, is_learning, bool(is_listed))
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


class DecodeResult(Enum):
    DECODED = "decoded"
    LATE = "late_state"  # so late that what it was coded against is gone
    MISMATCH = "state_mismatch"


class Decoder:
    def __init__(self) -> None:
        self.codec = Codec()
        self._generation = self._newest = self._horizon = self._floor = self._pending_bytes = 0
        self._pending: dict[int, Frame] = {}
        self._committed: deque[Frame] = deque()
        self._has_been_overtaken = False  # until then, a heavy flow commits for good, which is quicker
        self._reverted: list[Frame] = []  # for a late frame, the newest first. More late ones may follow by its path

    def decode(self, number: int, tick: int, payload: bytes) -> tuple[DecodeResult, Frame | None]:
        header, at = unpack_header(payload, number)
        if header.generation != self._generation:
            if number < self._newest:
                return DecodeResult.LATE, None
            self._begin(header.generation, number)
        self._newest = max(self._newest, number)
        self._has_been_overtaken |= number < self._newest
        if number <= self._horizon or header.horizon < self._floor:
            return DecodeResult.LATE, None
        self._turn_to(header.horizon)
        if header.horizon > self._horizon:
            self._commit_to(header)
        decoded = self.codec.last_frame() if self.codec.decode(number, tick, header, payload, at) else None
        if decoded is None or self._pending_bytes > MAX_PENDING_BYTES:
            return DecodeResult.MISMATCH, None
        self._pending[number] = decoded
        self._pending_bytes += _weight(decoded)
        return DecodeResult.DECODED, decoded

    def _begin(self, generation: int, number: int) -> None:
        self._generation, self._newest = generation, number
        self._horizon = self._floor = self._pending_bytes = 0
        self._pending.clear()
        self._committed.clear()
        self._reverted.clear()
        self.codec.forget()

    def _turn_to(self, horizon: int) -> None:
        while self._committed and self._committed[-1].number > horizon:
            self._reverted.append(self._committed.pop())
            self.codec.revert(self._reverted[-1])
        while self._reverted and self._reverted[-1].number <= horizon:
            self._committed.append(self._reverted.pop())
            self.codec.commit(self._committed[-1])

    def _commit_to(self, header: Header) -> None:
        kept = REVERSIBLE_FRAMES if header.is_learning or self._has_been_overtaken else 0
        for number in sorted(self._pending):
            if number > header.horizon:
                break
            frame = self._pending.pop(number)
            self._pending_bytes -= _weight(frame)
            if not (header.voids and any(first <= number <= last for first, last in header.voids)):
                self.codec.commit(frame, for_good=not kept)
                self._committed.append(frame)
        while len(self._committed) > kept:
            self._floor = self._committed.popleft().number
        self._horizon = header.horizon


def _weight(frame: Frame) -> int:
    return 1024 + frame.states.nbytes + frame.trace.nbytes
