"""Calls each kernel of aggregation once, with the types that it always gets, so that it is compiled or loaded."""

import numpy as np

from gateway.interest.aggregation import members, survey, units, upkeep
from gateway.interest.aggregation.order_of_battle import OrderOfBattle
from gateway.interest.aggregation.tree import new_tree
from gateway.world.table import Entities
from gateway.world.world import World


def prepare(entities: Entities) -> None:
    tree, tables = new_tree(), OrderOfBattle(World()).tables
    none, distances = np.zeros(0, np.int64), np.zeros(0, np.float32)
    units.post(tables, 0, 0, none, 0, 0)
    members.join(entities, tree, tables, distances, none, 0)
    members.leave(tree, none)
    members.rehome(entities, tree, tables, distances, 1, none, 0)
    survey.survey(entities, tree, tables, distances, 1, 0)
    survey.patrol(entities, tree, tables, distances, 0, 0)
    survey.enclose(tree, 1, 0)
    upkeep.tend(tree, 0)
    upkeep.rank(tree, distances, 0)
