"""One SIMNET LAN, as a port of the world. It is a DIS port, with a bridge between that and the wire.

Translation costs about a millisecond for a batch of any size. So in each direction, what comes soon after a batch
waits for the next turn, which comes sooner for an event. The first datagram after a quiet spell goes at once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, NEVER, to_ns
from gateway.base.journal import Journal
from gateway.base.snapshot import LanSnapshot
from gateway.base.timers import Timer, Timers
from gateway.config.model import Lan
from gateway.lan.settings import LanSettings
from gateway.translation.dialect import ToDis
from gateway.translation.outcomes import Outcome, Tally
from gateway.translation.port import DialectPort, PortMaker, remap_of
from gateway.translation.remap import Remap
from gateway.translation.simnet.bridge import USED_TYPES, SimnetBridge
from gateway.translation.simnet.dis_to_simnet import TIMEOUT_NS
from gateway.translation.simnet.live_bridge import LiveBridge
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import dis
from gateway.wire.simnet import association, pdus, simulation
from gateway.world.world import World

__all__ = ["USED_TYPES", "port_maker", "terrain_of", "to_dis"]

STATE_TURN_NS, EVENT_TURN_NS = 20 * MILLISECOND, 5 * MILLISECOND
MAX_HELD_BYTES = 2**20  # beyond which a turn comes early
_ENTRY_BYTES = 100
_DATAGRAM = association.VERSION << 4 | association.Service.DATAGRAM
_APPEARANCE = bytes([pdus.VERSION, simulation.SimulationKind.VEHICLE_APPEARANCE])


def port_maker(lan: Lan) -> PortMaker:
    return partial(SimnetPort, terrain=terrain_of(lan), types=TypeTable(lan.types), remap=remap_of(lan))


def to_dis(lan: Lan) -> ToDis:
    bridge = SimnetBridge(terrain_of(lan), TypeTable(lan.types), Journal(lambda note: None), Tally(), attempts=1)

    def translate(now_ns: int, heard: Batch) -> Batch:
        bridge.hear_simnet(heard)
        return bridge.advance(now_ns).dis

    return translate


def terrain_of(lan: Lan) -> Terrain:
    assert lan.origin is not None
    placement = Placement(*lan.origin, Projection(lan.projection))
    return Terrain(replace(placement, extent_m=lan.extent) if lan.extent else placement)


def _is_only_appearances(datagram: bytes) -> bool:
    at = 0
    while datagram.startswith(_APPEARANCE, at + association.HEADER.itemsize) and datagram[at] == _DATAGRAM:
        at += association.HEADER.itemsize + association.UNIT_BYTES * datagram[at + 1]
    return at >= len(datagram)


class _TurnQueue:
    """Datagrams that wait for their direction's turn."""

    def __init__(self, is_only_state: Callable[[bytes], bool]) -> None:
        self._is_only_state = is_only_state
        self._datagrams: list[tuple[int, bytes]] = []
        self._bytes, self._taken_ns, self._turn_ns = 0, -STATE_TURN_NS, STATE_TURN_NS

    def __bool__(self) -> bool:
        return bool(self._datagrams)

    @property
    def is_full(self) -> bool:
        return self._bytes >= MAX_HELD_BYTES

    @property
    def deadline_ns(self) -> int:
        return self._taken_ns + self._turn_ns if self._datagrams else NEVER

    def add(self, batch: Batch) -> None:
        for time_ns, payload in batch:
            self._datagrams.append((time_ns, payload))
            self._bytes += len(payload) + _ENTRY_BYTES
            if not self._is_only_state(payload):
                self._turn_ns = EVENT_TURN_NS

    def take(self, now_ns: int) -> Batch | None:
        if now_ns < self.deadline_ns and not self.is_full:
            return None
        times_ns, payloads = zip(*self._datagrams, strict=True)
        self._datagrams, self._bytes, self._taken_ns, self._turn_ns = [], 0, now_ns, STATE_TURN_NS
        return Batch.of(payloads, times_ns)


class SimnetPort(DialectPort):
    def __init__(
        self,
        world: World,
        origin: int,
        settings: LanSettings,
        journal: Journal,
        terrain: Terrain,
        types: TypeTable,
        remap: Remap,
    ) -> None:
        """`remap` leads from this LAN's ids and types to everybody else's."""
        super().__init__(world, origin, replace(settings, has_fixed_heartbeat=True), journal)
        self._what, self._journal, self._types = f'LAN "{settings.name}"', journal, types
        self._to_shared, self._to_own = remap, remap.inverse()
        # The port ends far entities itself. This timeout is for those in a peer's exact datagrams.
        timeout_ns = max(TIMEOUT_NS, to_ns(settings.timeout_s))
        self._bridge = LiveBridge(self._what, terrain, types, journal, self.tally, timeout_ns)
        self._bridge.lost = self.lost
        self._heard, self._unspoken = _TurnQueue(_is_only_appearances), _TurnQueue(dis.is_entity_state)
        self._heard_datagrams = self._heard_bytes = self._now_ns = 0
        types.report = lambda text: journal.warn(self._now_ns, f"{self._what}: {text}")

    def set_timers(self, timers: Timers) -> None:
        """What the DIS port puts out goes to the bridge, whose answers are for the world. So it needs a full pass."""
        super().set_timers(timers)
        for each in self._sender, self._bridge, self._heard, self._unspoken:
            timers.set(Timer.TRANSLATION, each.deadline_ns)

    @property
    def is_idle(self) -> bool:
        return super().is_idle and not (self._heard or self._unspoken or self._bridge.exchange.has_delayed)

    def hear(self, now_ns: int, batch: Batch) -> None:
        if not len(batch):  # an empty batch starts the timeouts of a port that a reload has made
            super().hear(now_ns, batch)
        self._heard_datagrams += len(batch)
        self._heard_bytes += int(batch.spans["size"].sum())
        self._heard.add(batch)
        if self._heard.is_full:
            self.collect(now_ns)

    def collect(self, now_ns: int) -> None:
        self._now_ns = now_ns
        if heard := self._heard.take(now_ns):
            self._bridge.hear_simnet(self._remapped(heard, self._to_shared))
        if made := self._bridge.take_dis(now_ns):
            super().hear(now_ns, made)

    def take_output(self, now_ns: int) -> list[Batch]:
        for batch in super().take_output(now_ns):
            self._unspoken.add(batch)
        if unspoken := self._unspoken.take(now_ns):
            self._bridge.speak(now_ns, unspoken)
        apdus = self._bridge.take_simnet(now_ns)
        if not apdus:
            return []
        apdus.spans["time_ns"] = now_ns
        blocked = association.block(self._remapped(apdus, self._to_own))
        self._sent_datagrams += len(blocked)
        return [blocked]

    def why_not_shown(self, key: int) -> str:
        return self._bridge.dis_vehicles.why_not_shown(key)

    def snapshot(self) -> LanSnapshot:
        snapshot = super().snapshot()
        translations = dict.fromkeys((outcome.name.lower() for outcome in Outcome), 0) | snapshot.translations
        return replace(
            snapshot, translations=translations, heard_datagrams=self._heard_datagrams, heard_bytes=self._heard_bytes
        )

    def _remapped(self, batch: Batch, remap: Remap) -> Batch:
        if not remap:
            return batch
        payloads = []
        for _, datagram in batch:
            apdus, rest = association.split(datagram)
            payloads.append(b"".join(remap.simnet(apdu, self._types).encode() for apdu in apdus) + rest)
        return Batch.of(payloads, batch.spans["time_ns"].tolist())
