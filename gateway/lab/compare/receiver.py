"""A receiver on one LAN: it dead reckons each entity from the moment that its latest report arrived."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Bytes
from gateway.base.clock import MICROSECOND, SECOND
from gateway.lab.compare.reports import Keys
from gateway.lab.compare.tallies import Mask, Times
from gateway.wire import dis
from gateway.wire.updates import IN_STATE, IN_UPDATE

TIMEOUT_NS = 12 * SECOND
TIME_BITS = 42  # of microseconds, which is 50 days


def as_states(rows: Bytes) -> NDArray[Any]:
    return rows.view(dis.ENTITY_STATE)[:, 0]


class JudgedReceiver:
    """Its recent reports, sorted by entity and then by time. Rows stay bytes, which numpy moves much faster."""

    def __init__(self) -> None:
        self.keys: Keys = np.zeros(0, np.int64)
        self.times_ns: Times = np.zeros(0, np.int64)
        self.rows: Bytes = np.zeros((0, dis.STATE_BYTES), np.uint8)
        self.has_moved: Mask = np.zeros(0, bool)  # since the report before, whatever velocity it states

    def hear(self, keys: Keys, times_ns: Times, rows: Bytes) -> None:
        keys = np.concatenate([self.keys, keys])
        order = np.argsort(keys, kind="stable")
        self.keys = keys[order]
        self.times_ns = np.concatenate([self.times_ns, times_ns])[order]
        self.rows = np.concatenate([self.rows, rows]).take(order, axis=0)
        self.has_moved = np.concatenate([self.has_moved, np.zeros(len(rows), bool)])[order]
        if (is_update := self.rows[:, dis.TYPE_AT] == dis.UPDATE_TYPE).any():
            self._apply_updates(is_update)
        locations = as_states(self.rows)["location"]
        self.has_moved[1:] |= (self.keys[1:] == self.keys[:-1]) & (locations[1:] != locations[:-1]).any(axis=1)

    def keep(self, chosen: Mask) -> None:
        self.keys, self.times_ns, self.rows = self.keys[chosen], self.times_ns[chosen], self.rows[chosen]
        self.has_moved = self.has_moved[chosen]

    def forget(self, before_ns: int) -> None:
        """Drop the reports that are in force at no time from then on."""
        replaced = np.zeros(len(self.keys), bool)
        replaced[:-1] = (self.keys[1:] == self.keys[:-1]) & (self.times_ns[1:] < before_ns)
        self.keep(~replaced & (self.times_ns > before_ns - TIMEOUT_NS))

    def shown(self, keys: Keys, times_ns: Times) -> Times:
        """The row in force for each entity at each time, or -1 where the receiver does not draw it."""
        if not len(self.keys):
            return np.full(len(keys), -1)
        base_ns = int(self.times_ns.min()) - MICROSECOND

        def places(keys: Keys, times_ns: Times) -> Times:
            since = ((times_ns - base_ns) // MICROSECOND).clip(0, 2**TIME_BITS - 1)
            return np.asarray(np.searchsorted(self.keys, keys) << TIME_BITS | since)

        rows = np.searchsorted(places(self.keys, self.times_ns), places(keys, times_ns), "right") - 1
        active = as_states(self.rows)["appearance"][rows] & dis.DEACTIVATED == 0
        current = (rows >= 0) & (self.keys[rows] == keys) & (times_ns - self.times_ns[rows] < TIMEOUT_NS)
        return np.where(current & active, rows, -1)

    def _apply_updates(self, is_update: Mask) -> None:
        """An update takes what it lacks from the Entity State before it, and means nothing without one."""
        latest_full = np.maximum.accumulate(np.where(is_update, -1, np.arange(len(is_update))))
        known = (latest_full >= 0) & (self.keys[latest_full] == self.keys)
        updates = np.flatnonzero(is_update & known)
        news = self.rows[updates, IN_UPDATE]
        self.rows[updates] = self.rows[latest_full[updates]]
        self.rows[updates, IN_STATE] = news
        self.keep(known)
