"""Aggregate State and IsGroupOf, against Wireshark and against layouts built by hand."""

import struct
import subprocess

import pytest

from gateway.wire import aggregate
from gateway.wire.capture import CaptureWriter
from tests.support import needs, pdus
from tests.support.aggregates import is_group_of, read_aggregate, unit_report

TANK, SOLDIER = bytes.fromhex("010100de01020100"), bytes.fromhex("030100de01cd0100")
STATE = aggregate.AggregateState(
    *(7, 3, 0x1234, 0xFFFD_0002_0009, 2, 1, b"Opposing land", 1500.0),
    *((0.5, -1.0, 0.0), (6_378_137.0, 40_000.0, -2000.5), (0.0, 4.0, -1.5), {SOLDIER: 30, TANK: 4}, False),
)


def test_a_pdu_has_the_standards_layout():
    body = bytes.fromhex("fffd00020009 02 01 010100de00000000 00000000 01") + b"Opposing land".ljust(31, b"\0")
    body += struct.pack(">6f3d3f", 1500, 1500, 1500, 0.5, -1, 0, 6_378_137, 40_000, -2000.5, 0, 4, -1.5)
    body += bytes.fromhex(f"0000 0000 0000 0002  0004 0000 {TANK.hex()}  001e 0000 {SOLDIER.hex()}  00000000")
    assert aggregate.pack(STATE) == pdus.pdu(33, 7, body, stamp=0x1234, exercise=3)


def test_tshark_reads_the_id_force_centre_and_dimensions(tmp_path):
    with CaptureWriter(tmp_path / "aggregate.pcap") as writer:
        writer.write(0, aggregate.pack(STATE), source=("192.0.2.1", 3000), destination=("192.0.2.255", 3000))
    command = [needs.program("tshark"), "-n", "-r", str(tmp_path / "aggregate.pcap"), "-T", "fields"]
    names = ["aggregate_id_site", "aggregate_id_application", "aggregate_id__aggregate", "force_id"]
    names += [f"aggregate.{vector}_{axis}" for vector in ("center_of_mass", "dimensions") for axis in "xyz"]
    result = subprocess.run(command + [f"-edis.{name}" for name in names], capture_output=True, check=True)
    assert list(map(float, result.stdout.split())) == [65_533, 2, 9, 2, *STATE.centre, 1500, 1500, 1500]


@pytest.mark.parametrize("destroyed", [False, True])
def test_the_largest_group_fits_in_one_pdu_with_everyone_counted(destroyed):
    members = {n.to_bytes(8): 1 for n in range(639)} | {TANK: 500_000}
    pdu = aggregate.pack(STATE._replace(members=members, destroyed=destroyed))
    assert len(pdu) <= 8192
    assert read_aggregate(pdu).count == 500_639


def test_rolls_give_keys_with_the_exercise():
    def key(number: int) -> int:
        return 3 << 48 | 0x1_0001_0000 | number

    report, group = unit_report(9, b"A", [1, 2], [8], exercise=3), is_group_of(9, [1, 2], exercise=3)
    assert aggregate.roll_of(report) == (key(9), b"A", [key(8)], [key(1), key(2)])
    assert aggregate.roll_of(group) == (key(9), b"", [], [key(1), key(2)])


def test_a_roll_that_is_cut_short_is_not_read():
    report = unit_report(9, b"A", [1, 2], [8])
    cuts = [pdus.pdu(33, 7, report[12:size]) for size in range(12, 150)] + [report[:-1], b""]
    cuts += [pdus.pdu(34, 7, is_group_of(9, [1, 2])[12:size]) for size in (20, 40, 42, 79)]
    assert {aggregate.roll_of(cut) for cut in cuts} == {None}
