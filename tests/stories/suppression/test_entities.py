"""What the far LAN sees of a living entity."""

import math
import random
import struct
from collections import Counter

import numpy as np
import pytest

from gateway.base.outcomes import Intake, Traffic
from tests.support import pdus
from tests.support.exercise import KNOWN, two_sites
from tests.support.pdus import (
    COUPLED,
    EQUATOR_M,
    FROZEN,
    attribute,
    bundle,
    joint,
    read_state,
    state_update,
    states,
    tank,
)
from tests.support.tracks import (
    DELAY_S,
    axes_of,
    degrees_between,
    drawn,
    errors,
    euler_of,
    every,
    level_axes,
    longest_silence_s,
    stamps_rise,
)

MANOEUVRE = {
    "velocity": (30, -4, 2),
    "euler": (2, -0.7, 0.4),
    "acceleration": (1, 0.5, -0.2),
    "spin": (0.05, -0.1, 0.2),
}


def looks(payload):
    """All of an Entity State that is neither its stamp nor motion."""
    return payload[:4], payload[8:36], payload[84:104], payload[128:144]


def crossed(*datagrams, seconds=0.4, **settings):
    exercise = two_sites(**settings)
    for datagram in datagrams:
        exercise.near.send(datagram)
        exercise.run(seconds)
    return exercise


def test_an_entity_keeps_its_id_version_and_looks():
    fields = {"force": 2, "marking": b"\xff\x1bno end!!!", "capabilities": 5, "appearance": 0x00400038}
    sent = [tank((7, 8, v), version=v, exercise=v - 4, other=b"\x09private", status=1, **fields) for v in (4, 5, 6, 7)]
    assert [looks(each) for each in crossed(*sent, seconds=0.1).far.payloads()] == [looks(each) for each in sent]


@pytest.mark.parametrize("padded", [True, False])
def test_a_bundle_is_taken_apart(padded):
    others = [pdus.start(exercise=9), pdus.receiver(1), pdus.pdu(137, 0, b"private")]
    far = crossed(bundle(others[0], tank(1), others[1], tank(2), others[2], tank(3), padded=padded)).far
    assert sorted(state.id[2] for state in states(far.heard)) == [1, 2, 3]
    assert sorted(payload for payload in far.payloads() if payload[2] != 1) == sorted(others)


def test_every_algorithm_is_shown_on_the_track_of_its_report():
    sent = [tank(algorithm, algorithm=algorithm, **MANOEUVRE) for algorithm in range(10)]
    exercise = crossed(bundle(*sent), seconds=11)
    for algorithm, report in enumerate(map(read_state, sent)):
        shown = states(exercise.far.heard, algorithm)
        assert (len(shown) == 1) == (algorithm > 1)  # one report does not show that a mover keeps to its track
        for state in shown:
            metres, degrees = errors(report, state)
            assert (state.algorithm, metres < 0.03, degrees < 0.12) == (algorithm, True, True)
            later_s = pdus.seconds_between(report.stamp, state.stamp) + 1
            assert math.dist(drawn(state, 1)[0], drawn(report, later_s)[0]) < 0.1


def test_a_frozen_entity_stays_put_and_keeps_its_velocity():
    exercise = two_sites(near_lan=KNOWN)
    exercise.near.send(tank(1, speed_mps=10, appearance=FROZEN))
    exercise.run(10)
    shown = states(exercise.far.heard)
    assert len(shown) >= 3
    assert stamps_rise(shown)
    for state in shown:
        assert state.location == pytest.approx((EQUATOR_M, 0, 10), abs=0.02)
        assert state.velocity == pytest.approx((0, 10, 0), abs=0.02)


@pytest.mark.parametrize("count", [0, 1, 13, 255])
def test_thirty_two_moving_parts_are_quantised_and_all_other_records_cross_exactly(count):
    chance = random.Random(count)
    kinds = (
        lambda place: joint(chance.uniform(-3, 3), 4107 + 32 * place, change=7, attached_to=place),
        pdus.attached_part,
        lambda place: bytes([chance.randrange(2, 256)]) + chance.randbytes(15),
    )
    records = [kinds[place % 3](place) for place in range(count)]
    (shown,) = states(crossed(tank(1, records=records)).far.heard)
    assert shown.joints == pytest.approx(read_state(tank(1, records=records)).joints, abs=math.radians(0.1))
    for place, (record, original) in enumerate(zip(shown.records, records, strict=True)):
        is_quantised = place % 3 == 0 and place < 96
        assert record[2:8] == original[2:8] if is_quantised else record == original


def test_a_moving_part_that_is_not_a_number_crosses_exactly():
    records = joint(math.nan, change=3), joint(1e30, 4429), joint(1.0, 4108)
    (shown,) = states(crossed(tank(1, records=records)).far.heard)
    assert (shown.records[:2], shown.joints[2]) == (records[:2], pytest.approx(1, abs=0.002))


def test_a_turret_is_followed_through_the_half_turn_and_its_change_is_flagged():
    angles = [3.0, 3.14, -3.14, -3.0, 0.0]
    shown = states(
        crossed(*(tank(1, step / 10, records=[joint(a)]) for step, a in enumerate(angles)), seconds=0.1).far.heard
    )
    assert [state.joints[0] for state in shown] == pytest.approx(angles, abs=0.002)
    assert len({state.records[0][1] for state in shown}) == len(angles)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_value_is_never_shown_with_another_parts_meaning(seed):
    values = {4107: 1.0, 4429: -0.25, 4139: 2.0}
    orders = [(4107, 4429), (4429, 4107), (4139,), (4429, 4139, 4107)]
    exercise = two_sites(loss="20%", jitter="40ms", seed=seed)

    def report(time_s):
        order = orders[round(time_s * 5) % 4]
        return tank(1, time_s, records=[joint(values[kind], kind) for kind in order]), pdus.fire(1)

    exercise.near.play(every(0.2, 8, report))
    exercise.run(12)
    shown = states(exercise.far.heard)
    assert len(shown[-1].records) == 3
    assert not any(state.is_deactivated for state in shown)
    for state in shown:
        assert state.joints == pytest.approx([values[int.from_bytes(each[4:8])] for each in state.records], abs=0.01)


def test_an_update_is_shown_as_a_full_state():
    first = tank(1, marking=b"A11", records=[joint(0.5), pdus.attached_part(896), joint(0.1, 4429)])
    update = state_update(1, 0.4, (EQUATOR_M, 5, 6), appearance=8, records=[joint(0.2, 4429), joint(2, 4108)])
    last = states(crossed(first, update).far.heard)[-1]
    assert (last.marking, last.appearance, last.records[1]) == (b"A11", 8, pdus.attached_part(896))
    assert last.location == pytest.approx((EQUATOR_M, 5, 6), abs=0.02)
    assert last.joints == pytest.approx([0.5, 0.2, 2], abs=0.002)


def test_an_update_with_its_own_attributes_stays_coupled_to_them():
    coupled = bundle(state_update(1, 0.4, (EQUATOR_M, 5, 6), status=COUPLED), attribute(1))
    exercise = crossed(tank(1), coupled, seconds=5)
    assert coupled in exercise.far.payloads()
    assert states(exercise.far.heard)[-1].location == pytest.approx((EQUATOR_M, 5, 6), abs=0.02)


def local_euler(local):
    return struct.pack(">B2x3f", 1, *euler_of(local))


def local_quaternion(local):
    w = math.sqrt(1 + np.trace(local)) / 2
    axis = np.array([local[2, 1] - local[1, 2], local[0, 2] - local[2, 0], local[1, 0] - local[0, 1]]) / (4 * w)
    return struct.pack(">BH3f", 2, min(65535, int(w * 65536)), *axis)


@pytest.mark.parametrize("repeat", [local_euler, local_quaternion])
@pytest.mark.parametrize("by_update", [False, True])
def test_a_local_attitude_in_the_other_parameters_follows_the_entity(repeat, by_update):
    level = level_axes(0, 0)

    def report(step):
        local = axes_of((0.5 * step, 0.1, -0.2))
        if by_update and step:
            return state_update(1, 0.4 * step, (EQUATOR_M, 0, 10), euler=euler_of(level @ local))
        return tank(1, 0.4 * step, euler=euler_of(level @ local), other=repeat(local))

    shown = states(crossed(*map(report, range(4))).far.heard)
    assert len(shown) >= 4
    for state in shown:
        layout = ">BH3f"
        expected = struct.unpack(layout, repeat(level.T @ axes_of(state.euler)))
        assert struct.unpack(layout, state.other) == pytest.approx(expected, abs=1e-3, rel=1e-4)


def test_a_local_attitude_that_disagrees_crosses_exactly():
    other = struct.pack(">B2x3f", 1, 1, 0.5, 0.25)
    assert states(crossed(tank(1, other=other)).far.heard)[0].other == other


def with_length(payload, length):
    return payload[:8] + length.to_bytes(2) + payload[10:]


UNMODELLABLE = [
    *(tank(1, **{field: (0, value, 0)}) for field in MANOEUVRE for value in (math.nan, math.inf, 1e30)),
    *(tank(1, location=place) for place in [(math.nan, 0, 0), (4.2e8, 0, 0), (1e300,) * 3]),
    *(with_length(tank(1), length) for length in (11, 12, 143, 145, 65535)),
    *(tank(1, version=version) for version in (0, 3, 8)),
    tank(1, algorithm=10),
    tank(1)[:100],
    tank(1, records=[joint(1)])[:-16],
    with_length(tank(1, records=[joint(1)]), 144),
    with_length(tank(1) + joint(1), 160),
    bundle(tank(1, status=COUPLED), attribute(1))[:-5],
    state_update(99, 0, (EQUATOR_M, 0, 0)),
    b"\x07",
    b"",
    bytes(65_507),
]


def test_what_cannot_be_modelled_crosses_unchanged():
    assert crossed(*UNMODELLABLE, seconds=0.1).far.payloads() == UNMODELLABLE


def test_heartbeats_do_not_contradict_state_that_crosses_unchanged():
    in_orbit = tank(1, 1, location=(4.2e8, 0, 0))
    exercise = crossed(tank(1), in_orbit)
    exercise.run(15)
    assert exercise.far.payloads()[1:] == [in_orbit]


def wander(time_s):
    """A weaving drive with a sweeping turret, which no algorithm predicts."""
    return pdus.entity_state(
        1,
        time_s,
        (EQUATOR_M, 10 * time_s, 8 * math.sin(time_s / 2)),
        (0, 10, 4 * math.cos(time_s / 2)),
        euler=(1.5, 0.4 * math.cos(time_s / 2), 0.1 * math.sin(time_s)),
        records=[joint(math.sin(time_s))],
    )


def follow_wanderer(**peer):
    """The worst error in metres and degrees just after each report has had time to cross, and the updates sent."""
    exercise = two_sites(peer=peer)
    exercise.near.play(every(0.25, 15, wander))
    exercise.run(15)
    shown, worst = states(exercise.far.heard), np.zeros(2)
    for report in states(every(0.25, 15, wander)):
        latest = [state for state in shown if state.time_s < report.time_s + 0.2][-1]
        location, axes = drawn(latest, pdus.seconds_between(latest.stamp, report.stamp))
        degrees = max(
            degrees_between(axes, axes_of(report.euler)), math.degrees(abs(latest.joints[0] - report.joints[0]))
        )
        worst = np.maximum(worst, (math.dist(location, report.location), degrees))
    return *worst, exercise.near.peer().picture.updates


def test_given_room_each_report_is_met_within_2_cm_and_a_tenth_of_a_degree():
    metres, degrees, _ = follow_wanderer()
    assert metres <= 0.02
    assert degrees <= 0.1


def test_an_operator_can_ask_for_a_finer_picture():
    metres, degrees, _ = follow_wanderer(tolerance="3mm", angle_tolerance="0.02deg")
    assert metres <= 0.003
    assert degrees <= 0.02


def test_an_operator_can_ask_for_a_cheaper_picture():
    metres, degrees, updates = follow_wanderer(tolerance="3m", angle_tolerance="10deg")
    assert 0.02 < metres <= 3
    assert degrees <= 10
    assert updates < 50


@pytest.mark.parametrize(
    "fields",
    [
        {"records": [joint(0.3), joint(0, 4429)]},
        {"algorithm": 4, "acceleration": (0.0004, 0, 0)},
        {"algorithm": 1, "acceleration": (0, 0, 9.8), "spin": (0, 0, 1)},
        {"stamp": 0},
    ],
    ids=["turret", "noisy", "static", "unstamped"],
)
def test_a_parked_entity_costs_nothing(fields):
    exercise = two_sites(rate="56kbit")
    exercise.near.play(every(5, 60, lambda time_s: tank(1, time_s, **fields)))
    exercise.run(15)
    before = exercise.near.peer().sent_bytes[Traffic.STATE]
    exercise.run(45)
    assert exercise.near.peer().sent_bytes[Traffic.STATE] - before <= (60 if fields.get("algorithm") == 4 else 0)
    assert longest_silence_s(states(exercise.far.heard), 60) <= 5.05


def test_an_entity_that_pulls_away_from_rest_is_sent_once():
    exercise = crossed(tank(1, algorithm=5, acceleration=(0, 2, 0)), seconds=2)
    assert exercise.near.peer().picture.updates == 1


def test_an_entity_that_moves_as_predicted_costs_next_to_nothing():
    exercise = two_sites(rate="56kbit")
    exercise.near.play(every(0.2, 60, lambda time_s: tank(1, time_s, speed_mps=13.7)))
    exercise.run(60)
    assert exercise.near.peer().picture.updates <= 3
    for state in states(exercise.far.heard):
        assert state.location[1] == pytest.approx(13.7 * (state.time_s - DELAY_S), abs=0.05)


def test_a_circling_entity_in_body_axes_is_not_taken_for_one_that_is_off_the_clock():
    def circle(time_s):
        place = EQUATOR_M + 20 * math.sin(time_s), 20 - 20 * math.cos(time_s), 0
        return pdus.entity_state(1, time_s, place, (20, 0, 0), euler=(time_s, 0, 0), spin=(0, 0, 1), algorithm=7)

    exercise = two_sites()
    exercise.near.play(every(5, 30, circle))
    exercise.run(30)
    assert not exercise.near.said("re-timing")


def test_heartbeats_are_spread_out_within_5_s_and_with_rising_stamps():
    exercise = two_sites(near_lan=KNOWN)
    exercise.near.play(every(5, 25, lambda time_s: [tank(number, time_s) for number in range(300)]))
    exercise.run(25)
    for number in range(0, 300, 7):
        shown = states(exercise.far.heard, number)
        assert longest_silence_s(shown, 25) <= 5
        assert stamps_rise(shown)
    assert max(Counter(time_ns // 250_000_000 for time_ns, _ in exercise.far.heard if time_ns > 5e9).values()) < 40


@pytest.mark.parametrize("padded", [True, False])
def test_coupled_attributes_cross_on_change_and_follow_every_state(padded):
    noise = random.Random(1).randbytes(3000)

    def attributes(time_s):
        return [
            attribute(1, noise[:1001], time_s=time_s),
            attribute(1, noise[1001:] if time_s < 10 else b"new", time_s=time_s),
        ]

    exercise = two_sites()
    exercise.near.play(
        every(1, 20, lambda t: bundle(tank(1, t, aside_m=t, status=COUPLED), *attributes(t), padded=padded))
    )
    exercise.run(20)
    assert exercise.near.peer().sent_bytes[Traffic.STATE] < 5000
    assert len(exercise.far.heard) >= 20
    for state in states(exercise.far.heard):
        _, *coupled = pdus.split(state.payload)
        assert list(map(pdus.unstamped, coupled)) == list(map(pdus.unstamped, attributes(state.time_s - DELAY_S)))
        assert {pdus.stamp_of(each) for each in coupled} == {state.stamp}


def test_a_report_that_was_overtaken_on_the_lan_is_counted_and_ignored():
    exercise = crossed(tank(1, 10.2, aside_m=5), tank(1, 10.1), seconds=0.2)
    assert [round(state.location[2]) for state in states(exercise.far.heard)] == [15]
    assert exercise.near.snapshot().lans[0].intake[Intake.STALE] == 1
