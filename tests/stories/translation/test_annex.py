"""The annex as docs/simnet-reference.md lays it out. It crosses the link, so every release must read this form."""

import zlib
from struct import pack, unpack_from

import pytest

from tests.support import bridge_rig
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import SIMNET, appearances, local_bridge, messages, tank
from tests.support.exercise import site_config

TERRAIN = zlib.crc32(pack(">3d", 0, 0, 0) + b"tangent")
LOOKS = pack(">2H4I2B2x", 7 ^ 1, 8 ^ 1, 1 << 7, frames.M1, frames.T72, 1, 3, 0)
ENGINE = pack(">4xIf4x", 0xFFFF_FFEB, 300 / 256)
COLLISION = frames.pdu(10, frames.ident((1, 1, 1)), pack(">H", 8), frames.ident((1, 1, 2)))
MINES = frames.datagram(frames.minefield())
FLAGS = frames.datagram(frames.markers((7, (10, 20, 0), 45)), (1, 5))
# Its x is 5 floats above a cell whose number leaves 3, and its z begins one that leaves 1.
FIRE = frames.datagram(frames.fire(muzzle=(1000 + 3 * 2**-22 + 5 * 2**-43, 2005, 12 + 2**-22)), (7, 8))
FOLDED_FIRE = b"".join([
    pack(">4B2H", 0x21, 12, 1, 1, 7 ^ 1, 8 ^ 1), pack(">3B5x8xI8xB7x", 3, 7, 1, frames.SABOT, 2), bytes(12),
    bytes(21), bytes([5 * 4 + 3, 0, 1]), pack(">7xB4xfI4x", 1, 0.25, frames.SABOT),
])  # fmt: skip


def annex(form, body=b""):
    length = 24 + len(body)
    return pack(">4BIH2xI", 7, 1, 72, 1, 0, length, TERRAIN) + body + pack(">HB5s", length, form, b"SIMN\xa5")


def carrier(issuer):
    return bridge_rig.dis_pdu(21, 5, frames.ident(issuer), bytes(22), status=8)


def test_the_gateway_writes_the_documented_form():
    exercise, place = local_bridge()
    port, made = place.node.site._ports.lans[0].interface, []
    port._receiver.hear = lambda now_ns, batch: made.extend(payload for _, payload in batch)
    vehicle = frames.appearance(guises=(frames.M1, frames.T72), bits=1 << 7, capabilities=1, engine=300)
    place.send(frames.datagram(vehicle, (7, 8)) + MINES + FLAGS + FIRE + (bump := frames.datagram(COLLISION)))
    exercise.run(seconds=0.1)
    state, mines, _, flags, shot, collision = made
    assert (state[8:11], state[19], state[176:]) == (bytes([0, 192, 8]), 3, ENGINE + annex(1, LOOKS))
    assert (mines[2], mines[104:]) == (37, annex(3, MINES))
    datum = pack(">12xI4sI6s2x", 1, b"SIMN", 48, frames.ident((1, 5, 7)))
    assert flags == bridge_rig.dis_pdu(21, 5, frames.ident((1, 5, 7)), bytes(6), datum, status=8) + annex(4, FLAGS)
    assert (shot[2], shot[10], shot[96:]) == (2, 8, annex(5, FOLDED_FIRE))
    assert (collision[2], collision[60:]) == (4, annex(3, bump))


def test_the_gateway_reads_it_and_ignores_what_a_later_release_adds():
    exercise, place = local_bridge()
    parts = [bridge_rig.part(4107, 0), bridge_rig.part(4429, 0), ENGINE]
    place.send(bridge_rig.entity_state((1, 1, 1), parts=parts, status=8) + annex(1, LOOKS + b"later on"), lan=1)
    place.send(carrier((1, 5, 9)) + annex(4, MINES), lan=1)
    flight = pack(">I3d16x4f", 0, *bridge_rig.on_equator(1000 + 3 * 2**-22, 2005, 12 + 2**-22), 0, 0, 1500, 995)
    ids = map(frames.ident, [(1, 1, 1), (2, 1, 1), (0, 0, 0), (1, 1, 7)])
    place.send(
        bridge_rig.dis_pdu(2, 2, *ids, flight[:40], pack(">H", 1), flight[42:], status=8) + annex(5, FOLDED_FIRE), lan=1
    )
    exercise.run(seconds=0.1)
    (shown,) = appearances(place)
    assert shown.whole[4:8] + shown.data[16:24] == pack(">2H2I", 7, 8, frames.M1, frames.T72)
    assert unpack_from(">IH", shown.data, 104) == (1, 300)
    assert (messages(place), place.said("origin")) == ([MINES, FIRE], [])


@pytest.mark.parametrize(
    "pdu",
    [
        bridge_rig.dis_pdu(200, 0, bytes(40), annex(3)),
        bridge_rig.dis_pdu(200, 0, bytes(40), status=8) + annex(3)[:-1] + b"\0",
        bridge_rig.dis_pdu(200, 0, bytes(40), status=8) + annex(1, LOOKS),
        bridge_rig.dis_pdu(200, 0, bytes(3), b"\xa5"),
        b"\xa5",
    ],
)
def test_what_only_resembles_an_annex_crosses_whole(pdu):
    exercise, place = local_bridge({}, {})
    place.send(pdu)
    exercise.run(seconds=0.1)
    assert place.payloads(1) == [pdu]


@pytest.mark.parametrize("changed", [0, 1])
def test_a_vehicle_still_times_out_after_a_reload_that_changes_a_lan(changed):
    exercise, place = local_bridge()
    place.send(tank())
    exercise.run(seconds=1)
    lans = [SIMNET, {}]
    lans[changed] = lans[changed] | {"map_site": {5: 6}}
    place.node.reload(site_config("bridge", [], lans))
    exercise.run(seconds=14)
    assert (place.snapshot().entities, place.payloads(1)[-1][85]) == (0, 0x80)
