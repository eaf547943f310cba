"""Callers that have yet to prove who they are. They get a bounded share of memory, processor and line.

Limits are kept for each address and each host as well as in all, and the addresses where peers were last seen are
exempt from the wider ones, so that a flood from elsewhere cannot lock a real peer out.
"""

from collections import Counter
from dataclasses import dataclass

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.circuit import Circuit
from gateway.link.dialler import fragment_bytes, patience_ns
from gateway.link.tunnel import Tunnel, spell

MAX_GUESTS = 64
# Opening datagrams in one second. A handshake takes from two to about ten.
PER_ADDRESS, PER_HOST, IN_ALL = 16, 64, 256

REASONS = ("unrecognised", "busy", "refused", "unfinished")


@dataclass(frozen=True, slots=True)
class Guest:
    tunnel: Tunnel
    sponsor: Circuit  # the peer that it is likeliest to be, whose line pays for the replies
    familiarity: int


def familiarity(circuit: Circuit, address: Address) -> int:
    """2 if the peer is known at that address, 1 if at that host, and otherwise 0."""
    known = [each for each in (circuit.connection.last_address, circuit.connection.dialler.address) if each]
    return 2 if address in known else int(any(host == address[0] for host, _ in known))


class Lobby:
    def __init__(self, cipher: Cipher, journal: Journal, circuits: list[Circuit]) -> None:
        self.guests: dict[Address, Guest] = {}
        self.strangers = dict.fromkeys(REASONS, 0)
        self.cipher, self._journal, self._circuits = cipher, journal, circuits
        self._second = 0
        self._openings: Counter[str] = Counter()

    def refuse(self, now_ns: int, reason: str, text: str) -> None:
        self.strangers[reason] += 1
        self._journal.warn(now_ns, text, f"stranger {reason}")

    def rekey(self, cipher: Cipher) -> None:
        self.cipher = cipher
        for guest in self.guests.values():
            guest.tunnel.is_outdated = True

    def forget(self, circuit: Circuit) -> None:
        for guest in [each for each in self.guests.values() if each.sponsor is circuit]:
            guest.tunnel.is_closed = True
            self.release(guest)

    def admit(self, now_ns: int, address: Address) -> Guest | None:
        """The guest that an opening datagram is for, unless there have been too many."""
        if not self._circuits:
            self.refuse(now_ns, "refused", f"Refused a caller at {spell(address)}: this site has no [[peer]] block.")
            return None
        if not self._is_within_limits(now_ns, address):
            text = f"Too many handshakes are being started, such as from {spell(address)}. Some are ignored."
            self.refuse(now_ns, "busy", text)
            return None
        guest = self.guests.get(address)
        if guest is not None and guest.tunnel.session.failure is None:
            return guest
        if guest is not None or len(self.guests) >= MAX_GUESTS:
            self._dismiss(now_ns, guest or self._least_promising())
        sponsor = self._sponsor(address)
        accepted = {key for each in self._circuits for key in each.path.settings.fingerprints}
        max_bytes = min(fragment_bytes(each.path, address) for each in self._circuits)
        tunnel = Tunnel(now_ns, self.cipher.answer(now_ns, address, accepted, max_bytes), address, dialled=False)
        carrier = sponsor.connection.carrier()
        if carrier is not None and carrier.address == address and sponsor.connection.is_flowing():
            tunnel.source = carrier.source  # it calls back where its session is
        guest = self.guests[address] = Guest(tunnel, sponsor, familiarity(sponsor, address))
        return guest

    def queue_replies(self, guest: Guest) -> None:
        is_trusted = guest.familiarity + guest.tunnel.is_answered >= 2 and guest.tunnel.session.failure is None
        guest.sponsor.connection.handshakes.add(guest.tunnel, is_trusted)

    def release(self, guest: Guest) -> None:
        del self.guests[guest.tunnel.address]
        guest.sponsor.connection.handshakes.waiting.pop(guest.tunnel, None)

    def tend(self, now_ns: int) -> None:
        for guest in list(self.guests.values()):
            if now_ns >= _expiry_ns(guest):
                self._dismiss(now_ns, guest)
            elif now_ns >= guest.tunnel.retry_ns():
                guest.tunnel.retry(now_ns)
                self.queue_replies(guest)

    def deadline_ns(self) -> int:
        return min((min(_expiry_ns(each), each.tunnel.retry_ns()) for each in self.guests.values()), default=NEVER)

    def _is_within_limits(self, now_ns: int, address: Address) -> bool:
        if now_ns // SECOND > self._second:
            self._second, self._openings = now_ns // SECOND, Counter()
        known = max(familiarity(each, address) for each in self._circuits)
        limits = [(spell(address), PER_ADDRESS), (address[0], PER_HOST), ("", IN_ALL)][: 3 - known]
        if any(self._openings[key] >= most for key, most in limits):
            return False
        self._openings.update(key for key, _ in limits)
        return True

    def _sponsor(self, address: Address) -> Circuit:
        """Failing a better guess, the thinnest line that is waiting for its peer, so that no rate is exceeded."""
        loads = Counter(guest.sponsor for guest in self.guests.values() if guest.tunnel.is_answered)
        return min(
            self._circuits,
            key=lambda each: (
                familiarity(each, address) < 2,
                each.connection.is_flowing(),
                -familiarity(each, address),
                loads[each],
                each.path.rate_bps,
            ),
        )

    def _least_promising(self) -> Guest:
        crowds = Counter(host for host, _ in self.guests)
        return min(
            self.guests.values(),
            key=lambda each: (
                each.familiarity,
                -crowds[each.tunnel.address[0]] // 8,
                each.tunnel.is_answered,
                each.tunnel.progress_ns,
            ),
        )

    def _dismiss(self, now_ns: int, guest: Guest) -> None:
        tunnel = guest.tunnel
        tunnel.is_closed = True
        self.release(guest)
        is_crossed_call = guest.familiarity == 2 and guest.sponsor.connection.up
        if tunnel.session.failure is None and not is_crossed_call:
            self.refuse(now_ns, "unfinished", f"A caller at {spell(tunnel.address)} did not finish its handshake.")


def _expiry_ns(guest: Guest) -> int:
    return guest.tunnel.progress_ns + patience_ns(guest.sponsor.path) + SECOND
