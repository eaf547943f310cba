"""SIMNET traffic put together field by field from BBN Report 7627, with no help from the gateway's own encoder."""

import math
from struct import pack

LEVEL_NORTH = (1, 0, 0, 0, 1, 0, 0, 0, 1)


def vehicle_code(environment, vehicle_class, country, series, model, function):
    return 1 << 29 | environment << 26 | vehicle_class << 23 | country << 17 | series << 11 | model << 5 | function


def munition_code(munition_class, caliber, subclass, country, series, model):
    return 2 << 29 | munition_class << 25 | caliber << 20 | subclass << 16 | country << 10 | series << 5 | model


M1 = vehicle_code(2, 1, 1, 1, 0, 12)
T72 = vehicle_code(2, 1, 2, 1, 1, 12)
A10 = vehicle_code(1, 1, 1, 1, 0, 2)
SABOT = munition_code(4, 11, 8, 1, 1, 1)
M107 = munition_code(4, 16, 4, 1, 1, 0)
M739 = munition_code(1, 16, 1, 1, 1, 0)
TOW = munition_code(2, 2, 11, 1, 1, 0)
FUEL = munition_code(3, 0, 0, 0, 0, 0)


def bam(degrees):
    return round(degrees / 360 * 2**32) % 2**32


def facing(degrees_left_of_north):
    """Row by row, the matrix whose columns are the vehicle's right, front and up."""
    sin, cos = math.sin(math.radians(degrees_left_of_north)), math.cos(math.radians(degrees_left_of_north))
    return cos, -sin, 0, sin, cos, 0, 0, 0, 1


def ident(identifier):
    return pack(">3H", *identifier)


def pdu(kind, *fields, exercise=1):
    body = pack(">BBB5x", 3, kind, exercise) + b"".join(fields)
    return body + bytes(-len(body) % 8)


def datagram(data, originator=(1, 1), protocol=1, group=1):
    return pack(">4B2H", 0x21, len(data) // 8, group, protocol, *originator) + data


def request(data, originator, respondent, transaction, protocol=1, group=1):
    return pack(">4B5H2x", 0x22, len(data) // 8, group, protocol, *originator, *respondent, transaction) + data


def response(data, originator, respondent, transaction, protocol=1):
    return pack(">4B5H2x", 0x23, len(data) // 8, 1, protocol, *originator, *respondent, transaction) + data


def ethernet(apdus):
    return bytes([3, 0, 0, 0, apdus[2], apdus[3], 2, 0, 0, 0, 0, 1]) + pack(">H", 21000) + apdus.ljust(46, b"\0")


def snap(apdus):
    payload = bytes([0xAA, 0xAA, 3, 0x08, 0x00, 0x08, 0x52, 0x08]) + apdus
    return ethernet(apdus)[:12] + pack(">H", len(payload)) + payload.ljust(46, b"\0")


def appearance(
    vehicle=(1, 1, 1), vehicle_class=3, force=1, guises=(M1, M1), location=(1000, 2000, 10), rotation=LEVEL_NORTH,
    bits=0, marking=b"A11", stamp=0, capabilities=0, engine=0, reason=0, velocity=(0, 0, 0), turret=0, gun=0,
):  # fmt: skip
    tails = {2: pack(">3f4x", *velocity), 3: pack(">3fII4x", *velocity, bam(turret), bam(gun))}
    return pdu(
        5, ident(vehicle), pack(">BB", vehicle_class, force), pack(">II", *guises), pack(">3d", *location),
        pack(">9f", *rotation), pack(">I", bits), pack(">B11s", 0, marking), pack(">I", stamp),
        pack(">I", capabilities), pack(">HBB", engine, 0 if any(velocity) else 0x80, reason),
        tails.get(vehicle_class, b""),
    )  # fmt: skip


def deactivate(vehicle=(1, 1, 1), reason=2):
    return pdu(3, ident(vehicle), pack(">Bx", reason))


def fire(attacker=(1, 1, 1), event=7, target=(2, 1, 1), burst=(SABOT, 0, 1, 0), muzzle=(1000, 2005, 12)):
    return pdu(
        7, ident(attacker), pack(">H", event), pack(">IIHH", *burst), pack(">Bx", 2), ident(target),
        pack(">3f", 0, 1500, 0), pack(">3d", *muzzle), ident((0, 0, 0)), pack(">xB", 1),
        pack(">ffI4x", 995, 0.25, burst[0]),
    )  # fmt: skip


def impact(attacker=(1, 1, 1), event=7, target=(2, 1, 1), result=3, point=(0.5, 3, 2), location=(1000, 3000, 12)):
    return pdu(
        8, ident(attacker), pack(">H", event), pack(">IIHH", SABOT, 0, 1, 0), ident((0, 0, 0)), pack(">Bx", result),
        pack(">3f", 9000, 4e6, 0.5), pack(">3d", *location), pack(">d", 995), ident(target), pack(">H", 2),
        pack(">3f", *point), pack(">3f", 0, -1400, 0),
    )  # fmt: skip


def indirect_fire(delays, unused=6):
    bursts = [
        pack(">3d", 100 * number, 200, 0) + ident((1, 1, 9)) + pack(">HH", number, delay) + bytes(unused)
        for number, delay in enumerate(delays, 1)
    ]
    whole = pdu(9, pack(">IIHH4x", M107, M739, len(delays), 0), *bursts)
    return whole if unused == 6 else whole[: 24 + len(b"".join(bursts))]


def resupply(kind, munitions, receiver=(1, 1, 1), supplier=(2, 1, 1), vehicle_type=0, simulator=0):
    listed = [pack(">If", *each) for each in munitions]
    return pdu(kind, ident(receiver), ident(supplier), pack(">IH5xB", vehicle_type, simulator, len(listed)), *listed)


def radiate(targets, vehicle=(1, 1, 1), location=(1000, 2000, 14)):
    signal = pack(">4f", 9.5e9, 2000, 0.5, 0.002)
    head = ident(vehicle) + pack(">BB3d", 3, 2, *location)
    return pdu(6, head, signal, pack(">BB", len(targets), 1), *map(ident, targets))


def markers(*flags):
    listed = [pack(">3dIH2x", *location, bam(degrees), number) for number, location, degrees in flags]
    return pdu(17, pack(">II2H4B", 3 << 29, 3 << 29, 1, 5, 1, 1, len(flags), 2), *listed)


def minefield():
    mines = pack(">If", munition_code(7, 1, 1, 1, 1, 1), 0.25) + bytes(16)
    corners = pack(">6d", 0, 0, 10, 0, 0, 10) + bytes(160)
    return pdu(19, mines, corners, pack(">BB", 3, 1), ident((1, 5, 9)), pack(">IB7x", 662_688_000, 2))


def lane():
    corners = pack(">8d", 100, 0, 104, 0, 104, 60, 100, 60)
    return pdu(18, corners, ident((1, 5, 10)), pack(">BBI4x", 4, 1, 662_688_000))
