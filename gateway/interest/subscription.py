"""A site's interest, as it is stated to a peer.

That is a subscription, and sets of zones and simulators, of which only the changes are sent.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from enum import IntEnum
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from gateway.base.selector import Field, Pattern, Selector
from gateway.interest.settings import AreaShape, Subscription
from gateway.interest.zones import ZONE

SIMULATOR_BYTES = 5  # exercise, site and application
MAX_MEMBERS = 2**16  # zones, and as many simulators, from one peer
MAX_STALE_ZONES = 2**13
MAX_SUBSCRIPTION_BYTES = 65_000  # more than a config can ask for, and less than a record holds
MEMBERS_A_NOTE = 24
_SWITCHES = "is_choosy", "is_waiting", "is_blind", "aggregates", "intercom", "hears_to_horizon"
_RARE = "simulators", "markings", "focus", "stand_ins"


class NoteKind(IntEnum):
    """The first byte of what one interest layer tells another."""

    SUBSCRIPTION = 0
    ADD_ZONES = 1
    REMOVE_ZONES = 2
    ADD_SIMULATORS = 3
    REMOVE_SIMULATORS = 4
    SUMMARY = 5
    INEXACT = 6


@dataclass(frozen=True, slots=True)
class StatedInterest:
    subscription: Subscription
    zones: frozenset[bytes] = frozenset()
    simulators: frozenset[bytes] = frozenset()  # the site's own, so that what shoots at it can be known


def simulator_of(key: int) -> bytes:
    return (key >> 16).to_bytes(SIMULATOR_BYTES)


def united(statements: list[StatedInterest]) -> StatedInterest:
    """What a hub must ask for, so that each of these gets what it wants. If that is too long, it asks for more."""
    statement = _union(statements)
    subscription, members = statement.subscription, max(len(statement.zones), len(statement.simulators))
    if members <= MAX_MEMBERS and len(_packed(subscription)) <= MAX_SUBSCRIPTION_BYTES:
        return statement
    plain = Subscription(channels=subscription.channels)
    return StatedInterest(plain if len(_packed(plain)) <= MAX_SUBSCRIPTION_BYTES else Subscription())


def _union(statements: list[StatedInterest]) -> StatedInterest:
    if len(statements) == 1:
        return statements[0]
    subscriptions = [statement.subscription for statement in statements]

    def joined(name: str) -> Any:
        lists = list(map(attrgetter(name), subscriptions))
        return None if None in lists else tuple(dict.fromkeys(chain.from_iterable(lists)))

    common = {
        "channels": joined("channels"),
        "bands": joined("bands"),
        "pdu_types": joined("pdu_types"),
        "focus": Selector(entities=joined("focus.entities"), markings=joined("focus.markings")),
        "intercom": any(subscription.intercom for subscription in subscriptions),
    }
    if not all(subscription.is_choosy for subscription in subscriptions):
        return StatedInterest(Subscription(**common))
    subscription = Subscription(
        is_choosy=True,
        is_waiting=all(subscription.is_waiting for subscription in subscriptions),
        is_blind=any(subscription.is_blind for subscription in subscriptions),
        hears_to_horizon=any(subscription.hears_to_horizon for subscription in subscriptions),
        aggregates=any(subscription.aggregates for subscription in subscriptions),
        areas=joined("areas"),
        listed=Selector(*(joined(f"listed.{field.name}") for field in fields(Selector))),
        **common,
    )
    zones = frozenset(chain.from_iterable(each.zones for each in statements))
    simulators = frozenset(chain.from_iterable(each.simulators for each in statements))
    return StatedInterest(subscription, zones, simulators)


def _packed(subscription: Subscription) -> bytes:
    """The selector's lists stand among the other fields, and the rare ones only if they hold anything."""
    flat: dict[str, Any] = {}
    for name, value in asdict(subscription).items():
        flat |= value if name == "listed" else {name: value}
    flat["focus"] = [*subscription.focus.entities, *subscription.focus.markings]
    kept = {name: value for name, value in flat.items() if value or name not in _RARE}
    return json.dumps(kept, separators=(",", ":")).encode()


class SubscriptionSender:
    """Brings a peer's copy of our statement up to date, a little at a time. What grows goes before what shrinks."""

    def __init__(self) -> None:
        self._subscription: Subscription | None = None
        self._zones: set[bytes] = set()
        self._simulators: set[bytes] = set()
        self._notes: Iterator[bytes] = iter(())
        self._statement: StatedInterest | None = None
        self.has_notes = False

    def state(self, statement: StatedInterest) -> None:
        if statement != self._statement:
            self._statement, self._notes = statement, self._differences(statement)
            self.has_notes = (
                self._subscription != statement.subscription
                or self._zones != statement.zones
                or self._simulators != statement.simulators
            )

    def next_note(self) -> bytes | None:
        note = next(self._notes, None)
        self.has_notes = note is not None
        return note

    def _differences(self, statement: StatedInterest) -> Iterator[bytes]:
        if len(stale := self._zones - statement.zones) > MAX_STALE_ZONES:  # the line has not kept up with the viewers
            yield from _toggled(NoteKind.REMOVE_ZONES, self._zones, stale)
        yield from _toggled(NoteKind.ADD_ZONES, self._zones, statement.zones - self._zones)
        if statement.subscription != self._subscription:
            self._subscription = statement.subscription
            yield bytes((NoteKind.SUBSCRIPTION,)) + _packed(statement.subscription)
        yield from _toggled(NoteKind.ADD_SIMULATORS, self._simulators, statement.simulators - self._simulators)
        yield from _toggled(NoteKind.REMOVE_ZONES, self._zones, self._zones - statement.zones)
        yield from _toggled(NoteKind.REMOVE_SIMULATORS, self._simulators, self._simulators - statement.simulators)


def _toggled(note: NoteKind, told: set[bytes], members: Iterable[bytes]) -> Iterator[bytes]:
    ordered = iter(sorted(members))
    while some := list(islice(ordered, MEMBERS_A_NOTE)):
        told.symmetric_difference_update(some)
        yield bytes((note,)) + b"".join(some)


class SubscriptionReceiver:
    """A peer's statement, as far as it has come."""

    def __init__(self, assumed: Subscription) -> None:
        self.subscription = assumed
        self.zones: set[bytes] = set()
        self.simulators: set[bytes] = set()

    @property
    def statement(self) -> StatedInterest:
        return StatedInterest(self.subscription, frozenset(self.zones), frozenset(self.simulators))

    def take(self, note: int, body: bytes) -> None:
        """Raises ValueError for what no gateway would send."""
        if note == NoteKind.SUBSCRIPTION:
            self.subscription = _read_subscription(body)
            return
        is_zones = note in (NoteKind.ADD_ZONES, NoteKind.REMOVE_ZONES)
        members, size = (self.zones, ZONE.size) if is_zones else (self.simulators, SIMULATOR_BYTES)
        if len(body) % size or len(members) > 2 * MAX_MEMBERS:
            raise ValueError("a list of zones or simulators is cut short, or too long")
        some = (body[at : at + size] for at in range(0, len(body), size))
        (members.update if note in (NoteKind.ADD_ZONES, NoteKind.ADD_SIMULATORS) else members.difference_update)(some)


def _read_subscription(body: bytes) -> Subscription:
    try:
        stated = json.loads(body)
        channels, bands, pdu_types = stated["channels"], stated["bands"], stated["pdu_types"]
        focus = stated.get("focus", [])
        return Subscription(
            stand_ins=bool(stated.get("stand_ins")),
            focus=Selector(
                entities=_read_patterns([each for each in focus if not isinstance(each, str)]),
                markings=tuple(each for each in focus if isinstance(each, str)),
            ),
            channels=None if channels is None else tuple(int(channel) & 0xFFFFFFFF for channel in channels),
            areas=tuple(_read_area(*area) for area in stated["areas"]),
            listed=Selector(
                entity_types=_read_patterns(stated["entity_types"]),
                forces=tuple(map(int, stated["forces"])),
                entities=_read_patterns(stated["entities"]),
                simulators=_read_patterns(stated.get("simulators", ())),
                markings=tuple(map(str, stated.get("markings", ()))),
            ),
            bands=None if bands is None else tuple((int(low), int(high)) for low, high in bands),
            pdu_types=None if pdu_types is None else tuple(map(int, pdu_types)),
            **{name: bool(stated[name]) for name in _SWITCHES},
        )
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError("a subscription does not have the right fields") from error


def _read_area(points: list[Any], radius_m: float) -> AreaShape:
    area = AreaShape(tuple((float(latitude), float(longitude)) for latitude, longitude in points), float(radius_m))
    if not area.points or not all(map(math.isfinite, (area.radius_m, *chain.from_iterable(area.points)))):
        raise ValueError("an area is empty, or not finite")
    return area


def _read_patterns(patterns: list[Any]) -> tuple[Pattern, ...]:
    return tuple(tuple(map(_read_field, pattern)) for pattern in patterns)


def _read_field(field: Any) -> Field:
    if isinstance(field, list):
        low, high = map(int, field)
        return low, high
    return None if field is None else int(field)
