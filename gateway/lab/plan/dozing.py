"""Sparing a simulated gateway the turns that change nothing, which are most of them.

Entity state cannot leave before its bundle is due and the line is free. So the LAN is next read then, or sooner if it
carries anything else. Each datagram keeps its own time of arrival.
"""

from collections import deque
from collections.abc import Iterable

from gateway.base.clock import NEVER
from gateway.lab.inlet import Datagram
from gateway.lab.node import Node
from gateway.site.read_policy import simulated_delay_ns
from gateway.wire import dis


class Dozer:
    """For a running node with one peer. Play its LAN's datagrams through this, in order of time."""

    def __init__(self, node: Node) -> None:
        assert node.site is not None
        self._node, self._site = node, node.site
        self._prompt_ns: deque[int] = deque()  # when each datagram comes that may not wait
        node.doze = self._until_ns

    def play(self, datagrams: Iterable[Datagram], start_ns: int) -> None:
        """Their times count from `start_ns`."""
        timed = [(start_ns + time_ns, payload) for time_ns, payload in datagrams]
        self._prompt_ns.extend([time_ns for time_ns, payload in timed if not _is_only_state(payload)])
        self._node.play(timed)

    def _until_ns(self, read_ns: int) -> int:
        prompt_ns, site = self._prompt_ns, self._site
        while prompt_ns and prompt_ns[0] <= read_ns:
            prompt_ns.popleft()
        wait_ns = simulated_delay_ns(site.coalescing_ns, prompt_ns[0] - read_ns if prompt_ns else NEVER)
        return min(read_ns + wait_ns, self._node.clock.true_ns(site.state_due_ns))


def _is_only_state(payload: bytes) -> bool:
    return dis.length_of(payload) == len(payload) >= dis.STATE_BYTES and payload[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE
