"""Any number of real gateways, joined by simulated lines, in simulated time. A seed decides all that is random."""

import hashlib
import heapq
import random
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from gateway.base.batch import IP_UDP_BYTES
from gateway.base.clock import MILLISECOND, NEVER
from gateway.config.model import Config
from gateway.lab.clock import Clock
from gateway.lab.line import Line, LineSettings
from gateway.lab.node import Node
from gateway.link.cipher import Address
from gateway.link.endpoint import Outgoing

WAN_PORT = 7400


def fingerprint_of(site_name: str) -> str:
    """The fingerprint that a simulated site proves, for its peers' configs."""
    return "sha256:" + hashlib.sha256(site_name.encode()).hexdigest()


def address_of(index: int) -> Address:
    """The WAN address of the site that was added at that index, from a range that is kept for benchmarks."""
    return f"198.18.{index // 250}.{index % 250 + 1}", WAN_PORT


@dataclass(slots=True)
class Route:
    """The way from one site to another. Any of it may be replaced while the simulation runs."""

    to: Node
    line: Line
    overhead: int = 0  # bytes that an inline encryptor adds to each datagram
    drops: Callable[[int, bytes], bool] | None = None  # sees each datagram that is sent, and says whether it is lost
    sent_bytes: int = 0  # IP, UDP and `overhead` included, whatever became of them
    sent_datagrams: int = 0
    # The numbers of the paths that it carries. Path n runs between the ports that are n above the sites' own.
    paths: Container[int] = (0,)


class Simulation:
    def __init__(self, seed: int) -> None:
        self.now_ns = 0
        self.nodes: list[Node] = []
        self._seeds = random.Random(seed)
        self._routes: dict[Node, list[Route]] = {}
        self._actions: list[tuple[int, int, Callable[[], object]]] = []
        self._order = count()

    def add(self, config: Config, clock: Clock | None = None) -> Node:
        """A site at the next address. Its gateway does not run until `Node.start`."""
        fingerprint, address = fingerprint_of(config.site.name), address_of(len(self.nodes))
        node = Node(config, fingerprint, address, clock or Clock(), self._seeds.getrandbits(63), lambda: self.now_ns)
        self.nodes.append(node)
        self._routes[node] = []
        return node

    def line(self, settings: LineSettings) -> Line:
        """A line whose outages and changes of rate count from now."""
        return Line(settings, self._seeds.getrandbits(63), self.now_ns)

    def connect(self, source: Node, to: Node, settings: LineSettings, overhead: int = 0) -> Route:
        """Lay a line in one direction."""
        route = Route(to, self.line(settings), overhead)
        self._routes[source].append(route)
        return route

    def at(self, time_ns: int, action: Callable[[], object]) -> None:
        """Do something at a time, before any site's turn at that time."""
        heapq.heappush(self._actions, (time_ns, next(self._order), action))

    def run(self, until_ns: int) -> None:
        """Do all that is due up to and at that time. Only a site with input or a deadline takes a turn."""
        nodes, actions, wake_of = self.nodes, self._actions, attrgetter("wake_ns")
        while True:
            node = min(nodes, key=wake_of)
            action_ns = actions[0][0] if actions else NEVER
            next_ns = min(node.wake_ns, action_ns)
            if next_ns > until_ns:
                break
            self.now_ns = max(self.now_ns, next_ns)
            if action_ns == next_ns:
                heapq.heappop(actions)[2]()
            else:
                for outgoing in node.turn(self.now_ns):
                    self._send(node, outgoing)
        self.now_ns = max(self.now_ns, until_ns)

    def run_until(self, holds: Callable[[], bool], within_ns: int, every_ns: int = 20 * MILLISECOND) -> bool:
        """Run until a condition holds, or the time is up. Says whether it held."""
        end_ns = self.now_ns + within_ns
        while not holds():
            if self.now_ns >= end_ns:
                return False
            self.run(min(self.now_ns + every_ns, end_ns))
        return True

    def links_are_up(self) -> bool:
        return all(peer.link.up for node in self.nodes if node.site is not None for peer in node.snapshot().peers)

    def is_idle(self) -> bool:
        return all(node.idle for node in self.nodes)

    def _send(self, source: Node, outgoing: Outgoing) -> None:
        for route in self._routes[source]:
            path = outgoing.address[1] - route.to.address[1]
            if route.to.address[0] == outgoing.address[0] and path in route.paths:
                break
        else:
            return  # its sender has no line to that address
        size = len(outgoing.payload) + IP_UDP_BYTES + route.overhead
        route.sent_bytes += size
        route.sent_datagrams += 1
        arrivals_ns = route.line.carry(self.now_ns, size)
        if route.drops is None or not route.drops(self.now_ns, outgoing.payload):
            for time_ns in arrivals_ns:
                route.to.arrive(time_ns, outgoing.payload, (source.address[0], source.address[1] + path))
