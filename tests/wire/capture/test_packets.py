import random

import pytest

from gateway.base.errors import UserError
from gateway.wire.capture.packets import MAX_PENDING
from tests.wire.capture.samples import START_NS, ethernet, fragments, frame, ipv4, ipv6, payloads, pcap, pdu, read, udp

V4, V6 = ipv4(udp(pdu())), ipv6(udp(pdu()))
LARGE = pdu(size=14_064)
FRAMINGS = {
    "VLAN": (1, ethernet(V4, b"\x81\x00\x00\x05")),
    "QinQ": (1, ethernet(V6, b"\x88\xa8\x00\x05\x81\x00\x00\x06")),
    "padding": (1, ethernet(V4) + bytes(9)),
    "check sequence": (0x24000001, ethernet(V6) + b"\1\2\3\4"),
    "IPv4 options": (1, ethernet(ipv4(udp(pdu()), hl=6, opts=b"\1\1\1\1"))),
    "IPv6 options": (1, ethernet(ipv6(b"\x11\x00\x01\x04\0\0\0\0" + udp(pdu()), protocol=0))),
    "offloaded length": (1, ethernet(V4[:2] + bytes(2) + V4[4:])),
    "cooked": (113, bytes(14) + b"\x08\x00" + V4),
    "cooked VLAN": (113, bytes(14) + b"\x81\x00\x00\x05\x08\x00" + V4),
    "cooked v2": (276, b"\x86\xdd" + bytes(18) + V6),
    "loopback": (0, b"\2\0\0\0" + V4),
    "macOS loopback": (0, b"\x1e\0\0\0" + V6),
    "OpenBSD loopback": (108, b"\0\0\0\2" + V4),
    "raw": (101, V6),
    "raw IPv4": (228, V4),
}


@pytest.mark.parametrize("name", FRAMINGS)
def test_every_framing_gives_the_same_payload(tmp_path, name):
    link_type, data = FRAMINGS[name]
    cut_anywhere = [data[:size] for size in range(100)]
    assert payloads(tmp_path, pcap([*cut_anywhere, data], link_type)) == [pdu()]


def test_ipv6_endpoints_are_named(tmp_path):
    (found,), _ = read(tmp_path, pcap([ethernet(V6)]))
    assert (found.source, found.destination) == (("fd00::1", 40000), ("ff05::7", 3000))


@pytest.mark.parametrize("version", [4, 6])
def test_interleaved_repeated_and_shuffled_fragments_are_joined(tmp_path, version):
    other = pdu(9, 65_507)
    pieces = fragments(udp(LARGE), version, 1) + fragments(udp(other), version, 2)
    random.Random(3).shuffle(pieces)
    found, warnings = read(tmp_path, pcap([pieces[0], *pieces]))
    assert sorted(each.payload for each in found) == [LARGE, other]
    assert not warnings


def test_a_datagram_with_a_missing_fragment_is_reported(tmp_path):
    found, warnings = read(tmp_path, pcap([*fragments(udp(LARGE))[1:], frame(pdu())]))
    assert [each.payload for each in found] == [pdu()]
    assert "fragments are missing: 1." in warnings


def test_an_old_fragment_is_not_joined_to_a_new_datagram_with_its_identifier(tmp_path):
    stale, fresh = fragments(udp(pdu(1, 2000))), fragments(udp(pdu(2, 2000)))
    later_ns = START_NS + 60 * 10**9
    assert payloads(tmp_path, pcap([stale[1], *fresh], times_ns=[START_NS, later_ns, later_ns])) == [pdu(2, 2000)]


def test_unfinished_datagrams_are_not_kept_without_limit(tmp_path):
    first, *rest = fragments(udp(LARGE), identifier=0)
    strays = [fragments(udp(pdu(size=2000)), identifier=1 + each)[0] for each in range(MAX_PENDING)]
    assert payloads(tmp_path, pcap([first, *strays, *rest, frame(pdu())])) == [pdu()]


def test_a_datagram_cut_by_the_snap_length_is_reported_and_not_passed_on(tmp_path):
    found, warnings = read(tmp_path, pcap([frame(pdu(size=40)), frame(pdu())[:96], frame(bytes(200), 53)[:96]]))
    assert [each.payload for each in found] == [pdu(size=40)]
    assert "only their start was captured: 1." in warnings


def test_a_capture_of_headers_only_names_the_remedy(tmp_path):
    with pytest.raises(UserError, match="-s 0"):
        read(tmp_path, pcap([frame(pdu())[:68]]))


def test_an_unknown_link_type_is_named(tmp_path):
    with pytest.raises(UserError, match="link type 127"):
        read(tmp_path, pcap([bytes(80)], link_type=127))
