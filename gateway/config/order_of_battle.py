"""The order-of-battle file: [[unit]] blocks that give entities, by id or marking, to named units."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import AliasChoices, Field, ValidationError, model_validator
from pydantic import PlainValidator as Read
from pydantic_core import ErrorDetails

from gateway.base.selector import Pattern, is_one_run, plain_beginning
from gateway.config import selectors
from gateway.config.errors import Conflict, shown
from gateway.config.table import ConfigTable, Selecting, first_complaint
from gateway.config.toml_file import TomlFile
from gateway.config.values import nearest, one_or_more, typed, unknown_key

MAX_UNITS = 20_000
MAX_ITEMS = 4096  # of one unit's ids, or of its markings
MAX_ECHELONS = 8
MAX_NAME_CHARACTERS = 31  # an aggregate's marking
MAX_MARKING_CHARACTERS = 11  # an entity's marking
# Patterns that no index can tell apart are tried one by one, so these are limited.
MAX_ALIKE = 64  # markings with the same text before their first wildcard
MAX_SCATTERED = 256  # types, forces, and id patterns that are not one run of ids
_KEYS = ("name", "parent", "ids", "markings", *Selecting.written_keys())


def _name(value: object) -> str:
    text = typed(value)
    if not re.fullmatch(rf"[ -~]{{1,{MAX_NAME_CHARACTERS}}}", text):
        raise ValueError(
            f"{shown(value)} cannot name a unit. Write 1 to {MAX_NAME_CHARACTERS} ASCII characters in quotes, "
            'such as "A/1-66".'
        )
    return text


def _entity_marking(value: object) -> str:
    text = re.sub(r"\*+", "*", selectors.marking(value))
    if len(text.replace("*", "")) > MAX_MARKING_CHARACTERS:
        raise ValueError(f"{shown(value)} can match no marking. An entity's has {MAX_MARKING_CHARACTERS} characters.")
    return text


class UnitEntry(Selecting):
    """Its members are the entities that fit any of its lists, which may be longer than a config's."""

    name: Annotated[str, Read(_name)]
    parent: Annotated[str | None, Read(_name)] = None
    entities: Annotated[tuple[Pattern, ...], Read(one_or_more(selectors.entity, MAX_ITEMS))] = Field(
        (), validation_alias=AliasChoices("ids", "entity")
    )
    markings: Annotated[tuple[str, ...], Read(one_or_more(_entity_marking, MAX_ITEMS))] = Field(
        (), validation_alias=AliasChoices("markings", "marking")
    )


class _File(ConfigTable):
    unit: tuple[UnitEntry, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_one_tree(self) -> Self:
        if len(self.unit) > MAX_UNITS:
            raise Conflict(f"there are too many [[unit]] blocks. Keep to {MAX_UNITS}.", "unit")
        _refuse_repeats(self.unit)
        _check_parents(self.unit)
        return self


def load_order_of_battle(path: Path) -> tuple[UnitEntry, ...]:
    """Raises ConfigError with the file, the line and the remedy."""
    file = TomlFile.read(path)
    try:
        return _File.model_validate(file.document()).unit
    except ValidationError as error:
        raise file.error(*first_complaint(error, _misshapen)) from None


def _misshapen(error: ValidationError, problem: ErrorDetails) -> str:
    key, is_in_block = str(problem["loc"][-1]), len(problem["loc"]) > 2
    if problem["type"] == "extra_forbidden" and not is_in_block:
        return f"{shown(key)} has no place here. Write only [[unit]] blocks, each above its keys."
    if problem["type"] == "extra_forbidden":
        return f"{key} is given under two spellings. Keep one." if key in _KEYS else unknown_key(key, _KEYS)
    if is_in_block:
        return 'name is missing. Add one, such as name = "A/1-66".'
    return "an order of battle lists units. Write [[unit]], in double brackets, above each."


def _refuse_repeats(units: tuple[UnitEntry, ...]) -> None:
    owners: dict[tuple[str, object], str] = {}
    alike: Counter[str] = Counter()
    scattered = 0
    for index, unit in enumerate(units):
        if ("name", unit.name) in owners:
            raise Conflict("an earlier unit has this name. Give each its own.", "unit", index, "name")
        owners["name", unit.name] = unit.name
        for key, items in (("ids", unit.entities), ("markings", unit.markings)):
            for place, item in enumerate(items, 1):
                if (owner := owners.setdefault((key, item), unit.name)) != unit.name:
                    text = (
                        f"item {place} of {key} is also given to {shown(owner)}. List it under the smallest unit only."
                    )
                    raise Conflict(text, "unit", index, key)
        for marking in unit.markings:
            beginning = plain_beginning(marking)
            alike[beginning] += 1
            if alike[beginning] > MAX_ALIKE:
                text = f"over {MAX_ALIKE} markings have {shown(beginning)} before their first wildcard."
                raise Conflict(f"{text} Spell out more of their beginnings, or list ids.", "unit", index, "markings")
        scattered += sum(not is_one_run(each) for each in (*unit.entities, *unit.simulators))
        scattered += len(unit.entity_types) + len(unit.forces)
        if scattered > MAX_SCATTERED:
            text = f"over {MAX_SCATTERED} items are types, forces, or ids with a number after a star or a range."
            raise Conflict(f"{text} List plain ids or markings.", "unit", index)


def _check_parents(units: tuple[UnitEntry, ...]) -> None:
    parents = {unit.name: unit.parent for unit in units}
    for index, unit in enumerate(units):
        if unit.parent is not None and unit.parent not in parents:
            by_spelling = {name.lower().replace("-", "_"): name for name in parents}
            meant = nearest(unit.parent, by_spelling)
            remedy = f"Did you mean {shown(by_spelling[meant])}?" if meant else "Add a [[unit]] with that name."
            raise Conflict(f"parent = {shown(unit.parent)} is not a unit. {remedy}", "unit", index, "parent")
    superiors = set(parents.values())
    for index, unit in enumerate(units):
        _check_chain(index, unit, parents)
        if not (unit.selector or unit.name in superiors):
            raise Conflict("it has no members. Add ids or markings, or make it another unit's parent.", "unit", index)


def _check_chain(index: int, unit: UnitEntry, parents: dict[str, str | None]) -> None:
    chain = [unit.name]
    while (above := parents[chain[-1]]) is not None:
        if above in chain:
            text = f"its parents go round in a ring. Remove the parent of {shown(chain[-1])}."
            raise Conflict(text, "unit", index, "parent")
        chain.append(above)
        if len(chain) > MAX_ECHELONS:
            raise Conflict(f"it is too far down. Keep to {MAX_ECHELONS} echelons.", "unit", index, "parent")
