"""All the links of one site, behind one UDP socket: it hands each datagram to its session, and gathers what is due."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from math import inf

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.circuit import Circuit, Outgoing
from gateway.link.connection import Connection
from gateway.link.contract import LinkSettings, Port
from gateway.link.dialler import Lookup
from gateway.link.link import Link
from gateway.link.lobby import Guest, Lobby
from gateway.link.path import Path
from gateway.link.tunnel import Tunnel, spell
from gateway.link.uplink import Uplink

__all__ = ["Lookup", "Outgoing", "Switchboard"]

LEAST_PACING_WAKE_NS = MILLISECOND  # a fast line is filled in short bursts, rather than with a wake for each packet
SEARCHES_PER_SECOND = 2000  # trial decryptions of datagrams from addresses where no session is
MAX_REMEMBERED_ADDRESSES = 1024
STRAGGLERS_NS = 10 * SECOND  # how long after a session has ended its datagrams are no surprise


class Switchboard:
    def __init__(self, cipher: Cipher, journal: Journal, seed: int, uplink_bps: float | None = None) -> None:
        self._cipher, self._journal, self._seed = cipher, journal, seed
        self._circuits: list[Circuit] = []
        self._leaving: list[Circuit] = []  # removed, with goodbyes still to say
        self._lobby = Lobby(cipher, journal, self._circuits)
        self._uplink = None if uplink_bps is None else Uplink(uplink_bps)
        self._last_heard: dict[Address, tuple[Circuit | None, Tunnel]] = {}
        self._is_closing = False
        self._now_ns = self._sent_ns = self._removals = 0
        self._search_second = self._searches = 0

    @property
    def strangers(self) -> dict[str, int]:
        return dict(self._lobby.strangers)

    @property
    def closed(self) -> bool:
        return self._is_closing and not any(circuit.goodbyes for circuit in self._leaving + self._circuits)

    @property
    def deadline_ns(self) -> int:
        """When to call `advance`. It is never earlier than the last call."""
        deadline_ns = self._lobby.deadline_ns() if self._lobby.guests else NEVER
        shared_ns = 0 if self._uplink is None else self._uplink.pacer.free_ns
        for circuit in self._leaving + self._circuits:
            free_ns = max(circuit.path.pacer.free_ns, shared_ns)
            if free_ns > self._now_ns:
                free_ns = max(free_ns, self._sent_ns + LEAST_PACING_WAKE_NS)
            deadline_ns = min(deadline_ns, circuit.timer_ns(), max(circuit.due_ns(), free_ns))
        return max(deadline_ns, self._now_ns)

    def add(self, now_ns: int, settings: LinkSettings, port: Port) -> Link:
        """The port is not called until the next `advance` or `deadline_ns`."""
        unique = f"{self._seed + self._removals} {now_ns} {self._cipher.fingerprint} {settings.name}"
        digest = hashlib.sha256(unique.encode()).digest()
        path = Path(settings, self._cipher.overhead_bytes)
        for former in self._leaving:
            if former.path.settings.name == settings.name:
                path.pacer = former.path.pacer  # its goodbyes use the same line
                path.resize()
        connection = Connection(now_ns, int.from_bytes(digest[:8], "big") or 1, self._cipher, self._journal, path, port)
        self._circuits.append(Circuit(path, connection))
        if self._uplink is not None:
            self._uplink.add(now_ns, self._circuits[-1])
        return Link(path, connection)

    def remove(self, now_ns: int, name: str) -> None:
        """Say goodbye. The port is never called again, and the name may be added again at once."""
        circuit = self._named(name)
        self._circuits.remove(circuit)
        self._lobby.forget(circuit)
        for address, (owner, tunnel) in self._last_heard.items():
            if owner is circuit:
                self._last_heard[address] = None, tunnel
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

    def accept(self, now_ns: int, name: str, fingerprints: Sequence[str]) -> None:
        """Change the keys that a peer may prove. Only sessions that proved some other key are closed."""
        first, *others = fingerprints
        settings = self._named(name).path.settings
        self.update(now_ns, replace(settings, fingerprint=first, other_fingerprints=tuple(others)))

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

    def advance(self, now_ns: int) -> list[Outgoing]:
        self._now_ns = now_ns
        outgoing: list[Outgoing] = []
        if self._lobby.guests:
            self._lobby.tend(now_ns)
        for circuit in self._leaving + self._circuits:
            circuit.run_timers(now_ns)
            if self._uplink is None:
                pacer = circuit.path.pacer
                while now_ns >= pacer.free_ns and now_ns >= circuit.due_ns():
                    if (datagram := circuit.send(now_ns)) is not None:
                        outgoing.append(datagram)
        if self._uplink is not None:
            self._uplink.send(now_ns, outgoing)
        if outgoing:
            self._sent_ns = now_ns
        if self._leaving:
            self._let_go()
        return outgoing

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

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> None:
        """Records name no session, so each is offered to the sessions at its address, and then to all the others."""
        if self._is_closing:
            return
        circuit, tried = self._last_heard.get(address, (None, None))
        if circuit is not None and tried is not None and self._offer(now_ns, circuit, tried, datagram, address):
            return
        is_expected = False
        for circuit in self._circuits:
            for tunnel in [each for each in circuit.connection.tunnels.all if each.address == address]:
                is_expected = True
                if tunnel is not tried and self._offer(now_ns, circuit, tunnel, datagram, address):
                    return
        if self._offer_to_handshakes(now_ns, datagram, address) or self._search(now_ns, datagram, address):
            return
        if is_expected or (tried is not None and now_ns - tried.heard_ns < STRAGGLERS_NS):
            self._lobby.strangers["unrecognised"] += 1  # a copy that the path made, or a repeated goodbye
        else:
            text = f"Ignored a datagram from {spell(address)} that belongs to no session."
            self._lobby.refuse(now_ns, "unrecognised", text)

    def _named(self, name: str) -> Circuit:
        return {each.path.settings.name: each for each in self._circuits}[name]

    def _let_go(self) -> None:
        for circuit in [each for each in self._leaving if not each.goodbyes]:
            self._leaving.remove(circuit)
            if self._uplink is not None:
                self._uplink.remove(circuit)

    def _offer(self, now_ns: int, circuit: Circuit, tunnel: Tunnel, datagram: bytes, address: Address) -> bool:
        """Whether an established session found packets in a datagram."""
        if tunnel.is_closed:
            return False
        plaintexts = tunnel.session.receive(now_ns, datagram)
        if plaintexts:
            self._deliver(now_ns, circuit, tunnel, plaintexts, address)
            circuit.path.received_bytes += len(datagram) + circuit.path.outer_bytes(address)
        elif tunnel.session.failure is not None:
            circuit.connection.fail(now_ns, tunnel)
        elif address == tunnel.address:
            tunnel.respond(now_ns)
            circuit.connection.handshakes.add(tunnel, is_trusted=True)
        return bool(plaintexts)

    def _deliver(self, now_ns: int, circuit: Circuit, tunnel: Tunnel, packets: list[bytes], address: Address) -> None:
        if len(self._last_heard) >= MAX_REMEMBERED_ADDRESSES:
            self._last_heard.clear()
        self._last_heard[address] = circuit, tunnel
        for plaintext in packets:
            if not tunnel.is_closed:
                circuit.connection.take(now_ns, tunnel, plaintext, address)

    def _search(self, now_ns: int, datagram: bytes, address: Address) -> bool:
        """Find a peer whose NAT has given it a new address."""
        if now_ns // SECOND > self._search_second:
            self._search_second, self._searches = now_ns // SECOND, 0
        for circuit in self._circuits:
            tunnel = circuit.connection.tunnels.current
            if tunnel is not None and tunnel.address != address and self._searches < SEARCHES_PER_SECOND:
                self._searches += 1
                if self._offer(now_ns, circuit, tunnel, datagram, address):
                    return True
        return False

    def _offer_to_handshakes(self, now_ns: int, datagram: bytes, address: Address) -> bool:
        """Whether any handshake may have had a use for a datagram."""
        if self._cipher.is_opening(datagram):
            if (guest := self._lobby.admit(now_ns, address)) is not None:
                self._offer_to_guest(now_ns, guest, datagram)
            return True
        if (guest := self._lobby.guests.get(address)) is not None:
            self._offer_to_guest(now_ns, guest, datagram)
        is_wanted = guest is not None
        for circuit in self._circuits:
            attempt = circuit.connection.dialler.attempt
            if attempt is not None and attempt.address == address:
                self._offer_to_dial(now_ns, circuit, attempt, datagram)
                is_wanted = True
        return is_wanted

    def _offer_to_guest(self, now_ns: int, guest: Guest, datagram: bytes) -> None:
        tunnel, session = guest.tunnel, guest.tunnel.session
        if session.failure is not None:
            return
        plaintexts = _shake(now_ns, guest.sponsor, tunnel, datagram)
        if session.failure is not None:
            self._lobby.refuse(now_ns, "refused", f"Refused a caller at {spell(tunnel.address)}: {session.failure}.")
        if session.failure is not None or session.peer_fingerprint is None:
            self._lobby.queue_replies(guest)
            return
        self._lobby.release(guest)
        proved = session.peer_fingerprint
        circuit = next((each for each in self._circuits if proved in each.path.settings.fingerprints), None)
        if circuit is None:
            text = f"Refused a caller at {spell(tunnel.address)}: its fingerprint, {proved}, is no longer listed."
            self._lobby.refuse(now_ns, "refused", text)
            return
        circuit.connection.adopt(now_ns, tunnel)
        self._deliver(now_ns, circuit, tunnel, plaintexts, tunnel.address)

    def _offer_to_dial(self, now_ns: int, circuit: Circuit, tunnel: Tunnel, datagram: bytes) -> None:
        connection = circuit.connection
        plaintexts = _shake(now_ns, circuit, tunnel, datagram)
        connection.handshakes.add(tunnel, is_trusted=True)
        connection.chores_ns = now_ns
        if tunnel.session.failure is not None:
            self._lobby.strangers["refused"] += 1
            connection.fail(now_ns, tunnel)
        elif tunnel.session.peer_fingerprint is not None:
            connection.dialler.attempt = None
            connection.adopt(now_ns, tunnel)
            self._deliver(now_ns, circuit, tunnel, plaintexts, tunnel.address)


def _shake(now_ns: int, circuit: Circuit, tunnel: Tunnel, datagram: bytes) -> list[bytes]:
    plaintexts = tunnel.session.receive(now_ns, datagram)
    tunnel.respond(now_ns)
    if tunnel.is_answered:
        circuit.path.received_bytes += len(datagram) + circuit.path.outer_bytes(tunnel.address)
    return plaintexts
