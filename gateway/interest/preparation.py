"""Calls each of this package's kernels once, so that it is compiled or loaded before traffic comes."""

import numpy as np

from gateway.interest import cap, detail, grid, zones
from gateway.interest.aggregation import preparation as aggregation
from gateway.interest.areas import new_areas, tags_at
from gateway.interest.lore import Lore
from gateway.interest.rules import Rules
from gateway.world.world import World


def prepare(world: World) -> None:
    entities, none, areas = world.entities, np.zeros(0, np.int64), new_areas(())
    tree, ruling = zones.new_tree([bytes(zones.ZONE.size)], 0), (rules := Rules(world, Lore(), ())).ruling
    rules.permitted(none, 0)
    zones.gap_at(tree, 0.0, 0.0, 0.0, zones.NEAR)
    tags_at(areas, 0.0, 0.0, 0.0)
    grid.find_cells(entities, none, none, 0, none)
    detail.judge(entities, detail.new_needs(entities.offstage, tree, areas), ruling, none, False, 0)
    detail.bar(entities, ruling, entities.offstage, none, False, 0)
    cap.measure(entities, tree, areas, none, 0, np.zeros(0))
    aggregation.prepare(entities)
