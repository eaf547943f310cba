"""What comes over TCP: the framing of a link's datagrams, and the targets that a browser asks the console for."""

import contextlib
from functools import cache
from http import HTTPStatus

import trio

from gateway.base.errors import UserError
from gateway.console.server import Console
from gateway.host.tcp import framed, unframed
from tests.fuzz.steps import pack, step

TARGETS = b"", b"console.js", b"overlay", b"scene?peer=a&after=0", b"explain?entity=1%3A2%3A*", b"top", b"../x"


@cache
def seeds():
    streams = [pack(0, [step(framed(bytes([size]) * size)) for size in sizes]) for sizes in ((1, 40, 200), (255,))]
    return [*streams, pack(1, [step(target) for target in TARGETS])]


def mended(piece):
    return piece._replace(data=framed(piece.data[2:])) if piece.way % 2 and len(piece.data) > 2 else piece


def check(setup, steps):
    pieces = [each.data for each in steps]
    if setup % 2:
        trio.run(_request, pieces)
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
