import math

import pytest
from pytest import approx

from gateway.translation.draft import messages
from gateway.translation.outcomes import Untranslatable
from gateway.wire import dis1991, dis_messages
from tests.support.bridge_rig import DIS_M1, DIS_M107, FACING_EAST, entity_state
from tests.support.draft_pdus import EVERY_KIND, state


def modern(pdu):
    return dis_messages.decode(messages.DraftReader().to_modern(dis1991.decode(pdu), stamp=0))


@pytest.mark.parametrize("numbers", [(4011, 4213), (4010, 4212)], ids=["as its table", "as its example"])
def test_a_1991_tank_is_the_same_tank_today(numbers):
    tank = modern(state(*numbers))
    assert (tank["type"], tank["force"], tank["appearance"], tank["capabilities"]) == (DIS_M1, 1, 3 << 3 | 1 << 15, 2)
    assert (*tank["euler"], *tank["acceleration"], *tank["spin"]) == approx(
        (*FACING_EAST, 0, 2, 0, 0, 0, 0.1), abs=1e-5
    )
    assert [(each["part"], each["attached_to"], each["value"]) for each in tank["parts"]] == [
        (4107, 0, approx(-math.pi / 2)),
        (4429, 1, approx(math.pi / 8)),
    ]


def test_codes_and_units_that_have_changed_since_are_converted():
    shot = modern(EVERY_KIND[3])
    assert (shot["munition"], shot["rate"], shot["result"]) == (DIS_M107, 120, 1)
    assert modern(EVERY_KIND[6])["supplies"][0]["type"][0] == 6
    assert modern(EVERY_KIND[10])["repair"] == 130
    assert modern(EVERY_KIND[5])["systems"][0]["beams"][0]["function"] == 4


@pytest.mark.parametrize("kind", [2, 3, 4, *range(6, 12)])
def test_a_message_comes_back_from_modern_dis_unchanged(kind):
    assert messages.to_draft(modern(EVERY_KIND[kind])) == EVERY_KIND[kind]


def test_a_radar_comes_back_from_modern_dis():
    (before,), (after,) = (
        dis1991.decode(each)["systems"] for each in (EVERY_KIND[5], messages.to_draft(modern(EVERY_KIND[5])))
    )
    assert after == {**before, "sweep": approx(before["sweep"], abs=100)}


def test_a_state_comes_back_from_modern_dis():
    before, after = dis1991.decode(state()), dis1991.decode(messages.to_draft(modern(state())))
    assert after["orientation"] == approx(before["orientation"], abs=100)
    assert after["acceleration"] == approx(before["acceleration"], abs=1e-5)
    for name in (
        "type",
        "timestamp",
        "location",
        "velocity",
        "angular_velocity",
        "appearance",
        "marking",
        "capabilities",
    ):
        assert after[name] == before[name]
    assert [(each["attached_to"], each["parameters"][0]["type"]) for each in after["parts"]] == [(0, 4011), (1, 4213)]


def test_motion_in_body_axes_gets_a_world_velocity_and_its_centripetal_acceleration():
    circling = dis_messages.decode(entity_state(algorithm=7, velocity=(10, 0, 0), spin=(0, 0, 0.2)))
    old = dis1991.decode(messages.to_draft(circling))
    assert (*old["velocity"], *old["acceleration"]) == approx((0, 0, 10, 0, 2, 0), abs=1e-5)


@pytest.mark.parametrize("kind", [12, 13])
def test_update_thresholds_have_no_counterpart(kind):
    with pytest.raises(Untranslatable):
        modern(EVERY_KIND[kind])


@pytest.mark.parametrize("field", ["location", "velocity", "acceleration"])
def test_a_state_that_is_not_a_number_is_refused_in_both_directions(field):
    with pytest.raises(Untranslatable):
        messages.DraftReader().to_modern({**dis1991.decode(state()), field: (0, math.nan, 0)}, stamp=0)
    with pytest.raises(Untranslatable):
        messages.to_draft({**modern(state()), field: (0, math.inf, 0)})


def test_a_radar_that_would_outgrow_a_datagram_is_refused_in_both_directions():
    radar = dis1991.decode(EVERY_KIND[5])
    system = {**radar["systems"][0], "targets": [{"target": (1, 2, 3)}] * 118}
    emission = dis_messages.decode(messages.DraftReader().to_modern({**radar, "systems": [system] * 64}, stamp=0))
    with pytest.raises(Untranslatable):
        messages.to_draft(emission)
    last = {**system, "targets": system["targets"][:48]}  # 65,508 bytes, which its length field could still say
    with pytest.raises(Untranslatable):
        messages.DraftReader().to_modern({**radar, "systems": [system] * 64 + [last]}, stamp=0)
