"""Pairs of sites that between them use every feature that reads a PDU, and what must hold after any traffic."""

from gateway.base.outcomes import Fate
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from tests.fuzz import forms
from tests.support import pdus, simnet_frames
from tests.support.bridge_stories import SIMNET
from tests.support.exercise import TwoSites, dial, site_config
from tests.support.watching import RANGES, circle

RATE_BPS = 1_544_000
_TYPES = {"1.1.225.1.1.3": "1.1.222.1.2.2"}
_REMAPPED = {"map_site": {"1": 2}, "map_exercise": {"2": 3}, "map_type": _TYPES}
_DENIED = ({"area": "range"}, {"marking": "spy*", "force": "opposing"}, {"frequency": "243MHz"}, {"simulator": "4:*"})
_RULES = {
    "area": [circle("range", 10, "1km")],
    "rule": [{"action": "deny", "direction": "both", **keys} for keys in _DENIED],
}
_INTEREST = {"interest": RANGES | {"beyond": "aggregate", "emitters": "99km", "frequency": "30MHz-88MHz"}}
_UTM = SIMNET | {"projection": "utm"}
_EXACT = {"fidelity": "exact"}


def _pair(near, far, near_peer=(), beyond=None, spoke=()):
    """From the tables of each site. The first LAN of each is plain DIS. With a site `beyond`, the far one is a hub."""
    rate = {"rate": f"{RATE_BPS}bit"}
    spokes = [] if beyond is None else [{"name": "beyond", "spoke": True, **rate, **dict(spoke)}]
    return (
        site_config("near", [{"name": "far", **rate, **dial(1), **dict(near_peer)}], **near),
        site_config("far", [{"name": "near", **rate}, *spokes], **far),
        *(site_config("beyond", [{"name": "far", **rate, **dial(1)}], **beyond) for _ in spokes),
    )


PLAIN = _pair({}, {})
EXACT = _pair({}, {}, _EXACT)
FILTERED = _pair(_RULES, _RULES | _INTEREST | {"lans": [{}, {"max_entities": 2}]})
EXACT_TO_DIALECTS = _pair(_RULES, _RULES | {"lans": [{}, SIMNET, {"dis_version": 5}]}, _EXACT)
DIALECTS = _pair({"lans": [{}, _REMAPPED]}, {"lans": [{}, SIMNET, {"dis_version": 4, **_REMAPPED}]})
SIMNETS = _pair({"lans": [{}, SIMNET]}, {"lans": [{}, SIMNET]})
UNLIKE_SIMNETS = _pair(_RULES | {"lans": [{}, _UTM | _REMAPPED]}, _INTEREST | {"lans": [{}, SIMNET]})
EVERYTHING = _pair(_INTEREST, _RULES | _INTEREST | {"lans": [{}, SIMNET, {"dis_version": 5, "max_entities": 2}]})
HUB = _pair({}, {}, beyond={})
FILTERING_HUB = _pair({}, _RULES, beyond=_INTEREST)
HUB_THAT_RECODES = _pair({}, {}, beyond={}, spoke={"rate": "16kbit"})


def thin(rate):
    """The near site takes its line to be this slow, and so recodes speech."""
    return _pair({}, {}, {"rate": rate})


def _redundant():
    """Two paths, and a standby host at the near site."""
    paths = [{"name": name, "rate": f"{RATE_BPS}bit"} for name in ("one", "two")]
    peers = [{"name": "far", "path": [path | dial(1, number) for number, path in enumerate(paths)]}]
    far = site_config("far", [{"name": "near", "path": paths}])
    return site_config("near", peers), far, site_config("near", peers, site={"standby": True})


REDUNDANT = _redundant()


def start(pair):
    """A third config is that of a site or a host with lines to the far site. `places` has them all."""
    line = LineSettings(RATE_BPS, 0.005)
    exercise = TwoSites(1, pair[:2], (Clock(10**12), Clock(2 * 10**13)), line)
    exercise.places = exercise.near, exercise.far, *map(exercise.add, pair[2:])
    routes, far = [exercise.outward, exercise.back], exercise.far.node
    for third in exercise.places[2:]:
        routes += exercise.simulation.connect(far, third.node, line), exercise.simulation.connect(third.node, far, line)
    for route in routes:
        route.paths = range(len(pair[0].peers[0].paths))
    exercise.begin(connected=False)
    exercise.run_until(exercise.simulation.links_are_up, within_s=10)
    exercise.run(seconds=0.1)
    return exercise


def assert_counted(place):
    snapshot = place.snapshot()
    for lan in snapshot.lans:
        assert lan.heard_pdus == sum(lan.intake.values()) and min(lan.intake.values()) >= 0, lan
    for port in (*snapshot.lans, *snapshot.peers):
        assert port.offered == sum(port.fates.values()) + port.waiting and port.waiting >= 0, port
    assert all(note.text.isprintable() for note in place.notes)


def lost_nothing(place):
    return not any(count for fate, count in place.peer().fates.items() if fate is not Fate.DELIVERED)


def assert_well_formed(place, is_passed_on):
    """`is_passed_on` knows the DIS datagrams that are a simulator's own, which may be anything."""
    for lan, heard in zip(place.node.config.lans, place.heard_on, strict=True):
        for _, payload in heard:
            assert len(payload) <= 65_507
            if lan.protocol == "simnet":
                forms.assert_simnet(payload, is_relayed=True)
            elif not (lan.dis_version or lan.map_site or is_passed_on(payload)):
                forms.assert_dis(payload)


def assert_carries_on(exercise, steps):
    """A new simulator at each site, whose address no step has used, is seen and heard at the other."""
    said = b"".join(step.data for step in steps)
    site = next(number for number in range(0x5A01, 0xF000) if number.to_bytes(2) not in said)
    ours, theirs = (site, 1, 1), (site, 2, 1)
    both_ways = (exercise.near, exercise.far, ours, theirs), (exercise.far, exercise.near, theirs, ours)
    for source, _, entity, _ in both_ways:
        source.send(pdus.tank(entity))
    exercise.run_until(lambda: all(pdus.states(to.heard, entity) for _, to, entity, _ in both_ways), within_s=8)
    for source, _, entity, target in both_ways:
        source.send(pdus.fire(entity, target))
    exercise.run_until(lambda: all(pdus.fire(*ids) in to.payloads() for _, to, *ids in both_ways), within_s=2)
    for _, to, entity, _ in both_ways:
        assert_counted(to)
        if [lan.protocol for lan in to.node.config.lans][1:2] == ["simnet"]:
            exercise.run(seconds=0.05)
            assert any(simnet_frames.ident(entity) in each for each in to.payloads(1))
