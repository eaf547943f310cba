"""One cipher session with one address: its handshake, and how far its exchange of hellos has come."""

from collections import deque

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address, Session

MAX_OUTBOX = 24
ACKNOWLEDGEMENT_BYTES = 128  # a flight of no more than this does not move the handshake on
COOKIE_BYTES = 600  # an answerer says no more than this until the caller has shown that its address is real
FLIGHT_BYTES = 2200
REPLY_WAIT_NS = SECOND // 4  # besides the time that the reply takes on the line
REPEAT_GAP_NS = SECOND // 5  # a flight sent in one burst may overflow the same shallow buffer every time
LEAST_RETRY_GAP_NS = SECOND // 20


def spell(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Tunnel:
    """DTLS sends a flight again after a second, which on a thin line is before the reply can have come.

    So a repeat waits until the reply is overdue, and is dropped if the handshake moves on meanwhile.
    """

    def __init__(self, now_ns: int, session: Session, address: Address, dialled: bool) -> None:
        self.session, self.address, self.dialled = session, address, dialled
        self.begun_ns = self.progress_ns = self.heard_ns = self.established_ns = now_ns
        self.source = 0  # as in `Outgoing`
        self.outbox: deque[bytes] = deque()  # handshake datagrams that wait for the pacer
        self.is_answered = False  # the other end is real: it has replied to what we sent
        self.peer_id = 0  # the link id in the hello that came on it
        self.is_confirmed = False  # each end has the other's hello
        self.is_closed = False
        self.is_outdated = False  # it began before our key or the peer's address changed, and serves until replaced
        self.hello_ns = NEVER  # when to send one
        self.packets = 0
        self.ready_ns = 0  # when the next of the outbox may go
        self._is_repeating = False
        self._flight: list[int] = []  # the sizes in the last, by which a repeat is known
        self._overdue_ns = self._retried_ns = 0

    def retry_ns(self) -> int:
        if self.outbox:
            return NEVER
        return max(self.session.deadline_ns, self._overdue_ns, self._retried_ns + LEAST_RETRY_GAP_NS)

    def retry(self, now_ns: int) -> None:
        if now_ns >= self.retry_ns():
            self._retried_ns = now_ns
            if datagrams := self.session.handshake(now_ns):
                self._queue(datagrams, is_repeat=bool(self._flight))

    def respond(self, now_ns: int) -> None:
        """Queue the session's reply to a datagram that it has just been given."""
        if datagrams := self.session.handshake(now_ns):
            self.progress_ns = now_ns
            self.is_answered |= self.dialled or sum(map(len, datagrams)) > COOKIE_BYTES
            self._queue(datagrams, is_repeat=len(datagrams) > 1 and [len(each) for each in datagrams] == self._flight)

    def pop(self, now_ns: int, ns_per_byte: float) -> bytes:
        self._overdue_ns = now_ns + REPLY_WAIT_NS + int(FLIGHT_BYTES * ns_per_byte)
        self.ready_ns = now_ns + REPEAT_GAP_NS if self._is_repeating and len(self.outbox) > 1 else 0
        return self.outbox.popleft()

    def _queue(self, datagrams: list[bytes], is_repeat: bool) -> None:
        sizes = [len(each) for each in datagrams]
        if is_repeat:
            if self.outbox:
                return
            self._is_repeating, self.ready_ns = True, self._overdue_ns
        elif sum(sizes) > ACKNOWLEDGEMENT_BYTES or not self.outbox or self._has_answered():
            if self._is_repeating:
                self.outbox.clear()
            self._is_repeating, self.ready_ns = False, 0
        if sum(sizes) > ACKNOWLEDGEMENT_BYTES:
            self._flight = sizes
        self.outbox += datagrams[: MAX_OUTBOX - len(self.outbox)]

    def _has_answered(self) -> bool:
        return not self.dialled and self.session.peer_fingerprint is not None
