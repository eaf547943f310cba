"""PDUs built by the opendis package, which shares no code with the gateway."""

from io import BytesIO

from opendis.DataOutputStream import DataOutputStream
from opendis.dis7 import EntityStatePdu, FirePdu


def _serialised(pdu, kind: int, size: int) -> bytes:
    pdu.pduType = pdu.protocolFamily = kind  # opendis leaves both at zero
    pdu.exerciseID, pdu.length, pdu.pduStatus = 1, size, 0
    pdu.serialize(DataOutputStream(buffer := BytesIO()))
    assert buffer.tell() == size
    return buffer.getvalue()


def tank(site: int, number: int, marking: str, east_m: float = 0) -> bytes:
    pdu = EntityStatePdu()
    pdu.entityID.siteID, pdu.entityID.applicationID, pdu.entityID.entityID = site, 1, number
    pdu.entityType.entityKind = pdu.entityType.domain = pdu.forceId = 1
    pdu.entityLocation.x, pdu.entityLocation.y = 6_378_137.0, east_m
    pdu.marking.characterSet, pdu.marking.characters = 1, list(marking.encode().ljust(11, b"\0"))
    pdu.entityAppearance = pdu.capabilities = 0
    return _serialised(pdu, kind=1, size=144)


def fire(site: int, number: int) -> bytes:
    pdu = FirePdu()
    pdu.firingEntityID.siteID, pdu.firingEntityID.applicationID, pdu.firingEntityID.entityID = site, 1, 1
    pdu.fireMissionIndex = number
    return _serialised(pdu, kind=2, size=96)
