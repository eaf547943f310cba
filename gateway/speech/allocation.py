"""Shares a line's room for speech among those who are talking: exact if it fits, coarser if not, and refused last."""

from collections.abc import Sequence
from typing import NamedTuple

from gateway.base.clock import NEVER, SECOND
from gateway.base.outcomes import Quality

WINDOW_NS = SECOND // 2
# On a full line, speech has a share of what the events leave. For qualities up to `GOOD`, the share grows slowly while
# the picture is sharp, and shrinks fast while state is being thinned. For better qualities it is LEAST_SHARE.
LEAST_SHARE, FIRST_SHARE, MOST_SHARE = 0.5, 0.6, 0.74
RISE_A_SECOND, FALL_A_SECOND = 0.02, 0.2
KEEPING = 1.05  # a transmission may pass the budget by this much to keep its codec, since a change can be heard
SAFE_SHARE = 0.97  # speech may fill a line up to this share, while no other traffic is short of room
FAIR, GOOD = Quality.CODEC2_3200, Quality.OPUS_8K
SHORT_NS = 60 * SECOND  # for this long after a line was short, exact speech gets only spare room
RANK_STEPS = 3  # a net that ranks higher is this many steps of quality ahead


class Budget(NamedTuple):
    """What all of a line's speech may take."""

    most_bps: float  # to reach `FAIR`: all that state does not need to stay alive
    good_bps: float  # to reach `GOOD`
    spare_bps: float  # for anything better, and for copies
    exact_bps: float  # if all of it can then cross byte for byte


class Claim(NamedTuple):
    """What one transmission asks for."""

    rank: int
    costs_bps: dict[Quality, float]  # of each quality that it may have, from the worst
    present: Quality = Quality.REFUSED  # its quality so far, if it has begun

    @property
    def least_bps(self) -> float:
        return min(self.costs_bps.values())


class Grant(NamedTuple):
    """What one transmission is given."""

    quality: Quality
    copies: int  # of each frame


class OtherLoad:
    """What the rest of the traffic lately took of one peer's line."""

    def __init__(self, now_ns: int) -> None:
        self._since_ns, self._short_ns = now_ns, -NEVER
        self._lowest_bps, self._lowest_ns = 0.0, -NEVER
        self._share, self._shared_ns = FIRST_SHARE, now_ns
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

    def note_state(self, now_ns: int, is_thinned: bool, is_short: bool) -> None:
        """Move speech's share, as entity state is thinned or not. Call while there is speech.

        `is_short` means that the speech does not fit as it is, or has starved state for seconds.
        """
        step = (-FALL_A_SECOND if is_thinned else RISE_A_SECOND) * min(WINDOW_NS, now_ns - self._shared_ns) / SECOND
        self._share = min(MOST_SHARE, max(LEAST_SHARE, self._share + step))
        self._shared_ns, self._short_ns = now_ns, now_ns if is_short else self._short_ns

    def budget(self, now_ns: int, payload_bps: float, state_floor: float, is_contested: bool) -> Budget:
        self.note(now_ns, 0, 0, 0)
        ahead_bps, events_bps, _ = self._bps
        most_bps = payload_bps * (1 - state_floor) - ahead_bps
        left_bps = payload_bps - ahead_bps - events_bps
        unused_bps = 0.0 if is_contested else SAFE_SHARE * payload_bps - sum(self._bps)
        good_bps, spare_bps = (min(most_bps, max(share * left_bps, unused_bps)) for share in (self._share, LEAST_SHARE))
        if payload_bps <= self._lowest_bps or now_ns - self._lowest_ns > SHORT_NS:
            self._lowest_bps, self._lowest_ns = payload_bps, now_ns
        spare_bps *= self._lowest_bps / payload_bps  # an estimate that has just risen may be too high
        is_short = now_ns - self._short_ns < SHORT_NS
        return Budget(most_bps, good_bps, spare_bps, spare_bps if is_short else most_bps - events_bps)


def share_out(claims: Sequence[Claim], budget: Budget, most_copies: int) -> list[Grant]:
    """If they do not all fit as they are, each gets its least, and then all rise a step at a time.

    Higher ranks rise sooner, and of equals the first listed. Exact speech costs six times the best codec, so nobody has
    it until all have that codec. Copies come last.
    """
    best = [max(claim.costs_bps) for claim in claims]
    if (
        sum(claim.costs_bps[quality] for claim, quality in zip(claims, best, strict=True)) <= budget.exact_bps
        and Quality.EXACT in best
    ):
        return _with_copies(claims, best, budget, most_copies)
    qualities = [min(claim.costs_bps, key=claim.costs_bps.__getitem__) for claim in claims]
    used_bps = sum(claim.least_bps for claim in claims)
    steps = sorted(
        (quality == Quality.EXACT, quality - RANK_STEPS * claim.rank, place, quality)
        for place, claim in enumerate(claims)
        for quality in claim.costs_bps
        if quality > qualities[place]
    )
    for _, _, place, quality in steps:
        costs_bps = claims[place].costs_bps
        more_bps = costs_bps[quality] - costs_bps[qualities[place]]
        if used_bps + more_bps <= _limit_bps(budget, claims[place], quality):
            qualities[place], used_bps = quality, used_bps + more_bps
    return _with_copies(claims, qualities, budget, most_copies)


def _limit_bps(budget: Budget, claim: Claim, quality: Quality) -> float:
    if quality <= FAIR or (claim.rank > 0 and quality < Quality.EXACT):
        return budget.most_bps
    if quality > GOOD:
        return budget.spare_bps
    return min(budget.most_bps, budget.good_bps * (KEEPING if claim.present >= GOOD else 1))


def _with_copies(claims: Sequence[Claim], qualities: list[Quality], budget: Budget, most_copies: int) -> list[Grant]:
    copies = [1] * len(claims)
    used_bps = sum(claim.costs_bps[quality] for claim, quality in zip(claims, qualities, strict=True))
    for copy in range(2, most_copies + 1):
        for place, (claim, quality) in enumerate(zip(claims, qualities, strict=True)):
            if copies[place] == copy - 1 and used_bps + claim.costs_bps[quality] <= budget.spare_bps:
                copies[place], used_bps = copy, used_bps + claim.costs_bps[quality]
    return list(map(Grant, qualities, copies))
