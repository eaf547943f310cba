import random

import dpkt
import pytest

from gateway.base.errors import UserError
from gateway.wire.capture.datagrams import LOOK_AHEAD
from gateway.wire.capture.files import MAX_TIME_NS
from tests.wire.capture.samples import START_NS, ethernet, frame, ipv4, payloads, pcap, pdu, read, udp


def office_traffic() -> list[bytes]:
    chance = random.Random(5)
    queries = [bytes(dpkt.dns.DNS(id=0x0701 + each, qd=[dpkt.dns.DNS.Q(name="example.org")])) for each in range(9)]
    return [
        *(frame(query, port) for query in queries for port in (53, 5353)),
        frame(b"\x23" + bytes(47), 123),
        frame(b"M-SEARCH * HTTP/1.1\r\n", 1900),
        *(frame(chance.randbytes(100), 50_000 + each % 3) for each in range(900)),
        ethernet(ipv4(udp(pdu()), protocol=6)),
        b"\xff" * 12 + b"\x08\x06" + bytes(46),
    ]


def without_length(payload: bytes) -> bytes:
    return payload[:8] + bytes(2) + payload[10:]


def test_dis_is_found_on_any_port_among_other_traffic(tmp_path):
    notes = []
    frames = [*office_traffic(), frame(pdu(1), 62040), frame(pdu(2, 100) + bytes(4) + pdu(3), 6993)]
    found, warnings = read(tmp_path, pcap(frames), note=notes.append)
    assert [each.destination[1] for each in found] == [62040, 6993]
    assert "took UDP port 6993, 62040 as DIS" in warnings
    assert "53 (9)" in warnings
    assert notes[0].endswith("reading UDP port 62040.")


def test_everything_on_a_dis_port_comes_through_in_order_even_before_the_first_good_pdu(tmp_path):
    sent = [b"", b"junk", b"\x06\x01\x89\x81" + bytes(20), pdu(), without_length(pdu()), b"\xff" * 30]
    assert payloads(tmp_path, pcap([frame(each, 4000) for each in sent])) == sent


@pytest.mark.parametrize(("port", "count"), [(3000, 1), (4000, 3)])
def test_a_sender_that_never_sets_the_length_is_still_recognised(tmp_path, port, count):
    sent = [without_length(pdu(number)) for number in range(count)]
    assert payloads(tmp_path, pcap([frame(each, port) for each in sent])) == sent


def test_junk_too_long_before_its_port_is_proved_is_reported(tmp_path):
    _, warnings = read(tmp_path, pcap([frame(b"junk", 4000), *[frame(pdu())] * (LOOK_AHEAD + 1), frame(pdu(), 4000)]))
    assert "left out the datagrams to port 4000 (1)" in warnings


def test_a_given_port_is_taken_whatever_it_carries_and_no_other(tmp_path):
    assert payloads(tmp_path, pcap([frame(pdu()), frame(b"private", 9)]), port=9) == [b"private"]


def test_a_capture_without_dis_lists_its_ports(tmp_path):
    with pytest.raises(UserError, match=r"found no DIS.*50000 \(300\).*53 \(9\).*123 \(1\).*--port"):
        read(tmp_path, pcap(office_traffic()))


def test_a_wrong_port_lists_the_right_one(tmp_path):
    with pytest.raises(UserError, match=r"nothing was sent to UDP port 3001.*3000 \(1\)"):
        read(tmp_path, pcap([frame(pdu())]), port=3001)


@pytest.mark.parametrize(
    ("written_ms", "read_ms"),
    [
        ([0, 10, 8, 20], [0, 10, 10, 20]),
        ([0, 10, -3_600_000, -3_599_990], [0, 10, 10, 20]),
        ([0, 10, -START_NS // 10**6, 20, 30], [0, 10, 10, 20, 30]),
    ],
    ids=["disorder", "clock set back", "one stamp of zero"],
)
def test_time_never_runs_backwards_and_keeps_its_pace(tmp_path, written_ms, read_ms):
    times_ns = [START_NS + each * 10**6 for each in written_ms]
    found, warnings = read(tmp_path, pcap([frame(pdu())] * len(times_ns), times_ns=times_ns))
    assert [(each.time_ns - START_NS) // 10**6 for each in found] == read_ms
    assert "steps backwards at 1 of" in warnings


def test_a_clock_that_swings_from_end_to_end_stays_within_what_a_capture_can_hold(tmp_path):
    times_ns = [MAX_TIME_NS - 10**9 * (1 + swing) if is_late else 0 for swing in range(4) for is_late in (True, False)]
    found, _ = read(tmp_path, pcap([frame(pdu())] * len(times_ns), times_ns=times_ns))
    assert len(found) == len(times_ns) and found[-1].time_ns == MAX_TIME_NS - 1
