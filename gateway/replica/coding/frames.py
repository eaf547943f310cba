"""State frames, and the shared knowledge that they are coded against.

Both ends hold the same baselines and the same model: what results from committing, in order, every frame up to the
horizon except the void ones. The sender moves its horizon only over frames whose fate it knows, and names the lost
ones as void until it hears that this was understood. So a lost or late frame never spoils another.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gateway.base import varint
from gateway.base.arrays import Ints, Table, fields_of
from gateway.base.varint import IncompleteError, MalformedError
from gateway.replica.coding import body, entropy
from gateway.replica.coding.body import CODER
from gateway.replica.coding.entropy import Cells
from gateway.replica.coding.state import STATE

GENERATIONS = 4
MAX_VOIDS = 32
_HAS_VOIDS, _FINE = 0x80, 0x40


class Scales(NamedTuple):
    location: int
    angle: int
    fine: bool


class Header(NamedTuple):
    generation: int  # a new one begins with no baselines and an empty model
    scales: Scales
    horizon: int
    voids: list[tuple[int, int]]  # rising runs of packet numbers, first and last

    def pack(self, number: int) -> bytes:
        flags = _HAS_VOIDS * bool(self.voids) | _FINE * self.scales.fine
        packed = bytes((self.generation << 6 | self.scales.location, flags | self.scales.angle))
        packed += varint.pack(number - self.horizon if self.horizon else 0)
        if self.voids:
            packed += varint.pack(len(self.voids))
            above = self.horizon
            for first, last in reversed(self.voids):
                packed += varint.pack(above - last) + varint.pack(last - first)
                above = first
        return packed


def unpack_header(payload: bytes, number: int) -> tuple[Header, int]:
    distance, at = varint.unpack(payload, 2)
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
    return Header(payload[0] >> 6, scales, horizon, voids), at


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
        self._state_bytes = self.body.states.view(np.uint8)
        self._coder = np.zeros(1, CODER)
        self.frame, self._decisions = fields_of(self.body.frame), self._coder["decisions"]
        self._model, self._trace, self._digits = (self._coder[name][0] for name in ("model", "trace", "digits"))

    def forget(self) -> None:
        self.baselines = np.zeros(len(self.baselines), STATE)
        self._model[:] = 0

    def encode(self, number: int, tick: int, header: Header, count: int, most_bytes: int) -> bytes:
        """As many as fit of the first `count` slots and wanted states in `body`."""
        packed, frame = header.pack(number), self.frame
        self._begin(number, tick, header, count)
        body.code_body(self._coder, self.body, self.baselines, most_bytes - len(packed) - 4, False)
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
        return body.code_body(self._coder, self.body, self.baselines, size, True)

    def last_frame(self) -> Frame:
        number, count = self.frame.number, self.frame.count
        # Copied as bytes, since numpy copies a structured array field by field.
        states = np.frombuffer(self._state_bytes[: count * STATE.itemsize].copy(), STATE)
        return Frame(number, self.body.slots[:count].copy(), states, self._trace[: self._decisions.item()].copy())

    def commit(self, frame: Frame, for_good: bool = False) -> None:
        frame.undo = frame.trace if for_good else np.empty(len(frame.trace), np.int32)
        self._exchange(frame, False)

    def revert(self, frame: Frame) -> None:
        self._exchange(frame, True)

    def _begin(self, number: int, tick: int, header: Header, count: int) -> None:
        frame = self.frame
        frame.number, frame.tick, frame.count = number, tick, count
        frame.scale, frame.angle_scale, frame.fine = header.scales

    def _exchange(self, frame: Frame, back: bool) -> None:
        spare = self.body.states
        body.exchange(self._model, self.baselines, frame.slots, frame.states, spare, frame.trace, frame.undo, back)
