"""Simulators whose entities come, change and go at random, and the check that a far LAN ends up showing them."""

import math
import random

import numpy as np
import pytest

from gateway.base.clock import SECOND
from gateway.wire import dis
from gateway.world.dead_reckoning import reckon_states
from tests.support import pdus
from tests.support.exercise import Place, TwoSites

HEARTBEAT_S = 5


class Crowd:
    """Each entity moves in a straight line between changes, so that where it should be is plain arithmetic."""

    def __init__(self, exercise: TwoSites, place: Place, seed: int, size: int, site: int = 1) -> None:
        self._exercise, self._place, self._dice = exercise, place, random.Random(seed)
        self._ids = [(site, 1, number) for number in range(1, size + 1)]
        self.living: dict[pdus.Id, dict] = {}
        self.is_restless = True
        for entity in self._ids[::2]:
            self._change(entity)
        self._step()

    @property
    def _now_s(self) -> float:
        return self._exercise.now_ns / SECOND

    def location(self, entity: pdus.Id, time_s: float) -> np.ndarray:
        each = self.living[entity]
        return each["origin"] + np.multiply(each["fields"]["velocity"], time_s - each["since_s"])

    def _step(self) -> None:
        for entity in self._dice.sample(self._ids, 2) if self.is_restless else ():
            chance = self._dice.random()
            if chance < 0.8 or entity not in self.living:
                self._change(entity)
                if chance < 0.1:
                    self._place.send(pdus.fire(entity, self._dice.choice(self._ids), time_s=self._now_s))
                continue
            if chance < 0.95:  # or else its simulator just stops speaking of it
                self._report(entity, appearance=pdus.DEACTIVATED)
            del self.living[entity]
        for entity, each in self.living.items():
            if self._now_s - each["reported_s"] > HEARTBEAT_S - 1:
                self._report(entity)
        self._exercise.after(0.2, self._step)

    def _change(self, entity: pdus.Id) -> None:
        dice, before = self._dice, self.living.get(entity)
        origin = self.location(entity, self._now_s) if before else np.array([pdus.EQUATOR_M, 0, 50.0 * entity[2]])
        news = {
            "velocity": dice.choice([pdus.ZERO, (0, dice.uniform(-9, 9), dice.uniform(-9, 9))]),
            "euler": (dice.uniform(-3, 3), dice.uniform(-1, 1), 0),
            "appearance": dice.choice((0, 1, pdus.DESTROYED)),
            "marking": dice.choice((b"ALPHA", b"BRAVO")),
            "records": [pdus.joint(dice.uniform(-3, 3))] * dice.choice((0, 1, 1, 1)),
            "algorithm": dice.randint(2, 5),
        }
        fields = before["fields"] | dict(dice.sample(sorted(news.items()), 2)) if before else news
        self.living[entity] = {"origin": origin, "since_s": self._now_s, "fields": fields}
        self._report(entity)

    def _report(self, entity: pdus.Id, **fields: int) -> None:
        each, now_s = self.living[entity], self._now_s
        each["reported_s"] = now_s
        self._place.send(pdus.entity_state(entity, now_s, self.location(entity, now_s), **each["fields"] | fields))

    def assert_shown_at(self, far: Place) -> None:
        """All that the far LAN has heard lately is the living, as they are, to the default tolerance."""
        lately = [each for each in far.heard if each[0] > self._exercise.now_ns - HEARTBEAT_S * SECOND]
        shown = {state.id: state for state in pdus.states(lately) if not state.is_deactivated}
        assert sorted(shown) == sorted(self.living)
        for entity, state in shown.items():
            fields = self.living[entity]["fields"]
            looks = state.appearance, state.marking, state.algorithm
            assert looks == (fields["appearance"], fields["marking"], fields["algorithm"]), entity
            # A stamp may be out by the time in which the entity moves one step, which doubles the error.
            assert math.dist(state.location, self.location(entity, pdus.seconds_between(0, state.stamp))) < 0.05, entity
            truth = pdus.entity_state(entity, **fields)
            _, (true, got) = reckon_states(np.frombuffer(truth[:144] + state.payload[:144], dis.ENTITY_STATE), 0.0)
            assert 2 * math.acos(min(1, abs(true @ got) / np.linalg.norm([true, got], axis=1).prod())) < math.radians(
                0.1
            )
            assert state.joints == pytest.approx(pdus.read_state(truth).joints, abs=math.radians(0.1))
