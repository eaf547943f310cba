from struct import pack

import numpy as np
import pytest

from gateway.wire.records import Malformed
from gateway.wire.simnet import pdus
from gateway.wire.simnet.simulation import APPEARANCE
from tests.support import simnet_frames as frames
from tests.support.simnet_frames import FUEL, M1, M107, SABOT, T72, TOW, ident, pdu

A, B = (1, 2, 3), (4, 5, 6)
UNIT = pack(">BB", 2, 1) + bytes([0, 0] * 4 + [3, 2, 1, 5] + [0, 0] * 3)
TERRAIN = pack(">14sH", b"Knox", 311)
SUBSYSTEMS = pack(">HH", 2, 0b01001 << 11) + pack(">12I", *range(1, 13))
M1_STATUS = pack(">H2x5f6B26x", 1, 0.5, 24, 100, 110, 250, 1, 2, 3, 4, 5, 6)
M2_STATUS = pack(">H2x5f4BHHBB22x", 2, 1, 24, 23, 30, 140, 70, 1, 230, 2, 300, 400, 0x53, 0b10101 << 3)
GENERIC_STATUS = pack(">H2xB", 0, 90) + (24_000).to_bytes(3) + pack(">If", FUEL, 80) + bytes(40)


def status(specific):
    return pack(">IfB3x", M1, 1500, 4) + SUBSYSTEMS + specific


def activation(*optional):
    return pdu(
        1, pack(">BB", 1, 3), ident(A), UNIT, pack(">B11s", 0, b"B21"), pack(">II", M1, T72), pack(">I", 99), TERRAIN,
        pack(">B", 2), bytes([0x80, 0, 0]), status(M1_STATUS), pack(">3d", 1, 2, 3), pack(">II", 2**30, 2**31),
        *optional,
    )  # fmt: skip


def vehicle_status(specific):
    return pdu(3, ident(A), bytes(2), UNIT, status(specific), bytes(4))


MISSILE = pdu(
    7, ident(A), pack(">HIIHH", 9, TOW, 0, 1, 0), bytes(8), pack(">3f3d", *range(6)), ident(B), b"\0\2\5" + bytes(7)
)
LANE = pdu(18, pack(">8d", *range(8)), ident(A), pack(">BBI", 4, 1, 77))
MOVING = pack(">3fI", 1, 2, 3, 1 << 31)

# A protocol, a PDU, its size, and some of its fields, the last among them.
CASES = [
    (1, activation(), 232, {"vehicle": A, "marking": "B21", "other_guise": T72, "terrain": "Knox",
      "terrain_version": 311,
                            "on_surface": 1, "status.rear_fuel": 250, "location": (1, 2, 3), "turret_azimuth": 2**31}),
    (1, activation(MOVING), 248, {"velocity": (1, 2, 3), "frozen": 1}),
    (1, activation(MOVING, pack(">fB3x", 3500, 4)), 256, {"visibility": 3500, "sky_color": 4}),
    (1, pdu(2, ident(A), pack(">BxH6x", 4, 60)), 24, {"vehicle": A, "result": 4, "time_limit": 60}),
    (1, frames.deactivate(A, 3), 16, {"vehicle": A, "reason": 3}),
    (1, pdu(4, ident(A), b"\3\0"), 16, {"vehicle": A, "result": 3}),
    (1, frames.appearance(vehicle_class=1, engine=40, reason=9), 112, {"engine_speed": 40, "stationary": 1,
      "reason": 9}),
    (1, frames.appearance(vehicle_class=2, velocity=(1, 2, 3)), 128, {"stationary": 0, "velocity": (1, 2, 3)}),
    (1, frames.appearance(A, 3, 2, (M1, T72), bits=5, stamp=8, capabilities=1 << 31, turret=90, gun=45), 136,
     {"vehicle": A, "force": 2, "distinguished_guise": M1, "other_guise": T72, "location": (1000, 2000, 10),
      "rotation": frames.LEVEL_NORTH, "appearance": 5, "marking": "A11", "timestamp": 8, "capabilities": 1 << 31,
      "turret_azimuth": 2**30, "gun_elevation": 2**29}),
    (1, frames.radiate([A, B]), 72, {"mode": 3, "duty_cycle": 2, "power": 2000, "detected": 1, "targets": [A, B]}),
    (1, frames.fire(A, 7, B), 96, {"attacker": A, "event": 7, "projectile": SABOT, "target": B,
      "velocity": (0, 1500, 0),
                                   "muzzle": (1000, 2005, 12), "range": 995, "slew_rate": 0.25,
      "ammo_selected": SABOT}),
    (1, MISSILE, 88, {"projectile_id": B, "fire_type": 2, "tube": 5}),
    (1, frames.impact(A, 7, B), 112, {"result": 3, "momentum": 9000, "directionality": 0.5, "range": 995, "target": B,
                                      "component": 2, "impact": (0.5, 3, 2), "trajectory": (0, -1400, 0)}),
    (1, frames.indirect_fire([5, 6]), 104, {"projectile": M107, "detonations.1.location": (200, 200, 0),
                                            "detonations.1.event": 2, "detonations.1.delay": 6}),
    (1, pdu(10, ident(A), pack(">H", 8), ident(B), bytes(2)), 24, {"vehicle": A, "event": 8, "target": B}),
    (1, frames.resupply(11, [(FUEL, 9)], A, B, M1, 3), 40, {"vehicle_type": M1, "simulator_type": 3,
      "munitions.0.quantity": 9}),
    (1, frames.resupply(12, [(FUEL, 9), (SABOT, 2)], A, B), 48, {"receiver": A, "munitions.1.munition": SABOT}),
    (1, frames.resupply(13, [], A, B), 32, {"supplier": B, "munitions": []}),
    (1, pdu(14, ident(A), ident(B), bytes(4)), 24, {"receiver": A, "supplier": B}),
    (1, pdu(15, ident(A), ident(B), pack(">HH", 8, 14)), 24, {"supplier": B, "event": 8, "repair": 14}),
    (1, pdu(16, ident(A), ident(B), pack(">B3x", 1)), 24, {"supplier": B, "result": 1}),
    (1, frames.markers((7, (1, 2, 3), 90), (8, (4, 5, 6), 180)), 88,
     {"simulator": (1, 5), "total": 1, "force": 2, "markers.1.orientation": 2**31, "markers.1.identifier": 8}),
    (1, LANE, 88, {"vertices.3": (6, 7), "lane": A, "vertex_count": 4, "force": 1, "breach_time": 77}),
    (1, frames.minefield(), 264, {"mines.0.density": 0.25, "vertices.2": (0, 10), "vertex_count": 3,
      "mine_type_count": 1,
                                  "minefield": (1, 5, 9), "emplacement_time": 662_688_000, "force": 2}),
    (2, pdu(1, pack(">II", 5, 6), TERRAIN, pack(">BB2xf", 1, 3, 800)), 40,
     {"real_time": 5, "simulated_time": 6, "battle_scheme": 1, "sky_color": 3, "visibility": 800}),
    (2, pdu(2, pack(">HBx3I", 1, 1, 4, 5, 6), TERRAIN, UNIT, bytes([0x41]) + bytes(7)), 72,
     {"entry_time": 4, "simulated_time": 6, "units.0.hierarchy.5": (1, 5), "toc": 0, "admin_log": 1, "ce": 1}),
    (2, pdu(2, pack(">HBx3I", 2, 2, 4, 5, 6), TERRAIN, UNIT, UNIT), 80, {"simulator_type": 2, "units.1.force": 2}),
    (2, vehicle_status(M1_STATUS), 160, {"status.odometer": 1500, "status.age": 4, "status.failures.mobility": 1,
                                         "status.failures.turret": (11, 12), "status.apds_floor": 3,
      "status.heat_floor": 6}),
    (2, vehicle_status(M2_STATUS), 160, {"status.he_can": 230, "status.hei_stowed": 400, "status.tow_stowed": 5,
                                         "status.dragon_stowed": 3, "status.tow2_loaded": 0, "status.ramp_down": 1}),
    (2, vehicle_status(GENERIC_STATUS), 160, {"status.battery_millivolts": 24_000, "status.stores.0.quantity": 80}),
    (2, vehicle_status(pack(">H2x", 4) + bytes(range(52))), 160, {"status.detail": bytes(range(52))}),
    (2, pdu(4, pack(">BBH", 3, 2, 4), ident(A), bytes(2), UNIT), 40,
     {"response_kind": 3, "unit_relation": 2, "simulator_type": 4, "vehicle": A, "unit.hierarchy.4": (3, 2)}),
    (2, pdu(5, pack(">B7x", 2)), 16, {"result": 2}),
    (2, pdu(6, ident(A), pack(">xBB3xH", 3, 4, 7), ident(B), SUBSYSTEMS), 80,
     {"effect": 3, "cause": 4, "event": 7, "agent": B, "subsystems.noncritical": 1, "subsystems.turret": (11, 12)}),
    (2, pdu(7, ident(A), pack(">BBBx", 4, 1, 2), ident(B), pack(">6dB7x", *range(6), 1)), 80,
     {"result": 4, "return_switch": 1, "target": B, "muzzle": (0, 1, 2), "location": (3, 4, 5), "range_finder": 1}),
    (2, pdu(8, pack(">iI", -5, 6), ident(A), pack(">H", 9), b"Move out!"), 40, {"number": -5, "sequence": 6,
      "text": "Move out!"}),
]  # fmt: skip
each_case = pytest.mark.parametrize(
    ("protocol", "data", "size", "expected"), CASES, ids=[pdus.name(*case[:2]) for case in CASES]
)


def at(fields, path):
    for step in path.split("."):
        fields = fields[int(step) if step.isdigit() else step]
    return fields


def test_the_cases_cover_every_pdu_of_the_report():
    wanted = {(1, kind) for kind in range(1, 20)} | {(2, kind) for kind in range(1, 9)}
    assert {(protocol, data[1]) for protocol, data, _, _ in CASES} == wanted


@each_case
def test_a_pdu_decodes_as_the_report_lays_it_out_and_encodes_to_the_same_bytes(protocol, data, size, expected):
    fields = pdus.decode(protocol, data)
    assert len(data) == size
    assert {path: at(fields, path) for path in expected} == expected
    assert pdus.encode(protocol, fields) == data


@each_case
def test_a_pdu_cut_anywhere_is_refused_or_has_lost_only_padding_and_optional_fields(protocol, data, size, expected):
    whole = pdus.decode(protocol, data)
    for length in range(0, size, 8):
        try:
            assert pdus.decode(protocol, data[:length]).items() <= whole.items()
        except Malformed:
            continue


def test_the_short_paddings_that_the_report_prints_are_read_too():
    assert pdus.decode(1, frames.indirect_fire([5, 6, 7], unused=5)) == pdus.decode(1, frames.indirect_fire([5, 6, 7]))
    assert pdus.decode(1, frames.minefield()[:260]) == pdus.decode(1, frames.minefield())
    assert pdus.decode(1, LANE[:84]) == pdus.decode(1, LANE)


def test_unknown_fields_at_the_end_are_ignored():
    assert pdus.decode(1, frames.fire() + b"new data") == pdus.decode(1, frames.fire())


@pytest.mark.parametrize(("protocol", "data"), [(1, pdu(20)), (2, pdu(9)), (3, pdu(1)), (1, b"\2" + frames.fire()[1:])])
def test_other_kinds_protocols_and_versions_are_unknown(protocol, data):
    with pytest.raises(pdus.Unknown):
        pdus.decode(protocol, data)


def test_the_dtype_for_batches_reads_the_same_layout():
    row = np.frombuffer(frames.appearance(A, velocity=(1, 2, 3), stamp=8, engine=40, gun=45), APPEARANCE)[0]
    assert (row["timestamp"], row["engine_speed"], row["gun_elevation"]) == (8, 40, 2**29)
    assert row["velocity"].tolist() == [1, 2, 3]
