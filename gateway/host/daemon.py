"""A running gateway, from opening its sockets to saying goodbye."""

import contextlib
import os
import signal
import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio

from gateway.base.collector import keep_pauses_short
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.model import Config
from gateway.host import process
from gateway.host.admin import accepting, control, web
from gateway.host.admin.answers import Answers
from gateway.host.binding import spelled
from gateway.host.compiling import compile_kernels
from gateway.host.dtls import DtlsCipher
from gateway.host.gateway import ConfigSource, Gateway, warn_if_exposed
from gateway.host.keys import Identity
from gateway.host.pump import Pump
from gateway.host.wiring import Wiring

# Runs Trio as a guest of the pump, on the same thread.
#
# A datagram then costs one `poll`, and not a pass of Trio's scheduler. Trio's tasks run between turns, so they may
# touch the site without a lock, and each must pass a checkpoint before it has held up forwarding for long.


def run_with_trio(pump: Pump, main: Callable[[], Awaitable[None]]) -> None:
    """Turn the pump until `main` returns."""
    steps: deque[Callable[[], object]] = deque()
    outcomes: list[Any] = []
    bell = os.eventfd(0, os.EFD_SEMAPHORE | os.EFD_CLOEXEC)  # counts the steps

    def run_soon(step: Callable[[], object]) -> None:
        steps.append(step)
        os.eventfd_write(bell, 1)

    pump.wake_on(bell)
    trio.lowlevel.start_guest_run(main, run_sync_soon_threadsafe=run_soon, done_callback=outcomes.append)
    while not outcomes:
        pump.turn()
        if steps:
            os.eventfd_read(bell)
            steps.popleft()()
    os.close(bell)
    outcomes[0].unwrap()


MAX_CLOSING_S = 10  # the site and the LAN backlogs have shorter limits of their own


def run(source: ConfigSource, config: Config, identity: Identity, early: process.EarlySignals) -> None:
    """Whatever the operator may have to mend fails first, before the slow compile."""
    journal, cipher = Journal(), DtlsCipher(identity)
    warn_if_exposed(config.site.key, journal)
    wiring, gateway = Wiring(source.path, config, journal), None
    try:
        compile_kernels(journal)
        gateway = Gateway(source, wiring, cipher, journal)
        keep_pauses_short()
        run_with_trio(gateway.pump, partial(_serve, gateway, early))
    finally:
        (gateway.wiring if gateway else wiring).close()
    journal.info(time.monotonic_ns(), "stopped")


async def _serve(gateway: Gateway, early: process.EarlySignals) -> None:
    with trio.open_signal_receiver(signal.SIGHUP, *process.STOP_SIGNALS) as signals:
        async with trio.open_nursery() as nursery:
            gateway.on_rewired = partial(_listen, nursery, Answers(gateway))
            gateway.on_rewired(None, gateway.wiring)
            nursery.start_soon(gateway.resolver.serve)
            nursery.start_soon(_feed_watchdog)
            hangups, waiting = trio.open_memory_channel[None](1)  # any number that come during a reload make one more
            nursery.start_soon(_reload_at_each, waiting, gateway)
            _announce(gateway)
            if early.wants_reload:
                hangups.send_nowait(None)
            while await anext(signals) == signal.SIGHUP:
                with contextlib.suppress(trio.WouldBlock):
                    hangups.send_nowait(None)
            await _stop(gateway)
            nursery.cancel_scope.cancel()


def _listen(nursery: trio.Nursery, answers: Answers, old: Wiring | None, new: Wiring) -> None:
    if old is None or old.listener is not new.listener:
        nursery.start_soon(web.serve, new.listener, answers.pages)
    if new.control is not None and (old is None or old.control is not new.control):
        converse = partial(control.converse, answers.verbs)
        nursery.start_soon(accepting.serve, new.control.listener, converse, control.MAX_SECONDS)
    if old is not None and old.listener is not new.listener:
        accepting.dismiss(old.listener)
    if old is not None and old.control is not None and old.control is not new.control:
        accepting.dismiss(old.control.listener)


def _announce(gateway: Gateway) -> None:
    wiring = gateway.wiring
    if wiring.control is not None:
        gateway.journal.info(time.monotonic_ns(), f"the control socket is {wiring.control.path}")
    text = (
        f'site "{wiring.config.site.name}" is ready on UDP {spelled(*wiring.wan.local)} '
        f"as {gateway.cipher.fingerprint}, with metrics at http://{spelled(*wiring.listener.getsockname()[:2])}/metrics"
    )
    gateway.journal.info(time.monotonic_ns(), text)
    process.notify("READY=1", "STATUS=Forwarding")


async def _feed_watchdog() -> None:
    """A task runs only between turns of the pump, so each sign of life shows that it forwards."""
    if limit_s := process.watchdog_s():
        while True:
            process.notify("WATCHDOG=1")
            await trio.sleep(limit_s / 4)


async def _reload_at_each(hangups: trio.MemoryReceiveChannel[None], gateway: Gateway) -> None:
    async for _ in hangups:
        with contextlib.suppress(UserError):  # it has been logged and counted
            await gateway.reload()


async def _stop(gateway: Gateway) -> None:
    gateway.is_stopping = True
    process.notify("STOPPING=1", "STATUS=Stopping")
    gateway.journal.info(time.monotonic_ns(), "stopping: sending what is queued, and telling the peers")
    gateway.pump.close()
    with trio.move_on_after(MAX_CLOSING_S):
        while not gateway.pump.closed:
            await trio.sleep(0.01)
