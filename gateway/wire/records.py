"""A notation for big-endian layouts with counts, choices and bit fields.

A layout is declared once. Decoding, encoding, the dtype for whole batches and the places that hold ids all follow from
it. A decoded record is a flat dictionary; a field that is left out of one encodes as zeros.
"""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np

Fields: TypeAlias = dict[str, Any]
FLOAT32_MAX = float(np.finfo(np.float32).max)


class Malformed(ValueError):
    """The bytes end before the layout does, or contradict it."""


class Role(Enum):
    """What a field holds, for those who rewrite it in place."""

    SITE = auto()  # it begins with a 16-bit site id
    TYPE = auto()  # an entity or object type


@dataclass(slots=True)
class Cursor:
    data: bytes
    at: int = 0
    places: list[tuple[int, Role]] = field(default_factory=list)

    @property
    def left(self) -> int:
        return max(0, len(self.data) - self.at)

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise Malformed(f"it ends after {len(self.data)} bytes, and needs at least {self.at + size}")
        self.at += size
        return self.data[self.at - size : self.at]


class Value:
    """The content of one named field."""

    dtype: Any

    def read(self, cursor: Cursor) -> Any:
        raise NotImplementedError

    def write(self, value: Any) -> bytes:
        """None gives zeros."""
        raise NotImplementedError


class Clause:
    """A stretch of a record, which may hold several fields or none, or depend on earlier ones."""

    names: frozenset[str] = frozenset()
    dtype: Any

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        raise NotImplementedError

    def write_from(self, fields: Fields) -> bytes:
        raise NotImplementedError


class Numbers(Value):
    """One number or a tuple of them, in the letters of `struct`."""

    def __init__(self, letters: str, role: Role | None = None) -> None:
        self._struct, self._letters, self._role = struct.Struct(">" + letters), letters, role
        if len(set(letters)) == 1:
            self.dtype = np.dtype((">" + letters[0], (len(letters),) if len(letters) > 1 else ()))

    def read(self, cursor: Cursor) -> Any:
        if self._role:
            cursor.places.append((cursor.at, self._role))
        numbers = self._struct.unpack(cursor.take(self._struct.size))
        return numbers if len(numbers) > 1 else numbers[0]

    def write(self, value: Any) -> bytes:
        if value is None:
            return bytes(self._struct.size)
        numbers = value if len(self._letters) > 1 else (value,)
        try:
            return self._struct.pack(*numbers)
        except OverflowError:
            return self._struct.pack(*(math.copysign(min(abs(each), FLOAT32_MAX), each) for each in numbers))


class Text(Value):
    """Characters padded with nulls. Latin-1 gives every byte a character, so any text survives."""

    def __init__(self, size: int) -> None:
        self._size, self.dtype = size, np.dtype(("u1", (size,)))

    def read(self, cursor: Cursor) -> str:
        return cursor.take(self._size).rstrip(b"\0").decode("latin-1")

    def write(self, value: str | None) -> bytes:
        return (value or "").encode("latin-1")[: self._size].ljust(self._size, b"\0")


class Opaque(Value):
    def __init__(self, size: int) -> None:
        self._size = size

    def read(self, cursor: Cursor) -> bytes:
        return cursor.take(self._size)

    def write(self, value: bytes | None) -> bytes:
        return (value or b"").ljust(self._size, b"\0")


class Array(Value):
    """A fixed number of values."""

    def __init__(self, count: int, item: Value) -> None:
        self._count, self._item = count, item

    def read(self, cursor: Cursor) -> list[Any]:
        return [self._item.read(cursor) for _ in range(self._count)]

    def write(self, value: list[Any] | None) -> bytes:
        items = list(value or ())
        return b"".join(map(self._item.write, items + [None] * (self._count - len(items))))


class Field(Clause):
    def __init__(self, name: str, value: Value) -> None:
        self.name, self.value, self.names = name, value, frozenset([name])

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        fields[self.name] = self.value.read(cursor)

    def write_from(self, fields: Fields) -> bytes:
        return self.value.write(fields.get(self.name))


class Unused(Clause):
    """Padding. At the end of a PDU it may be missing."""

    def __init__(self, size: int) -> None:
        self.size = size

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        cursor.at += self.size

    def write_from(self, fields: Fields) -> bytes:
        return bytes(self.size)


class Bits(Clause):
    """Bit fields by name and width, from the most significant bit of `size` bytes. The rest are unused."""

    def __init__(self, size: int, /, **widths: int) -> None:
        self.size, self.widths, self.names = size, widths, frozenset(widths)

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        word, shift = int.from_bytes(cursor.take(self.size)), 8 * self.size
        for name, width in self.widths.items():
            shift -= width
            fields[name] = word >> shift & (1 << width) - 1

    def write_from(self, fields: Fields) -> bytes:
        word, shift = 0, 8 * self.size
        for name, width in self.widths.items():
            shift -= width
            word |= (int(fields.get(name, 0)) & (1 << width) - 1) << shift
        return word.to_bytes(self.size)


class Count(Clause):
    """The length of the `Items` or `Characters` of the same name, which come later."""

    def __init__(self, name: str, number: Numbers) -> None:
        self.name, self._number = name, number

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        fields[self.name] = self._number.read(cursor)

    def write_from(self, fields: Fields) -> bytes:
        return self._number.write(len(fields.get(self.name, ())))


class Items(Field):
    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        fields[self.name] = [self.value.read(cursor) for _ in range(fields.pop(self.name))]

    def write_from(self, fields: Fields) -> bytes:
        return b"".join(map(self.value.write, fields.get(self.name, ())))


class Characters(Clause):
    def __init__(self, name: str) -> None:
        self._name, self.names = name, frozenset([name])

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        fields[self._name] = cursor.take(fields.pop(self._name)).decode("latin-1")

    def write_from(self, fields: Fields) -> bytes:
        return str(fields.get(self._name, "")).encode("latin-1")


class Record(Value, Clause):
    """Fields in order. Named in another record it nests, and unnamed it adds its fields to that record's own."""

    def __init__(self, *clauses: Clause | tuple[str, Value]) -> None:
        self.clauses = [Field(*each) if isinstance(each, tuple) else each for each in clauses]
        self.names = frozenset().union(*(each.names for each in self.clauses))

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        for clause in self.clauses:
            clause.read_into(cursor, fields)

    def write_from(self, fields: Fields) -> bytes:
        return b"".join([clause.write_from(fields) for clause in self.clauses])

    def read(self, cursor: Cursor) -> Fields:
        fields: Fields = {}
        self.read_into(cursor, fields)
        return fields

    def write(self, value: Fields | None) -> bytes:
        if value and not self.names.issuperset(value):
            raise KeyError(f"the layout has no {sorted(set(value) - self.names)}")
        return self.write_from(value or {})

    def places(self, data: bytes) -> list[tuple[int, Role]]:
        """The offset of every id and type in these bytes."""
        cursor = Cursor(data)
        self.read(cursor)
        return cursor.places

    def offsets(self) -> dict[str, int]:
        """Where each field starts while all lists are empty. For a list, that is where its count is."""
        found, cursor, fields = dict[str, int](), Cursor(self.write(None)), dict[str, Any]()
        for clause in self._flattened():
            if isinstance(clause, Field | Count):
                found[clause.name] = cursor.at
            clause.read_into(cursor, fields)
        return found | {"end": cursor.at}

    def _flattened(self) -> list[Clause]:
        return [
            each
            for clause in self.clauses
            for each in (clause._flattened() if isinstance(clause, Record) else [clause])
        ]

    def columns(self) -> list[tuple[str, Any]]:
        """The fields of a dtype, for a record of fixed size. A run of bit fields takes the name of its first."""
        found: list[tuple[str, Any]] = []
        for clause in self.clauses:
            if isinstance(clause, Record):
                found += clause.columns()
            elif isinstance(clause, Bits):
                found.append((next(iter(clause.widths)), f">u{clause.size}"))
            elif isinstance(clause, Unused):
                found.append(("", f"V{clause.size}"))
            elif isinstance(clause, Field):
                found.append((clause.name, clause.value.dtype))
        return found


class Choice(Clause):
    """The fields that go with the value of an earlier one."""

    def __init__(self, determinant: str, when: Mapping[int, Record], otherwise: Record | None = None) -> None:
        self._determinant, self._when, self._otherwise = determinant, when, otherwise or Record()
        self.names = self._otherwise.names.union(*(each.names for each in when.values()))

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        self._when.get(fields[self._determinant], self._otherwise).read_into(cursor, fields)

    def write_from(self, fields: Fields) -> bytes:
        return self._when.get(fields.get(self._determinant, 0), self._otherwise).write_from(fields)


class Trailer(Record):
    """Fields that a sender may leave off the end."""

    def read_into(self, cursor: Cursor, fields: Fields) -> None:
        if cursor.left >= len(super().write_from({})):
            super().read_into(cursor, fields)
        else:
            cursor.at = len(cursor.data)

    def write_from(self, fields: Fields) -> bytes:
        return b"" if self.names.isdisjoint(fields) else super().write_from(fields)


U8, U16, U32, I16, I32, F32, F64 = map(Numbers, "BHIhifd")
VECTOR = Numbers("fff")
LOCATION = Numbers("ddd")
ADDRESS = Numbers("HH", Role.SITE)
IDENTIFIER = Numbers("HHH", Role.SITE)
