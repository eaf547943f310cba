"""The cipher sessions with one peer: their handshakes, and the choice of the one to send on."""

from collections import Counter, deque

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address, CipherSession
from gateway.link.layout import Notice
from gateway.link.path import Path

MAX_OUTBOX = 24
ACKNOWLEDGEMENT_BYTES = 128  # a flight of no more than this does not move the handshake on
COOKIE_BYTES = 600  # an answerer says no more than this until the caller has shown that its address is real
FLIGHT_BYTES = 2200
REPLY_WAIT_NS = SECOND // 4  # besides the time that the reply takes on the line
REPEAT_GAP_NS = SECOND // 5  # a flight sent in one burst may overflow the same shallow buffer every time
LEAST_RETRY_GAP_NS = SECOND // 20

MAX_SESSIONS = 4
RENEW_AFTER_NS = 3600 * SECOND
RENEW_AFTER_PACKETS = 1 << 23  # both ways together: a third of what AES-GCM may safely seal with one key
MAX_PACKETS = 2 * RENEW_AFTER_PACKETS
SPARE_LIFE_NS = 10 * SECOND
SILENT_LIFE_NS = 120 * SECOND
FOLLOW_AFTER_NS = 2 * SECOND

TRUSTED_SHARE, STRANGERS_SHARE = 0.3, 0.04  # while traffic flows. Otherwise handshakes may have the whole line


class Session:
    """One cipher session with one address: its handshake, and how far its exchange of hellos has come.

    DTLS sends a flight again after a second, which on a thin line is before the reply can have come.
    So a repeat waits until the reply is overdue, and is dropped if the handshake moves on meanwhile.
    """

    def __init__(self, now_ns: int, session: CipherSession, address: Address, dialled: bool) -> None:
        self.cipher_session, self.address, self.dialled = session, address, dialled
        self.begun_ns = self.progress_ns = self.heard_ns = self.established_ns = now_ns
        self.source = 0  # as in `Outgoing`
        self.outbox: deque[bytes] = deque()  # handshake datagrams that wait for the pacer
        self.is_answered = False  # the other end is real: it has replied to what we sent
        self.peer_id = 0  # the link id in the hello that came on it
        self.is_confirmed = False  # each end has the other's hello
        self.is_closed = False
        self.is_rival = False  # it leads to a second host of the peer, and carries only notices
        self.notice: Notice | None = None  # to send in place of its next hello
        self.noticed_ns = -NEVER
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
        return max(self.cipher_session.deadline_ns, self._overdue_ns, self._retried_ns + LEAST_RETRY_GAP_NS)

    def retry(self, now_ns: int) -> None:
        if now_ns >= self.retry_ns():
            self._retried_ns = now_ns
            if datagrams := self.cipher_session.handshake(now_ns):
                self._queue(datagrams, is_repeat=bool(self._flight))

    def respond(self, now_ns: int) -> None:
        """Queue the session's reply to a datagram that it has just been given."""
        if datagrams := self.cipher_session.handshake(now_ns):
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
        return not self.dialled and self.cipher_session.peer_fingerprint is not None


class Sessions:
    """The established sessions with one peer, and the choice of the one to send on.

    Packets are taken from any of them, so the two ends need not change over at the same moment.
    """

    def __init__(self, path: Path) -> None:
        self.all: list[Session] = []
        self.current: Session | None = None
        self.leads = False  # ours is the lower link id: when both dial, our session is the one that stays
        self._path = path
        self._chosen_ns = 0

    def add(self, session: Session) -> None:
        if len(self.all) >= MAX_SESSIONS:
            self.drop(min((each for each in self.all if each is not self.current), key=lambda each: each.heard_ns))
        self.all.append(session)

    def drop(self, session: Session) -> None:
        session.is_closed = True
        self.all.remove(session)
        if session is self.current:
            self.current = None

    def revoke(self, now_ns: int) -> bool:
        """Drop those whose key is no longer listed. Returns whether that has left none to send on."""
        had_current, accepted = self.current is not None, self._path.settings.fingerprints
        for session in [each for each in self.all if each.cipher_session.peer_fingerprint not in accepted]:
            self.drop(session)
        spares = [each for each in self.all if each.is_confirmed]
        if self.current is None and spares:
            self._choose(now_ns, spares[-1])
        return had_current and self.current is None

    def offer(self, now_ns: int, session: Session) -> None:
        """A session has been confirmed. The newer one wins, unless the two were dialled at the same time."""
        current = self.current
        is_sound = current is not None and current.is_confirmed and not current.is_outdated
        if current is not None and is_sound and current.dialled == self.leads != session.dialled:
            is_rival = session.begun_ns <= self._chosen_ns + FOLLOW_AFTER_NS
            if is_rival and now_ns - current.heard_ns < FOLLOW_AFTER_NS:
                return
        self._choose(now_ns, session)

    def follow(self, now_ns: int, session: Session, is_stalled: bool) -> None:
        """The peer sends on another session. If both ends followed, they could swap for ever."""
        current = self.current
        if current is None or (now_ns - current.heard_ns > FOLLOW_AFTER_NS and (is_stalled or not self.leads)):
            self._choose(now_ns, session)

    def wants_renewal(self, now_ns: int) -> bool:
        """The follower waits a little longer, so that only one end renews."""
        if self.current is None:
            return False
        wear = max((now_ns - self.current.begun_ns) / RENEW_AFTER_NS, self.current.packets / RENEW_AFTER_PACKETS)
        return wear >= (1.0 if self.leads else 1.05)

    def expiry_ns(self, session: Session) -> int:
        if session.packets > MAX_PACKETS:
            return 0
        if session is self.current and session.is_confirmed:
            return session.heard_ns + SILENT_LIFE_NS
        if session.is_confirmed:
            return max(session.heard_ns, self._chosen_ns) + SPARE_LIFE_NS
        return session.progress_ns + self._path.handshake_timeout_ns

    def on_timeout(self, now_ns: int) -> int:
        """Drop those that have expired, and run the others' timers. Returns when to call again."""
        next_ns = NEVER
        for session in list(self.all):
            if now_ns >= self.expiry_ns(session):
                self.drop(session)
            else:
                session.retry(now_ns)
                next_ns = min(next_ns, session.retry_ns(), self.expiry_ns(session))
        return next_ns

    def _choose(self, now_ns: int, session: Session) -> None:
        self.current, self._chosen_ns = session, now_ns
        self._path.lead_to(session.address)


class HandshakeQueue:
    """Shares one peer's line between its traffic and the handshakes that are charged to it.

    Strangers have a share of their own, so they can delay neither traffic nor a handshake with the real peer.
    """

    def __init__(self, path: Path) -> None:
        self.waiting: dict[Session, bool] = {}  # those with something to send, and whether each is trusted
        self._path = path
        self._free_ns = {True: 0, False: 0}

    def add(self, session: Session, is_trusted: bool) -> None:
        if session.outbox:
            self.waiting[session] = is_trusted

    def due_ns(self, is_flowing: bool) -> int:
        for session in [each for each in self.waiting if each.is_closed or not each.outbox]:
            del self.waiting[session]
        return min((self._ready_ns(each, is_flowing) for each in self.waiting), default=NEVER)

    def pop(self, now_ns: int, is_flowing: bool) -> tuple[bytes, Session]:
        """The trusted go first, then those that have come furthest, then those from the least crowded host."""
        crowds = Counter(session.address[0] for session in self.waiting)
        session = min(
            (each for each in self.waiting if now_ns >= self._ready_ns(each, is_flowing)),
            key=lambda each: (not self.waiting[each], not each.is_answered, crowds[each.address[0]], each.begun_ns),
        )
        is_trusted, datagram = self.waiting[session], session.pop(now_ns, self._path.pacer.ns_per_byte)
        time_ns = self._path.time_ns(len(datagram) + self._path.outer_bytes(session.address))
        if is_flowing:
            self._free_ns[is_trusted] = now_ns + int(time_ns / (TRUSTED_SHARE if is_trusted else STRANGERS_SHARE))
        return datagram, session

    def _ready_ns(self, session: Session, is_flowing: bool) -> int:
        return max(session.ready_ns, self._free_ns[self.waiting[session]] if is_flowing else 0)
