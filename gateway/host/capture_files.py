"""A ring of capture files in a folder. Every call may block, so they are for the recorder's thread."""

import contextlib
import os
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes
from gateway.wire.pcap import ETHERNET_BYTES, FILE_HEADER, RECORD_BYTES, gather_records, index_records
from gateway.wire.recording import FILE_NAME, NOTE_ETHERTYPE

MAX_HELD_BYTES = 750_000  # with a chunk, no more than the smallest file


class Ring(NamedTuple):
    folder: Path
    prefix: str
    file_bytes: int
    files: int


class CaptureFiles:
    """A file holds only whole records. Files are ordered by number, since the clock may step."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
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
        names = map(FILE_NAME.fullmatch, os.listdir(folder))
        older = sorted(
            (int(found["number"]), found[0]) for found in names if found and found["ring"] == prefix and not found[3]
        )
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


class Sorter:
    """Puts records in order of time. A datagram that came in may be read, and recorded, after a later one went out."""

    def __init__(self) -> None:
        self._held: Bytes = np.zeros(0, np.uint8)
        self._latest_us = 0

    def take(self, records: Bytes, until_us: int) -> tuple[Bytes, int]:
        """Returns those that are older than that, and how many are datagrams. The rest are held for the next call."""
        records = np.concatenate([self._held, records])
        starts, times_us = np.empty((2, len(records) // (RECORD_BYTES + ETHERNET_BYTES) + 1), np.int64)
        order = np.argsort(times_us[: index_records(records, starts, times_us)], kind="stable")
        times_us = np.maximum(times_us[order], self._latest_us)  # one that came too late must not step back
        out, count = np.empty_like(records), int(np.searchsorted(times_us, until_us))
        gather_records(records, starts, order, times_us, out)
        size = int((starts[order[:count] + 1] - starts[order[:count]]).sum())
        if len(out) - size > MAX_HELD_BYTES:
            size, count = len(out), len(order)
        self._held, self._latest_us = out[size:], int(times_us[count - 1]) if count else self._latest_us
        kinds_at = starts[order[:count]] + RECORD_BYTES + ETHERNET_BYTES - 2
        return out[:size], int((records[kinds_at] != NOTE_ETHERTYPE[0]).sum())
