"""All the links of one site, behind one UDP socket: it keeps them as configured, and gathers what is due to be sent."""

import hashlib
from collections.abc import Iterator
from math import inf

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.journal import Journal
from gateway.link.cipher import Address, Cipher
from gateway.link.connection import Connection
from gateway.link.contract import LinkSettings, Packet
from gateway.link.demultiplexer import Demultiplexer, PendingHandshakes
from gateway.link.dialler import Lookup
from gateway.link.link import Link
from gateway.link.pacer import Lateness, Pacer
from gateway.link.packet_builder import Filling
from gateway.link.path import Path
from gateway.link.transmitter import Outgoing, Transmitter

REVIEW_NS = 250 * MILLISECOND


def fair_share_bps(total_bps: float, others_bps: list[float]) -> float:
    """What a peer could have if it wanted everything, while the others go on using what they do."""
    claimants = len(others_bps) + 1
    for used_bps in sorted(others_bps):
        if used_bps >= total_bps / claimants:
            break
        total_bps -= used_bps
        claimants -= 1
    return total_bps / claimants


class Uplink:
    """Caps the sum of what is sent to all peers. Each busy peer gets the same, and may use what others leave."""

    def __init__(self, rate_bps: float) -> None:
        self.pacer = Pacer(rate_bps)
        self._rate_bps = rate_bps
        self._turn_bytes = 0
        self._reviewed_ns = 0
        self._use: dict[Transmitter, tuple[int, float]] = {}  # bytes sent at the last review, and the recent rate

    def add(self, now_ns: int, transmitter: Transmitter) -> None:
        self._use[transmitter], self._reviewed_ns = (transmitter.path.sent_bytes, 0.0), now_ns
        transmitter.turn_bytes = self._turn_bytes
        transmitter.path.set_share(self._rate_bps)

    def remove(self, transmitter: Transmitter) -> None:
        del self._use[transmitter]

    def send(self, now_ns: int, outgoing: list[Outgoing]) -> Filling[None]:
        """The peer that has had least goes next. Time spent idle earns it nothing."""
        if now_ns >= self._reviewed_ns + REVIEW_NS:
            self._review(now_ns)
        while now_ns >= self.pacer.free_ns:
            ready = [each for each in self._use if now_ns >= each.path.pacer.free_ns and now_ns >= each.due_ns()]
            if not ready:
                return
            transmitter = min(ready, key=lambda each: each.turn_bytes)
            before_bytes = transmitter.path.sent_bytes
            if (datagram := (yield from transmitter.send(now_ns))) is not None:
                size_bytes = transmitter.path.sent_bytes - before_bytes
                self._turn_bytes = max(self._turn_bytes, transmitter.turn_bytes)
                transmitter.turn_bytes = self._turn_bytes + size_bytes
                self.pacer.charge(now_ns, size_bytes)
                outgoing.append(datagram)

    def _review(self, now_ns: int) -> None:
        span_ns, self._reviewed_ns = now_ns - self._reviewed_ns, now_ns
        for transmitter, (sent_bytes, used_bps) in self._use.items():
            latest_bps = 8 * SECOND * (transmitter.path.sent_bytes - sent_bytes) / span_ns
            self._use[transmitter] = transmitter.path.sent_bytes, (used_bps + latest_bps) / 2
        for transmitter in self._use:
            others_bps = [used_bps for other, (_, used_bps) in self._use.items() if other is not transmitter]
            transmitter.path.set_share(fair_share_bps(self._rate_bps, others_bps))


__all__ = ["Endpoint", "Lookup", "Outgoing"]

LEAST_PACING_WAKE_NS = MILLISECOND  # a fast line is filled in short bursts, rather than with a wake for each packet


class Endpoint:
    """A site's end of all its links. Its user calls `receive`, and then `run_timers` and `transmit`."""

    def __init__(self, cipher: Cipher, journal: Journal, seed: int, uplink_bps: float | None = None) -> None:
        self._cipher, self._journal, self._seed = cipher, journal, seed
        self._transmitters: list[Transmitter] = []
        self._leaving: list[Transmitter] = []  # removed, with goodbyes still to say
        self._pending = PendingHandshakes(cipher, journal, self._transmitters)
        self._demultiplexer = Demultiplexer(self._pending, self._transmitters)
        self._uplink = None if uplink_bps is None else Uplink(uplink_bps)
        self._lateness = Lateness()
        self._is_closing = False
        self._now_ns = self._sent_ns = self._removals = 0

    @property
    def strangers(self) -> dict[str, int]:
        return dict(self._pending.strangers)

    @property
    def closed(self) -> bool:
        return self._is_closing and not any(transmitter.goodbyes for transmitter in self._leaving + self._transmitters)

    @property
    def deadline_ns(self) -> int:
        """When to call `run_timers` and `transmit`, and never before the last call.

        Lateness counts from the first answer.
        """
        deadline_ns = self._pending.deadline_ns() if self._pending.callers else NEVER
        shared_ns = 0 if self._uplink is None else self._uplink.pacer.free_ns
        for transmitter in self._leaving + self._transmitters:
            free_ns = max(transmitter.path.pacer.free_ns, shared_ns)
            if free_ns > self._now_ns:
                free_ns = max(free_ns, self._sent_ns + LEAST_PACING_WAKE_NS)
            deadline_ns = min(deadline_ns, transmitter.timer_ns(), max(transmitter.due_ns(), free_ns))
        deadline_ns = max(deadline_ns, self._now_ns)
        self._lateness.note_deadline(deadline_ns)
        return deadline_ns

    def add(self, now_ns: int, settings: LinkSettings) -> Link:
        unique = f"{self._seed + self._removals} {now_ns} {self._cipher.fingerprint} {settings.name}"
        digest = hashlib.sha256(unique.encode()).digest()
        path = Path(settings, self._cipher.overhead_bytes)
        for former in self._leaving:
            if former.path.settings.name == settings.name:
                path.pacer = former.path.pacer  # its goodbyes use the same line
                path.resize()
        connection = Connection(now_ns, int.from_bytes(digest[:8], "big") or 1, self._cipher, self._journal, path)
        self._transmitters.append(Transmitter(path, connection))
        if self._uplink is not None:
            self._uplink.add(now_ns, self._transmitters[-1])
        return Link(path, connection)

    def remove(self, now_ns: int, name: str) -> None:
        """Say goodbye. The name may be added again at once."""
        transmitter = self._named(name)
        self._transmitters.remove(transmitter)
        self._pending.forget(transmitter)
        self._demultiplexer.forget(transmitter)
        transmitter.close()
        self._leaving.append(transmitter)
        self._removals += 1

    def update(self, now_ns: int, settings: LinkSettings) -> None:
        """Change any settings of the link of that name. Its streams carry on."""
        transmitter = self._named(settings.name)
        old, connection = transmitter.path.settings, transmitter.connection
        transmitter.path.configure(settings)
        if set(settings.fingerprints) != set(old.fingerprints):
            connection.follow_fingerprints(now_ns)
        if settings.address != old.address:
            connection.dialler.readdress()
            if settings.address is not None:
                connection.replace_sessions(now_ns)

    def rekey(self, now_ns: int, cipher: Cipher) -> None:
        """Use a new key. Each session is replaced as soon as its peer accepts that key, and serves until then."""
        if cipher.fingerprint != self._cipher.fingerprint:
            self._cipher = cipher
            self._pending.rekey(cipher)
            for transmitter in self._transmitters:
                transmitter.connection.dialler.cipher = cipher
                transmitter.connection.replace_sessions(now_ns)

    def set_uplink(self, now_ns: int, rate_bps: float | None) -> None:
        old, self._uplink = self._uplink, None if rate_bps is None else Uplink(rate_bps)
        if old is not None and self._uplink is not None:
            self._uplink.pacer.free_ns = old.pacer.free_ns
        for transmitter in self._leaving + self._transmitters:
            if self._uplink is None:
                transmitter.path.set_share(inf)
            else:
                self._uplink.add(now_ns, transmitter)

    def run_timers(self, now_ns: int) -> None:
        """Find losses, dial, and give up on what is silent. The links may have events afterwards."""
        self._now_ns, grace_ns = now_ns, self._lateness.note_wake(now_ns)
        if self._pending.callers:
            self._pending.on_timeout(now_ns)
        for transmitter in self._leaving + self._transmitters:
            transmitter.run_timers(now_ns)
            transmitter.path.pacer.grace_ns = grace_ns
        if self._uplink is not None:
            self._uplink.pacer.grace_ns = grace_ns

    def transmit(self, now_ns: int, outgoing: list[Outgoing]) -> Iterator[Packet]:
        """Append to `outgoing` all that the lines have room for. Fill each packet before taking the next."""
        if self._uplink is not None:
            yield from self._uplink.send(now_ns, outgoing)
        for transmitter in self._leaving + self._transmitters if self._uplink is None else ():
            while now_ns >= transmitter.path.pacer.free_ns and now_ns >= transmitter.due_ns():
                if (datagram := (yield from transmitter.send(now_ns))) is not None:
                    outgoing.append(datagram)
        if outgoing:
            self._sent_ns = now_ns
        if self._leaving:
            self._let_go()

    def take_lookups(self) -> list[Lookup]:
        lookups = []
        for transmitter in self._transmitters:
            dialler = transmitter.connection.dialler
            if dialler.lookup is not None:
                lookups.append(dialler.lookup)
                dialler.lookup = None
        return lookups

    def resolved(self, now_ns: int, name: str, address: Address | None) -> None:
        for transmitter in self._transmitters:
            if transmitter.path.settings.name == name:
                transmitter.connection.dialler.resolved(now_ns, address)
                transmitter.connection.timers_ns = now_ns

    def close(self, now_ns: int) -> None:
        self._is_closing = True
        self._pending.callers.clear()
        for transmitter in self._transmitters:
            transmitter.close()

    def receive(self, now_ns: int, datagram: bytes, address: Address) -> str | None:
        """Returns the name of the link that now has events, if any has."""
        if self._is_closing:
            return None
        self._demultiplexer.receive(now_ns, datagram, address)
        return self._demultiplexer.reached

    def _named(self, name: str) -> Transmitter:
        return {each.path.settings.name: each for each in self._transmitters}[name]

    def _let_go(self) -> None:
        for transmitter in [each for each in self._leaving if not each.goodbyes]:
            self._leaving.remove(transmitter)
            if self._uplink is not None:
                self._uplink.remove(transmitter)
