"""Who is grouped with whom, and in cells of what size."""

import math
import random

import pytest

from gateway.interest.aggregation import aggregator
from gateway.interest.aggregation.summary import MAX_GROUPS
from gateway.interest.aggregation.tree import CROWD
from gateway.world.geodesy import to_geocentric
from tests.interest.aggregation.rig import Rig, at
from tests.support.pdus import DESTROYED, TANK

SOLDIER, JET, SHELL = (3, 1, 225, 1, 32, 1, 0), (1, 2, 225, 1, 3, 3, 0), (2, 1, 225, 2, 1, 0, 0)


def scatter(rig: Rig, count: int, east_km: tuple[float, float], north_km: tuple[float, float], first: int = 1) -> None:
    rng = random.Random(first)
    rig.hear(rig.state(first + n, at(rng.uniform(*east_km), rng.uniform(*north_km))) for n in range(count))


def test_a_summary_gives_the_count_by_type_the_centroid_and_the_spread():
    rig = Rig()
    rig.hear(rig.state(n, at(40 + n), entity_type=SOLDIER if n == 5 else TANK) for n in range(1, 6))
    rig.run(1)
    [group], [summary] = rig.standing, rig.aggregate_receiver.summaries.values()
    assert group.members == {TANK: 4, SOLDIER: 1}
    assert math.dist(group.centre, at(43)) < 20
    assert group.dimensions == pytest.approx((4000,) * 3, rel=0.04)
    assert (summary.mean_m, summary.deviation_m) == pytest.approx((1200, 748), abs=40)


def test_forces_domains_munitions_and_wrecks_are_apart():
    rig = Rig()
    kinds = [{}, {}, {"force": 2}, {"entity_type": JET}, {"entity_type": SHELL}, {"appearance": DESTROYED}]
    rig.hear(rig.state(n, at(40), **fields) for n, fields in enumerate(kinds, 1))
    rig.run(1)
    assert rig.roll_call() == [
        ("Friendly air", 1),
        ("Friendly land", 2),
        ("Friendly land wrecks", 1),
        ("Friendly munitions", 1),
        ("Opposing land", 1),
    ]


def test_a_tank_that_is_destroyed_moves_to_the_wrecks():
    rig = Rig()
    scatter(rig, 3, (40, 41), (1, 2))
    rig.run(2)
    rig.put(2, at(40), appearance=DESTROYED)
    rig.run(2)
    assert sorted((each.count, each.appearances) for each in rig.standing) == [(1, [DESTROYED]), (2, [])]


def test_a_member_that_changes_type_is_recounted():
    rig = Rig()
    scatter(rig, 3, (40, 41), (1, 2))
    rig.run(2)
    rig.put(2, at(40), entity_type=SOLDIER)
    rig.run(2)
    assert [each.members for each in rig.standing] == [{TANK: 2, SOLDIER: 1}]


def test_groups_never_mix_exercises_or_channels_and_keep_their_members_version():
    rig = Rig()
    rig.hear([rig.state(1, at(40)), rig.state(2, at(40), exercise=9, version=6)])
    rig.hear([rig.state(3, at(40))], channel=1)
    rig.run(1)
    shown = [(m.channel, a.exercise, a.version, a.count) for m, a in zip(rig.messages, rig.heard, strict=True)]
    assert sorted(shown) == [(0, 1, 7, 1), (0, 9, 6, 1), (1, 1, 7, 1)]


def test_cells_grow_with_distance():
    rig = Rig()
    scatter(rig, 2000, (15, 500), (1, 2))
    rig.run(5)
    assert rig.headcount == 2000
    assert all(each.dimensions[0] < 0.7 * each.centre[1] for each in rig.standing)
    assert max(each.dimensions[0] for each in rig.standing) > 100e3


def test_overload_coarsens_the_cells_and_relief_restores_them_with_nobody_miscounted():
    rig, groups = Rig(), []
    scatter(rig, 1000, (20, 120), (-50, 50))
    rig.run(5)
    for rig.coarseness in 0, 2, 0:
        for _ in range(60):
            rig.run(0.2)
            assert rig.headcount == 1000
        groups.append(len(rig.standing))
    assert groups[0] == groups[2] > 3 * groups[1]


def test_a_brief_change_of_view_or_load_changes_no_group():
    rig = Rig()
    scatter(rig, 200, (100, 160), (1, 60))
    rig.run(5)
    rig.payloads.clear()
    for rig.viewer, rig.coarseness, seconds in (at(95), 0, 1), (at(0), 0, 3), (at(0), 3, 4), (at(0), 0, 10):
        rig.run(seconds)
    assert rig.payloads == []


def test_a_viewer_that_stays_close_splits_the_cells():
    rig = Rig()
    scatter(rig, 200, (100, 160), (1, 60))
    rig.run(5)
    before, rig.viewer = len(rig.standing), at(90)
    rig.run(10)
    assert len(rig.standing) > 4 * before
    assert (rig.headcount, rig.outside()) == (200, 0)


def test_a_sentry_who_paces_across_a_cell_border_stays_in_one_group():
    rig = Rig()
    for second in range(20):
        rig.put(1, at(40, 0.1 if second % 2 else -0.1))
        rig.run(1)
    assert len({each.id for each in rig.heard}) == 1


def test_a_group_that_empties_ends_once_and_has_the_same_id_if_it_soon_fills_again():
    rig = Rig()
    rig.put(1, at(40))
    rig.run(1)
    rig.aggregator.leave(rig.rows(1))
    rig.run(12)
    rig.put(2, at(-40))
    rig.aggregator.join(rig.now_ns, rig.rows(1))
    rig.run(1)
    assert [each.count for each in rig.heard if each.id == rig.heard[0].id] == [1, 0, 1]


@pytest.mark.parametrize(("latitude", "longitude"), [(90, 0), (-90, 0), (0, 180), (65, -180)])
def test_the_poles_and_the_date_line_are_like_anywhere_else(latitude, longitude):
    def place(north: float, east: float) -> tuple[float, float, float]:
        return to_geocentric(math.radians(latitude + north), math.radians(longitude + east), 0)

    rig, rng = Rig(viewer=place(-0.5, 0)), random.Random(1)
    spread = 180 if abs(latitude) == 90 else 0.05
    rig.hear(rig.state(n, place(rng.uniform(-0.05, 0.05), rng.uniform(-spread, spread))) for n in range(1, 201))
    rig.run(4)
    assert (rig.headcount, rig.outside()) == (200, 0)
    assert len(rig.standing) <= 8
    assert all(math.dist(each.centre, place(0, 0)) < 6e3 and each.dimensions[0] < 20e3 for each in rig.standing)


def test_a_crowd_is_split_however_far_away_it_is():
    rig = Rig()
    scatter(rig, 2 * CROWD, (530, 600), (1, 60))
    rig.run(8)
    assert rig.headcount == 2 * CROWD
    assert max(each.count for each in rig.standing) <= CROWD


def test_too_many_types_for_one_pdu_keep_their_kind_and_domain():
    rig = Rig()
    rig.hear(rig.state(n, at(40), entity_type=TANK if n < 50 else (1, 1, n, 9, 0, 0, 0)) for n in range(1, 2001))
    rig.run(1)
    [group] = rig.standing
    assert (group.count, group.members[TANK]) == (2000, 49)
    assert group.members[1, 1, 0, 0, 0, 0, 0] > 1000


def test_cells_coarsen_by_themselves_when_there_are_too_many_groups(monkeypatch):
    monkeypatch.setattr(aggregator, "MANY_GROUPS", 20)
    rig = Rig()
    scatter(rig, 500, (20, 120), (-50, 50))
    rig.run(3)
    assert len(rig.standing) > 20
    rig.run(25)
    assert len(rig.standing) <= 20
    assert rig.headcount == 500


def test_rows_that_find_the_table_of_groups_full_are_counted_once_there_is_room():
    rig, count = Rig(), MAX_GROUPS // 2
    rig.bytes_a_tick = 0
    rig.hear(rig.state(1 + n, at(40), force=n % 256, entity_type=(1, n // 256, 0, 0, 0, 0, 0)) for n in range(count))
    waiting = rig.aggregator.uncounted
    assert waiting == count - rig.aggregator.members > 0
    rig.aggregator.leave(rig.rows(*range(1, count - 9)))
    rig.bytes_a_tick = 10_000
    rig.run(30)
    assert (rig.aggregator.uncounted, rig.headcount) == (0, 10)
