"""A live SIMNET LAN with DIS: at one gateway, and over the WAN."""

import random
from itertools import pairwise
from struct import unpack_from

import pytest

from gateway.base.clock import SECOND
from gateway.wire import dis_messages
from tests.support import bridge_rig
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import SIMNET, appearances, heard, local_bridge, messages, tank
from tests.support.exercise import two_sites
from tests.support.simnet_tank import DEACTIVATE, FIRE, IMPACT, REQUEST, Heard

HIT = frames.request(frames.impact(), (1, 1), (2, 1), 40)


class Lan:
    def __init__(self, place, index):
        self.place, self.index = place, index

    def send(self, payload, after_s=0):
        self.place.send(payload, after_s, self.index)

    def payloads(self, lan=None):
        return self.place.payloads(self.index)

    def of_type(self, pdu_type):
        return [dis_messages.decode(each) for each in self.payloads() if each[2] == pdu_type]

    def translations(self):
        return self.place.snapshot().lans[self.index].translations


@pytest.fixture(params=["simnet first", "dis first", "wan"])
def meeting(request):
    """The exercise, its SIMNET LAN and its DIS LAN."""
    if request.param == "wan":
        exercise = two_sites(rate="56kbit", near_lan=SIMNET)
        return exercise, Lan(exercise.near, 0), Lan(exercise.far, 0)
    index = int(request.param == "dis first")
    exercise, place = local_bridge(*([{}, SIMNET] if index else [SIMNET, {}]))
    return exercise, Lan(place, index), Lan(place, 1 - index)


def test_each_side_sees_the_other_s_tank(meeting):
    exercise, simnet, dis = meeting
    simnet.send(tank(engine=30))
    dis.send(bridge_rig.entity_state())
    exercise.run(seconds=1)
    state = dis.payloads()[-1]
    assert (len(state), state[8:11], state[19]) == (176, bytes([0, 176, 0]), 2)
    assert unpack_from(">3d", state, 48) == pytest.approx(bridge_rig.on_equator(1000, 2000, 11.2), abs=0.03)
    assert {each.vehicle for each in appearances(simnet)} == {(2, 1, 1)}
    assert appearances(simnet)[-1].location == pytest.approx((1000, 3000, 10), abs=0.03)


def test_a_retried_impact_is_one_detonation_and_every_try_is_answered(meeting):
    exercise, simnet, dis = meeting
    simnet.send(tank())
    dis.send(bridge_rig.entity_state())
    simnet.send(frames.datagram(frames.fire()), after_s=1)
    for after_s in 1.002, 4, 7:
        simnet.send(HIT, after_s)
    exercise.run(seconds=9)
    (fire,), (hit,) = dis.of_type(2), dis.of_type(3)
    assert (hit["event"], hit["target"]) == (fire["event"], (2, 1, 1))
    assert messages(simnet) == [Heard(HIT).answer()] * 3


def test_a_dis_hit_is_a_transaction_that_is_retried_until_answered(meeting):
    exercise, simnet, dis = meeting
    simnet.send(tank())
    dis.send(bridge_rig.entity_state())
    dis.send(bridge_rig.dis_fire(), after_s=1)
    dis.send(bridge_rig.detonation(), after_s=1.5)
    exercise.run(seconds=5)
    fire, first, second = map(Heard, messages(simnet))
    assert (fire.kind, first.kind, first.service, first.respondent, second) == (FIRE, IMPACT, REQUEST, (1, 1), first)
    simnet.send(first.answer())
    exercise.run(seconds=6)
    assert len(messages(simnet)) == 3
    assert {each[2] for each in dis.payloads()} == {1}


def test_a_dis_lan_sees_nothing_of_what_rides_along_for_simnet(meeting):
    exercise, simnet, dis = meeting
    marker = frames.markers((7, (10, 20, 0), 45))
    simnet.send(tank(vehicle_class=2, engine=9))
    for pdu in frames.fire(), frames.indirect_fire([0, 500]), frames.radiate([]), marker, frames.minefield():
        simnet.send(frames.datagram(pdu), after_s=0.5)
    simnet.send(frames.datagram(frames.deactivate(reason=0xF1)), after_s=2)
    exercise.run(seconds=3)
    assert {each[2] for each in dis.payloads()} == {1, 2, 3, 23, 37}
    assert all(len(each) == int.from_bytes(each[8:10]) and each[10] == 0 for each in dis.payloads())
    assert {len(each) for each in dis.payloads() if each[2] == 1} == {144}
    of_the_tank = [each for each in dis.payloads() if each[12:18] == frames.ident((1, 1, 1))]
    assert of_the_tank[-1][84:88] == (1 << 23 | 1 << 22).to_bytes(4)
    assert len(dis.of_type(3)) == 2
    assert not dis.translations()
    assert dis.place.snapshot().lans[dis.index].sent_datagrams == len(dis.payloads())


def test_a_silent_dis_entity_is_kept_alive_and_then_deactivated(meeting):
    exercise, simnet, dis = meeting
    for after_s in 0, 5, 10:
        dis.place.send(bridge_rig.entity_state(), after_s=after_s, lan=dis.index)
    exercise.run(seconds=30)
    times_ns = [time_ns for time_ns, _ in simnet.place.heard_on[simnet.index]]
    assert max(later - earlier for earlier, later in pairwise(times_ns)) <= 5.5 * SECOND
    assert [each.kind for each in heard(simnet)][-2:] == [5, DEACTIVATE]
    assert 22 * SECOND <= times_ns[-1] < 23 * SECOND


def test_damaged_frames_are_counted_and_their_neighbours_cross(meeting):
    exercise, simnet, dis = meeting
    skewed = tank((1, 1, 3), rotation=(1, 0, 0, 0, 1, 0, 0, 0, 3))
    for damaged in tank((1, 1, 2))[:70], skewed, frames.datagram(frames.pdu(99)), b"\x77" * 30, b"":
        simnet.send(damaged)
    simnet.send(skewed + tank() + frames.datagram(frames.fire()[:40]) + frames.datagram(frames.fire()))
    exercise.run(seconds=1)
    counted = {outcome: count for outcome, count in simnet.translations().items() if count}
    assert counted == {"translated": 2, "truncated": 3, "not_a_rotation": 2, "unknown_kind": 2}
    assert {(each[2], each[12:18]) for each in dis.payloads()} == {(kind, frames.ident((1, 1, 1))) for kind in (1, 2)}


def test_scrambled_traffic_and_scrambled_annexes_stop_nothing():
    """The second LAN hears what a faulty peer might send: a bridge's own output, damaged."""
    exercise, place = local_bridge(SIMNET, {}, SIMNET)
    chance, port = random.Random(6), place.node.site._ports.lans[0].interface
    sound = [tank(), HIT, Heard(HIT).answer(), frames.datagram(frames.markers((7, (10, 20, 0), 45)))]
    sound += [frames.datagram(pdu) for pdu in (frames.indirect_fire([0, 5]), frames.radiate([]), frames.deactivate())]
    sound += [frames.datagram(frames.fire())]
    annexed, hear = [], port._receiver.hear
    port._receiver.hear = lambda now_ns, batch: (annexed.extend(payload for _, payload in batch), hear(now_ns, batch))
    place.send(b"".join(sound))
    exercise.run(seconds=0.1)
    for lan, originals in (0, sound), (1, annexed[:]):
        place.play([(n * 10**6, bridge_rig.scrambled(chance.choice(originals), chance, 0)) for n in range(400)], lan)
    exercise.run(seconds=2)
    place.send(tank((9, 9, 9)))
    exercise.run(seconds=0.1)
    assert appearances(place, 2)[-1].vehicle == (9, 9, 9)


def test_a_simnet_lan_takes_the_exact_datagrams_of_a_dis_site():
    exercise = two_sites(near_lan=SIMNET, far_peer={"fidelity": "exact"})
    exercise.near.send(tank())
    exercise.far.send(bridge_rig.entity_state() + bridge_rig.dis_fire(), after_s=0.5)
    exercise.run(seconds=1)
    assert [each.kind for each in heard(exercise.near)] == [5, FIRE]
    assert {len(each) for each in exercise.far.payloads()} == {176}


def test_an_unmapped_type_is_reported_once_with_its_lan():
    exercise, place = local_bridge()
    odd = frames.vehicle_code(2, 1, 3, 41, 17, 12)
    place.play([(n * SECOND, tank(guises=(odd, odd), stamp=1000 * n)) for n in range(3)])
    exercise.run(seconds=3)
    assert len(place.said('LAN "lan1"')) == 1


def test_a_lan_s_own_type_table_and_extent_apply(tmp_path):
    (tmp_path / "types.csv").write_text("simnet,dis,origin_up_m\n1.2.1.1.1.0.12,1.1.78.1.2,0\n")
    exercise, place = local_bridge(SIMNET | {"types": tmp_path / "types.csv", "extent": [0, 0, 2500, 2500]}, {})
    place.send(tank())
    place.send(bridge_rig.entity_state(), lan=1)
    exercise.run(seconds=1)
    assert place.payloads(1)[0][20:28] == bridge_rig.entity_type((1, 1, 78, 1, 2, 0, 0))
    assert (place.payloads(0), place.snapshot().lans[0].translations["outside"] > 0) == ([], True)
