"""What a running gateway says when it is asked, over HTTP or on its control socket."""

import time
from collections.abc import Iterable
from http import HTTPStatus
from importlib.metadata import version
from itertools import count, takewhile
from typing import Literal, TypeVar

import trio

from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.base.errors import UserError
from gateway.base.reports import Document, Finding, SiteReport
from gateway.base.snapshot import Snapshot
from gateway.config import selectors
from gateway.host.admin import web
from gateway.host.admin.control import Verbs
from gateway.host.gateway import Gateway
from gateway.host.interface_counters import InterfaceReader
from gateway.observe import exercise, findings, health, metrics, status

Item = TypeVar("Item")

SLICE_NS = MILLISECOND
RATES_OVER_S = 1
MAX_QUERY_CHARACTERS = 64
LONGEST_FOCUS_S = 4 * 3600
REPLY_POLL_S, DEMOTING_S = 0.02, 3
MAX_SHOTS_LISTED, SHOTS_IN_A_SCENE = 10_000, 20
ROWS_A_SLICE = 8192


class Answers:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._interfaces, self._version = gateway, InterfaceReader(), version("longhaul-gateway")
        self.pages: web.Pages = {"/metrics": self._metrics, "/healthz": self._health}
        self.verbs: Verbs = {
            "status": self._status,
            "explain": self._explain,
            "top": self._top,
            "shots": self._shots,
            "scene": self._scene,
            "reload": self._reload,
            "focus": self._focus,
            "promote": self._promote,
            "demote": self._demote,
        }

    def problems(self) -> list[health.Problem]:
        return health.problems(self._gateway.site.snapshot(), self._gateway.counters())

    async def _metrics(self) -> web.HttpReply:
        interfaces = await self._interfaces.read(self._gateway.wiring.config)
        parts = await _paced(metrics.exposition(self._gateway.site.snapshot(), self._gateway.counters(interfaces)))
        return web.HttpReply(HTTPStatus.OK, b"".join(parts), metrics.CONTENT_TYPE)

    async def _health(self) -> web.HttpReply:
        problems = self.problems()
        is_healthy = health.is_healthy(problems)
        lines = ["ok", *problems] if is_healthy else problems
        code = HTTPStatus.OK if is_healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return web.HttpReply(code, "".join(f"{line}\n" for line in lines).encode())

    async def _status(self, request: Document) -> Document:
        gateway = self._gateway
        earlier = status.Reading(time.monotonic_ns(), gateway.site.snapshot())
        await trio.sleep(RATES_OVER_S)
        later = status.Reading(time.monotonic_ns(), gateway.site.snapshot())
        return status.document(earlier, later, gateway.counters()) | {
            **(self._exercise(later.snapshot) if request.get("all") else {}),
            "version": self._version,
            "fingerprint": gateway.cipher.fingerprint,
            "uptime_s": round((later.time_ns - gateway.started_ns) / SECOND, 1),
        }

    async def _explain(self, request: Document) -> Document:
        query = request.get("entity")
        if not isinstance(query, str) or not 0 < len(query.strip()) <= MAX_QUERY_CHARACTERS:
            raise UserError("That names no entity. Give an id such as 1:3:42, or a marking.")
        return findings.explanation(*await self._inquire("entities", query.strip()))

    async def _top(self, request: Document) -> Document:
        return findings.talkers(*await self._inquire("lines"))

    async def _shots(self, request: Document) -> Document:
        most, party = request.get("last"), request.get("entity") or "*"
        if not isinstance(most, int) or not 0 < most <= MAX_SHOTS_LISTED or not isinstance(party, str):
            raise UserError(f"Ask for 1 to {MAX_SHOTS_LISTED:,} shots.")
        rows = self._gateway.site.management.listed_shots(time.monotonic_ns(), party, bool(request.get("lost")), most)
        return {"shots": [row for row in reversed(await _paced(rows)) if row]}

    async def _scene(self, request: Document) -> Document:
        """All that the console shows, from what this site already knows. Its entities are attached, as marks."""
        site, now_ns, peer = self._gateway.site, time.monotonic_ns(), str(request.get("peer"))
        snapshot, own_lines = site.snapshot(), site.management.disclosure.lines(now_ns)
        scene = {
            "site": snapshot.site,
            "peers": [{"name": each.name, "nets": status.nets(each)} for each in snapshot.peers],
            **self._exercise(snapshot),
            **findings.talkers([own_lines], (), snapshot.site),
            **site.surroundings(now_ns, peer),
            "shots": list(site.management.listed_shots(now_ns, "*", False, SHOTS_IN_A_SCENE)),
            "lost_shots": site.management.lost_shots(now_ns, SHOTS_IN_A_SCENE),
        }
        slices = (site.query.marks(now_ns, first, ROWS_A_SLICE, peer) for first in count(0, ROWS_A_SLICE))
        marks = await _paced(takewhile(lambda each: each is not None, slices))
        return scene | {"attached": [each.view("u1").data for each in marks if each is not None and len(each)]}

    def _exercise(self, snapshot: Snapshot) -> Document:
        return exercise.document(snapshot.exercise, snapshot.site, health.problems(snapshot, self._gateway.counters()))

    async def _inquire(
        self, topic: Literal["entities", "lines"], pattern: str | None = None
    ) -> tuple[list[Finding], tuple[SiteReport, ...], str]:
        inquiry = self._gateway.site.ask(time.monotonic_ns(), topic, pattern)
        self._gateway.pump.stir()
        while not inquiry.is_done:
            await trio.sleep(REPLY_POLL_S)
        snapshot = self._gateway.site.snapshot()
        return inquiry.findings, snapshot.exercise, snapshot.site

    async def _focus(self, request: Document) -> Document:
        text, seconds = request.get("entity"), request.get("seconds")
        if not isinstance(seconds, int | float) or not 0 <= seconds <= LONGEST_FOCUS_S:
            raise UserError(f"A focus may last for up to {LONGEST_FOCUS_S // 3600} h.")
        try:
            entity = selectors.id_or_marking(text)
        except ValueError as error:
            raise UserError(str(error)) from None
        is_one = not {*"*?"} & {*entity} if isinstance(entity, str) else all(isinstance(each, int) for each in entity)
        if not (entity and is_one):
            raise UserError("Name one entity, by an id such as 1:3:42 or by its marking. List many under [interest].")
        self._gateway.site.focus(time.monotonic_ns(), entity, to_ns(seconds))
        self._gateway.pump.stir()
        return {"site": self._gateway.wiring.config.site.name, "entity": text, "seconds": seconds}

    async def _promote(self, request: Document) -> Document:
        site = self._gateway.site
        was_standby = site.is_standby
        self._gateway.pump.catch_up(self._gateway.wiring.lans)
        site.promote(time.monotonic_ns())
        self._gateway.pump.stir()
        return {"site": self._gateway.wiring.config.site.name, "was_standby": was_standby}

    async def _demote(self, request: Document) -> Document:
        site = self._gateway.site
        was_standby = site.is_standby
        site.demote(time.monotonic_ns())
        self._gateway.pump.stir()
        with trio.move_on_after(DEMOTING_S):
            while not site.is_standby:
                await trio.sleep(REPLY_POLL_S)
            return {"site": self._gateway.wiring.config.site.name, "was_standby": was_standby}
        raise UserError("The gateway was promoted again, or is stopping.")

    async def _reload(self, request: Document) -> Document:
        return {"changes": await self._gateway.reload()}


async def _paced(items: Iterable[Item]) -> list[Item]:
    """Collect the items, and let the pump take a turn after each millisecond of that work."""
    made, pause_ns = [], time.monotonic_ns() + SLICE_NS
    for item in items:
        made.append(item)
        if time.monotonic_ns() >= pause_ns:
            await trio.lowlevel.checkpoint()
            pause_ns = time.monotonic_ns() + SLICE_NS
    return made
