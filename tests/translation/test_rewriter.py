from struct import pack

import pytest

from gateway.base.batch import Batch
from gateway.translation.dis.rewriter import Rewriter
from gateway.translation.outcomes import Outcome, Tally
from gateway.translation.remap import Remap
from gateway.translation.simnet.type_table import TypeTable, pack_type
from gateway.wire.simnet import association
from tests.support import pdus
from tests.support import simnet_frames as frames
from tests.support.bridge_rig import DIS_M1, DIS_T72, dis_fire, dis_pdu, entity_state, entity_type, part
from tests.support.simnet_frames import ident

REMAP = Remap({1: 9}, {0x5151: 0x6262}, {pack_type(DIS_M1): pack_type(DIS_T72)})
ID, TYPE = ident((0x5151, 1, 2)), entity_type(DIS_M1)
ATTRIBUTE = dis_pdu(72, 1, ID[:4], bytes(14), pack(">H", 2), *[ID + pack(">HIH10x", 1, 4600, 16)] * 2)
BEAM = bytes(45) + b"\2" + bytes(6) + (ID + bytes(2)) * 2

# PDUs whose every id is from one site, and whose every type is the same.
EVERY_FIELD = [
    entity_state((0x5151, 1, 2), types=(DIS_M1, DIS_M1)),
    entity_state(
        (0x5151, 1, 2), parts=[b"\1" + bytes(7) + TYPE, b"\2\0\0\0" + ID + bytes(6), b"\4\0\0\0" + ID + bytes(6)]
    ),
    dis_pdu(2, 2, ID * 4, bytes(28), TYPE, bytes(24)),
    dis_pdu(3, 2, ID * 4, bytes(36), TYPE, bytes(21), b"\1\0\0", b"\3\0" + TYPE + bytes(6)),
    dis_pdu(4, 1, ID * 3, bytes(30)),
    dis_pdu(5, 3, ID * 2, b"\1\2\0\0", (TYPE + bytes(4)) * 2),
    dis_pdu(7, 3, ID * 2, b"\1\0\0\0", TYPE, bytes(4)),
    dis_pdu(22, 5, ID * 2, bytes(8)),
    dis_pdu(23, 6, ID * 2, b"\0\2\0\0", (b"\0\2" + bytes(18) + BEAM * 2) * 2),
    dis_pdu(24, 6, ID, bytes(2), ID, bytes(62)),
    dis_pdu(27, 4, ID, bytes(10), ID, bytes(2)),
    dis_pdu(
        33,
        7,
        ID,
        bytes(2),
        TYPE,
        bytes(96),
        pack(">4H", 1, 2, 1, 2),
        ID * 3,
        bytes(6),
        TYPE,
        *[b"\0\1\0\1" + TYPE + bytes(4)] * 2,
    ),
    dis_pdu(35, 7, ID * 2, bytes(6), ID, bytes(4)),
    dis_pdu(36, 7, ID * 2, bytes(20), TYPE),
    dis_pdu(37, 8, ID, bytes(3), b"\1", TYPE, b"\0\1", bytes(48), TYPE),
    ATTRIBUTE,
]


def rewritten(datagrams, version=None, remap=None, tally=None):
    rewriter = Rewriter(version, remap or Remap(), Tally() if tally is None else tally, expands_updates=True)
    return [payload for _, payload in rewriter.rewrite(Batch.of(datagrams))]


@pytest.mark.parametrize("pdu", EVERY_FIELD, ids=lambda pdu: str(pdu[2]))
def test_a_remap_reaches_every_field_and_no_other_byte_and_can_be_undone(pdu):
    expected = (pdu[:1] + b"\x09" + pdu[2:]).replace(ID[:4], b"bb\0\1").replace(TYPE, entity_type(DIS_T72))
    assert rewritten([pdu], remap=REMAP) == [expected]
    assert rewritten([expected], remap=Remap(REMAP.exercises, REMAP.sites).inverse())[0].count(ID[:4]) == pdu.count(
        ID[:4]
    )


def test_bytes_that_only_look_like_an_id_are_left_alone():
    voice = dis_pdu(26, 4, ident((3, 3, 3)), bytes(14), ID * 20)
    assert rewritten([voice], remap=Remap(sites=REMAP.sites)) == [voice]


def test_a_pdu_cut_anywhere_is_remapped_as_far_as_it_goes():
    cut = [pdu[:size] for pdu in EVERY_FIELD for size in range(1, len(pdu), 7)]
    assert list(map(len, rewritten(cut, remap=REMAP))) == list(map(len, cut))


def test_two_sites_can_be_swapped():
    assert rewritten(
        [entity_state((1, 5, 5)), dis_fire((2, 5, 5), (1, 5, 5), (2, 5, 9))], remap=Remap(sites={1: 2, 2: 1})
    ) == [
        entity_state((2, 5, 5)),
        dis_fire((1, 5, 5), (2, 5, 5), (1, 5, 9)),
    ]


def test_with_nothing_to_change_every_byte_stays():
    datagrams = [*EVERY_FIELD, EVERY_FIELD[4] + bytes(4) + EVERY_FIELD[2], EVERY_FIELD[4] * 2 + b"junk", b"\xff" * 40]
    assert rewritten(datagrams, version=7) == datagrams


@pytest.mark.parametrize("version", [4, 5, 6])
def test_an_older_version_loses_the_status_the_attribute_pdu_and_the_new_parameters(version):
    tally, separation = Tally(), b"\2" + bytes(15)
    coupled = entity_state(parts=[part(4107, 1), separation], status=8) + ATTRIBUTE
    assert rewritten([coupled, entity_state(status=2), ATTRIBUTE], version, tally=tally) == [
        entity_state(parts=[part(4107, 1)], version=version),
        entity_state(version=version),
    ]
    assert tally["dis", "attribute", Outcome.NO_COUNTERPART] == 2


def test_version_7_does_not_take_old_padding_for_a_status_and_aligns_its_bundles():
    old, new = (dis_pdu(4, 1, bytes(48), version=version, status=status) for version, status in ((6, 0xFF), (7, 0)))
    assert rewritten([old + old, entity_state(version=5, status=0xFF)], 7) == [new + bytes(4) + new, entity_state()]


def test_version_5_gets_the_older_counterparts_of_newer_types():
    motion = pack(">3f3d3fI", 1, 2, 3, 4, 5, 6, 0.5, 0.25, 0, 32)
    update = dis_pdu(67, 1, ident((2, 1, 1)), b"\0\1", motion, part(4429, 1), seconds=9)
    elastic, removal = dis_pdu(66, 1, ID * 3, bytes(70)), dis_pdu(52, 10, ID * 2, b"\1\0\0\0", pack(">I", 5))
    assert rewritten([entity_state(), update, elastic, removal], 5)[1:] == [
        entity_state(
            velocity=(1, 2, 3),
            location=(4, 5, 6),
            euler=(0.5, 0.25, 0),
            bits=32,
            parts=[part(4107, 0), part(4429, 1)],
            seconds=9,
            version=5,
        ),
        dis_pdu(4, 1, ID * 3, b"\1", bytes(29), version=5),
        dis_pdu(12, 5, ID * 2, pack(">I", 5), version=5),
    ]


def test_a_simnet_remap_reaches_the_envelope_the_ids_and_the_object_types():
    def hit(site):
        return frames.request(frames.impact((site, 1, 1), target=(site, 2, 1)), (site, 1), (site, 2), 5)

    def remapped(data, remap):
        return remap.simnet(association.decode(data), TypeTable()).encode()

    assert remapped(hit(0x5151), Remap(sites=REMAP.sites)) == hit(0x6262)
    expected = frames.datagram(b"\3\5\x09" + frames.appearance(guises=(frames.T72, frames.T72))[3:], group=9)
    assert remapped(frames.datagram(frames.appearance()), REMAP) == expected


def test_a_bundle_that_outgrows_its_datagram_goes_on_in_another():
    joints = [pdus.joint(0, 4096 + kind) for kind in range(255)]
    updates = pdus.bundle(*(pdus.state_update(1, second, (1, 2, 3)) for second in range(20)))
    made = rewritten([pdus.tank(1, records=joints), updates, pdus.fire(1)], version=5)
    assert [[len(pdu) for pdu in pdus.split(each)] for each in made] == [[4224], [4224] * 15, [4224] * 5, [96]]
