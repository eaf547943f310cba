"""On seeded lines that have room for a relay's bytes, the gateways lose no more than the relay does."""

import os
import random
from collections import Counter

import pytest

from gateway.base.batch import IP_UDP_BYTES
from gateway.lab.line import Line, LineSettings
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import chat, every, merged, payloads, speech, unknown

SECONDS = 30
SEEDS = range(*map(int, os.environ.get("LONGHAUL_LINES", "0-24").split("-")))


def habits(dice: random.Random, rate_bps: int) -> dict:
    at_s, more_s = dice.uniform(3, 15), dice.uniform(0.03, 0.25)
    choices = [
        {"wander_s": dice.uniform(0.02, 0.1), "wander_period_s": dice.uniform(2, 20)},
        {"delays": ((at_s, 0), (at_s + 0.01, more_s), (999, more_s))},
        {"delays": ((at_s, 0), (at_s + 0.3, more_s), (at_s + 1.3, more_s), (at_s + 1.6, 0))},
        {"loss": dice.choice([0.01, 0.03]), "burst_s": dice.uniform(0.05, 0.3)},
        {"mtu": dice.choice([576, 800, 1000])},
        {"others_bps": dice.uniform(0.2, 0.5) * rate_bps},
    ]
    return {key: value for each in dice.sample(choices, dice.randint(1, 3)) for key, value in each.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_more_is_lost(seed):
    dice = random.Random(seed)
    rate_bps, delay_s = dice.choice([512_000, 2_000_000]), dice.choice([0.01, 0.05, 0.3])
    line = habits(dice, rate_bps)
    exercise = two_sites(f"{rate_bps}bit", f"{delay_s}s", seed=seed)
    exercise.change_line(**line)
    reliable = merged(
        every(0.5, SECONDS, lambda number: pdus.fire(1, number=number + 1)),
        every(0.7, SECONDS, lambda number: chat((1, 2, 1), number, 300)),
        every(0.3, SECONDS, lambda number: unknown(number, 900)),
    )
    voice = speech(100, SECONDS)
    exercise.near.play(merged(reliable, voice))
    exercise.run(SECONDS + 10)
    heard = Counter(exercise.far.payloads())
    assert not Counter(payloads(reliable)) - heard, line

    # Bursts fall where they will, so the relay's worst of several runs is the measure.
    relays = [Line(LineSettings(rate_bps, delay_s, **line), each) for each in range(60)]
    lost = [sum(not relay.carry(time_ns, len(pdu) + IP_UDP_BYTES) for time_ns, pdu in voice) for relay in relays]
    assert (Counter(payloads(voice)) - heard).total() <= max(lost), line
