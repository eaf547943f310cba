"""A running gateway, from opening its sockets to saying goodbye."""

import gc
import secrets
import socket
import stat
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from http import HTTPStatus
from pathlib import Path

import trio

from gateway.base import kernel
from gateway.base.clock import MILLISECOND
from gateway.base.journal import Journal
from gateway.config.model import Config
from gateway.host import web
from gateway.host.binding import spelled
from gateway.host.dtls import DtlsCipher
from gateway.host.guest import run_with_trio
from gateway.host.keys import Identity
from gateway.host.lan import LanSocket
from gateway.host.process import STOP_SIGNALS
from gateway.host.pump import Pump
from gateway.host.resolver import Resolver
from gateway.host.wan import WanSocket
from gateway.observe import health, metrics
from gateway.site.site import Site, prepare

SLOW_START_S = 3
SCRAPE_SLICE_NS = MILLISECOND
MAX_CLOSING_S = 10  # the site and the LAN backlogs have shorter limits of their own


def run(config: Config, identity: Identity) -> None:
    """Whatever the operator may have to mend fails first, before the slow compile."""
    journal, cold = Journal(), not kernel.is_cached()
    cipher = DtlsCipher(identity)
    _warn_if_exposed(config.site.key, journal)
    with ExitStack() as stack:
        wan = stack.enter_context(closing(WanSocket(config.site.listen, journal)))
        listener = stack.enter_context(web.open_listener(config.metrics.listen))
        lans = [stack.enter_context(LanSocket(lan, journal)) for lan in config.lans]
        _compile(journal, cold)
        site = Site(config, cipher, journal, time.monotonic_ns(), secrets.randbits(63))
        # Start-up leaves so many objects that one full collection would stall forwarding for tens of milliseconds.
        gc.freeze()
        wan.discard()
        for lan in lans:
            lan.discard()
            journal.info(time.monotonic_ns(), f'LAN "{lan.counters.name}": {lan}')
        pump = Pump(site, wan, lans, {peer.name: peer.dscp for peer in config.peers})
        resolver = Resolver(wan.family, journal, pump.resolved)
        pump.look_up = resolver.ask
        ready = (
            f'site "{config.site.name}" is ready on UDP {spelled(*wan.local)} as {cipher.fingerprint}, '
            f"with metrics at http://{spelled(*listener.getsockname()[:2])}/metrics"
        )
        run_with_trio(pump, partial(_serve, pump, resolver, listener, journal, ready))
    journal.info(time.monotonic_ns(), "stopped")


def _warn_if_exposed(key: Path, journal: Journal) -> None:
    if key.stat().st_mode & (stat.S_IROTH | stat.S_IWOTH | stat.S_IRGRP | stat.S_IWGRP):
        text = f"{key} is open to other users, who could pose as this site. Run: chmod 600 {key}"
        journal.warn(time.monotonic_ns(), text)


def _compile(journal: Journal, cold: bool) -> None:
    """A cache may be only part full, so a slow start is explained whatever it looked like."""
    text = f"compiling for this machine, which takes about a minute. The result is kept in {kernel.cache_root()}"
    notice = threading.Timer(0 if cold else SLOW_START_S, lambda: journal.info(time.monotonic_ns(), text))
    notice.start()
    try:
        prepare()
    finally:
        notice.cancel()
        notice.join()


async def _serve(pump: Pump, resolver: Resolver, listener: socket.socket, journal: Journal, ready: str) -> None:
    pages = {"/metrics": partial(_metrics_page, pump), "/healthz": partial(_health_page, pump)}
    with trio.open_signal_receiver(*STOP_SIGNALS) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(resolver.serve)
            nursery.start_soon(web.serve, listener, pages)
            journal.info(time.monotonic_ns(), ready)
            await anext(signals)
            journal.info(time.monotonic_ns(), "stopping: sending what is queued, and telling the peers")
            pump.close()
            with trio.move_on_after(MAX_CLOSING_S):
                while not pump.closed:
                    await trio.sleep(0.01)
            nursery.cancel_scope.cancel()


async def _metrics_page(pump: Pump) -> web.Reply:
    parts, pause_ns = [], time.monotonic_ns() + SCRAPE_SLICE_NS
    for part in metrics.exposition(pump.site.snapshot(), pump.counters()):
        parts.append(part)
        if time.monotonic_ns() >= pause_ns:
            await trio.lowlevel.checkpoint()  # the pump takes a turn
            pause_ns = time.monotonic_ns() + SCRAPE_SLICE_NS
    return web.Reply(HTTPStatus.OK, b"".join(parts), metrics.CONTENT_TYPE)


async def _health_page(pump: Pump) -> web.Reply:
    problems = health.problems(pump.site.snapshot(), pump.counters())
    status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
    return web.Reply(status, "".join(f"{line}\n" for line in problems or ["ok"]).encode())
