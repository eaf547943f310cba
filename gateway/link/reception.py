"""Finds the session or the handshake that a datagram from the WAN belongs to.

Records name no session, so each is offered to the sessions at its address, and then to all the others.
"""

from gateway.base.clock import SECOND
from gateway.link.cipher import Address
from gateway.link.circuit import Circuit
from gateway.link.lobby import Guest, Lobby
from gateway.link.tunnel import Tunnel, spell

SEARCHES_PER_SECOND = 2000  # trial decryptions of datagrams from addresses where no session is
MAX_REMEMBERED_ADDRESSES = 1024
STRAGGLERS_NS = 10 * SECOND  # how long after a session has ended its datagrams are no surprise


class Reception:
    def __init__(self, lobby: Lobby, circuits: list[Circuit]) -> None:
        self._lobby, self._circuits = lobby, circuits
        self.reached: str | None = None  # the peer whose packets the latest datagram held
        self._last_heard: dict[Address, tuple[Circuit | None, Tunnel]] = {}
        self._search_second = self._searches = 0

    def forget(self, circuit: Circuit) -> None:
        """Its sessions are given nothing more, but their stragglers are still known."""
        for address, (owner, tunnel) in self._last_heard.items():
            if owner is circuit:
                self._last_heard[address] = None, tunnel

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> None:
        self.reached = None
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

    def _offer(self, now_ns: int, circuit: Circuit, tunnel: Tunnel, datagram: bytes, address: Address) -> bool:
        """Whether an established session found packets in a datagram."""
        if tunnel.is_closed:
            return False
        plaintexts = tunnel.session.receive(now_ns, datagram)
        if plaintexts:
            self._deliver(now_ns, circuit, tunnel, plaintexts, address)
            circuit.path.note_received(datagram, address)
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
        circuit.connection.received.extend((now_ns, tunnel, plaintext, address) for plaintext in packets)
        self.reached = circuit.path.settings.name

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
        if self._lobby.cipher.is_opening(datagram):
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
        circuit.path.note_received(datagram, tunnel.address)
    return plaintexts
