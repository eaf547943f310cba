"""One LAN of the config: its port, with the guard against loops and the cap on entities."""

from dataclasses import dataclass

from gateway.base.batch import Batch
from gateway.base.clock import NEVER
from gateway.base.snapshot import LanSnapshot
from gateway.config import model
from gateway.interest.cap import Cap
from gateway.interest.viewers import Viewers
from gateway.lan.copies import Copies
from gateway.site.lans import DialectPort
from gateway.world.world import World


@dataclass(slots=True)
class Attachment:
    config: model.Lan
    origin: int
    port: DialectPort
    copies: Copies
    cap: Cap | None = None

    @property
    def deadline_ns(self) -> int:
        return min(self.port.deadline_ns, self.copies.deadline_ns, self.cap.deadline_ns if self.cap else NEVER)

    @property
    def chores_ns(self) -> int:
        """When it next has anything to do but put out what is waiting."""
        if self.cap or self.config.protocol != "dis":
            return self.deadline_ns
        return min(self.port.chores_ns, self.copies.deadline_ns)

    def follow(self, world: World, viewers: Viewers) -> None:
        """If its entities are capped, it is shown those nearest to these."""
        if self.cap:
            self.cap.follow(viewers)
        elif self.config.max_entities:
            self.cap = Cap(world, self.origin, self.port.settings.channel, self.config.max_entities, viewers)

    def hear(self, now_ns: int, batch: Batch) -> Batch:
        """Returns what was no copy."""
        batch = self.copies.sift(now_ns, batch) if self.config.protocol == "dis" else batch
        self.port.hear(now_ns, batch)
        return batch

    def write(self, now_ns: int) -> None:
        self.copies.write(now_ns)
        self.port.write(now_ns)

    def read(self, now_ns: int) -> list[Batch]:
        if self.cap and (change := self.cap.choose(now_ns)):
            self.port.admit(*change)
        batches = self.port.read(now_ns)
        return self.copies.speak(now_ns, batches) if self.config.protocol == "dis" else batches

    def snapshot(self) -> LanSnapshot:
        return self.copies.counted(self.port.snapshot())
