"""Datagrams from a DIS LAN become entity state in the world, and spans of everything else.

A PDU is interpreted only if it validates. Bytes that begin no other PDU stay with the PDU before them, since a wrong
length field is the likeliest reason for them. Only an Entity State, whose length can be checked, is parted from them.
"""

from typing import Annotated

from gateway.base.arrays import Bytes, Row, Table, wide
from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.intrinsics import AHEAD, prefetch
from gateway.base.kernel import helper, kernel
from gateway.base.outcomes import Intake
from gateway.lan import heartbeats
from gateway.lan.derived_motion import derive, is_tracker
from gateway.lan.entity_state import flaw_of, joint_signature, put_motion, take_motion
from gateway.lan.intake_tables import IntakeTables, key_ahead
from gateway.lan.simulators import (
    ERRATIC,
    admit,
    keeps_time,
    simulator_at,
    watch_clock,
    watch_hops,
    watch_travel,
)
from gateway.lan.timeouts import goes_on
from gateway.wire import dis
from gateway.wire.fields import copy, get_u32, is_filled
from gateway.wire.stamps import SECOND_TICKS, stamp_after, ticks_apart
from gateway.wire.updates import overlay
from gateway.world import table
from gateway.world.dead_reckoning import NO_HEARTBEAT, PAUSED, UNTIMED, advance, in_body_axes, is_at_rest, is_reckoned
from gateway.world.rotation import ZERO, distance, length, plus, vector
from gateway.world.table import LIVE, NONE, Entities

STATE, MESSAGE, STALE, FLOOD = (int(each) for each in (Intake.STATE, Intake.MESSAGE, Intake.STALE, Intake.FLOOD))
MOST_PDUS = MAX_DATAGRAM_BYTES // dis.HEADER_BYTES + 1


@helper
def expand_update(entities: Entities, index: int, motion: Row, update: Bytes, start: int, pdu: Bytes) -> int:
    """Lay an Entity State Update over its entity's descriptor and `motion`, making a full Entity State in `pdu`.

    Returns its size, or 0 if the update's parts do not fit.
    """
    row = entities.rows[index]
    descriptor, size = wide(row["start"]), wide(row["size"])
    state_size = dis.state_size(entities.arena, descriptor)
    copy(pdu, 0, entities.arena, descriptor, state_size)
    put_motion(pdu, 0, state_size, motion, pdu)
    # A repeated attitude must be worked out from the update's own, so the descriptor's mark for it goes back in.
    copy(pdu, dis.OTHER_AT, entities.arena, descriptor + dis.OTHER_AT, dis.ACCELERATION_AT - dis.OTHER_AT)
    new_size = overlay(pdu, update, start)
    if not new_size or new_size + size - state_size > MAX_DATAGRAM_BYTES:
        return 0
    copy(pdu, new_size, entities.arena, descriptor + state_size, size - state_size)
    return new_size + size - state_size


@kernel
def take_in(entities: Entities, tables: IntakeTables, data: Bytes, spans: Annotated[Table, SPAN], first: int) -> int:
    """Take datagrams from the first on, while `found` has room. Returns the index of the next."""
    tables.port[0]["found"] = 0
    for index in range(first, len(spans)):
        if tables.port[0]["found"] + MOST_PDUS > len(tables.found):
            return index
        _look_ahead(entities, tables, data, spans, index)
        span = spans[index]
        tables.port[0]["payload_bytes"] += span["size"]
        at, end = wide(span["start"]), wide(span["start"] + span["size"])
        found = wide(tables.port[0]["found"])
        while True:
            at = _take_pdu(entities, tables, data, at, end, wide(span["time_ns"]))
            if at >= end:
                break
        for place in range(found, tables.port[0]["found"]):
            tables.found[place]["source"] = span["source"]
    return len(spans)


@helper
def _look_ahead(entities: Entities, tables: IntakeTables, data: Bytes, spans: Table, index: int) -> None:
    """Each step needs what the one before it has fetched: the chain, the row, and then the descriptor."""
    prefetch(entities.chains, table.chain_of(key_ahead(data, spans, index + 2 * AHEAD)))
    likely = table.likely_row(entities, key_ahead(data, spans, index + AHEAD))
    table.expect(entities, likely)
    prefetch(tables.reports, likely)
    table.expect_descriptor(entities, table.likely_row(entities, key_ahead(data, spans, index + AHEAD // 2)))


@helper
def _take_pdu(entities: Entities, tables: IntakeTables, data: Bytes, at: int, end: int, now_ns: int) -> int:
    port, outcome, size = tables.port[0], MESSAGE, dis.framed_size(data, at, end)
    stop = dis.coupled_end(data, at, size, end) if size else end
    following = dis.next_pdu(data, at, stop - at, end)
    if following < end and data[following] and dis.is_coupled(data, at) and not dis.framed_size(data, following, end):
        size, stop, following = end - at, end, end  # its Attribute PDU is cut short, so neither of them validates
    address = get_u32(data, at + dis.ID_AT) if end - at >= dis.ID_AT + 4 else 0
    simulator = simulator_at(tables.simulators, tables.timeouts, address, now_ns)
    if not admit(simulator, now_ns, port["flood_limit"], size > 0 and dis.IS_EVENT[data[at + dis.TYPE_AT]]):
        outcome = FLOOD
    elif size:
        outcome = _take_state(entities, tables, simulator, data, at, size, stop, now_ns)
    if outcome == MESSAGE:
        if not dis.begins_pdu(data, following, end):
            stop = following = end
        found = tables.found[port["found"]]
        found["start"], found["size"], found["time_ns"] = at, stop - at, now_ns
        port["found"] += 1
    elif following < end and data[following] == 0 and is_filled(data, following, end - following, 0):
        following = end
    port["pdus"] += 1
    port["news"] |= simulator["news"]
    tables.outcomes[wide(data[at + dis.TYPE_AT]) if size else 0, outcome] += 1
    return following


@helper
def _take_state(
    entities: Entities, tables: IntakeTables, simulator: Row, data: Bytes, at: int, size: int, stop: int, now_ns: int
) -> int:
    """Take a framed PDU into the world, if it is entity state that we can model. Returns its outcome."""
    pdu_type, port = data[at + dis.TYPE_AT], tables.port[0]
    if (pdu_type != dis.ENTITY_STATE_TYPE and pdu_type != dis.UPDATE_TYPE) or size < dis.UPDATE_BYTES:
        return MESSAGE
    key = dis.entity_key(data, at)
    index, whole_size = table.find(entities, port["origin"], port["channel"], key), 0
    if dis.has_layout(data, at, size, dis.ENTITY_STATE_TYPE, dis.STATE_BYTES):
        whole_size = stop - at
        copy(tables.pdu, 0, data, at, whole_size)
    elif dis.has_layout(data, at, size, dis.UPDATE_TYPE, dis.UPDATE_BYTES):
        if index == NONE or entities.rows[index]["size"] == 0:
            return MESSAGE
        tables.expected[0] = entities.motion[index]
        advance(tables.expected[0], now_ns)
        whole_size = expand_update(entities, index, tables.expected[0], data, at, tables.pdu)
    if whole_size == 0 or flaw_of(tables.pdu):
        if index != NONE:  # or our heartbeats would contradict the PDUs that now cross unchanged
            table.end(entities, index, now_ns, table.RELEASED)
        return MESSAGE
    is_new = index == NONE
    if is_new:
        index = table.add(entities, port["origin"], port["channel"], key, now_ns)
    if index == NONE:
        port["table_full"] += 1
        return MESSAGE
    outcome = _report(entities, tables, simulator, index, is_new, whole_size, now_ns)
    # An update's own Attribute PDUs are no part of the descriptor, and must stay coupled to it.
    return MESSAGE if pdu_type == dis.UPDATE_TYPE and stop > at + size else outcome


@helper
def _report(
    entities: Entities, tables: IntakeTables, simulator: Row, index: int, is_new: bool, size: int, now_ns: int
) -> int:
    pdu, row, motion, report = tables.pdu, entities.rows[index], entities.motion[index], tables.reports[index]
    stamp = get_u32(pdu, dis.STAMP_AT)
    deactivated = get_u32(pdu, dis.APPEARANCE_AT) & dis.DEACTIVATED != 0
    new_stamp, gap_ns, is_comparable = stamp, 0, False
    if is_new:
        heartbeats.forget(report)
    else:
        gap_ns, step = now_ns - wide(report["heard_ns"]), ticks_apart(stamp >> 1, wide(report["stamp"]) >> 1)
        if _is_late(row, simulator, stamp, step, gap_ns):
            return STALE
        if step == 0 or stamp == 0 or simulator["stamps"][0] == ERRATIC:
            new_stamp = stamp_after(wide(motion["stamp"]), max(0, now_ns - wide(motion["time_ns"])))
        was_listening = now_ns - gap_ns >= tables.port[0]["listening_ns"]
        is_comparable = was_listening and (row["life"] == LIVE or report["timed_out"])
    signature, was_described = joint_signature(pdu), row["changes"] & table.DESCRIBED
    tables.expected[0] = motion
    take_motion(pdu, size, motion)
    motion["time_ns"], motion["stamp"] = now_ns, new_stamp
    if len(tables.trackers) and is_tracker(tables.trackers, wide(row["key"])):
        derive(tables.tracks[index], motion, row["life"] != LIVE)
    elif row["life"] == LIVE and vector(motion["velocity"]) == ZERO:
        watch_hops(simulator, tables.expected[0], motion)
    if not table.describe(entities, index, pdu, size):
        table.end(entities, index, now_ns, table.RELEASED)
        tables.port[0]["table_full"] += 1
        return MESSAGE
    kind = heartbeats.kind_of(pdu, 0)
    if is_comparable and signature == report["joint_signature"] and not deactivated:
        is_redescribed = row["changes"] & table.DESCRIBED != was_described
        _watch(simulator, report, kind, tables.expected[0], motion, gap_ns, is_redescribed)
    if not report["is_stopped"]:
        watch_clock(simulator, now_ns, stamp >> 1)
    motion["flags"] = 0 if keeps_time(simulator) else UNTIMED
    if not heartbeats.may_regenerate(tables.port[0], simulator, report, kind, motion):
        motion["flags"] |= NO_HEARTBEAT
    report["heard_ns"], report["stamp"], report["timed_out"] = now_ns, stamp, False
    report["is_lapsed"] = False
    if deactivated and row["life"] == table.RELEASED:  # no port shows it, but its reports may have crossed unchanged
        row["life"] = table.DEACTIVATED
        return STATE if is_new else MESSAGE
    if deactivated:
        table.end(entities, index, now_ns, table.DEACTIVATED)
        return STATE
    table.refresh(entities, index, now_ns)
    if signature != report["joint_signature"]:
        report["joint_signature"] = signature
        table.mark(entities, index, table.BORN)
    return STATE


@helper
def _is_late(row: Row, simulator: Row, stamp: int, step: int, gap_ns: int) -> bool:
    """Whether a report was overtaken on the LAN. A stamp that goes back further than that is a rewind."""
    seconds = 1 if row["life"] == LIVE else 5
    if stamp == 0 or simulator["stamps"][0] == ERRATIC or gap_ns > seconds * SECOND:
        return False
    return -seconds * SECOND_TICKS < step < (1 if row["life"] == table.DEACTIVATED else 0)


@helper
def _watch(simulator: Row, report: Row, kind: int, before: Row, motion: Row, gap_ns: int, is_redescribed: bool) -> None:
    """Learn from two reports of one entity. The earlier is a copy, which is reckoned forward to the later."""
    is_running = before["flags"] & PAUSED == 0 and not report["is_stopped"]
    rests, stands = is_at_rest(before), heartbeats.is_stationary(before)
    if is_running:
        _watch_pace(simulator, before, motion, gap_ns)
    before["flags"] = 0
    advance(before, wide(motion["time_ns"]))
    if is_running:
        gap_ms = max(1, gap_ns // MILLISECOND)
        if rests:
            report["is_proven"] = False
        else:
            heartbeats.watch_track(simulator, report, before, motion, gap_ms)
        repeats = not is_redescribed and heartbeats.is_repeat(before, motion)
        heartbeats.watch_heartbeat(simulator, report, kind, stands, gap_ms, repeats)
    elif goes_on(report, wide(motion["time_ns"])) and heartbeats.keeps_track(before, motion, gap_ns // MILLISECOND):
        report["is_stopped"] = False


@helper
def _watch_pace(simulator: Row, before: Row, motion: Row, gap_ns: int) -> None:
    appearances, velocity = wide(before["appearance"]) | wide(motion["appearance"]), vector(motion["velocity"])
    if is_reckoned(wide(before["algorithm"]), 0, appearances) and gap_ns < 12 * SECOND:
        speed = length(plus(vector(before["velocity"]), velocity, 1.0)) / 2
        is_steady = distance(vector(before["velocity"]), velocity) < speed / 2
        if in_body_axes(wide(before["algorithm"])):  # where a velocity stays the same all through a turn
            is_steady = is_steady and length(vector(before["spin"])) * gap_ns * 1e-9 < 0.5
        if speed > 0.5 and is_steady:
            travelled_m = distance(vector(motion["location"]), vector(before["location"]))
            watch_travel(simulator, speed * gap_ns * 1e-9, travelled_m)
