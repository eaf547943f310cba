"""A live LAN with its own DIS version, ids and types, and the config keys of both kinds of LAN."""

from struct import unpack_from

import pytest

from gateway.host import keys
from gateway.wire import dis_messages
from tests.cli.in_process import refuses, succeeds
from tests.config.samples import loaded, refusal, with_lan
from tests.support import bridge_rig, pdus
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import SIMNET, appearances, local_bridge, messages, tank
from tests.support.exercise import two_sites
from tests.support.simnet_tank import Heard

RAW = 'interface = "lo"\nprotocol = "simnet"\norigin = "37.9,-85.95,200"\n'
UDP = RAW.replace('interface = "lo"', 'listen = "127.0.0.1:1"\nsend_to = "127.0.0.1:2"')


def last(place, pdu_type, lan=0):
    return dis_messages.decode([each for each in place.payloads(lan) if each[2] == pdu_type][-1])


def test_two_sites_that_both_use_site_1_can_shoot_at_each_other():
    exercise = two_sites(near_lan={"map_site": {1: 101}, "map_exercise": {1: 7}}, far_lan={"map_exercise": {1: 7}})
    for place in exercise.near, exercise.far:
        place.send(bridge_rig.entity_state((1, 1, 1)))
        place.send(bridge_rig.detonation((1, 1, 1), target=(101, 1, 1), event=(1, 1, 9)), after_s=0.5)
    exercise.run(seconds=1)
    for place in exercise.near, exercise.far:
        assert {(each[1], each[12:18]) for each in place.payloads()} == {(1, frames.ident((101, 1, 1)))}
        hit = last(place, 3)
        assert (hit["attacker"], hit["target"], hit["event"]) == ((101, 1, 1), (1, 1, 1), (101, 1, 9))


def test_another_exercise_with_this_lan_s_own_number_stays_apart_from_it():
    exercise, place = local_bridge({"map_exercise": {1: 2, 2: 3}}, {})
    for number in 1, 2, 3, 4:
        place.send(pdus.fire(1, 2, number, exercise=number), lan=1)
    exercise.run(seconds=0.1)
    assert [each[1] for each in place.payloads()] == [3, 1, 2, 4]


def test_a_type_is_changed_both_ways():
    exercise, place = local_bridge({"map_type": {"1.1.222.1.2.2": "1.1.225.1.1.1"}}, {})
    place.send(bridge_rig.entity_state())
    place.send(bridge_rig.entity_state((3, 1, 1), types=(bridge_rig.DIS_M1, bridge_rig.DIS_M1)), lan=1)
    exercise.run(seconds=0.1)
    assert place.payloads(1)[0][20:36] == 2 * bridge_rig.entity_type(bridge_rig.DIS_M1)
    assert place.payloads(0)[0][20:36] == 2 * bridge_rig.entity_type(bridge_rig.DIS_T72)


def test_a_lan_gets_its_own_version_whatever_the_source():
    exercise, place = local_bridge({"dis_version": 5}, {}, SIMNET)
    place.send(bridge_rig.entity_state(version=6) + bridge_rig.dis_fire() + bridge_rig.dis_pdu(68, 2, bytes(76)), lan=1)
    place.send(tank(), lan=2)
    place.send(bridge_rig.entity_state((4, 1, 1), version=5))
    exercise.run(seconds=0.1)
    assert sorted((each[0], each[2], len(each)) for each in place.payloads()) == [(5, 1, 176), (5, 1, 176), (5, 2, 96)]
    assert place.snapshot().lans[0].translations == {"translated": 3, "no_counterpart": 1}
    assert {each[0] for each in place.payloads(1)} == {5, 7}


def test_a_peer_s_exact_datagrams_are_converted_too_and_its_updates_become_states():
    exercise = two_sites(near_peer={"fidelity": "exact"}, far_lan={"dis_version": 5, "map_site": {9: 1}})
    exercise.near.send(bridge_rig.entity_state((1, 1, 1)))
    exercise.near.send(pdus.state_update((1, 1, 1), 0.5, bridge_rig.on_equator(0, 0, 0)), after_s=0.5)
    exercise.run(seconds=1)
    assert [(each[0], each[2], each[13]) for each in exercise.far.payloads()] == [(5, 1, 9)] * 2


def test_a_simnet_lan_is_remapped_with_its_addresses_and_groups():
    exercise, place = local_bridge(SIMNET | {"map_site": {1: 2}}, {"map_exercise": {7: 1}})
    state = bridge_rig.entity_state((1, 1, 1))
    place.send(tank())
    place.send(state[:1] + b"\7" + state[2:], lan=1)
    place.send(hit := frames.request(frames.impact(target=(2, 1, 1)), (1, 1), (2, 1), 40), after_s=0.5)
    exercise.run(seconds=1)
    assert [(each.vehicle, unpack_from(">BxHH", each.whole, 2)) for each in appearances(place)] == [
        ((2, 1, 1), (1, 2, 1))
    ]
    assert messages(place) == [Heard(hit).answer()]
    assert [last(place, 3, lan=1)[key] for key in ("exercise", "attacker", "target")] == [7, (2, 1, 1), (1, 1, 1)]


@pytest.mark.parametrize(
    ("keys", "line", "words"),
    [
        ('interface = "lo"\nprotocol = "simnet"', 7, 'origin = "37.9,-85.95,200"'),
        ('interface = "lo"\norigin = "1,2"', 7, 'only to protocol = "simnet"'),
        (RAW + "dis_version = 6", 9, 'only to protocol = "dis"'),
        (RAW + "port = 3001", 9, 'add framing = "udp"'),
        (RAW + 'extent = "5,0,1,1"', 9, "is not an area"),
        (RAW + "extent = [0, 0, nan, 1]", 9, "is not an area"),
        (RAW.replace("37.9", "85"), 8, 'projection = "tangent"'),
        (RAW.replace("37.9", "97.9"), 8, "not on the earth"),
        (RAW.replace("200", "2e6"), 8, "not plausible"),
        (RAW.replace('"37.9,-85.95,200"', "[true, {}]"), 8, "is not a place"),
        (UDP + 'framing = "snap"', 10, "needs an interface"),
        (RAW + "[[lan]]\n" + RAW + 'framing = "snap"', 9, "the same traffic"),
        ('interface = "lo"\nmap_site = {1 = 5, 2 = 5}', 7, "the same new one"),
        ('interface = "lo"\nmap_site = {0 = 5}', 7, "from 1 to 65534"),
        ('interface = "lo"\nmap_exercise = 7', 7, "{1 = 7}"),
        ('interface = "lo"\nmap_type = {1.1.225 = "1.1.222"}', 7, '{"1.1.225.1.1.2" = '),
        ('interface = "lo"\nmap_type = {"1.1.*" = "1.1.222"}', 7, "one exact type"),
    ],
)  # fmt: skip
def test_a_mistake_is_explained_on_its_line(tmp_path, keys, line, words):
    message = refusal(tmp_path, with_lan(keys))
    assert message.startswith(f"knox.toml:{line}: ")
    assert words in message


@pytest.mark.parametrize("keys", [RAW, 'interface = "lo"\nmap_site = {1 = 2}'])
def test_exact_fidelity_is_refused_where_it_could_not_be_exact(tmp_path, keys):
    assert 'byte for byte, but LAN "lo"' in refusal(tmp_path, with_lan(keys) + 'fidelity = "exact"')


def test_raw_simnet_and_dis_may_share_an_interface(tmp_path):
    raw, ip = loaded(tmp_path, with_lan(RAW + '[[lan]]\ninterface = "lo"')).lans
    assert (raw.is_raw, ip.is_raw, raw.origin) == (True, False, (37.9, -85.95, 200))


def test_check_describes_a_simnet_lan_and_reads_its_type_table(tmp_path):
    keys.generate(tmp_path / "knox.pem")
    loaded(tmp_path, with_lan(RAW + 'types = "types.csv"\nmap_site = {1 = 101}'))
    assert "knox.toml:9: " in refuses(f"check {tmp_path}/knox.toml")
    (tmp_path / "types.csv").write_text("simnet,dis\n1.2.1.1.1.0.12,1.1.78.1.2\n")
    said = succeeds(f"check {tmp_path}/knox.toml")
    assert all(words in said for words in ("raw SIMNET on lo", "longitude -85.95", "site 1 is site 101"))
