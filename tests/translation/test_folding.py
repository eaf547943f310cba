"""A shot's annex leaves out what its host says, and the far LAN still gets every bit."""

import math
import random
from dataclasses import replace
from struct import pack, unpack_from

import pytest

from gateway.translation.simnet import annex_writer
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from tests.support import bridge_rig
from tests.support import simnet_frames as frames

PLACES = [bridge_rig.KNOX, Placement(-33.9, 151.2, 50), Placement(89, 10, 0, Projection.TANGENT)]
AWKWARD = [0.0, -0.0, 5e-324, -1e-30, 1e-9, 1024.0, math.nextafter(1024, 0), -2048.0, math.nextafter(-2048, 0)]


class OtherProcessor(Terrain):
    """Its geodesy is a fifth of a micrometre out, which is a hundred times what rounding does."""

    def __init__(self, placement, sign):
        super().__init__(placement)
        self._error_m = sign * 2e-7 / math.sqrt(3)

    def to_world(self, points):
        locations, level = super().to_world(points)
        return locations + self._error_m, level + self._error_m


def shots(chance, count):
    for _ in range(count):
        place = [chance.choice([chance.uniform(0, most), chance.choice(AWKWARD)]) for most in (1e5, -1e5, 1e4)]
        velocity = [chance.choice([chance.uniform(-1500, 1500), chance.choice(AWKWARD)]) for _ in range(3)]
        fire, burst = frames.fire(muzzle=place), frames.indirect_fire([0, 300])
        yield frames.datagram(fire[:36] + pack(">3f", *velocity) + fire[48:], (7, 8))
        yield frames.datagram(frames.impact(result=2, location=place))
        yield frames.request(frames.impact(location=place), (1, 1), (2, 9), chance.randrange(2**16))
        yield frames.datagram(burst[:24] + pack(">3d", *place) + burst[48:])


def host_of(bridge, apdu):
    bridge.from_simnet(apdu)
    return bridge.dis_bytes[-1]


@pytest.mark.parametrize("placement", PLACES)
def test_a_shot_comes_back_bit_for_bit_on_a_processor_that_rounds_differently(placement):
    bridge, others = bridge_rig.Rig(placement), [OtherProcessor(placement, sign) for sign in (-1, 1)]
    for apdu in shots(random.Random(1), 20):
        host = host_of(bridge, apdu)
        folded = annex_writer.fold(apdu, host, bridge.bridge.context.terrain)
        assert [annex_writer.unfold(folded, host, other) for other in others] == [apdu, apdu]


def test_on_another_terrain_a_shot_lands_where_its_vehicles_do():
    apdu = frames.datagram(frames.fire(muzzle=(1000.1, 2005.1, 12.1)))
    host = host_of(bridge_rig.Rig(bridge_rig.KNOX), apdu)
    folded = annex_writer.fold(apdu, host, Terrain(bridge_rig.KNOX))
    moved = annex_writer.unfold(folded, host, Terrain(replace(bridge_rig.KNOX, height_m=205)))
    assert unpack_from(">3d", moved, 56) == pytest.approx((1000.1, 2005.1, 7.1), abs=0.001)


@pytest.mark.parametrize(
    "pdu",
    [
        frames.impact(result=1),  # a lost round, whose location is junk
        frames.fire()[:36] + pack(">3f", math.nan, 0, math.inf) + frames.fire()[48:],
    ],
)
def test_a_shot_that_its_host_does_not_predict_is_left_whole(pdu):
    apdu = frames.datagram(pdu)
    assert annex_writer.fold(apdu, host_of(bridge_rig.Rig(), apdu), Terrain(bridge_rig.EQUATOR)) is None


def test_damage_gives_some_apdu_of_the_same_size_or_none():
    chance, bridge, terrain, sizes = random.Random(2), bridge_rig.Rig(bridge_rig.KNOX), Terrain(bridge_rig.KNOX), set()
    for apdu in shots(chance, 10):
        host = host_of(bridge, apdu)
        folded = annex_writer.fold(apdu, host, terrain)
        for _ in range(5):
            body = bridge_rig.scrambled(folded, chance, 0)[: chance.choice([None, None, chance.randrange(60)])]
            made = annex_writer.unfold(
                body, bridge_rig.scrambled(host, chance, 0)[: chance.choice([None, None, 40])], terrain
            )
            sizes.add(made and len(made) - len(body))
    assert sizes == {None, 0}
