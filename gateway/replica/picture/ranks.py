"""Which entities matter most when the line is short."""

from collections.abc import Iterable

import numpy as np

from gateway.base.arrays import Ints, Row, Table, wide
from gateway.base.kernel import helper, kernel
from gateway.replica.settings import HIGH, LOW, NORMAL, EntityRank
from gateway.wire import dis
from gateway.wire.fields import get_u16
from gateway.world.table import Entities

ANY = -1
MUNITIONS = EntityRank(HIGH, None, (2, *[None] * 6))


def rank_table(ranks: Iterable[EntityRank]) -> Table:
    """A row for each rule: the rank, the force, and the seven fields of the type."""
    rules = [(rule.rank, rule.force, *rule.entity_type) for rule in (*ranks, MUNITIONS)]
    return np.array([[ANY if field is None else field for field in rule] for rule in rules], np.int64)


@kernel
def rank_rows(entities: Entities, rules: Table, rows: Ints, ranks: Ints) -> None:
    data = entities.arena
    for place in range(len(rows)):
        start = wide(entities.rows[rows[place]]["start"])
        at = start + dis.ENTITY_TYPE_AT
        fields = (
            wide(data[start + dis.FORCE_AT]), wide(data[at]), wide(data[at + 1]), get_u16(data, at + 2),
            wide(data[at + 4]), wide(data[at + 5]), wide(data[at + 6]), wide(data[at + 7]),
        )  # fmt: skip
        ranks[place] = NORMAL
        for rule in range(len(rules)):
            matches = True
            for field in range(len(fields)):
                matches &= rules[rule, field + 1] == ANY or rules[rule, field + 1] == fields[field]
            if matches:
                ranks[place] = rules[rule, 0]
                break


@helper
def grade_of(slot: Row, pressure: int, now_ns: int) -> int:
    """How many scales coarser than the frame's an entity goes. Four scales double its steps and its threshold."""
    if slot["rank"] == HIGH or now_ns < slot["engaged_until_ns"]:
        return -8 if pressure >= 16 else -3 if pressure >= 4 else 0
    if slot["rank"] == LOW:
        return 8 if pressure >= 4 else 4 if pressure >= 1 else 0
    return 0
