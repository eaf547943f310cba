"""Each id, force and place that two independent readers find in a PDU is one that the rules read."""

import contextlib
import subprocess
from xml.etree import ElementTree

from opendis.PduFactory import createPdu

from gateway.wire import dis_places, mentions
from gateway.wire.capture.writer import CaptureWriter
from gateway.wire.records import Role
from tests.support import needs, pdus

TYPES = sorted(set(range(1, 73)) - set(range(46, 51)))


def blank(pdu_type: int) -> bytes:
    return pdus.pdu(pdu_type, mentions.FAMILY_OF[pdu_type], bytes(180))


def ids_of(pdu_type: int) -> set[int]:
    return {at for at, role in dis_places.places(blank(pdu_type)) if role is Role.SITE}


def test_against_tshark(tmp_path):
    with CaptureWriter(tmp_path / "all.pcap") as writer:
        for pdu_type in TYPES:
            writer.write(pdu_type, blank(pdu_type))
    command = [needs.program("tshark"), "-r", tmp_path / "all.pcap", "-T", "pdml"]
    packets = ElementTree.fromstring(subprocess.run(command, capture_output=True, check=True).stdout).iter("packet")
    missed, found = [], 0
    for pdu_type, packet in zip(TYPES, packets, strict=True):
        (proto,) = packet.findall("proto[@name='dis']")
        ours = {
            "dis.entity_id_site": ids_of(pdu_type),
            "dis.force_id": {dis_places.FORCES.get(pdu_type)},
            "dis.entity_location.x": {dis_places.LOCATIONS.get(pdu_type)},
            "dis.location.x": {dis_places.LOCATIONS.get(pdu_type)},
        }
        for field in (each for each in proto.iter("field") if each.get("name") in ours and each.get("size") != "4"):
            at, found = int(field.get("pos")) - int(proto.get("pos")), found + 1
            missed += [] if at in ours[field.get("name")] else [(pdu_type, field.get("name"), at)]
    assert found > 60 and missed == []


def marked(value, depth=0):
    """The names of the classes of the records whose first field is not zero."""
    fields = getattr(value, "__dict__", {})
    for name, each in fields.items():
        if name in ("siteID", "site", "forceId", "forceID") and each == 1:
            yield "force" if name.startswith("force") else "id"
        elif name == "x" and type(value).__name__ == "Vector3Double" and each:
            yield "place"
        elif depth < 3:
            yield from marked(each, depth + 1)


def test_against_open_dis():
    missed, found = [], 0
    # It takes 6 and 41 for other types, leaves out a Receiver's radio, and gives 69 the two ids of a shot.
    for pdu_type in sorted(set(TYPES) - {6, 27, 41, 69}):
        ours = {
            "id": {at + 1 for at in ids_of(pdu_type)},
            "force": {dis_places.FORCES.get(pdu_type)},
            "place": {dis_places.LOCATIONS.get(pdu_type, -99) + each for each in range(8)},
        }
        for at in range(12, 130):
            kinds = []
            with contextlib.suppress(Exception):  # it cannot read every type
                kinds = list(marked(createPdu(blank(pdu_type)[:at] + b"\1" + blank(pdu_type)[at + 1 :])))
            found += len(kinds)
            missed += [(pdu_type, kind, at) for kind in kinds if at not in ours[kind]]
    assert found > 60 and missed == []
