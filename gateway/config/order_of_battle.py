"""The order-of-battle file: [[unit]] blocks that give entities, by id or marking, to named units."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gateway.base.text import as_typed
from gateway.config.errors import Conflict, shown
from gateway.config.source import TomlFile
from gateway.config.values import nearest, one_or_more, typed, unknown_key

MAX_UNITS = 20_000
MAX_ITEMS = 4096  # of one unit's ids, or of its markings
MAX_ECHELONS = 8
MAX_NAME_CHARACTERS = 31  # an aggregate's marking
MAX_MARKING_CHARACTERS = 11
MAX_ALIKE = 64  # patterns with the same text before their first wildcard, which are tried one by one


class UnitEntry(NamedTuple):
    name: str
    parent: str | None = None
    ids: tuple[tuple[int, int], ...] = ()  # first and last, each as site, application and number in 48 bits
    markings: tuple[str, ...] = ()


def load_order_of_battle(path: Path) -> tuple[UnitEntry, ...]:
    """Raises ConfigError with the file, the line and the remedy."""
    file = TomlFile.read(path)
    try:
        units = tuple(_unit(index, block) for index, block in enumerate(_blocks(file.document())))
        _refuse_repeats(units)
        _check_parents(units)
    except Conflict as conflict:
        raise file.error(conflict.where, str(conflict)) from None
    return units


def _name(value: object) -> str:
    text = typed(value)
    if not re.fullmatch(rf"[ -~]{{1,{MAX_NAME_CHARACTERS}}}", text):
        raise ValueError(
            f"{shown(value)} cannot name a unit. Write 1 to {MAX_NAME_CHARACTERS} ASCII characters in quotes, "
            'such as "A/1-66".'
        )
    return text


def _id_range(value: object) -> tuple[int, int]:
    fields = re.split(r"\s*[:.]\s*", typed(value))
    while fields[-1:] == ["*"] and 1 < len(fields) <= 3:
        fields.pop()
    match = re.fullmatch(r"((?:[0-9]{1,5}:){0,2})([0-9]{1,5})(?:\s*-\s*([0-9]{1,5}))?", ":".join(fields))
    if not match or (len(fields) < 3 and not typed(value).endswith("*")):
        raise ValueError(
            f'{shown(value)} is not an entity id. Write site, application and number, as "1:3:7", "1:3:1-4" or "1:3:*".'
        )
    *fixed, first, last = map(int, (*fields[:-1], match[2], match[3] or match[2]))
    if max(*fixed, first, last) > 0xFFFF or first > last:
        raise ValueError(f"{shown(value)} is out of range. Write numbers up to 65535, and a range from low to high.")
    return _as_id([*fixed, first, 0, 0]), _as_id([*fixed, last, 0xFFFF, 0xFFFF])


def _as_id(fields: list[int]) -> int:
    return fields[0] << 32 | fields[1] << 16 | fields[2]


def _marking(value: object) -> str:
    text = re.sub(r"\*+", "*", as_typed(value).rstrip()) if isinstance(value, str) else ""
    if not re.fullmatch(r"[ -~]+", text) or len(text.replace("*", "")) > MAX_MARKING_CHARACTERS:
        raise ValueError(
            f"{shown(value)} can match no marking. Write up to {MAX_MARKING_CHARACTERS} ASCII characters in quotes, "
            'with * for any text and ? for any one character, such as "A1?".'
        )
    return text


_KEYS: dict[str, Callable[[object], Any]] = {
    "name": _name,
    "parent": _name,
    "ids": one_or_more(_id_range, MAX_ITEMS),
    "markings": one_or_more(_marking, MAX_ITEMS),
}


def _blocks(document: dict[str, Any]) -> list[dict[str, Any]]:
    for key in document:
        if key != "unit":
            raise Conflict(f"{shown(key)} has no place here. Write only [[unit]] blocks, each above its keys.", key)
    blocks = document.get("unit")
    if not blocks or not isinstance(blocks, list) or not all(isinstance(block, dict) for block in blocks):
        raise Conflict("an order of battle lists units. Write [[unit]], in double brackets, above each.", "unit")
    if len(blocks) > MAX_UNITS:
        raise Conflict(f"there are too many [[unit]] blocks. Keep to {MAX_UNITS}.", "unit")
    return blocks


def _unit(index: int, block: dict[str, Any]) -> UnitEntry:
    fields = {}
    for key, value in block.items():
        if key not in _KEYS:
            raise Conflict(unknown_key(key, _KEYS), "unit", index, key)
        try:
            fields[key] = _KEYS[key](value)
        except ValueError as error:
            raise Conflict(f"{key} = {error}", "unit", index, key) from None
    if "name" not in fields:
        raise Conflict('name is missing. Add one, such as name = "A/1-66".', "unit", index)
    return UnitEntry(**fields)


def _refuse_repeats(units: tuple[UnitEntry, ...]) -> None:
    owners: dict[tuple[str, object], str] = {}
    alike: Counter[str] = Counter()
    for index, unit in enumerate(units):
        if ("name", unit.name) in owners:
            raise Conflict("an earlier unit has this name. Give each its own.", "unit", index, "name")
        owners["name", unit.name] = unit.name
        for key, items in (("ids", unit.ids), ("markings", unit.markings)):
            for place, item in enumerate(items, 1):
                if (owner := owners.setdefault((key, item), unit.name)) != unit.name:
                    text = (
                        f"item {place} of {key} is also given to {shown(owner)}. List it under the smallest unit only."
                    )
                    raise Conflict(text, "unit", index, key)
        for marking in unit.markings:
            beginning = re.split(r"[*?]", marking)[0]
            alike[beginning] += 1
            if alike[beginning] > MAX_ALIKE:
                text = f"over {MAX_ALIKE} markings have {shown(beginning)} before their first wildcard."
                raise Conflict(f"{text} Spell out more of their beginnings, or list ids.", "unit", index, "markings")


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
        if not (unit.ids or unit.markings or unit.name in superiors):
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
