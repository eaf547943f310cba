import pytest

from gateway.base import varint


@pytest.mark.parametrize(
    ("value", "spelling"), [(0, "00"), (127, "7f"), (128, "8001"), (300, "ac02"), (16_383, "ff7f"), (16_384, "808001")]
)
def test_a_number_is_spelled_in_groups_of_seven_bits_and_no_part_of_it_will_do(value, spelling):
    packed = bytes.fromhex(spelling)
    assert varint.pack(value) == packed
    assert varint.unpack(b"\xff" + packed + b"\xff", 1) == (value, 1 + len(packed))
    for size in range(len(packed)):
        with pytest.raises(varint.IncompleteError):
            varint.unpack(packed[:size], 0)
