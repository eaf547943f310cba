"""`longhaul doctor`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from gateway.base.journal import printable
from gateway.cli.errors import UNWELL, in_range

LEAST_SECONDS, MOST_SECONDS = 0.1, 600


def doctor(
    path: Annotated[Path, typer.Argument(metavar="CONFIG", help="The site's .toml file.", readable=False)],
    seconds: Annotated[float, typer.Option(metavar="N", help="How long to listen for simulators.")] = 6,
) -> None:
    """Check this host, its LANs and its peers, before an exercise or during one.

    It does not disturb a running gateway. The exit status is 3 if it finds a fault.
    """
    in_range("--seconds", seconds, LEAST_SECONDS, MOST_SECONDS)

    from gateway.cli.checks.diagnosis import Grade
    from gateway.cli.checks.examination import examine
    from gateway.cli.site_files import open_site
    from gateway.config.load import ConfigFile
    from gateway.lab.plan.words import counted

    grades: Counter[Grade] = Counter()
    for title, diagnoses in examine(path, *open_site(ConfigFile.read(path)), seconds):
        print(title, flush=True)
        for grade, text in diagnoses:
            grades[grade] += 1
            print(f"  {grade:<8} {printable(text)}", flush=True)
        print()
    print(f"Found {counted(grades[Grade.FAULT], 'fault')} and {counted(grades[Grade.WARNING], 'warning')}.")
    raise typer.Exit(UNWELL if grades[Grade.FAULT] else 0)
