"""Capture files, through the two readers, `dump`, `translate` and the writer.

A step is a piece of the file, or a frame that is then given a sound record, so that damage reaches the inner layers.
"""

import contextlib
import gzip
import struct
import tempfile
from functools import cache
from pathlib import Path

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.errors import UserError
from gateway.wire import formats
from gateway.wire.capture import CaptureWriter, loggers, read_datagrams, read_frames
from gateway.wire.simnet.ethernet import Framing
from tests.fuzz import offline
from tests.fuzz.steps import pack, step
from tests.support import draft_pdus, pdus, simnet_frames
from tests.wire.capture import samples
from tests.wire.test_loggers import LOGS

PIECE, RECORD, BLOCK = range(3)


def _files():
    state, appearance = pdus.tank(1), simnet_frames.datagram(simnet_frames.appearance())
    udp, large = samples.udp(state), samples.udp(samples.pdu(size=400))
    on_ethernet = [
        [samples.frame(state), samples.frame(pdus.fire(1), 3001), samples.frame(b"\5" * 20, 53), samples.frame(b"")],
        [
            samples.ethernet(samples.ipv6(udp), b"\x81\0\0\5"),
            samples.ethernet(samples.ipv6(b"\x11" + bytes(7) + udp, 0)),
        ],
        samples.fragments(large, 4, size=160),
        samples.fragments(large, 6, size=160),
        [simnet_frames.ethernet(appearance), simnet_frames.snap(appearance), samples.frame(appearance)],
        [samples.frame(draft_pdus.state()), samples.frame(state)[:60]],
    ]
    prefixes = {0: bytes(4), 101: b"", 113: bytes(14) + b"\x08\0", 276: b"\x08\0" + bytes(18)}
    cases = [(1, frames) for frames in on_ethernet]
    cases += [(link, [prefix + samples.ipv4(udp)] * 2) for link, prefix in prefixes.items()]
    for number, (link, frames) in enumerate(cases):
        yield pack(number, [step(samples.pcap([], link)), *(step(frame, RECORD) for frame in frames)])
        head = [step(samples.section("<")), step(samples.interface("<", link, 9))]
        yield pack(number + 10, [*head, *(step(frame, BLOCK) for frame in frames)])
    frame = samples.frame(state)
    yield pack(0, [step(samples.pcap([frame] * 3, 1, ">", True, [9 * 10**9, 10**9, 9 * 10**9]))])
    yield pack(0, [step(gzip.compress(samples.pcap([frame] * 2), mtime=0))])
    for log in LOGS.values():
        yield pack(0, [step(line) for line in log.splitlines(keepends=True)[:40]])
    for order in "<>":
        simple = samples.block(order, 3, struct.pack(order + "I", len(frame)) + frame)
        blocks = (
            samples.section(order),
            samples.interface(order, 1, 0x8A, 5),
            samples.packet(order, 0, 9, frame),
            simple,
        )
        yield pack(2, list(map(step, blocks)))


@cache
def seeds():
    return list(_files())


def mended(piece):
    """A pcapng block gets lengths that agree, and a plain frame those of its IP and UDP headers."""
    data = piece.data
    if piece.way % 3 == PIECE and len(data) >= 12 and data[:4] in (b"\1\0\0\0", b"\3\0\0\0", b"\6\0\0\0"):
        data = samples.block("<", data[0], data[8:-4])
    elif data[12:15] == b"\x08\0\x45" and len(data) >= 42 and not any(data[20:22]):
        data = data[:16] + (len(data) - 14).to_bytes(2) + data[18:38] + (len(data) - 34).to_bytes(2) + data[40:]
    return piece._replace(data=data)


def check(setup, steps):
    content, port = _joined(steps), 3000 if setup & 0x80 else None
    with tempfile.TemporaryDirectory() as name:
        path, other = Path(name, "in"), Path(name, "other")
        path.write_bytes(content)
        frames = _frames(path)
        other.write_bytes(start := content[: len(content) * (setup % 7 + 1) // 8])
        is_mixed = len({_logger_of(start), _logger_of(content)} - {None}) > 1  # it has two loggers' lines
        assert (first := _frames(other)) == frames[: len(first)] or is_mixed, "a file that is cut off reads differently"
        if not content.startswith(b"\x1f\x8b"):
            other.write_bytes(gzip.compress(content, 1))
            assert _frames(other) == frames, "a gzipped file reads differently"
        _check_datagrams(path, other, port)
        _check_packets(path, other, port, setup)


def _logger_of(content):
    reader = loggers.reader_for(content[: loggers.SNIFFED_BYTES])
    return reader and reader.__code__


def _joined(steps):
    pieces, time_ns = [], samples.START_NS
    for each in steps:
        record = samples.pcap([each.data], times_ns=[time_ns])[24:]
        pieces.append((each.data, record, samples.packet("<", 0, time_ns, each.data))[each.way % 3])
        time_ns += round(each.wait_s * 1e9) * (1, -1, 10**6)[each.way // 3 % 3]
    return b"".join(pieces)


def _tell(text):
    assert text.isprintable(), text


def _all(items):
    """Those before an error that the user can mend."""
    taken = []
    with contextlib.suppress(UserError):
        taken.extend(items)
    return taken


def _frames(path):
    return _all(read_frames(path, _tell))


def _assert_steady(packets):
    assert [each.time_ns for each in packets] == sorted(each.time_ns for each in packets), "time runs backwards"
    assert all(each.time_ns >= 0 and len(each.payload) <= MAX_DATAGRAM_BYTES for each in packets)


def _check_datagrams(path, copy, port):
    datagrams = _all(read_datagrams(path, port, _tell, _tell))
    _assert_steady(datagrams)
    with contextlib.suppress(UserError), CaptureWriter(copy) as writer:
        for datagram in datagrams:
            writer.write(*datagram)
        writer.flush()
        assert [frame[42:] for _, _, frame in _frames(copy)] == [each.payload for each in datagrams]


def _check_packets(path, output, port, setup):
    _all(formats.read_simnet(path, port, _tell))
    with contextlib.suppress(UserError):
        formats.holds_simnet(path, port)
    packets = _all(formats.read_packets(path, port, _tell))
    _assert_steady(packets)
    offline.dump(packets)
    with contextlib.suppress(UserError), CaptureWriter(output) as writer:
        for packet in offline.translate(packets, setup):
            formats.write_packet(writer, packet, list(Framing)[setup // 6 % 3])
