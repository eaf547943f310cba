"""The console's web server. It listens on loopback, changes nothing, and serves only paths under its token."""

import json
import mimetypes
import os
import secrets
import signal
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

import trio

from gateway.base.errors import UserError
from gateway.base.recent import Recent
from gateway.console import scene
from gateway.console.overlay import Shape
from gateway.host.admin import web
from gateway.host.admin.web import HttpReply
from gateway.host.binding import listen_on_tcp

HOST = "127.0.0.1"
MAX_SECONDS = 40
NICENESS = 15  # on a busy host, the gateway comes first
MAX_VIEWS = 8  # peers whose scenes are kept
# However many browsers are open, the gateway is asked for a scene no more often than this. The page reckons between.
PERIOD_S, ENTITIES_A_SECOND = 2.0, 20_000
HEADERS = (
    (
        "Content-Security-Policy",
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
)

Ask = Callable[..., dict[str, Any]]  # a verb of the control socket, and its details


@dataclass(frozen=True, slots=True)
class _View:
    document: dict[str, Any]
    entities: bytes
    taken_s: float


class Console:
    def __init__(self, ask: Ask, overlay: list[Shape]) -> None:
        self._ask, self._overlay, self.token = ask, _json(overlay), secrets.token_urlsafe(18)
        self._files = {each.name: each.read_bytes() for each in files("gateway.console").joinpath("page").iterdir()}
        self._views: Recent[str, _View] = Recent(MAX_VIEWS)
        self._viewing, self._asking = trio.Lock(), trio.CapacityLimiter(2)

    async def route(self, target: str) -> HttpReply:
        path, _, query = target.partition("?")
        token, slash, name = path.removeprefix("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return HttpReply(HTTPStatus.FORBIDDEN, b"Use the whole address that `longhaul console` printed.\n")
        if not slash:
            return HttpReply(HTTPStatus.FOUND, b"", headers=(("Location", f"/{self.token}/"),))
        try:
            reply = await self._page(name or "index.html", dict(parse_qsl(query)))
        except (UserError, OSError) as error:
            reply = _json({"error": str(error)})
        return reply._replace(headers=HEADERS)

    async def _page(self, name: str, query: dict[str, str]) -> HttpReply:
        if name in self._files:
            kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0]
            return HttpReply(HTTPStatus.OK, self._files[name], f"{kind}; charset=utf-8")
        if name == "overlay":
            return self._overlay
        if name == "scene":
            return await self._scene(query.get("peer", "")[:100], query.get("after", ""))
        if name == "explain":
            return _json(await self._asked("explain", entity=query.get("entity", "")[:200]))
        if name == "top":
            return _json(scene.named(await self._asked("top")))
        return HttpReply(HTTPStatus.NOT_FOUND, b"There is no such page.\n")

    async def _asked(self, verb: str, **details: object) -> dict[str, Any]:
        asking = partial(self._ask, verb, **details)
        return await trio.to_thread.run_sync(asking, abandon_on_cancel=True, limiter=self._asking)

    async def _scene(self, peer: str, after: str) -> HttpReply:
        """The length of its JSON, that JSON, and the entities. A browser that has the latest waits for the next."""
        if (view := self._views.get(peer)) and view.document["version"] == after:
            await trio.sleep_until(_due_s(view))
        async with self._viewing:
            if (view := self._views.get(peer)) is None or trio.current_time() >= _due_s(view):
                self._views.pop(peer, None)
                answer = await trio.to_thread.run_sync(partial(self._ask, "scene", peer=peer), abandon_on_cancel=True)
                document, entities = scene.for_browser(answer)
                view = self._views[peer] = _View(
                    document | {"version": secrets.token_hex(4)}, entities, trio.current_time()
                )
        text = json.dumps(view.document | {"age_s": trio.current_time() - view.taken_s}).encode()
        text += b" " * (-len(text) % 8)
        return HttpReply(
            HTTPStatus.OK, len(text).to_bytes(8, "little") + text + view.entities, "application/octet-stream"
        )


def _due_s(view: _View) -> float:
    return float(view.taken_s + PERIOD_S + view.document["entities"] / ENTITIES_A_SECOND)


def _json(document: object) -> HttpReply:
    return HttpReply(HTTPStatus.OK, json.dumps(document).encode(), "application/json")


def run(ask: Ask, port: int, overlay: list[Shape]) -> None:
    async def serve() -> None:
        console = Console(ask, overlay)
        with (
            listen_on_tcp("The console", "--port", (HOST, port)) as listener,
            trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals,
        ):
            print(f"The console is at http://{HOST}:{listener.getsockname()[1]}/{console.token}/", flush=True)
            async with trio.open_nursery() as tasks:
                tasks.start_soon(web.serve_routes, listener, console.route, MAX_SECONDS)
                await anext(signals)
                tasks.cancel_scope.cancel()

    os.nice(NICENESS)
    trio.run(serve)
