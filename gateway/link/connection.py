"""Which process a peer is: hellos, restarts, the goodbye, and the choice between two hosts that have one key.

Streams belong to a pair of processes and a generation, never to a session or a path. The user gets `PeerRestarted` when
that triple changes, and data is sent only on a session whose hellos have shown that both ends agree on it.
"""

from collections import deque
from collections.abc import Iterator

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, spell
from gateway.link.contract import TICK_NS, LinkEvent, PassedOver, PeerRestarted
from gateway.link.exchange import Exchange
from gateway.link.layout import (
    CONTROL,
    GENERATION_MASK,
    GOODBYE,
    HELLO,
    NOTICE,
    Hello,
    MalformedPacket,
    NoCommonVersion,
    Notice,
    read_hello,
)
from gateway.link.peer_clock import CommonClock
from gateway.link.scheduler import Scheduler
from gateway.link.session import Session
from gateway.link.subflow import HELLO_GAP_NS, Subflow

RESET_GAP_NS = 250 * MILLISECOND  # generations then cannot wrap while a packet of an old one is still on its way
MAX_FORMER_IDS = 16
PROOF_NS = SECOND  # two hosts must both answer for this long, or one may be the last packets of a process that died
RIVALRY_NS = 5 * SECOND  # for how long after its last sign a second host is reported
CLAIM_MARGIN_NS, SETTLING_NS = 250 * MILLISECOND, 5 * SECOND
REMEDY = "Run `longhaul demote` at one of the two, or stop it"


class Connection:
    """The state of one link that outlasts its paths: which process the peer is, and the exchange with it."""

    def __init__(self, link_id: int, journal: Journal, peer: str) -> None:
        self.version_conflict = ""  # in words, if the peer's last hello was of another version
        self.subflows: list[Subflow] = []  # in the config's order
        self.scheduler = Scheduler(self.subflows)
        self.heard_ns = 0
        self.former_sent_bytes = 0  # on paths that have been removed
        self.exchange = Exchange(0)
        self.exchange.is_over = True  # it only holds what is written before there is a peer
        self.greeting = b""
        self.active_ns, self.is_promoted = 0, False
        self.received: deque[tuple[int, Subflow, Session, bytes, Address]] = deque()  # one datagram's, until `events`
        self._news: PeerRestarted | PassedOver | None = None
        self._journal, self._name = journal, f'peer "{peer}"'
        self._id, self._peer_id, self._generation = link_id, 0, 0
        self._former_ids: deque[int] = deque(maxlen=MAX_FORMER_IDS)
        self._common_clock = CommonClock()
        self._met_ns = self._reset_ns = 0
        self._peer_claim, self._rivalry_ns = (False, -NEVER), -NEVER
        self._rivalry, self._is_passed_over = "", False

    def rivalry(self, now_ns: int) -> str:
        """In words, if either site runs on two hosts at once."""
        return self._rivalry if now_ns - self._rivalry_ns < RIVALRY_NS else ""

    def events(self) -> Iterator[LinkEvent]:
        while self.received or self.exchange.settled:
            if settled := self.exchange.settled:
                yield settled.popleft()
            else:
                yield from self._take(*self.received.popleft())

    def reset(self, now_ns: int, reason: str) -> None:
        if not self.exchange.is_over:
            self._journal.warn(now_ns, f"{self._name}: {reason}. Starting the link afresh.", f"reset {self._name}")
            self.exchange.is_over = True
            self._generation += 1
            self._reset_ns = max(now_ns, self._reset_ns + RESET_GAP_NS)
            for subflow in self.subflows:
                subflow.no_hello_before_ns = self._reset_ns
                subflow.unconfirm(now_ns)

    def hello(self, now_ns: int, subflow: Subflow) -> tuple[bytes, Session] | None:
        """The hello or notice that is due, if any. It waits for the last flight of its own handshake."""
        path, plaintext = subflow.path, b""
        due = next((each for each in subflow.sessions.all if each.hello_ns <= now_ns), None)
        if due is not None and due.outbox and due.ready_ns <= now_ns:
            due.hello_ns = now_ns + MILLISECOND + path.time_ns(len(due.outbox[0]))
        elif due is not None and due.notice is not None:
            plaintext, due.notice, due.hello_ns = bytes((NOTICE, due.notice)), None, NEVER
        elif due is not None:
            hello = Hello(
                link_id=self._id,
                generation=self._generation,
                echo=due.peer_id,
                wants_reply=not due.is_confirmed,
                tick=now_ns // TICK_NS,
                rate_bps=int(path.settings.rate_bps),
                greeting=self.greeting,
                active_tick=max(0, self.active_ns // TICK_NS),
                is_promoted=self.is_promoted,
                path=path.settings.path,
                is_first_path=subflow is self.subflows[0],
            )
            plaintext = hello.encode()
            gap_ns = max(HELLO_GAP_NS, 6 * path.time_ns(len(plaintext) + path.wrapping_bytes))
            due.hello_ns = NEVER if due.is_confirmed else now_ns + gap_ns
        subflow.hello_ns = min((each.hello_ns for each in subflow.sessions.all), default=NEVER)
        return (plaintext, due) if due is not None and plaintext else None

    def _take(
        self, now_ns: int, subflow: Subflow, session: Session, plaintext: bytes, address: Address
    ) -> Iterator[LinkEvent]:
        if session not in subflow.sessions.all:  # it has been dropped, or its hello has moved it
            return
        session.heard_ns = now_ns
        session.packets += 1
        try:
            if not plaintext:
                raise MalformedPacket("it is empty")
            if plaintext[0] & CONTROL:
                self._take_control(now_ns, subflow, session, plaintext)
            if not (session.is_rival or self._is_passed_over):
                self.heard_ns = subflow.heard_ns = now_ns
            if (news := self._news) is not None:
                self._news = None
                yield news
            elif session.is_rival:
                self._pass_over(now_ns, subflow, session)
            elif not plaintext[0] & CONTROL and self._is_of_exchange(session, plaintext[0]):
                yield from subflow.take(now_ns, session, plaintext, address)
        except MalformedPacket as error:
            subflow.path.malformed += 1
            self._journal.warn(now_ns, f"{self._name} sent a malformed packet: {error}.", f"malformed {self._name}")

    def _is_of_exchange(self, session: Session, flags: int) -> bool:
        is_current = flags & GENERATION_MASK == self._generation & GENERATION_MASK
        return is_current and session.peer_id == self._peer_id and not self.exchange.is_over

    def _take_control(self, now_ns: int, subflow: Subflow, session: Session, plaintext: bytes) -> None:
        if plaintext[0] == HELLO:
            try:
                hello = read_hello(plaintext)
            except NoCommonVersion as error:
                self.version_conflict = str(error)
                self._journal.warn(now_ns, f"{self._name} cannot join: {error}.", f"version {self._name}")
            else:
                self.version_conflict = ""
                if home := self._move_home(now_ns, subflow, session, hello):
                    self._take_hello(now_ns, home, session, hello, len(plaintext))
        elif plaintext[0] == NOTICE and len(plaintext) > 1 and plaintext[1] < len(Notice):
            self._take_notice(now_ns, subflow, session, Notice(plaintext[1]))
        elif plaintext[0] != GOODBYE:
            raise MalformedPacket("it is of an unknown kind")
        elif session.is_rival:
            subflow.sessions.drop(session)
        elif session.peer_id == self._peer_id:
            subflow.take_goodbye(now_ns)

    def _move_home(self, now_ns: int, subflow: Subflow, session: Session, hello: Hello) -> Subflow | None:
        """The caller says which path a session is. One that has no name stands for the other end's first."""
        if session.dialled or session.peer_id:
            return subflow
        first = self.subflows[0]
        home = next((each for each in self.subflows if each.path.settings.path == hello.path), None)
        if home is None and hello.is_first_path and not (hello.path and first.path.settings.path):
            home = first
        if home is None:
            text = f'{self._name} calls on a path "{hello.path}", which its [[peer]] block here does not have.'
            self._journal.warn(now_ns, f"{text} Give each path one name at both ends.", f"path {self._name}")
            subflow.notify(now_ns, session, Notice.NO_SUCH_PATH)
        elif home is not subflow:
            subflow.sessions.all.remove(session)
            subflow.handshakes.waiting.pop(session, None)
            subflow.session_count, subflow.timers_ns = subflow.session_count - 1, now_ns
            home.adopt(now_ns, session)
        return home

    def _take_hello(self, now_ns: int, subflow: Subflow, session: Session, hello: Hello, size_bytes: int) -> None:
        is_new = hello.link_id != self._peer_id
        if is_new and not session.peer_id and self._holds_on(now_ns, session, hello):
            subflow.set_aside(now_ns, session)
            return
        if is_new and (
            session.peer_id or (session.begun_ns < self._met_ns and not (session.is_rival or hello.is_promoted))
        ):
            # Only a session that began after we met the present process can be sure to come from a later one.
            subflow.sessions.drop(session)
            subflow.timers_ns = now_ns
            return
        is_first, session.peer_id, was_rival = not session.peer_id, hello.link_id, session.is_rival
        session.is_rival, session.notice = False, None
        if is_new:
            self._meet(now_ns, session, hello, was_rival)
        elif hello.generation > self._generation or (
            hello.generation == self._generation
            and self.exchange.is_over
            and not (self._is_passed_over and hello.echo != self._id)
        ):
            self._generation = hello.generation
            self._restart(now_ns, hello)
        if subflow.peer_id != hello.link_id:
            subflow.meet(session, hello.link_id, hello.rate_bps, self._common_clock)
            subflow.sessions.leads = self._id < hello.link_id  # not by fingerprint, which may change in mid-link
        subflow.clock.observe(now_ns, hello.tick * TICK_NS, size_bytes)
        if hello.echo == self._id and hello.generation == self._generation and not session.is_confirmed:
            subflow.confirm(now_ns, session)
        if hello.wants_reply and (session.is_confirmed or is_first):
            subflow.plan_hello(now_ns, session)

    def _meet(self, now_ns: int, session: Session, hello: Hello, was_rival: bool) -> None:
        if self._peer_id:
            is_successor = hello.is_promoted or session.noticed_ns > -NEVER or self._outranks(now_ns, hello)
            change = "is now served by another host" if is_successor else "has restarted"
            self._journal.info(now_ns, f"{self._name} {change}.", f"restarted {self._name}")
            self._former_ids.append(self._peer_id)
        for subflow in self.subflows:
            subflow.peer_id = 0
            for other in [each for each in subflow.sessions.all if each.peer_id == self._peer_id != 0]:
                if self._outranks(now_ns, hello) and subflow.is_flowing() and other.address != session.address:
                    subflow.set_aside(now_ns, other)  # its host may be alive, and must learn to keep quiet
                    subflow.notify(now_ns, other, Notice.PASSED_OVER)
                else:
                    subflow.sessions.drop(other)
        # A process that we have met before, or passed over, must be made to start afresh too.
        self._generation = max(self._generation, hello.generation) + (was_rival or hello.link_id in self._former_ids)
        self._peer_id, self._met_ns, self._common_clock = hello.link_id, now_ns, CommonClock()
        self._peer_claim = _claim(now_ns, hello)
        self._restart(now_ns, hello)

    def _restart(self, now_ns: int, hello: Hello) -> None:
        self.exchange, self._is_passed_over = Exchange(self._generation), False
        for subflow in self.subflows:
            subflow.restart(now_ns, self.exchange)
        self._news = PeerRestarted(hello.greeting, now_ns - hello.tick * TICK_NS)

    # Two hosts with one key.

    def _holds_on(self, now_ns: int, session: Session, hello: Hello) -> bool:
        """Whether to stay with the present process, since it answers and the caller has no better claim."""
        carriers = [each.carrier() for each in self.subflows if each.is_flowing()]
        if not carriers:  # unless it has only just displaced this caller
            return session.is_rival and now_ns - self._met_ns < SETTLING_NS and hello.link_id in self._former_ids
        has_the_socket = any(each and each.address == session.address for each in carriers)
        return not (has_the_socket or self._outranks(now_ns, hello))

    def _outranks(self, now_ns: int, hello: Hello) -> bool:
        is_promoted, claim_ns = _claim(now_ns, hello)
        return (is_promoted, claim_ns - CLAIM_MARGIN_NS) > self._peer_claim

    def _pass_over(self, now_ns: int, subflow: Subflow, session: Session) -> None:
        if session.is_closed:
            return
        session.progress_ns, since_ns = now_ns, max(session.established_ns, self._met_ns)
        serving = [each for each in self.subflows if each.is_flowing()]
        is_proven = any(each.sender.loss_detector.newest_answered_ns > since_ns + PROOF_NS for each in serving)
        for each in serving:
            each.sender.ping(now_ns)
            if is_proven and (carrier := each.carrier()):
                each.notify(now_ns, carrier, Notice.RIVAL_REFUSED)
                where = f"at {spell(carrier.address)} and {spell(session.address)}"
                self._note_rivalry(now_ns, f"{self._name} runs on two hosts, {where}. The second is ignored")
        if is_proven or session.noticed_ns > -NEVER:
            subflow.notify(now_ns, session, Notice.PASSED_OVER)

    def _take_notice(self, now_ns: int, subflow: Subflow, session: Session, notice: Notice) -> None:
        if notice is Notice.NO_SUCH_PATH:
            text = f"{subflow.path.settings.title} is refused: the [[peer]] block there has no path of that name."
            self._journal.warn(now_ns, text, f"path {self._name}")
        elif notice is Notice.RIVAL_REFUSED:
            self._note_rivalry(now_ns, f"a second host calls {self._name} as this site, and is ignored there")
        elif not session.is_rival:
            self._note_rivalry(now_ns, f"{self._name} has taken another host for this site, and ignores this one")
            session.progress_ns = now_ns
            if not self._is_passed_over:
                self.exchange.is_over, self._is_passed_over, self._news = True, True, PassedOver()
                for each in self.subflows:
                    each.fall(now_ns, "it has taken another host for this site.")
                    each.unconfirm(now_ns)

    def _note_rivalry(self, now_ns: int, text: str) -> None:
        is_news = not self.rivalry(now_ns)
        self._rivalry, self._rivalry_ns = f"{text}. {REMEDY}", now_ns
        if is_news:
            self._journal.warn(now_ns, f"{self._rivalry}.", f"rivalry {self._name}")


def _claim(now_ns: int, hello: Hello) -> tuple[bool, int]:
    """A host's rank, by which all peers choose alike: the one promoted last wins, or else the one started first."""
    active_ns = now_ns - (hello.tick - hello.active_tick) * TICK_NS
    return hello.is_promoted, active_ns if hello.is_promoted else -active_ns
