"""Damaged datagrams through two LAN ports. It runs as a program, since numba reads its settings once, on import."""

import random

from gateway.base.outcomes import Intake
from tests.lan.bench import Bench
from tests.support import pdus
from tests.support.pdus import COUPLED, EQUATOR_M, attribute, bundle, joint, tank

PARTS = [joint(1), pdus.attached_part(896), joint(-1, 4429)]
SOUND = [
    tank(1, records=PARTS, other=b"\x02"),
    tank(2, speed_mps=9, algorithm=8, spin=(0, 0, 1), records=PARTS * 85),
    bundle(tank(1, status=COUPLED), attribute(1, b"odd"), attribute(1)),
    bundle(pdus.receiver(1), tank(3), pdus.stop(3), pdus.start(), padded=False),
    pdus.state_update(1, 0, (EQUATOR_M, 1, 1), records=PARTS),
    pdus.state_update(2, 0, (EQUATOR_M, 1, 1), records=[joint(0, 5)]),
    pdus.emission(1, [1, 2]),
    pdus.transmitter(1),
    pdus.iff(1),
    pdus.signal(1, bytes(8)),
    pdus.fire(1, 2),
]


def mutated(chance):
    payload = bytearray(chance.choice(SOUND))
    for _ in range(chance.randrange(4)):
        at = chance.choice([chance.randrange(len(payload)), chance.choice([0, 2, 8, 9, 10, 19, 25, 29])])
        payload[at] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
    return bytes(payload[: chance.choice([None, None, chance.randrange(len(payload))])]) + chance.choice(
        [b"", b"", chance.randbytes(chance.randrange(20))]
    )


def cut_short():
    for payload in SOUND:
        for size in range(min(len(payload), 260)):
            yield payload[:size]
            if size >= 12:
                yield payload[:8] + size.to_bytes(2) + payload[10:size]


def main(seed, count):
    chance, bench = random.Random(seed), Bench()
    for payload in [*cut_short(), *(mutated(chance) for _ in range(count))]:
        before, bench.heard = bench.inner.snapshot().intake, []
        bench.send(payload)  # alone in its buffer, so that a read past its end is out of bounds
        bench.run(0.002)
        outcomes = {outcome for outcome, total in bench.inner.snapshot().intake.items() if total > before[outcome]}
        assert outcomes, payload
        if outcomes == {Intake.MESSAGE}:
            crossed = b"".join(each for each in bench.payloads() if each in payload)
            assert payload.replace(b"\0", b"") in crossed.replace(b"\0", b""), payload  # but for padding
    snapshot = bench.inner.snapshot()
    assert snapshot.heard_pdus == sum(snapshot.intake.values())
    assert snapshot.intake[Intake.STATE] > count / 10
