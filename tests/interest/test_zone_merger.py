"""A hub tells each peer of few zones, which cover all those that it was told of."""

import numpy as np

from gateway.interest import zones
from gateway.interest.settings import Subscription
from gateway.interest.subscription import StatedInterest, united
from gateway.interest.zone_merger import MAX_PASSED_ZONES, ZoneMerger, merged
from gateway.interest.zones import ZONE


def scattered(count, seed=1, ranges_m=(3000, 6000, 23_000)):
    """Over a square of 70 km."""
    places = np.random.default_rng(seed).integers(-35_000, 35_000, (count, 2)).tolist()
    return frozenset(ZONE.pack(6_378_137, *place, *ranges_m, 16) for place in places)


def told(merger, *sets):
    return united(merger.fit("spoke", [StatedInterest(Subscription(is_choosy=True), each) for each in sets])).zones


def test_the_zones_of_two_hundred_sites_become_few_that_reach_as_far():
    sets = [scattered(800, seed) for seed in range(8)]
    few = told(ZoneMerger(), *sets)
    assert MAX_PASSED_ZONES / 8 < len(few) <= MAX_PASSED_ZONES
    centres = np.array([ZONE.unpack(zone)[:3] for zone in sets[0]])
    fields = np.array([ZONE.unpack(zone) for zone in few])
    distances_m = np.linalg.norm(centres[:, None] - fields[:, :3], axis=2)
    spare_m = fields[:, 3:6] - distances_m[:, :, None] - (3000, 6000, 23_000)
    assert (spare_m.min(axis=2).max(axis=1) >= 0).all() and fields[:, 4].max() < 10_000


def test_zones_are_merged_only_above_the_limit_and_until_they_are_well_below_it():
    merger = ZoneMerger()
    counts = MAX_PASSED_ZONES, MAX_PASSED_ZONES + 1, MAX_PASSED_ZONES, MAX_PASSED_ZONES // 2
    assert [told(merger, each) == each for each in map(scattered, counts)] == [True, False, False, True]


def test_bystanders_do_not_become_viewers():
    both = merged(scattered(1) | scattered(1, ranges_m=(1000, 0, 0)), 4096)
    assert sorted(map(zones.is_of_bystanders, both)) == [False, True]


def test_the_largest_numbers_that_a_peer_can_state_still_fit_a_zone():
    extremes = frozenset(ZONE.pack(at, at, at, *[2**32 - 1] * 4) for at in (-(2**31), 2**31 - 1))
    assert [ZONE.unpack(zone)[3:] for zone in merged(extremes, 2**24)] == [(2**32 - 1,) * 4] * 2
