"""A ring of capture files in a folder. Every call may block, so they are for the recorder's thread."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import NamedTuple

from gateway.wire.pcap import FILE_HEADER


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
