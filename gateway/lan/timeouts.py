"""When a LAN's own entities end, and how the events that may halt or end them withdraw their heartbeats.

No event proves what a simulator did about it. So the gateway neither halts nor deactivates an entity for one. It stops
speaking for the entity, and other LANs hear whatever the simulator goes on to say.
"""

from gateway.base.arrays import Row, wide
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.kernel import helper, kernel
from gateway.lan import heartbeats
from gateway.lan.intake_tables import IntakeTables
from gateway.lan.simulators import simulator_at
from gateway.wire import dis
from gateway.wire.dis import EVERY
from gateway.wire.stamps import stamp_after
from gateway.world import table
from gateway.world.dead_reckoning import NO_HEARTBEAT, NO_NEWS, PAUSED, UNTIMED, advance, is_at_rest
from gateway.world.ownership import is_outranked
from gateway.world.table import LIVE, Entities

# After a PAUSE an entity does not time out. After a REMOVE it does. SPEND is for a munition that has detonated.
RESUME, PAUSE, REMOVE, SPEND = range(4)
LAPSE_NS, DOUBT_NS = 6 * SECOND, heartbeats.SLOW_HEARTBEAT_MS * MILLISECOND
SURELY_DEAD = 3  # entities that miss a heartbeat while their simulator says nothing at all
REACTION_NS = 4_500 * MILLISECOND  # how long a simulator may take to obey
LONGEST_PAUSE_NS = 3600 * SECOND  # for which peers keep a silent entity's description, so as not to need it again


@kernel
def time_out(entities: Entities, tables: IntakeTables, now_ns: int) -> None:
    port = tables.port[0]
    for index in range(entities.ledger[0]["used"]):
        row = entities.rows[index]
        silence_ns = now_ns - max(row["heard_ns"], port["listening_ns"])
        if (
            silence_ns < min(LAPSE_NS, port["shortest_timeout_ns"])
            or row["life"] != LIVE
            or row["origin"] != port["origin"]
        ):
            continue
        report, motion = tables.reports[index], entities.motion[index]
        simulator = simulator_at(tables.simulators, tables.timeouts, row["key"] >> 16 & 0xFFFFFFFF, now_ns)
        kind, stands = heartbeats.kind_of(entities.arena, wide(row["start"])), heartbeats.is_stationary(motion)
        known_ns = heartbeats.timeout_of(port, simulator, report, kind, stands)
        guess_ns = max(wide(port["timeout_ns"]), heartbeats.SLOWEST_HEARTBEAT_MS * MILLISECOND if stands else 0)
        if not (report["is_lapsed"] or report["is_stopped"]) and heartbeats.is_overdue(report, motion, now_ns):
            report["is_lapsed"], simulator["lapsed"] = True, min(SURELY_DEAD, wide(simulator["lapsed"]) + 1)
        if not known_ns and simulator["lapsed"] == SURELY_DEAD:
            known_ns = wide(port["timeout_ns"])
        is_in_doubt = not known_ns and silence_ns >= min(DOUBT_NS, guess_ns)  # it has ended, or has a slow heartbeat
        if is_in_doubt and motion["flags"] & NO_HEARTBEAT == 0:
            motion["flags"] |= NO_HEARTBEAT | NO_NEWS
            table.mark(entities, index, table.MOVED)
        elif silence_ns >= (LONGEST_PAUSE_NS if report["is_stopped"] else known_ns or guess_ns):
            # Only heartbeats of ours need undoing. Without them, receivers time it out as they would behind a relay.
            report["timed_out"] = True
            table.end(entities, index, now_ns, table.RELEASED if motion["flags"] & NO_HEARTBEAT else table.DEACTIVATED)


@helper
def _is_addressed(key: int, addressee: int) -> bool:
    """A field of all ones means every site, application or entity. So does zero, where all after it is zero too."""
    if key >> 48 != addressee >> 48:
        return False
    for shift in (32, 16, 0):
        wanted = addressee >> shift & 0xFFFF
        if addressee & ((0x10000 << shift) - 1) == 0:
            return True
        if wanted != EVERY and wanted != key >> shift & 0xFFFF:
            return False
    return True


@helper
def _names_one(addressee: int) -> bool:
    site, application, number = addressee >> 32 & 0xFFFF, addressee >> 16 & 0xFFFF, addressee & 0xFFFF
    return site != EVERY and application != EVERY and 0 < number < EVERY


@kernel
def command(entities: Entities, tables: IntakeTables, addressee: int, order: int, now_ns: int, within_ns: int) -> None:
    """The order takes effect at some time from now until `within_ns` later."""
    port = tables.port[0]
    if _names_one(addressee):  # a manager may send one for each of thousands, so these do not scan the table
        index = table.find(entities, port["origin"], port["channel"], addressee)
        if index != table.NONE:
            _command_one(entities, tables, index, order, now_ns, within_ns)
        return
    for index in range(0 if order == SPEND else entities.ledger[0]["used"]):
        row = entities.rows[index]
        if row["origin"] == port["origin"] and _is_addressed(wide(row["key"]), addressee):
            _command_one(entities, tables, index, order, now_ns, within_ns)


@helper
def _command_one(entities: Entities, tables: IntakeTables, index: int, order: int, now_ns: int, within_ns: int) -> None:
    row, report, motion = entities.rows[index], tables.reports[index], entities.motion[index]
    if row["life"] != LIVE or (order == RESUME and not report["is_stopped"]):
        return
    if order == SPEND:  # some simulators put the shooter's id there
        kind = entities.arena[wide(row["start"]) + dis.ENTITY_TYPE_AT]
        if kind in dis.MUNITION_KINDS:
            table.end(entities, index, now_ns, table.RELEASED)
    elif is_outranked(entities, row, now_ns):  # it has changed hands, and news of it would claim it back
        table.end(entities, index, now_ns, table.RELEASED)
    elif motion["flags"] & NO_HEARTBEAT or not heartbeats.is_overdue(report, motion, now_ns):  # or it has quit already
        if report["is_stopped"] and order != PAUSE:
            row["heard_ns"] = now_ns  # its timeout runs from here
        if order != RESUME:
            _withdraw(entities, index, now_ns)
        report["is_stopped"], report["stopped_ns"] = order == PAUSE, now_ns + within_ns


@helper
def _withdraw(entities: Entities, index: int, now_ns: int) -> None:
    motion = entities.motion[index]
    has_nothing_to_withdraw = motion["flags"] & UNTIMED and motion["flags"] & NO_HEARTBEAT and not is_at_rest(motion)
    if motion["flags"] & PAUSED or has_nothing_to_withdraw:
        return
    at_ns = max(now_ns, wide(motion["time_ns"]))
    if motion["flags"] & UNTIMED == 0:
        motion["stamp"] = stamp_after(wide(motion["stamp"]), at_ns - wide(motion["time_ns"]))
    advance(motion, at_ns)
    # One at rest is given a last heartbeat, which is sure to be true, and lasts until its simulator's next.
    is_told = entities.rows[index]["changes"] or (is_at_rest(motion) and motion["flags"] & NO_HEARTBEAT == 0)
    motion["flags"] |= PAUSED | NO_HEARTBEAT | (0 if is_told else NO_NEWS)
    table.mark(entities, index, table.MOVED)


@helper
def goes_on(report: Row, now_ns: int) -> bool:
    """Whether this report, after another, shows that a Stop/Freeze has not silenced its entity."""
    return bool(report["heard_ns"] >= report["stopped_ns"] and now_ns >= report["stopped_ns"] + REACTION_NS)
