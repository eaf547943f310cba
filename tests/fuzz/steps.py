"""An input is a set-up and a series of steps. Any bytes are one, and mutation keeps the steps apart."""

import math
import struct
from typing import NamedTuple

MAX_STEPS = 48
MAX_STEP_BYTES = 65_507
_HEAD = struct.Struct(">BH")
_WAITS_S = (0, 0, 0, 0.001, 0.03, 0.3, 1, 6)
_FLOATS = (math.nan, math.inf, -math.inf, 3e38, -3e38, 1e-44, -0.0, 99_999.0, 999_999.0, 1e4, 6.4e6, 1e9, math.pi / 2)
_EXTREMES = (
    *(struct.pack(form, value) for form in (">f", ">d") for value in _FLOATS),
    *(struct.pack(">d", value) for value in (1e12, 1e300, -1e308, 5e-324)),
    *(bytes([byte]) * size for byte in (0, 0xFF) for size in (1, 2, 4, 6, 8, 24)),
    *(b"\xff" * size + b"\x7f" for size in (0, 1, 2, 4, 5, 8)),
    b"\x80",
    b"\x7f\xa0\x00\x00",  # a signalling NaN
)


class Step(NamedTuple):
    how: int  # the wait after it in three bits, and then five bits whose meaning is the target's
    data: bytes

    @property
    def wait_s(self):
        return _WAITS_S[self.how & 7]

    @property
    def way(self):
        return self.how >> 3


def step(data, way=0, wait_s=0.03):
    return Step(way << 3 | _WAITS_S.index(wait_s), data)


def pack(setup, steps):
    return bytes([setup]) + b"".join(_HEAD.pack(how, len(data)) + data for how, data in steps)


def unpack(data):
    steps, at = [], 1
    while at + _HEAD.size <= len(data) and len(steps) < MAX_STEPS:
        how, size = _HEAD.unpack_from(data, at)
        at += _HEAD.size + size
        steps.append(Step(how, data[at - size : at]))
    return sum(data[:1]), steps


def mutated(data, dice, target, havoc=None):
    """A run through two sites is slow, so each input has many changes. `havoc` is the fuzzer's own change of bytes."""
    setup, steps = unpack(data)
    if dice.random() < 0.1:
        setup = dice.randrange(256)
    for _ in range(dice.choice((1, 3, 8, 16, 32))):
        at, roll = dice.randrange(len(steps) or 1), dice.random()
        if not steps or roll < 0.12:
            others = unpack(dice.choice(target.seeds()))[1]
            steps[at:at] = others if roll < 0.02 else [dice.choice(others)]
        elif roll < 0.2:
            steps[at:at] = [dice.choice(steps)] * dice.choice((1, 1, 3))
        elif roll < 0.25:
            del steps[at]
        elif roll < 0.35:
            steps[at] = steps[at]._replace(how=steps[at].how ^ dice.choice((dice.randrange(8), dice.randrange(256))))
        elif hasattr(target, "reworded") and dice.random() < 0.9:
            steps[at] = steps[at]._replace(data=target.reworded(steps[at].data, dice)[:MAX_STEP_BYTES])
        else:
            changed = havoc(steps[at].data) if havoc and roll < 0.7 else _damaged(steps, at, dice)
            steps[at] = steps[at]._replace(data=changed[:MAX_STEP_BYTES])
            if dice.random() < 0.7:
                steps[at] = target.mended(steps[at])
    return pack(setup, steps[:MAX_STEPS])


def _damaged(steps, index, dice):
    data, roll = steps[index].data, dice.random()
    at = dice.randint(0, len(data))
    if roll < 0.1:
        return data[:at]
    if roll < 0.2:
        return data + dice.choice((dice.choice(steps).data, data[at:], bytes(dice.randrange(9))))
    if roll < 0.202:  # seldom, since so much is slow
        return data[:at] + data[at:] * (MAX_STEP_BYTES // (len(data) - at + 1))
    noise = dice.choice((dice.randbytes(1), dice.choice(_EXTREMES), dice.choice(_EXTREMES)))
    at -= at % min(4, len(noise))
    return data[:at] + noise + data[at + len(noise) :]
