"""What comes over TCP: the framing of a link's datagrams, and a browser's requests to the console."""

import contextlib
from functools import cache
from http import HTTPStatus

import trio
import trio.testing

from gateway.base.errors import UserError
from gateway.console.server import Console
from gateway.host.admin import web
from gateway.host.tcp import framed, unframed
from tests.fuzz.steps import pack, step

TARGETS = b"", b"console.js", b"overlay", b"scene?peer=a&after=0", b"explain?entity=1%3A2%3A*", b"top", b"../x"
HEADERS = b"Host: 127.0.0.1\r\n", b"Accept-Encoding: gzip, br;q=0.5\r\n", b"Content-Length: 0\r\n", b"\r\n"


@cache
def seeds():
    streams = [pack(0, [step(framed(bytes([size]) * size)) for size in sizes]) for sizes in ((1, 40, 200), (255,))]
    requests = [
        pack(2, [step(b"%s /TOKEN/%s HTTP/1.1\r\n" % (method, target)), *map(step, HEADERS)])
        for method in (b"GET", b"HEAD", b"POST")
        for target in TARGETS
    ]
    return [*streams, pack(1, [step(target) for target in TARGETS]), *requests]


def mended(piece):
    return piece._replace(data=framed(piece.data[2:])) if piece.way % 2 and len(piece.data) > 2 else piece


def check(setup, steps):
    pieces = [each.data for each in steps]
    if setup % 3:
        trio.run(_request if setup % 3 == 1 else _converse, pieces)
    else:
        whole = _datagrams([b"".join(pieces)])
        assert _datagrams(pieces) == whole, "the datagrams depend on how the stream is cut"
        assert b"".join(pieces).startswith(b"".join(map(framed, whole)))


def _datagrams(pieces):
    buffer, found = bytearray(), []
    with contextlib.suppress(ValueError):
        for piece in pieces:
            buffer += piece
            found.extend(unframed(buffer))
    return found


def _no_gateway(verb, **details):
    assert all(len(each) <= 200 for each in details.values())
    raise UserError("It has stopped.")


@cache
def _console():
    return Console(_no_gateway, [])


async def _request(targets):
    console = _console()
    for target in (each.decode("latin-1") for each in targets):
        assert (await console.route(f"/{target}")).status == HTTPStatus.FORBIDDEN
        assert (await console.route(f"/{console.token}/{target}")).status in (HTTPStatus.OK, HTTPStatus.NOT_FOUND)


async def _converse(pieces):
    """Whole requests. The word TOKEN stands for the true one, which no input can guess."""
    console, (browser, server) = _console(), trio.testing.memory_stream_pair()
    await browser.send_all(b"".join(pieces).replace(b"TOKEN", console.token.encode()))
    await browser.send_eof()
    await web._converse(server, console.route)
    await server.send_eof()
    head = (await browser.receive_some()).partition(b"\r\n\r\n")[0]
    assert head.startswith(b"HTTP/1.1 ") or not any(pieces)
    assert b"TOKEN" in b"".join(pieces) or not head.startswith((b"HTTP/1.1 2", b"HTTP/1.1 3")), head
