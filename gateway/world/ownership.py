"""Who owns an entity id that two ports hold. Either the entity has changed hands, or two simulators use the id.

The live row with the later claim speaks for it. A row's claim is when it was last heard, or a moment after its birth.

The old owner's row is then released, but only where that can be undone: a LAN's row lives again with its next report,
and a lost peer's when the peer is back. Left to time out, it could outlast its successor, or hide the entity's return.
"""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Row, Table, layout, wide
from gateway.base.clock import NEVER, SECOND
from gateway.base.kernel import example, helper, kernel
from gateway.world import table
from gateway.world.table import BORN, ENDED, LIVE, MAX_ENTITIES, MAX_PORTS, NONE, Entities, chain_of

IGNORED, HEARD, TOLD = range(3)  # a port's rows: aggregates; from datagrams; from a peer, which sends only changes
GRACE_NS = SECOND  # after its birth, a row speaks for its entity even if the old owner's last reports still come
OVERLAP_NS = 3 * SECOND  # an old owner that goes on for longer than this has not handed over
HANDOVER_NS = 13 * SECOND  # by when the old owner's row has timed out
SILENCE_NS = SECOND  # of the old owner, before it gives way
RELEASE_AGAIN_NS = 120 * SECOND  # a row that gave way and came back does not do so again, or two would take turns
LASTING_NS = 15 * SECOND  # a parked entity's peer says nothing, so rivals that outlast a timeout count too
MAX_CLASHES = 8

_MARK = layout(("key", "i8"), ("kept_until_ns", "i8"), ("retell_ns", "i8"))
_CLASH = layout(("first", "i8"), ("second", "i8"), ("key", "i8"), ("count", "i8"))  # two ports, and an example


class Claims(NamedTuple):
    roles: Bytes  # for each port
    marks: Table  # for each row
    contested: Bytes  # for each row; apart from `marks`, so that the review reads little
    clashes: Table


def new_claims() -> Claims:
    roles, contested = np.zeros(MAX_PORTS, np.uint8), np.zeros(MAX_ENTITIES, np.uint8)
    return Claims(roles, np.zeros(MAX_ENTITIES, _MARK), contested, np.zeros(MAX_CLASHES, _CLASH))


example(Claims, new_claims)


@helper
def _claim_ns(row: Row) -> int:
    return max(wide(row["heard_ns"]), wide(row["born_ns"]) + GRACE_NS)


@helper
def _took_over(new: Row, old: Row, now_ns: int) -> bool:
    """Whether a live row is only what was left behind when its entity changed hands."""
    return bool(_claim_ns(old) < new["born_ns"] + GRACE_NS and now_ns - new["born_ns"] < HANDOVER_NS)


@helper
def _outranks(rival: Row, row: Row, now_ns: int) -> bool:
    if row["life"] != LIVE:
        return bool(rival["life"] == LIVE and not _took_over(row, rival, now_ns))
    if rival["life"] == LIVE:
        return _claim_ns(rival) > _claim_ns(row)
    return bool(rival["life"] == table.DEACTIVATED and _took_over(rival, row, now_ns))


@helper
def is_outranked(entities: Entities, row: Row, now_ns: int) -> bool:
    """Whether another port speaks for this entity now, or has had the last word on it."""
    index = wide(entities.chains[chain_of(wide(row["key"]))]) - 1
    while index != NONE:
        other = entities.rows[index]
        is_rival = other["key"] == row["key"] and other["channel"] == row["channel"] and not other["denied"]
        if is_rival and _outranks(other, row, now_ns):
            return True
        index = wide(other["next"]) - 1
    return False


@helper
def _standing(row: Row) -> int:
    return _claim_ns(row) + (NEVER // 2 if row["life"] == LIVE else 0)


@kernel
def look_up_anywhere(entities: Entities, channel: int, key: int) -> int:
    """The row that speaks for an entity, whichever port has it. A live one comes before any that has ended."""
    best, index = NONE, wide(entities.chains[chain_of(key)]) - 1
    while index != NONE:
        row = entities.rows[index]
        is_rival = row["key"] == key and row["channel"] == channel and row["size"] > 0
        if is_rival and (best == NONE or _standing(row) > _standing(entities.rows[best])):
            best = index
        index = wide(row["next"]) - 1
    return best


@kernel
def notice(entities: Entities, claims: Claims, is_hub: bool, now_ns: int) -> bool:
    """Follow this pass's births and endings. Returns whether there is anything to review."""
    has_claims = False
    for place in range(entities.ledger[0]["changed"]):
        index = entities.changed[place]
        row = entities.rows[index]
        other = _next_rival(entities, claims, index, NONE) if row["changes"] & (BORN | ENDED) else NONE
        while other != NONE:
            survivor = entities.rows[other]
            if row["life"] == LIVE:
                claims.contested[other] = claims.contested[index] = has_claims = True
            elif row["life"] == table.DEACTIVATED and _gives_way(entities, claims, other, index, now_ns):
                _give_way(entities, claims, other, now_ns)
            elif is_hub and (row["born_ns"] >= survivor["born_ns"] or now_ns > survivor["born_ns"] + 2 * OVERLAP_NS):
                claims.marks[other]["retell_ns"], claims.contested[other], has_claims = now_ns + SILENCE_NS, True, True
            other = _next_rival(entities, claims, index, other)
    return has_claims


@kernel
def review(entities: Entities, claims: Claims, now_ns: int) -> bool:
    """Release rows whose entity has changed hands, and list the clashes. Returns whether to review again."""
    has_claims = False
    for place in range(MAX_CLASHES):
        claims.clashes[place]["count"] = 0
    for index in range(entities.ledger[0]["used"]):
        if claims.contested[index]:
            row = entities.rows[index]
            other = _next_rival(entities, claims, index, NONE) if row["life"] == LIVE else NONE
            claims.contested[index] = _retell(entities, claims.marks[index], index, now_ns) or other != NONE
            has_claims |= claims.contested[index] != 0
            while other != NONE and row["life"] == LIVE:
                if _gives_way(entities, claims, index, other, now_ns) and now_ns - row["heard_ns"] >= SILENCE_NS:
                    _give_way(entities, claims, index, now_ns)
                elif index < other and _is_clash(row, entities.rows[other], now_ns):
                    _count(claims, row, entities.rows[other])
                other = _next_rival(entities, claims, index, other)
    return has_claims


@helper
def _next_rival(entities: Entities, claims: Claims, index: int, after: int) -> int:
    row = entities.rows[index]
    if claims.roles[row["origin"]] == IGNORED or row["denied"]:
        return NONE
    at = wide(entities.chains[chain_of(wide(row["key"]))] if after == NONE else entities.rows[after]["next"]) - 1
    while at != NONE:
        other = entities.rows[at]
        is_rival = at != index and other["key"] == row["key"] and other["channel"] == row["channel"]
        if is_rival and other["life"] == LIVE and claims.roles[other["origin"]] != IGNORED and not other["denied"]:
            break
        at = wide(other["next"]) - 1
    return at


@helper
def _retell(entities: Entities, mark: Row, index: int, now_ns: int) -> bool:
    """A hub's peers follow the row that they were told of last, so they must be told again of one that outlives it.

    Returns whether that is still to do.
    """
    row = entities.rows[index]
    if mark["retell_ns"] and row["life"] == LIVE:
        if now_ns < mark["retell_ns"] or is_outranked(entities, row, now_ns):
            return True
        table.mark(entities, index, BORN)
    mark["retell_ns"] = 0
    return False


@helper
def _gives_way(entities: Entities, claims: Claims, index: int, successor: int, now_ns: int) -> bool:
    row, mark, born_ns = entities.rows[index], claims.marks[index], wide(entities.rows[successor]["born_ns"])
    is_kept = mark["key"] == row["key"] and now_ns < mark["kept_until_ns"]
    if born_ns <= row["born_ns"] or row["heard_ns"] > born_ns + OVERLAP_NS or is_kept:
        return False
    return bool(claims.roles[row["origin"]] == HEARD or row["hold_ns"] != NEVER)


@helper
def _give_way(entities: Entities, claims: Claims, index: int, now_ns: int) -> None:
    table.end(entities, index, now_ns, table.RELEASED)
    claims.marks[index]["key"], claims.marks[index]["kept_until_ns"] = (
        entities.rows[index]["key"],
        now_ns + RELEASE_AGAIN_NS,
    )


@helper
def _is_clash(one: Row, two: Row, now_ns: int) -> bool:
    since_ns = max(wide(one["born_ns"]), wide(two["born_ns"]))
    if one["hold_ns"] != NEVER or two["hold_ns"] != NEVER:
        return False
    return bool(min(one["heard_ns"], two["heard_ns"]) > since_ns + 2 * OVERLAP_NS or now_ns > since_ns + LASTING_NS)


@helper
def _count(claims: Claims, one: Row, two: Row) -> None:
    first, second = min(one["origin"], two["origin"]), max(one["origin"], two["origin"])
    for place in range(MAX_CLASHES):
        clash = claims.clashes[place]
        if clash["count"] == 0:
            clash["first"], clash["second"], clash["key"] = first, second, one["key"]
        if clash["first"] == first and clash["second"] == second:
            clash["count"] += 1
            return
