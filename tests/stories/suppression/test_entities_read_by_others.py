"""Wireshark and opendis, which share no code with the gateway, read each kind of PDU that it regenerates."""

import subprocess
from io import BytesIO

import pytest
from opendis.DataInputStream import DataInputStream
from opendis.dis7 import AttributePdu
from opendis.PduFactory import createPdu

from gateway.wire.capture import CaptureWriter
from tests.support import needs, pdus
from tests.support.exercise import two_sites
from tests.support.pdus import COUPLED, DEACTIVATED, EQUATOR_M, joint, tank
from tests.support.tracks import every

FIELDS = {"euler": (1, -0.5, 0.25), "marking": b"A11", "force": 2, "records": [joint(0.75), pdus.attached_part(896)]}


def reports(time_s):
    yield from (tank(version, time_s, speed_mps=5, version=version, **FIELDS) for version in (4, 5, 6, 7))
    yield pdus.bundle(tank(8, time_s, status=COUPLED), pdus.attribute(8, time_s=time_s))
    yield pdus.state_update(9, time_s, (EQUATOR_M, 3, 4), records=[joint(-1.5)]) if time_s else tank(9, **FIELDS)
    yield tank(10, time_s, appearance=DEACTIVATED if time_s else 0)
    yield pdus.transmitter(11, radio=3, keyed=True, time_s=time_s)
    for build in (pdus.receiver, pdus.emission, pdus.designator, pdus.iff, pdus.aggregate, pdus.environmental_process):
        yield build(11, time_s=time_s)


@pytest.fixture(scope="module")
def last():
    """The last datagram on each subject, by PDU type and entity number. The gateway made each of them itself."""
    exercise = two_sites()
    exercise.near.play(every(2, 10, reports))
    exercise.after(9, exercise.near.kill)
    exercise.run(11)
    moving = [state.payload for state in pdus.states(exercise.far.heard) if state.velocity[1]]
    exercise.run(6)
    return {(payload[2], payload[17]): payload for payload in exercise.far.payloads() + moving}


def east_m(payload):
    return 5 * pdus.seconds_between(0, pdus.stamp_of(payload))


def test_opendis_reads_regenerated_entity_states(last):
    for version in (4, 5, 6, 7):
        pdu = createPdu(last[1, version])
        place, angles = pdu.entityLocation, pdu.entityOrientation
        assert (pdu.protocolVersion, pdu.entityID.entityID, pdu.forceId, pdu.length) == (version, version, 2, 176)
        expected = EQUATOR_M, east_m(last[1, version]), 10 * version
        assert (place.x, place.y, place.z) == pytest.approx(expected, abs=0.02)
        assert (angles.psi, angles.theta, angles.phi) == pytest.approx(FIELDS["euler"], abs=0.002)
        assert pdu.entityLinearVelocity.y == pytest.approx(5, abs=0.01)
        assert (pdu.marking.charactersString(), len(pdu.variableParameters)) == ("A11", 2)
    assert createPdu(last[1, 9]).entityLocation.z == pytest.approx(4, abs=0.02)
    assert createPdu(last[1, 10]).entityAppearance == DEACTIVATED


def test_opendis_reads_regenerated_reports(last):
    """It has no sound reader for Receiver, IFF, Aggregate State or Environmental Process."""
    radio = createPdu(last[25, 11])
    assert (radio.radioNumber, radio.transmitState, radio.frequency) == (3, 1, 30_000_000)
    assert createPdu(last[24, 11]).designatorCode == 1688
    assert createPdu(last[23, 11]).systems[0].beamRecords[0].fundamentalParameterData.frequency == pytest.approx(9e9)
    state, coupled = pdus.split(last[1, 8])
    (attribute := AttributePdu()).parse(DataInputStream(BytesIO(coupled)))
    assert (attribute.pduType, attribute.timestamp) == (72, createPdu(state).timestamp)


def dissected(path, payloads, fields):
    with CaptureWriter(path) as writer:
        for payload in payloads:
            writer.write(0, payload, source=("192.0.2.1", 3000), destination=("192.0.2.255", 3000))
    command = [
        needs.program("tshark"),
        "-n",
        "-r",
        "-",
        "-Tfields",
        "-Eoccurrence=f",
        *(f"-e{each}" for each in fields),
    ]
    result = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True, timeout=120)
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in result.stdout.decode().splitlines()]


def test_tshark_reads_every_kind(last, tmp_path):
    looks = {"entity_marking": "A11", "force_id": 2, "entity_orientation.theta": -0.5, "vp.parameter_value": 0.75}
    expected = {
        last[1, version]: {"proto_ver": version, "entity_location.y": east_m(last[1, version]), **looks}
        for version in (4, 5, 6, 7)
    } | {
        last[1, 8]: {"entity_location.z": 80},
        pdus.split(last[1, 8])[1]: {"pdu_type": 72},  # it shows only the first PDU of a bundle
        last[1, 9]: {"entity_marking": "A11", "entity_location.z": 4, "vp.parameter_value": -1.5},
        last[1, 10]: {"appearance.landform.state": 1},
        last[23, 11]: {"em.fund.frequency": 9e9},
        last[24, 11]: {"designator_designator_code": 1688},
        last[25, 11]: {"radio.radio_id": 3, "radio.transmit_state": 1, "radio.frequency": 30_000_000},
        last[27, 11]: {"receive_power": -60},
        last[28, 11]: {"iff.system_type": 1, "iff.system_name": 2},
        last[33, 11]: {"aggregate.marking": "A company"},
        last[41, 11]: {"environmental.model_type": 1, "entity_id_entity": 11},
    }
    fields = ["_ws.malformed", "dis.timestamp", *{f"dis.{name}" for values in expected.values() for name in values}]
    for (payload, values), row in zip(
        expected.items(), dissected(tmp_path / "far.pcap", expected, fields), strict=True
    ):
        assert not row["_ws.malformed"]
        assert float(row["dis.timestamp"]) == pytest.approx(pdus.seconds_between(0, pdus.stamp_of(payload)), abs=0.001)
        read = {name: row[f"dis.{name}"] for name in values}
        read |= {name: float(read[name]) for name in values if not isinstance(values[name], str)}
        assert read == pytest.approx(values, abs=0.02)
