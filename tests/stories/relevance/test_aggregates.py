"""Aggregates between two gateways: the far site has one tank, and the near site has all the rest."""

import math
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pytest

from gateway.base.clock import SECOND
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.wire.capture import CaptureWriter
from gateway.world.geodesy import to_geocentric
from tests.support import needs, pdus
from tests.support.aggregates import aggregates, standing, unit_report
from tests.support.exercise import TwoSites, dial, site_config

INTEREST = {"near": "5km", "far": "15km", "beyond": "aggregate"}
VIEWER, SOLDIER, JET = (2, 1, 1), (3, 1, 225, 1, 32, 1, 0), (1, 2, 225, 1, 3, 3, 0)


def at(east_km: float, north_km: float = 1) -> tuple[float, float, float]:
    return pdus.EQUATOR_M, 1000 * east_km, 1000 * north_km


def reports(state_at: Callable[[float], bytes], seconds: int = 999) -> Iterator[tuple[int, bytes]]:
    return ((second * SECOND, state_at(second)) for second in range(0, seconds, 4))


def parked(entity: pdus.Entity, location: Sequence[float], seconds: int = 999, **fields: Any):
    return reports(lambda time_s: pdus.entity_state(entity, time_s, location, **fields), seconds)


def watched(viewer: Sequence[float] = at(0), loss: float = 0, **near_site: Any) -> TwoSites:
    configs = (
        site_config("near", [{"name": "far", "rate": "56kbit", **dial(1)}], site=near_site),
        site_config("far", [{"name": "near", "rate": "56kbit"}], interest=INTEREST),
    )
    exercise = TwoSites(1, configs, (Clock(1000 * SECOND), Clock(20_000 * SECOND)), LineSettings(56e3, 0.05, 0, loss))
    exercise.begin()
    exercise.far.play(parked(VIEWER, viewer))
    return exercise


def roll_call(exercise: TwoSites) -> list[tuple[str, int]]:
    return sorted((each.marking, each.count) for each in standing(aggregates(exercise.far.heard)))


def sightings(exercise: TwoSites) -> list[tuple[int, int]]:
    """How many are shown and how many counted on the far LAN, at each change. One pass's output is one moment."""
    shown, counted, moments = {}, {}, {}
    for time_ns, payload in exercise.far.heard:
        for state in pdus.states([(time_ns, payload)]):
            shown[state.id] = not state.is_deactivated
        for group in aggregates([(time_ns, payload)]):
            counted[group.id] = group.count
        moments[time_ns] = sum(shown.values()), sum(counted.values())
    pairs = list(moments.values())
    return [pair for index, pair in enumerate(pairs) if not index or pair != pairs[index - 1]]


@pytest.mark.parametrize("loss", [0, 0.1])
def test_a_jet_crosses_from_beyond_to_near_and_out_with_no_gap_and_no_double_count(loss):
    exercise = watched(loss=loss)
    flight = reports(lambda t: pdus.entity_state(1, t, at(-30 + 0.6 * t), (0, 600, 0), entity_type=JET))
    exercise.near.play(flight, after_s=2)
    exercise.run(seconds=105)
    # On a lossy line, its first state may need a resending of its own.
    assert [each for each in sightings(exercise) if any(each) or not loss] == [(0, 1), (1, 0), (0, 1)]
    groups = aggregates(exercise.far.heard)
    for time_s in range(4, 105):
        assert all(each.holds(at(-30 + 0.6 * (time_s - 2)), time_s) for each in standing(groups, time_s))


def test_the_far_lan_gets_members_by_type_with_wrecks_apart_and_tshark_reads_them(tmp_path):
    exercise = watched()
    crews = [{}, {}, {"entity_type": SOLDIER}, {"appearance": pdus.DESTROYED}]
    for number, fields in enumerate(crews, 1):
        exercise.near.play(parked(number, at(40 + number), force=2, **fields), after_s=1)
    exercise.run(seconds=4)
    wrecks, living = sorted(standing(aggregates(exercise.far.heard)), key=lambda each: each.count)
    assert (living.members, wrecks.members) == ({pdus.TANK: 2, SOLDIER: 1}, {pdus.TANK: 1})
    assert pdus.states(exercise.far.heard) == []

    with CaptureWriter(tmp_path / "far.pcap") as writer:
        for time_ns, payload in exercise.far.heard:
            writer.write(time_ns, payload, source=("192.0.2.1", 3000), destination=("192.0.2.255", 3000))
    names = "aggregate_id__aggregate", "force_id", "aggregate.center_of_mass_y", "aggregate.dimensions_x"
    command = [needs.program("tshark"), "-n", "-r", tmp_path / "far.pcap", "-Tfields", *(f"-edis.{n}" for n in names)]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    read = {int(number): tuple(map(float, rest)) for number, *rest in map(bytes.split, lines)}
    assert read[living.id[2]] == pytest.approx((2, 42_000, 2000), abs=100)
    assert read[wrecks.id[2]] == pytest.approx((2, 44_000, 0), abs=100)


@pytest.mark.parametrize(
    ("viewer", "others"), [((89.7, 0), (89.9, 180)), ((-90, 0), (-89.7, 9)), ((0, 179.9), (0, -179.8))]
)
def test_entities_across_a_pole_or_the_date_line_are_counted_where_they_are(viewer, others):
    viewer, others = (to_geocentric(*map(math.radians, place), 0) for place in (viewer, others))
    exercise = watched(viewer)
    exercise.near.play(parked(1, others), after_s=1)
    exercise.near.play(parked(2, viewer), after_s=1)
    exercise.run(seconds=4)
    [group] = standing(aggregates(exercise.far.heard))
    assert (group.holds(others, 4), sightings(exercise)[-1]) == (True, (1, 1))
    assert group.dimensions[0] < 100


def test_units_come_from_the_sending_sites_file_and_from_its_simulators(tmp_path):
    (tmp_path / "units.toml").write_text('[[unit]]\nname = "Scouts"\nids = "1:1:1-2"\n')
    exercise = watched(order_of_battle=str(tmp_path / "units.toml"))
    for number in range(1, 7):
        exercise.near.play(parked(number, at(40)), after_s=1)
    exercise.near.send(unit_report((1, 1, 100), b"Guns", [3, 4, 5]), after_s=3)
    exercise.run(seconds=7)
    exercise.far.heard[:] = [each for each in exercise.far.heard if each[1][12:16] != bytes((0, 1, 0, 1))]
    assert roll_call(exercise) == [("Friendly land", 1), ("Guns", 3), ("Scouts", 2)]


def test_a_group_whose_members_fall_silent_is_sent_once_with_none():
    exercise = watched()
    exercise.near.play(parked(1, at(40), seconds=15), after_s=1)
    exercise.run(seconds=55)
    counts = [each.count for each in aggregates(exercise.far.heard)]
    assert counts == [1] * (len(counts) - 1) + [0] != [0]


def test_groups_outlast_an_outage_and_a_restart_without_being_counted_twice():
    exercise = watched()
    for number in 1, 2, 3:
        exercise.near.play(parked(number, at(40 * number)), after_s=1)
    exercise.cut(seconds=75, after_s=5)
    for seconds, groups in (50, 3), (25, 0), (30, 3):
        exercise.run(seconds)
        assert len(roll_call(exercise)) == groups
    exercise.near.restart()
    exercise.run(seconds=20)
    assert sightings(exercise)[-1] == max(sightings(exercise)) == (0, 3)
