"""Asking a running gateway, over its control socket."""

import json
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Any

import typer

from gateway.base.errors import UserError

REPLY_TIMEOUT_S = 30
MAX_REPLY_BYTES = 16 << 20

ConfigArgument = Annotated[
    Path, typer.Argument(metavar="CONFIG", readable=False, help="The running gateway's config, or its control socket.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


class NotRunning(UserError):
    """No socket was found that a gateway listens on."""


def ask(config: Path, verb: str, **details: object) -> dict[str, Any]:
    with _connect(config) as sock:
        try:
            sock.sendall(json.dumps({"verb": verb, **details}).encode() + b"\n")
            with sock.makefile("rb") as lines:
                reply = json.loads(lines.readline(MAX_REPLY_BYTES))
                if isinstance(reply, dict) and "attached_bytes" in reply:
                    reply["attached"] = lines.read(reply.pop("attached_bytes"))
        except TimeoutError:
            raise UserError(
                f"The gateway gave no answer in {REPLY_TIMEOUT_S} s. It may be starting: see its log."
            ) from None
        except (OSError, ValueError):
            reply = None
    if not isinstance(reply, dict):
        raise UserError("The gateway hung up without an answer. It may have stopped: see its log.")
    if "error" in reply:
        raise UserError(reply["error"])
    return reply


def _connect(config: Path) -> socket.socket:
    from gateway.host.admin.control_path import SERVICES, address_of, likely_paths

    chosen = config if config.is_socket() else _chosen_socket(config)
    forbidden = None
    for path in [*filter(None, [chosen]), *likely_paths(config)]:
        sock = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
        sock.settimeout(REPLY_TIMEOUT_S)
        try:
            with address_of(path) as address:
                sock.connect(address)
        except OSError as error:
            sock.close()
            forbidden = forbidden or (path.parent if isinstance(error, PermissionError) else None)
        else:
            return sock
    if forbidden is not None:
        group = "the group longhaul" if forbidden.is_relative_to(SERVICES) else "the gateway's group"
        raise UserError(f"You may not use the control sockets in {forbidden}. Use sudo, or join {group}.")
    config.stat()  # a misspelt name is the likeliest reason, and has an explanation of its own
    where = f" Nothing answers at {chosen}; if `control` is new, give the old socket in place of CONFIG." * bool(chosen)
    raise NotRunning(f"No gateway of yours is running with {config}.{where} Start one with `longhaul run {config}`.")


def _chosen_socket(config: Path) -> Path | None:
    """A file that is being edited may be wrong elsewhere, and the gateway must still be found."""
    from gateway.config.errors import ConfigError
    from gateway.config.toml_file import parse, read_text

    try:
        text = read_text(config)
    except ConfigError:
        return None
    try:
        value = parse(config, text)["site"]["control"]
    except (ConfigError, LookupError, TypeError):
        line = re.search(r"""(?m)^[ \t]*control[ \t]*=[ \t]*(["'])(.+?)\1""", text)
        value = line and line[2]
    is_path = isinstance(value, str) and value.strip() and value.isprintable()
    return config.parent / os.path.expanduser(value) if is_path else None
