"""Fits the weights of `history.py` to the updates that the encoder has seen, and chooses which are worth sending."""

import numpy as np

from gateway.base.arrays import Table
from gateway.replica.coding.history import CUE_WEIGHT, MOST_LESSONS, MOST_WEIGHT, ONE_WEIGHT
from gateway.replica.coding.residuals import FEATURES, RULES, WEIGHTS, WEIGHTS_AT
from gateway.replica.coding.state import PER_SECOND

REVIEW_TICKS = PER_SECOND // 2
LEAST_SAMPLES, MOST_SAMPLES = 100, 2500  # between two fits of a rule. Each waits for as many as all before it had
KEPT = 0.25  # of the sums, at each fit
RIDGE, LEAST_RIDGE = 1e-5, 2.0
FAINT_WORTH = 10.0  # of a step of error that is saved
WORTH = 100.0  # the fall in the misfit, times the samples, that pays for a lesson


class Teacher:
    def __init__(self, coder: Table) -> None:
        self._coder = coder[0]
        self._weights = self._coder["model"][WEIGHTS_AT : WEIGHTS_AT + RULES * WEIGHTS].reshape(RULES, WEIGHTS)
        self._wanted = np.full(RULES, LEAST_SAMPLES)
        self._waiting: dict[int, Table] = {}
        self._review_tick = 0

    def prepare(self, tick: int, most_bytes: int) -> None:
        """Give the coder the lessons for its next frame."""
        if tick >= self._review_tick:
            self._review_tick = tick + REVIEW_TICKS
            for rule in np.flatnonzero(self._coder["samples"] >= self._wanted).tolist():
                self._fit(rule)
        if self._waiting or self._coder["lesson_count"]:
            self._coder["lesson_count"] = count = min(len(self._waiting), MOST_LESSONS, most_bytes // 120)
            for place, rule in enumerate(list(self._waiting)[:count]):
                self._coder["lessons"][place] = rule, *self._waiting.pop(rule)

    def _fit(self, rule: int) -> None:
        coder, old = self._coder, self._weights[rule]
        features, gain = _solve(coder["feature_sums"][rule], old[:FEATURES], ONE_WEIGHT)
        cues, cue_gain = _solve(coder["cue_sums"][rule], old[FEATURES:-1], CUE_WEIGHT)
        forgone = np.concatenate([[0], np.cumsum(coder["faint_gains"][rule])])
        least = int(forgone.argmin())
        if (gain + cue_gain) * 2 * self._wanted[rule] + FAINT_WORTH * (forgone[old[-1]] - forgone[least]) > WORTH:
            self._waiting[rule] = np.concatenate([features, cues, [least]])
        coder["faint_gains"][rule] *= KEPT
        coder["samples"][rule], self._wanted[rule] = 0, min(MOST_SAMPLES, 2 * self._wanted[rule])
        coder["feature_sums"][rule] *= KEPT
        coder["cue_sums"][rule] *= KEPT


def _solve(lower: Table, old: Table, one: int) -> tuple[Table, float]:
    """Weights, and the share by which they lower the misfit."""
    sums = lower + np.tril(lower, -1).T
    products = sums[:-1, :-1]
    ridge = np.diag(RIDGE * products.diagonal() + LEAST_RIDGE)
    new = np.rint(one * np.linalg.solve(products + ridge, sums[-1, :-1])).clip(-MOST_WEIGHT, MOST_WEIGHT)
    before, after = (each @ sums @ each for each in (np.append(weights / one, -1) for weights in (old, new)))
    gain = (before - after) / (before + one / 8)
    return (new, gain) if gain > 0.002 else (old, 0.0)
