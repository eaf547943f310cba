"""Shares a line's room for speech among those who are talking: exact if it fits, coarser if not, and refused last."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.base.clock import SECOND
from gateway.base.outcomes import Quality

WINDOW_NS = SECOND // 2
CONTESTED_SHARE = 0.5  # of what the events leave, while state or other messages want more than they get
SAFE_SHARE = 0.97  # of a line that nothing else is short of
LEAST_GOOD = Quality.CODEC2_3200  # up to this, speech may take all that state does not need to stay alive
RANK_STEPS = 3  # a net that ranks higher is this many steps of quality ahead


class Budget(NamedTuple):
    most_bps: float  # for speech to be understood at all
    fair_bps: float  # for it to sound better than that


class Claim(NamedTuple):
    rank: int
    costs_bps: dict[Quality, float]  # of each quality that it may have, from the worst

    @property
    def least_bps(self) -> float:
        return min(self.costs_bps.values())


class Grant(NamedTuple):
    quality: Quality
    copies: int  # of each frame


class OtherLoad:
    """What the rest of the traffic lately took of one peer's line."""

    def __init__(self, now_ns: int) -> None:
        self._since_ns = now_ns
        self._bytes, self._bps = [0, 0, 0], [0.0, 0.0, 0.0]

    def note(self, now_ns: int, ahead_bytes: int, event_bytes: int, other_bytes: int) -> None:
        """One packet's bytes: of the events that go before speech, of those that go after it, and of state and bulk."""
        if (elapsed_ns := now_ns - self._since_ns) >= WINDOW_NS:
            kept = 0.5 ** (elapsed_ns / WINDOW_NS)
            latest = (8 * SECOND * size / elapsed_ns for size in self._bytes)
            self._bps = [kept * old + (1 - kept) * new for old, new in zip(self._bps, latest, strict=True)]
            self._since_ns, self._bytes = now_ns, [0, 0, 0]
        self._bytes[0] += ahead_bytes
        self._bytes[1] += event_bytes
        self._bytes[2] += other_bytes

    def budget(self, now_ns: int, payload_bps: float, state_floor: float, is_contested: bool) -> Budget:
        self.note(now_ns, 0, 0, 0)
        ahead_bps, events_bps, _ = self._bps
        most_bps = payload_bps * (1 - state_floor) - ahead_bps
        fair_bps = CONTESTED_SHARE * (payload_bps - ahead_bps - events_bps)
        unused_bps = 0.0 if is_contested else SAFE_SHARE * payload_bps - sum(self._bps)
        return Budget(most_bps, min(most_bps, max(fair_bps, unused_bps)))


def share_out(claims: Sequence[Claim], budget: Budget, most_copies: int) -> list[Grant]:
    """Each gets its least. Then all rise a step at a time, higher ranks sooner, and of equals the first listed.

    Exact speech costs six times the best codec, so nobody has it until all have that codec. Copies come last.
    """
    qualities = [min(claim.costs_bps, key=claim.costs_bps.__getitem__) for claim in claims]
    used_bps = sum(claim.least_bps for claim in claims)
    steps = sorted(
        (quality == Quality.EXACT, quality - RANK_STEPS * claim.rank, place, quality)
        for place, claim in enumerate(claims)
        for quality in claim.costs_bps
        if quality > qualities[place]
    )
    for _, _, place, quality in steps:
        rank, costs_bps = claims[place]
        more_bps = costs_bps[quality] - costs_bps[qualities[place]]
        is_needed = quality <= LEAST_GOOD or (rank > 0 and quality < Quality.EXACT)
        if used_bps + more_bps <= (budget.most_bps if is_needed else budget.fair_bps):
            qualities[place], used_bps = quality, used_bps + more_bps
    copies = [1] * len(claims)
    for copy in range(2, most_copies + 1):
        for place, (claim, quality) in enumerate(zip(claims, qualities, strict=True)):
            if copies[place] == copy - 1 and used_bps + claim.costs_bps[quality] <= budget.fair_bps:
                copies[place], used_bps = copy, used_bps + claim.costs_bps[quality]
    return list(map(Grant, qualities, copies))
