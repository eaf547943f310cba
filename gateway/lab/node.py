"""One simulated host: a clock, LAN sockets, a WAN socket, and a real `Site` that is driven as `run` drives it.

Times here are true, simulated times. Only the site sees the host's own clock.
"""

import heapq
import random
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count

from gateway.base.batch import Batch
from gateway.base.clock import MICROSECOND, NEVER
from gateway.base.journal import Journal, Note
from gateway.base.snapshot import Snapshot
from gateway.config.model import Config
from gateway.lab.cipher import StandInCipher
from gateway.lab.clock import Clock
from gateway.lab.simulated_lan import Datagram, SimulatedLan
from gateway.link.cipher import Address
from gateway.link.endpoint import Outgoing
from gateway.site.read_policy import READ_INTERVAL_NS
from gateway.site.site import Site

LEAST_SLEEP_NS = 20 * MICROSECOND  # no real loop turns faster
MAX_IDLE_TURNS = 10_000


class Node:
    """Make one with `Simulation.add`. Set `on_lan` and `on_note` to hear from it.

    `on_lan(time_ns, lan_index, payloads)` gets what the site puts on a LAN, and `on_note(note)` its journal.
    """

    def __init__(
        self, config: Config, fingerprint: str, address: Address, clock: Clock, seed: int, now_ns: Callable[[], int]
    ) -> None:
        self.config, self.fingerprint, self.clock = config, fingerprint, clock
        self.address = address  # change it to act out a NAT that rebinds
        self.on_lan: Callable[[int, int, list[bytes]], None] = lambda time_ns, lan, payloads: None
        self.on_note: Callable[[Note], None] = lambda note: None
        # Given when the LAN was last read, until when it may go unread unless the gateway's own deadline comes first.
        self.coalesce: Callable[[int], int] = lambda read_ns: read_ns
        self.hosts: dict[str, str] = {}  # what the resolver knows: names, and their numeric hosts
        self.site: Site | None = None
        self.unheard = 0  # LAN datagrams that came while no gateway was listening
        self.turns = 0
        self.wake_ns = NEVER
        self._now_ns = now_ns
        self._seeds = random.Random(seed)
        self._inlets = [SimulatedLan() for _ in config.lans]
        self._arrivals: list[tuple[int, int, bytes, Address]] = []
        self._order = count()
        self._deadline_ns = NEVER
        self._interval_ns = self._idle_turns = 0
        self._closing = False

    def play(self, datagrams: Iterable[Datagram], lan: int = 0) -> None:
        """Put datagrams on a LAN, each at its time. They are read only as that time comes."""
        self._inlets[lan].add(datagrams)
        self._set_alarm()

    def arrive(self, time_ns: int, datagram: bytes, source: Address) -> None:
        """Have a datagram reach the WAN socket."""
        heapq.heappush(self._arrivals, (time_ns, next(self._order), datagram, source))
        self.wake_ns = min(self.wake_ns, time_ns)

    def start(self) -> None:
        """Start a new gateway process, in place of any that is running."""
        now_ns = self._now_ns()
        journal = Journal(lambda note: self.on_note(replace(note, time_ns=self._now_ns())))
        cipher = StandInCipher(self.fingerprint)
        self.site = Site(self.config, cipher, journal, self.clock.local_ns(now_ns), self._seeds.getrandbits(63))
        self._closing = False
        self._wake_now()

    def hear(self, payload: bytes, source: int, lan: int = 0) -> None:
        """Hear a datagram now, from a sender with an address, as in a `Batch`. What is played has none."""
        if self.site is not None and not self._closing:
            local_ns = self.clock.local_ns(self._now_ns())
            batch = Batch.of([payload], local_ns)
            batch.spans["source"] = source
            self.site.receive_lan(local_ns, lan, batch)
            self._wake_now()

    def reload(self, config: Config, fingerprint: str | None = None) -> None:
        """Apply a new config, and perhaps a new key. LANs are matched by name."""
        inlets = {lan.name: inlet for lan, inlet in zip(self.config.lans, self._inlets, strict=True)}
        self._inlets = [inlets.get(lan.name) or SimulatedLan() for lan in config.lans]
        self.config, self.fingerprint = config, fingerprint or self.fingerprint
        if self.site is not None:
            self.site.reconfigure(self.clock.local_ns(self._now_ns()), config, StandInCipher(self.fingerprint))
        self._wake_now()

    def kill(self) -> None:
        self.site, self._deadline_ns, self._interval_ns = None, NEVER, 0
        self._set_alarm()

    def close(self) -> None:
        """Ask the gateway to stop, as SIGTERM does. It takes in what its LANs have heard so far, and no more."""
        if self.site is not None and not self._closing:
            now_ns = self._now_ns()
            for lan in range(len(self._inlets)):
                self._read_lan(now_ns, lan)
            self._closing = True
            self.site.close(self.clock.local_ns(now_ns))
            self._wake_now()

    def promote(self) -> None:
        if self.site is not None:
            self.site.promote(self.clock.local_ns(self._now_ns()))
            self._wake_now()

    def demote(self) -> None:
        if self.site is not None:
            self.site.demote(self.clock.local_ns(self._now_ns()))
            self._wake_now()

    def step_clock(self, forward_ns: int) -> None:
        """Make the clock jump, as it does after a suspend."""
        if forward_ns < 0:
            raise ValueError("a monotonic clock only steps forward")
        self.clock.offset_ns += forward_ns
        self._wake_now()

    def snapshot(self) -> Snapshot:
        if self.site is None:
            raise RuntimeError(f"{self.config.site.name} is not running")
        return self.site.snapshot()

    @property
    def idle(self) -> bool:
        """Whether all that was played has been heard, and nothing of it waits in the gateway."""
        return all(inlet.next_ns == NEVER for inlet in self._inlets) and (self.site is None or self.site.idle)

    def turn(self, now_ns: int) -> list[Outgoing]:
        """One turn of the host's loop: read what has come, advance, and return what goes on the WAN."""
        self.turns += 1
        site, local_ns = self.site, self.clock.local_ns(now_ns)
        busy = False
        while self._arrivals and self._arrivals[0][0] <= now_ns:
            _, _, datagram, source = heapq.heappop(self._arrivals)
            busy = True
            if site is not None:
                site.receive_wan(local_ns, datagram, source)
        for lan, inlet in enumerate(self._inlets):
            is_ready = inlet.next_ns <= now_ns and inlet.read_ns + self._interval_ns <= now_ns
            if is_ready and (self._deadline_ns <= now_ns or self.coalesce(inlet.read_ns) <= now_ns):
                self._read_lan(now_ns, lan)
                busy = True
        outgoing = [] if site is None else self._advance(site, now_ns, local_ns, busy)
        self._set_alarm()
        return outgoing

    def _read_lan(self, now_ns: int, lan: int) -> None:
        inlet, clock = self._inlets[lan], self.clock
        inlet.read_ns = now_ns
        while inlet.next_ns <= now_ns:
            batch = inlet.take(now_ns, clock)
            if self.site is None or self._closing:
                self.unheard += len(batch)
            else:
                self.site.receive_lan(clock.local_ns(now_ns), lan, batch)

    def _advance(self, site: Site, now_ns: int, local_ns: int, busy: bool) -> list[Outgoing]:
        out = site.advance(local_ns)
        deadline_ns = self.clock.true_ns(out.deadline_ns)
        for lookup in out.lookups:
            host = self.hosts.get(lookup.host)
            site.resolved(local_ns, lookup.path, None if host is None else (host, lookup.port))
            deadline_ns = now_ns
        self._idle_turns = 0 if busy or out.wan or out.lan or deadline_ns > now_ns else self._idle_turns + 1
        if self._idle_turns > MAX_IDLE_TURNS:
            timer = site.timers.earliest.name
            raise RuntimeError(f"{self.config.site.name} keeps asking to be woken for {timer}, and then does nothing")
        self._deadline_ns = max(deadline_ns, now_ns + LEAST_SLEEP_NS)
        self._interval_ns = READ_INTERVAL_NS
        if self._closing and site.closed:
            self.kill()
        for lan, batch in out.lan:
            self.on_lan(now_ns, lan, [payload for _, payload in batch])
        return out.wan

    def _wake_now(self) -> None:
        self._deadline_ns = NEVER if self.site is None else self._now_ns()
        self._set_alarm()

    def _set_alarm(self) -> None:
        wake_ns = self._deadline_ns
        if self._arrivals and self._arrivals[0][0] < wake_ns:
            wake_ns = self._arrivals[0][0]
        for inlet in self._inlets:
            if (next_ns := inlet.next_ns) < wake_ns:
                wake_ns = min(wake_ns, max(next_ns, inlet.read_ns + self._interval_ns, self.coalesce(inlet.read_ns)))
        self.wake_ns = wake_ns
