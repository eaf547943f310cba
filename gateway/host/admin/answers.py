"""What a running gateway says when it is asked, over HTTP or on its control socket."""

import time
from dataclasses import asdict
from http import HTTPStatus
from importlib.metadata import version

import trio

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.errors import UserError
from gateway.host.admin import web
from gateway.host.admin.control import Message, Verbs
from gateway.host.gateway import Gateway
from gateway.host.interface_counters import InterfaceReader
from gateway.observe import health, metrics, status

SCRAPE_SLICE_NS = MILLISECOND
RATES_OVER_S = 1
MAX_QUERY_CHARACTERS = 64


class Answers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._interfaces, self._version = gateway, InterfaceReader(), version("longhaul-gateway")
        self.pages: web.Pages = {"/metrics": self._metrics, "/healthz": self._health}
        self.verbs: Verbs = {"status": self._status, "explain": self._explain, "reload": self._reload}

    def problems(self) -> list[health.Problem]:
        return health.problems(self._gateway.site.snapshot(), self._gateway.counters())

    async def _metrics(self) -> web.Reply:
        interfaces = await self._interfaces.read(self._gateway.wiring.config)
        parts, pause_ns = [], time.monotonic_ns() + SCRAPE_SLICE_NS
        for part in metrics.exposition(self._gateway.site.snapshot(), self._gateway.counters(interfaces)):
            parts.append(part)
            if time.monotonic_ns() >= pause_ns:
                await trio.lowlevel.checkpoint()  # the pump takes a turn
                pause_ns = time.monotonic_ns() + SCRAPE_SLICE_NS
        return web.Reply(HTTPStatus.OK, b"".join(parts), metrics.CONTENT_TYPE)

    async def _health(self) -> web.Reply:
        problems = self.problems()
        is_healthy = health.is_healthy(problems)
        lines = ["ok", *problems] if is_healthy else problems
        code = HTTPStatus.OK if is_healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return web.Reply(code, "".join(f"{line}\n" for line in lines).encode())

    async def _status(self, request: Message) -> Message:
        gateway = self._gateway
        earlier = status.Reading(time.monotonic_ns(), gateway.site.snapshot())
        await trio.sleep(RATES_OVER_S)
        later = status.Reading(time.monotonic_ns(), gateway.site.snapshot())
        return status.document(earlier, later, gateway.counters()) | {
            "version": self._version,
            "fingerprint": gateway.cipher.fingerprint,
            "uptime_s": round((later.time_ns - gateway.started_ns) / SECOND, 1),
        }

    async def _explain(self, request: Message) -> Message:
        query, site = request.get("entity"), self._gateway.site
        if not isinstance(query, str) or not 0 < len(query.strip()) <= MAX_QUERY_CHARACTERS:
            raise UserError("That names no entity. Give an id such as 1:3:42, or a marking.")
        return {"entities": [asdict(each) for each in site.query.explain(time.monotonic_ns(), query)]}

    async def _reload(self, request: Message) -> Message:
        return {"changes": await self._gateway.reload()}
