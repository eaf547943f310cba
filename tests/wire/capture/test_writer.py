import subprocess

import pytest

from gateway.base.errors import UserError
from gateway.wire.capture import CaptureWriter, read_datagrams
from tests.support import needs
from tests.wire.capture.samples import START_NS, pdu


def test_tshark_reads_what_was_written_with_good_checksums(tmp_path):
    needs.program("tshark")
    with CaptureWriter(tmp_path / "out") as writer:
        writer.write(START_NS + 1999, pdu(size=65_507), ("10.1.2.3", 5), ("239.1.2.3", 3000))
        writer.write(START_NS + 10**9, b"", ("fd00::1:203", 6), ("ff05::7", 3001))
    fields = ["frame.time_epoch", "ip.src", "ip.dst", "ip.checksum.status", "udp.dstport", "udp.length"]
    command = ["tshark", "-r", tmp_path / "out", "-o", "ip.check_checksum:TRUE", "-Tfields"]
    shown = subprocess.run([*command, *(f"-e{each}" for each in fields)], capture_output=True, text=True, check=True)
    assert [line.split() for line in shown.stdout.splitlines()] == [
        ["1700000000.000001000", "10.1.2.3", "239.1.2.3", "1", "3000", "65515"],
        ["1700000001.000000000", "10.1.2.3", "239.0.0.7", "1", "3001", "8"],
    ]
    assert (tmp_path / "out").read_bytes()[:4] == b"\xd4\xc3\xb2\xa1"


def test_an_interrupted_writer_leaves_a_whole_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), CaptureWriter(tmp_path / "out") as writer:
        for number in range(3000):
            writer.write(number * 1000, pdu(number % 5))
        raise KeyboardInterrupt
    found = list(read_datagrams(tmp_path / "out", warn=pytest.fail))
    assert [(each.time_ns, each.payload) for each in found] == [(at * 1000, pdu(at % 5)) for at in range(3000)]


@pytest.mark.parametrize(("path", "reason"), [("missing/out.pcap", "No such file"), ("/dev/full", "No space left")])
def test_a_file_that_cannot_be_written_is_explained(tmp_path, path, reason):
    with pytest.raises(UserError, match=reason), CaptureWriter(tmp_path / path) as writer:
        writer.write(0, pdu())


def test_a_time_that_pcap_cannot_hold_is_explained(tmp_path):
    with pytest.raises(UserError, match="1970 to 2106"), CaptureWriter(tmp_path / "out") as writer:
        writer.write(2**32 * 10**9, pdu())
