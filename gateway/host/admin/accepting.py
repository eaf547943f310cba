"""Serving a listener, with a limit on the number of connections and on the life of each."""

import contextlib
import socket
from collections.abc import Awaitable, Callable

import trio

MAX_CONNECTIONS = 16


async def serve(
    listener: socket.socket, converse: Callable[[trio.SocketStream], Awaitable[None]], life_s: float
) -> None:
    """At the limit the oldest connection is dropped, so idle callers cannot lock out the rest."""
    scopes: dict[trio.CancelScope, None] = {}

    async def attend(stream: trio.SocketStream, scope: trio.CancelScope) -> None:
        with stream.socket, scope, contextlib.suppress(trio.BrokenResourceError, OSError):
            await converse(stream)
        scopes.pop(scope, None)

    if listener.fileno() < 0:
        return
    accepting = trio.SocketListener(trio.socket.from_stdlib_socket(listener))
    async with trio.open_nursery() as tasks:
        while listener.fileno() >= 0:
            try:
                stream = await accepting.accept()
            except OSError:  # out of descriptors or memory, which may pass
                await trio.sleep(0.1)
                continue
            except trio.ClosedResourceError:  # by a reload. Those who are connected still get their answers
                return
            if len(scopes) >= MAX_CONNECTIONS:
                oldest = next(iter(scopes))
                oldest.cancel()
                del scopes[oldest]
            scope = trio.move_on_after(life_s)
            scopes[scope] = None
            tasks.start_soon(attend, stream, scope)


def dismiss(listener: socket.socket) -> None:
    """Wake whoever is serving a listener that is about to be closed."""
    trio.lowlevel.notify_closing(listener)
