"""Finds the session or the handshake that a datagram from the WAN belongs to.

Records name no session, so each is offered to the sessions at its address, and then to all the others.
"""

from collections import Counter
from dataclasses import dataclass

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher, spell
from gateway.link.dialler import fragment_bytes
from gateway.link.session import Session
from gateway.link.transmitter import Transmitter

MAX_CALLERS = 64
# Opening datagrams in one second. A handshake takes from two to about ten.
PER_ADDRESS, PER_HOST, IN_ALL = 16, 64, 256

REASONS = ("unrecognised", "busy", "refused", "unfinished")

SEARCHES_PER_SECOND = 2000  # trial decryptions of datagrams from addresses where no session is
MAX_REMEMBERED_ADDRESSES = 1024
STRAGGLERS_NS = 10 * SECOND  # how long after a session has ended its datagrams are no surprise


@dataclass(slots=True)
class Caller:
    session: Session
    sponsor: Transmitter  # the peer that it is likeliest to be, whose line pays for the replies
    familiarity: int


def familiarity(transmitter: Transmitter, address: Address) -> int:
    """2 if the peer is known at that address, 1 if at that host, and otherwise 0."""
    known = [each for each in (transmitter.subflow.last_address, transmitter.subflow.dialler.address) if each]
    return 2 if address in known else int(any(host == address[0] for host, _ in known))


class PendingHandshakes:
    """Callers that have yet to prove who they are. They get a bounded share of memory, processor and line.

    Limits are kept for each address and each host as well as in all, and the addresses where peers were last seen are
    exempt from the wider ones, so that a flood from elsewhere cannot lock a real peer out.
    """

    def __init__(self, cipher: Cipher, journal: Journal, transmitters: list[Transmitter]) -> None:
        self.callers: dict[Address, Caller] = {}
        self.strangers = dict.fromkeys(REASONS, 0)
        self.cipher, self._journal, self._transmitters = cipher, journal, transmitters
        self._second = 0
        self._openings: Counter[str] = Counter()

    def refuse(self, now_ns: int, reason: str, text: str) -> None:
        self.strangers[reason] += 1
        self._journal.warn(now_ns, text, f"stranger {reason}")

    def rekey(self, cipher: Cipher) -> None:
        self.cipher = cipher
        for caller in self.callers.values():
            caller.session.is_outdated = True

    def forget(self, transmitter: Transmitter) -> None:
        for caller in [each for each in self.callers.values() if each.sponsor is transmitter]:
            caller.session.is_closed = True
            self.release(caller)

    def admit(self, now_ns: int, address: Address) -> Caller | None:
        """The caller that an opening datagram is for, unless there have been too many."""
        if not self._transmitters:
            self.refuse(now_ns, "refused", f"Refused a caller at {spell(address)}: this site has no [[peer]] block.")
            return None
        if not self._is_within_limits(now_ns, address):
            text = f"Too many handshakes are being started, such as from {spell(address)}. Some are ignored."
            self.refuse(now_ns, "busy", text)
            return None
        caller = self.callers.get(address)
        if caller is not None and caller.session.cipher_session.failure is None:
            return caller
        if caller is not None or len(self.callers) >= MAX_CALLERS:
            self._dismiss(now_ns, caller or self._least_promising())
        sponsor = self._sponsor(address)
        accepted = {key for each in self._transmitters for key in each.path.settings.fingerprints}
        max_bytes = min(fragment_bytes(each.path, address) for each in self._transmitters)
        session = Session(now_ns, self.cipher.answer(now_ns, address, accepted, max_bytes), address, dialled=False)
        carrier = sponsor.subflow.carrier()
        if carrier is not None and carrier.address == address and sponsor.subflow.is_flowing():
            session.source = carrier.source  # it calls back where its session is
        caller = self.callers[address] = Caller(session, sponsor, familiarity(sponsor, address))
        return caller

    def queue_replies(self, caller: Caller) -> None:
        is_trusted = (
            caller.familiarity + caller.session.is_answered >= 2 and caller.session.cipher_session.failure is None
        )
        caller.sponsor.subflow.handshakes.add(caller.session, is_trusted)

    def release(self, caller: Caller) -> None:
        del self.callers[caller.session.address]
        caller.sponsor.subflow.handshakes.waiting.pop(caller.session, None)

    def on_timeout(self, now_ns: int) -> None:
        for caller in list(self.callers.values()):
            if now_ns >= _expiry_ns(caller):
                self._dismiss(now_ns, caller)
                continue
            if caller.familiarity < 2 and caller.sponsor.subflow.is_flowing():
                self._guess_again(caller)
            if now_ns >= caller.session.retry_ns():
                caller.session.retry(now_ns)
                self.queue_replies(caller)

    def deadline_ns(self) -> int:
        return min((min(_expiry_ns(each), each.session.retry_ns()) for each in self.callers.values()), default=NEVER)

    def _is_within_limits(self, now_ns: int, address: Address) -> bool:
        if now_ns // SECOND > self._second:
            self._second, self._openings = now_ns // SECOND, Counter()
        known = max(familiarity(each, address) for each in self._transmitters)
        limits = [(spell(address), PER_ADDRESS), (address[0], PER_HOST), ("", IN_ALL)][: 3 - known]
        if any(self._openings[key] >= most for key, most in limits):
            return False
        self._openings.update(key for key, _ in limits)
        return True

    def _guess_again(self, caller: Caller) -> None:
        """Its sponsor has come up elsewhere. A stranger's share of that line might never finish the handshake."""
        address = caller.session.address
        if not (sponsor := self._sponsor(address)).subflow.is_flowing():
            caller.sponsor.subflow.handshakes.waiting.pop(caller.session, None)
            caller.sponsor, caller.familiarity = sponsor, familiarity(sponsor, address)
            self.queue_replies(caller)

    def _sponsor(self, address: Address) -> Transmitter:
        """Failing a better guess, the thinnest line that is waiting for its peer, so that no rate is exceeded."""
        loads = Counter(caller.sponsor for caller in self.callers.values() if caller.session.is_answered)
        return min(
            self._transmitters,
            key=lambda each: (
                familiarity(each, address) < 2,
                each.subflow.is_flowing(),
                -familiarity(each, address),
                loads[each],
                each.path.rate_bps,
            ),
        )

    def _least_promising(self) -> Caller:
        crowds = Counter(host for host, _ in self.callers)
        return min(
            self.callers.values(),
            key=lambda each: (
                each.familiarity,
                -crowds[each.session.address[0]] // 8,
                each.session.is_answered,
                each.session.progress_ns,
            ),
        )

    def _dismiss(self, now_ns: int, caller: Caller) -> None:
        session = caller.session
        session.is_closed = True
        self.release(caller)
        is_crossed_call = caller.familiarity == 2 and caller.sponsor.subflow.up
        if session.cipher_session.failure is None and not is_crossed_call:
            self.refuse(now_ns, "unfinished", f"A caller at {spell(session.address)} did not finish its handshake.")


def _expiry_ns(caller: Caller) -> int:
    return caller.session.progress_ns + caller.sponsor.path.handshake_timeout_ns + SECOND


class Demultiplexer:
    """Tries the sessions at a datagram's address, then the handshakes, and then whether a peer has moved."""

    def __init__(self, pending: PendingHandshakes, transmitters: list[Transmitter]) -> None:
        self._pending, self._transmitters = pending, transmitters
        self.reached: str | None = None  # the peer whose packets the latest datagram held
        self._last_heard: dict[Address, tuple[Transmitter | None, Session]] = {}
        self._search_second = self._searches = 0

    def forget(self, transmitter: Transmitter) -> None:
        """Its sessions are given nothing more, but their stragglers are still known."""
        for address, (owner, session) in self._last_heard.items():
            if owner is transmitter:
                self._last_heard[address] = None, session

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> None:
        self.reached = None
        owner, tried = self._last_heard.get(address, (None, None))
        if owner is not None and tried is not None and self._offer(now_ns, owner, tried, datagram, address):
            return
        is_expected = False
        for transmitter in self._transmitters:
            for session in [each for each in transmitter.subflow.sessions.all if each.address == address]:
                is_expected = True
                if (session is not tried or transmitter is not owner) and self._offer(
                    now_ns, transmitter, session, datagram, address
                ):
                    return
        if self._offer_to_handshakes(now_ns, datagram, address) or self._search(now_ns, datagram, address):
            return
        if is_expected or (tried is not None and now_ns - tried.heard_ns < STRAGGLERS_NS):
            self._pending.strangers["unrecognised"] += 1  # a copy that the path made, or a repeated goodbye
        else:
            text = f"Ignored a datagram from {spell(address)} that belongs to no session."
            self._pending.refuse(now_ns, "unrecognised", text)

    def _offer(
        self, now_ns: int, transmitter: Transmitter, session: Session, datagram: bytes, address: Address
    ) -> bool:
        """Whether an established session found packets in a datagram."""
        if session not in transmitter.subflow.sessions.all:
            return False
        plaintexts = session.cipher_session.receive(now_ns, datagram)
        if plaintexts:
            self._deliver(now_ns, transmitter, session, plaintexts, address)
            transmitter.path.note_received(now_ns, datagram, address)
        elif session.cipher_session.failure is not None:
            transmitter.subflow.fail(now_ns, session)
        elif address == session.address:
            session.respond(now_ns)
            transmitter.subflow.handshakes.add(session, is_trusted=True)
        return bool(plaintexts)

    def _deliver(
        self, now_ns: int, transmitter: Transmitter, session: Session, packets: list[bytes], address: Address
    ) -> None:
        if len(self._last_heard) >= MAX_REMEMBERED_ADDRESSES:
            self._last_heard.clear()
        self._last_heard[address] = transmitter, session
        transmitter.connection.received.extend(
            (now_ns, transmitter.subflow, session, plaintext, address) for plaintext in packets
        )
        self.reached = transmitter.path.settings.name

    def _search(self, now_ns: int, datagram: bytes, address: Address) -> bool:
        """Find a peer whose NAT has given it a new address."""
        if now_ns // SECOND > self._search_second:
            self._search_second, self._searches = now_ns // SECOND, 0
        for transmitter in self._transmitters:
            session = transmitter.subflow.sessions.current
            if session is not None and session.address != address and self._searches < SEARCHES_PER_SECOND:
                self._searches += 1
                if self._offer(now_ns, transmitter, session, datagram, address):
                    return True
        return False

    def _offer_to_handshakes(self, now_ns: int, datagram: bytes, address: Address) -> bool:
        """Whether any handshake may have had a use for a datagram."""
        if self._pending.cipher.is_opening(datagram):
            if (caller := self._pending.admit(now_ns, address)) is not None:
                self._offer_to_caller(now_ns, caller, datagram)
            return True
        if (caller := self._pending.callers.get(address)) is not None:
            self._offer_to_caller(now_ns, caller, datagram)
        is_wanted = caller is not None
        for transmitter in self._transmitters:
            attempt = transmitter.subflow.dialler.attempt
            if attempt is not None and attempt.address == address:
                self._offer_to_dial(now_ns, transmitter, attempt, datagram)
                is_wanted = True
        return is_wanted

    def _offer_to_caller(self, now_ns: int, caller: Caller, datagram: bytes) -> None:
        session, cipher = caller.session, caller.session.cipher_session
        if cipher.failure is not None:
            return
        plaintexts = _shake(now_ns, caller.sponsor, session, datagram)
        if cipher.failure is not None:
            self._pending.refuse(now_ns, "refused", f"Refused a caller at {spell(session.address)}: {cipher.failure}.")
        if cipher.failure is not None or cipher.peer_fingerprint is None:
            self._pending.queue_replies(caller)
            return
        self._pending.release(caller)
        proved = cipher.peer_fingerprint
        likeliest = caller.sponsor, *self._transmitters  # its hello will say which of the peer's paths it is
        transmitter = next((each for each in likeliest if proved in each.path.settings.fingerprints), None)
        if transmitter is None:
            text = f"Refused a caller at {spell(session.address)}: its fingerprint, {proved}, is no longer listed."
            self._pending.refuse(now_ns, "refused", text)
            return
        transmitter.subflow.adopt(now_ns, session)
        self._deliver(now_ns, transmitter, session, plaintexts, session.address)

    def _offer_to_dial(self, now_ns: int, transmitter: Transmitter, session: Session, datagram: bytes) -> None:
        subflow = transmitter.subflow
        plaintexts = _shake(now_ns, transmitter, session, datagram)
        subflow.handshakes.add(session, is_trusted=True)
        subflow.timers_ns = now_ns
        if session.cipher_session.failure is not None:
            self._pending.strangers["refused"] += 1
            subflow.fail(now_ns, session)
        elif session.cipher_session.peer_fingerprint is not None:
            subflow.dialler.attempt = None
            subflow.adopt(now_ns, session)
            self._deliver(now_ns, transmitter, session, plaintexts, session.address)


def _shake(now_ns: int, transmitter: Transmitter, session: Session, datagram: bytes) -> list[bytes]:
    plaintexts = session.cipher_session.receive(now_ns, datagram)
    session.respond(now_ns)
    if session.is_answered:
        transmitter.path.note_received(now_ns, datagram, session.address)
    return plaintexts
