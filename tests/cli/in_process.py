"""Run `longhaul` through its real entry point, without the cost of a new interpreter."""

import contextlib
import io
import shlex
import sys
from typing import NamedTuple
from unittest import mock

from gateway.__main__ import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


def longhaul(arguments: str) -> Result:
    out, err, status = io.StringIO(), io.StringIO(), 0
    argv = mock.patch.object(sys, "argv", ["longhaul", *shlex.split(arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Result(status, out.getvalue(), err.getvalue())


def succeeds(arguments: str) -> str:
    result = longhaul(arguments)
    assert result.status == 0, result.err
    return result.out


def refuses(arguments: str) -> str:
    """The message, which is one line on standard error and comes with exit status 2."""
    result = longhaul(arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1), result
    return result.err
