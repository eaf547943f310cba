"""The life of the link to one peer: hellos, restarts, redialling, and the goodbye.

Streams belong to a pair of processes and a generation, never to a session. The user gets `PeerRestarted` when that
triple changes, and data is sent only on a session whose hellos have shown that both ends agree on it.
"""

from collections import deque
from collections.abc import Iterator

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.contract import TICK_NS, LinkEvent, PeerRestarted
from gateway.link.dialler import Dialler
from gateway.link.exchange import Exchange
from gateway.link.layout import (
    CONTROL,
    GENERATION_MASK,
    GOODBYE,
    HELLO,
    MAX_PLAINTEXT_BYTES,
    Hello,
    MalformedPacket,
    NoCommonVersion,
    read_hello,
)
from gateway.link.path import Path
from gateway.link.peer_clock import PeerClock
from gateway.link.session import HandshakeQueue, Session, Sessions, spell

REDIAL_AFTER_NS = 2 * SECOND
DOWN_AFTER_NS = 5 * SECOND
NEVER_CALLED_NS = 30 * SECOND
HELLO_GAP_NS = 300 * MILLISECOND
RESET_GAP_NS = 250 * MILLISECOND  # generations then cannot wrap while a packet of an old one is still on its way
MAX_FORMER_IDS = 16
FIRST_REPLACE_GAP_NS, LONGEST_REPLACE_GAP_NS = 5 * SECOND, 60 * SECOND  # a peer may refuse a new key for hours


class Connection:
    """Knows which process the peer is, and whether the link is up. Sessions come and go beneath it."""

    def __init__(self, now_ns: int, link_id: int, cipher: Cipher, journal: Journal, path: Path) -> None:
        self.up = False
        self.heard_ns = 0
        self.session_count = 0
        self.timers_ns = now_ns  # when `tend` next has work
        self.clock = PeerClock(path.wrapping_bytes, 0)
        self.exchange = Exchange(now_ns, 0, path, self.clock)
        self.exchange.is_over = True  # it only holds what is written before there is a peer
        self.sessions = Sessions(path)
        self.dialler = Dialler(cipher, journal, path)
        self.handshakes = HandshakeQueue(path)
        self.last_address: Address | None = None
        self.hello_ns = NEVER
        self.greeting = b""
        self.received: deque[tuple[int, Session, bytes, Address]] = deque()  # one datagram's packets, until `events`
        self._restarted: PeerRestarted | None = None
        self._journal, self._path = journal, path
        self._name = f'peer "{path.settings.name}"'
        self._id, self._peer_id, self._generation = link_id, 0, 0
        self._former_ids: deque[int] = deque(maxlen=MAX_FORMER_IDS)
        self._met_ns = self._reset_ns = self._replace_ns = 0
        self._replace_gap_ns, self._told_mtu_bytes = FIRST_REPLACE_GAP_NS, path.mtu.size_bytes
        self._uncalled_ns = now_ns + NEVER_CALLED_NS if path.settings.address is None else NEVER

    def carrier(self) -> Session | None:
        """The session that data may be sent on."""
        current = self.sessions.current
        return current if current is not None and current.is_confirmed else None

    def is_flowing(self) -> bool:
        return self.carrier() is not None and not self.exchange.sender.watchdog.is_stalled

    def adopt(self, now_ns: int, session: Session) -> None:
        """Take a session whose handshake is complete."""
        session.progress_ns = session.heard_ns = session.established_ns = now_ns
        self.session_count += 1
        self.sessions.add(session)
        self.handshakes.add(session, is_trusted=True)
        self._plan_hello(now_ns, session)
        self.timers_ns = now_ns

    @property
    def is_stale(self) -> bool:
        """Whether traffic is on an outdated session, after a try at a new one has ended."""
        tries = self._replace_gap_ns // FIRST_REPLACE_GAP_NS // (2 if self.dialler.attempt else 1)
        return tries > 1 and all(each.is_outdated for each in self.sessions.all if each.is_confirmed)

    def replace_sessions(self, now_ns: int) -> None:
        """Our key or the peer's address has changed. Traffic stays on the old session until a new one works."""
        for session in self.sessions.all:
            session.is_outdated = True
        self._dial_afresh(now_ns)

    def follow_fingerprints(self, now_ns: int) -> None:
        if self.sessions.revoke(now_ns):
            self.exchange.sender.give_up(now_ns)
            self.fall(now_ns, "the key that it proved is no longer in its [[peer]] block.")
        self._dial_afresh(now_ns)

    def fail(self, now_ns: int, session: Session) -> None:
        text = f"{self._name} at {spell(session.address)}: {session.cipher_session.failure}."
        self._journal.warn(now_ns, text, f"failed {self._name}")
        if session.dialled and not session.is_confirmed:
            self.dialler.rest(now_ns)
        if session in self.sessions.all:
            self.sessions.drop(session)
        self.timers_ns = now_ns

    def events(self) -> Iterator[LinkEvent]:
        while self.received or self.exchange.sender.loss_detector.settled:
            if settled := self.exchange.sender.loss_detector.settled:
                yield settled.popleft()
            else:
                yield from self._take(*self.received.popleft())

    def _take(self, now_ns: int, session: Session, plaintext: bytes, address: Address) -> Iterator[LinkEvent]:
        if session.is_closed:
            return
        self.heard_ns = session.heard_ns = now_ns
        session.packets += 1
        try:
            if not plaintext:
                raise MalformedPacket("it is empty")
            if plaintext[0] & CONTROL:
                self._take_control(now_ns, session, plaintext)
                if restarted := self._restarted:
                    self._restarted = None
                    yield restarted
            elif self._is_of_exchange(session, plaintext[0]):
                if not session.is_confirmed:
                    self._confirm(now_ns, session)
                if (yield from self.exchange.take(now_ns, plaintext)):
                    self._note_newest(now_ns, session, address)
        except MalformedPacket as error:
            self._path.malformed += 1
            self._journal.warn(now_ns, f"{self._name} sent a malformed packet: {error}.", f"malformed {self._name}")

    def reset(self, now_ns: int, reason: str) -> None:
        if not self.exchange.is_over:
            self._journal.warn(now_ns, f"{self._name}: {reason}. Starting the link afresh.", f"reset {self._name}")
            self.exchange.is_over = True
            self._generation += 1
            self._reset_ns = max(now_ns, self._reset_ns + RESET_GAP_NS)
            self._unconfirm(now_ns)

    def hello(self, now_ns: int) -> tuple[bytes, Session] | None:
        """The hello that is due, if any. It waits for the last flight of its own handshake."""
        due = next((each for each in self.sessions.all if each.hello_ns <= now_ns), None)
        plaintext = b""
        if due is not None and due.outbox and due.ready_ns <= now_ns:
            due.hello_ns = now_ns + MILLISECOND + self._path.time_ns(len(due.outbox[0]))
        elif due is not None:
            hello = Hello(
                link_id=self._id,
                generation=self._generation,
                echo=due.peer_id,
                wants_reply=not due.is_confirmed,
                tick=now_ns // TICK_NS,
                rate_bps=int(self._path.settings.rate_bps),
                greeting=self.greeting,
            )
            plaintext = hello.encode()
            gap_ns = max(HELLO_GAP_NS, 6 * self._path.time_ns(len(plaintext) + self._path.wrapping_bytes))
            due.hello_ns = NEVER if due.is_confirmed else now_ns + gap_ns
        self.hello_ns = min((each.hello_ns for each in self.sessions.all), default=NEVER)
        return (plaintext, due) if due is not None and plaintext else None

    def on_timeout(self, now_ns: int) -> None:
        next_ns = min(self.sessions.on_timeout(now_ns), self._watch(now_ns), self._dial(now_ns))
        for session in [*self.sessions.all, self.dialler.attempt]:
            if session is not None:
                self.handshakes.add(session, is_trusted=True)
        self.timers_ns = next_ns
        self._tell_mtu(now_ns)

    def _tell_mtu(self, now_ns: int) -> None:
        mtu = self._path.mtu
        if mtu.is_settled and mtu.size_bytes != self._told_mtu_bytes:
            if min(mtu.size_bytes, self._told_mtu_bytes) < min(self._path.settings.mtu, MAX_PLAINTEXT_BYTES):
                text = f"{self._name}: the path carries packets of {mtu.size_bytes} bytes, so none larger is sent."
                self._journal.info(now_ns, text, f"mtu {self._name}")
            self._told_mtu_bytes = mtu.size_bytes

    def fall(self, now_ns: int, why: str) -> None:
        if self.up:
            self.up = False
            self._journal.warn(now_ns, f"{self._name} is down: {why}")

    def _dial_afresh(self, now_ns: int) -> None:
        self.dialler.stop()
        self.dialler.rest(now_ns, 0)
        self.timers_ns = self._replace_ns = now_ns
        self._replace_gap_ns = FIRST_REPLACE_GAP_NS

    def _watch(self, now_ns: int) -> int:
        if now_ns >= self._uncalled_ns:
            self._uncalled_ns = NEVER
            self._journal.warn(
                now_ns,
                f"{self._name} has not dialled in. Check that its gateway is running, that its [[peer]] block has "
                "this site's address, and that firewalls pass UDP to the port that this site listens on.",
            )
        if not self.up:
            return self._uncalled_ns
        sender = self.exchange.sender
        if self.sessions.current is None and not sender.watchdog.is_stalled:
            sender.give_up(now_ns)
        down_ns = sender.watchdog.answered_ns + max(DOWN_AFTER_NS, 3 * self._path.round_trip.smoothed_ns)
        if now_ns < down_ns:
            return down_ns
        if now_ns - self.heard_ns < REDIAL_AFTER_NS:
            self.fall(now_ns, "we hear it, but it does not hear us. Check the route and the firewalls towards it.")
        else:
            self.fall(now_ns, f"it has been silent for {(now_ns - self.heard_ns) / SECOND:.0f} s.")
        return NEVER

    def _dial(self, now_ns: int) -> int:
        if any(not each.is_confirmed for each in self.sessions.all) and self.dialler.attempt is None:
            return NEVER  # its confirmation or its expiry will bring us back
        watchdog = self.exchange.sender.watchdog
        redial_ns = watchdog.answered_ns + REDIAL_AFTER_NS + self._path.round_trip.smoothed_ns
        carrier, attempt = self.carrier(), self.dialler.attempt
        if carrier is None or (watchdog.is_stalled and now_ns >= redial_ns):
            return self.dialler.on_timeout(now_ns)
        if carrier.is_outdated and (attempt is not None or now_ns >= self._replace_ns):
            return self._dial_replacement(now_ns, carrier)
        if self.sessions.wants_renewal(now_ns) or (attempt is not None and attempt.is_answered and self.sessions.leads):
            return self.dialler.on_timeout(now_ns)
        self.dialler.stop()
        return redial_ns if redial_ns > now_ns else now_ns + HELLO_GAP_NS

    def _dial_replacement(self, now_ns: int, carrier: Session) -> int:
        """A peer that only dials in is called back where it is: its session holds any NAT on the way open."""
        was_dialling = self.dialler.attempt is not None
        next_ns = self.dialler.on_timeout(now_ns, call_back=carrier.address)
        if self.dialler.attempt is not None and not was_dialling:
            self._replace_ns = now_ns + self._replace_gap_ns
            self._replace_gap_ns = min(2 * self._replace_gap_ns, LONGEST_REPLACE_GAP_NS)
        return next_ns

    def _is_of_exchange(self, session: Session, flags: int) -> bool:
        is_current = flags & GENERATION_MASK == self._generation & GENERATION_MASK
        return is_current and session.peer_id == self._peer_id and not self.exchange.is_over

    def _note_newest(self, now_ns: int, session: Session, address: Address) -> None:
        """Only the newest packet may move the address, so neither a replay nor a straggler can."""
        if address != session.address:
            text = f"{self._name} has moved from {spell(session.address)} to {spell(address)}."
            self._journal.info(now_ns, text, f"moved {self._name}")
            session.address = self.last_address = address
            self._path.lead_to(address)
        if session is not self.sessions.current and session.is_confirmed:
            self.sessions.follow(now_ns, session, self.exchange.sender.watchdog.is_stalled)
        if not self.up and self.is_flowing() and now_ns - self.exchange.sender.watchdog.answered_ns < SECOND:
            self._rise(now_ns, session)

    def _take_control(self, now_ns: int, session: Session, plaintext: bytes) -> None:
        if plaintext[0] == HELLO:
            try:
                self._take_hello(now_ns, session, read_hello(plaintext), len(plaintext))
            except NoCommonVersion as error:
                self._journal.warn(now_ns, f"{self._name} cannot join: {error}.", f"version {self._name}")
        elif plaintext[0] != GOODBYE:
            raise MalformedPacket("it is of an unknown kind")
        elif session.peer_id == self._peer_id:
            if self.up:
                self.up = False
                self._journal.info(now_ns, f"{self._name} is down: it said goodbye.")
            self.sessions.drop_all()
            self.exchange.sender.give_up(now_ns)
            self.dialler.rest(now_ns, SECOND // 2)
            self.timers_ns = now_ns

    def _take_hello(self, now_ns: int, session: Session, hello: Hello, size_bytes: int) -> None:
        is_new = hello.link_id != self._peer_id
        if is_new and (session.peer_id or session.begun_ns < self._met_ns):
            # Only a session that began after we met the present process can be sure to come from a later one.
            self.sessions.drop(session)
            self.timers_ns = now_ns
            return
        is_first, session.peer_id = not session.peer_id, hello.link_id
        if is_new:
            self._meet(now_ns, session, hello)
        elif hello.generation > self._generation or (hello.generation == self._generation and self.exchange.is_over):
            self._generation = hello.generation
            self._restart(now_ns, hello)
        self.clock.observe(now_ns, hello.tick * TICK_NS, size_bytes)
        if hello.echo == self._id and hello.generation == self._generation and not session.is_confirmed:
            self._confirm(now_ns, session)
        if hello.wants_reply and (session.is_confirmed or is_first):
            self._plan_hello(now_ns, session)

    def _meet(self, now_ns: int, session: Session, hello: Hello) -> None:
        if self._peer_id:
            self._journal.info(now_ns, f"{self._name} has restarted.", f"restarted {self._name}")
            self._former_ids.append(self._peer_id)
            self.sessions.drop_all(keep=session)
        # A process that we have met before still has its old streams, and must be made to drop them.
        self._generation = max(self._generation, hello.generation) + (hello.link_id in self._former_ids)
        self._peer_id, self._met_ns = hello.link_id, now_ns
        self.sessions.leads = self._id < hello.link_id  # not by fingerprint, which may change in mid-link
        self._path.lead_to(session.address)
        self._path.rounds.forget_floor()
        self.clock = PeerClock(self._path.wrapping_bytes, hello.rate_bps)
        self._restart(now_ns, hello)

    def _restart(self, now_ns: int, hello: Hello) -> None:
        self._path.interrupt(now_ns)
        self.exchange = Exchange(now_ns, self._generation, self._path, self.clock)
        self._unconfirm(now_ns)
        self._restarted = PeerRestarted(hello.greeting)

    def _unconfirm(self, now_ns: int) -> None:
        for session in self.sessions.all:
            session.is_confirmed, session.progress_ns = False, now_ns
            self._plan_hello(now_ns, session)
        self.timers_ns = now_ns

    def _plan_hello(self, now_ns: int, session: Session) -> None:
        session.hello_ns = max(now_ns, self._reset_ns)
        self.hello_ns = min(self.hello_ns, session.hello_ns)

    def _confirm(self, now_ns: int, session: Session) -> None:
        session.is_confirmed, session.hello_ns = True, NEVER
        self.hello_ns = min(each.hello_ns for each in self.sessions.all)
        self.sessions.offer(now_ns, session)
        self._path.round_trip.add_hint(now_ns - session.established_ns)
        self.exchange.sender.resume(now_ns)
        self.timers_ns = now_ns
        self._rise(now_ns, session)

    def _rise(self, now_ns: int, session: Session) -> None:
        self.last_address = session.address
        if not self.up:
            self.up, self._uncalled_ns, self.timers_ns = True, NEVER, now_ns
            self._journal.info(now_ns, f"{self._name} is up, at {spell(session.address)}.")
