"""The logs of other programs, written here as their formats are described."""

import base64
import struct

import pytest

from gateway.wire.capture import read_datagrams
from gateway.wire.capture.loggers import MAX_LINE_CHARACTERS
from tests.support import pdus

SENT = [(n * 250_000_000, pdus.tank(1, n / 4, speed_mps=5)) for n in range(8)]


def signed(data):
    return str(list(struct.unpack(f"{len(data)}b", data)))


def dislog(encode):
    lines = [f"{encode(time_ns.to_bytes(8))},{encode(payload)}" for time_ns, payload in SENT]
    return "\n".join(["# Start", *lines, ""]).encode()


LOGS = {
    "opendis7 text": dislog(signed),
    "opendis7 base64": dislog(lambda data: base64.b64encode(data).decode()),
    "KDIS": "".join(f"{time_ns // 10**9}\n{payload.hex(' ')} \n" for time_ns, payload in SENT).encode(),
    "Disco": b"".join(struct.pack(">QH", time_ns // 10**6, len(payload)) + payload for time_ns, payload in SENT),
}


def read(tmp_path, content):
    (tmp_path / "log").write_bytes(content)
    warnings = []
    return [(each.time_ns, each.payload) for each in read_datagrams(tmp_path / "log", warn=warnings.append)], warnings


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_gives_its_datagrams_and_their_times(tmp_path, kind):
    datagrams, warnings = read(tmp_path, LOGS[kind])
    assert [payload for _, payload in datagrams] == [payload for _, payload in SENT] and not warnings
    assert [time_ns for time_ns, _ in datagrams] == pytest.approx([time_ns for time_ns, _ in SENT], abs=1e6)


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_that_is_cut_off_gives_what_is_whole_and_a_warning(tmp_path, kind):
    for lacking in range(4, 120, 7):
        datagrams, (warning,) = read(tmp_path, LOGS[kind][:-lacking])
        assert [payload for _, payload in datagrams] == [payload for _, payload in SENT[:-1]] and "cut off" in warning


@pytest.mark.parametrize("kind", list(LOGS)[:3])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_log_that_windows_has_saved_reads_the_same(tmp_path, kind, encoding):
    assert read(tmp_path, LOGS[kind].decode().replace("\n", "\r\n").encode(encoding)) == read(tmp_path, LOGS[kind])


def test_a_line_beyond_the_limit_is_left_out_and_counted(tmp_path):
    log = LOGS["opendis7 base64"]
    datagrams, warnings = read(tmp_path, log + b"A" * (MAX_LINE_CHARACTERS + 10) + b"\n" + log)
    assert len(datagrams) == 2 * len(SENT) and "left out: 2," in warnings[0]
