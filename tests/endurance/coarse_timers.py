"""Most of a quiet gateway's turns are for heartbeats and reviews. Taking those together makes a day affordable."""

from gateway.base.clock import MILLISECOND, NEVER
from gateway.base.timers import Timer
from gateway.lab.node import Node

PROMPT_NS = 5 * MILLISECOND  # a timer this near is pacing a burst


def coalesce(node: Node, grid_ns: int) -> None:
    """Have a host's timers, other than the link's, fire only at multiples of `grid_ns`."""
    advance = node._advance

    def advance_and_coalesce(site, now_ns, *rest):
        outgoing = advance(site, now_ns, *rest)
        if now_ns + PROMPT_NS < node._deadline_ns < NEVER:
            link_ns = node.clock.true_ns(site.timers.due_ns(Timer.LINK))
            node._deadline_ns = max(node._deadline_ns, min(link_ns, node._deadline_ns + -node._deadline_ns % grid_ns))
        return outgoing

    node._advance = advance_and_coalesce
