"""What another host of this site says on its LANs. That is the far sites' traffic, so none of it is passed on.

Its events are remembered, so that they are not said twice after a takeover. A standby also follows its entities, and
speaks for them from its promotion until the peers have told of them again.
"""

from typing import Annotated

import numpy as np

from gateway.base.arrays import Table
from gateway.base.batch import SPAN, Batch, source_text
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.kernel import kernel
from gateway.base.snapshot import Concern
from gateway.lan.receiver import LanReceiver
from gateway.site.lan import LanPort
from gateway.site.port import SiteContext
from gateway.site.port_table import PortTable
from gateway.wire import dis
from gateway.wire.sending_port import sending_port
from gateway.world import query, table

# How long to wait for a link after a promotion; and then for the peers to tell of one more inherited entity.
FIRST_PATIENCE_NS, PATIENCE_NS = 12 * SECOND, 5 * SECOND
REVIEW_NS = SECOND // 2
OVERLAP_NS = 3 * SECOND  # both hosts may speak for this long in a handover
CONCERN_NS = 7 * SECOND  # longer than a heartbeat, so a host that is silent for this long has stopped
_EVENT_TYPES = np.array(sorted(dis.EVENT_TYPES))


@kernel
def has_source_port(spans: Annotated[Table, SPAN], port: int) -> bool:
    count = 0
    for place in range(len(spans)):
        count += spans[place]["source"] & 0xFFFF == port
    return count > 0


class OtherHost:
    def __init__(self, context: SiteContext, ports: PortTable, now_ns: int) -> None:
        self._context, self._world, self._ports = context, context.world, ports
        self._picture: tuple[int, LanReceiver] | None = None  # with its origin
        self._active_ns, self._heard_ns, self._where = now_ns, -NEVER, ""
        self._given_up_ns = self.deadline_ns = NEVER

    def sift(self, now_ns: int, lan: LanPort, batch: Batch) -> Batch:
        """Take out the datagrams that the other host sent, and return the simulators' own."""
        port = sending_port(self._ports.config.site.name)
        if not has_source_port(batch.spans, port):
            return batch
        is_from_other = batch.spans["source"] & 0xFFFF == port
        spans = batch.spans[is_from_other]
        self._heard_ns, self._where = now_ns, f'{source_text(int(spans["source"][0]))} on LAN "{lan.config.name}"'
        if lan.is_dis:
            spans = spans[spans["size"] >= dis.HEADER_BYTES]
            types = batch.data[spans["start"] + dis.TYPE_AT]
            for time_ns, event in Batch(batch.data, spans[np.isin(types, _EVENT_TYPES)]):
                self._context.said.note(lan.channel, time_ns, event)
            self._follow(now_ns, lan, Batch(batch.data, spans[types == dis.ENTITY_STATE_TYPE]))
        return Batch(batch.data, batch.spans[~is_from_other])

    @property
    def is_understood(self) -> bool:
        """Whether this host knows which events the other has said."""
        return self._heard_ns > -NEVER and all(
            _is_plain(lan) and not lan.config.dis_version for lan in self._ports.lans
        )

    def promote(self, now_ns: int) -> None:
        self._active_ns, self._given_up_ns = now_ns, now_ns + FIRST_PATIENCE_NS

    def expire(self, now_ns: int) -> None:
        """After a promotion, let go of each inherited entity once a peer has told of it, and at last of the rest."""
        if self._picture is None or now_ns < self.deadline_ns:
            return
        (origin, receiver), self.deadline_ns = self._picture, now_ns + REVIEW_NS
        if self._context.endpoint.is_standby:
            receiver.expire(now_ns)
            return
        rows, keys = query.live_rows_from(self._world, [origin]), self._world.entities.rows["key"]
        live = self._world.live_rows()
        told = rows[np.isin(keys[rows], keys[live[self._world.entities.rows["origin"][live] != origin]])]
        if len(told):
            self._given_up_ns = max(self._given_up_ns, now_ns + PATIENCE_NS)
            table.release(self._world.entities, told, now_ns)
        if now_ns >= self._given_up_ns or self._is_exact or len(told) == len(rows):
            table.stir(self._world.entities, origin, table.RELEASED, now_ns)
            self._world.close_port(now_ns, origin)
            self._picture, self.deadline_ns = None, NEVER

    def concerns(self, now_ns: int) -> tuple[Concern, ...]:
        is_rival = self._heard_ns > max(self._active_ns + OVERLAP_NS, now_ns - CONCERN_NS)
        text = (
            f"another host of this site speaks from {self._where}. Run `longhaul demote` at one of the two, or stop it"
        )
        return (Concern("two_hosts", text),) if is_rival and not self._context.endpoint.is_standby else ()

    @property
    def _is_exact(self) -> bool:
        return any(peer.exact.is_sending or peer.theirs.is_exact for peer in self._ports.peers.values())

    def _follow(self, now_ns: int, lan: LanPort, states: Batch) -> None:
        """As a standby, keep the entities that the other host shows. Only a single, untranslated LAN allows that."""
        if len(self._ports.lans) == 1 and _is_plain(lan) and not self._is_exact and self._context.endpoint.is_standby:
            if self._picture is None:
                origin, self.deadline_ns = self._world.open_port(now_ns), now_ns
                self._picture = (
                    origin,
                    LanReceiver(self._world, origin, lan.interface.settings, Journal(lambda note: None)),
                )
            self._picture[1].hear(now_ns, states)


def _is_plain(lan: LanPort) -> bool:
    """Whether a LAN's ids and types are the same as everywhere else."""
    return lan.is_dis and not (lan.config.map_site or lan.config.map_exercise or lan.config.map_type)
