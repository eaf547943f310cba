"""Captures for `plan`, and its answer."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gateway.base.clock import SECOND
from gateway.wire.capture import CaptureWriter, read_datagrams
from tests.cli.in_process import succeeds
from tests.lab.drives import Datagrams, drive, message

EPOCH_NS = 1_700_000_000 * SECOND
SHOTS = [(number * SECOND // 4, message(2, number)) for number in range(32)]
SKIRMISH = drive(range(1, 6), 8) + SHOTS


def saved(path: Path, datagrams: Iterable[tuple[int, bytes]], port: int = 3000) -> Path:
    with CaptureWriter(path) as writer:
        for time_ns, payload in sorted(datagrams, key=lambda each: each[0]):
            writer.write(EPOCH_NS + time_ns, payload, destination=("192.0.2.255", port))
    return path


def loaded(path: Path) -> Datagrams:
    return [(each.time_ns - EPOCH_NS, each.payload) for each in read_datagrams(path)]


def planned(capture: Path, options: str = "--rate 256kbit") -> dict[str, Any]:
    return json.loads(succeeds(f"plan {capture} --json {options}"))
