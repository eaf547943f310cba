"""The coded body of a state frame: entities in rising order of slot, each against its baseline or else whole."""

from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Ints, Table, layout, wide
from gateway.base.intrinsics import AHEAD, bit_length, floor_divided, keep_out_of_line, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.replica.coding import entropy, history, residuals
from gateway.replica.coding.baseline import is_within_reach, start_afresh
from gateway.replica.coding.entropy import Cells, Coder, code_flag, code_size, coder_layout
from gateway.replica.coding.residuals import MODEL_CELLS, cells_of
from gateway.replica.coding.state import HAS_VELOCITY, ONE, PER_SECOND, STATE, checked
from gateway.replica.coding.update import code_update
from gateway.world.table import MAX_ENTITIES

MAX_UPDATES = 1024
MAX_SLOTS = MAX_ENTITIES
MOST_LISTED = 512  # slots in a row that are flagged as absent, after which the rest of the gap is a number
MOST_DECISIONS_AN_UPDATE = 4608
MOST_SAMPLED = 48  # updates of one frame, from which the encoder learns
FORWARD, BACK, FOR_GOOD = range(3)  # the ways of `exchange`

FRAME = layout(
    ("number", "i8"),
    ("tick", "i8"),
    ("scale", "i8"),
    ("angle_scale", "i8"),
    ("fine", "?"),  # rates are coded more finely, since the line has room
    ("is_learning", "?"),  # fields are predicted from history
    ("is_listed", "?"),  # each slot has a flag, in place of gaps
    ("count", "i8"),
    ("checksum", "i8"),
    ("size", "i8"),
    ("wholes", "i8"),  # how many of the updates had no baseline, and the bytes that they took
    ("whole_bytes", "i8"),
)


CODER = coder_layout(MODEL_CELLS, *history.CODER_FIELDS)


class Body(NamedTuple):
    frame: Table  # one row
    slots: Ints
    wanted: Table  # the truth, for the encoder. A `number` of 0 says that the baseline is not this entity's
    states: Table  # as decoded, with room for `count`
    origin: Table  # one row: the neighbour of the first entity
    sizes: Ints  # of each update, as encoded


def new_body() -> Body:
    origin = np.zeros(1, STATE)
    origin["attitude"][0, 0] = ONE
    wanted, states = np.zeros(MAX_UPDATES, STATE), np.zeros(1, STATE)
    slots, sizes = np.zeros(MAX_UPDATES, np.int64), np.zeros(MAX_UPDATES, np.int64)
    return Body(np.zeros(1, FRAME), slots, wanted, states, origin, sizes)


example(Body, new_body)


@kernel
def code_body(
    coders: Annotated[Table, CODER], body: Body, baselines: Annotated[Table, STATE], size: int, decoding: bool
) -> bool:
    """Decode `count` updates from `size` bytes; or encode as many of them as fit, and set `count` and `size`.

    Returns false if what is decoded makes no sense. Baselines may be empty, and then every update is whole.
    """
    coder, frame = coders[0], body.frame[0]
    if decoding:
        entropy.start_decoding(coder, size)
    else:
        entropy.start_encoding(coder)
    count = checksum = frame["wholes"] = frame["whole_bytes"] = 0
    slot, usual_gap, whole = -1, 0, False
    coder["is_learning"], sampled = frame["is_learning"], 1 + wide(frame["count"]) // MOST_SAMPLED
    if frame["is_learning"]:
        history.code_lessons(coder)
    while count < frame["count"] and coder["decisions"] < entropy.MAX_DECISIONS - MOST_DECISIONS_AN_UPDATE:
        marked, before = entropy.mark(coder), entropy.encoded_size(coder)
        age = residuals.WHOLE_AGE if count == 0 else min(residuals.WHOLE_AGE - 1, bit_length(usual_gap >> 3))
        gap = (
            _code_presence(coder, baselines, slot, body.slots[count], wide(frame["tick"])) if frame["is_listed"] else 0
        )
        if not 0 < gap <= MOST_LISTED:
            gap += code_size(
                coder, cells_of(residuals.GAP, 0, age, 1 if whole else 0), body.slots[count] - slot - max(0, gap - 1)
            ) - (gap > 0)
        coder["is_sampled"] = not decoding and count % sampled == 0
        slot, usual_gap = slot + gap, usual_gap + min(gap, 256) - (usual_gap >> 2)
        if slot >= MAX_SLOTS:
            return False
        prefetch(baselines, slot)
        has_baseline = slot < len(baselines) and baselines[slot]["number"] != 0
        whole = _code_entity(coder, body, count, baselines, slot if has_baseline else -1)
        if not decoding and entropy.encoded_size(coder) > size:
            entropy.rewind(coder, marked)
            break
        body.sizes[count] = entropy.encoded_size(coder) - before
        if whole:
            frame["wholes"] += 1
            frame["whole_bytes"] += body.sizes[count]
        body.slots[count] = slot
        checksum = checked(checksum, slot, body.states[count])
        count += 1
    checksum = (checksum ^ checksum >> 16) & 0xFFFF
    if decoding:
        return bool(count == frame["count"] and checksum == frame["checksum"])
    frame["count"], frame["checksum"], frame["size"] = count, checksum, entropy.finish_encoding(coder)
    return True


@helper
def _code_presence(coder: Coder, baselines: Table, after: int, wanted: int, tick: int) -> int:
    """The gap to the next slot, as a flag for each. An entity is likeliest at its usual interval."""
    keep_out_of_line()
    for gap in range(1, MOST_LISTED + 1):
        context, slot = wide(gap == 1), after + gap
        if slot < len(baselines) and baselines[slot]["number"]:
            base = baselines[slot]
            prefetch(baselines, slot + AHEAD)
            elapsed, span, usual = max(0, tick - wide(base["tick"])), wide(base["span"]), base["usual"]
            age = history.size_of(elapsed, PER_SECOND)
            late = max(0, min(11, age - history.size_of(span, PER_SECOND) + 8))
            if 8 * abs(elapsed - span) < span:  # many simulators report on a beat
                late = 12 + floor_divided(32 * (elapsed - span) + 4 * span, span)
            unrest = min(3, (wide(usual[1]) + wide(usual[2]) + wide(usual[3]) + wide(usual[4])) // 40)
            context = 2 + min(15, age >> 1) + 16 * context
            if base["form"] & HAS_VELOCITY:
                context = 64 + (min(23, age) * 20 + late) * 4 + unrest
        if code_flag(coder, residuals.PRESENCE_AT + context, slot == wanted):
            return gap
    return MOST_LISTED + 1


@helper
def _code_entity(coder: Coder, body: Body, place: int, baselines: Table, baseline: int) -> bool:
    frame, wanted, whole = body.frame[0], body.wanted[place], True
    if baseline >= 0:
        is_usable = not coder["decoding"] and wanted["number"] != 0
        is_usable = is_usable and is_within_reach(baselines[baseline], wanted, wide(frame["tick"]))
        whole = code_flag(coder, residuals.IS_WHOLE, not is_usable)
    if whole:
        body.states[place] = body.states[place - 1] if place else body.origin[0]
        start_afresh(body.states[place])
    else:
        body.states[place] = baselines[baseline]
    code_update(coder, body.states[place], wanted, frame, whole)
    return whole


@kernel
def exchange(
    model: Cells,
    baselines: Annotated[Table, STATE],
    slots: Ints,
    states: Annotated[Table, STATE],
    spare: Annotated[Table, STATE],
    trace: Cells,
    undo: Cells,
    way: int,
) -> None:
    """Commit a frame, or take that back. Unless for good, its states change places with their slots' baselines."""
    for place in range(len(slots)):
        prefetch(baselines, slots[min(place + AHEAD, len(slots) - 1)])
        if way != FOR_GOOD:
            spare[0] = baselines[slots[place]]
        baselines[slots[place]] = states[place]
        if way != FOR_GOOD:
            states[place] = spare[0]
    if way == BACK:
        entropy.unlearn(model, trace, undo)
    else:
        entropy.learn(model, trace, undo)
