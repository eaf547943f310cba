"""All the links of one site, and their paths: it keeps them as configured, and gathers what is due to be sent."""

import hashlib
from collections.abc import Iterator
from math import inf

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.connection import Connection
from gateway.link.contract import Packet, PathSettings
from gateway.link.demultiplexer import Demultiplexer, PendingHandshakes
from gateway.link.dialler import Lookup
from gateway.link.link import Link
from gateway.link.pacer import Lateness
from gateway.link.path import Path
from gateway.link.subflow import Subflow
from gateway.link.transmitter import Outgoing, Transmitter
from gateway.link.uplink import Uplink

__all__ = ["Endpoint", "Lookup", "Outgoing"]

LEAST_PACING_WAKE_NS = MILLISECOND  # a fast line is filled in short bursts, rather than with a wake for each packet


class Endpoint:
    """A site's end of all its links. Its user calls `receive`, and then `run_timers` and `transmit`."""

    def __init__(self, cipher: Cipher, journal: Journal, seed: int, uplink_bps: float | None = None) -> None:
        self._cipher, self._journal, self._seed = cipher, journal, seed
        self._transmitters: list[Transmitter] = []
        self._leaving: list[Transmitter] = []  # removed, with goodbyes still to say
        self._pending = PendingHandshakes(cipher, journal, self._transmitters)
        self._demultiplexer = Demultiplexer(self._pending, self._transmitters)
        self._connections: dict[str, Connection] = {}
        self._uplink_bps = uplink_bps
        self._uplinks: dict[str | None, Uplink] = {}  # by the name of the paths that share each. None is the site's
        self._unshared: list[Transmitter] = []
        self._active_ns: int | None = None
        self.is_promoted = False
        self.is_standby = False  # it neither dials nor answers
        self._lateness = Lateness()
        self._is_closing = False
        self._now_ns = self._sent_ns = self._removals = 0

    @property
    def strangers(self) -> dict[str, int]:
        return dict(self._pending.strangers)

    @property
    def closed(self) -> bool:
        return self._is_closing and not any(transmitter.goodbyes for transmitter in self._leaving + self._transmitters)

    @property
    def deadline_ns(self) -> int:
        """When to call `run_timers` and `transmit`, and never before the last call.

        The driver's lateness is measured from the first deadline that it reads after a wake.
        """
        deadline_ns = self._pending.deadline_ns() if self._pending.callers else NEVER
        for transmitter in self._leaving + self._transmitters:
            free_ns = transmitter.path.free_ns
            if free_ns > self._now_ns:
                free_ns = max(free_ns, self._sent_ns + LEAST_PACING_WAKE_NS)
            deadline_ns = min(deadline_ns, transmitter.timer_ns(), max(transmitter.due_ns(), free_ns))
        deadline_ns = max(deadline_ns, self._now_ns)
        self._lateness.note_deadline(deadline_ns)
        return deadline_ns

    def add(self, now_ns: int, *paths: PathSettings) -> Link:
        name = paths[0].name
        digest = hashlib.sha256(f"{self._seed + self._removals} {now_ns} {self._cipher.fingerprint} {name}".encode())
        connection = self._connections[name] = Connection(int.from_bytes(digest.digest()[:8]) or 1, self._journal, name)
        self._active_ns = now_ns if self._active_ns is None else self._active_ns
        connection.active_ns, connection.is_promoted = self._active_ns, self.is_promoted
        connection.subflows += [self._open(now_ns, connection, each).subflow for each in paths]
        self._share_uplinks(now_ns)
        return Link(connection)

    def remove(self, now_ns: int, name: str) -> None:
        """Say goodbye. The name may be added again at once."""
        for transmitter in self._of(self._connections.pop(name)).values():
            self._forget(transmitter)
            transmitter.close()
            self._leaving.append(transmitter)
        self._removals += 1

    def update(self, now_ns: int, *paths: PathSettings) -> None:
        """Change any settings of a link. Its streams carry on, unless a path is added, removed or renamed."""
        connection = self._connections[paths[0].name]
        old = self._of(connection)
        is_reshaped = old.keys() != {each.path for each in paths}
        kept = [old.pop(each.path) if each.path in old else self._open(now_ns, connection, each) for each in paths]
        for transmitter, settings in zip(kept, paths, strict=True):
            transmitter.subflow.configure(now_ns, settings)
        for transmitter in old.values():
            self._forget(transmitter)
            connection.former_sent_bytes += transmitter.path.sent_bytes
        connection.subflows[:] = [each.subflow for each in kept]
        connection.scheduler.forget()
        if is_reshaped:
            connection.reset(now_ns, "its paths have changed")
        self._share_uplinks(now_ns)

    def promote(self, now_ns: int) -> None:
        """Dial and answer from now on. Peers leave any other host of this site for this one."""
        was_standby, self.is_standby, self.is_promoted, self._active_ns = self.is_standby, False, True, now_ns
        for transmitter in self._transmitters:
            transmitter.connection.active_ns, transmitter.connection.is_promoted = now_ns, True
            if was_standby:
                transmitter.goodbyes = None
                transmitter.subflow.hang_up(now_ns, 0)
                transmitter.subflow.begin(now_ns)
                transmitter.connection.reset(now_ns, "this host is active again")

    def stand_by(self) -> None:
        """Say goodbye, and then neither dial nor answer."""
        self.is_standby = True
        self._pending.callers.clear()
        for transmitter in self._transmitters:
            transmitter.close()

    def rekey(self, now_ns: int, cipher: Cipher) -> None:
        """Use a new key. Each session is replaced as soon as its peer accepts that key, and serves until then."""
        if cipher.fingerprint != self._cipher.fingerprint:
            self._cipher = cipher
            self._pending.rekey(cipher)
            for transmitter in self._transmitters:
                transmitter.subflow.dialler.cipher = cipher
                transmitter.subflow.replace_sessions(now_ns)

    def set_uplink(self, now_ns: int, rate_bps: float | None) -> None:
        self._uplink_bps = rate_bps
        self._share_uplinks(now_ns)

    def run_timers(self, now_ns: int) -> None:
        """Find losses, dial, and give up on what is silent. The links may have events afterwards."""
        self._now_ns, grace_ns = now_ns, self._lateness.note_wake(now_ns)
        if self._pending.callers:
            self._pending.on_timeout(now_ns)
        for transmitter in self._leaving + self._transmitters:
            transmitter.run_timers(now_ns)
            transmitter.path.pacer.grace_ns = grace_ns
        for connection in self._connections.values():
            connection.scheduler.review(now_ns)
        for uplink in self._uplinks.values():
            uplink.pacer.grace_ns = grace_ns

    def transmit(self, now_ns: int, outgoing: list[Outgoing]) -> Iterator[Packet]:
        """Append to `outgoing` all that the lines have room for. Fill each packet before taking the next."""
        for uplink in self._uplinks.values():
            yield from uplink.send(now_ns, outgoing)
        for transmitter in self._unshared:
            while transmitter.is_ready(now_ns):
                if (datagram := (yield from transmitter.send(now_ns))) is not None:
                    outgoing.append(datagram)
        if outgoing:
            self._sent_ns = now_ns
        if self._leaving and not all(each.goodbyes for each in self._leaving):
            self._leaving[:] = [each for each in self._leaving if each.goodbyes]
            self._share_uplinks(now_ns)

    def take_lookups(self) -> list[Lookup]:
        lookups = []
        for transmitter in self._transmitters:
            dialler = transmitter.subflow.dialler
            if dialler.lookup is not None:
                lookups.append(dialler.lookup)
                dialler.lookup = None
        return lookups

    def resolved(self, now_ns: int, path: str, address: Address | None) -> None:
        for transmitter in self._transmitters:
            if transmitter.path.settings.title == path:
                transmitter.subflow.dialler.resolved(now_ns, address)
                transmitter.subflow.timers_ns = now_ns

    def close(self, now_ns: int) -> None:
        self._is_closing = True
        self._pending.callers.clear()
        for transmitter in self._transmitters:
            transmitter.close()

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> str | None:
        """Returns the name of the link that now has events, if any has."""
        if self._is_closing or self.is_standby:
            return None
        self._demultiplexer.receive(now_ns, datagram, address)
        return self._demultiplexer.reached

    def _of(self, connection: Connection) -> dict[str, Transmitter]:
        return {each.path.settings.path: each for each in self._transmitters if each.connection is connection}

    def _open(self, now_ns: int, connection: Connection, settings: PathSettings) -> Transmitter:
        path = Path(settings, self._cipher.overhead_bytes)
        for former in self._leaving:
            if former.path.settings.title == settings.title:
                path.pacer = former.path.pacer  # its goodbyes use the same line
                path.resize()
        subflow = Subflow(now_ns, self._cipher, self._journal, path, connection.exchange)
        self._transmitters.append(Transmitter(subflow, connection))
        if self.is_standby:
            self._transmitters[-1].close()
        return self._transmitters[-1]

    def _forget(self, transmitter: Transmitter) -> None:
        self._transmitters.remove(transmitter)
        self._pending.forget(transmitter)
        self._demultiplexer.forget(transmitter)

    def _share_uplinks(self, now_ns: int) -> None:
        old, self._uplinks, self._unshared = self._uplinks, {}, []
        for transmitter in self._leaving + self._transmitters:
            path, settings = transmitter.path, transmitter.path.settings
            name, rate_bps = (settings.path, settings.uplink_bps) if settings.uplink_bps else (None, self._uplink_bps)
            if rate_bps is None:
                path.uplink_pacer = None
                path.set_share(inf)
                self._unshared.append(transmitter)
                continue
            if name not in self._uplinks:
                self._uplinks[name] = Uplink(rate_bps)
                self._uplinks[name].pacer.free_ns = old[name].pacer.free_ns if name in old else 0
            self._uplinks[name].add(now_ns, transmitter)
