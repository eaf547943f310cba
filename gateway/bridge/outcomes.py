"""What became of each PDU that was given to a translator."""

from collections import Counter
from enum import Enum


class Outcome(Enum):
    """Each PDU has exactly one. The name in lower case is a metric label, and the value is for people."""

    TRANSLATED = "translated"
    ASSOCIATION = "a retry or an acknowledgement, which needs no translation"
    NO_COUNTERPART = "no counterpart"
    NO_TYPE = "its type has no counterpart"
    OUTSIDE = "outside the terrain"
    UNKNOWN_VEHICLE = "about a vehicle that has not been seen"
    UNKNOWN_KIND = "unknown kind or version"
    TRUNCATED = "cut short"
    BAD_VALUE = "a value is out of range or not a number"
    NOT_A_ROTATION = "its matrix is not a rotation"
    TABLE_FULL = "a table is full"
    EXPIRED = "older than SIMNET lets it be"


class Untranslatable(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Tally(Counter[tuple[str, str, Outcome]]):
    """Counts by dialect, name of PDU and outcome. All three come from fixed lists."""

    def add(self, dialect: str, name: str, outcome: Outcome, count: int = 1) -> None:
        if count:
            self[dialect, name, outcome] += int(count)

    def of(self, outcome: Outcome) -> int:
        return sum(count for (_, _, each), count in self.items() if each is outcome)
