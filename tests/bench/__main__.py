"""Measures Longhaul on this machine, and prints Markdown tables for docs/performance.md.

It sends only to loopback, and needs socat and GNU time. Leave the machine idle, unless the part is `vehicles`.
"""

import argparse
import compileall
import signal
import sys
import time
import traceback

import gateway
from tests.bench import console, entities, peers, planning, relays, sites, speech, starting, throughput, vehicles
from tests.bench.processes import longhaul
from tests.bench.tables import describe_machine, note, paragraphs, table

ON_THE_HOST = relays, entities, peers, speech, console, starting, planning, throughput
PARTS = {module.__name__.rpartition(".")[2]: module for module in (*ON_THE_HOST, vehicles, sites)}


def _arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{module.__doc__.splitlines()[0]}" for name, module in PARTS.items())
    parser = argparse.ArgumentParser(
        "python -m tests.bench", description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="from the list below (default: all but the last two)")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full load, such as 0.1 for a trial")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(PARTS)}")
    if not 0.01 <= arguments.scale <= 1:
        parser.error("--scale runs from 0.01 to 1")
    return arguments


def main() -> None:
    arguments, failed = _arguments(), []
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the children are stopped
    compileall.compile_dir(gateway.__path__[0], quiet=1)  # as an installation does
    longhaul("compile")
    print(describe_machine(), flush=True)
    for name in arguments.parts or [name for name, module in PARTS.items() if module in ON_THE_HOST]:
        began_s, part = time.monotonic(), PARTS[name]
        try:
            rows = part.measure(arguments.scale)
        except Exception:  # the other parts are still worth having
            traceback.print_exc()
            failed.append(name)
        else:
            print(f"\n### {name.capitalize()}\n\n{paragraphs(part.__doc__)}\n\n{table(rows)}", flush=True)
            note(f"{name} took {time.monotonic() - began_s:.0f} s")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
