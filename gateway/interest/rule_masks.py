"""The rules as they bear on entities, in tables for kernels."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Table, layout, wide
from gateway.base.kernel import example, helper, kernel
from gateway.interest.areas import Areas, new_areas, tags_of
from gateway.interest.settings import RuleSettings
from gateway.world.geodesy import is_near_earth
from gateway.world.rotation import Vector
from gateway.world.table import MAX_ENTITIES, Entities, location_now

_MASKS = layout(("denies", "i8"), ("allows", "i8"), ("placed", "i8"), ("not_allowed", "i8"))


class RuleMasks(NamedTuple):
    masks: Table  # one row
    fitted: Ints  # for each row of the world, the rules that match it wherever it is
    inherited: Ints  # and the denies that it has from whoever fired it or carries it
    areas: Areas
    matches: Ints


def new_rule_masks(rules: Sequence[RuleSettings]) -> RuleMasks:
    """Each rule is one bit, in their order."""
    masks = np.zeros(1, _MASKS)
    for bit, rule in enumerate(rules):
        masks["denies" if rule.denies else "allows"] |= 1 << bit
        masks["placed"] |= bool(rule.areas) << bit
    placed = [(area, 1 << bit) for bit, rule in enumerate(rules) for area in rule.areas]
    areas = new_areas([area for area, _ in placed], [tag for _, tag in placed])
    fitted, inherited = (np.zeros(MAX_ENTITIES if rules else 0, np.int64) for _ in range(2))
    return RuleMasks(masks, fitted, inherited, areas, np.zeros(len(rules), np.int64))


example(RuleMasks, lambda: new_rule_masks(()))


@helper
def permits(rule_masks: RuleMasks, index: int, location: Vector, is_counted: bool) -> bool:
    masks = rule_masks.masks[0]
    if masks["denies"] | masks["allows"] == 0:
        return True
    matched = wide(rule_masks.fitted[index])
    if matched & masks["placed"]:
        # A flat world's place cannot be held against an area, so a deny matches it and an allow does not.
        tags = tags_of(rule_masks.areas, location) if is_near_earth(location) else wide(masks["denies"])
        matched &= ~wide(masks["placed"]) | tags
    matched |= wide(rule_masks.inherited[index])
    is_allowed = masks["allows"] == 0 or matched & masks["allows"] != 0
    if is_counted:
        masks["not_allowed"] += not is_allowed and matched == 0
        for rule in range(len(rule_masks.matches) if matched else 0):
            rule_masks.matches[rule] += matched >> rule & 1
    return bool(is_allowed and matched & masks["denies"] == 0)


@kernel
def sift(
    entities: Entities, rule_masks: RuleMasks, rows: Ints, now_ns: int, verdicts: Annotated[Table, np.bool_]
) -> None:
    for place in range(len(rows)):
        verdicts[place] = permits(rule_masks, rows[place], location_now(entities, rows[place], now_ns), False)
