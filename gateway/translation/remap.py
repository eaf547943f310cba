"""Other exercise ids, site ids and entity types, written into every field that holds one. No other byte changes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import dis, dis_places
from gateway.wire.records import Malformed, Role
from gateway.wire.simnet import pdus
from gateway.wire.simnet.association import Apdu


@dataclass(frozen=True, slots=True)
class Remap:
    """Each mapping is applied once, so two ids can be swapped. Types are modern DIS types, from `pack_type`."""

    exercises: Mapping[int, int] = field(default_factory=dict)
    sites: Mapping[int, int] = field(default_factory=dict)
    types: Mapping[int, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.exercises or self.sites or self.types)

    def inverse(self) -> "Remap":
        """For traffic in the other direction. Where several map to one, the first comes back."""
        return Remap(
            *(
                {new: old for old, new in reversed(list(each.items()))}
                for each in (self.exercises, self.sites, self.types)
            )
        )

    def without_clashes(self) -> "Remap":
        """Make the mapping one to one. If site 1 becomes 7, another LAN's site 7 appears on this one as 1."""
        return Remap(_permutation(self.exercises), _permutation(self.sites), self.types)

    def in_places(
        self,
        pdu: bytes,
        exercise_at: int,
        places: Iterable[tuple[int, Role]],
        type_bytes: int,
        retype: Callable[[int], int],
    ) -> bytes:
        changed = bytearray(pdu)
        changed[exercise_at] = self.exercises.get(pdu[exercise_at], pdu[exercise_at])
        for at, role in places:
            size = 2 if role is Role.SITE else type_bytes
            old = int.from_bytes(pdu[at : at + size])
            changed[at : at + size] = (self.sites.get(old, old) if role is Role.SITE else retype(old)).to_bytes(size)
        return bytes(changed)

    def dis(self, pdu: bytes) -> bytes:
        """One PDU, with at least a whole header."""
        places = dis_places.places(pdu) if self.sites or self.types else ()
        return self.in_places(pdu, dis.EXERCISE_AT, places, 8, lambda old: self.types.get(old, old))

    def simnet(self, apdu: Apdu, table: TypeTable) -> Apdu:
        """An object type changes if its DIS counterpart does. In a PDU of unknown layout, only the envelope changes."""

        def retype(code: int) -> int:
            new = self.types.get(table.to_dis(code)) if self.types and table.has_row(code) else None
            return code if new is None else table.to_simnet(new)

        try:
            data = self.in_places(apdu.data, 2, pdus.layout(apdu.protocol, apdu.data).places(apdu.data), 4, retype)
        except Malformed:
            data = apdu.data
        originator, respondent = (
            (self.sites.get(site, site), host) for site, host in (apdu.originator, apdu.respondent)
        )
        group = self.exercises.get(apdu.group, apdu.group) if apdu.group else 0  # group 0 is everybody, not an exercise
        return apdu._replace(group=group, originator=originator, respondent=respondent, data=data)


def _permutation(one_to_one: Mapping[int, int]) -> dict[int, int]:
    """Each chain of changes is closed into a ring."""
    rings = dict(one_to_one)
    for freed in one_to_one.keys() - one_to_one.values():
        last = freed
        while last in one_to_one:
            last = one_to_one[last]
        rings[last] = freed
    return rings
