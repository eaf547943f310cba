"""Many sites behind meshed hubs, set up from one exercise file, and an audit of what each site heard.

Each site fights a battle of its own on a grid, and sees those of its neighbours. Every few sites share a radio net, on
which the first of them talks.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gateway.base.clock import SECOND, to_ns
from gateway.config.addresses import HostPort
from gateway.config.load import load
from gateway.config.template import site_entry
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.lab.simulated_lan import Datagram
from gateway.lab.simulation import address_of, fingerprint_of
from gateway.lab.traffic import battle
from tests.support import pdus
from tests.support.exercise import Exercise

SPOKE_BPS, HUB_BPS, DELAY_S = 256e3, 20e6, 0.02
SPACING_M, NEAR_M, FAR_M = 5000, 3000, 6000
SITES_A_NET = 5
ENTITY_STATE, FIRE, DETONATION, COMMENT, TRANSMITTER, SIGNAL, AGGREGATE = 1, 2, 3, 22, 25, 26, 33
LOCATION_AT = {ENTITY_STATE: 48, FIRE: 40, DETONATION: 48}
SAME_STAMP = 0.005 * 2**32 / 3600  # a recoded Signal's stamp is within 5 ms

HUB = '[site]\nname = "{name}"\nkey = "{name}.pem"\nexercise_file = "exercise.toml"\n'
SPOKE = f"""{HUB}
[[lan]]
protocol = "dis"
listen = "127.0.0.1:3000"
send_to = "127.0.0.1:4000"

[interest]
near = "{NEAR_M}m"
far = "{FAR_M}m"
frequency = ["{{frequency_hz}}Hz"]
"""


@dataclass
class Tally:
    """Of one kind of PDU. Each PDU counts once for each site."""

    wanted: int = 0
    missing: int = 0
    surplus: int = 0  # heard twice, or where it must not be
    delays_s: list[float] = field(default_factory=list)  # of those that were wanted, with the lines' own delay


@dataclass
class Spoke:
    number: int
    said: list[Datagram] = field(default_factory=list)  # all but entity state
    heard: list[Datagram] = field(default_factory=list)
    own: dict[bytes, bytes] = field(default_factory=dict)  # the latest Entity State, by id
    shown: dict[bytes, bytes] = field(default_factory=dict)

    @property
    def net(self) -> int:
        return self.number // SITES_A_NET

    @property
    def frequency_hz(self) -> int:
        return 30_000_000 + 25_000 * self.net

    @property
    def origin(self) -> tuple[float, float]:
        """The grid grows as a square, so a site's place does not depend on the number of sites."""
        side = math.isqrt(self.number)
        along = self.number - side**2
        north, east = (side, along) if along <= side else (2 * side - along, side)
        return 37.9 + north * SPACING_M / 111_000, -85.9 + east * SPACING_M / 87_600

    def say(self, start_ns: int, datagrams: Iterable[Datagram]) -> Iterator[Datagram]:
        for time_ns, pdu in datagrams:
            if pdu[2] == TRANSMITTER:
                pdu = pdu[:72] + self.frequency_hz.to_bytes(8) + pdu[80:]
            if pdu[2] == ENTITY_STATE:
                self.own[pdu[12:18]] = pdu
            else:
                self.said.append((start_ns + time_ns, pdu))
            yield start_ns + time_ns, pdu

    def hear(self, time_ns: int, lan: int, payloads: list[bytes]) -> None:
        for pdu in payloads:
            if pdu[2] == ENTITY_STATE:
                self.shown[pdu[12:18]] = pdu
            elif pdu[2] != AGGREGATE:
                self.heard.append((time_ns, pdu))

    def are_in_range(self, places: np.ndarray) -> np.ndarray:
        """Whether each is within `far` of where one of this site's entities last reported."""
        viewers = _places(self.own.values())
        is_close = np.linalg.norm(places - viewers[0], axis=1) < FAR_M + np.linalg.norm(np.ptp(viewers, axis=0))
        is_close[is_close] = np.linalg.norm(places[is_close, None] - viewers, axis=2).min(axis=1) < FAR_M
        return is_close


class Theatre(Exercise):
    """Times in the audit are the simulation's own."""

    def __init__(self, folder: Path, sites: int, hubs: int) -> None:
        """Each hub has a wedge of the grid."""
        super().__init__()
        self.spokes = [Spoke(number) for number in range(sites)]
        self.hubs, self.places = [], []
        entries = [_entry(f"hub{number}", HostPort(*address_of(number)), HUB_BPS, None) for number in range(hubs)]
        middle = np.mean([spoke.origin for spoke in self.spokes], axis=0)
        by_bearing = sorted(self.spokes, key=lambda spoke: math.atan2(*(spoke.origin - middle)))
        for place, spoke in enumerate(by_bearing):
            entries.append(_entry(f"site{spoke.number}", None, SPOKE_BPS, f"hub{place * hubs // sites}"))
        (folder / "exercise.toml").write_text("\n".join(entries))
        for number in range(hubs):
            self.hubs.append(self._add_site(folder, HUB, f"hub{number}"))
        for spoke in self.spokes:
            self.places.append(self._add_site(folder, SPOKE, f"site{spoke.number}", frequency_hz=spoke.frequency_hz))
            self.places[-1].node.on_lan = spoke.hear
        nodes = {node.config.site.name: node for node in self.simulation.nodes}
        self.routes = {
            (name, peer.name): self.simulation.connect(node, nodes[peer.name], LineSettings(peer.rate_bps, DELAY_S))
            for name, node in nodes.items()
            for peer in node.config.peers
        }

    def fight(self, entities: int, seconds: int, traffic: Callable[..., Iterable[Datagram]] = battle) -> None:
        """Start each site's battle. Each second, one of the sites also sends a Comment, which every site wants."""
        start_ns = self.simulation.now_ns
        for spoke, place in zip(self.spokes, self.places, strict=True):
            options = {"site": spoke.number + 1, "origin": spoke.origin, "nets": int(spoke.number % SITES_A_NET == 0)}
            place.node.play(spoke.say(start_ns, traffic(entities, seconds, **options)))
        for second in range(seconds):
            number = 37 * second % len(self.spokes)
            comment = pdus.comment((number + 1, 99, 0), b"time check", time_s=second)
            self.places[number].node.play(self.spokes[number].say(start_ns, [(second * SECOND, comment)]))

    def audit_events(self, from_s: float) -> Tally:
        """A site wants every Comment, and each shot within `far`, from that time on. It may never hear one twice."""
        said = [(spoke, *each) for spoke in self.spokes for each in spoke.said if each[1][2] <= COMMENT]
        shots = [each for each in said if each[2][2] != COMMENT]
        comments = [each for each in said if each[2][2] == COMMENT]
        places, tally, from_ns = _places(pdu for _, _, pdu in shots), Tally(), self.start_ns + to_ns(from_s)
        senders = {pdu: sender for sender, _, pdu in said}
        for spoke in self.spokes:
            heard = [each for each in spoke.heard if each[1][2] <= COMMENT]
            counts, arrivals_ns = Counter(pdu for _, pdu in heard), {pdu: time_ns for time_ns, pdu in heard}
            tally.surplus += sum(count - (senders.get(pdu, spoke) is not spoke) for pdu, count in counts.items())
            for sender, time_ns, pdu in comments + [shots[at] for at in np.flatnonzero(spoke.are_in_range(places))]:
                if sender is not spoke and time_ns >= from_ns:
                    _count(tally, time_ns, arrivals_ns.get(pdu))
        return tally

    def audit_speech(self, from_s: float) -> Tally:
        """A site wants each Signal of its net once, and none of another net."""
        tally, from_ns = Tally(), self.start_ns + to_ns(from_s)
        for spoke in self.spokes:
            talker = self.spokes[spoke.net * SITES_A_NET]
            heard = [each for each in spoke.heard if each[1][2] == SIGNAL]
            radios = np.array([int.from_bytes(pdu[12:18]) for _, pdu in heard], np.int64)
            stamps = np.array([pdus.stamp_of(pdu) for _, pdu in heard], np.int64)
            tally.surplus += len(heard)
            for time_ns, pdu in talker.said if talker is not spoke else ():
                if pdu[2] == SIGNAL:
                    is_same = (radios == int.from_bytes(pdu[12:18])) & (abs(stamps - pdus.stamp_of(pdu)) <= SAME_STAMP)
                    tally.surplus -= int(is_same.any())
                    if time_ns >= from_ns:
                        _count(tally, time_ns, heard[is_same.argmax()][0] if is_same.any() else None)
        return tally

    def audit_entities(self) -> Tally:
        """A site wants each entity that is now within `far`."""
        states = [(spoke, pdu) for spoke in self.spokes for pdu in spoke.own.values()]
        places, tally = _places(pdu for _, pdu in states), Tally()
        for spoke in self.spokes:
            live = {key for key, pdu in spoke.shown.items() if not int.from_bytes(pdu[84:88]) & pdus.DEACTIVATED}
            wanted = {states[at][1][12:18] for at in np.flatnonzero(spoke.are_in_range(places))} - spoke.own.keys()
            tally.wanted += len(wanted)
            tally.missing += len(wanted - live)
            tally.surplus += len(spoke.shown.keys() & spoke.own.keys())
        return tally

    def _add_site(self, folder: Path, text: str, name: str, **keys: object):
        (path := folder / f"{name}.toml").write_text(text.format(name=name, **keys))
        number = len(self.simulation.nodes)
        return self.add(load(path), Clock(977 * SECOND * (number + 1) + number))


def _entry(name: str, address: HostPort | None, rate_bps: float, hub: str | None) -> str:
    return site_entry(name, fingerprint_of(name), address, False, rate_bps, hub)


def _places(reports: Iterable[bytes]) -> np.ndarray:
    return np.array([struct.unpack_from(">3d", pdu, LOCATION_AT[pdu[2]]) for pdu in reports]).reshape(-1, 3)


def _count(tally: Tally, said_ns: int, heard_ns: int | None) -> None:
    tally.wanted += 1
    if heard_ns is None:
        tally.missing += 1
    else:
        tally.delays_s.append((heard_ns - said_ns) / SECOND)
