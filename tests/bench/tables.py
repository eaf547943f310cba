"""What the benchmark prints: Markdown on standard output, and progress on standard error."""

import os
import platform
import re
import sys
import textwrap
from importlib.metadata import version
from pathlib import Path

from gateway.lab.plan import words

Row = dict[str, str]  # the keys are the headings


def note(text: str) -> None:
    print(f"[{text}]", file=sys.stderr, flush=True)


def paragraphs(text: str) -> str:
    return "\n\n".join(
        textwrap.fill(" ".join(each.split()), 120, break_on_hyphens=False) for each in text.split("\n\n")
    )


def table(rows: list[Row]) -> str:
    lines = [" | ".join(rows[0]), *(" | ".join(row.values()) for row in rows)]
    heading, *body = (f"| {line} |" for line in lines)
    return "\n".join([heading, "|" + "---|" * len(rows[0]), *body])


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def microseconds(seconds: float) -> str:
    return f"{words.number(seconds * 1e6)} µs"


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return paragraphs(f"""
        Measured on {words.counted(len(os.sched_getaffinity(0)), "core")} of {model[1] if model else platform.machine()}
        with {memory_gb:.0f} GB, Linux {platform.release().partition("-")[0]}, Python {platform.python_version()},
        numba {version("numba")} and numpy {version("numpy")}. All traffic is synthetic, and each figure is one run
        unless it says otherwise.""")
