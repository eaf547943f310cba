"""The options of `longhaul plan` that are lists, or name files."""

import errno
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from gateway.base.errors import UserError
from gateway.cli.errors import Value, read_flag, refuse_overwrite
from gateway.config.load import ConfigFile, load
from gateway.config.model import Config, read_rate
from gateway.config.units import format_rate
from gateway.lab.plan.question import PlanQuestion

MAX_RATES = 12
MAX_FAULTS = 100


def read_each(flag: str, parse: Callable[[str], Value], texts: Iterable[str], most: int) -> tuple[Value, ...]:
    values = tuple(read_flag(flag, parse, each) for text in texts for each in _listed(text))
    if len(values) > most:
        raise UserError(f"{flag} has {len(values)} values. Give at most {most}.")
    return values


def _listed(text: str) -> list[str]:
    """A comma after a unit separates values. One after a digit, as in 1,544kbit, is left for the parser to explain."""
    return [each for each in re.split(r"(?<!\d),", text) if each.strip()] or [text]


def rates(texts: list[str], question: PlanQuestion) -> list[float]:
    configured = [each.rate_bps for each in question.settings.peers] if question.settings else []
    rates_bps = (
        sorted(set(read_each("--rate", read_rate, texts, MAX_RATES))) or sorted(question.path_sets) or configured
    )
    if not rates_bps:
        raise UserError("Nothing says how fast the line is. Add its rate, such as --rate 56kbit.")
    for each in question.bottlenecks:
        if each.rate_bps >= rates_bps[-1]:
            raise UserError(
                f"--bottleneck {format_rate(each.rate_bps)} is not below the rate of {format_rate(rates_bps[-1])}, "
                "so it would change nothing. --rate is what the gateways are told, and --bottleneck what they get."
            )
    for path in question.capture, question.far_capture:
        if len(rates_bps) > 1 and path is not None and (path.is_fifo() or path.is_char_device()):
            raise UserError(f"{path} can be read only once, and each rate reads it anew. Save it to a file first.")
    return rates_bps


def read_settings(path: Path | None, peer_name: str | None) -> Config | None:
    """The config with only the chosen peer and the first LAN."""
    if path is None:
        if peer_name is not None:
            raise UserError("--peer chooses among the peers of a config. Add --config, or leave --peer out.")
        return None
    config = load(path)
    peers = tuple(each for each in config.peers if peer_name in (None, each.name))
    names = ", ".join(each.name for each in config.peers) or "none"
    if len(peers) > 1:
        raise UserError(f"{path} has several peers: {names}. Choose one with --peer.")
    if not peers and peer_name is not None:
        raise UserError(f'--peer "{peer_name}" is not in {path}. Choose one of its peers: {names}.')
    rules = tuple(rule for rule in config.rules if peers and rule.applies(peers[0].name, "out"))
    return config.model_copy(update={"peers": peers, "lans": config.lans[:1], "rules": rules})


def far_settings(path: Path | None) -> Config | None:
    return None if path is None else ConfigFile.read(path).config(needs_site=False)


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Before the run, which may be long."""
    for index, output in enumerate(outputs):
        if output is None or output == Path(os.devnull):
            continue
        refuse_overwrite(output, *inputs, *outputs[:index], Path("/dev/stdout"))
        if output.is_dir():
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(output))
        if not output.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(output))
        if not os.access(output if output.exists() else output.parent, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(output))
