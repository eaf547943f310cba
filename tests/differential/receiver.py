"""A plain receiver: it dead reckons as the standard says, times entities out, and removes a munition that detonates."""

import cmath
from bisect import bisect_right
from itertools import groupby

from tests.differential.simulators import swept
from tests.support import pdus


class Receiver:
    def __init__(self, heard, simulator):
        """`heard` is one simulator's PDUs, each with its time in seconds."""
        self.events = [pdu for _, pdu in heard if pdu[2] in (2, 3, 13, 14)]
        self._simulator = simulator
        self.states = {simulator.vehicle: [], simulator.missile: []}
        self.status = {23: [], 28: []}
        for time_s, pdu in heard:
            if pdu[2] == 1:
                state = pdus.read_state(pdu)
                self.states[state.id].append((time_s, state))
            elif pdu[2] == 3:
                self.states[simulator.missile].append((time_s, None))
            elif pdu[2] in self.status:
                self.status[pdu[2]].append((time_s, pdus.unstamped(pdu)))

    def looks(self):
        living = (state for _, state in self.states[self._simulator.vehicle] if not state.is_deactivated)
        return [appearance for appearance, _ in groupby(state.appearance for state in living)]

    def last_word(self, pdu_type, time_s):
        return _latest(self.status[pdu_type], time_s)

    def draw(self, entity, time_s):
        """Its place and its turret's angle, or None while it is not shown."""
        heard_s, state = _latest(self.states[entity], time_s)
        if state is None or state.is_deactivated or time_s - heard_s >= self._simulator.timeout_s(state):
            return None
        age_s = 0 if state.appearance & pdus.FROZEN else time_s - heard_s
        place, velocity = self.place_of(state), complex(*state.velocity[:2])
        if state.algorithm >= 6:
            place += velocity * cmath.exp(1j * state.euler[0]) * swept(state.spin[2], age_s)
        elif state.algorithm >= 2:
            place += velocity * age_s + complex(*state.acceleration[:2]) * age_s**2 / 2
        turret, rate = [*state.joints[self._simulator.parts - 1 :], 0, 0][:2]
        return place, turret + rate * age_s

    def place_of(self, state):
        return complex(state.location[0] - self._simulator.origin, state.location[1])


def _latest(heard, time_s):
    place = bisect_right(heard, time_s, key=lambda each: each[0])
    return heard[place - 1] if place else (-1e9, None)
