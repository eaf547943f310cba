"""One LAN of the config, as a `Port`."""

from gateway.base.batch import Batch
from gateway.base.reports import LanView
from gateway.base.snapshot import Concern, LanSnapshot
from gateway.base.timers import Timer, Timers
from gateway.config import model
from gateway.interest.entity_cap import EntityCap
from gateway.interest.local_interest import Viewers
from gateway.lan.loop_guard import LoopGuard
from gateway.site.port import SiteContext
from gateway.site.settings import lan_settings
from gateway.translation.port import PortMaker
from gateway.world.query import Entity

LAN_TIMERS = Timer.LAN_OUTPUT, Timer.LAN_TIMEOUTS, Timer.LOOP_GUARD, Timer.ENTITY_CAP, Timer.TRANSLATION


class LanPort:
    """From the wire inwards: the loop guard, the dialect's translation, and a DIS receiver and sender."""

    def __init__(self, context: SiteContext, site: str, config: model.Lan, origin: int, make: PortMaker) -> None:
        self._world, self.config, self.origin = context.world, config, origin
        self.interface = make(context.world, origin, lan_settings(config), context.journal)
        self.channel, self.is_dis = self.interface.settings.channel, config.dialect.is_dis
        self.loop_guard = LoopGuard(context.world, origin, self.channel, config.name, site, context.journal)
        self.output: list[Batch] = []  # of the latest `egress`
        self._cap: EntityCap | None = None

    def follow(self, viewers: Viewers) -> None:
        """If its entities are capped, it is shown those nearest to these viewers."""
        if self._cap:
            self._cap.follow(viewers)
        elif self.config.max_entities:
            self._cap = EntityCap(self._world, self.origin, self.channel, self.config.max_entities, viewers)

    def receive(self, now_ns: int, batch: Batch) -> Batch:
        """DIS goes into the world at once. Returns the datagrams that are not duplicates from a loop."""
        batch = self.loop_guard.sift(now_ns, batch) if self.is_dis else batch
        self.interface.hear(now_ns, batch)
        return batch

    def ingress(self, now_ns: int) -> None:
        self.interface.collect(now_ns)

    def expire(self, now_ns: int) -> None:
        self.loop_guard.write(now_ns)
        self.interface.expire(now_ns)

    def egress(self, now_ns: int) -> None:
        if self._cap and (change := self._cap.choose(now_ns)):
            self.interface.admit(*change)
        batches = self.interface.take_output(now_ns)
        self.output = self.loop_guard.speak(now_ns, batches) if self.is_dis else batches

    def set_timers(self, timers: Timers) -> None:
        self.interface.set_timers(timers)
        timers.set(Timer.LOOP_GUARD, self.loop_guard.deadline_ns)
        if self._cap:  # which must see the other ports' changes before anything more is put out
            timers.set(Timer.ENTITY_CAP, min(self._cap.deadline_ns, timers.due_ns(Timer.LAN_OUTPUT)))

    def concerns(self, now_ns: int) -> list[Concern]:
        return list(self.loop_guard.concerns(now_ns))

    def view(self, entity: Entity) -> LanView:
        """Whether it is shown a live entity of its channel that came in on another port."""
        if self._world.entities.hidden[entity.origin]:
            return LanView(self.config.name, True, "as exact datagrams")
        if self._cap and not self._cap.admits(entity.row):
            reason = f"max_entities = {self.config.max_entities} is reached, by entities nearer to its viewers"
        elif self._world.find_anywhere(entity.channel, entity.key) != entity.row:
            reason = "another simulator uses the same id, and is shown in its place"
        else:
            reason = self.interface.why_not_shown(entity.key)
        return LanView(self.config.name, not reason, reason or "shown")

    def snapshot(self) -> LanSnapshot:
        return self.loop_guard.counted(self.interface.snapshot())
