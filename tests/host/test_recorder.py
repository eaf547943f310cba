import errno
import os
import threading
import time

import dpkt
import numpy as np
import pytest

from gateway.base.arrays import as_array
from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.host import recorder as recorder_module
from gateway.host.capture_files import MAX_HELD_BYTES, CaptureFiles, Ring, Sorter
from gateway.host.mmsg import source_number
from gateway.host.recorder import Recorder
from gateway.observe.counters import LanCounters
from gateway.wire.pcap import RECORD
from tests.host.lans import Notes
from tests.support.namespaces import eventually

GROUP, US = source_number("239.1.2.3", 3000), source_number("10.1.0.1", 40_000)


@pytest.fixture
def recorder(tmp_path):
    notes = Notes()
    recorder = Recorder(Ring(tmp_path, "knox-sim", 1_000_000, 3), LanCounters("sim", recording=True), notes, "sim")
    recorder.notes = notes
    yield recorder
    recorder.close()


def record(recorder, payloads):
    counters = recorder.counters
    total = counters.recorded + counters.unrecorded + len(payloads)
    recorder.add(Batch.of(payloads), GROUP, US)
    eventually(lambda: recorder.refresh({}) or counters.recorded + counters.unrecorded == total)


def frames(folder):
    """As dpkt reads them, which shares no code with the recorder."""
    for path in sorted(folder.glob("knox-sim-0*.pcap")):
        with open(path, "rb") as file:
            yield from ((time_s, dpkt.ethernet.Ethernet(frame).ip) for time_s, frame in dpkt.pcap.Reader(file))


def payloads_in(folder):
    return [bytes(packet.udp.data) for _, packet in frames(folder)]


def test_datagrams_of_every_size_are_recorded_with_their_addresses_and_times(recorder, tmp_path):
    record(recorder, payloads := [bytes([size % 251]) * size for size in (0, 1, 144, 65_507)])
    assert payloads_in(tmp_path) == payloads
    for time_s, packet in frames(tmp_path):
        assert (packet.src, packet.dst) == (bytes([10, 1, 0, 1]), bytes([239, 1, 2, 3]))
        assert (packet.udp.sport, packet.udp.dport) == (40_000, 3000) and abs(time_s - time.time()) < 60
        assert dpkt.in_cksum(packet.pack_hdr()) == 0


def test_only_the_newest_files_are_kept_and_no_other_file_is_touched(recorder, tmp_path):
    others = [tmp_path / name for name in ("knox-sim-2-00000001-20300101T000000Z.pcap", "knox-sim-notes.pcap")]
    for other in others:
        other.touch()
    record(recorder, payloads := [number.to_bytes(1000) for number in range(6000)])
    files, kept = list(tmp_path.glob("knox-sim-0*")), payloads_in(tmp_path)
    assert len(files) == 3 and all(file.stat().st_size <= 1_000_000 for file in files)
    assert kept == payloads[-len(kept) :] and all(other.exists() for other in others)


def test_a_full_disk_is_counted_leaves_whole_records_and_is_outlived(recorder, tmp_path, monkeypatch):
    write = os.pwrite

    def filling(descriptor, content, at):
        write(descriptor, content[:7], at)
        raise OSError(errno.ENOSPC, "No space left on device")

    for lost, kept in ((b"in a new file", b"first"), (b"in an open file", b"second")):
        with monkeypatch.context() as full:
            full.setattr(os, "pwrite", filling)
            record(recorder, [lost])
        assert recorder.counters.recording is False
        record(recorder, [kept])
    assert payloads_in(tmp_path) == [b"first", b"second"] and len(list(tmp_path.iterdir())) == 1
    assert (recorder.counters.recording, recorder.counters.unrecorded) == (True, 2)
    assert recorder.notes.said("No space left") and recorder.notes.said("recorded again")


def test_a_disk_that_hangs_costs_bounded_memory_and_no_waiting(recorder, monkeypatch):
    hung, mended = threading.Event(), threading.Event()
    monkeypatch.setattr(CaptureFiles, "append", lambda *_: (hung.set(), mended.wait()))
    monkeypatch.setattr(recorder_module, "MAX_CHUNKS", 2)
    while not hung.wait(0.05):
        recorder.add(Batch.of([b"first"]), GROUP, US)
        recorder.refresh({})
    recorder.add(Batch.of([bytes(60_000)] * 40), GROUP, US)  # four to a chunk
    recorder.refresh({})
    mended.set()
    assert recorder.counters.unrecorded >= 32 and recorder.notes.said("slower than the traffic")


def test_a_file_that_was_deleted_is_begun_again(recorder, tmp_path):
    record(recorder, [b"before"])
    next(tmp_path.iterdir()).unlink()
    record(recorder, [b"after"])
    assert payloads_in(tmp_path) == [b"after"]


def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r'LAN "sim": cannot record in .*Set `record`'):
        Recorder(Ring(tmp_path / "file" / "below", "a", 1, 2), LanCounters("sim"), Notes(), "sim")


def test_what_was_heard_before_something_was_said_is_written_before_it(recorder, tmp_path):
    heard = Batch.of([b"heard"], time.monotonic_ns() - 50_000_000)
    recorder.add(Batch.of([b"said"]), GROUP, US)
    recorder.refresh({})
    recorder.add(heard, GROUP)
    eventually(lambda: recorder.refresh({}) or recorder.counters.recorded == 2)
    assert payloads_in(tmp_path) == [b"heard", b"said"]


def test_records_beyond_those_that_may_wait_to_be_sorted_go_out_at_once():
    sorter, record = Sorter(), as_array(RECORD.pack(1, 0, 1000, 1000) + bytes(1000))
    fitting = MAX_HELD_BYTES // len(record)
    assert sorter.take(np.tile(record, fitting), until_us=0)[1] == 0
    assert sorter.take(record, until_us=0)[1] == fitting + 1
