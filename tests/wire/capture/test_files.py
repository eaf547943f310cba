import contextlib
import gzip
import random
import struct
import subprocess
import tracemalloc

import pytest

from gateway.base.errors import UserError
from gateway.wire.capture import read_datagrams
from tests.support import needs
from tests.wire.capture import samples
from tests.wire.capture.samples import START_NS, frame, interface, packet, payloads, pcap, pdu, read, section

PDUS = [pdu(number) for number in range(20)]
FRAMES = [frame(each) for each in PDUS]
PCAPNG = section("<") + interface("<", 1) + b"".join(packet("<", 0, 5, each) for each in FRAMES)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("nano", "fraction_ns"), [(False, 123_456_000), (True, 123_456_789)])
def test_pcap_keeps_exact_times_in_either_byte_order(tmp_path, order, nano, fraction_ns):
    found, warnings = read(tmp_path, pcap(FRAMES[:1], order=order, nano=nano, times_ns=[START_NS + fraction_ns]))
    assert found == [(START_NS + fraction_ns, PDUS[0], ("10.0.0.1", 40000), ("10.0.0.255", 3000))]
    assert not warnings


@pytest.mark.parametrize(
    "options", ["-F pcapng", "-F nsecpcap", "-F modpcap", "-F pcapng -a 2:hello", "-T rawip -C 14"]
)
def test_what_editcap_converts_reads_the_same(tmp_path, options):
    needs.program("editcap")
    original = read(tmp_path, pcap(FRAMES))
    subprocess.run(["editcap", *options.split(), tmp_path / "in.pcap", tmp_path / "out"], check=True)
    assert read(tmp_path, (tmp_path / "out").read_bytes()) == original


def test_each_interface_that_mergecap_joins_keeps_its_link_type_and_clock(tmp_path):
    needs.program("mergecap")
    (tmp_path / "a").write_bytes(pcap(FRAMES[:2], times_ns=[START_NS, START_NS + 2000]))
    (tmp_path / "b").write_bytes(pcap([FRAMES[2][14:]], link_type=101, nano=True, times_ns=[START_NS + 1001]))
    subprocess.run(["mergecap", "-w", "out", "a", "b"], cwd=tmp_path, check=True)
    found, _ = read(tmp_path, (tmp_path / "out").read_bytes())
    assert [(each.time_ns - START_NS, each.payload) for each in found] == [
        (0, PDUS[0]),
        (1001, PDUS[2]),
        (2000, PDUS[1]),
    ]


def test_a_later_section_has_its_own_byte_order_and_interfaces(tmp_path):
    first = section("<") + interface("<", 1, resolution=3) + packet("<", 0, 1500, FRAMES[0])
    second = section(">") + interface(">", 101, resolution=0x8A, offset_s=10) + packet(">", 0, 512, FRAMES[1][14:])
    simple = samples.block(">", 3, struct.pack(">I", len(FRAMES[2]) - 14) + FRAMES[2][14:])
    found, _ = read(tmp_path, first + samples.block("<", 0xBAD, b"unknown") + second + simple)
    assert [(each.time_ns / 1e9, each.payload) for each in found] == [(1.5, PDUS[0]), (10.5, PDUS[1]), (10.5, PDUS[2])]


@pytest.mark.parametrize("data", [pcap(FRAMES), PCAPNG], ids=["pcap", "pcapng"])
class TestEitherFormat:
    def test_gzip_is_known_by_its_content(self, tmp_path, data):
        assert payloads(tmp_path, gzip.compress(data)) == PDUS

    @pytest.mark.parametrize("missing", [1, 100, 195])
    def test_a_cut_off_last_packet_is_left_out_with_a_warning(self, tmp_path, data, missing):
        found, warnings = read(tmp_path, data[:-missing])
        assert [each.payload for each in found] == PDUS[:-1]
        assert "in.pcap is cut off" in warnings

    def test_a_cut_off_gzip_gives_all_that_is_whole(self, tmp_path, data):
        found, warnings = read(tmp_path, gzip.compress(data, compresslevel=0)[:-100])
        assert [each.payload for each in found] == PDUS[:-1]
        assert warnings.count("is cut off") == 1

    @pytest.mark.parametrize("pack", [bytes, gzip.compress])
    def test_damage_anywhere_is_explained_or_survived(self, tmp_path, data, pack):
        chance, survived = random.Random(1), 0
        for _ in range(300):
            damaged = bytearray(pack(data))
            for _ in range(3):
                damaged[chance.randrange(min(400, len(damaged)))] = chance.choice([0, 255, chance.randrange(256)])
            with contextlib.suppress(UserError):
                times = [each.time_ns for each in read(tmp_path, damaged)[0]]
                assert times == sorted(times)
                survived += 1
        assert survived


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"[site]\n", "not a pcap"),
        (gzip.compress(b"text"), "not a pcap"),
        (pcap([]), "no whole UDP"),
    ],
    ids=["empty", "text", "gzipped text", "no packets"],
)
def test_a_file_without_traffic_is_explained(tmp_path, data, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, data)


def test_a_missing_file_is_named_harmlessly(tmp_path):
    with pytest.raises(UserError, match=r"gone\\x1b.pcap: cannot read the capture: No such file"):
        next(read_datagrams(tmp_path / "gone\x1b.pcap"))


def test_memory_does_not_grow_with_the_file(tmp_path):
    (tmp_path / "big").write_bytes(pcap([frame(pdu(size=1000)), frame(b"other", 9)] * 10_000))
    tracemalloc.start()
    count = sum(1 for _ in read_datagrams(tmp_path / "big", warn=str))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 10_000
    assert peak_bytes < 3_000_000
