"""Gathers what a long run finds wrong, and ends it."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import NoReturn

MOST_PRINTED = 40


class Verdict:
    def __init__(self, now_s: Callable[[], float]) -> None:
        self._now_s, self.faults = now_s, 0
        self._is_void = False

    def void(self, why: str) -> None:
        if not self._is_void:
            self._is_void = True
            print(f"VOID at {self._now_s():.1f} s: {why}. The faults that follow may not be the gateway's.", flush=True)

    def complain(self, text: str) -> None:
        self.faults += 1
        if self.faults <= MOST_PRINTED:
            print(f"FAULT at {self._now_s():.1f} s: {text}", flush=True)

    def require(self, holds: object, text: str) -> None:
        if not holds:
            self.complain(text)

    def require_flat(self, what: str, samples: Sequence[float], most_growth: float) -> None:
        """The first third is for warming up. Medians, because a sample may fall in a surge."""
        if third := len(samples) // 3:
            before, after = median(samples[-2 * third : -third]), median(samples[-third:])
            print(f"{what}: {before:,.1f} in the middle third, and {after:,.1f} in the last")
            self.require(after - before <= most_growth, f"{what} grew by over {most_growth:,}")

    def exit(self) -> NoReturn:
        print(f"{self.faults} faults" + ", in a run that is void" * self._is_void)
        raise SystemExit(1 if self.faults or self._is_void else 0)
