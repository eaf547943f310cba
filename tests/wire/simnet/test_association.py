import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.base.batch import Batch
from gateway.wire import spans
from gateway.wire.simnet import association, ethernet
from gateway.wire.simnet.association import Apdu, Service
from gateway.wire.simnet.ethernet import Framing
from tests.support import simnet_frames as frames

SOURCE = bytes([2, 0, 0, 0, 0, 1])
TANK = frames.datagram(frames.appearance())
SHORT = frames.datagram(frames.deactivate(), group=9)
HIT = frames.request(frames.impact(), (1, 2), (3, 4), 513)
ACKNOWLEDGEMENT = frames.response(b"", (1, 2), (3, 4), 513)


def test_blocked_apdus_of_each_kind_come_apart_and_encode_as_they_were():
    apdus, rest = association.split(TANK + HIT + ACKNOWLEDGEMENT)
    assert apdus == [
        Apdu(Service.DATAGRAM, 1, 1, (1, 1), frames.appearance()),
        Apdu(Service.REQUEST, 1, 1, (1, 2), frames.impact(), (3, 4), 513),
        Apdu(Service.RESPONSE, 1, 1, (1, 2), b"", (3, 4), 513),
    ]
    assert not rest
    assert [each.encode() for each in apdus] == [TANK, HIT, ACKNOWLEDGEMENT]


def test_both_framings_are_written_as_appendix_e_says():
    assert ethernet.wrap(TANK, SOURCE, Framing.ETHERNET) == frames.ethernet(TANK)
    assert ethernet.wrap(TANK, SOURCE, Framing.SNAP) == frames.snap(TANK)
    assert ethernet.multicast_address(group=9, protocol=2).hex(":") == "03:00:00:00:09:02"


def test_a_short_frame_is_filled_with_a_padding_apdu():
    assert ethernet.wrap(SHORT, SOURCE, Framing.ETHERNET)[14:] == SHORT + bytes([0x24, 2, 9, 1, 0, 1, 0, 1]) + bytes(16)
    assert ethernet.wrap(SHORT, SOURCE, Framing.SNAP)[22:] == SHORT + bytes([0x24, 1, 9, 1, 0, 1, 0, 1]) + bytes(8)


@pytest.mark.parametrize(
    "frame",
    [
        frames.ethernet(SHORT),
        frames.snap(SHORT),
        frames.snap(SHORT) + b"FCS!",
        frames.ethernet(SHORT) + b"FCS!",
        ethernet.wrap(SHORT, SOURCE, Framing.ETHERNET) + b"FCS!",
        frames.ethernet(SHORT)[:12] + b"\x81\0\0\5" + frames.ethernet(SHORT)[12:],
    ],
)
def test_padding_checksums_and_vlan_tags_are_not_taken_for_apdus(frame):
    assert association.split(ethernet.unwrap(frame)) == ([association.decode(SHORT)], b"")


def test_other_frames_are_not_simnet():
    assert ethernet.unwrap(frames.ethernet(TANK).replace(b"\x52\x08", b"\x08\x00", 1)) is None
    assert ethernet.unwrap(frames.snap(TANK).replace(b"\x08\x00\x08", b"\x00\x00\x0c", 1)) is None


def test_blocking_fills_datagrams_and_never_mixes_groups_or_times():
    batch = Batch.of([TANK] * 12 + [SHORT, TANK, TANK], [0] * 14 + [1])
    assert [payload for _, payload in association.block(batch)] == [TANK * 10, TANK * 2, SHORT, TANK, TANK]


PIECES = st.sampled_from([TANK, HIT, ACKNOWLEDGEMENT, SHORT[:11], bytes(6), b"\x24\0" + bytes(6)]) | st.binary(
    max_size=12
)


@settings(max_examples=60)
@given(st.lists(st.lists(PIECES, min_size=1, max_size=4).map(b"".join).filter(len), max_size=4))
def test_a_whole_batch_splits_as_its_datagrams_do_one_by_one(datagrams):
    batch = Batch.of(datagrams)
    found = spans.split_simnet(batch)
    singly = [association.split(each) for each in datagrams]
    assert [association.decode(spans.bytes_of(batch, each)) for each in found[found["whole"]]] == [
        apdu for apdus, _ in singly for apdu in apdus
    ]
    assert [spans.bytes_of(batch, each) for each in found[~found["whole"]]] == [rest for _, rest in singly if rest]


def test_a_datagram_too_long_for_the_length_field_of_802_3_is_framed_by_type():
    assert ethernet.unwrap(ethernet.wrap(TANK * 12, bytes(6), ethernet.Framing.SNAP)) == TANK * 12
