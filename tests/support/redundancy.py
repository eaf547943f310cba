"""Two sites with several lines between them, and a site with two hosts."""

from itertools import pairwise

from gateway.base.clock import SECOND, to_ns
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.lab.simulation import address_of
from gateway.wire.sending_port import sending_port
from tests.support import pdus
from tests.support.exercise import Exercise, dial, site_config
from tests.support.networks import Wire


class Lines(Exercise):
    """Each line is a rate in bit/s, a delay in seconds, and perhaps further keys of its path."""

    def __init__(self, *lines, seed=1, loss=0.0, **peer):
        super().__init__(seed)
        paths = [{"name": f"line{n}", "rate": f"{rate}bit", **dict(*keys)} for n, (rate, _, *keys) in enumerate(lines)]
        host, port = address_of(1)
        self.dialled = [path | {"address": f"{host}:{port + n}"} for n, path in enumerate(paths)]
        self.near = self.add(site_config("near", [{"name": "far", "path": self.dialled, **peer}]), Clock(77 * SECOND))
        self.far = self.add(site_config("far", [{"name": "near", "path": paths, **peer}]), Clock(9000 * SECOND + 1))
        self.outward, self.back = (
            [
                self.simulation.connect(one.node, other.node, LineSettings(rate, delay, loss=loss))
                for rate, delay, *_ in lines
            ]
            for one, other in ((self.near, self.far), (self.far, self.near))
        )
        for number, routes in enumerate(zip(self.outward, self.back, strict=True)):
            routes[0].paths = routes[1].paths = (number,)
        self.begin()
        self.run_until(lambda: all(each.up for each in self.near.peer().link.paths.values()))
        self.run(seconds=2)
        self.start_ns = self.simulation.now_ns

    def cut(self, number, from_s, until_s, ways=("outward", "back")):
        for route in (getattr(self, way)[number] for way in ways):
            before = route.drops or (lambda *_: False)
            route.drops = lambda *args, before=before: from_s <= self.now_ns / SECOND < until_s or before(*args)


class TwoHosts(Exercise):
    """Site "a" has the hosts `first` and `spare` on one LAN, and dials `b` and `c`. It may be their hub."""

    SIMULATOR = "10.0.0.9:3000"

    def __init__(self, is_standby=True, is_hub=False, seed=1, loss=0.0, rate=256_000, **peer):
        super().__init__(seed)
        keys = {"rate": f"{rate}bit", **peer}
        self.b, self.c = (self.add(site_config(name, [{"name": "a", **keys}]), Clock(500 * SECOND)) for name in "bc")
        peers = [{"name": name, "spoke": is_hub, **dial(n), **keys} for n, name in enumerate("bc")]
        self.first = self.add(site_config("a", peers), Clock(40 * SECOND))
        self.spare = self.add(site_config("a", peers, site={"standby": is_standby}), Clock(7000 * SECOND))
        for host in self.first, self.spare:
            for far in self.b, self.c:
                for one, other in (host, far), (far, host):
                    self.simulation.connect(one.node, other.node, LineSettings(rate, 0.03, loss=loss))
        self.addresses = {name: f"10.0.0.{n}:{sending_port('a')}" for n, name in enumerate(("first", "spare"), 1)}
        self.lan = Wire(self, **self.addresses)
        for place in self.b, self.c, self.first, *[self.spare] * is_standby:
            place.node.start()
        self.run_until(lambda: all(peer.link.up for peer in self.first.snapshot().peers))
        self.run(seconds=1)
        self.start_ns = self.simulation.now_ns

    def __getitem__(self, name):
        return getattr(self, name)

    @property
    def heard_at_a(self):
        return [(time_ns, payload) for time_ns, payload, sender in self.lan.carried if sender != self.SIMULATOR]


def crew(site, seconds, gap_s=0.1):
    """A tank that drives, one that is parked, and a shot in every gap."""
    sent = [(n / 2, pdus.tank((site, 1, 1), n / 2, speed_mps=5)) for n in range(2 * seconds + 40)]
    sent += [(n * 4, pdus.tank((site, 1, 2), n * 4)) for n in range(seconds // 4 + 10)]
    sent += [(n * gap_s, pdus.fire((site, 1, 1), number=n, time_s=n * gap_s)) for n in range(1, round(seconds / gap_s))]
    return sorted((to_ns(time_s), payload) for time_s, payload in sent)


def shots_of(site, datagrams):
    return [payload for _, payload in datagrams if payload[2] == 2 and payload[13] == site]


def worst_delay_s(sent, heard):
    sent_ns = {payload: time_ns for time_ns, payload in sent if payload[2] == 2}
    return max(time_ns - sent_ns[payload] for time_ns, payload in heard if payload in sent_ns) / SECOND


def assert_lives_on(site, heard):
    """Neither tank ends or goes unheard for long, and their stamps rise."""
    for number in 1, 2:
        states = pdus.states(heard, (site, 1, number))
        assert len(states) > 3 and not any(state.is_deactivated for state in states)
        for before, after in pairwise(states):
            assert pdus.seconds_between(before.stamp, after.stamp) > -1e-5  # two hosts may beat at the same moment
            assert after.time_s - before.time_s < 8.1  # in exact fidelity, one report may be missed
