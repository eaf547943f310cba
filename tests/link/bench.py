"""Switchboards joined by simulated lines, with a port that sends what it is told and remembers what it gets."""

import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from gateway.base.clock import MILLISECOND, NEVER, SECOND, to_ns
from gateway.base.journal import Journal, Note
from gateway.lab.cipher import StandInCipher
from gateway.lab.line import Line, LineSettings
from gateway.link.cipher import Address, Cipher
from gateway.link.contract import (
    STREAMS,
    TICK_NS,
    Arrival,
    FrameReceived,
    Packet,
    PacketSettled,
    PathSettings,
    PeerRestarted,
    StreamReceived,
)
from gateway.link.endpoint import Endpoint
from gateway.link.link import Link

START_NS = 1000 * SECOND
SPARE_PORTS = 50_000
FLOOD = 1e12  # as `Talker.wants_bps`: all that the link will take


class Talker:
    """A port. It sends streams first, then queued frames, then filler frames at `wants_bps`."""

    link: Link

    def __init__(self, name: str) -> None:
        self.name = name
        self.wants_bps = 0.0
        self.refuses = False
        self.frames: list[bytes] = []
        self.greetings: list[bytes] = []
        self.fills: list[int] = []
        self.waits_ns: list[int] = []  # from each packet with frames to its fate
        self._filler_ns = 0
        self._forget()

    def _forget(self) -> None:
        self.streams = [bytearray() for _ in range(STREAMS)]
        self.stream_times: list[tuple[int, int, int]] = []  # when, which stream, its length so far
        self.taken: list[tuple[Arrival, bytes]] = []
        self.ticks: dict[int, int] = {}  # of each packet that held frames
        self.fates: dict[int, bool] = {}

    def poll(self, now_ns: int) -> None:
        for event in self.link.events():
            match event:
                case PeerRestarted(greeting):
                    self.restarted(now_ns, greeting)
                case StreamReceived():
                    self.take_stream(*event)
                case FrameReceived(arrival, kind, payload):
                    event.is_refused = not self.take_frame(arrival, kind, payload)
                case PacketSettled():
                    self.settled(now_ns, *event)
        self.link.ask_for_packet(self.due_ns())

    def restarted(self, now_ns: int, greeting: bytes) -> None:
        self.greetings.append(greeting)
        self._forget()

    def due_ns(self) -> int:
        return 0 if self.frames else self._filler_ns if self.wants_bps else NEVER

    def fill(self, now_ns: int, packet: Packet) -> None:
        self.fills.append(now_ns)
        for stream in range(STREAMS):
            packet.add_stream(stream, packet.room)
        while self.frames and len(self.frames[0]) <= packet.limit:
            packet.add_frame(1, self.frames.pop(0))
            self.ticks[packet.number] = packet.tick
        if self.wants_bps and now_ns >= self._filler_ns and packet.room:
            gap_ns = to_ns(8 * (packet.room + self.link.overhead_bytes) / self.wants_bps)
            self._filler_ns = max(self._filler_ns, now_ns - 10 * MILLISECOND) + gap_ns
            packet.add_frame(0, bytes(packet.room))
            self.ticks[packet.number] = packet.tick

    def take_stream(self, arrival: Arrival, stream: int, data: bytes) -> None:
        self.streams[stream] += data
        self.stream_times.append((arrival.now_ns, stream, len(self.streams[stream])))

    def take_frame(self, arrival: Arrival, kind: int, payload: bytes) -> bool:
        self.taken.append((arrival, payload if kind else b""))
        return not self.refuses

    def settled(self, now_ns: int, number: int, acknowledged: bool) -> None:
        assert number in self.ticks and number not in self.fates
        self.fates[number] = acknowledged
        self.waits_ns.append(now_ns - self.ticks[number] * TICK_NS)


class Station:
    """One site. Its clock is `skew_ns` ahead of the bench's, and gains `drift`."""

    def __init__(self, bench: "Bench", name: str, address: Address, uplink_bps: float | None) -> None:
        self.bench, self.name, self.address, self.uplink_bps = bench, name, address, uplink_bps
        self.fingerprint = f"sha256:{name}"
        self.make_cipher: Callable[[str], Cipher] = StandInCipher
        self.peers: list[PathSettings] = []
        self.notes: list[Note] = []
        self.skew_ns, self.drift = 0, 0.0
        self.lateness_ns: Callable[[], int] = lambda: 0
        self.asleep_until_ns = self.wakes = self.lookups = 0
        self.wake_ns = NEVER
        self.is_running = False

    def listens_at(self, address: Address) -> bool:
        return address == self.address or (address[0] == self.address[0] and address[1] > SPARE_PORTS)

    def clock_ns(self) -> int:
        return self.bench.now_ns + self.skew_ns + int(self.drift * (self.bench.now_ns - START_NS))

    def start(self) -> None:
        seed = self.bench.random.getrandbits(32)
        self.endpoint = Endpoint(self.make_cipher(self.fingerprint), Journal(self.notes.append), seed, self.uplink_bps)
        self.ports = {settings.name: Talker(self.name) for settings in self.peers}
        for settings in self.peers:
            self.ports[settings.name].link = self.endpoint.add(self.clock_ns(), settings)
            self.ports[settings.name].link.set_greeting(self.name.encode())
        self.port = self.ports[self.peers[0].name]
        self.link, self.is_running = self.port.link, True

    def kill(self) -> None:
        self.is_running, self.wake_ns = False, NEVER

    def said(self, words: str) -> int:
        return sum(words in note.text for note in self.notes)

    def poll(self) -> None:
        for port in self.ports.values():
            port.poll(self.clock_ns())

    def turn(self) -> None:
        if self.bench.now_ns < self.asleep_until_ns:
            self.wake_ns = self.asleep_until_ns
            return
        now_ns = self.clock_ns()
        self.wakes += 1
        self.endpoint.run_timers(now_ns)
        self.poll()
        outgoing = []
        for packet in self.endpoint.transmit(now_ns, outgoing):
            self.ports[packet.peer].fill(now_ns, packet)
            self.ports[packet.peer].poll(now_ns)
        for payload, address, _, source in outgoing:
            self.bench.carry(self, payload, address, source)
        for lookup in self.endpoint.take_lookups():
            self.lookups += 1
            self.endpoint.resolved(now_ns, lookup.path, self.bench.names.get(lookup.host))
        wait_ns = self.endpoint.deadline_ns - now_ns
        self.wake_ns = NEVER if wait_ns > NEVER // 2 else self.bench.now_ns + wait_ns + self.lateness_ns()


class Route:
    """One direction between two stations."""

    def __init__(self, settings: LineSettings, seed: int) -> None:
        self.line = Line(settings, seed, START_NS)
        self.sent: list[tuple[int, int]] = []  # time, IP bytes
        self.queues: list[tuple[int, int]] = []  # time, wait
        self.payloads: list[bytes] = []
        self.drops: Callable[[int, bytes], bool] = lambda now_ns, payload: False

    def change(self, **changes: float) -> None:
        self.line.settings = replace(self.line.settings, **changes)

    def sent_bps(self, from_ns: int, to_ns: int) -> float:
        return 8 * SECOND * sum(size for at_ns, size in self.sent if from_ns <= at_ns < to_ns) / (to_ns - from_ns)

    def longest_burst_s(self, rate_bps: float) -> float:
        """The longest that any datagram would have waited for a line of that rate."""
        free_ns = worst_ns = 0.0
        for at_ns, size in self.sent:
            worst_ns = max(worst_ns, free_ns - at_ns)
            free_ns = max(free_ns, at_ns) + 8 * SECOND * size / rate_bps
        return worst_ns / SECOND


class Bench:
    near: Station
    far: Station
    out: Route
    back: Route

    def __init__(self, seed: int = 1) -> None:
        self.now_ns = START_NS
        self.random = random.Random(seed)
        self.stations: list[Station] = []
        self.routes: dict[tuple[str, str], Route] = {}
        self.names: dict[str, Address] = {}
        self.astray: dict[Address, list[bytes]] = defaultdict(list)  # what was sent to where no station is
        self.dead_ports: set[Address] = set()  # as behind a NAT whose mapping has died
        self._flying: list[tuple[int, int, Station, bytes, Address]] = []
        self._serial = itertools.count()

    def station(self, name: str, host: str, port: int = 7400, uplink_bps: float | None = None) -> Station:
        self.stations.append(Station(self, name, (host, port), uplink_bps))
        return self.stations[-1]

    def join(self, caller: Station, called: Station, line: LineSettings, both_dial: bool = False, **settings) -> None:
        settings.setdefault("rate_bps", line.rate_bps)
        for one, other, dials in ((caller, called, True), (called, caller, both_dial)):
            address = other.address if dials else None
            one.peers.append(PathSettings(other.name, other.fingerprint, address=address, **settings))
            self.routes[one.name, other.name] = Route(line, self.random.getrandbits(32))

    def start(self) -> None:
        for station in self.stations:
            station.start()

    def connect(self, within_s: float = 60) -> "Bench":
        self.start()
        self.run_until(lambda: all(port.link.up for each in self.stations for port in each.ports.values()), within_s)
        return self

    def carry(self, source: Station, payload: bytes, address: Address, port: int = 0) -> None:
        sender = (source.address[0], SPARE_PORTS + port) if port else source.address
        if {sender, address} & self.dead_ports:
            return
        targets = [
            each for each in self.stations if each.listens_at(address) and (source.name, each.name) in self.routes
        ]
        if not targets:
            self.astray[address].append(payload)
        for target in targets:
            route, size = self.routes[source.name, target.name], len(payload) + (48 if ":" in address[0] else 28)
            size += source.peers[0].overhead
            route.sent.append((self.now_ns, size))
            route.queues.append((self.now_ns, route.line.queue_ns(self.now_ns)))
            route.payloads.append(payload)
            if not route.drops(self.now_ns, payload):
                for at_ns in route.line.carry(self.now_ns, size):
                    self.post(at_ns, target, payload, sender)

    def post(self, at_ns: int, target: Station, payload: bytes, source: Address) -> None:
        heapq.heappush(self._flying, (at_ns, next(self._serial), target, payload, source))

    def cut(self, seconds: float, *routes: Route) -> None:
        until_ns = self.now_ns + to_ns(seconds)
        for route in routes or self.routes.values():
            route.drops = lambda now_ns, payload: now_ns < until_ns

    def run(self, seconds: float) -> None:
        end_ns, spins = self.now_ns + to_ns(seconds), 0
        for station in self.stations:
            if station.is_running:
                station.wake_ns = min(station.wake_ns, max(self.now_ns, self._wanted_ns(station)))
        while True:
            station = min(self.stations, key=lambda each: each.wake_ns)
            at_ns = min(station.wake_ns, self._flying[0][0] if self._flying else NEVER)
            if at_ns > end_ns:
                break
            spins = spins + 1 if at_ns <= self.now_ns else 0
            assert spins < 5000, "a switchboard keeps asking to be woken at once"
            self.now_ns = max(at_ns, self.now_ns)
            if at_ns < station.wake_ns:
                _, _, station, payload, source = heapq.heappop(self._flying)
                if not station.is_running:
                    continue
                if self.now_ns < station.asleep_until_ns:
                    self.post(station.asleep_until_ns, station, payload, source)
                    continue
                station.endpoint.receive(station.clock_ns(), payload, source)
                station.poll()
            station.turn()
        self.now_ns = end_ns

    def run_until(self, condition: Callable[[], bool], within_s: float) -> float:
        """Returns the seconds that it took."""
        began_ns = self.now_ns
        while not condition():
            assert self.now_ns - began_ns < within_s * SECOND, f"not within {within_s} s"
            self.run(0.01)
        return (self.now_ns - began_ns) / SECOND

    def measure_bps(self, route: Route, seconds: float) -> float:
        began_ns = self.now_ns
        self.run(seconds)
        return route.sent_bps(began_ns, self.now_ns)

    def _wanted_ns(self, station: Station) -> int:
        station.poll()
        return self.now_ns + station.endpoint.deadline_ns - station.clock_ns() + station.lateness_ns()


def pair(
    line_bps: float,
    delay_s: float = 0.05,
    *,
    seed: int = 1,
    both_dial: bool = False,
    line: dict | None = None,
    back_bps: float | None = None,
    **settings,
) -> Bench:
    """Two stations that have yet to start. `near` dials, and `settings` are those of both links."""
    bench = Bench(seed)
    bench.near, bench.far = bench.station("near", "192.0.2.1"), bench.station("far", "192.0.2.2")
    bench.join(bench.near, bench.far, LineSettings(line_bps, delay_s, **(line or {})), both_dial, **settings)
    bench.out, bench.back = bench.routes["near", "far"], bench.routes["far", "near"]
    if back_bps is not None:
        bench.far.peers[0] = replace(bench.far.peers[0], rate_bps=back_bps)
        bench.back.change(rate_bps=back_bps)
    return bench
