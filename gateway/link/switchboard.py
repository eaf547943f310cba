"""All the links of one site, behind one UDP socket: it hands each datagram to its session, and gathers what is due."""

import hashlib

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


class Switchboard:
    def __init__(self, cipher: Cipher, journal: Journal, seed: int, uplink_bps: float | None = None) -> None:
        self._cipher, self._journal, self._seed = cipher, journal, seed
        self._circuits: list[Circuit] = []
        self._lobby = Lobby(cipher, journal, self._circuits)
        self._uplink = None if uplink_bps is None else Uplink(uplink_bps)
        self._last_heard: dict[Address, tuple[Circuit, Tunnel]] = {}
        self._is_closing = False
        self._now_ns = self._sent_ns = 0
        self._search_second = self._searches = 0

    @property
    def strangers(self) -> dict[str, int]:
        return dict(self._lobby.strangers)

    @property
    def closed(self) -> bool:
        return self._is_closing and not any(circuit.goodbyes for circuit in self._circuits)

    @property
    def deadline_ns(self) -> int:
        """When to call `advance`. It is never earlier than the last call."""
        deadline_ns = self._lobby.deadline_ns() if self._lobby.guests else NEVER
        shared_ns = 0 if self._uplink is None else self._uplink.pacer.free_ns
        for circuit in self._circuits:
            free_ns = max(circuit.path.pacer.free_ns, shared_ns)
            if free_ns > self._now_ns:
                free_ns = max(free_ns, self._sent_ns + LEAST_PACING_WAKE_NS)
            deadline_ns = min(deadline_ns, circuit.timer_ns(), max(circuit.due_ns(), free_ns))
        return max(deadline_ns, self._now_ns)

    def add(self, now_ns: int, settings: LinkSettings, port: Port) -> Link:
        """The port is not called until the next `advance` or `deadline_ns`."""
        digest = hashlib.sha256(f"{self._seed} {now_ns} {self._cipher.fingerprint} {settings.name}".encode()).digest()
        path = Path(settings, self._cipher.overhead_bytes)
        connection = Connection(now_ns, int.from_bytes(digest[:8], "big") or 1, self._cipher, self._journal, path, port)
        self._circuits.append(Circuit(path, connection))
        if self._uplink is not None:
            self._uplink.add(now_ns, self._circuits[-1])
        return Link(path, connection)

    def advance(self, now_ns: int) -> list[Outgoing]:
        self._now_ns = now_ns
        outgoing: list[Outgoing] = []
        if self._lobby.guests:
            self._lobby.tend(now_ns)
        for circuit in self._circuits:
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
        if is_expected:
            self._lobby.strangers["unrecognised"] += 1  # most likely a copy that the path made: not worth a note
        else:
            text = f"Ignored a datagram from {spell(address)} that belongs to no session."
            self._lobby.refuse(now_ns, "unrecognised", text)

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
        circuit = next(each for each in self._circuits if each.path.settings.fingerprint == session.peer_fingerprint)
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
