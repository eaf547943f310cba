"""`longhaul review`."""

import json
import tempfile
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from gateway.base.clock import to_ns
from gateway.cli.asking import JsonOption
from gateway.cli.errors import read_flag, say

if TYPE_CHECKING:
    from gateway.lab.review.reviewer import Review

MOST_ROWS = 30


def review(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Each site's recording.", show_default=False)],
    write: Annotated[Path | None, Option(metavar="FILE", help="Save what every simulator sent, as one pcap.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write the report as one page.")] = None,
    late: Annotated[str, Option(metavar="TIME", help="A shot that takes longer than this is late.")] = "1s",
    as_json: JsonOption = False,
) -> None:
    """Say from the sites' recordings whether the fight was fair."""
    from gateway.base.kernel import explaining_compilation
    from gateway.cli.plan_options import check_outputs
    from gateway.config.units import parse_duration_s
    from gateway.config.values import within
    from gateway.lab.plan.terminal import Progress
    from gateway.lab.review import report
    from gateway.lab.review.reviewer import Review
    from gateway.wire.capture import CaptureWriter

    late_ns = to_ns(read_flag("--late", within(parse_duration_s, "10ms", "60s"), late))
    check_outputs([write, html], [*folders])
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        with Progress() as progress, explaining_compilation(progress.say):
            reviewed = Review(folders, late_ns, spool, progress.show, progress.say)
            with CaptureWriter(write) if write else nullcontext() as writer:
                reviewed.run(writer)
        figures = report.document(reviewed)
        if write:
            say(f"Wrote {reviewed.written:,} datagrams to {write}.")
        if html:
            with html.open("w", encoding="utf-8") as file:
                file.writelines(report.page(reviewed, figures))
        (_print_json if as_json else _print_text)(reviewed, figures)


def _print_json(reviewed: "Review", figures: dict[str, Any]) -> None:
    """A shot at a time, since there may be millions."""
    print(json.dumps(figures)[:-1], end=', "shots": [')
    for number, shot in enumerate(reviewed.shots()):
        print("," * bool(number), json.dumps(shot), sep="\n", end="")
    print("]}")


def _print_text(reviewed: "Review", figures: dict[str, Any]) -> None:
    from gateway.cli.text_table import sections, table
    from gateway.lab.review import report

    def titled(title: str, columns: tuple[str, ...], rows: list[list[str]], count: int) -> list[str]:
        more = [f"And {count - MOST_ROWS:,} more, which --html and --json list."] * (count > MOST_ROWS)
        return [f"{title}:", *table(columns, rows[:MOST_ROWS]), *more] if rows else []

    spoilt = islice((each for each in reviewed.shots() if each["faults"]), MOST_ROWS)
    rows = [[*report.shot_row(each), "; ".join(each["faults"])] for each in spoilt]
    print(
        sections(
            [figures["headline"], *figures["reasons"]],
            ["What this review cannot know:", *figures["unknowns"]] if figures["unknowns"] else [],
            [f"{report.period(figures)}:", *table(report.SITE_COLUMNS, list(map(report.site_row, figures["sites"])))],
            titled("The shots that were spoilt", (*report.SHOT_COLUMNS, "What went wrong"), rows, reviewed.spoilt),
            *(titled(title, *each, len(each[1])) for title, each in report.listings(figures).items()),
        )
    )
