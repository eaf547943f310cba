"""Runs Trio as a guest of the pump, on the same thread.

A datagram then costs one `poll`, and not a pass of Trio's scheduler. Trio's tasks run between turns, so they may touch
the site without a lock, and each must pass a checkpoint before it has held up forwarding for long.
"""

import os
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from gateway.host.pump import Pump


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
