"""The unit that a SIMNET vehicle states in its Vehicle Status (report 5.1.11)."""

from gateway.translation.simnet import annex
from gateway.translation.simnet.annex_writer import DATA_TYPE
from gateway.wire import dis
from gateway.wire.records import Malformed
from gateway.wire.simnet import association, collection, pdus

_TYPES = (
    "Unit", "Army", "Battalion", "Battery", "Brigade", "Company", "Corps", "Division", "Flight", "Group", "Platoon",
    "Regiment", "Section", "Squad", "Squadron", "Task Force", "Team", "Troop", "Wing",
)  # fmt: skip


def posting_of(datagram: bytes) -> tuple[int, tuple[str, ...]] | None:
    """Its force, and its units from the largest; or None unless the datagram carries a Vehicle Status with any."""
    if not datagram.endswith(dis.ANNEX_TAG) or not dis.is_framed(datagram) or datagram[dis.TYPE_AT] != DATA_TYPE:
        return None
    for apdu in association.split(annex.read_body(datagram)[0])[0]:
        try:
            status = pdus.decode(apdu.protocol, apdu.data)
        except Malformed:
            break
        if apdu.protocol == collection.PROTOCOL and status["kind"] == collection.CollectionKind.VEHICLE_STATUS:
            unit = status["unit"]
            names = tuple(_name(*each) for each in unit["hierarchy"] if any(each))
            return (unit["force"], names) if unit["organization"] and names else None
    return None


def _name(number: int, unit_type: int) -> str:
    kind = _TYPES[unit_type if unit_type < len(_TYPES) else 0]
    return f"{kind} {number}" if number else kind
