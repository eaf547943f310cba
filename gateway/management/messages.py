"""The records of the management stream. Each is a JSON array, whose first item says what it is."""

from typing import Literal, NamedTuple

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json

from gateway.base.reports import Finding, SiteReport

MAX_TEXT_CHARACTERS = 400
MAX_RECORD_BYTES = 60_000
MAX_HOPS = 3  # from a spoke, by two hubs, to a spoke


class Reports(NamedTuple):
    tag: Literal["s"]
    reports: tuple[tuple[SiteReport, float], ...]  # each with the seconds within which the next will follow


class Receipt(NamedTuple):
    route: tuple[str, ...]  # from the receipt's sender to the site that it speaks for
    stream: int
    first: int  # counting the shots on that stream, from 0
    fates: str  # a `ShotFate` for each shot from the first on, or a full stop


class Receipts(NamedTuple):
    tag: Literal["r"]
    receipts: tuple[Receipt, ...]


class Question(NamedTuple):
    tag: Literal["q"]
    number: int
    wait_s: float
    topic: Literal["entities", "lines"]
    pattern: str | None = None  # with one, every site is asked. It is blank for a site that must not see it
    keys: tuple[int, ...] = ()  # entities that the answer should hold, whatever the pattern


class Reply(NamedTuple):
    tag: Literal["a"]
    number: int
    findings: tuple[Finding, ...]


Record = Reports | Receipts | Question | Reply
_JSON: TypeAdapter[Record] = TypeAdapter(
    Record, config=ConfigDict(str_max_length=MAX_TEXT_CHARACTERS, allow_inf_nan=False)
)


def pack(record: Record) -> bytes:
    return to_json(record)


def unpack(payload: bytes) -> Record:
    """Raises ValueError."""
    return _JSON.validate_json(payload)
