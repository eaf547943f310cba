"""The one way of choosing entities, for rules, priorities, interest, viewers and the order of battle."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import dropwhile, islice
from typing import NamedTuple

Field = int | tuple[int, int] | None  # one number, a range with both ends included, or any number
Pattern = tuple[Field, ...]

# A thing that is no entity may lack a force, a type or a marking. It then has these, which no selector matches.
NO_FORCE, NO_TYPE, NO_MARKING = -1, (), "\0"


class Traits(NamedTuple):
    """What an entity can be chosen by. None stands for what is not known."""

    key: int | None  # exercise, site, application and number, in 16 bits each
    force: int | None = None
    entity_type: tuple[int, ...] | None = None
    marking: str | None = None
    place: tuple[float, float, float] | None = None  # geocentric, for a rule's areas


@dataclass(frozen=True, slots=True)
class Selector:
    """Lists of what to look for. An entity fits a list if it fits any item, and an empty list is left out."""

    entity_types: tuple[Pattern, ...] = ()
    forces: tuple[int, ...] = ()
    entities: tuple[Pattern, ...] = ()
    simulators: tuple[Pattern, ...] = ()
    markings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.entity_types or self.forces or self.names_individuals)

    @property
    def names_individuals(self) -> bool:
        """Whether it can tell apart two entities of one force and type."""
        return bool(self.entities or self.simulators or self.markings)

    def matches_all(self, traits: Traits) -> bool | None:
        """Whether the entity fits every list. None if that depends on something that is not known."""
        return all_of(self._verdicts(traits))

    def matches_any(self, traits: Traits) -> bool | None:
        return any_of(self._verdicts(traits))

    def _verdicts(self, traits: Traits) -> list[bool | None]:
        key, force, entity_type, marking, _ = traits
        verdicts = [
            None if key is None else fits(id_of(key), patterns)
            for patterns in (self.entities, self.simulators)
            if patterns
        ]
        if self.forces:
            verdicts.append(None if force is None else force in self.forces)
        if self.entity_types:
            verdicts.append(
                None if entity_type is None else entity_type != NO_TYPE and fits(entity_type, self.entity_types)
            )
        if self.markings:
            verdicts.append(None if marking is None else marking != NO_MARKING and fits_marking(marking, self.markings))
        return verdicts


NO_LISTS = Selector()


def all_of(verdicts: list[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True


def any_of(verdicts: list[bool | None]) -> bool | None:
    return True if True in verdicts else None if None in verdicts else False


def fits(numbers: tuple[int, ...], patterns: Iterable[Pattern]) -> bool:
    return any(all(map(_fits_field, numbers, pattern)) for pattern in patterns)


def _fits_field(number: int, field: Field) -> bool:
    return field[0] <= number <= field[1] if isinstance(field, tuple) else field in (None, number)


def id_bounds(field: Field) -> tuple[int, int]:
    """The lowest and the highest number that fit one field of an id."""
    return (0, 0xFFFF) if field is None else field if isinstance(field, tuple) else (field, field)


def fits_marking(marking: str, patterns: Iterable[str], heeds_case: bool = False) -> bool:
    """Only * and ? are special, so a bracket in a marking can be written as it is."""
    fold = str if heeds_case else str.casefold
    return any(fnmatchcase(fold(marking), fold(pattern).replace("[", "[[]")) for pattern in patterns)


def plain_beginning(marking: str) -> str:
    """The text before a pattern's first wildcard."""
    return re.split(r"[*?]", marking)[0]


def is_one_run(pattern: Pattern) -> bool:
    """Whether the ids that fit it are consecutive: only stars follow its first range or star."""
    open_fields = dropwhile(lambda field: isinstance(field, int), pattern)
    return all(field is None for field in islice(open_fields, 1, None))


def id_of(key: int) -> tuple[int, int, int]:
    return key >> 32 & 0xFFFF, key >> 16 & 0xFFFF, key & 0xFFFF


def id_text(key: int) -> str:
    return pattern_text(id_of(key))


def pattern_text(pattern: Pattern, separator: str = ":") -> str:
    return separator.join(
        "*" if field is None else "-".join(map(str, field)) if isinstance(field, tuple) else str(field)
        for field in pattern
    )
