"""Looks up peers' host names in threads, so that a slow name server never holds up forwarding."""

import math
import socket
import time
from collections import Counter
from collections.abc import Callable

import trio

from gateway.base.journal import Journal
from gateway.host.wan import plain
from gateway.link.cipher import Address

_KINDS: dict[int, str] = {socket.AF_INET: "an IPv4 address", socket.AF_INET6: "an IPv6 address"}


class Resolver:
    """One look-up at a time for each path. A name with several addresses gives each in turn, since some may be dead."""

    def __init__(self, family: int, journal: Journal, report: Callable[[str, Address | None], None]) -> None:
        self.family, self._journal, self._report = family, journal, report
        self._busy: set[str] = set()
        self._turns: Counter[str] = Counter()
        self._questions, self._unanswered = trio.open_memory_channel[tuple[str, str, int]](math.inf)

    def ask(self, path: str, host: str, port: int) -> None:
        """May be called from outside a task."""
        if path not in self._busy:
            self._busy.add(path)
            self._questions.send_nowait((path, host, port))

    async def serve(self) -> None:
        async with trio.open_nursery() as nursery:
            async for question in self._unanswered:
                nursery.start_soon(self._answer, *question)

    async def _answer(self, path: str, host: str, port: int) -> None:
        hosts = await self._find(path, host)
        turn = self._turns[path]
        self._turns[path] += 1
        self._busy.remove(path)
        self._report(path, (hosts[turn % len(hosts)], port) if hosts else None)

    async def _find(self, path: str, host: str) -> list[str]:
        try:
            found = await trio.socket.getaddrinfo(host, None, self.family, socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            text = f'{path.rstrip(",")}: cannot find {_KINDS.get(self.family, "an address")} for "{host}": {error}'
            self._journal.warn(time.monotonic_ns(), text, f"lookup {path}")
            return []
        return list(dict.fromkeys(plain(each[4])[0] for each in found))
