"""The entry point of `longhaul`, and of `python -m gateway` where that script is not on the PATH."""

import sys

from gateway.base.collector import collecting_seldom

INTERRUPTED = 130


def main() -> None:
    try:
        with collecting_seldom():
            from gateway.cli import main as command  # here, so that Ctrl-C is quiet even while modules load

            command.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
