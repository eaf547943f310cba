"""Records a LAN. Forwarding only copies into memory, and a thread waits for the disk."""

import os
import queue
import threading
import time
from collections import deque
from collections.abc import Mapping

import numpy as np

from gateway.base.arrays import Bytes, as_array
from gateway.base.batch import Batch
from gateway.base.clock import MICROSECOND, MILLISECOND, NEVER, SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.host.capture_files import CaptureFiles, Ring, Sorter
from gateway.observe.counters import LanCounters
from gateway.wire.pcap import RECORD, append_records
from gateway.wire.recording import RecorderNote, note_frame

CHUNK_BYTES = 250_000  # more than any record, and a small part of the smallest file
MAX_CHUNKS = 128
CLOSING_S = 2
DISORDER_NS = 150 * MILLISECOND  # longer than a busy LAN goes unread
QUIET_NOTE_NS = 10 * SECOND
CLOCK_STEP_NS = SECOND
SILENT_S = 2.5  # a peer that has missed two keepalives


class Recorder:
    """Raises UserError if the folder cannot be used at the start. Later failures are counted, and outlived."""

    def __init__(self, ring: Ring, counters: LanCounters, journal: Journal, lan_name: str) -> None:
        self.ring, self.counters = ring, counters
        self._journal, self._what = journal, f'LAN "{lan_name}"'
        self._check_folder()
        self._chunk, self._used, self._count = np.empty(CHUNK_BYTES, np.uint8), 0, 0
        self._waiting: queue.SimpleQueue[tuple[Bytes, int] | None] = queue.SimpleQueue()
        self.note: RecorderNote | None = None  # what stays the same from one to the next
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self._silent_s: dict[str, float | None] = {}  # as last noted
        self._unbroken_ns, self._noted_ns, self._added_ns = time.monotonic_ns(), -NEVER, -NEVER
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
        epoch_ns, sent_ns, self._added_ns = self._epoch_ns, 0 if sent_from is None else now_ns, now_ns
        while first < len(batch):
            room = self._chunk[self._used :]
            end, size = append_records(
                batch.data, batch.spans, first, epoch_ns, sent_ns, sent_from or 0, destination, room
            )
            self._used, self._count, first = self._used + size, self._count + end - first, end
            if first < len(batch):
                self._hand_over()

    def _hand_over(self, disorder_ns: int = DISORDER_NS) -> None:
        now_ns = time.monotonic_ns()
        if self._waiting.qsize() < MAX_CHUNKS:
            until_us = (self._epoch_ns + now_ns - disorder_ns) // MICROSECOND
            self._waiting.put((self._chunk[: self._used], until_us))
            self._chunk = np.empty(CHUNK_BYTES, np.uint8)
        else:
            self._outcomes.append((self._count, "the disk is slower than the traffic"))
            self._unbroken_ns = now_ns
        self._used = self._count = 0

    def _add_note(self, now_ns: int, silent_s: dict[str, float | None], step_s: float = 0.0) -> None:
        if self.note is None:
            return
        frame = note_frame(
            self.note._replace(
                unbroken_s=round((now_ns - self._unbroken_ns) / SECOND, 3), silent_s=silent_s, step_s=step_s
            )
        )
        record = (
            RECORD.pack(*divmod((self._epoch_ns + now_ns) // MICROSECOND, 1_000_000), len(frame), len(frame)) + frame
        )
        if self._used + len(record) > CHUNK_BYTES:
            self._hand_over()
        self._chunk[self._used : self._used + len(record)] = as_array(record)
        self._used, self._noted_ns, self._silent_s = self._used + len(record), now_ns, silent_s

    def _write(self) -> None:
        files, sorter = CaptureFiles(self.ring), Sorter()
        for records, until_us in iter(self._waiting.get, None):
            ready, count = sorter.take(records, until_us)
            if not len(ready):
                continue
            try:
                files.append(ready.data)
            except OSError as error:
                self._outcomes.append((count, str(error.strerror)))
                self._unbroken_ns = time.monotonic_ns() + (self._waiting.qsize() + 1) * SECOND
            else:
                self._outcomes.append((count, None))
        files.close()

    def refresh(self, silences_s: Mapping[str, float | None]) -> None:
        """Bring the file and the counters up to date. Call about once a second, with what `Site.silences_s` says."""
        now_ns = time.monotonic_ns()
        if (epoch_ns := time.time_ns() - now_ns) > self._epoch_ns + CLOCK_STEP_NS:  # a step back is not followed
            step_s, self._epoch_ns = (epoch_ns - self._epoch_ns) / SECOND, epoch_ns
            self._add_note(now_ns, self._aged(now_ns), step_s)
        silent_s = {
            name: each and round(each, 1) for name, each in silences_s.items() if each is None or each > SILENT_S
        }
        if (
            self._added_ns > self._noted_ns
            or now_ns - self._noted_ns >= QUIET_NOTE_NS
            or silent_s.keys() != self._silent_s.keys()
        ):
            self._add_note(now_ns, silent_s)
        if self._used or now_ns - max(self._noted_ns, self._added_ns) < 2 * SECOND:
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
        if self._noted_ns > -NEVER:
            self._add_note(now_ns := time.monotonic_ns(), self._aged(now_ns))
        self._hand_over(-SECOND)
        self._waiting.put(None)

    def _aged(self, now_ns: int) -> dict[str, float | None]:
        return {name: each and each + (now_ns - self._noted_ns) / SECOND for name, each in self._silent_s.items()}

    def wait_until_written(self) -> None:
        self._thread.join(CLOSING_S)
