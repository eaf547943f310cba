"""Most of a quiet gateway's passes are for heartbeats, reviews and keepalives. Sharing them makes a day affordable."""

import heapq
from collections.abc import Callable

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.timers import Timer
from gateway.lab.node import Node
from gateway.lan.receiver import STALL_NS

PROMPT_NS = 5 * MILLISECOND  # a timer this near is pacing a burst
BARE_BYTES = 34  # a datagram with no more than its headers and an acknowledgement


def coalesce(node: Node, grid_ns: int, is_quiet: Callable[[], bool]) -> None:
    """While nobody talks, have a host's timers, other than the link's, fire only at multiples of `grid_ns`.

    A bare datagram is then read as it comes, but gets no pass of its own unless the link asks for one.
    """
    advance, turn = node._advance, node.turn

    def advance_and_coalesce(site, now_ns, *rest):
        outgoing = advance(site, now_ns, *rest)
        if now_ns + PROMPT_NS < node._deadline_ns < NEVER and is_quiet():
            # A standby has no link to wake it, and must not sleep for so long that it takes itself to have stalled.
            latest_ns = min(node.clock.true_ns(site.timers.due_ns(Timer.LINK)), now_ns + STALL_NS)
            on_grid_ns = node._deadline_ns + -node._deadline_ns % grid_ns
            node._deadline_ns = max(node._deadline_ns, min(latest_ns, on_grid_ns))
        return outgoing

    def turn_unless_bare(now_ns):
        arrivals, site = node._arrivals, node.site
        if not (site and arrivals and arrivals[0][0] <= now_ns and len(arrivals[0][2]) <= BARE_BYTES and is_quiet()):
            return turn(now_ns)
        site.receive_wan(node.clock.local_ns(now_ns), *heapq.heappop(arrivals)[2:])
        node._deadline_ns = min(node._deadline_ns, node.clock.true_ns(site._endpoint.deadline_ns))
        node._set_alarm()
        return []

    node._advance, node.turn = advance_and_coalesce, turn_unless_bare
