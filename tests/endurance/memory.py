"""What a process holds."""

import os
import re
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

# Tables have a fixed size, and become resident as they are first written. The slowest is that of units' members.
PAGING_IN_MB = 16


def heap_mb(pid: int) -> float:
    """What is resident of the C heap, which holds none of the large tables."""
    sizes_kib = re.findall(r"(?s)\[heap\]\n.*?Rss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text())
    return sum(map(int, sizes_kib)) * 1024 / 1e6


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@dataclass
class Footprint:
    """Samples of one process."""

    residents_mb: list[float] = field(default_factory=list)
    heaps_mb: list[float] = field(default_factory=list)
    files: list[int] = field(default_factory=list)

    def sample(self, pid: int) -> None:
        self.residents_mb.append(resident_mb(pid))
        self.heaps_mb.append(heap_mb(pid))
        self.files.append(len(os.listdir(f"/proc/{pid}/fd")))


def items_held(root: object) -> Counter[str]:
    """The items in all the containers that an engine object leads to, by the class and attribute that hold them."""
    held: Counter[str] = Counter()
    seen, waiting = set(), [("", root)]
    while waiting:
        name, value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, dict | list | set | deque | tuple):
            held[name] += len(value)
            waiting += ((name, each) for each in (value.values() if isinstance(value, dict) else value))
        elif str((kind := type(value)).__module__).startswith("gateway."):
            for attribute in [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]:
                waiting.append((f"{kind.__name__}.{attribute}", getattr(value, attribute, None)))
    return held
