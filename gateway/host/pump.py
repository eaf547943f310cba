"""Moves datagrams between the sockets and a site: wait once, drain, advance, flush.

Every turn is bounded, and serves every socket that is ready. So a process that falls behind takes larger batches, which
cost less for each PDU, and neither a LAN nor the WAN can starve the rest.
"""

import select
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.snapshot import Histogram
from gateway.config.lines import PeerPath
from gateway.host.lan.gatherer import Gatherer
from gateway.host.lan.sockets import RETRY_S, LanSockets
from gateway.host.read_scheduler import ReadScheduler
from gateway.host.recorder import Recorder
from gateway.host.tcp import TcpWays
from gateway.host.wan import MAX_READS, SparePorts, WanSocket
from gateway.link.cipher import Address, is_tcp
from gateway.observe.counters import LAG_BOUNDS_S
from gateway.site.read_policy import READ_INTERVAL_NS, socket_delay_ns

if TYPE_CHECKING:
    from gateway.site.site import Site

MAX_BATCHES = 4  # from one LAN in one turn
MAX_LAST_BATCHES = 128  # on closing: more than a full receive buffer holds
# After a datagram of this size the WAN is read again, up to so many times: the rest of its bundle has probably come.
FULL_BYTES, WAN_ROUNDS = 1000, 4
REFRESH_NS = SECOND  # so the datagrams between two refreshes are a rate
_RETRY_NS = to_ns(RETRY_S)

Recorders = Sequence[Recorder | None]  # in the order of the LANs


class Pump:
    def __init__(
        self,
        site: "Site",
        wan: WanSocket,
        lans: Sequence[LanSockets],
        dscps: Mapping[str, int],
        recorders: Recorders = (),
    ) -> None:
        self.site, self.lag = site, Histogram(LAG_BOUNDS_S)
        self.look_up: Callable[[str, str, int], None] = lambda peer, host, port: None
        self._poll = select.poll()
        self._spares = SparePorts(self._poll)
        self.tcp = TcpWays(self._poll, wan.counters, wan.journal)
        self.ways: Mapping[str, PeerPath] = {}  # by the name that an `Address` has for each
        self._retry_ns = NEVER
        self._gatherer, self._gathering_until_ns = Gatherer(), 0  # for a site with one LAN
        self._take(wan, lans, dscps, recorders)

    def rewire(
        self, wan: WanSocket, lans: Sequence[LanSockets], dscps: Mapping[str, int], recorders: Recorders
    ) -> None:
        """Change sockets, between two turns."""
        self._poll.unregister(self._wan_descriptor)
        self._read_scheduler.let_go()
        self._take(wan, lans, dscps, recorders)

    def _take(self, wan: WanSocket, lans: Sequence[LanSockets], dscps: Mapping[str, int], recorders: Recorders) -> None:
        self.wan, self._wan_descriptor, self._lans, self._dscps = wan, wan.fileno(), lans, dscps
        self._recorders = {index: recorder for index, recorder in enumerate(recorders) if recorder}
        self._poll.register(wan, select.POLLIN)
        self._read_scheduler = ReadScheduler(self._poll, len(lans))
        self._datagrams, self._datagrams_before = [0] * len(lans), [0] * len(lans)  # since the refresh, and before it
        self._deadline_ns = self._refresh_ns = time.monotonic_ns()

    def catch_up(self, lans: Sequence[LanSockets]) -> None:
        """Take in what those LANs have already said, and pass on all that has been heard."""
        for lan in lans:
            self._hear(self._lans.index(lan), MAX_LAST_BATCHES)
        self._advance()

    def stir(self) -> None:
        """Run a pass now, because the site has been given something to do."""
        self._advance()

    def wake_on(self, descriptor: int) -> None:
        """Let a turn end early when another descriptor is readable."""
        self._poll.register(descriptor, select.POLLIN)

    def turn(self) -> None:
        wake_ns = min(self._deadline_ns, self._refresh_ns, self._retry_ns, self._read_scheduler.next_ns)
        events = self._poll.poll(max(wake_ns - time.monotonic_ns(), 0) / MILLISECOND)
        heard = False
        for descriptor, event in events:
            if descriptor == self._wan_descriptor:
                heard |= self._receive(self.wan, event)
            elif spare := self._spares.by_descriptor.get(descriptor):
                heard |= self._receive(spare, event)
            elif self.tcp.owns(descriptor):
                for datagram, address in self.tcp.receive(descriptor, event):
                    self.site.receive_wan(time.monotonic_ns(), datagram, address)
                    heard = True
            else:
                self._read_scheduler.notice(descriptor)
        now_ns = time.monotonic_ns()
        if now_ns >= self._deadline_ns:
            self._read_scheduler.freshen(now_ns)
        for index in self._read_scheduler.due(now_ns):
            heard |= self._serve(now_ns, index)
        if heard or now_ns >= self._deadline_ns:
            self._advance()
        if self._retry_ns != NEVER:
            self._flush()
        if now_ns >= self._refresh_ns:
            self._refresh(now_ns)

    def _receive(self, wan: WanSocket, event: int) -> bool:
        if event & select.POLLERR:
            wan.take_errors()
        count, datagram = 0, b""
        for _ in range(WAN_ROUNDS):
            before = count
            for arrived_ns, datagram, address in wan.receive():
                self.site.receive_wan(arrived_ns, datagram, address)
                count += 1
            if count == before or count >= MAX_READS or len(datagram) < FULL_BYTES:
                break
        return count > 0

    def _serve(self, now_ns: int, index: int) -> bool:
        """Returns whether the site has been given anything, or is due to be."""
        lan, read_scheduler = self._lans[index], self._read_scheduler
        echoes, rest_until_ns = lan.counters.echoes, now_ns + READ_INTERVAL_NS
        if not self._gatherer.count:
            self._gathering_until_ns = self.site.gathering_until_ns(now_ns)
        count = self._hear(index, MAX_BATCHES, self._gatherer.count > 0 or now_ns < self._gathering_until_ns)
        datagrams = count + lan.counters.echoes - echoes
        self._datagrams[index] += datagrams
        is_gathering = self._gatherer.count > 0 and now_ns < self._gathering_until_ns
        if lan.more:
            read_scheduler.rest(index, now_ns)
        elif is_gathering:
            read_scheduler.rest(index, min(rest_until_ns, self._gathering_until_ns))
        elif coalescing_ns := self._coalescing_ns(index):
            read_scheduler.coalesce(index, rest_until_ns, now_ns + coalescing_ns, lan.event_descriptors)
        elif datagrams:
            read_scheduler.rest(index, rest_until_ns)
        else:
            read_scheduler.watch(index, lan.fileno())
        return not is_gathering and count + self._gatherer.count > 0

    def _coalescing_ns(self, index: int) -> int:
        """A LAN whose events have no socket of their own could not be woken by one, so it never waits."""
        lan, rate = self._lans[index], max(self._datagrams[index], self._datagrams_before[index])
        return socket_delay_ns(self.site.coalescing_ns, rate, lan.room) if lan.event_descriptors else 0

    def _hear(self, index: int, most_batches: int, may_gather: bool = False) -> int:
        lan, count = self._lans[index], 0
        for _ in range(most_batches):
            if len(batch := lan.receive()):
                may_gather = may_gather and self._gatherer.add(batch)
                if not may_gather:
                    self._release()
                    self.site.receive_lan(time.monotonic_ns(), index, batch)
                count += len(batch)
                if index in self._recorders:
                    self._recorders[index].add(batch, lan.destination)
            if not lan.more:
                break
        return count

    def _release(self) -> None:
        if self._gatherer.count:
            self.site.receive_lan(time.monotonic_ns(), 0, self._gatherer.take())

    def _advance(self) -> None:
        self._release()
        now_ns = time.monotonic_ns()
        if now_ns >= self._deadline_ns:
            self.lag.observe((now_ns - self._deadline_ns) / SECOND)
        out = self.site.advance(now_ns)
        self._deadline_ns = max(out.deadline_ns, now_ns)
        # The LANs go first. If the host dies between the two, nothing has been acknowledged that was not said.
        for index, batch in out.lan:
            lan = self._lans[index]
            lan.send(batch)
            self._retry_ns = now_ns
            if index in self._recorders:
                self._recorders[index].add(batch, lan.destination, lan.source)
        for payload, address, peer, source in out.wan:
            dscp = self._dscps.get(peer, 0) if peer else 0
            if source or "/" in address[0]:
                self._send_by_other_way(payload, address, source, peer is not None, dscp)
            elif payload:
                self.wan.send(payload, address, dscp)
        for lookup in out.lookups:
            self.look_up(lookup.path, lookup.host, lookup.port)

    def _send_by_other_way(self, payload: bytes, address: Address, source: int, is_peer: bool, dscp: int) -> None:
        """Send over TCP or from a spare port, and not from the site's own UDP socket."""
        host, _, way = address[0].partition("/")
        path = self.ways.get(way)
        if payload and is_tcp(address):
            self.tcp.send(payload, (address, source), path, is_peer, dscp)
        elif payload and (path or not way) and (wan := self._spares.socket(self.wan, (address, source), path, is_peer)):
            wan.send(payload, (host, address[1]), dscp)

    def _flush(self) -> None:
        backlogs = [lan for lan in self._lans if not lan.flush()]
        self._retry_ns = time.monotonic_ns() + _RETRY_NS if backlogs else NEVER

    def _refresh(self, now_ns: int) -> None:
        self._refresh_ns = now_ns + REFRESH_NS
        self._datagrams, self._datagrams_before = [0] * len(self._lans), self._datagrams
        self._read_scheduler.let_go()
        self.wan.refresh()
        self._spares.close_idle(now_ns)
        self.tcp.expire(now_ns)
        for lan in self._lans:
            lan.refresh()
        for recorder in self._recorders.values():
            recorder.refresh(self.site.silences_s(now_ns))

    def resolved(self, path: str, address: Address | None) -> None:
        self.site.resolved(time.monotonic_ns(), path, address)
        self._advance()

    def close(self) -> None:
        """Take in what the LANs have already said, and no more. Keep turning until `closed`."""
        self._read_scheduler.let_go()
        for index in range(len(self._lans)):
            self._hear(index, MAX_LAST_BATCHES)
        self._release()
        self._read_scheduler = ReadScheduler(self._poll, 0)
        self.site.close(time.monotonic_ns())
        self._advance()

    @property
    def closed(self) -> bool:
        return self.site.closed and self._retry_ns == NEVER
