import struct

import pytest

from gateway.base.clock import SECOND
from gateway.lab.looping import looped, moved_on
from gateway.wire import dis
from gateway.wire.capture import Captured

HALF_HOUR_NS = 1800 * SECOND


def pdu(stamp: int, size: int = 20, length: int | None = None) -> bytes:
    return struct.pack(">4BIH", 7, 1, 22, 5, stamp, size if length is None else length).ljust(size, b"\x01")


def test_passes_follow_one_another_a_second_apart_with_stamps_to_match():
    capture = [Captured((50 + at) * SECOND, pdu(2 + at * 2**32 // 7200 * 2), ("", 0), ("", 0)) for at in (0, 2)]
    played = list(looped([capture] * 3, speed=2))
    assert [time_ns / SECOND for time_ns, _ in played] == [0, 1, 1.5, 2.5, 3, 4]
    assert [dis.stamp_of(each) * 3600 / 2**32 for _, each in played] == pytest.approx([0, 2, 3, 5, 6, 8], abs=1e-3)
    assert [each for _, each in played[:2]] == [each.payload for each in capture]


def test_every_pdu_of_a_bundle_moves_on_round_the_hour_and_keeps_its_absolute_bit():
    bundle = pdu(5) + bytes(4) + pdu(2**31 + 8) + pdu(6, length=0)
    assert moved_on(bundle, HALF_HOUR_NS) == pdu(2**31 + 5) + bytes(4) + pdu(8) + pdu(2**31 + 6, length=0)


@pytest.mark.parametrize("payload", [b"", b"\x07short", b"something that is not DIS", pdu(0)])
def test_what_has_no_stamp_is_left_alone(payload):
    assert moved_on(payload, HALF_HOUR_NS) == payload
