"""The last report of each vehicle, in a table that takes whole batches, even with several reports of one vehicle."""

import numpy as np

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.translation.simnet.states import STATE
from gateway.translation.simnet.vehicles import EXTRA
from gateway.wire.simnet.simulation import APPEARANCE
from gateway.wire.spans import Array

MAX_VEHICLES = 2**17
REMEMBER_NS = 180 * SECOND
HOUR_MS = 3_600_000
_MOST_LATE_MS = 2_000
_MOST_EARLY_MS = 60_000

# What may not change without a Deactivate.
SERIES = ("vehicle_class", "force", "distinguished_guise", "other_guise", "marking", "capabilities")
ROW = np.dtype([
    ("state", STATE), ("extra", EXTRA), ("guise", "u4"),
    ("heard_ns", "i8"),
    ("stamp_ms", "i8"),  # as its simulator wrote it
    ("clock_ms", "i8"),  # the same moment, on a clock that does not wrap
    ("sent_ms", "i8"),  # on that clock, the newest stamp that we have sent
    ("due_ns", "i8"),
    ("heartbeat_ns", "i8", 2),  # while it moves, and while it stands; or 0 if that is not known
    ("brisk_ns", "i8"),  # for which it has reported often, and without news if it stands
    ("known", "?"), ("active", "?"),
    ("relayed", "?"),  # it is a SIMNET vehicle from elsewhere, whose own simulator answers its transactions
    ("series", "u1", sum(APPEARANCE[name].itemsize for name in SERIES)),
])  # fmt: skip


class Runs:
    """Reports grouped by their row, and within that in order of arrival."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self._order = np.argsort(rows, kind="stable")
        self._begins = np.diff(rows[self._order], prepend=-1) != 0
        self.firsts = self._order[self._begins]
        self.lasts = self._order[np.roll(self._begins, -1)]

    def previous(self, values: Array, stored: Array) -> Array:
        """For each report, the value of the one before it: in this batch, or else in the table's column."""
        before = np.empty_like(values)
        before[self._order[1:]] = values[self._order[:-1]]
        before[self.firsts] = stored[self.rows[self.firsts]]
        return before

    def running_sums(self, steps: Array) -> Array:
        ordered = steps[self._order]
        totals = np.cumsum(ordered)
        sums = np.empty_like(steps)
        sums[self._order] = totals - (totals - ordered)[self._begins][np.cumsum(self._begins) - 1]
        return sums


class VehicleTable:
    """Rows keep their place for as long as they are remembered. `_keys` is sorted, and `_rows` goes with it."""

    def __init__(self) -> None:
        self.table: Array = np.zeros(0, ROW)
        self._keys: Array = np.zeros(0, np.int64)
        self._rows: Array = np.zeros(0, np.int64)
        self._free: Array = np.zeros(0, np.int64)
        self._sweep_ns = 0

    def between(self, least_key: int, most_key: int) -> Array:
        return self._rows[self._keys.searchsorted(least_key) : self._keys.searchsorted(most_key, "right")]

    def find(self, key: int) -> int | None:
        return next(iter(self.between(key, key).tolist()), None)

    def admit(self, keys: Array) -> Array:
        """The row for each key, new if need be; or -1 while the table is full."""
        rows = self._look_up(keys)
        if rows.min(initial=0) >= 0:
            return rows
        fresh = np.unique(keys[rows < 0])[: MAX_VEHICLES - len(self._keys)]
        if len(fresh) > len(self._free):
            self._grow(len(self._keys) + len(fresh))
        taken, self._free = self._free[: len(fresh)], self._free[len(fresh) :]
        places = self._keys.searchsorted(fresh)
        self._keys, self._rows = np.insert(self._keys, places, fresh), np.insert(self._rows, places, taken)
        return self._look_up(keys)

    def _look_up(self, keys: Array) -> Array:
        if not len(self._keys):
            return np.full(len(keys), -1)
        places = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[places] == keys, self._rows[places], -1)

    def _grow(self, size: int) -> None:
        larger = np.zeros(min(MAX_VEHICLES, max(size, 2 * len(self.table))), ROW)
        larger["due_ns"] = NEVER
        larger[: len(self.table)] = self.table
        self.table, self._free = larger, np.append(self._free, np.arange(len(self.table), len(larger)))

    def forget_silent(self, now_ns: int) -> None:
        """Free the rows that are long silent and have nothing due. It looks only once a second."""
        if now_ns < self._sweep_ns:
            return
        self._sweep_ns = now_ns + SECOND
        silent = ((self.table["heard_ns"] < now_ns - REMEMBER_NS) & (self.table["due_ns"] == NEVER))[self._rows]
        freed = self._rows[silent]
        self.table["known"][freed] = self.table["active"][freed] = False
        self._keys, self._rows, self._free = self._keys[~silent], self._rows[~silent], np.append(self._free, freed)

    def follow_clocks(self, runs: Runs, stamps_ms: Array, times_ns: Array, period_ms: int) -> Array:
        """Each report's time on its vehicle's own clock, which does not wrap when the stamps do.

        The two dialects wrap at different points, so only differences carry over. Where stamps stand still or leap,
        and after a Deactivate, the time of arrival stands in for them.
        """
        table, first_rows = self.table, runs.rows[runs.firsts]
        waited = (times_ns - runs.previous(times_ns, table["heard_ns"])) // MILLISECOND
        steps = (stamps_ms - runs.previous(stamps_ms, table["stamp_ms"]) + period_ms // 2) % period_ms - period_ms // 2
        trusted = (steps != 0) & (steps > -_MOST_LATE_MS) & (steps < waited + _MOST_EARLY_MS)
        trusted[runs.firsts] &= table["active"][first_rows] | (steps[runs.firsts] > 0)
        steps = np.where(trusted, steps, np.maximum(waited, 1))
        new = runs.firsts[~table["known"][first_rows]]
        steps[new], table["clock_ms"][runs.rows[new]], table["sent_ms"][runs.rows[new]] = 0, stamps_ms[new], -1
        clocks: Array = table["clock_ms"][runs.rows] + runs.running_sums(steps)
        # An update of our own may have run ahead of a report that was on its way.
        sent = np.where(steps > 0, np.maximum(clocks, table["sent_ms"][runs.rows] + 1), clocks)
        last, rows = runs.lasts, runs.rows[runs.lasts]
        table["heard_ns"][rows], table["stamp_ms"][rows], table["clock_ms"][rows] = (
            times_ns[last],
            stamps_ms[last],
            clocks[last],
        )
        table["sent_ms"][rows], table["known"][rows] = np.maximum(sent[last], table["sent_ms"][rows]), True
        return sent

    def clocks_at(self, rows: Array, now_ns: int) -> Array:
        clocks: Array = self.table["clock_ms"][rows] + (now_ns - self.table["heard_ns"][rows]) // MILLISECOND
        return clocks

    def stamp_own_update(self, rows: Array, now_ns: int) -> Array:
        clocks: Array = np.maximum(self.clocks_at(rows, now_ns), self.table["sent_ms"][rows] + 1)
        self.table["sent_ms"][rows] = clocks
        return clocks


def to_dis_stamps(clocks_ms: Array) -> Array:
    """Relative timestamps, since a SIMNET clock may start anywhere."""
    stamps: Array = (clocks_ms % HOUR_MS * 2**31 + HOUR_MS // 2) // HOUR_MS << 1
    return stamps


def to_milliseconds(stamps: Array) -> Array:
    milliseconds: Array = ((stamps.astype(np.int64) >> 1) * HOUR_MS + 2**30) >> 31
    return milliseconds
