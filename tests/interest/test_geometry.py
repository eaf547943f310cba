"""Zones and areas, against brute force."""

import numpy as np
import pytest

from gateway.interest import zones
from gateway.interest.areas import new_areas, tags_at
from gateway.interest.settings import AreaShape, Subscription
from gateway.interest.subscription import MAX_STALE_ZONES, StatedInterest, SubscriptionReceiver, SubscriptionSender
from tests.support.watching import on_globe


@pytest.mark.parametrize("count", [1, 2, 3, 2000])
def test_the_tree_of_zones_finds_what_a_search_of_all_would(count):
    chance = np.random.default_rng(count)
    centres, reaches = chance.integers(-3e5, 3e5, (count, 3)), chance.choice([2000, 15_000, 40_000], (count, 3))
    tree = zones.new_tree([zones.ZONE.pack(*a, *b, 100) for a, b in zip(centres, reaches, strict=True)], 2.0)
    for place in chance.uniform(-4e5, 4e5, (300, 3)):
        for kind in zones.NEAR, zones.FAR, zones.EMITTERS:
            true_m = (np.linalg.norm(centres - place, axis=1) - reaches[:, kind] - 200).min()
            found_m = zones.gap_at(tree, *place, kind)
            assert found_m <= 0 if true_m <= 0 else true_m - 1e-3 <= found_m <= true_m / 0.98


HORSESHOE = (0, 0), (0, 3), (3, 3), (3, 2), (1, 2), (1, 1), (3, 1), (3, 0)
SHAPES = {
    "concave": (AreaShape(HORSESHOE), [(2, 0.5), (2, 2.5), (0.5, 1.5)], [(2, 1.5), (-0.01, 1), (-0.5, -178.5)]),
    "clockwise": (AreaShape(HORSESHOE[::-1]), [(2, 0.5), (0.5, 1.5)], [(2, 1.5)]),
    "closed": (AreaShape((*HORSESHOE, (0, 0))), [(2, 0.5)], [(2, 1.5)]),
    "date line": (AreaShape(((5, 179), (5, -179), (7, -179), (7, 179))), [(6, 180), (6, -179.1)], [(6, 0), (6, 178.9)]),
    "round the pole": (AreaShape(((80, 0), (80, 120), (80, 240))),
[(90, 0), (86, 60), (81, -120)], [(83, 60), (-90, 0)],),
    "circle at the pole": (AreaShape(((-90, 0),), 100e3), [(-90, 0), (-89.15, 77)], [(-89.05, -100), (90, 0)]),
    "circle on the date line": (AreaShape(((45, 180),), 1000), [(45.008, 180), (45, -179.99)], [(45.01, 180), (45, 0)]),
}  # fmt: skip


@pytest.mark.parametrize("shape", SHAPES)
def test_an_area_holds_what_is_inside_it(shape):
    area, inside, outside = SHAPES[shape]
    areas = new_areas([area])
    assert [point for point in inside + outside if tags_at(areas, *on_globe(*point))] == inside


def test_a_line_that_cannot_keep_up_with_the_viewers_does_not_pile_up_zones_at_the_peer():
    subscription_sender, subscription_receiver = SubscriptionSender(), SubscriptionReceiver(Subscription())
    for second in range(40):
        subscription_sender.state(
            StatedInterest(Subscription(), frozenset(zones.ZONE.pack(second, n, 0, 1, 1, 1, 1) for n in range(1000)))
        )
        for _ in range(20):
            note = subscription_sender.next_note()
            subscription_receiver.take(note[0], note[1:])
    assert 0 < len(subscription_receiver.zones) <= MAX_STALE_ZONES + 1000
