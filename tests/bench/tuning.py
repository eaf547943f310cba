"""Measures the scheduler's tuned numbers: `python -m tests.bench.tuning [NAME...]`.

Each is halved and then doubled, with the others as they stand. The traffic is 40 s of `generate`'s ground battle, on
56 kbit/s with 50 ms of delay. The figures are the mean error of moving entities, and the time within which
99% of events arrive. They are in simulated time, so they are the same on any machine.
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from gateway.replica import outbound, overload
from gateway.replica.state import sender
from tests.cli.in_process import succeeds

ENTITIES = 1000, 2000  # a line that is just full, and one that is overloaded
NUMBERS = {
    outbound: "BUNDLE_NS HEADERS_A_BUNDLE EVENT_PACKETS",
    overload: "RISE FALL BACKLOG_UNIT_S RATE_DISTORTION_UNIT",
    sender: "SWEEP_NS",
}


def figures(captures: list[Path]) -> str:
    plans = [json.loads(succeeds(f"plan {each} --rate 56kbit --delay 50ms --json")) for each in captures]
    errors_cm = [100 * plan["picture"]["moving_error_m"]["mean"] for plan in plans]
    events_ms = [1000 * plan["events"]["latency_s"]["p99"] for plan in plans]
    return ", ".join(f"{cm:.1f} cm {ms:.0f} ms" for cm, ms in zip(errors_cm, events_ms, strict=True))


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        captures = [Path(folder, f"{count}.pcap") for count in ENTITIES]
        for capture, count in zip(captures, ENTITIES, strict=True):
            succeeds(f"generate {capture} --entities {count} --seconds 40")
        print(f"as tuned: {figures(captures)}", flush=True)
        for module, listed in NUMBERS.items():
            for name in (each for each in listed.split() if each in names or not names):
                value = getattr(module, name)
                for word, factor in ("halved", 0.5), ("doubled", 2):
                    with patch.object(module, name, type(value)(value * factor)):
                        print(f"{name} {word}: {figures(captures)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
