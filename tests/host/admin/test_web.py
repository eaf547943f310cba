import gzip
from http import HTTPStatus

import pytest
import trio

from gateway.base.errors import UserError
from gateway.host.admin import accepting, web


@pytest.fixture
async def port(nursery, monkeypatch, request):
    monkeypatch.setattr(web, "MAX_SECONDS", getattr(request, "param", web.MAX_SECONDS))

    async def page():
        return web.HttpReply(HTTPStatus.OK, b"figures\n")

    listener = web.open_listener(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    nursery.start_soon(web.serve, listener, {"/metrics": page})
    return port


async def ask(port: int, request: bytes) -> bytes:
    async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
        await stream.send_all(request)
        return await stream.receive_some()


@pytest.mark.parametrize(
    ("request_bytes", "status", "ending"),
    [
        (b"GET /metrics?x=1 HTTP/1.1\r\nHost: a\r\n\r\n", 200, b"figures\n"),
        (b"GET /metrics HTTP/1.0\r\n\r\n", 200, b"figures\n"),
        (b"HEAD /metrics HTTP/1.0\r\n\r\n", 200, b"\r\n\r\n"),
        (b"GET /<script> HTTP/1.0\r\n\r\n", 404, b"The pages are /metrics.\n"),
        (b"POST /metrics HTTP/1.0\r\nContent-Length: 999999999\r\n\r\n", 405, b"read-only.\n"),
        (b"\x16\x03\x01 not HTTP\r\n\r\n", 400, b"too long.\n"),
        (b"GET /" + b"a" * web.MAX_REQUEST_BYTES, 431, b"too long.\n"),
    ],
    ids=["get", "old", "head", "unknown", "post", "garbage", "endless"],
)
async def test_each_request_gets_one_plain_answer(port, request_bytes, status, ending):
    reply = await ask(port, request_bytes)
    assert reply.startswith(b"HTTP/1.1 %d " % status) and reply.endswith(ending)


async def test_idle_callers_are_dropped_and_cannot_lock_out_a_scrape(port):
    idlers = [await trio.open_tcp_stream("127.0.0.1", port) for _ in range(accepting.MAX_CONNECTIONS + 4)]
    assert (await ask(port, b"GET /metrics HTTP/1.0\r\n\r\n")).endswith(b"figures\n")
    assert await idlers[0].receive_some() == b""
    for idler in idlers:
        await idler.aclose()


@pytest.mark.parametrize("port", [0.1], indirect=True)
async def test_a_caller_that_never_finishes_is_cut_off(port):
    assert await ask(port, b"GET /met") == b""


async def test_a_busy_port_is_named(port):
    with pytest.raises(UserError, match=rf"\[metrics\]: cannot listen on TCP 127.0.0.1:{port}: another program"):
        web.open_listener(("127.0.0.1", port))


@pytest.mark.parametrize(("accepted", "is_gzipped"), [(b"gzip", True), (b"br, GZIP;q=0.5", True), (b"br", False)])
async def test_a_large_page_is_gzipped_for_a_caller_that_accepts_that(port, monkeypatch, accepted, is_gzipped):
    monkeypatch.setattr(web, "LEAST_GZIPPED_BYTES", 1)
    reply = await ask(port, b"GET /metrics HTTP/1.0\r\nAccept-Encoding: %s\r\n\r\n" % accepted)
    head, _, body = reply.partition(b"\r\n\r\n")
    assert (b"Content-Encoding: gzip" in head) == is_gzipped
    assert (gzip.decompress(body) if is_gzipped else body) == b"figures\n"
