"""The control socket. A connection carries one line of JSON each way, and the file's mode says who may connect.

A reply with `attached_bytes` is followed by that many.
"""

import contextlib
import errno
import json
import os
import socket
import stat
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

import trio

from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.base.reports import Document
from gateway.host.admin.control_path import address_of, default_paths

MODE = 0o660
MAX_REQUEST_BYTES = 4096
MAX_SECONDS = 60

Verbs = Mapping[str, Callable[[Document], Awaitable[Document]]]


class ControlSocket:
    """Raises OSError. It takes the place of a socket that a killed gateway left, and of nothing else."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with contextlib.ExitStack() as on_error, address_of(self.path) as address:
            self.listener = on_error.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM))
            _remove_if_stale(self.path, address)
            self.listener.bind(address)
            self.path.chmod(MODE)  # nobody can connect before `listen`
            self._file = self.path.lstat()
            self.listener.listen(64)
            on_error.pop_all()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            if os.path.samestat(self.path.lstat(), self._file):
                self.path.unlink()
        self.listener.close()


def _remove_if_stale(path: Path, address: str) -> None:
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return
    if not stat.S_ISSOCK(mode):
        raise OSError(errno.EEXIST, "something that is not a socket has that name")
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as trial:
        if trial.connect_ex(address) != errno.ECONNREFUSED:
            raise OSError(errno.EADDRINUSE, "another program is using it")
    path.unlink()


def open_control(chosen: Path | None, config: Path, journal: Journal) -> ControlSocket | None:
    """A socket that the operator chose must open. The gateway runs without one that it would have chosen itself."""
    trouble = "no folder for it can be made"
    for path in default_paths(config) if chosen is None else [chosen]:
        try:
            return ControlSocket(path)
        except OSError as error:
            trouble = f"{path}: {error.strerror or error}"
    remedy = "Set `control` under [site] to a free name in a folder that the gateway's user can write in."
    if chosen is not None:
        raise UserError(f"[site]: cannot open the control socket {trouble}. {remedy}")
    text = f"There is no control socket, so `status`, `explain` and `reload` will not work: {trouble}. {remedy}"
    journal.warn(time.monotonic_ns(), text)
    return None


async def converse(verbs: Verbs, stream: trio.SocketStream) -> None:
    line = b""
    while not line.endswith(b"\n") and len(line) <= MAX_REQUEST_BYTES:
        if not (part := await stream.receive_some(MAX_REQUEST_BYTES)):
            return
        line += part
    reply = await _reply(verbs, line)
    if attached := reply.pop("attached", []):
        reply["attached_bytes"] = sum(map(len, attached))
    for part in (json.dumps(reply).encode() + b"\n", *attached):
        await stream.send_all(part)


async def _reply(verbs: Verbs, line: bytes) -> Document:
    try:
        request = json.loads(line)
        verb = verbs[request["verb"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        return {"error": "The gateway does not know that request. Use the `longhaul` of the release that it runs."}
    try:
        return await verb(request)
    except UserError as error:
        return {"error": str(error)}
