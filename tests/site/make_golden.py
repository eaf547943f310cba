"""Records a short conversation between two real sites: `python -m tests.site.make_golden NAME`.

It writes golden/NAME-standard.txt and golden/NAME-exact.txt. Each line is a time in microseconds, a word, and hex:

    packet    the plaintext of a packet, as it reached the far site
    state     an Entity State that the far site put on its LAN on getting a packet
    message   any other datagram that the far site put on its LAN

NAME is the link version. When that changes, add to the story here, record it, and delete the older files.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from gateway.config.model import Config
from gateway.lab.cipher import RECORD, RECORD_HEADER
from gateway.replica.coding.codec import Encoder
from gateway.world.messages import Message, MessageKind, channel_id
from tests.support import pdus
from tests.support.exercise import TwoSites, site_config, two_sites

GOLDEN = Path(__file__).parent / "golden"
SECONDS = 14


def mover(algorithm: int, time_s: float) -> bytes:
    """An entity for each algorithm, which weaves, with a stabilised turret and a gun that comes to rest."""
    yaw, speed = 0.4 * math.sin(time_s), 3.0 * algorithm
    fields = {
        "euler": (math.pi / 2 + yaw, 0.02 * time_s, 0.1),
        "acceleration": (0.5, 0.1 * time_s, 0),
        "spin": (0, 0.02, 0.4 * math.cos(time_s)),
        "records": [pdus.joint(-yaw), pdus.attached_part(1), pdus.joint(max(0, 3 - time_s), pdus.GUN_ELEVATION)],
        "appearance": pdus.DESTROYED if algorithm == 3 and time_s > 4 else 0,
        "marking": b"BEFORE" if time_s < 3 or algorithm != 2 else b"AFTER",
        "stamp": pdus.stamp_at(time_s + 3597, absolute=algorithm == 4),
        "version": 6 if algorithm == 5 else 7,
    }
    velocity = (speed, yaw, 0) if algorithm >= 6 else (yaw, speed, 0)
    location = pdus.EQUATOR_M + math.sin(time_s), speed * time_s, 100 * algorithm
    return pdus.entity_state((1, 1 + algorithm, 1), time_s, location, velocity, algorithm=algorithm, **fields)


def entities() -> Iterator[tuple[float, bytes]]:
    for step in range(6):
        for algorithm in range(1, 10):
            yield 0.9 * step + 0.07 * algorithm, mover(algorithm, 0.9 * step + 0.07 * algorithm)
    coupled = pdus.tank(20, 1, status=pdus.COUPLED)
    yield 1, pdus.bundle(coupled, pdus.attribute(20, time_s=1))
    yield 2, pdus.tank(21, 2, speed_mps=5)  # first heard of as it fires
    yield 2, pdus.fire(21, 20, time_s=2)
    yield 2.5, pdus.detonation(21, 20, time_s=2.5)
    yield 3, pdus.tank(21, 3, speed_mps=5, appearance=pdus.DEACTIVATED)
    yield 5, pdus.tank(22, 5)  # takes the slot that was left
    yield 5.5, pdus.tank(22, 5.5, location=(1e9, 0, 0))  # cannot be modelled, so it is released
    yield 6, pdus.stop(20, time_s=6)


def messages() -> Iterator[tuple[float, bytes]]:
    yield 0.2, pdus.pdu(200, 130, b"of no known type", 0.2)
    for beat in range(6):
        yield beat / 2, pdus.emission(20, beams=(1, 2), time_s=beat / 2)
    yield 7, pdus.transmitter(20, keyed=True, time_s=7)
    for place, size in enumerate((160, 160, 80, 160, 1400)):  # one has another header, and one goes in pieces
        time_s = 7.1 + 0.04 * place
        yield time_s, pdus.signal(20, bytes((place + each) % 256 for each in range(size)), time_s=time_s)
    yield 8, pdus.transmitter(20, time_s=8)


def play(exercise: TwoSites, datagrams: Iterator[tuple[float, bytes]]) -> None:
    exercise.near.play((round(time_s * 1e9), payload) for time_s, payload in sorted(datagrams, key=lambda d: d[0]))


def tell_standard(exercise: TwoSites) -> None:
    play(exercise, entities())
    play(exercise, messages())
    exercise.far.play((step * 10**8, pdus.tank((2, 1, 1), step / 10, aside_m=step % 2)) for step in range(60))
    exercise.cut(seconds=0.15, after_s=1.3)  # for a void
    exercise.run(seconds=4)
    encode = Encoder.encode
    with patch.object(Encoder, "encode", lambda *arguments: spoilt(encode(*arguments))):  # for a repair, each way
        exercise.run(seconds=0.3)
    exercise.near.replicator._inbound.refused["late_voice"] += 1  # for it to report
    relayed = Message(
        0, channel_id("main"), MessageKind.EVENT, exercise.near.local_ns, pdus.fire(30), was_said_there=True
    )
    exercise.near.replicator.offer(exercise.near.local_ns, [relayed])  # as if to a hub's new host
    exercise.run(seconds=2)
    exercise.change_line(jitter_s=0)
    exercise.run(seconds=SECONDS - 6.3)


def spoilt(frame: bytes) -> bytes:
    return frame[:-3] + bytes(each ^ 0xFF for each in frame[-3:])


def tell_exact(exercise: TwoSites) -> None:
    play(exercise, iter([(0, pdus.tank(1)), (0.1, pdus.bundle(pdus.tank(2), pdus.fire(2))), (0.2, b"not DIS")]))
    play(exercise, ((0.3, pdus.tank(number)) for number in range(3, 15)))
    exercise.run(seconds=1)


def with_interest(name: str, *arguments: Any, **tables: Any) -> Config:
    """The near site states a wish, zones and simulators."""
    interest = {"interest": {"near": "5km", "far": "15km"}} if name == "near" else {}
    return site_config(name, *arguments, **tables, **interest)


def record(fidelity: str) -> list[tuple[int, str, bytes]]:
    with patch("tests.support.exercise.site_config", with_interest if fidelity == "standard" else site_config):
        rate = "256kbit" if fidelity == "standard" else "1544kbit"  # at which datagrams go in runs
        exercise = two_sites(rate=rate, jitter="120ms", peer={"fidelity": fidelity}, connected=False)
    lines, arrive = [], exercise.far.node.arrive

    def tap(time_ns: int, datagram: bytes, source: tuple[str, int]) -> None:
        if datagram[0] == RECORD:
            lines.append((time_ns, "packet", datagram[RECORD_HEADER.size :]))
        arrive(time_ns, datagram, source)

    exercise.far.node.arrive = tap
    exercise.run_until(exercise.simulation.links_are_up)
    exercise.run(seconds=1)
    (tell_standard if fidelity == "standard" else tell_exact)(exercise)
    arrivals_ns = {time_ns for time_ns, _, _ in lines}
    shown = set()  # without their stamps, since a heartbeat may fall on a packet's arrival by chance
    for time_ns, payload in exercise.far.heard:
        if fidelity == "exact" or not is_modelled(payload):
            lines.append((time_ns, "message", payload))
        elif time_ns in arrivals_ns and payload[8:144] not in shown:
            lines.append((time_ns, "state", payload))
        shown.add(payload[8:144])
    return sorted((line for line in lines if line[0] <= exercise.now_ns), key=lambda line: line[0])


def is_modelled(payload: bytes) -> bool:
    return len(payload) >= 144 and payload[2] == 1 and abs(pdus.read_state(payload).location[0]) < 1e9


if __name__ == "__main__":
    for fidelity in ("standard", "exact"):
        text = "".join(f"{time_ns // 1000} {word} {data.hex()}\n" for time_ns, word, data in record(fidelity))
        (GOLDEN / f"{sys.argv[1]}-{fidelity}.txt").write_text(text)
