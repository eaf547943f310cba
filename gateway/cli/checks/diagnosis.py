"""What a check found."""

from enum import StrEnum
from typing import NamedTuple


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"  # could not be judged, or is only worth knowing
    WARNING = "warning"
    FAULT = "FAULT"  # traffic will not cross until it is mended


class Diagnosis(NamedTuple):
    grade: Grade
    text: str
