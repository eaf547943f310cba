"""The two ends of the state coder with no link between them, and motion to give them."""

import math
import random
from contextlib import suppress

import numpy as np

from gateway.base.arrays import Table
from gateway.link.contract import TICK_NS
from gateway.replica.coding.body import MAX_SLOTS
from gateway.replica.coding.codec import Decoder, DecodeResult, Encoder, Frame, Header, Scales
from gateway.replica.coding.state import clock_of, from_motion
from gateway.world.dead_reckoning import JOINTS, MAX_SPEED, MAX_SPIN, MOTION, advance
from gateway.world.rotation import from_euler
from tests.replica.coding.second_decoder import Frame as SecondFrame
from tests.replica.coding.second_decoder import Mismatch, Receiver, State

STANDARD = Scales(17, 19, True)  # 2 cm and 0.1 degrees
FIRST_TICK = 10_000_000


def scattered(dice: random.Random, most: float) -> list[float]:
    return [dice.uniform(-most, most) / math.sqrt(3) for _ in range(3)]


def motion(dice: random.Random, algorithm: int, speed: float, acceleration: float = 0, spin: float = 0) -> Table:
    """One entity with any attitude, and rates of up to these sizes in any direction."""
    row = np.zeros(1, MOTION)
    row["time_ns"], row["algorithm"], row["stamp"] = FIRST_TICK * TICK_NS, algorithm, dice.getrandbits(32)
    row["location"] = np.add((4e6, 3e6, 3.95e6), scattered(dice, 1e4))
    row["attitude"] = from_euler(tuple(scattered(dice, 5)))
    row["velocity"], row["acceleration"], row["spin"] = (scattered(dice, each) for each in (speed, acceleration, spin))
    return row


def extreme_motion(dice: random.Random) -> Table:
    """Anything that a LAN takes in, with each field often at its very limit."""

    def edge(most: float) -> list[float]:
        along_an_axis = dice.sample([dice.choice((-most, most)) * 0.9999, 0, 0], 3)
        return dice.choice([along_an_axis, scattered(dice, most), scattered(dice, most / 1e6), [0, 0, 0]])

    row = motion(dice, dice.randrange(10), 0)
    row["location"] = dice.choice([row["location"][0], -row["location"][0], dice.sample([8.39e6, 0, 0], 3)])
    row["velocity"], row["acceleration"], row["spin"] = edge(MAX_SPEED), edge(MAX_SPEED), edge(MAX_SPIN)
    row["joint_count"] = count = dice.randrange(JOINTS + 1)
    row["joints"][0, :count] = [edge(MAX_SPEED)[0] for _ in range(count)]
    row["appearance"], row["flags"] = dice.getrandbits(32), dice.choice((0, 0, 0, 1, 2, 3))
    return row


class Ends:
    def __init__(self) -> None:
        self.encoder, self.decoder = Encoder(), Decoder()
        self.number, self.tick = 0, FIRST_TICK
        self.sent: dict[int, tuple[int, bytes, Frame]] = {}  # by packet: its tick, its frame, and what that holds

    def send(self, motions: dict[int, Table], scales: Scales = STANDARD, grade: int = 0, most_bytes: int = 8000) -> int:
        """Code a frame of the motion in these slots. Returns its packet's number."""
        body = self.encoder.codec.body
        for place, slot in enumerate(sorted(motions)):
            row, wanted = motions[slot].copy()[0], body.wanted[place]
            body.slots[place], wanted["grade"], wanted["number"] = slot, grade, 1
            wanted["clock"] = clock_of(row, self.tick * TICK_NS)
            advance(row, self.tick * TICK_NS)
            from_motion(wanted, row)
        self.number += 1
        payload = self.encoder.encode(self.number, self.tick, scales, len(motions), most_bytes)
        self.sent[self.number] = self.tick, payload, self.encoder.codec.last_frame()
        return self.number

    def deliver(self, number: int) -> DecodeResult:
        """Whatever decodes must be the very integers that the encoder holds."""
        tick, payload, sent = self.sent[number]
        verdict, frame = self.decoder.decode(number, tick, payload)
        if frame is not None:
            assert frame.slots.tolist() == sent.slots.tolist()
            assert (frame.states == sent.states).all()
        return verdict

    def carry(self, motions: dict[int, Table], scales: Scales = STANDARD, grade: int = 0) -> Frame:
        """Send, deliver and acknowledge."""
        number = self.send(motions, scales, grade)
        assert self.deliver(number) is DecodeResult.DECODED
        self.encoder.settle(number, True)
        return self.sent[number][2]


def assert_same_integers(frame: Frame, states: dict[int, State]) -> None:
    """The gateway's decoding of a frame, and the second decoder's."""
    assert frame.slots.tolist() == list(states)
    for row, state in zip(frame.states, states.values(), strict=True):
        for name, value in vars(state).items():
            assert row[name].tolist() == (value if isinstance(value, int) else list(value)), name


def extreme_frames(seed: int, count: int) -> Ends:
    """Frames of wild motion at any scale, with pauses of up to a day. They are all delivered and acknowledged."""
    dice, ends = random.Random(seed), Ends()
    motions = {slot: extreme_motion(dice) for slot in (0, 1, 2, 700, MAX_SLOTS - 1)}
    for _ in range(count):
        ends.tick += dice.choice((0, 1, 500, 10_000, 300_000, 40_000_000, 864_000_000))
        for slot in dice.sample(sorted(motions), 3):
            before, motions[slot] = motions[slot], extreme_motion(dice)
            motions[slot]["time_ns"] = ends.tick * TICK_NS
            if dice.random() < 0.6:  # near enough to be predicted, however wrongly
                advance(before[0], ends.tick * TICK_NS)
                motions[slot]["location"] = before["location"].clip(-8e6, 8e6)
        scales = Scales(dice.choice((0, 17, 40, 63)), dice.choice((0, 19, 46, 63)), dice.random() < 0.5)
        ends.carry(motions, scales, dice.choice((-8, 0, 0, 8)))
    return ends


def noise(dice: random.Random, number: int) -> tuple[Header, int, bytes]:
    """A header, a count of updates, and a body that no encoder made. Runs of one byte decode to the largest values."""
    header = Header(0, Scales(dice.randrange(64), dice.randrange(64), dice.random() < 0.5), number - 1, [])
    header = header._replace(is_learning=dice.random() < 0.7, is_listed=dice.random() < 0.3)
    runs = (dice.choice([dice.randbytes(12), bytes(dice.randrange(9)), b"\xff" * dice.randrange(4)]) for _ in range(30))
    first_slot = dice.choice((0x80, 0x90, 0xC0, 0xFF))
    return header, dice.randint(1, 3), bytes((first_slot,)) + b"".join(runs)


def noise_frames(seed: int, count: int) -> list[tuple[int, int, bytes]]:
    """The number, tick and payload of frames of noise with true checksums, so that each is the next one's baseline."""
    dice, receiver, frames, tick = random.Random(seed), Receiver(), [], 0
    for number in range(1, count + 1):
        header, updates, body = noise(dice, number)
        tick = min(2**45 - 1, tick + dice.choice((0, 3, 10_000, 10**6, 10**8, 2**38)))
        start = header.pack(number) + bytes((updates,))
        with suppress(Mismatch):
            receiver.take(number, tick, start + bytes(2) + body)  # which commits the frame before
        with suppress(Mismatch):
            checksum = SecondFrame(number, tick, start + bytes(2) + body).decode(receiver.baselines, receiver.model)
            frames.append((number, tick, start + checksum.to_bytes(2) + body))
            receiver.take(*frames[-1])
    return frames
