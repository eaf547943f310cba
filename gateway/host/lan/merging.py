"""Puts the datagrams of several sockets in order of arrival.

Stamps from several processors may be out of step, but each socket's own order stands. So a datagram's place is given by
the latest stamp so far on its socket.
"""

from typing import Annotated

from gateway.base.arrays import Table, wide
from gateway.base.batch import SPAN
from gateway.base.kernel import kernel


@kernel
def latest_ns(spans: Annotated[Table, SPAN], least_ns: int) -> int:
    for place in range(len(spans)):
        least_ns = max(least_ns, wide(spans[place]["time_ns"]))
    return least_ns


@kernel
def merge(
    earlier: Annotated[Table, SPAN], spans: Annotated[Table, SPAN], until_ns: int, merged: Annotated[Table, SPAN]
) -> int:
    """Take all of `earlier`, which win ties, and the spans up to that time. Returns how many of the latter."""
    taken = count = 0
    while count < len(spans) and spans[count]["time_ns"] <= until_ns:
        while taken < len(earlier) and earlier[taken]["time_ns"] <= spans[count]["time_ns"]:
            merged[taken + count] = earlier[taken]
            taken += 1
        merged[taken + count] = spans[count]
        count += 1
    for place in range(taken, len(earlier)):
        merged[place + count] = earlier[place]
    return count
