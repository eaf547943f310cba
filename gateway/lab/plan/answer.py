"""The verdicts at every rate that was asked about, and which rate to choose."""

from dataclasses import dataclass

from gateway.lab.plan import words
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.verdict import Fit, Verdict


@dataclass(frozen=True, slots=True)
class Answer:
    question: PlanQuestion
    verdicts: tuple[Verdict, ...]  # by rising rate
    input_warnings: tuple[str, ...]

    @property
    def recommended(self) -> Verdict | None:
        """The lowest rate that fits, or else the highest that is only tight."""
        fitting = [each for each in self.verdicts if each.grade == Fit.FITS]
        tight = [each for each in self.verdicts if each.grade == Fit.TIGHT]
        return fitting[0] if fitting else tight[-1] if tight else None

    @property
    def featured(self) -> Verdict:
        return self.recommended or self.verdicts[-1]

    @property
    def headline(self) -> str:
        line = words.line_rate(self.featured.result.rate_bps)
        if self.question.bottlenecks:
            line += f" with a bottleneck of {words.line_rate(min(each.rate_bps for each in self.question.bottlenecks))}"
        return {
            Fit.FITS: f"The exercise fits {line}.",
            Fit.TIGHT: f"The exercise fits {line}, but only with a loss of quality.",
            Fit.OVERLOADED: f"The exercise does not fit {line}.",
        }[self.featured.grade]

    @property
    def advice(self) -> str:
        chosen = self.recommended
        if chosen is None:
            return "None of these rates carries the exercise over this path."
        rate = words.line_rate(chosen.result.rate_bps)
        if chosen.grade == Fit.FITS:
            return f"Recommended: {rate}, the lowest of these rates that fits."
        return f"Recommended: {rate} or more. None of these rates fits without a loss of quality."
