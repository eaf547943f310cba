"""Dials one peer: looks its name up, makes one attempt at a time, and says so when nobody answers."""

import ipaddress
from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher, by_way, is_tcp, spell
from gateway.link.path import BASE_BYTES, HANDSHAKE_BYTES, LONG_PATH_NS, UNANSWERED_NS, Path
from gateway.link.session import Session

LOOKUP_WAIT_NS = 10 * SECOND
UNRESOLVED_REST_NS = 2 * SECOND
REFUSED_REST_NS = 5 * SECOND
COMPLAIN_EVERY_NS = 60 * SECOND


class Lookup(NamedTuple):
    path: str  # in words, to give back with the answer
    host: str
    port: int


def fragment_bytes(path: Path, address: Address) -> int:
    """The largest UDP payload of a handshake, which must cross a path of any MTU."""
    return min(path.settings.mtu, BASE_BYTES) - path.outer_bytes(address)


def _numeric(address: Address | None, way: str) -> Address | None:
    try:
        return None if address is None else by_way((str(ipaddress.ip_address(address[0])), address[1]), way)
    except ValueError:
        return None


class Dialler:
    """Holds the handshake that we began, if there is one."""

    def __init__(self, cipher: Cipher, journal: Journal, path: Path) -> None:
        self.attempt: Session | None = None
        self.lookup: Lookup | None = None  # for the driver to take
        self.cipher, self._journal, self._path = cipher, journal, path
        self._is_looking = self._is_resolved = False
        self._next_ns = self._complain_ns = self._failures = self._sources = 0
        self.readdress()

    def readdress(self) -> None:
        self.address = _numeric(self._path.settings.address, self._path.settings.way)  # the last that is known
        self._is_named = self.address is None
        self.lookup = None

    def on_timeout(self, now_ns: int, call_back: Address | None = None) -> int:
        """Keep dialling. Returns when to call again. A peer with no address is dialled only at `call_back`."""
        settings = self._path.settings
        if settings.address is None and call_back is None:
            self.stop()
            return NEVER
        if self.attempt is not None and now_ns >= self._expiry_ns(self.attempt):
            self._complain(now_ns, self.attempt)
            self.attempt, self._failures = None, self._failures + 1
        if self.attempt is None and now_ns >= self._next_ns:
            if self._is_looking:
                self.resolved(now_ns, None)
            if settings.address is not None and self._is_named and not self._is_resolved:
                self._look_up(now_ns, settings.address)
            elif (address := self.address or call_back) is not None:
                self._dial(now_ns, address)
        if self.attempt is None:
            return self._next_ns
        self.attempt.retry(now_ns)
        return min(self.attempt.retry_ns(), self._expiry_ns(self.attempt))

    def resolved(self, now_ns: int, address: Address | None) -> None:
        """A name that no longer resolves is dialled where it last did, since an outage often takes DNS with it."""
        settings = self._path.settings
        if not self._is_looking or settings.address is None:
            return
        self._is_looking = False
        self.address = by_way(address, settings.way) if address else self.address
        self._is_resolved = self.address is not None
        self._next_ns = now_ns if self._is_resolved else now_ns + UNRESOLVED_REST_NS
        if address is None:
            text = f"{settings.title.rstrip(',')}: cannot resolve {settings.address[0]}. Check its address, and DNS."
            self._journal.warn(now_ns, text, f"lookup {settings.title}")  # the topic of the driver's own note

    def stop(self) -> None:
        if self.attempt is not None:
            self.attempt.is_closed = True
        self.attempt, self._is_looking, self._is_resolved = None, False, False
        self._complain_ns = self._failures = 0

    def rest(self, now_ns: int, rest_ns: int = REFUSED_REST_NS) -> None:
        self.attempt, self._next_ns = None, now_ns + rest_ns

    def _look_up(self, now_ns: int, address: Address) -> None:
        if now_ns >= self._next_ns:  # a lookup that has just timed out is followed by a rest
            self.lookup, self._is_looking = Lookup(self._path.settings.title, *address), True
            self._next_ns = now_ns + LOOKUP_WAIT_NS

    def _dial(self, now_ns: int, address: Address) -> None:
        session = self.cipher.dial(now_ns, self._path.settings.fingerprints, fragment_bytes(self._path, address))
        self.attempt, self._is_resolved = Session(now_ns, session, address, dialled=True), False
        # Our own dials keep a NAT's dead mapping from expiring, and a new port gets another. TCP backs off for minutes.
        if self._failures % 3 == 2 or is_tcp(address):
            self.attempt.source = self._sources = self._sources + 1

    def _expiry_ns(self, attempt: Session) -> int:
        if attempt.is_answered:
            return attempt.progress_ns + self._path.handshake_timeout_ns
        round_trip = self._path.round_trip
        wait_ns = UNANSWERED_NS + (round_trip.smoothed_ns if round_trip.is_measured else SECOND)
        if self._failures % 4 == 3:  # the path may be longer than we know
            wait_ns = max(wait_ns, LONG_PATH_NS)
        return attempt.begun_ns + max(wait_ns, self._path.time_ns(HANDSHAKE_BYTES // 2))

    def _complain(self, now_ns: int, attempt: Session) -> None:
        if now_ns < self._complain_ns:
            return
        self._complain_ns = now_ns + COMPLAIN_EVERY_NS
        where = f"{self._path.settings.title} at {spell(attempt.address)}"
        if attempt.is_answered:
            text = (
                f"{where} answers, but the handshake does not finish. Check that its [[peer]] block has this site's "
                f"fingerprint, {self.cipher.fingerprint}."
            )
        else:
            text = (
                f"{where} does not answer. Check that its gateway is running and listens there, "
                f"and that firewalls pass {'TCP' if is_tcp(attempt.address) else 'UDP'} port {attempt.address[1]}. "
                "Still trying."
            )
        self._journal.warn(now_ns, text)
