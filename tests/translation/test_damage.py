"""Damaged traffic is counted, and harms nothing else."""

import math
import random
from struct import pack

import pytest

from gateway.translation.outcomes import Outcome
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import FACING_EAST, KNOX, Rig, body_axes, dis_pdu, entity_state, names, scrambled
from tests.support.simnet_frames import appearance, datagram

pytestmark = pytest.mark.filterwarnings("error")
GOOD = datagram(appearance((1, 1, 9)))


@pytest.mark.parametrize(
    ("bad", "name", "outcome"),
    [
        (datagram(appearance())[:-20], "association", Outcome.TRUNCATED),
        (b"\x21\x11", "association", Outcome.TRUNCATED),
        (b"", "association", Outcome.TRUNCATED),
        (datagram(appearance()[:120]), "vehicle_appearance", Outcome.TRUNCATED),
        (datagram(frames.impact()[:64]), "impact", Outcome.TRUNCATED),
        (b"\x29" + GOOD[1:], "association", Outcome.UNKNOWN_KIND),
        (b"\x11" + GOOD[1:], "association", Outcome.UNKNOWN_KIND),
        (datagram(frames.pdu(200, bytes(8))), "unknown", Outcome.UNKNOWN_KIND),
        (datagram(appearance(), protocol=77), "unknown", Outcome.UNKNOWN_KIND),
        (datagram(b"\2" + appearance()[1:]), "vehicle_appearance", Outcome.UNKNOWN_KIND),
        (datagram(appearance(rotation=[0] * 9)), "vehicle_appearance", Outcome.NOT_A_ROTATION),
        (datagram(appearance(rotation=(2, 0, 0, 0, 2, 0, 0, 0, 2))), "vehicle_appearance", Outcome.NOT_A_ROTATION),
        (datagram(appearance(rotation=(-1, 0, 0, 0, 1, 0, 0, 0, 1))), "vehicle_appearance", Outcome.NOT_A_ROTATION),
        (datagram(appearance(rotation=[math.nan] * 9)), "vehicle_appearance", Outcome.NOT_A_ROTATION),
        (datagram(appearance(location=(math.inf, 0, 0))), "vehicle_appearance", Outcome.BAD_VALUE),
        (datagram(appearance(vehicle_class=9)), "vehicle_appearance", Outcome.BAD_VALUE),
        (datagram(frames.fire(muzzle=(math.nan, 0, 0))), "fire", Outcome.BAD_VALUE),
        (datagram(frames.deactivate((7, 7, 7))), "deactivate_request", Outcome.UNKNOWN_VEHICLE),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_simnet_datagram_is_counted_and_its_neighbours_cross(bad, name, outcome):
    rig = Rig()
    assert [each["entity"] for each in rig.from_simnet(GOOD, bad, GOOD)] == [(1, 1, 9)] * 2
    assert rig.tally == {("simnet", "vehicle_appearance", Outcome.TRANSLATED): 2, ("simnet", name, outcome): 1}


def test_an_unknown_pdu_does_not_hide_those_blocked_with_it():
    assert len(Rig().from_simnet(GOOD + datagram(frames.pdu(200, bytes(16))) + GOOD + GOOD[:50])) == 2


def test_a_matrix_that_has_only_drifted_is_straightened():
    (state,) = Rig().from_simnet(datagram(appearance(rotation=[1.004 * each for each in frames.facing(-90)])))
    assert body_axes(state["euler"]) == pytest.approx(body_axes(FACING_EAST), abs=1e-6)


@pytest.mark.parametrize(
    ("bad", "name", "outcome"),
    [
        (entity_state()[:150], "entity_state", Outcome.TRUNCATED),
        (b"\x09" + entity_state()[1:], "unknown", Outcome.UNKNOWN_KIND),
        (entity_state(euler=(math.nan, 0, 0)), "entity_state", Outcome.BAD_VALUE),
        (entity_state(location=(0, 0, 0)), "entity_state", Outcome.OUTSIDE),
        (entity_state(types=[(4, 2, 0, 2, 0, 0, 0)] * 2), "entity_state", Outcome.NO_TYPE),
        (dis_pdu(26, 4, bytes(20)), "signal", Outcome.NO_COUNTERPART),
        (dis_pdu(137, 0, bytes(20)), "private", Outcome.NO_COUNTERPART),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_dis_pdu_that_cannot_cross_is_counted_and_its_neighbours_do(bad, name, outcome):
    rig, good = Rig(), entity_state((2, 1, 9))
    assert [each["vehicle"] for each in rig.from_dis(good, bad, good)] == [(2, 1, 9)] * 2
    assert rig.tally == {("dis", "entity_state", Outcome.TRANSLATED): 2, ("dis", name, outcome): 1}


@pytest.mark.parametrize("length", [0, 9000])
def test_an_entity_state_with_a_wrong_length_field_still_crosses(length):
    assert names(Rig().from_dis(entity_state()[:8] + pack(">H", length) + entity_state()[10:])) == [
        "vehicle_appearance"
    ]


def test_every_scrambled_pdu_has_exactly_one_outcome():
    rig, chance = Rig(KNOX), random.Random(6)
    simnet = [
        appearance(velocity=(1, 2, 3)), frames.fire(), frames.impact(target=(1, 1, 1)), frames.indirect_fire([0, 9]),
        frames.radiate([(1, 1, 1)]), frames.resupply(11, [(frames.FUEL, 5)]), frames.markers((7, (1, 2, 3), 0)),
        frames.pdu(15, bytes(16)), frames.pdu(10, frames.ident((1, 1, 1)) * 3), frames.deactivate(),
    ]  # fmt: skip
    rig.from_simnet(*map(datagram, simnet))
    dis, before = list(rig.dis_bytes), rig.tally.total()
    for _ in range(30):
        rig.from_simnet(*(datagram(scrambled(each, chance, 1)) for each in simnet))
        rig.from_dis(*(scrambled(each, chance, 12) for each in dis))
        rig.wait(0.2)
    assert rig.tally.total() - before == 30 * (len(simnet) + len(dis))
