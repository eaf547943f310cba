"""A read-only HTTP listener: one bounded request for each connection, and a bounded number of connections."""

import gzip
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import h11
import trio
from prometheus_client.exposition import gzip_accepted

from gateway.host.admin import accepting
from gateway.host.binding import listen_on_tcp
from gateway.link.cipher import Address

MAX_REQUEST_BYTES = 8192
MAX_SECONDS = 5
LEAST_GZIPPED_BYTES = 1024


class HttpReply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    encoding: str = "identity"
    headers: tuple[tuple[str, str], ...] = ()


Pages = Mapping[str, Callable[[], Awaitable[HttpReply]]]
Router = Callable[[str], Awaitable[HttpReply]]  # from a request's target, with its query


def open_listener(listen: Address) -> socket.socket:
    return listen_on_tcp("[metrics]", "listen", listen)


async def serve(listener: socket.socket, pages: Pages) -> None:
    async def route(target: str) -> HttpReply:
        if page := pages.get(target.partition("?")[0]):
            return await page()
        return HttpReply(HTTPStatus.NOT_FOUND, f"The pages are {' and '.join(pages)}.\n".encode())

    await serve_routes(listener, route, MAX_SECONDS)


async def serve_routes(listener: socket.socket, route: Router, life_s: float) -> None:
    await accepting.serve(listener, partial(_converse, route=route), life_s)


async def _converse(stream: trio.SocketStream, route: Router) -> None:
    connection = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_REQUEST_BYTES)
    try:
        while (request := connection.next_event()) is h11.NEED_DATA:
            connection.receive_data(await stream.receive_some(1024))
    except h11.RemoteProtocolError as error:
        reply = HttpReply(HTTPStatus(error.error_status_hint), b"That request is malformed, or too long.\n")
        method = b""
    else:
        if not isinstance(request, h11.Request):
            return
        reply, method = await _compressed(request, await _reply(request, route)), request.method
    headers = [
        ("Content-Type", reply.content_type),
        ("Content-Length", str(len(reply.body))),
        *([("Content-Encoding", reply.encoding)] if reply.encoding != "identity" else []),
        *reply.headers,
        ("X-Content-Type-Options", "nosniff"),
        ("Allow", "GET, HEAD"),
        ("Connection", "close"),
    ]
    head = connection.send(h11.Response(status_code=reply.status.value, reason=reply.status.phrase, headers=headers))
    await stream.send_all(head if method == b"HEAD" else head + reply.body)


async def _reply(request: h11.Request, route: Router) -> HttpReply:
    if request.method not in (b"GET", b"HEAD"):
        return HttpReply(HTTPStatus.METHOD_NOT_ALLOWED, b"This listener is read-only.\n")
    return await route(request.target.decode("latin-1"))


async def _compressed(request: h11.Request, reply: HttpReply) -> HttpReply:
    """A scrape shrinks about tenfold, which matters when it crosses the line. zlib lets the pump run meanwhile."""
    accepted = b",".join(value for name, value in request.headers if name == b"accept-encoding").decode("latin-1")
    if (
        len(reply.body) < LEAST_GZIPPED_BYTES
        or not reply.content_type.startswith("text/plain")
        or not gzip_accepted(accepted)
    ):
        return reply
    return reply._replace(body=await trio.to_thread.run_sync(gzip.compress, reply.body), encoding="gzip")
