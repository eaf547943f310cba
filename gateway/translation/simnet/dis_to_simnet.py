"""DIS entities, as SIMNET vehicles that keep the rules of report 7.3.3.

Within a series of appearances, the class, force, guises, marking and capabilities never change. A series ends with a
Deactivate. An update follows whenever reckoning from velocity alone would stray, and at least every five seconds.
"""

import numpy as np

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.translation.outcomes import Outcome
from gateway.translation.simnet import annex, axes, states, vehicles
from gateway.translation.simnet.context import BridgeContext, Outbox
from gateway.translation.simnet.simnet_to_dis import DESTROYED, WITHDRAWN
from gateway.translation.simnet.vehicle_table import HOUR_MS, SERIES, Runs, to_milliseconds
from gateway.wire import dis
from gateway.wire.simnet import association, pdus, simulation
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.simulation import APPEARANCE, APPEARANCE_BYTES, SimulationKind
from gateway.wire.spans import Array

TIMEOUT_NS = 12 * SECOND
HEARTBEAT_NS = 5 * SECOND
SLOW_HEARTBEAT_NS = 60 * SECOND  # DIS 7 allows a stationary entity this
GRACE_NS = 500 * MILLISECOND  # a simulator's own heartbeat is often a little late, and should not be doubled
FRAME_NS = 50 * MILLISECOND  # our own updates fall on these ticks, so that they are made in batches
THRESHOLD_M = 0.25  # a tenth of a tank's height (3.3.2)
THRESHOLD_RAD = float(np.radians(3))

ENVELOPED = np.dtype([("header", association.HEADER), ("pdu", APPEARANCE)])  # an appearance in its APDU
_CULTURAL_FEATURE, _MARKER_CATEGORY = 5, 6


class DisToSimnet:
    def __init__(self, context: BridgeContext, outbox: Outbox, timeout_ns: int = TIMEOUT_NS) -> None:
        self._context, self._outbox, self._timeout_ns = context, outbox, timeout_ns
        self.deadline_ns = NEVER  # never late, and sometimes early

    def take(
        self, made: Array, times_ns: Array, orders: Array, extras: Array | None = None, name: str = "entity_state"
    ) -> None:
        """Show states from `states.read_states`, and count each. `extras` come with SIMNET vehicles from elsewhere."""
        context, sensible = self._context, states.settle(made)
        context.tally.add("dis", name, Outcome.BAD_VALUE, (~sensible).sum())
        rows = np.full(len(made), -1)
        rows[sensible] = context.dis_vehicles.admit(states.keys(made["exercise"], made["id"])[sensible])
        kept = rows >= 0
        context.tally.add("dis", name, Outcome.TABLE_FULL, (sensible & ~kept).sum())
        context.dis_vehicles.table["relayed"][rows[kept]] = extras is not None
        made = made[kept]
        extras = vehicles.guess_extras(made, context.types) if extras is None else extras[kept]
        self._show(made, extras, Runs(rows[kept]), times_ns[kept], orders[kept], name)

    def why_not_shown(self, key: int) -> str:
        table, row = self._context.dis_vehicles.table, self._context.dis_vehicles.find(key)
        if row is None:
            return "it has not been translated: its values are out of range, or the table of vehicles is full"
        if table["active"][row]:
            return ""
        if not (table["guise"][row] or table["relayed"][row]):
            return "its entity type has no SIMNET counterpart. Add one to the LAN's `types`"
        return "it is outside the SIMNET terrain's `extent`"

    def _show(self, made: Array, extras: Array, runs: Runs, times_ns: Array, orders: Array, name: str) -> None:
        context, table = self._context, self._context.dis_vehicles.table
        appearances = vehicles.to_appearances(made, extras, context.terrain, context.types)
        gaps_ns = np.where(table["known"][runs.rows], times_ns - runs.previous(times_ns, table["heard_ns"]), 0)
        table["heartbeat_ns"][runs.rows[~table["known"][runs.rows]]] = 0
        clocks = context.dis_vehicles.follow_clocks(runs, to_milliseconds(made["timestamp"]), times_ns, HOUR_MS)
        appearances["timestamp"] = clocks % 2**32
        guises, inside = vehicles.own_guises(appearances), context.terrain.contains(appearances["location"])
        typed, ended = (guises != 0) | table["relayed"][runs.rows], made["appearance"] & dis.DEACTIVATED != 0
        shown, series = inside & typed & ~ended, _series(appearances)
        changed = (series != runs.previous(series, table["series"])).any(axis=1)
        for index in np.flatnonzero(runs.previous(shown, table["active"]) & (changed | ~shown)):
            reason = _reason_for_ending(int(made["appearance"][index]), table["relayed"][runs.rows[index]])
            if reason is not None:
                self._deactivate(made[index], extras[index], times_ns[index], orders[index], reason)
        self._send(appearances[shown], made[shown], extras[shown], times_ns[shown], orders[shown])
        last, rows = runs.lasts, runs.rows[runs.lasts]
        self._learn_heartbeats(made, runs, gaps_ns)
        for column, values in (
            ("state", made),
            ("extra", extras),
            ("guise", guises),
            ("active", shown),
            ("series", series),
        ):
            table[column][rows] = values[last]
        self._schedule(rows, times_ns[last], HEARTBEAT_NS + GRACE_NS)
        context.tally.add("dis", name, Outcome.TRANSLATED, (shown | ended).sum())
        context.tally.add("dis", name, Outcome.NO_TYPE, (~typed & ~ended).sum())
        context.tally.add("dis", name, Outcome.OUTSIDE, (typed & ~inside & ~ended).sum())

    def _learn_heartbeats(self, made: Array, runs: Runs, gaps_ns: Array) -> None:
        table = self._context.dis_vehicles.table
        stood = np.asarray(~runs.previous(made["velocity"], table["state"]["velocity"]).any(axis=1))
        is_steady = (stood != made["velocity"].any(axis=1)) & (gaps_ns > 0)
        is_slow = is_steady & (gaps_ns > 1.5 * HEARTBEAT_NS) & (gaps_ns <= 1.25 * SLOW_HEARTBEAT_NS)
        has_news = made["appearance"] != runs.previous(made["appearance"], table["state"]["appearance"])
        has_news |= (
            made["part"]["value"] != runs.previous(made["part"]["value"], table["state"]["part"]["value"])
        ).any(axis=1)
        is_brisk = is_steady & (gaps_ns <= 1.5 * HEARTBEAT_NS) & ~(stood & has_news)
        table["brisk_ns"][runs.rows] = brisk_ns = is_brisk * (table["brisk_ns"][runs.rows] + gaps_ns)
        is_usual = brisk_ns >= np.where(stood, 1.8 * HEARTBEAT_NS, SLOW_HEARTBEAT_NS)
        is_learnt = is_slow | is_usual
        known_ns = table["heartbeat_ns"][runs.rows, stood.astype(int)]
        heartbeats_ns = np.where(is_slow, np.maximum(gaps_ns, known_ns), HEARTBEAT_NS)
        table["heartbeat_ns"][runs.rows[is_learnt], stood[is_learnt].astype(int)] = heartbeats_ns[is_learnt]

    def _timeouts_ns(self, rows: Array) -> Array:
        """An entity that stands still may have the slow heartbeat, until it has shown that it has the usual one."""
        table = self._context.dis_vehicles.table
        stands = ~table["state"]["velocity"][rows].any(axis=1)
        heartbeats_ns = table["heartbeat_ns"][rows, stands.astype(int)]
        heartbeats_ns[stands & (heartbeats_ns == 0)] = SLOW_HEARTBEAT_NS
        is_slow = (heartbeats_ns > 1.5 * HEARTBEAT_NS) & ~table["relayed"][rows]
        return np.asarray(np.maximum(self._timeout_ns, is_slow * heartbeats_ns * 12 // 5))

    def advance(self, now_ns: int) -> None:
        """Send the updates that are due, and end the entities that have timed out or coasted off the terrain."""
        if now_ns < self.deadline_ns:
            return
        context, table = self._context, self._context.dis_vehicles.table
        rows = np.flatnonzero(table["due_ns"] <= now_ns)
        if len(rows):
            silent_ns, extras = now_ns - table["heard_ns"][rows], table["extra"][rows]
            later = states.reckoned(table["state"][rows], silent_ns * 1e-9)
            appearances = vehicles.to_appearances(later, extras, context.terrain, context.types)
            appearances["timestamp"] = context.dis_vehicles.stamp_own_update(rows, now_ns) % 2**32
            table["active"][rows] = shown = (silent_ns < self._timeouts_ns(rows)) & context.terrain.contains(
                appearances["location"]
            )
            for index in np.flatnonzero(~shown):
                self._deactivate(later[index], extras[index], now_ns, NEVER, WITHDRAWN)
            times_ns = np.full(len(rows), now_ns)
            self._send(appearances[shown], later[shown], extras[shown], times_ns[shown], np.full(shown.sum(), NEVER))
            self._schedule(rows, times_ns, HEARTBEAT_NS)
        self.deadline_ns = int(table["due_ns"].min(initial=NEVER))

    def _schedule(self, rows: Array, times_ns: Array, heartbeat_ns: int) -> None:
        table = self._context.dis_vehicles.table
        bend, spin = states.curvature(table["state"][rows])
        wait_s = np.minimum(np.sqrt(2 * THRESHOLD_M / (bend + 1e-9)), THRESHOLD_RAD / (spin + 1e-9))
        wait_ns = np.clip(wait_s.astype(float) * SECOND, FRAME_NS, heartbeat_ns).astype(np.int64)
        due_ns = np.minimum(
            (times_ns + wait_ns) // FRAME_NS * FRAME_NS, table["heard_ns"][rows] + self._timeouts_ns(rows)
        )
        table["due_ns"][rows] = np.where(table["active"][rows], due_ns, NEVER)
        self.deadline_ns = int(table["due_ns"][rows].min(initial=self.deadline_ns))

    def _send(self, appearances: Array, made: Array, extras: Array, times_ns: Array, orders: Array) -> None:
        markers = (made["type"][:, 0] == _CULTURAL_FEATURE) & (made["type"][:, 4] == _MARKER_CATEGORY)
        for index in np.flatnonzero(markers):
            self._send_one(_marker(appearances[index]), extras[index], times_ns[index], orders[index])
        datagrams, sizes = np.zeros(len(made), ENVELOPED), APPEARANCE_BYTES[appearances["vehicle_class"]]
        header = datagrams["header"]
        header["version_kind"], header["units"] = association.VERSION << 4 | Service.DATAGRAM, sizes // 8
        header["group"], header["protocol"], header["originator"] = (
            made["exercise"],
            simulation.PROTOCOL,
            extras["originator"],
        )
        datagrams["pdu"] = appearances
        self._outbox.add_rows(
            times_ns[~markers], orders[~markers], datagrams[~markers], sizes[~markers] + header.itemsize
        )

    def _deactivate(self, state: Array, extra: Array, time_ns: int, order: int, reason: int) -> None:
        fields = {
            "kind": SimulationKind.DEACTIVATE_REQUEST,
            "exercise": int(state["exercise"]),
            "vehicle": state["id"].tolist(),
        }
        self._send_one(pdus.encode(simulation.PROTOCOL, {**fields, "reason": reason}), extra, time_ns, order)

    def _send_one(self, pdu: bytes, extra: Array, time_ns: int, order: int) -> None:
        site, host = extra["originator"].tolist()
        self._outbox.add(
            time_ns, order, Apdu(Service.DATAGRAM, pdu[2], simulation.PROTOCOL, (site, host), pdu).encode()
        )


def _reason_for_ending(appearance: int, is_relayed: bool) -> int | None:
    """None if a transaction has ended the vehicle, and this LAN has heard that."""
    if not appearance & dis.DEACTIVATED:
        return WITHDRAWN
    if is_relayed and appearance & (annex.HAS_REASON | annex.IS_SAID):
        return None if appearance & annex.IS_SAID else appearance >> annex.REASON_SHIFT
    return DESTROYED if appearance & dis.DESTROYED == dis.DESTROYED else WITHDRAWN


def _series(appearances: Array) -> Array:
    columns = (
        np.ascontiguousarray(appearances[name]).view(np.uint8).reshape(-1, APPEARANCE[name].itemsize) for name in SERIES
    )
    return np.hstack(list(columns))


def _marker(appearance: Array) -> bytes:
    site, host, number = appearance["vehicle"].tolist()
    heading = axes.to_bams(np.arctan2(-appearance["rotation"][1:2], appearance["rotation"][4:5]))
    fields = {name: int(appearance[name]) for name in ("exercise", "force", "distinguished_guise", "other_guise")}
    marker = {"location": appearance["location"].tolist(), "orientation": int(heading[0]), "identifier": number}
    return pdus.encode(
        simulation.PROTOCOL,
        {
            **fields,
            "kind": SimulationKind.MARKER,
            "simulator": (site, host),
            "number": 1,
            "total": 1,
            "markers": [marker],
        },
    )
