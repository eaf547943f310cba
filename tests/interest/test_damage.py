"""Whatever a simulator sends, the filters give an answer."""

import random
import struct

from gateway.base.selector import Selector
from gateway.interest.event_relevance import EventRelevance
from gateway.interest.parties import TrafficHistory
from gateway.interest.relevance import Relevance
from gateway.interest.rules import Rules
from gateway.interest.settings import AreaShape, RuleSettings, Subscription
from gateway.world.messages import Message, MessageKind
from gateway.world.world import World
from tests.support import pdus
from tests.support.watching import (
    RANGES,
    VIEWER,
    at,
    circle,
    designation,
    laser_fire,
    parked,
    shown,
    tracking,
    watching,
)

SOUND = [
    *(build(1) for build in (pdus.tank, pdus.attribute, pdus.transmitter, pdus.receiver, pdus.iff, pdus.aggregate)),
    *(build(1, VIEWER) for build in (pdus.fire, pdus.detonation, tracking, laser_fire)),
    pdus.fire(1),
    designation(1, VIEWER, at(1)),
    pdus.state_update(1, 0, at(1)),
    pdus.signal(1, bytes(40)),
    pdus.bundle(pdus.tank(1, status=pdus.COUPLED), pdus.attribute(1)),
]
EXTREMES = [struct.pack(form, value) for form in (">d", ">f") for value in (float("nan"), float("inf"), 3e38, 1e-44)]


def damaged(seed):
    chance = random.Random(seed)
    for pdu_type in range(256):
        for pdu in [pdu for pdu in SOUND if pdu[2] == pdu_type] * 100 + chance.sample(SOUND, 8 if pdu_type < 74 else 1):
            data = bytearray(pdu[:2] + bytes((pdu_type,)) + pdu[3:])
            for _ in range(chance.randrange(4)):
                noise = chance.choice([chance.randbytes(1), b"\xff" * 8, bytes(24), b"\x7f\xe0" * 12, *EXTREMES])
                start = chance.randrange(len(data)) // min(len(noise), 4) * min(len(noise), 4)
                data[start : start + len(noise)] = noise
            data = data[: chance.choice([len(data), chance.randrange(len(data))])]
            if len(data) >= 12 and chance.random() < 0.8:
                data[8:10] = len(data).to_bytes(2)
            yield bytes(data)


def test_no_damaged_pdu_raises_and_none_is_allowed_by_a_rule_that_nothing_fits():
    world, history, area = World(), TrafficHistory(), AreaShape(((0, 0),), 5000)
    selectors = Selector(forces=(9,)), Selector(simulators=((9, 9),)), Selector(markings=("x",))
    keys = {"areas": (area,)}, {"bands": ((1, 2),)}, *({"selector": each} for each in selectors)
    denies = Rules(world, history, tuple(RuleSettings(str(each), True, **each) for each in keys))
    allows = Rules(world, history, (RuleSettings("none", False, selector=Selector(simulators=((12_345, 54_321),))),))
    relevance = Relevance(
        world, world.entities.hidden, denies, Subscription(is_choosy=True, areas=(area,), bands=((1, 2),))
    )
    relevance.update(0, 0)
    event_relevance, verdicts = EventRelevance(world, relevance, history), set()
    for pdu in damaged(1):
        verdicts.add(
            (denies.permit(0, pdu, now_ns=0), event_relevance.matters(0, Message(0, 0, MessageKind.BULK, 0, pdu)))
        )
        assert not allows.permit(0, pdu)
    assert len(verdicts) == 4


def test_filtering_gateways_carry_on_through_damaged_pdus_about_entities_that_they_know():
    rules = [{"action": "deny", "direction": "both", **keys} for keys in ({"area": "range"}, {"marking": "spy"})]
    near = {"area": [circle("range", 10, "1km")], "rule": rules, "interest": RANGES, "lans": [{"max_entities": 5}]}
    exercise = watching(near, emitters="99km", frequency="30MHz", intercom=False, beyond="aggregate")
    exercise.near.play(parked(1, at(1)))
    for seed, place in enumerate((exercise.near, exercise.far)):
        place.play((number // 20 * 10**7, pdu) for number, pdu in enumerate(damaged(seed)))
    exercise.near.play(parked(77, at(1)), after_s=2)
    exercise.run(seconds=4)
    assert 77 in shown(exercise.far)
    assert exercise.near.peer().rule_matches["(cannot be evaluated)"] > 100
