"""Records a LAN. Forwarding only copies into memory, and a thread waits for the disk."""

import contextlib
import os
import queue
import re
import threading
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.observe.counters import LanCounters
from gateway.wire.pcap import FILE_HEADER, append_records

# A ring of capture files in a folder. Every call may block, so they are for the recorder's thread.


class Ring(NamedTuple):
    folder: Path
    prefix: str
    file_bytes: int
    files: int


class CaptureFiles:
    """A file holds only whole records. Files are ordered by number, since the clock may step."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._pattern = re.compile(rf"{re.escape(ring.prefix)}-([0-9]{{8,}})-[0-9]{{8}}T[0-9]{{6}}Z\.pcap")
        self._descriptor: int | None = None
        self._size = 0

    def append(self, records: bytes | memoryview) -> None:
        """All of the records, or none and an OSError."""
        is_full = self._size + len(records) > self._ring.file_bytes
        if self._descriptor is None or is_full or os.fstat(self._descriptor).st_nlink == 0:
            self._begin(records)
            return
        try:
            self._write(self._descriptor, records)
        except OSError:
            os.ftruncate(self._descriptor, self._size)
            raise

    def _begin(self, records: bytes | memoryview) -> None:
        """The oldest file goes only once the new one has something in it, so a full disk costs no history."""
        self.close()
        folder, prefix, _, most = self._ring
        folder.mkdir(0o750, parents=True, exist_ok=True)
        older = sorted((int(found[1]), found[0]) for found in map(self._pattern.fullmatch, os.listdir(folder)) if found)
        number = older[-1][0] + 1 if older else 1
        path = folder / f"{prefix}-{number:08d}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.pcap"
        self._descriptor, self._size = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o640), 0
        try:
            self._write(self._descriptor, FILE_HEADER + records)
        except OSError:
            self.close()
            path.unlink()
            raise
        for _, name in older[: max(len(older) + 1 - most, 0)]:
            with contextlib.suppress(OSError):
                (folder / name).unlink()

    def _write(self, descriptor: int, content: bytes | memoryview) -> None:
        done = 0
        while done < len(content):
            done += os.pwrite(descriptor, content[done:], self._size + done)
        self._size += done

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            with contextlib.suppress(OSError):
                os.close(descriptor)


CHUNK_BYTES = 250_000  # more than any record, and a small part of the smallest file
MAX_CHUNKS = 128
CLOSING_S = 2


class Recorder:
    """Raises UserError if the folder cannot be used at the start. Later failures are counted, and outlived."""

    def __init__(self, ring: Ring, counters: LanCounters, journal: Journal, lan_name: str) -> None:
        self.ring, self.counters = ring, counters
        self._journal, self._what = journal, f'LAN "{lan_name}"'
        self._check_folder()
        self._chunk, self._used, self._count = np.empty(CHUNK_BYTES, np.uint8), 0, 0
        self._waiting: queue.SimpleQueue[tuple[memoryview, int] | None] = queue.SimpleQueue()
        self._outcomes: deque[tuple[int, str | None]] = deque()  # datagrams, and why they were not written
        self._thread = threading.Thread(target=self._write, name="recorder", daemon=True)
        self._thread.start()

    def _check_folder(self) -> None:
        folder = self.ring.folder
        try:
            folder.mkdir(0o750, parents=True, exist_ok=True)
            trouble = None if os.access(folder, os.W_OK | os.X_OK) else "it is not writable"
        except OSError as error:
            trouble = error.strerror
        if trouble is not None:
            remedy = "Set `record` to a folder that the gateway's user can write in."
            raise UserError(f"{self._what}: cannot record in {folder}: {trouble}. {remedy}")

    def add(self, batch: Batch, destination: int, sent_from: int | None = None) -> None:
        """Addresses are numbers, as in a span. `sent_from` is for datagrams that we sent."""
        now_ns, first = time.monotonic_ns(), 0
        epoch_ns, sent_ns = time.time_ns() - now_ns, 0 if sent_from is None else now_ns
        while first < len(batch):
            room = self._chunk[self._used :]
            end, size = append_records(
                batch.data, batch.spans, first, epoch_ns, sent_ns, sent_from or 0, destination, room
            )
            self._used, self._count, first = self._used + size, self._count + end - first, end
            if first < len(batch):
                self._hand_over()

    def _hand_over(self) -> None:
        if self._waiting.qsize() < MAX_CHUNKS:
            self._waiting.put((self._chunk[: self._used].data, self._count))
            self._chunk = np.empty(CHUNK_BYTES, np.uint8)
        else:
            self._outcomes.append((self._count, "the disk is slower than the traffic"))
        self._used = self._count = 0

    def _write(self) -> None:
        files = CaptureFiles(self.ring)
        for records, count in iter(self._waiting.get, None):
            try:
                files.append(records)
            except OSError as error:
                self._outcomes.append((count, str(error.strerror)))
            else:
                self._outcomes.append((count, None))
        files.close()

    def refresh(self) -> None:
        """Bring the file and the counters up to date. Call about once a second."""
        if self._count:
            self._hand_over()
        outcomes = [self._outcomes.popleft() for _ in range(len(self._outcomes))]
        troubles = [trouble for _, trouble in outcomes if trouble is not None]
        self.counters.recorded += sum(count for count, trouble in outcomes if trouble is None)
        self.counters.unrecorded += sum(count for count, trouble in outcomes if trouble is not None)
        if troubles and self.counters.recording is not False:
            text = f"{self._what}: cannot record in {self.ring.folder}: {troubles[-1]}. Forwarding goes on."
            self._journal.warn(time.monotonic_ns(), text, f"{self._what} recording")
        elif outcomes and not troubles and self.counters.recording is False:
            self._journal.info(time.monotonic_ns(), f"{self._what} is being recorded again.", f"{self._what} recorded")
        if outcomes:
            self.counters.recording = not troubles

    def close(self) -> None:
        """What is waiting is still written."""
        if self._count:
            self._hand_over()
        self._waiting.put(None)

    def wait_until_written(self) -> None:
        self._thread.join(CLOSING_S)
