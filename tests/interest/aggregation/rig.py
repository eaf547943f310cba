"""An aggregator joined straight to a gallery, with a LAN on each side and one viewer, in simulated time."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.base.journal import Journal
from gateway.interest.aggregation.aggregator import Aggregator
from gateway.interest.aggregation.order_of_battle import OrderOfBattle, Unit
from gateway.interest.aggregation.receiver import AggregateReceiver
from gateway.lan.receiver import LanReceiver
from gateway.lan.settings import LanSettings
from gateway.world.messages import Message
from gateway.world.table import BORN, MAX_ENTITIES
from gateway.world.world import World
from tests.support import pdus
from tests.support.aggregates import Aggregate, read_aggregate, standing

TICK_NS = 200 * MILLISECOND
FAR_CLOCK_NS = 3590 * SECOND  # so that the far site's stamps pass the hour
PEER = 5


def at(east_km: float, north_km: float = 1) -> tuple[float, float, float]:
    """Near where the equator meets the prime meridian."""
    return pdus.EQUATOR_M, 1000 * east_km, 1000 * north_km


class Rig:
    """Every entity that is heard is counted, and none times out."""

    def __init__(self, units: Sequence[Unit] = (), viewer: Sequence[float] = at(0)) -> None:
        self.world, self.far_world = World(), World()
        self.order_of_battle = OrderOfBattle(self.world, units)
        self.aggregator = Aggregator(self.world, self.order_of_battle, 0)
        self.aggregate_receiver = AggregateReceiver(self.far_world, PEER, "far")
        self.viewer, self.coarseness, self.bytes_a_tick = viewer, 0, 10_000
        self.now_ns = 0
        self.payloads: list[tuple[int, bytes]] = []
        self.messages: list[Message] = []
        self.heard: list[Aggregate] = []
        self._receivers = [
            LanReceiver(self.world, n, LanSettings("lan", n, True, 1e5, {}, False, 10**6, None), Journal())
            for n in range(2)
        ]
        self._distances = np.zeros(MAX_ENTITIES, np.float32)
        self.aggregator.review(0, self._distances, 0)

    @property
    def now_s(self) -> float:
        return self.now_ns / SECOND

    @property
    def far_ns(self) -> int:
        return self.now_ns + FAR_CLOCK_NS

    @property
    def standing(self) -> list[Aggregate]:
        return standing(self.heard)

    @property
    def headcount(self) -> int:
        return sum(each.count for each in self.standing)

    def roll_call(self) -> list[tuple[str, int]]:
        return sorted((each.marking, each.count) for each in self.standing)

    def rows(self, *entities: pdus.Entity) -> np.ndarray:
        return np.array([self.world.find(0, 0, 1 << 48 | int.from_bytes(pdus.packed_id(e))) for e in entities])

    def state(self, entity: pdus.Entity, location: Sequence[float], *motion: Any, **fields: Any) -> bytes:
        return pdus.entity_state(entity, self.now_s, location, *motion, **fields)

    def put(self, entity: pdus.Entity, location: Sequence[float], *motion: Any, **fields: Any) -> None:
        self.hear([self.state(entity, location, *motion, **fields)])

    def hear(self, payloads: Iterable[bytes], channel: int = 0) -> None:
        self._receivers[channel].hear(self.now_ns, Batch.of(list(payloads), self.now_ns))
        self._end_pass()

    def run(self, seconds: float) -> None:
        for _ in range(to_ns(seconds) // TICK_NS):
            self.now_ns += TICK_NS
            self._receivers[0]._heartbeats.expire(self.now_ns)
            self._end_pass()
            self.aggregator.review(self.now_ns, self._distances, self.coarseness)
            self.deliver(self.aggregator.take(self.now_ns, self.bytes_a_tick))

    def deliver(self, payloads: Iterable[tuple[int, bytes]] = ()) -> None:
        for channel, payload in payloads:
            self.payloads.append((channel, payload))
            self.aggregate_receiver.take(self.far_ns, self.far_ns, channel, payload)
        self.aggregate_receiver.write(self.far_ns)
        ours = [message for message in self.far_world.messages if message.origin == PEER]
        self.messages += ours
        self.heard += [read_aggregate(message.data, self.now_ns) for message in ours]
        self.far_world.end_pass(self.far_ns)

    def positions(self) -> np.ndarray:
        motion = self.world.entities.motion[: self.world.used]
        return motion["location"] + motion["velocity"] * ((self.now_ns - motion["time_ns"]) / SECOND)[:, None]

    def outside(self) -> int:
        """The entities that no standing aggregate's sphere holds."""
        positions, spheres = self.positions(), self.standing
        centres = np.array([each.centre_at(self.now_s) for each in spheres] or [[math.inf] * 3])
        radii = np.array([each.dimensions[0] / 2 for each in spheres] or [0])
        return int((np.linalg.norm(positions[:, None] - centres, axis=2) > radii).all(axis=1).sum())

    def _end_pass(self) -> None:
        for message in self.world.messages:
            self.order_of_battle.hear(message)
        self.order_of_battle.notice()
        self._distances[: self.world.used] = np.linalg.norm(self.positions() - self.viewer, axis=1)
        changed = self.world.changed
        self.aggregator.join(self.now_ns, changed[self.world.entities.rows["changes"][changed] & BORN != 0])
        self.world.end_pass(self.now_ns)
