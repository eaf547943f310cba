"""What became of each PDU that was given to a translator."""

from collections import Counter
from enum import Enum

from gateway.base.journal import Journal

# What has no counterpart and yet decides who wins.
UNFAIR = {
    ("dis", "minefield_state"): "SIMNET vehicles will not see these mines",
    ("dis", "point_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "linear_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "areal_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "environmental_process"): "SIMNET crews will see through this smoke or weather",
    ("dis", "directed_energy_fire"): "it cannot harm SIMNET vehicles",
    ("dis", "stop_freeze"): "SIMNET simulators will carry on",
    ("dis", "stop_freeze_r"): "SIMNET simulators will carry on",
}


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


class Fairness:
    """Warnings about PDUs whose loss in translation changes the outcome of a fight.

    Tells of each kind once. Two LANs of a gateway may notice the same loss, so they share a topic.
    """

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._untold = set(UNFAIR)

    def note_loss(self, now_ns: int, dialect: str, name: str) -> None:
        if (dialect, name) in self._untold:
            self._untold.remove((dialect, name))
            what = f"{dialect.upper()} {name.replace('_', ' ')}"
            text = f"The fight may not be fair: {what} has no counterpart, so {UNFAIR[dialect, name]}."
            self._journal.warn(now_ns, text, what)
