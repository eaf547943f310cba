"""Synthetic DIS traffic: a seeded battle, worked out one simulator frame at a time, in memory that does not grow."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np

from gateway.base.clock import to_ns
from gateway.lab.traffic.combat import Combat
from gateway.lab.traffic.emitters import Net, Radars
from gateway.lab.traffic.forces import FRAME_NS, Forces
from gateway.lab.traffic.ground import Ground
from gateway.lab.traffic.motion import Motion
from gateway.lab.traffic.reports import StateEmitter
from gateway.lab.traffic.scenario import Scenario


def battle(entities: int, seconds: float, seed: int = 1, **options: Any) -> Iterator[tuple[int, bytes]]:
    """The time and payload of each datagram, in time order from zero. `options` are the fields of Scenario."""
    scenario = Scenario(entities, **options)
    # Each part has its own stream, so that adding radios, say, leaves the vehicles' tracks as they were.
    for_setting, for_motion, for_combat, for_radios = np.random.default_rng([seed, scenario.site]).spawn(4)
    ground = Ground(scenario.origin)
    forces = Forces(scenario, for_setting)
    motion = Motion(forces, ground, for_motion)
    sources: list[StateEmitter | Combat | Radars | Net] = [
        StateEmitter(forces, ground, motion, for_setting),
        Combat(forces, ground, motion, for_combat),
        Radars(forces, motion, for_setting),
        *(Net(number, forces, ground, motion, for_radios) for number in range(scenario.nets)),
    ]
    end_ns = to_ns(seconds)
    for frame in range(-(-end_ns // FRAME_NS)):
        sent = sorted((each for source in sources for each in source.step(frame)), key=itemgetter(0))
        yield from (each for each in sent if each[0] < end_ns)
        motion.step()
