"""Looks up peers' host names in threads, so that a slow name server never holds up forwarding."""

import socket
import time
from collections import Counter
from collections.abc import Callable

import trio

from gateway.base.journal import Journal
from gateway.link.cipher import Address
from gateway.link.switchboard import Lookup


class Resolver:
    """One look-up at a time for each peer. A name with several addresses gives each in turn, since some may be dead."""

    def __init__(self, family: int, journal: Journal, report: Callable[[str, Address | None], None]) -> None:
        self._family, self._journal, self._report = family, journal, report
        self._asked: dict[str, Lookup] = {}
        self._turns: Counter[str] = Counter()
        self._nursery: trio.Nursery | None = None

    def ask(self, lookup: Lookup) -> None:
        """May be called from outside a task."""
        if lookup.peer not in self._asked:
            self._asked[lookup.peer] = lookup
            if self._nursery is not None:
                self._nursery.start_soon(self._answer, lookup)

    async def serve(self) -> None:
        async with trio.open_nursery() as self._nursery:
            try:
                for lookup in self._asked.values():
                    self._nursery.start_soon(self._answer, lookup)
                await trio.sleep_forever()
            finally:
                self._nursery = None

    async def _answer(self, lookup: Lookup) -> None:
        address = await self._find(lookup)
        del self._asked[lookup.peer]
        self._report(lookup.peer, address)

    async def _find(self, lookup: Lookup) -> Address | None:
        try:
            found = await trio.socket.getaddrinfo(lookup.host, lookup.port, self._family, socket.SOCK_DGRAM)
        except (OSError, UnicodeError) as error:
            kinds: dict[int, str] = {socket.AF_INET: "an IPv4 address", socket.AF_INET6: "an IPv6 address"}
            text = f'peer "{lookup.peer}": cannot find {kinds.get(self._family, "an address")} for "{lookup.host}"'
            self._journal.warn(time.monotonic_ns(), f"{text}: {error}", f"lookup {lookup.peer}")
            return None
        hosts = list(dict.fromkeys(str(each[4][0]) for each in found))
        self._turns[lookup.peer] += 1
        return hosts[(self._turns[lookup.peer] - 1) % len(hosts)], lookup.port
