"""Puts one peer's datagrams on its line, in order of need: goodbye, hellos, handshakes, and then packets."""

from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address
from gateway.link.connection import Connection
from gateway.link.layout import GOODBYE
from gateway.link.packet_builder import Filling
from gateway.link.path import Path
from gateway.link.session import Session

GOODBYES = 3  # nothing answers them
TIMERS_WHILE_AWAKE_NS = SECOND // 2  # running timers early puts off the wake that they would need


class Outgoing(NamedTuple):
    payload: bytes
    address: Address
    peer: str | None  # None for a caller that has yet to prove who it is
    source: int = 0  # the local port: 0 is the one that the site listens on, and any other number names a spare one


class Transmitter:
    """Chooses, encrypts and charges to the pacer the next datagram for one peer."""

    def __init__(self, path: Path, connection: Connection) -> None:
        self.path, self.connection = path, connection
        self.turn_bytes = 0  # its place in the uplink's fair queue
        self.goodbyes: int | None = None  # how many are left to send, once closing
        self._name = path.settings.name
        self._timers_run_ns = 0

    def close(self) -> None:
        if self.goodbyes is None:
            self.goodbyes = GOODBYES if self.connection.carrier() is not None else 0
            self.connection.up = False

    def run_timers(self, now_ns: int) -> None:
        connection = self.connection
        if self.goodbyes is not None:
            return
        sender = connection.exchange.sender
        if now_ns >= sender.timer_ns() and connection.carrier() is not None:
            sender.run_timers(now_ns)
        if now_ns >= connection.timers_ns or now_ns >= self._timers_run_ns + TIMERS_WHILE_AWAKE_NS:
            self._timers_run_ns = now_ns
            connection.on_timeout(now_ns)

    def timer_ns(self) -> int:
        connection = self.connection
        if self.goodbyes is not None:
            return NEVER
        if connection.carrier() is None:
            return connection.timers_ns
        return min(connection.timers_ns, connection.exchange.sender.timer_ns())

    def due_ns(self) -> int:
        """When there is next something to send, if the line is free."""
        if self.goodbyes is not None:
            return 0 if self.goodbyes else NEVER
        connection = self.connection
        due_ns = connection.hello_ns
        if connection.handshakes.waiting:
            due_ns = min(due_ns, connection.handshakes.due_ns(connection.is_flowing()))
        return due_ns if connection.carrier() is None else min(due_ns, connection.exchange.sender.due_ns())

    def send(self, now_ns: int) -> Filling[Outgoing | None]:
        """Call when something is due and the line is free. If it gives nothing, that thing is no longer due."""
        connection = self.connection
        if self.goodbyes is not None:
            return self._goodbye(now_ns, self.goodbyes)
        if now_ns >= connection.hello_ns:
            hello = connection.hello(now_ns)
            return None if hello is None else self._seal(now_ns, *hello)
        carrier, sender = connection.carrier(), connection.exchange.sender
        if connection.handshakes.waiting:
            is_flowing = connection.is_flowing()
            is_probing = not is_flowing and carrier is not None and now_ns >= sender.due_ns()
            if not is_probing and now_ns >= connection.handshakes.due_ns(is_flowing):
                return self._handshake(now_ns, is_flowing)
        if carrier is None or (plaintext := (yield from sender.packet(now_ns))) is None:
            return None
        return self._seal(now_ns, plaintext, carrier)

    def _handshake(self, now_ns: int, is_flowing: bool) -> Outgoing:
        datagram, session = self.connection.handshakes.pop(now_ns, is_flowing)
        self.path.charge(now_ns, datagram, session.address)
        self.connection.timers_ns = min(self.connection.timers_ns, session.retry_ns())
        is_known = session.dialled or session in self.connection.sessions.all
        return Outgoing(datagram, session.address, self._name if is_known else None, session.source)

    def _goodbye(self, now_ns: int, left: int) -> Outgoing | None:
        """A last acknowledgement goes first, so that the peer does not count as lost what we have delivered."""
        carrier, exchange = self.connection.carrier(), self.connection.exchange
        if carrier is None:
            self.goodbyes = 0
            return None
        if left == GOODBYES and exchange.ack_tracker.wanted_ns != NEVER:
            return self._seal(now_ns, exchange.sender.bare_packet(now_ns), carrier)
        self.goodbyes = left - 1
        return self._seal(now_ns, bytes([GOODBYE]), carrier)

    def _seal(self, now_ns: int, plaintext: bytes, session: Session) -> Outgoing | None:
        datagram = session.cipher_session.seal(plaintext)
        if session.cipher_session.failure is not None:
            self.connection.fail(now_ns, session)
            return None
        session.packets += 1
        self.path.charge(now_ns, datagram, session.address)
        return Outgoing(datagram, session.address, self._name, session.source)
