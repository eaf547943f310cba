"""Which entities matter most when the line is short."""

import numpy as np

from gateway.base.arrays import Ints, Row
from gateway.base.kernel import helper
from gateway.base.selector import Selector
from gateway.replica.settings import HIGH, LOW, NORMAL, EntityRank
from gateway.world import query
from gateway.world.world import World

MUNITIONS = EntityRank(HIGH, Selector(entity_types=((2,),)))


def ranks_of(world: World, rows: Ints, priorities: tuple[EntityRank, ...]) -> Ints:
    """The first priority that matches decides. Munitions rank high unless one says otherwise."""
    priorities = (*priorities, MUNITIONS)
    ranks = np.array([*(each.rank for each in priorities), NORMAL], np.int64)
    return ranks[query.first_fits(world, rows, [each.selector for each in priorities])]


@helper
def grade_of(slot: Row, pressure: int, now_ns: int) -> int:
    """How many scales coarser than the frame's an entity goes. Four scales double its steps and its threshold."""
    if slot["rank"] == HIGH or now_ns < slot["engaged_until_ns"]:
        return -8 if pressure >= 16 else -3 if pressure >= 4 else 0
    if slot["rank"] == LOW:
        return 8 if pressure >= 4 else 4 if pressure >= 1 else 0
    return 0
