"""A bridge on a clock of its own, with DIS traffic put together field by field, and an independent local frame."""

import math
from functools import cache
from struct import pack

import numpy as np
from pyproj import Transformer

from gateway.base.batch import Batch
from gateway.base.clock import SECOND, to_ns
from gateway.base.journal import Journal
from gateway.translation.outcomes import Tally
from gateway.translation.simnet.bridge import SimnetBridge
from gateway.translation.simnet.terrain import Placement, Projection, Terrain
from gateway.translation.simnet.type_table import TypeTable
from gateway.wire import dis_messages
from gateway.wire.simnet import association, pdus
from tests.support.simnet_frames import ident

# On the equator at the prime meridian, east is the geocentric y axis, north is z, and up is x.
EQUATOR = Placement(0, 0, 0, Projection.TANGENT)
KNOX = Placement(37.9, -85.95, 200)
RADIUS_M = 6_378_137
FACING_NORTH, FACING_EAST = (0, -math.pi / 2, 0), (math.pi / 2, 0, -math.pi / 2)
DIS_M1, DIS_T72, DIS_SABOT, DIS_M107 = (
    (1, 1, 225, 1, 1, 1, 0),
    (1, 1, 222, 1, 2, 2, 0),
    (2, 2, 225, 2, 10, 3, 0),
    (2, 9, 225, 2, 14, 2, 0),
)


def on_equator(east, north, up):
    return RADIUS_M + up, east, north


@cache
def transformer(source, target):
    return Transformer.from_crs(source, target, always_xy=True)


def in_north_east_down(location, vector):
    """A geocentric vector in the local level frame, which is found by taking small steps with pyproj."""
    longitude, latitude, height = transformer(4978, 4979).transform(*location)
    steps = [
        (longitude, latitude + 1e-5, height),
        (longitude + 1e-5, latitude, height),
        (longitude, latitude, height - 1),
    ]
    level = np.array([transformer(4979, 4978).transform(*each) for each in steps]) - location
    return level / np.linalg.norm(level, axis=1)[:, None] @ vector


def body_axes(euler):
    """Front, right and down, as rows."""
    result = np.eye(3)
    for angle, (a, b) in zip(euler, ((0, 1), (2, 0), (1, 2)), strict=True):
        turn = np.eye(3)
        turn[a, a], turn[a, b], turn[b, a], turn[b, b] = (
            math.cos(angle),
            math.sin(angle),
            -math.sin(angle),
            math.cos(angle),
        )
        result = turn @ result
    return result


def entity_type(fields):
    return pack(">BBHBBBB", *fields)


def dis_pdu(kind, family, *fields, seconds=0, version=7, status=0):
    body = b"".join(fields)
    stamp = round(seconds % 3600 / 3600 * 2**31) << 1
    return pack(">4BIHBx", version, 1, kind, family, stamp, 12 + len(body), status) + body


def part(kind, value):
    return pack(">BBHIf4x", 0, 0, 0, kind, value)


def entity_state(
    entity=(2, 1, 1), force=2, types=(DIS_T72, DIS_T72), location=(RADIUS_M + 11.1, 1000, 3000), velocity=(0, 0, 0),
    euler=FACING_NORTH, bits=0, algorithm=2, acceleration=(0, 0, 0), spin=(0, 0, 0), marking=b"RED1", capabilities=0,
    parts=None, **header,
):  # fmt: skip
    parts = [part(4107, 0), part(4429, 0)] if parts is None else parts
    return dis_pdu(
        1, 1, ident(entity), pack(">BB", force, len(parts)), *map(entity_type, types), pack(">3f", *velocity),
        pack(">3d", *location), pack(">3f", *euler), pack(">IB15x", bits, algorithm), pack(">6f", *acceleration, *spin),
        pack(">B11sI", 1, marking, capabilities), *parts, **header,
    )  # fmt: skip


def dis_fire(attacker=(2, 1, 1), target=(1, 1, 1), event=(2, 1, 40), munition=DIS_SABOT, quantity=1, rate=0):
    return dis_pdu(
        2, 2, ident(attacker), ident(target), bytes(6), ident(event), pack(">I3d", 0, *on_equator(1000, 3000, 12)),
        entity_type(munition), pack(">4H4f", 5000, 0, quantity, rate, 0, 0, -1500, 1000),
    )  # fmt: skip


def detonation(
    attacker=(2, 1, 1), target=(1, 1, 1), event=(2, 1, 40), result=1, munition=DIS_SABOT, fuze=0,
    location=(RADIUS_M + 12, 1000, 2000), **header,
):  # fmt: skip
    return dis_pdu(
        3, 2, ident(attacker), ident(target), bytes(6), ident(event), pack(">3f3d", 0, 0, -1400, *location),
        entity_type(munition), pack(">4H3fBB2x", 5000, fuze, 1, 0, 3, 0.5, -0.8, result, 0), **header,
    )  # fmt: skip


class Rig:
    """`dis` and `simnet` are all that the bridge has sent, decoded, each with its `time_s`."""

    def __init__(self, placement=EQUATOR, **options):
        self.notes, self.tally, self.now_ns = [], Tally(), 0
        self.dis, self.simnet, self.dis_bytes, self.simnet_bytes = [], [], [], []
        types, journal = TypeTable(report=self.notes.append), Journal(lambda note: self.notes.append(note.text))
        self.bridge = SimnetBridge(Terrain(placement), types, journal, self.tally, **options)

    def from_simnet(self, *datagrams):
        """Returns the DIS that results at once."""
        before = len(self.dis)
        self.bridge.hear_simnet(Batch.of(datagrams, self.now_ns))
        self._advance()
        return self.dis[before:]

    def from_dis(self, *datagrams):
        before = len(self.simnet)
        self.bridge.hear_dis(Batch.of(datagrams, self.now_ns))
        self._advance()
        return self.simnet[before:]

    def wait(self, seconds):
        end_ns = self.now_ns + to_ns(seconds)
        while self.bridge.deadline_ns <= end_ns:
            self.now_ns = self.bridge.deadline_ns
            self._advance()
        self.now_ns = end_ns

    def _advance(self):
        output = self.bridge.advance(self.now_ns)
        assert output.deadline_ns > self.now_ns
        for time_ns, data in output.dis:
            self.dis_bytes.append(data)
            self.dis.append({**dis_messages.decode(data), "name": dis_messages.name(data), "time_s": time_ns / SECOND})
        for time_ns, data in output.simnet:
            self.simnet_bytes.append(data)
            apdu = association.decode(data)
            fields = pdus.decode(apdu.protocol, apdu.data) if apdu.data else {}
            self.simnet.append(
                {**fields, "name": pdus.name(apdu.protocol, apdu.data), "apdu": apdu, "time_s": time_ns / SECOND}
            )


def names(sent):
    return [each["name"] for each in sent]


def named(sent, name):
    return [each for each in sent if each["name"] == name]


def scrambled(data, chance, first):
    """With a few bytes from `first` on overwritten, often so as to make a float huge or not a number."""
    changed = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(first, len(data) - 1)
        changed[at : at + 2] = chance.choice(
            [b"\x7f\xf0", b"\x7f\x80", b"\xff\xff", b"\x7f\x7f", b"\0\0", chance.randbytes(2)]
        )
    return bytes(changed)
