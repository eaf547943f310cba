"""The life of one path of a link: its sessions, dialling and redialling, and whether it is up."""

from collections.abc import Iterator

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher, spell
from gateway.link.contract import LinkEvent, PathSettings
from gateway.link.dialler import Dialler
from gateway.link.exchange import Exchange
from gateway.link.layout import MAX_PLAINTEXT_BYTES, Notice
from gateway.link.packet_space import PacketSpace
from gateway.link.path import Path
from gateway.link.peer_clock import CommonClock, PeerClock
from gateway.link.session import HandshakeQueue, Session, Sessions

REDIAL_AFTER_NS = 2 * SECOND
DOWN_AFTER_NS = 5 * SECOND
NEVER_CALLED_NS = 30 * SECOND
HELLO_GAP_NS, NOTICE_GAP_NS = 300 * MILLISECOND, SECOND
FIRST_REPLACE_GAP_NS, LONGEST_REPLACE_GAP_NS = 5 * SECOND, 60 * SECOND  # a peer may refuse a new key for hours


class Subflow:
    """One path of a link. It outlasts both its sessions and the link's exchanges."""

    def __init__(self, now_ns: int, cipher: Cipher, journal: Journal, path: Path, exchange: Exchange) -> None:
        self.path, self.up = path, False
        self.heard_ns = self.session_count = self.peer_id = 0
        self.sessions = Sessions(path)
        self.dialler = Dialler(cipher, journal, path)
        self.handshakes = HandshakeQueue(path)
        self.clock, self._common_clock = PeerClock(path.wrapping_bytes, 0), CommonClock()
        self.last_address: Address | None = None
        self.hello_ns = NEVER
        self.no_hello_before_ns = self._replace_ns = 0
        self._journal, self._name = journal, path.settings.title
        self._replace_gap_ns, self._told_mtu_bytes = FIRST_REPLACE_GAP_NS, path.mtu.size_bytes
        self._join(now_ns, exchange)
        self.begin(now_ns)

    def begin(self, now_ns: int) -> None:
        self.timers_ns = now_ns  # when `on_timeout` next has work
        self._uncalled_ns = now_ns + NEVER_CALLED_NS if self.path.settings.address is None and not self.up else NEVER

    def configure(self, now_ns: int, settings: PathSettings) -> None:
        old = self.path.settings
        self.path.configure(settings)
        if set(settings.fingerprints) != set(old.fingerprints):
            self.follow_fingerprints(now_ns)
        if (settings.address, settings.way) != (old.address, old.way):
            self.dialler.readdress()
            if settings.address is not None:
                self.replace_sessions(now_ns)

    def carrier(self) -> Session | None:
        """The session that data may be sent on."""
        current = self.sessions.current
        return current if current is not None and current.is_confirmed else None

    def is_flowing(self) -> bool:
        return self.carrier() is not None and not self.sender.watchdog.is_stalled

    def adopt(self, now_ns: int, session: Session) -> None:
        """Take a session whose handshake is complete."""
        session.progress_ns = session.heard_ns = session.established_ns = now_ns
        self.session_count += 1
        self.sessions.add(session)
        self.handshakes.add(session, is_trusted=True)
        self.plan_hello(now_ns, session)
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
            self.sender.give_up(now_ns)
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

    def meet(self, session: Session, peer_id: int, rate_bps: int, common_clock: CommonClock) -> None:
        """A process of the peer has said hello on this path for the first time."""
        self.peer_id = peer_id
        self.path.lead_to(session.address)
        self.path.rounds.forget_floor()
        self.clock, self._common_clock = PeerClock(self.path.wrapping_bytes, rate_bps), common_clock

    def restart(self, now_ns: int, exchange: Exchange) -> None:
        self.path.interrupt(now_ns)
        self._join(now_ns, exchange)
        self.unconfirm(now_ns)

    def unconfirm(self, now_ns: int) -> None:
        for session in self.sessions.all:
            if not session.is_rival:
                session.is_confirmed, session.progress_ns = False, now_ns
                self.plan_hello(now_ns, session)
        self.timers_ns = now_ns

    def plan_hello(self, now_ns: int, session: Session) -> None:
        session.hello_ns = max(now_ns, self.no_hello_before_ns)
        self.hello_ns = min(self.hello_ns, session.hello_ns)

    def notify(self, now_ns: int, session: Session, notice: Notice) -> None:
        if now_ns - session.noticed_ns >= NOTICE_GAP_NS:
            session.notice, session.noticed_ns = notice, now_ns
            self.plan_hello(now_ns, session)

    def set_aside(self, now_ns: int, session: Session) -> None:
        """The session leads to a host that the link does not serve."""
        if not session.is_rival:
            session.is_rival, session.is_confirmed, session.peer_id, session.hello_ns = True, False, 0, NEVER
        session.progress_ns = now_ns
        if self.sessions.current is session:
            self.sessions.current = None

    def confirm(self, now_ns: int, session: Session) -> None:
        session.is_confirmed, session.hello_ns = True, NEVER
        self.hello_ns = min(each.hello_ns for each in self.sessions.all)
        self.sessions.offer(now_ns, session)
        self.path.round_trip.add_hint(now_ns - session.established_ns)
        self.sender.resume(now_ns)
        self.timers_ns = now_ns
        self._rise(now_ns, session)

    def take(self, now_ns: int, session: Session, plaintext: bytes, address: Address) -> Iterator[LinkEvent]:
        """A data packet of the present exchange."""
        if not session.is_confirmed:
            self.confirm(now_ns, session)
        if (yield from self.space.take(now_ns, plaintext)):
            self._note_newest(now_ns, session, address)

    def take_goodbye(self, now_ns: int) -> None:
        if self.up:
            self.up = False
            self._journal.info(now_ns, f"{self._name} is down: it said goodbye.")
        self.hang_up(now_ns, SECOND // 2)

    def hang_up(self, now_ns: int, rest_ns: int) -> None:
        for session in [each for each in self.sessions.all if not each.is_rival]:
            self.sessions.drop(session)
        self.sender.give_up(now_ns)
        self.dialler.rest(now_ns, rest_ns)
        self.timers_ns = now_ns

    def on_timeout(self, now_ns: int) -> None:
        next_ns = min(self.sessions.on_timeout(now_ns), self._watch(now_ns), self._dial(now_ns))
        for session in [*self.sessions.all, self.dialler.attempt]:
            if session is not None:
                self.handshakes.add(session, is_trusted=True)
        self.timers_ns = next_ns
        self._tell_mtu(now_ns)

    def fall(self, now_ns: int, why: str) -> None:
        if self.up:
            self.up = False
            self._journal.warn(now_ns, f"{self._name} is down: {why}")

    def _join(self, now_ns: int, exchange: Exchange) -> None:
        self.space = PacketSpace(now_ns, exchange, self.path, self._observe)
        self.sender = self.space.sender

    def _observe(self, now_ns: int, peer_ns: int, size_bytes: int) -> tuple[int, int]:
        own_ns = self.clock.observe(now_ns, peer_ns, size_bytes)
        offset_ns = self._common_clock.offset_ns(now_ns, self.clock, own_ns)
        return offset_ns, own_ns - offset_ns

    def _tell_mtu(self, now_ns: int) -> None:
        mtu = self.path.mtu
        if mtu.is_settled and mtu.size_bytes != self._told_mtu_bytes:
            if min(mtu.size_bytes, self._told_mtu_bytes) < min(self.path.settings.mtu, MAX_PLAINTEXT_BYTES):
                text = f"{self._name.rstrip(',')}: the path carries packets of {mtu.size_bytes} bytes"
                text += ", so none larger is sent."
                self._journal.info(now_ns, text, f"mtu {self._name}")
            self._told_mtu_bytes = mtu.size_bytes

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
                "this site's address, and that firewalls let it reach the port that this site listens on.",
            )
        if not self.up:
            return self._uncalled_ns
        sender = self.sender
        if self.sessions.current is None and not sender.watchdog.is_stalled:
            sender.give_up(now_ns)
        down_ns = sender.watchdog.answered_ns + max(DOWN_AFTER_NS, 3 * self.path.round_trip.smoothed_ns)
        if now_ns < down_ns:
            return down_ns
        if now_ns - self.heard_ns < REDIAL_AFTER_NS:
            self.fall(now_ns, "we hear it, but it does not hear us. Check the route and the firewalls towards it.")
        else:
            self.fall(now_ns, f"it has been silent for {(now_ns - self.heard_ns) / SECOND:.0f} s.")
        return NEVER

    def _dial(self, now_ns: int) -> int:
        if any(not (each.is_confirmed or each.is_rival) for each in self.sessions.all) and self.dialler.attempt is None:
            return NEVER  # its confirmation or its expiry will bring us back
        watchdog = self.sender.watchdog
        redial_ns = watchdog.answered_ns + REDIAL_AFTER_NS + self.path.round_trip.smoothed_ns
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

    def _note_newest(self, now_ns: int, session: Session, address: Address) -> None:
        """Only the newest packet may move the address, so neither a replay nor a straggler can."""
        if address != session.address:
            text = f"{self._name} has moved from {spell(session.address)} to {spell(address)}."
            self._journal.info(now_ns, text, f"moved {self._name}")
            session.address = self.last_address = address
            self.path.lead_to(address)
        if session is not self.sessions.current and session.is_confirmed:
            self.sessions.follow(now_ns, session, self.sender.watchdog.is_stalled)
        if not self.up and self.is_flowing() and now_ns - self.sender.watchdog.answered_ns < SECOND:
            self._rise(now_ns, session)

    def _rise(self, now_ns: int, session: Session) -> None:
        self.last_address = session.address
        if not self.up:
            self.up, self._uncalled_ns, self.timers_ns = True, NEVER, now_ns
            self._journal.info(now_ns, f"{self._name} is up, at {spell(session.address)}.")
