"""Background traffic for tests in real time."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack


def repeat(stack: ExitStack, action: Callable[[], object], every_s: float) -> None:
    """Until the stack unwinds, which raises whatever the action raised."""
    over = threading.Event()

    def loop() -> None:
        while not over.wait(every_s):
            action()

    running = stack.enter_context(ThreadPoolExecutor(1)).submit(loop)
    stack.callback(running.result)
    stack.callback(over.set)
