"""Golden packets. They are those of docs/link-protocol.md, and every later release must read them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.link import layout
from gateway.link.layout import FAR_SPAN, NEAR_SPAN, Ack, Hello, MalformedPacket, NoCommonVersion, read_hello
from gateway.link.packet_builder import PacketBuilder
from gateway.link.streams import NEAR_BYTES, WINDOW_BYTES, Inflow, Outflow, RangeSet

HELLO = "80 0202 03 1122334455667788 0000000000000000 00000000 00000000075bcd15 0000dac0 0002 6869 000000000000"
BARE = "10 0102 5bcd15 0207 03 0c"
DATA = "50 0103 5bcd20 0209 8201 05 01 08 c0 05 0000 616263 02 ffee"
WIDE = "48 0000000000000001 00000000075bcd15"


@pytest.mark.parametrize("golden", [HELLO, BARE, DATA, WIDE])
def test_the_protocol_document_shows_the_golden_packets(golden):
    assert golden in (Path(__file__).parents[2] / "docs" / "link-protocol.md").read_text()


def test_the_golden_hello():
    hello = Hello(0x1122334455667788, 0, 0, True, 123_456_789, 56_000, b"hi")
    assert hello.encode() == bytes.fromhex(HELLO)
    assert read_hello(bytes.fromhex(HELLO)) == hello


@pytest.mark.parametrize(("version", "behind"), [(1, "the peer"), (3, "this site")])
def test_a_hello_of_another_version_need_have_nothing_else_in_common(version, behind):
    with pytest.raises(NoCommonVersion, match=f"version {version}.*version 2. Upgrade Longhaul at {behind}"):
        read_hello(bytes([0x80, version, version]))


def test_the_golden_bare_packet():
    packet = bytes.fromhex(BARE)
    assert layout.header(layout.HAS_ACK, 0x30102, 123_456_789) + layout.ack_bytes(519, 3, [514, 520]) == packet
    assert layout.read_header(packet, 0x30100, 123_450_000) == (0x30102, 123_456_789, 6)
    assert layout.read_ack(packet, 6, last_sent=525) == (Ack(519, 3, [514, 520]), 10)


def test_the_golden_data_packet():
    outflow = Outflow()
    outflow.write(b"abc")
    builder = PacketBuilder("far", 259, 123_456_800, [outflow], 100, 100)
    builder.add_stream(0, 50)
    builder.add_frame(2, b"\xff\xee")
    head = layout.header(layout.HAS_ACK | layout.WANTS_ACK, 259, builder.tick)
    packet = bytes.fromhex(DATA)
    assert head + layout.ack_bytes(521, 130, [515, 519, 520, 522]) + builder.items() == packet
    assert layout.read_ack(packet, 6, last_sent=521) == (Ack(521, 130, [515, 519, 520, 522]), 13)
    assert layout.read_items(packet, 13) == [(0, NEAR_SPAN, 0, b"abc"), (2, 0, 0, b"\xff\xee")]


def test_the_golden_wide_header():
    assert layout.header(layout.WIDE | layout.WANTS_ACK, 1, 123_456_789) == bytes.fromhex(WIDE)
    assert layout.read_header(bytes.fromhex(WIDE), 0, 0) == (1, 123_456_789, 17)


@given(st.integers(40_000, 2**40), st.integers(-60, 32_000), st.integers(2**23, 2**44), st.integers(-(2**22), 2**22))
def test_short_headers_unwrap_across_any_boundary(newest, ahead, tick, later):
    header = layout.header(0, newest + ahead, tick + later)
    assert layout.read_header(header, newest, tick) == (newest + ahead, tick + later, 6)


@given(st.integers(0, 2**45), st.integers(-NEAR_BYTES - 64 * 8192, NEAR_BYTES + 8192), st.booleans())
def test_offsets_unwrap_across_any_boundary(delivered, ahead, near):
    inflow, offset = Inflow(), max(0, delivered + ahead)
    inflow.delivered = delivered
    first, rest = layout.chunk_head(3, offset, near)
    [(stream, span, low_bits, _)] = layout.read_items(bytes([first]) + rest + b"x", 0)
    assert (stream, inflow.locate(low_bits, span, 1)) == (3, offset)


def test_a_chunk_beyond_the_window_is_malformed():
    with pytest.raises(MalformedPacket):
        Inflow().locate(WINDOW_BYTES, FAR_SPAN, 1)


def test_what_is_held_beyond_a_hole_is_bounded():
    inflow = Inflow()
    results = [inflow.take(1, bytes(8000)) for _ in range(1100)]
    assert results[-1] is None
    assert inflow.held_bytes <= 2 * WINDOW_BYTES
    assert len(inflow.take(0, b"x")) == 8001


@given(st.lists(st.integers(0, 400), min_size=1, max_size=6))
def test_a_draft_filled_to_its_limit_fits_exactly(sizes):
    builder = PacketBuilder("far", 1, 1, [], 300, 3000)
    for size in sizes:
        builder.add_frame(0, bytes(size))
    builder.add_frame(7, bytes(builder.limit))
    assert len(builder.items()) == 3000
    assert [len(item[3]) for item in layout.read_items(builder.items(), 0)][:-1] == sizes
    with pytest.raises(ValueError, match="limit"):
        builder.add_frame(0, b"x")


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30), st.integers(1, 8))), st.integers(0, 30), st.integers(1, 9))
def test_ranges_behave_as_a_set(changes, start, length):
    ranges, model = RangeSet(), set()
    for adds, first, count in changes:
        (ranges.add if adds else ranges.remove)(first, first + count)
        model = (model.union if adds else model.difference)(range(first, first + count))
    assert ranges.edges == sorted(set(ranges.edges))
    assert {each for run in zip(ranges.edges[::2], ranges.edges[1::2], strict=True) for each in range(*run)} == model
    assert ranges.total() == len(model)
    missing = [each for gap in ranges.gaps(start, start + length) for each in range(*gap)]
    assert missing == [each for each in range(start, start + length) if each not in model]
