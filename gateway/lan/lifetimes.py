"""When a LAN's own entities time out, and how Stop/Freeze holds them."""

from gateway.base.arrays import Row, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import helper, kernel
from gateway.lan.hearing import JUST_PAUSED, RUNNING, STILL_PAUSED, Hearing
from gateway.lan.simulators import simulator_at, timeout_of
from gateway.wire import dis
from gateway.wire.dis import EVERY
from gateway.wire.stamps import stamp_after
from gateway.world import table
from gateway.world.reckoning import PAUSED, UNTIMED, advance
from gateway.world.rotation import Vector, distance, length, vector
from gateway.world.table import LIVE, Entities

STARTS, STOPS = (dis.START_TYPE, 53), (dis.STOP_TYPE, 54)  # each with its reliable form
REASON_AT, TERMINATION = 32, 2
RESUME, PAUSE, TERMINATE = range(3)  # the last leaves a paused entity standing, but lets it time out
REACTION_NS = SECOND  # how long a simulator may take to obey


@kernel
def time_out(entities: Entities, hearing: Hearing, now_ns: int) -> None:
    port = hearing.port[0]
    for index in range(entities.ledger[0]["used"]):
        row = entities.rows[index]
        silence_ns = now_ns - max(row["heard_ns"], port["listening_ns"])
        if silence_ns < port["shortest_timeout_ns"] or row["life"] != LIVE or row["origin"] != port["origin"]:
            continue
        simulator = simulator_at(hearing.simulators, hearing.timeouts, row["key"] >> 16 & 0xFFFFFFFF, now_ns)
        report = hearing.reports[index]
        if report["pause"] == RUNNING and silence_ns >= timeout_of(simulator, now_ns, port["timeout_ns"]):
            report["timed_out"] = True
            table.end(entities, index, now_ns, table.DEACTIVATED)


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
def command(entities: Entities, hearing: Hearing, addressee: int, order: int, now_ns: int) -> None:
    port = hearing.port[0]
    if _names_one(addressee):  # a manager may send one for each of thousands, so these do not scan the table
        index = table.find(entities, port["origin"], port["channel"], addressee)
        if index != table.NONE:
            _command_one(entities, hearing, index, order, now_ns)
        return
    for index in range(entities.ledger[0]["used"]):
        row = entities.rows[index]
        if row["origin"] == port["origin"] and _is_addressed(wide(row["key"]), addressee):
            _command_one(entities, hearing, index, order, now_ns)


@helper
def _command_one(entities: Entities, hearing: Hearing, index: int, order: int, now_ns: int) -> None:
    row, motion, report = entities.rows[index], entities.motion[index], hearing.reports[index]
    if row["life"] != LIVE or (order == PAUSE) == (report["pause"] != RUNNING):
        return
    if table.is_outranked(entities, row, now_ns):  # it has changed hands, and a refresh would claim it back
        table.end(entities, index, now_ns, table.RELEASED)
        return
    at_ns = max(now_ns, wide(motion["time_ns"]))
    if motion["flags"] & UNTIMED == 0:
        motion["stamp"] = stamp_after(wide(motion["stamp"]), at_ns - wide(motion["time_ns"]))
    advance(motion, at_ns)
    motion["flags"] = wide(motion["flags"]) & ~PAUSED | (0 if order == RESUME else PAUSED)
    report["pause"], report["paused_ns"] = JUST_PAUSED if order == PAUSE else RUNNING, now_ns
    report["heard_ns"] = at_ns
    table.refresh(entities, index, now_ns)


@helper
def stays_paused(report: Row, held: Row, location: Vector, now_ns: int) -> bool:
    """Whether a new report leaves a paused entity paused. The first may correct our guess at where it stopped."""
    if report["pause"] == RUNNING:
        return False
    if now_ns - report["paused_ns"] < REACTION_NS:
        return True
    slack_m = 2 + length(vector(held["velocity"])) / 2 if report["pause"] == JUST_PAUSED else 0.01
    report["pause"] = STILL_PAUSED
    return distance(location, vector(held["location"])) < slack_m


def obey(entities: Entities, hearing: Hearing, event: bytes, now_ns: int) -> None:
    """Apply a Stop/Freeze or a Start/Resume. A stop that terminates the exercise is no pause."""
    pdu_type = event[dis.TYPE_AT]
    if pdu_type in STARTS + STOPS and len(event) > REASON_AT and 4 <= event[0] <= 7:
        order = RESUME if pdu_type in STARTS else TERMINATE if event[REASON_AT] == TERMINATION else PAUSE
        command(entities, hearing, dis.key_at(event, dis.ID_AT + 6), order, now_ns)
