"""One cipher session with one address: its handshake, and how far its exchange of hellos has come."""

from collections import deque

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address, Session

MAX_OUTBOX = 24
COOKIE_BYTES = 600  # an answerer says no more than this until the caller has shown that its address is real
RETRY_REST_NS = SECOND // 2


def spell(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Tunnel:
    def __init__(self, now_ns: int, session: Session, address: Address, dialled: bool) -> None:
        self.session, self.address, self.dialled = session, address, dialled
        self.begun_ns = self.progress_ns = self.heard_ns = now_ns
        self.outbox: deque[bytes] = deque()  # handshake datagrams that wait for the pacer
        self.is_answered = False  # the other end is real: it has replied to what we sent
        self.peer_id = 0  # the link id in the hello that came on it
        self.is_confirmed = False  # each end has the other's hello
        self.is_closed = False
        self.hello_ns = NEVER  # when to send one
        self.packets = 0
        self._flight: list[int] = []
        self._rest_ns = 0

    def retry_ns(self) -> int:
        """On a thin line, a flight's timer runs out while that flight is still being sent. It must wait its turn."""
        return NEVER if self.outbox else max(self.session.deadline_ns, self._rest_ns)

    def retry(self, now_ns: int) -> None:
        if now_ns >= self.retry_ns():
            self._queue(self.session.handshake(now_ns))
            self._rest_ns = now_ns + RETRY_REST_NS // 10

    def respond(self, now_ns: int) -> None:
        """Queue the session's reply to a datagram that it has just been given."""
        datagrams = self.session.handshake(now_ns)
        if datagrams:
            self.progress_ns = now_ns
            self.is_answered |= self.dialled or sum(map(len, datagrams)) > COOKIE_BYTES
            self._queue(datagrams)

    def pop(self, now_ns: int) -> bytes:
        self._rest_ns = now_ns + RETRY_REST_NS
        return self.outbox.popleft()

    def _queue(self, datagrams: list[bytes]) -> None:
        sizes = [len(each) for each in datagrams]
        is_still_queued = bool(self.outbox) and len(sizes) > 1 and sizes == self._flight
        if sizes and not is_still_queued and len(self.outbox) + len(sizes) <= MAX_OUTBOX:
            self.outbox += datagrams
            self._flight = sizes
