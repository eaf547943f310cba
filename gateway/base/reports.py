"""What gateways tell each other of themselves. These cross the link as JSON, so all their text may be a peer's.

A summary says nothing of entities, not even how many there are, since any of them may be denied to its reader.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

Document = dict[str, Any]  # a JSON object
SiteRoute = tuple[str, ...]  # the sites that lead to a site, ending with that site. Empty for this one
LARGEST = 2**64


class _Bounded:
    """Has pydantic refuse a peer's number beyond LARGEST, so that no sum or change of unit can overflow.

    Its own `Field` would do the same, but most commands import this module and have no other need of pydantic.
    """

    @staticmethod
    def __get_pydantic_core_schema__(kind: type, schema_of: Callable[[type], Document]) -> Document:
        return schema_of(kind) | {"ge": -LARGEST, "le": LARGEST}


Figure = Annotated[float, _Bounded]
Integer = Annotated[int, _Bounded]


class LinkSummary(NamedTuple):
    """One end's view of a link."""

    peer: str
    own_name: str  # what the peer calls itself, where that differs
    up: bool
    level: str
    sent_bps: Figure
    received_bps: Figure
    rate_bps: Figure  # as estimated
    round_trip_s: Figure
    loss: Figure
    paths: dict[str, Literal["in use", "ready", "down"]] = {}  # by name  # noqa: RUF012


class SiteSummary(NamedTuple):
    name: str
    healthy: bool
    problems: tuple[tuple[str, str], ...]  # each a kind, and the LAN or the peer that it is about
    links: tuple[LinkSummary, ...]
    exercise_digest: str = ""  # of its exercise file. The file itself never crosses, since it decides who gets in


# A private site declines to share its summary. A site is silent when a link on the way to it is down, and late when
# they are all up, but its report has not come in time.
Standing = Literal["reporting", "private", "late", "silent"]


class SiteReport(NamedTuple):
    """The latest that is known of one site."""

    route: SiteRoute
    standing: Standing
    age_s: Figure | None  # None if it has never been heard from
    summary: SiteSummary | None  # only while it is reporting


def site_name(route: SiteRoute, own_name: str) -> str:
    return route[-1] if route else own_name


class Talker(NamedTuple):
    """One simulator's traffic of one kind, on one line."""

    simulator: str  # site:application. Empty for what is not DIS, and for the sum of the lightest talkers
    pdu_type: Integer
    frequency_hz: Integer  # of a radio's speech, or else 0
    bps: Figure


class LineUse(NamedTuple):
    peer: str
    rate_bps: Figure
    sent_bps: Figure  # with the headers, which no talker is charged for
    talkers: tuple[Talker, ...]


class InvalidSender(NamedTuple):
    lan: str
    address: str  # empty if it is not known
    simulator: str  # as far as its PDUs can be read
    cause: str
    pdus: Integer
    ago_s: Figure


@dataclass(frozen=True, slots=True)
class PeerView:
    peer: str
    is_sent: bool
    reason: str  # the rule or the level of detail that applies, in plain words
    sent_ago_s: Figure | None
    is_exact: bool = False  # the peer puts its datagrams on its LAN as they are, and may keep no row for it


@dataclass(frozen=True, slots=True)
class LanView:
    lan: str
    is_shown: bool
    reason: str


@dataclass(frozen=True, slots=True)
class Explanation:
    """Where one site heard an entity, and what it tells each peer and LAN of it. The marking is text from outside."""

    entity: str  # site:application:entity
    exercise: Integer
    marking: str
    heard_on: str  # such as: LAN "eth1"
    heard_ago_s: Figure
    has_ended: bool
    position: tuple[Figure, Figure, Figure]  # degrees of latitude and longitude, and metres of height
    peers: tuple[PeerView, ...]
    lans: tuple[LanView, ...] = ()  # those on its channel, but for the one that it was heard on
    source: str | None = None  # the peer that it came from, or None if it was heard on a LAN
    channel: Integer = 0
    key: Integer = 0


class Finding(NamedTuple):
    """One site's part of the answer to a question. In it, the name of the peer that asked is left blank."""

    route: SiteRoute
    entities: tuple[Explanation, ...] = ()
    lines: tuple[LineUse, ...] = ()
    invalid: tuple[InvalidSender, ...] = ()
