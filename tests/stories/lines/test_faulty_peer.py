"""A peer that has the right key and a fault. Nothing that it says stops the site, and the link heals after it."""

import os
import random
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from gateway.base import varint
from gateway.base.clock import MILLISECOND, SECOND
from gateway.link.contract import Packet
from gateway.link.layout import Hello
from gateway.replica.coding.codec import Encoder
from gateway.replica.messages.records import STATE_FRAME, RecordKind, RecordWriter
from gateway.replica.replicator import Replicator
from tests.fuzz import pairs
from tests.replica.coding.bench import noise_frames
from tests.site.make_golden import GOLDEN
from tests.support import pdus
from tests.support.crowd import Crowd
from tests.support.exercise import Place, TwoSites, two_sites
from tests.support.ghost import Ghost, lines
from tests.support.watching import VIEWER

Fault = Callable[[int, Packet, RecordWriter], None]


@contextmanager
def faulty(fault: Fault) -> Iterator[None]:
    """The near site does this, to its packet or its urgent stream, before it fills each packet."""
    fill = Replicator.fill

    def fill_wrongly(port: Replicator, now_ns: int, packet: Packet) -> None:
        if port._settings.name == "far" and port._outbound:
            fault(now_ns, packet, port._outbound._urgent)
        fill(port, now_ns, packet)

    with patch.object(Replicator, "fill", fill_wrongly):
        yield


def troubled(fault: Fault, seconds: float) -> tuple[TwoSites, Crowd]:
    exercise = two_sites(rate="256kbit", delay="10ms")
    crowd = Crowd(exercise, exercise.near, seed=1, size=8)
    exercise.run(seconds=1)
    with faulty(fault):
        exercise.run(seconds)
    return exercise, crowd


def assert_heals(exercise: TwoSites, crowd: Crowd) -> None:
    exercise.run(seconds=3)
    crowd.is_restless = False
    exercise.run(seconds=20)
    crowd.assert_shown_at(exercise.far)
    shot = pdus.fire(99, number=12345)
    exercise.near.send(shot)
    exercise.run(seconds=0.5)
    assert shot in exercise.far.payloads()


def mangled(dice: random.Random, data: bytes) -> bytes:
    result = bytearray(data)
    for _ in range(dice.choice((0, 1, 3)) if data else 0):
        result[dice.randrange(len(data))] = dice.choice((0, 0x7F, 0x80, 0xFF, dice.randrange(256)))
    return bytes(result[: dice.choice((len(data), len(data), dice.randint(0, len(data))))])


def odd_record(dice: random.Random, wild_states: list[bytes]) -> tuple[int, bytes]:
    """Mostly something near what its kind should hold, since plain noise seldom passes the first check."""
    slot, entity = varint.pack_signed(dice.choice((0, 0, 0, 1))), (7, 7, dice.randrange(4))
    report = dice.choice((pdus.emission(entity), pdus.transmitter(entity, keyed=True), pdus.iff(entity)))
    looks = pdus.tank(entity, records=[pdus.joint(0)] * 9, other=b"\x02" + b"\xff" * 14, status=pdus.COUPLED)
    likely = {
        RecordKind.EVENT: dice.choice((pdus.fire(entity, 1), pdus.stop(entity))),
        RecordKind.STATUS: varint.pack(dice.choice((0, 1, 100, 2**62))) + report,
        RecordKind.DESCRIBE: slot
        + varint.pack(len(pdus.attribute(entity)))
        + pdus.bundle(looks, pdus.attribute(entity)),
        RecordKind.STATE: dice.choice(wild_states),
        RecordKind.END: slot + dice.randbytes(4),
        RecordKind.TALK: bytes(3) + pdus.signal(entity, b""),
        RecordKind.NOTE: bytes((dice.randrange(8),))
        + dice.choice((dice.randbytes(140), b'{"channels":[[]]}', b"[" * 999)),
        RecordKind.REPAIR: varint.pack(dice.choice((1, 2**62))),
    }
    kind = dice.choice([*likely, *likely, *RecordKind, 255])
    payload = likely.get(kind, dice.randbytes(dice.randrange(40)))
    return kind, mangled(dice, payload) if dice.random() < 0.3 else payload


@pytest.mark.parametrize("seed", range(2))
def test_frames_of_noise_are_counted_and_the_picture_heals(seed):
    dice = random.Random(seed)

    def add_noise(now_ns: int, packet: Packet, writer: RecordWriter) -> None:
        header = bytes((dice.randrange(256), dice.randrange(256), dice.randrange(4), dice.randrange(4)))
        packet.add_frame(dice.choice((0, 0, 0, 1, 7)), mangled(dice, header + dice.randbytes(60)))

    exercise, crowd = troubled(add_noise, seconds=8)
    assert {"malformed", "state_mismatch", "unknown_frame"} <= set(exercise.far.peer().refused)
    assert_heals(exercise, crowd)


def test_frames_that_are_damaged_before_they_are_sealed_leave_no_lasting_harm():
    dice, encode = random.Random(1), Encoder.encode
    with patch.object(Encoder, "encode", lambda *arguments: mangled(dice, encode(*arguments)) or b"?"):
        exercise, crowd = troubled(lambda *_: None, seconds=8)
    assert exercise.far.peer().refused["state_mismatch"]
    assert_heals(exercise, crowd)


@pytest.mark.parametrize("seed", range(3))
def test_records_of_nonsense_stop_nothing_and_are_forgotten_when_the_peer_restarts(seed):
    dice = random.Random(seed)
    wild_states = [payload for each in range(12) for _, _, payload in noise_frames(each, count=1)]

    def add_nonsense(now_ns: int, packet: Packet, writer: RecordWriter) -> None:
        for _ in range(3):
            kind, payload = odd_record(dice, wild_states)
            writer.add(kind, dice.choice([now_ns] * 30 + [0, (1 - 2**42) * MILLISECOND]), payload)
        packet.add_frame(1, bytes((dice.choice((0, 0x20, 0x40, 0x80)), 0, dice.randrange(4))) + dice.randbytes(9))

    exercise, crowd = troubled(add_nonsense, seconds=8)
    assert exercise.far.peer().refused["malformed"]
    exercise.near.restart()
    assert_heals(exercise, crowd)


def test_wild_motion_with_a_true_checksum_reaches_the_lan_in_well_formed_pdus():
    frames = iter([payload for each in range(60) for _, _, payload in noise_frames(each, count=1)])

    def add_wild_frame(now_ns: int, packet: Packet, writer: RecordWriter) -> None:
        if payload := next(frames, b""):
            writer.add(RecordKind.STATE, now_ns, payload)

    exercise, _ = troubled(add_wild_frame, seconds=6)
    states = pdus.states(exercise.far.heard)
    assert any(abs(state.location[0] - pdus.EQUATOR_M) > 1e6 for state in states)
    assert all(abs(value) < 1e30 for state in states for value in (*state.location, *state.velocity, *state.euler))


def test_wild_motion_from_a_clock_that_leaps_to_either_limit_stops_nothing():
    dice, ghost, packets = random.Random(1), Ghost(), lines(GOLDEN / "2-standard.txt", "packet")[:70]
    for time_ns, packet in packets:
        ghost.run(SECOND + time_ns)
        ghost.say(packet)
    for number in range(200, 260):
        tick = dice.choice((0, 2**44, 2**45 - 1, 2**45, 2**63))
        for _, _, frame in noise_frames(number, count=1):
            ghost.say(b"\x48" + number.to_bytes(8) + tick.to_bytes(8) + bytes((0, frame[0] | 0x80)) + frame[1:])
        ghost.run(ghost.now_ns + dice.choice((0, SECOND // 10, SECOND)))
    assert ghost.node.snapshot().peers[0].link.malformed
    assert any(abs(state.location[0] - pdus.EQUATOR_M) > 1e6 for state in pdus.states(ghost.heard))


def once(record: int, payload: bytes, lead_ns: int = 0) -> Fault:
    waiting = [payload]

    def add(now_ns: int, packet: Packet, writer: RecordWriter) -> None:
        if waiting:
            writer.add(record, now_ns + lead_ns, waiting.pop())

    return add


@pytest.mark.parametrize(
    ("record", "payload", "lead_ns"),
    [
        (RecordKind.END, b"\0", 3600 * SECOND),
        (RecordKind.END, varint.pack_signed(2**18), 0),
        (RecordKind.DESCRIBE, b"\0\0" + pdus.tank(1)[:-1], 0),
        (RecordKind.DESCRIBE, b"", 0),
        (RecordKind.DESCRIBE, b"\1\0" + pdus.tank(1), 0),
        (RecordKind.DESCRIBE, b"\0\xff\xff\xff\0" + pdus.tank(1), 0),
        (RecordKind.DESCRIBE, b"\0\0" + pdus.fire(1) + pdus.fire(1), 0),
        (RecordKind.STATE, b"\x11\x13\x00\x01\x00\x00", 0),
        (RecordKind.BULK, bytes(70_000), 0),
        (RecordKind.BULK, b"", 2**42 * MILLISECOND),
    ],
    ids=[
        "from the future",
        "no such slot",
        "short descriptor",
        "no descriptor",
        "slot below 0",
        "long number",
        "no Entity State",
        "wrong checksum",
        "too large",
        "beyond time",
    ],
)
def test_a_record_that_breaks_a_rule_resets_the_link_once(record, payload, lead_ns):
    exercise, crowd = troubled(once(record, payload, lead_ns), seconds=1)
    assert_heals(exercise, crowd)
    assert exercise.far.peer().refused["malformed"] == 1


@pytest.mark.parametrize(
    ("status", "tail"),
    [
        (pdus.COUPLED, b"\7"),
        (pdus.COUPLED, pdus.attribute(1)[:-1]),
        (pdus.COUPLED, pdus.bundle(pdus.attribute(1), b"\7\1")),
        (pdus.COUPLED, pdus.fire(1)),
        (0, pdus.attribute(1)),
    ],
    ids=["one byte", "cut short", "after an attribute", "an event", "not coupled"],
)
def test_a_descriptor_with_a_tail_that_no_lan_could_give_reaches_neither_the_rules_nor_the_lan(status, tail):
    exercise = pairs.start(pairs.FILTERED)
    exercise.far.send(pdus.tank(VIEWER))
    with faulty(once(RecordKind.DESCRIBE, b"\0" + varint.pack(len(tail)) + pdus.tank(1, status=status) + tail)):
        exercise.near.send(pdus.tank(2))
        exercise.run(seconds=2)
    assert exercise.far.peer().refused["malformed"] == 1
    assert pdus.states(exercise.far.heard, 2) and not pdus.states(exercise.far.heard, 1)


def test_a_generation_at_the_wrap_does_not_outlast_the_process_that_claimed_it():
    exercise, encode = two_sites(delay="10ms"), Hello.encode
    near_id = exercise.near.replicator.link._connection._id

    def encode_wrongly(hello: Hello) -> bytes:
        return encode(hello._replace(generation=2**32 - 1) if hello.link_id == near_id else hello)

    def reset(place: Place) -> None:
        place.replicator.link.reset(place.node.clock.local_ns(exercise.simulation.now_ns), "a reload")
        place.step_clock(0)
        exercise.run(seconds=1)

    with patch.object(Hello, "encode", encode_wrongly):
        reset(exercise.near)
        reset(exercise.far)
    exercise.near.restart()
    exercise.run(seconds=1)
    reset(exercise.near)
    exercise.near.send(pdus.fire(1))
    exercise.run_until(lambda: pdus.fire(1) in exercise.far.payloads(), within_s=10)


def test_what_a_later_release_may_add_is_counted_and_passed_over():
    def add_novelties(now_ns: int, packet: Packet, writer: RecordWriter) -> None:
        writer.add(200, now_ns, b"a new record")
        packet.add_frame(STATE_FRAME + 7, b"a new frame")

    exercise, crowd = troubled(add_novelties, seconds=2)
    assert_heals(exercise, crowd)
    assert set(exercise.far.peer().refused) == {"unknown_record", "unknown_frame"}


def test_nonsense_passes_no_bound_and_overflows_nothing():
    """Compiled kernels check neither, so some of the stories above are run again, interpreted."""
    stories = "wild_motion or (records_of_nonsense and 0) or (frames_of_noise and 0)"
    command = [sys.executable, "-m", "pytest", "-qx", "-pno:cacheprovider", "-Werror::RuntimeWarning", "-k", stories]
    environment, root = os.environ | {"NUMBA_DISABLE_JIT": "1"}, Path(__file__).parents[3]
    result = subprocess.run(
        [*command, __file__], env=environment, cwd=root, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stdout
