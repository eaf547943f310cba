"""The `longhaul` command: its verbs, and the one place where a failure becomes a message and an exit status."""

import contextlib
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from gateway.base.errors import UserError
from gateway.base.journal import printable
from gateway.cli import errors
from gateway.cli.check import check
from gateway.cli.compile import compile
from gateway.cli.console import console
from gateway.cli.demo import demo
from gateway.cli.doctor import doctor
from gateway.cli.dump import dump
from gateway.cli.explain import explain
from gateway.cli.focus import focus
from gateway.cli.generate import generate
from gateway.cli.handover import demote, promote
from gateway.cli.init import init
from gateway.cli.keygen import keygen
from gateway.cli.plan import plan
from gateway.cli.record import record
from gateway.cli.reload import reload
from gateway.cli.replay import replay
from gateway.cli.review import review
from gateway.cli.run import run
from gateway.cli.shots import shots
from gateway.cli.status import status
from gateway.cli.top import top
from gateway.cli.translate import translate

BROKEN_PIPE = 1  # as typer and rich exit when they notice it first

# Without markup, "[[peer]]" in a help text or a file name stays as it is.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

app.command()(init)
app.command()(keygen)
app.command()(check)
app.command()(doctor)
app.command()(compile)
app.command()(run)
app.command()(status)
app.command()(explain)
app.command()(shots)
app.command()(top)
app.command()(console)
app.command()(reload)
app.command()(focus)
app.command()(promote)
app.command()(demote)
app.command()(plan)
app.command()(review)
app.command()(record)
app.command()(replay)
app.command()(generate)
app.command()(demo)
app.command()(translate)
app.command()(dump)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"longhaul {version('longhaul-gateway')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def longhaul(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Join distributed simulation LANs over thin, lossy WAN links.

    New here? Watch `longhaul demo`, then set up a site with `longhaul init`.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the locale lacks. ASCII only ever means that no locale was chosen.
        sys.stdout.reconfigure(encoding="utf-8" if sys.stdout.encoding == "ascii" else None, errors="backslashreplace")
    try:
        try:
            app(prog_name="longhaul")
        finally:
            _flush()
    except UserError as error:
        _fail(str(error))
    except BrokenPipeError:
        sys.exit(BROKEN_PIPE)
    except OSError as error:
        _fail(errors.explain(error))


def _fail(message: str) -> NoReturn:
    with contextlib.suppress(OSError):
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(errors.MISTAKE)


def _flush() -> None:
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits, and would complain again
        error.filename = "standard output"
        raise
