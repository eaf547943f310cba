"""Puts one path's datagrams on its line, in order of need: goodbye, hellos, handshakes, and then packets."""

from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address
from gateway.link.connection import Connection
from gateway.link.layout import GOODBYE
from gateway.link.packet_builder import Filling
from gateway.link.session import Session
from gateway.link.subflow import Subflow

GOODBYES = 3  # nothing answers them
TIMERS_WHILE_AWAKE_NS = SECOND // 2  # running timers early puts off the wake that they would need


class Outgoing(NamedTuple):
    payload: bytes
    address: Address
    peer: str | None  # None for a caller that has yet to prove who it is
    source: int = 0  # the local port: 0 is the one that the site listens on, and any other number names a spare one


class Transmitter:
    """Chooses, encrypts and charges to the pacer the next datagram for one path."""

    def __init__(self, subflow: Subflow, connection: Connection) -> None:
        self.path, self.subflow, self.connection = subflow.path, subflow, connection
        self.turn_bytes = 0  # its place in the uplink's fair queue
        self.goodbyes: int | None = None  # how many are left to send, once closing
        self._name = self.path.settings.name
        self._timers_run_ns = 0

    def close(self) -> None:
        if self.goodbyes is None:
            self.goodbyes = GOODBYES if self.subflow.carrier() is not None else 0
            self.subflow.up = False

    def run_timers(self, now_ns: int) -> None:
        subflow = self.subflow
        if self.goodbyes is not None:
            return
        sender = subflow.sender
        if now_ns >= sender.timer_ns() and subflow.carrier() is not None:
            sender.run_timers(now_ns)
        if now_ns >= subflow.timers_ns or now_ns >= self._timers_run_ns + TIMERS_WHILE_AWAKE_NS:
            self._timers_run_ns = now_ns
            subflow.on_timeout(now_ns)

    def timer_ns(self) -> int:
        subflow = self.subflow
        if self.goodbyes is not None:
            return NEVER
        if subflow.carrier() is None:
            return subflow.timers_ns
        return min(subflow.timers_ns, subflow.sender.timer_ns())

    def due_ns(self) -> int:
        """When there is next something to send, if the line is free."""
        if self.goodbyes is not None:
            return 0 if self.goodbyes else NEVER
        subflow = self.subflow
        due_ns = subflow.hello_ns
        if subflow.handshakes.waiting:
            due_ns = min(due_ns, subflow.handshakes.due_ns(subflow.is_flowing()))
        return due_ns if subflow.carrier() is None else min(due_ns, subflow.sender.due_ns())

    def is_ready(self, now_ns: int) -> bool:
        return now_ns >= self.path.pacer.free_ns and now_ns >= self.due_ns()

    def send(self, now_ns: int) -> Filling[Outgoing | None]:
        """Call when it is ready. If it gives nothing, that thing is no longer due."""
        subflow = self.subflow
        if self.goodbyes is not None:
            return self._goodbye(now_ns, self.goodbyes)
        if now_ns >= subflow.hello_ns:
            hello = self.connection.hello(now_ns, subflow)
            return None if hello is None else self._seal(now_ns, *hello)
        carrier, sender = subflow.carrier(), subflow.sender
        if subflow.handshakes.waiting:
            is_flowing = subflow.is_flowing()
            is_probing = not is_flowing and carrier is not None and now_ns >= sender.due_ns()
            if not is_probing and now_ns >= subflow.handshakes.due_ns(is_flowing):
                return self._handshake(now_ns, is_flowing)
        if carrier is None or (plaintext := (yield from sender.packet(now_ns))) is None:
            return None
        return self._seal(now_ns, plaintext, carrier)

    def _handshake(self, now_ns: int, is_flowing: bool) -> Outgoing:
        datagram, session = self.subflow.handshakes.pop(now_ns, is_flowing)
        self.path.charge(now_ns, datagram, session.address)
        self.subflow.timers_ns = min(self.subflow.timers_ns, session.retry_ns())
        is_known = session.dialled or session in self.subflow.sessions.all
        return Outgoing(datagram, session.address, self._name if is_known else None, session.source)

    def _goodbye(self, now_ns: int, left: int) -> Outgoing | None:
        """A last acknowledgement goes first, so that the peer does not count as lost what we have delivered."""
        carrier, space = self.subflow.carrier(), self.subflow.space
        if carrier is None:
            self.goodbyes = 0
            return None
        if left == GOODBYES and space.ack_tracker.wanted_ns != NEVER:
            return self._seal(now_ns, space.sender.bare_packet(now_ns), carrier)
        self.goodbyes = left - 1
        return self._seal(now_ns, bytes([GOODBYE]), carrier)

    def _seal(self, now_ns: int, plaintext: bytes, session: Session) -> Outgoing | None:
        datagram = session.cipher_session.seal(plaintext)
        if session.cipher_session.failure is not None:
            self.subflow.fail(now_ns, session)
            return None
        session.packets += 1
        self.path.charge(now_ns, datagram, session.address)
        return Outgoing(datagram, session.address, self._name, session.source)
