"""A DIS LAN in a world that may hold SIMNET. It never sees an annex, and may have its own version and ids."""

from functools import partial

import numpy as np

from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.lan.settings import LanSettings
from gateway.translation.dis.rewriter import Rewriter
from gateway.translation.outcomes import Fairness, Outcome
from gateway.translation.port import DialectPort, PortMaker, remap_of
from gateway.translation.remap import Remap
from gateway.translation.simnet import annex
from gateway.wire.simnet import association, pdus
from gateway.wire.spans import compacted
from gateway.world.messages import EXACT_KINDS
from gateway.world.world import World


def port_maker(lan: Lan) -> PortMaker:
    return partial(DisPort, version=lan.dis_version, remap=remap_of(lan))


class DisPort(DialectPort):
    def __init__(
        self, world: World, origin: int, settings: LanSettings, journal: Journal, version: int | None, remap: Remap
    ) -> None:
        """`remap` leads from this LAN's ids and types to everybody else's."""
        super().__init__(world, origin, settings, journal)
        self._fairness = Fairness(journal)
        self._inward = Rewriter(None, remap, self.tally) if remap else None
        self._outward = Rewriter(version, remap.inverse(), self.tally) if version or remap else None
        self._lacks_updates = version in (4, 5)

    def hear(self, now_ns: int, batch: Batch) -> None:
        super().hear(now_ns, self._inward.rewrite(compacted(batch)) if self._inward else batch)

    def take_output(self, now_ns: int) -> list[Batch]:
        # Only a peer in exact fidelity sends Entity State Updates, and expanding them is slow.
        if self._lacks_updates and self._outward and any(each.kind in EXACT_KINDS for each in self._world.messages):
            self._lacks_updates = False
            self._outward.expand_updates()
        spoken = []
        for batch in super().take_output(now_ns):
            if annex.may_be_in(batch):
                batch = self._without_annexes(now_ns, batch)
            if self._outward:
                batch = self._outward.rewrite(compacted(batch))
            if count := len(batch):
                self._sent_datagrams += count
                spoken.append(batch)
        return spoken

    def _without_annexes(self, now_ns: int, batch: Batch) -> Batch:
        found = annex.find(batch)
        for _, carrier in Batch(batch.data, batch.spans[np.flatnonzero(found.forms == annex.Form.ALONE)]):
            for apdu in association.split(annex.read_body(carrier)[0])[0]:
                name = pdus.name(apdu.protocol, apdu.data)
                if apdu.data and name != "marker":  # which is shown as entities
                    self.tally.add("simnet", name, Outcome.NO_COUNTERPART)
                    self._fairness.note_loss(now_ns, "simnet", name)
        return annex.cut_off(batch, found)
