"""Two SIMNET sites over the WAN, between which nothing is lost in translation."""

from struct import pack, unpack_from

import pytest

from gateway.base.clock import SECOND
from tests.support import bridge_rig
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import SIMNET, appearances, heard, messages, tank
from tests.support.exercise import two_sites
from tests.support.simnet_tank import DEACTIVATE, REQUEST, RESPONSE, Heard

NEAR, FAR = (1, 1), (2, 1)
UNLISTED = frames.vehicle_code(2, 1, 3, 41, 17, 12)  # in no type table
EVENT_FLAG = frames.pdu(8, pack(">iI", -4, 9), frames.ident((1, 1, 1)), pack(">H", 5), b"hello")
STATUS_QUERY = frames.pdu(4, pack(">BBH", 3, 0, 0), frames.ident((2, 1, 1)), bytes(22))
HIT = frames.request(frames.impact(), NEAR, FAR, 40)


def simnet_sites(**options):
    exercise = two_sites(**{"near_lan": SIMNET, "far_lan": SIMNET, **options})
    exercise.near.send(tank())
    exercise.far.send(tank((2, 1, 1), force=2))
    exercise.run(seconds=1)
    return exercise


@pytest.mark.parametrize("vehicle_class", [1, 2, 3])
def test_a_vehicle_keeps_all_that_dis_has_no_place_for(vehicle_class):
    exercise = two_sites(near_lan=SIMNET, far_lan=SIMNET)
    looks = {"force": 3, "guises": (UNLISTED, frames.T72), "bits": 0xC000_0FF6, "capabilities": 0xA000_0001}
    sent = frames.appearance((1, 9, 5), vehicle_class, engine=437, rotation=frames.facing(30), turret=40, **looks)
    exercise.near.send(frames.datagram(sent, originator=(7, 8)))
    exercise.run(seconds=1)
    shown = appearances(exercise.far)[-1]
    assert shown.whole[:8] == frames.datagram(sent, originator=(7, 8))[:8]
    for span in slice(0, 24), slice(84, 100), slice(104, 112):  # all but the motion and the timestamp
        assert shown.data[span] == sent[span]
    assert shown.location == pytest.approx((1000, 2000, 10), abs=0.02)
    assert unpack_from(">9f", shown.data, 48) == pytest.approx(frames.facing(30), abs=0.002)


def test_engine_speed_follows_to_the_revolution_and_is_not_described_again():
    exercise = simnet_sites()
    for step, speed in enumerate((1, 2, 180, 179, 0, 65_535), 1):
        exercise.near.send(tank(engine=speed, stamp=500 * step))
        exercise.run(seconds=0.5)
        assert unpack_from(">H", appearances(exercise.far)[-1].data, 108) == (speed,)
    assert messages(exercise.far) == []


def test_every_other_pdu_crosses_byte_for_byte_once_and_in_order_over_a_lossy_line():
    exercise = simnet_sites(loss="20%", rate="56kbit")
    sent = [
        frames.datagram(frames.fire()),
        frames.datagram(EVENT_FLAG, protocol=2),
        frames.datagram(frames.impact(result=2)),
        frames.datagram(frames.indirect_fire([0, 300, 300])),
        frames.datagram(frames.indirect_fire([900])),
        frames.datagram(frames.resupply(11, [(frames.FUEL, 20.5)], vehicle_type=frames.M1, simulator=3)),
        frames.datagram(frames.pdu(200, b"later on"), protocol=9, group=0),
    ]
    exercise.near.send(b"".join(sent))
    exercise.run(seconds=8)
    assert messages(exercise.far) == sent
    assert {each.vehicle for each in appearances(exercise.far)} == {(1, 1, 1)}
    assert exercise.near.said("fair") == exercise.far.said("fair") == []


def test_a_radiate_crosses_unchanged():
    exercise = simnet_sites()
    exercise.near.send(sent := frames.datagram(frames.radiate([(2, 1, 1), (2, 1, 2)])))
    exercise.run(seconds=1)
    assert messages(exercise.far) == [sent]


def test_a_hit_is_answered_by_its_target_and_by_no_gateway():
    exercise = simnet_sites()
    exercise.near.send(HIT)
    exercise.run(seconds=1)
    assert (messages(exercise.far), messages(exercise.near)) == ([HIT], [])
    exercise.far.send(Heard(HIT).answer())
    exercise.run(seconds=10)
    assert (messages(exercise.far), messages(exercise.near)) == ([HIT], [Heard(HIT).answer()])


def test_a_retry_stays_at_home_and_gets_the_cached_response():
    exercise = simnet_sites()
    query = frames.request(STATUS_QUERY, NEAR, FAR, 3, protocol=2)
    status = Heard(query).answer(frames.pdu(5, pack(">B7x", 1)))
    exercise.near.play([(0, query), (SECOND // 10, query), (3 * SECOND, query)])
    exercise.far.play([(SECOND, status), (2 * SECOND, status)])
    exercise.run(seconds=10)
    assert (messages(exercise.far), messages(exercise.near)) == ([query], [status, status])


def test_a_request_that_its_respondent_missed_is_retried_on_its_lan():
    exercise = simnet_sites()
    exercise.near.send(HIT)
    exercise.far.send(Heard(HIT).answer(), after_s=4)
    exercise.run(seconds=10)
    assert (messages(exercise.far), messages(exercise.near)) == ([HIT, HIT], [Heard(HIT).answer()])


def test_a_transaction_within_one_site_is_only_watched_at_the_other():
    exercise = simnet_sites()
    exercise.near.send(tank((1, 2, 1)))
    request = frames.request(frames.impact(target=(1, 2, 1)), NEAR, (1, 2), 5)
    exercise.near.play([(SECOND, request), (4 * SECOND, request), (4 * SECOND, Heard(request).answer())])
    exercise.run(seconds=9)
    assert (messages(exercise.far), messages(exercise.near)) == ([request, Heard(request).answer()], [])


@pytest.mark.parametrize("reason", [0, 255])
def test_a_deactivate_keeps_its_reason(reason):
    exercise = simnet_sites()
    exercise.near.send(sent := frames.datagram(frames.deactivate(reason=reason)))
    exercise.run(seconds=8)
    assert messages(exercise.far) == [sent] == [heard(exercise.far)[-1].whole]


def test_a_vehicle_that_a_transaction_ends_is_not_deactivated_twice():
    exercise = simnet_sites()
    exercise.near.send(request := frames.request(frames.deactivate((2, 1, 1)), NEAR, FAR, 6))
    exercise.far.send(response := Heard(request).answer(frames.pdu(4, frames.ident((2, 1, 1)), bytes(2))), after_s=1)
    exercise.run(seconds=9)
    assert (messages(exercise.far), messages(exercise.near)) == ([request], [response])
    assert heard(exercise.near)[-1].whole == response


def test_new_guises_follow_a_deactivate_however_soon_they_come():
    exercise = simnet_sites()
    exercise.near.send(frames.datagram(frames.deactivate()) + tank(guises=(frames.T72, frames.T72), stamp=1000))
    exercise.run(seconds=1)
    ending, last = heard(exercise.far)[-2:]
    assert ending.kind == DEACTIVATE
    assert unpack_from(">2I", last.data, 16) == (frames.T72, frames.T72)


def test_a_dis_hit_reaches_the_target_as_one_transaction_and_the_other_site_as_one_that_is_over():
    exercise = two_sites(near_lan=SIMNET, far_lan=[SIMNET, {}])
    exercise.near.send(tank())
    exercise.far.send(bridge_rig.entity_state(), lan=1)
    exercise.far.send(bridge_rig.detonation(), lan=1, after_s=1)
    exercise.run(seconds=2)
    (request,) = map(Heard, messages(exercise.near))
    exercise.near.send(request.answer())
    exercise.run(seconds=9)
    assert len(messages(exercise.near)) == 1
    assert [Heard(each).service for each in messages(exercise.far)] == [REQUEST, RESPONSE]
    assert exercise.near.said("acknowledge") == exercise.far.said("acknowledge") == []


def test_sites_that_place_the_terrain_differently_are_told_once():
    exercise = simnet_sites(far_lan=SIMNET | {"origin": "0,0.01,0"})
    exercise.run(seconds=6)
    assert len(exercise.far.said("different origin")) == len(exercise.near.said("different origin")) == 1


def test_unchanging_markers_minefields_and_lanes_stay_at_home_and_end_with_their_source():
    exercise = two_sites(near_lan=SIMNET, far_lan=SIMNET)
    flags = [frames.markers(*((10 * n + k, (k, n, 0), 45) for k in range(1, 8))) for n in range(100)]
    sent = [frames.datagram(each, (1, 5)) for each in (*flags, frames.minefield(), frames.lane())]
    exercise.near.play((5 * turn * 10**9 + n * 10**7, each) for turn in range(12) for n, each in enumerate(sent))
    exercise.run(seconds=20)
    sent_bytes = exercise.outward.sent_bytes
    exercise.run(seconds=40)
    assert 8 * (exercise.outward.sent_bytes - sent_bytes) / 40 < 1000
    assert set(messages(exercise.far)) == set(sent) and 11 <= messages(exercise.far).count(sent[0]) <= 13
    exercise.run(seconds=10)
    heard = len(exercise.far.heard)
    exercise.run(seconds=15)
    assert len(exercise.far.heard) == heard
