"""Random traffic of every PDU type under random deny rules: nothing denied crosses, and all else does."""

import random
import struct

import pytest

from gateway.wire import dis_places, mentions
from tests.support import pdus
from tests.support.networks import Network
from tests.support.watching import JET, at, circle

HIDDEN = [(0x7171, 0x7272, 0x7370 + number) for number in range(3)]
PLAIN = [(1, 1, number) for number in range(1, 4)]
MINEFIELD = 5, 5, 1000
MARKING, UNIT = b"GHOST", b"Ghost troop"
RULES = {"force": "opposing", "marking": "ghost*", "entity_type": "1.2.*", "simulator": "29041:*", "area": "range"}
# State and groups have their own builders below. Live entities have ids of another form, so no rule lets them by.
TYPES = sorted(set(range(2, 73)) - {33, 34, 67, *range(46, 51)})


def message(dice: random.Random, pdu_type: int, number: int) -> bytes:
    pdu = bytearray(pdus.pdu(pdu_type, mentions.FAMILY_OF[pdu_type], bytes(132), stamp=2 * number))
    pdu[31], pdu[27], pdu[39] = pdu_type == 72, pdu_type == 44, pdu_type == 45  # one record set, segment or point
    pdu[-4:] = number.to_bytes(4)
    for place in dis_places.entity_places(pdu):
        party = dice.choice(PLAIN * 3 + HIDDEN)
        if (place == 12 and pdu_type in mentions.THING_TYPES) or (place == 24 and pdu_type in (2, 3)):
            party = pdus.NOBODY if place == 24 else MINEFIELD if pdu_type == 39 else (5, 5, number)
        pdu[place : place + 6] = pdus.packed_id(party)
    if pdu_type in dis_places.LOCATIONS:
        struct.pack_into(">3d", pdu, dis_places.LOCATIONS[pdu_type], *at(30))
    return bytes(pdu)


def is_tainted(payload: bytes) -> bool:
    return any(each in payload for each in (*map(pdus.packed_id, HIDDEN), MARKING, UNIT))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("shape", "keeper"), [("a-b", "a"), ("hub>a hub>b", "hub"), ("hub>a hub>b", "a")])
def test_what_names_something_denied_stays_and_the_rest_crosses(shape, keeper, seed):
    dice = random.Random(seed)
    keys = {name: RULES[name] for name in {list(RULES)[seed % 5], *dice.sample(list(RULES), dice.randint(0, 1))}}
    tables = {"hub": {"lans": []}, keeper: {"lans": [] if keeper == "hub" else None}}
    tables[keeper] |= {"area": [circle("range", 10, "1km")], "rule": [{"name": "hide", "action": "deny", **keys}]}
    network = Network(shape, **tables)
    looks = {"force": 2, "entity_type": JET, "marking": MARKING}
    for time_s in range(3):
        states = [pdus.entity_state(each, time_s, at(10), **looks) for each in HIDDEN]
        states += [pdus.entity_state(each, time_s, at(30)) for each in PLAIN]
        network["a"].play([(0, each) for each in states], after_s=time_s)
    sent = [
        message(dice, dice.choice(TYPES) if number > 2 * len(TYPES) else TYPES[number // 2 - 1], number)
        for number in range(1, 300)
    ]
    sent.insert(0, message(dice, 37, MINEFIELD[2]))
    if keys.keys() & {"force", "marking"}:
        unit = bytearray(pdus.aggregate((5, 5, 2000), UNIT))
        unit[18] = 2
        struct.pack_into(">3d", unit, 88, *at(10))
        sent += [bytes(unit)] * (not keys.keys() & {"entity_type", "simulator"})
    sent += [pdus.state_update(each, 3, at(10)) for each in HIDDEN]
    network["a"].play([(5_000_000 * place, each) for place, each in enumerate(sent)], after_s=2.5)
    network.run(8)
    heard = network["b"].payloads()
    assert not [each[2] for each in heard if is_tainted(each)]
    assert not [each[2] for each in sent if not is_tainted(each) and each not in heard]
    assert {each.id for each in pdus.states(network["b"].heard)} == set(PLAIN)
