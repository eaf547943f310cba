"""Exercises of many sites, and LANs on which several gateways, relays and simulators hear one another.

    network = Network("hub>a hub>b hub-c", hub={"lans": []})

`x-y` makes two sites peers, and `x>y` also makes y a spoke of x. A keyword holds the tables of that site's config,
with `lans` for its LANs, and `peers` for keys of its [[peer]] blocks, by name.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from ipaddress import IPv4Address

from gateway.base.clock import SECOND, to_ns
from gateway.config.model import Config
from gateway.config.units import parse_rate_bps
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.lab.simulated_lan import Datagram
from tests.support.exercise import Exercise, Keys, Place, dial, site_config

DELAY_S = 0.02  # of each hop


class Network(Exercise):
    def __init__(
        self,
        shape: str,
        rate: str = "1544kbit",
        loss: float = 0,
        connected: bool = True,
        spare: str = "",
        **sites: Keys,
    ) -> None:
        """`spare` names sites that have lines to all the others, but no peer until a reload."""
        super().__init__()
        self._rate, self._names = rate, list(dict.fromkeys(re.findall(r"\w+", f"{shape} {spare}")))
        self.places = {
            name: self.add(self.config(name, shape, **sites.get(name, {})), Clock(977 * SECOND * (number + 1) + number))
            for number, name in enumerate(self._names)
        }
        line = LineSettings(parse_rate_bps(rate), DELAY_S, loss=loss)
        self.routes = {
            (one, other): self.simulation.connect(self[one].node, self[other].node, line)
            for one in self._names
            for other in self._names
            if one != other
        }
        self.begin(connected)

    def __getitem__(self, name: str) -> Place:
        return self.places[name]

    def config(
        self, name: str, shape: str, lans: list[Keys] | None = None, peers: Keys | None = None, **tables
    ) -> Config:
        """The second site of each pair dials the first."""
        blocks: dict[str, Keys] = {}
        for first, sign, second in re.findall(r"(\w+)([->])(\w+)", shape):
            if name == first:
                blocks.setdefault(second, {})["spoke"] = sign == ">"
            elif name == second:
                blocks.setdefault(first, {}).update(dial(self._names.index(first)))
        keys = [
            {"name": peer, "rate": self._rate, **own, **(peers or {}).get(peer, {})} for peer, own in blocks.items()
        ]
        return site_config(name, keys, lans, **tables)

    def reload(self, name: str, shape: str, key: str | None = None, **tables) -> None:
        place, config = self[name], self.config(name, shape, **tables)
        place.heard_on += [[] for _ in config.lans[len(place.heard_on) :]]
        place.node.reload(config, key)

    def cut(self, one: str, other: str, seconds: float) -> None:
        until_ns = self.simulation.now_ns + to_ns(seconds)
        self.routes[one, other].drops = self.routes[other, one].drops = lambda now_ns, _: now_ns < until_ns


def concerns(place: Place, kind: str) -> list[str]:
    return [concern.text for concern in place.snapshot().concerns if concern.kind == kind]


class Wire:
    """One LAN. Everything on it hears every datagram but its own, and `carried` has each with its sender."""

    def __init__(self, exercise: Exercise, **gateways: str) -> None:
        """Each keyword is the name of a site of a `Network`, and the address of its gateway."""
        self.carried: list[tuple[int, bytes, str]] = []
        self._exercise = exercise
        self._listeners: dict[str, Callable[[bytes, str], object]] = {}
        for name, address in gateways.items():
            self._attach(exercise[name], address)

    def play(self, sender: str, datagrams: Iterable[Datagram]) -> None:
        for time_ns, payload in datagrams:
            self.send(sender, payload, time_ns / SECOND)

    def send(self, sender: str, payload: bytes, after_s: float = 0) -> None:
        self._exercise.after(after_s + 0.0002, partial(self._carry, sender, payload))

    def relay(self, address: str, to: "Wire", there: str, delay_s: float = 0.001) -> None:
        """Repeat all that is heard at `address` on a LAN, which may be this one, from the address `there`."""
        self._listeners[address] = lambda payload, _: to.send(there, payload, delay_s)

    def unplug(self, address: str) -> None:
        del self._listeners[address]

    def sent_by(self, sender: str, from_s: float = 0) -> list[Datagram]:
        return [(at_ns, payload) for at_ns, payload, each in self.carried if each == sender and at_ns >= to_ns(from_s)]

    def _attach(self, place: Place, address: str) -> None:
        place.node.on_lan = lambda _, lan, payloads: [self.send(address, payload) for payload in payloads]
        self._listeners[address] = lambda payload, sender: place.node.hear(payload, _source(sender))

    def _carry(self, sender: str, payload: bytes) -> None:
        self.carried.append((self._exercise.now_ns, payload, sender))
        assert len(self.carried) < 20_000, "a storm"
        for address, listen in list(self._listeners.items()):
            if address != sender:
                listen(payload, sender)


def _source(address: str) -> int:
    host, port = address.split(":")
    return int(IPv4Address(host)) << 16 | int(port)
