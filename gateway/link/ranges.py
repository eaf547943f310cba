"""A set of integers, kept as sorted runs."""

from bisect import bisect_left, bisect_right


class Ranges:
    """`edges` holds each run's start and end in turn. An end is one past the run, and runs never touch."""

    __slots__ = ("edges",)

    def __init__(self) -> None:
        self.edges: list[int] = []

    def add(self, start: int, end: int) -> None:
        edges = self.edges
        if edges and edges[-1] == start:
            edges[-1] = end
        elif start < end:
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            edges[first:last] = [start, end][first & 1 : 2 - (last & 1)]

    def remove(self, start: int, end: int) -> None:
        edges = self.edges
        if edges and start < end:
            first, last = bisect_left(edges, start), bisect_right(edges, end)
            edges[first:last] = [start, end][1 - (first & 1) : 1 + (last & 1)]

    def gaps(self, start: int, end: int) -> list[tuple[int, int]]:
        """The parts of a run that are not in the set."""
        first, last = bisect_right(self.edges, start), bisect_left(self.edges, end)
        bounds = [start, *self.edges[first:last], end][first & 1 :]
        return list(zip(bounds[::2], bounds[1::2], strict=False))

    def total(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2]) if self.edges else 0
