"""Short stories of sound traffic, from which the seeds are made. Entities 1:1:n are near, and 2:1:n far."""

import struct

from tests.fuzz.steps import step
from tests.support import aggregates, bridge_rig, pdus, watching
from tests.support import simnet_frames as frames
from tests.support.pdus import COUPLED, EQUATOR_M, bundle, joint, packed_id, pdu, tank
from tests.support.watching import VIEWER, at
from tests.wire.simnet.test_pdus import CASES

_PARTS = [joint(1), pdus.attached_part(896), joint(-1, 4429), joint(0.1, 4108), b"\2" + bytes(15)]
_PARTIES = packed_id(1) + packed_id(VIEWER)
_BACK = packed_id(VIEWER) + packed_id(1)
_SHELLS = bridge_rig.entity_type(bridge_rig.DIS_SABOT) + struct.pack(">f", 5)


def _steps(*payloads, wait_s=0.03):
    return [step(payload, 0, wait_s) for payload in payloads]


DIS = [
    _steps(
        *(tank(2, speed_mps=9, algorithm=n, spin=(0, 0, 1), acceleration=(1, 0, 0), records=_PARTS) for n in (4, 8)),
        tank(1, 1, other=b"\1", euler=(0, -1.5708, 0)),
        pdus.state_update(2, 2, (EQUATOR_M, 1, 1), records=_PARTS[:2]),
        tank(2, 3, appearance=pdus.DEACTIVATED),
        wait_s=0.3,
    ),
    _steps(
        bundle(tank(1, status=COUPLED), pdus.attribute(1, b"odd"), pdus.attribute(1)),
        bundle(pdus.receiver(1), tank(3, version=6), pdus.stop(3), pdus.start(), padded=False),
        pdu(200, 0, b"private"),
        pdus.comment(1, b"hello"),
        pdus.stop(reason=2),
    ),
    _steps(
        bridge_rig.dis_fire((1, 1, 1), VIEWER),
        bridge_rig.detonation((1, 1, 1), VIEWER),
        bridge_rig.detonation((1, 1, 1), (0, 0, 0), result=5, munition=bridge_rig.DIS_M107),
        pdus.fire(1, munition=7),
        watching.collision(1, VIEWER),
        watching.laser_fire(1, VIEWER),
        pdu(66, 1, _PARTIES + bytes(76)),
    ),
    _steps(
        pdus.transmitter(1, keyed=True),
        *(pdus.signal(1, bytes(size)) for size in (160, 1400)),
        pdus.signal(1, b"data", data_link=5),
        pdus.transmitter(1, frequency_hz=243_000_000),
        pdus.receiver(1),
    ),
    _steps(*[bundle(watching.tracking(1, VIEWER), pdus.iff(1), pdus.transmitter(1, keyed=True))] * 4, wait_s=0.3),
    _steps(pdus.emission(1, (1, 2)), watching.designation(1, VIEWER, at(1)), pdus.environmental_process(9)),
    _steps(
        *(pdus.entity_state(n, 0, at(km), marking=b"spy", force=n % 3) for n, km in enumerate((10, 12, 40, 40.1), 2)),
        aggregates.unit_report(50, b"A", [4, 5], [51]),
        aggregates.is_group_of(51, [4]),
        pdus.aggregate(52),
        wait_s=0.3,
    ),
    _steps(
        pdu(5, 3, _PARTIES + b"\1\1\0\0" + _SHELLS),
        pdu(6, 3, _BACK + b"\1\0\0\0" + _SHELLS),
        pdu(8, 3, _PARTIES),
        pdu(9, 3, _BACK + b"\0\1\0\0"),
        pdu(10, 3, _PARTIES + b"\1\0\0\0"),
        pdu(12, 5, _PARTIES + bytes(4)),
        pdu(52, 10, packed_id(1) + packed_id(pdus.EVERYONE) + bytes(8)),
        pdu(15, 5, _PARTIES + b"\0\2\0\1" + bytes(4)),
    ),
    _steps(*(pdu(kind, 0, _PARTIES + bytes(100)) for kind in (32, 35, 37, 43, 53, 69, 70))),
]

_MINE, _THEIRS = (1, 1, 1), (2, 1, 1)
_IDS = frames.ident(_THEIRS) + frames.ident(_MINE)


def _transaction(data, number, answer=b""):
    ends = _MINE[:2], _THEIRS[:2], number
    return [frames.request(data, *ends)] * 2 + [frames.response(answer, *ends)]


SIMNET = [
    _steps(
        *(
            frames.datagram(frames.appearance(vehicle_class=n, velocity=(1, 2, 0), stamp=n, engine=9))
            for n in (1, 2, 3)
        ),
        frames.datagram(frames.deactivate()) + frames.datagram(frames.appearance()) + b"\x24" + bytes(7),
    ),
    _steps(
        frames.datagram(frames.fire()),
        *_transaction(frames.impact(), 1),
        frames.datagram(frames.indirect_fire([0, 99])),
    ),
    _steps(*_transaction(frames.deactivate(_THEIRS), 2, frames.pdu(4, frames.ident(_THEIRS), bytes(2)))),
    _steps(*_transaction(frames.pdu(15, _IDS, bytes(4)), 3, frames.pdu(16, _IDS, bytes(4)))),
    _steps(frames.datagram(frames.radiate([_THEIRS])), frames.datagram(frames.markers((1, (1, 2, 3), 0))), wait_s=0.3),
    *(
        _steps(*(frames.datagram(data, protocol=protocol) for protocol, data, *_ in CASES[first : first + 6]))
        for first in range(0, len(CASES), 6)
    ),
    _steps(*(frames.request(data, (1, 1), (2, 1), 4, protocol) for protocol, data, *_ in CASES[::5])),
]
