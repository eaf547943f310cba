"""Synthetic battles. Each is made once, and kept in a temporary folder until the generator changes."""

import hashlib
import math
import os
import tempfile
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gateway.base.batch import SPAN, Batch
from gateway.base.clock import SECOND
from gateway.lab import traffic
from gateway.lab.traffic.forces import SIMULATOR
from gateway.wire import dis
from gateway.wire.capture import CaptureWriter
from tests.bench.tables import note

WARM_UP_S = 5  # every entity is introduced in the first second
MEASURED_S = 8

FOLDER = Path(tempfile.gettempdir(), f"longhaul-bench-{os.getuid()}")
_APPLICATION_AT = dis.ID_AT + 2


@dataclass(frozen=True)
class Battle:
    entities: int
    datagrams: Batch
    warm_up_s: float = WARM_UP_S
    measured_s: float = MEASURED_S

    @property
    def pdus_a_second(self) -> float:
        return np.count_nonzero(self.datagrams.spans["time_ns"] >= self.warm_up_s * SECOND) / self.measured_s

    def of(self, entities: float) -> "Battle":
        """A smaller battle of the same kind: some of the simulators, evenly spread over the order of battle."""
        data, spans = self.datagrams.data, self.datagrams.spans
        simulators = max(round(entities / SIMULATOR), 1)
        chosen = 1 + np.argsort(np.arange(self.entities // SIMULATOR) * math.sqrt(2) % 1)[:simulators]
        at = spans["start"] + _APPLICATION_AT
        is_kept = np.isin(data[at].astype(int) << 8 | data[at + 1], chosen)
        return Battle(len(chosen) * SIMULATOR, Batch(data, spans[is_kept]))

    def at(self, pdus_a_second: float) -> "Battle":
        return self.of(self.entities * pdus_a_second / self.pdus_a_second)


def theatre(scale: float) -> Battle:
    """Tanks, carriers and trucks, of which most stand still, as in a large exercise."""
    return _battle(round(scale * 100_000), parked=0.6)


def melee(scale: float) -> Battle:
    """Tanks that are all in action, for the most PDUs."""
    return _battle(round(scale * 100_000), mix="tanks", parked=0, action=1)


def capture(entities: int, seconds: float, **options: object) -> Path:
    """What `longhaul generate` writes."""

    def write(path: Path) -> None:
        with CaptureWriter(path) as writer:
            for time_ns, payload in traffic.battle(entities, seconds, **options):
                writer.write(time_ns, payload)

    return _kept(write, "pcap", entities, seconds, options)


def _battle(entities: int, **options: object) -> Battle:
    seconds = WARM_UP_S + MEASURED_S

    def write(path: Path) -> None:
        data, spans = bytearray(), array("q")
        for time_ns, payload in traffic.battle(entities, seconds, **options):
            spans.extend((len(data), len(payload), time_ns, 0))
            data += payload
        with path.open("wb") as file:
            np.savez(file, data=np.frombuffer(data, np.uint8), spans=np.frombuffer(spans, SPAN))

    with np.load(_kept(write, "npz", entities, seconds, options)) as arrays:
        return Battle(entities, Batch(arrays["data"], arrays["spans"]))


def _kept(write: Callable[[Path], None], suffix: str, entities: int, seconds: float, options: dict) -> Path:
    sources = [path.read_bytes() for path in sorted(Path(traffic.__file__).parent.glob("*.py"))]
    digest = hashlib.sha256(repr((sources, options)).encode()).hexdigest()[:12]
    path = FOLDER / f"{entities}-{seconds:g}s-{digest}.{suffix}"
    if not path.exists():
        note(f"Making {seconds:g} s of {entities:,} entities, to be kept in {FOLDER}")
        FOLDER.mkdir(mode=0o700, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}")
        try:
            write(unfinished)
            unfinished.rename(path)
        finally:
            unfinished.unlink(missing_ok=True)
    return path
