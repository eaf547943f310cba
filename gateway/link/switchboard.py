"""All the links of one site, behind one UDP socket: it keeps them as configured, and gathers what is due to be sent."""

import hashlib
from collections.abc import Iterator
from math import inf

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.circuit import Circuit, Outgoing
from gateway.link.connection import Connection
from gateway.link.contract import LinkSettings, Packet
from gateway.link.dialler import Lookup
from gateway.link.link import Link
from gateway.link.lobby import Lobby
from gateway.link.pacer import Lateness
from gateway.link.path import Path
from gateway.link.reception import Reception
from gateway.link.uplink import Uplink

__all__ = ["Lookup", "Outgoing", "Switchboard"]

LEAST_PACING_WAKE_NS = MILLISECOND  # a fast line is filled in short bursts, rather than with a wake for each packet


class Switchboard:
    def __init__(self, cipher: Cipher, journal: Journal, seed: int, uplink_bps: float | None = None) -> None:
        self._cipher, self._journal, self._seed = cipher, journal, seed
        self._circuits: list[Circuit] = []
        self._leaving: list[Circuit] = []  # removed, with goodbyes still to say
        self._lobby = Lobby(cipher, journal, self._circuits)
        self._reception = Reception(self._lobby, self._circuits)
        self._uplink = None if uplink_bps is None else Uplink(uplink_bps)
        self._lateness = Lateness()
        self._is_closing = False
        self._now_ns = self._sent_ns = self._removals = 0

    @property
    def strangers(self) -> dict[str, int]:
        return dict(self._lobby.strangers)

    @property
    def closed(self) -> bool:
        return self._is_closing and not any(circuit.goodbyes for circuit in self._leaving + self._circuits)

    @property
    def deadline_ns(self) -> int:
        """When to call `run_timers` and `transmit`, and never before the last call.

        Lateness counts from the first answer.
        """
        deadline_ns = self._lobby.deadline_ns() if self._lobby.guests else NEVER
        shared_ns = 0 if self._uplink is None else self._uplink.pacer.free_ns
        for circuit in self._leaving + self._circuits:
            free_ns = max(circuit.path.pacer.free_ns, shared_ns)
            if free_ns > self._now_ns:
                free_ns = max(free_ns, self._sent_ns + LEAST_PACING_WAKE_NS)
            deadline_ns = min(deadline_ns, circuit.timer_ns(), max(circuit.due_ns(), free_ns))
        deadline_ns = max(deadline_ns, self._now_ns)
        self._lateness.note_deadline(deadline_ns)
        return deadline_ns

    def add(self, now_ns: int, settings: LinkSettings) -> Link:
        unique = f"{self._seed + self._removals} {now_ns} {self._cipher.fingerprint} {settings.name}"
        digest = hashlib.sha256(unique.encode()).digest()
        path = Path(settings, self._cipher.overhead_bytes)
        for former in self._leaving:
            if former.path.settings.name == settings.name:
                path.pacer = former.path.pacer  # its goodbyes use the same line
                path.resize()
        connection = Connection(now_ns, int.from_bytes(digest[:8], "big") or 1, self._cipher, self._journal, path)
        self._circuits.append(Circuit(path, connection))
        if self._uplink is not None:
            self._uplink.add(now_ns, self._circuits[-1])
        return Link(path, connection)

    def remove(self, now_ns: int, name: str) -> None:
        """Say goodbye. The name may be added again at once."""
        circuit = self._named(name)
        self._circuits.remove(circuit)
        self._lobby.forget(circuit)
        self._reception.forget(circuit)
        circuit.close()
        self._leaving.append(circuit)
        self._removals += 1

    def update(self, now_ns: int, settings: LinkSettings) -> None:
        """Change any settings of the link of that name. Its streams carry on."""
        circuit = self._named(settings.name)
        old, connection = circuit.path.settings, circuit.connection
        circuit.path.configure(settings)
        if set(settings.fingerprints) != set(old.fingerprints):
            connection.follow_fingerprints(now_ns)
        if settings.address != old.address:
            connection.dialler.readdress()
            if settings.address is not None:
                connection.replace_sessions(now_ns)

    def rekey(self, now_ns: int, cipher: Cipher) -> None:
        """Use a new key. Each session is replaced as soon as its peer accepts that key, and serves until then."""
        if cipher.fingerprint != self._cipher.fingerprint:
            self._cipher = cipher
            self._lobby.rekey(cipher)
            for circuit in self._circuits:
                circuit.connection.dialler.cipher = cipher
                circuit.connection.replace_sessions(now_ns)

    def set_uplink(self, now_ns: int, rate_bps: float | None) -> None:
        old, self._uplink = self._uplink, None if rate_bps is None else Uplink(rate_bps)
        if old is not None and self._uplink is not None:
            self._uplink.pacer.free_ns = old.pacer.free_ns
        for circuit in self._leaving + self._circuits:
            if self._uplink is None:
                circuit.path.set_share(inf)
            else:
                self._uplink.add(now_ns, circuit)

    def run_timers(self, now_ns: int) -> None:
        """Find losses, dial, and give up on what is silent. The links may have events afterwards."""
        self._now_ns, grace_ns = now_ns, self._lateness.note_wake(now_ns)
        if self._lobby.guests:
            self._lobby.tend(now_ns)
        for circuit in self._leaving + self._circuits:
            circuit.run_timers(now_ns)
            circuit.path.pacer.grace_ns = grace_ns
        if self._uplink is not None:
            self._uplink.pacer.grace_ns = grace_ns

    def transmit(self, now_ns: int, outgoing: list[Outgoing]) -> Iterator[Packet]:
        """Append to `outgoing` all that the lines have room for. Fill each packet before taking the next."""
        if self._uplink is not None:
            yield from self._uplink.send(now_ns, outgoing)
        for circuit in self._leaving + self._circuits if self._uplink is None else ():
            while now_ns >= circuit.path.pacer.free_ns and now_ns >= circuit.due_ns():
                if (datagram := (yield from circuit.send(now_ns))) is not None:
                    outgoing.append(datagram)
        if outgoing:
            self._sent_ns = now_ns
        if self._leaving:
            self._let_go()

    def take_lookups(self) -> list[Lookup]:
        lookups = []
        for circuit in self._circuits:
            dialler = circuit.connection.dialler
            if dialler.lookup is not None:
                lookups.append(dialler.lookup)
                dialler.lookup = None
        return lookups

    def resolved(self, now_ns: int, name: str, address: Address | None) -> None:
        for circuit in self._circuits:
            if circuit.path.settings.name == name:
                circuit.connection.dialler.resolved(now_ns, address)
                circuit.connection.chores_ns = now_ns

    def close(self, now_ns: int) -> None:
        self._is_closing = True
        self._lobby.guests.clear()
        for circuit in self._circuits:
            circuit.close()

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> str | None:
        """Returns the name of the link that now has events, if any has."""
        if self._is_closing:
            return None
        self._reception.receive(now_ns, datagram, address)
        return self._reception.reached

    def _named(self, name: str) -> Circuit:
        return {each.path.settings.name: each for each in self._circuits}[name]

    def _let_go(self) -> None:
        for circuit in [each for each in self._leaving if not each.goodbyes]:
            self._leaving.remove(circuit)
            if self._uplink is not None:
                self._uplink.remove(circuit)
