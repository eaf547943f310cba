"""Paces and meters simulated gateways, and replays one in a process of its own."""

import gc
import os
import pickle
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from gateway.base.clock import MILLISECOND
from gateway.config.load import load
from gateway.lab.clock import Clock
from gateway.lab.node import Node
from gateway.link.cipher import Address
from gateway.link.endpoint import Outgoing
from gateway.site.site import prepare
from tests.bench.processes import peak_bytes
from tests.support.exercise import Exercise

TURN_NS = 20 * MILLISECOND


class Host:
    """Lets a gateway take a turn at most every TURN_NS, as a busy host does, and times each turn."""

    def __init__(self, node: Node, has_one_core: bool = False, trace: BinaryIO | None = None) -> None:
        """With one core, a turn lasts as long as its CPU time. All that the gateway is given goes into `trace`."""
        self.turns: list[tuple[int, int]] = []  # when each began, and its CPU time
        self.checksum = 0  # of all that it has sent
        self._node, self._has_one_core, self._trace = node, has_one_core, trace
        self._turn, self._arrive = node.turn, node.arrive
        self._held: list[Outgoing] = []  # until the turn's end
        self._end_ns = self._free_ns = 0
        node.turn, node.arrive = self.turn, self.arrive

    def arrive(self, time_ns: int, datagram: bytes, source: Address) -> None:
        self._record(time_ns, datagram, source)
        self._arrive(time_ns, datagram, source)
        self._set_alarm()

    def turn(self, now_ns: int) -> list[Outgoing]:
        if now_ns >= self._free_ns and not self._held:
            self._record(now_ns)
            began_ns = time.thread_time_ns()
            self._held = self._turn(now_ns)
            cpu_ns = time.thread_time_ns() - began_ns
            self.turns.append((now_ns, cpu_ns))
            self.checksum = zlib.crc32(b"".join(each.payload for each in self._held), self.checksum)
            self._end_ns = now_ns + cpu_ns * self._has_one_core
            self._free_ns = max(self._end_ns, now_ns + TURN_NS)
        outgoing: list[Outgoing] = []
        if now_ns >= self._end_ns:
            outgoing, self._held = self._held, []
        self._set_alarm()
        return outgoing

    def _set_alarm(self) -> None:
        self._node.wake_ns = self._end_ns if self._held else max(self._node.wake_ns, self._free_ns)

    def _record(self, *call: object) -> None:
        if self._trace:
            pickle.dump(call, self._trace)


@dataclass(frozen=True)
class Replay:
    turns: list[tuple[int, int]]
    checksum: int
    peak_bytes: int


def replay(config: Path, clock: Clock, trace: Path) -> Replay:
    """Give a new gateway all that an exercise's first site was given, at the same times. It then does the same."""
    prepare()
    gc.freeze()
    node = Exercise().add(load(config), clock).node
    host = Host(node)
    node.start()
    for call in _calls(trace):
        (node.arrive if len(call) > 1 else node.turn)(*call)
    return Replay(host.turns, host.checksum, peak_bytes(os.getpid()))


def _calls(trace: Path) -> Iterator[tuple]:
    with trace.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
