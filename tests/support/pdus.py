"""DIS PDUs for tests, built and read with `struct`, so that they share no code with the gateway.

An entity is a number, which stands for 1:1:number, or a whole (site, application, number). Builders take the
header's fields as keywords: `time_s` or a raw `stamp`, `version`, `exercise` and `status`.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

Id = tuple[int, int, int]
Entity = int | Id
Vector = tuple[float, float, float]

EQUATOR_M = 6_378_137.0
ZERO: Vector = (0.0, 0.0, 0.0)
EVERYONE: Id = (0xFFFF, 0xFFFF, 0xFFFF)
NOBODY: Id = (0, 0, 0)
TANK = (1, 1, 225, 1, 1, 3, 0)
FROZEN, DEACTIVATED, DESTROYED = 1 << 21, 1 << 23, 3 << 3
COUPLED = 0x08
TURRET_AZIMUTH, GUN_ELEVATION = 4107, 4429

_HEADER = struct.Struct(">BBBBIHBx")
_STATE = struct.Struct(">6sBB8s8s3f3d3fIB15s3f3fB11sI")
_TYPE = struct.Struct(">BBHBBBB")


def id_of(entity: Entity) -> Id:
    return (1, 1 + entity // 60_000, entity % 60_000) if isinstance(entity, int) else entity


def packed_id(entity: Entity) -> bytes:
    return struct.pack(">3H", *id_of(entity))


def stamp_at(time_s: float, absolute: bool = False) -> int:
    return int(time_s % 3600 * 2**31 / 3600) << 1 | absolute


def pdu(
    pdu_type: int,
    family: int,
    body: bytes,
    time_s: float = 0,
    stamp: int | None = None,
    version: int = 7,
    exercise: int = 1,
    status: int = 0,
) -> bytes:
    stamp = stamp_at(time_s) if stamp is None else stamp
    return _HEADER.pack(version, exercise, pdu_type, family, stamp, _HEADER.size + len(body), status) + body


def bundle(*pdus: bytes, padded: bool = True) -> bytes:
    return b"".join(each + bytes(-len(each) % 8 if padded else 0) for each in pdus[:-1]) + pdus[-1]


def joint(value: float, kind: int = TURRET_AZIMUTH, change: int = 0, attached_to: int = 0) -> bytes:
    return struct.pack(">BBHIf4x", 0, change, attached_to, kind, value)


def attached_part(station: int, entity_type: Sequence[int] = (2, 2, 225, 1, 3, 0, 0)) -> bytes:
    return struct.pack(">BBHI", 1, 0, 0, station) + _TYPE.pack(*entity_type)


def entity_state(
    entity: Entity,
    time_s: float = 0,
    location: Sequence[float] = (EQUATOR_M, 0, 0),
    velocity: Sequence[float] = ZERO,
    *,
    euler: Sequence[float] = ZERO,
    acceleration: Sequence[float] = ZERO,
    spin: Sequence[float] = ZERO,
    algorithm: int = 2,
    appearance: int = 0,
    force: int = 1,
    entity_type: Sequence[int] = TANK,
    marking: bytes = b"",
    other: bytes = b"",
    capabilities: int = 0,
    records: Sequence[bytes] = (),
    **header: Any,
) -> bytes:
    kind = _TYPE.pack(*entity_type)
    motion = *velocity, *location, *euler, appearance, algorithm, other, *acceleration, *spin
    body = _STATE.pack(packed_id(entity), force, len(records), kind, kind, *motion, 1, marking, capabilities)
    return pdu(1, 1, body + b"".join(records), time_s, **header)


def tank(entity: Entity, time_s: float = 0, speed_mps: float = 0, aside_m: float = 0, **fields: Any) -> bytes:
    """A vehicle that is parked by the equator, or drives east from there, where it is at that time."""
    location = EQUATOR_M, speed_mps * time_s, 10 * (id_of(entity)[2] % 1000) + aside_m
    return entity_state(entity, time_s, **{"location": location, "velocity": (0, speed_mps, 0), **fields})


def state_update(
    entity: Entity,
    time_s: float,
    location: Sequence[float],
    velocity: Sequence[float] = ZERO,
    *,
    euler: Sequence[float] = ZERO,
    appearance: int = 0,
    records: Sequence[bytes] = (),
    **header: Any,
) -> bytes:
    body = packed_id(entity) + struct.pack(">xB3f3d3fI", len(records), *velocity, *location, *euler, appearance)
    return pdu(67, 1, body + b"".join(records), time_s, **header)


def attribute(entity: Entity, value: bytes = bytes(2), **header: Any) -> bytes:
    """One record about one entity. To couple it, bundle it after a PDU whose status is COUPLED."""
    body = packed_id(entity)[:4] + struct.pack(">6xBBIBxH", 1, 7, 0, 0, 1) + packed_id(entity)
    return pdu(72, 1, body + struct.pack(">HIH", 1, 0x1234, 6 + len(value)) + value, **header)


def fire(shooter: Entity, target: Entity = NOBODY, number: int = 1, munition: Entity = NOBODY, **header: Any) -> bytes:
    ids = b"".join(map(packed_id, (shooter, target, munition, (*id_of(shooter)[:2], number % 2**16))))
    return pdu(2, 2, ids + struct.pack(">I3d16x3ff", number, EQUATOR_M, 0, 0, 0, 900, 0, 2000), **header)


def detonation(
    shooter: Entity, target: Entity = NOBODY, number: int = 1, munition: Entity = NOBODY, **header: Any
) -> bytes:
    ids = b"".join(map(packed_id, (shooter, target, munition, (*id_of(shooter)[:2], number % 2**16))))
    return pdu(3, 2, ids + struct.pack(">3f3d28xB3x", 0, 900, 0, EQUATOR_M, 0, 0, 1), **header)


def start(addressee: Entity = EVERYONE, manager: Entity = (9, 9, 0), **header: Any) -> bytes:
    return pdu(13, 5, packed_id(manager) + packed_id(addressee) + bytes(20), **header)


def stop(addressee: Entity = EVERYONE, reason: int = 1, manager: Entity = (9, 9, 0), **header: Any) -> bytes:
    """Reason 1 is a recess, and 2 is termination."""
    return pdu(14, 5, packed_id(manager) + packed_id(addressee) + struct.pack(">8xB7x", reason), **header)


def comment(sender: Entity, text: bytes = b"", **header: Any) -> bytes:
    datum = struct.pack(">IIII", 0, 1, 1, 8 * len(text)) + text + bytes(-len(text) % 8)
    return pdu(22, 5, packed_id(sender) + packed_id(EVERYONE) + datum, **header)


def transmitter(
    entity: Entity, radio: int = 1, keyed: bool = False, frequency_hz: int = 30_000_000, **header: Any
) -> bytes:
    settings = struct.pack(">H8xBB2x3d12x4xQff8x8x", radio, 1 + keyed, 1, EQUATOR_M, 0, 0, frequency_hz, 25e3, 40)
    return pdu(25, 4, packed_id(entity) + settings, **header)


def signal(entity: Entity, audio: bytes, radio: int = 1, encoding: int = 1, data_link: int = 0, **header: Any) -> bytes:
    """Mu-law at 8 kHz, unless the encoding says otherwise."""
    body = struct.pack(">HHHIHH", radio, encoding, data_link, 8000, 8 * len(audio) % 2**16, len(audio))
    return pdu(26, 4, packed_id(entity) + body + audio + bytes(-len(audio) % 4), **header)


def receiver(entity: Entity, radio: int = 1, **header: Any) -> bytes:
    return pdu(27, 4, packed_id(entity) + struct.pack(">HH2xf8x", radio, 1, -60), **header)


def emission(entity: Entity, beams: Sequence[int] = (1,), frequency_hz: float = 9e9, **header: Any) -> bytes:
    """One emitter system, with the beams that have these numbers."""
    system = struct.pack(">BB2xHBB12x", 5 + 13 * len(beams), len(beams), 2530, 2, 1)
    system += b"".join(struct.pack(">BB2xf36xB7x", 13, beam, frequency_hz, 1) for beam in beams)
    return pdu(23, 6, packed_id(entity) + struct.pack(">6xBB2x", 0, 1) + system, **header)


def designator(entity: Entity, code: int = 1688, **header: Any) -> bytes:
    return pdu(24, 6, packed_id(entity) + struct.pack(">H6xHff12x3d16x", 0, code, 1, 1.06, EQUATOR_M, 0, 0), **header)


def iff(entity: Entity, squawk: int = 0o1200, system: int = 1, **header: Any) -> bytes:
    return pdu(28, 6, packed_id(entity) + struct.pack(">18xHH12xH6x", system, 2, squawk), **header)


def aggregate(entity: Entity, marking: bytes = b"A company", **header: Any) -> bytes:
    body = struct.pack(">BB8xIB31s24x3d12x12x", 1, 1, 0, 1, marking, EQUATOR_M, 0, 0)
    return pdu(33, 7, packed_id(entity) + body, **header)


def environmental_process(entity: Entity, **header: Any) -> bytes:
    return pdu(41, 9, packed_id(entity) + struct.pack(">8xBBHH", 1, 2, 0, 0), **header)


def split(payload: bytes) -> list[bytes]:
    """The PDUs of a well-formed datagram, padded or not."""
    pdus = []
    while payload := payload.lstrip(b"\0"):
        size = max(_HEADER.size, int.from_bytes(payload[8:10]))
        pdus.append(payload[:size])
        payload = payload[size:]
    return pdus


def stamp_of(payload: bytes) -> int:
    return int.from_bytes(payload[4:8])


def seconds_between(earlier_stamp: int, later_stamp: int) -> float:
    """The shorter way round the hour, so that it is negative if the stamps fall."""
    return (((later_stamp >> 1) - (earlier_stamp >> 1) + 2**30) % 2**31 - 2**30) * 3600 / 2**31


def unstamped(one_pdu: bytes) -> bytes:
    return one_pdu[:4] + bytes(4) + one_pdu[8:]


@dataclass(frozen=True, slots=True)
class State:
    """An Entity State, as a simulator reads it. `time_s` is when it was heard."""

    time_s: float
    payload: bytes  # its whole datagram
    id: Id
    stamp: int
    velocity: Vector
    location: Vector
    euler: Vector
    appearance: int
    algorithm: int
    other: bytes
    acceleration: Vector
    spin: Vector
    marking: bytes
    records: tuple[bytes, ...]

    @property
    def is_deactivated(self) -> bool:
        return bool(self.appearance & DEACTIVATED)

    @property
    def joints(self) -> list[float]:
        return [struct.unpack_from(">f", record, 8)[0] for record in self.records if record[0] == 0]


def read_state(payload: bytes, time_ns: int = 0) -> State:
    f = _STATE.unpack_from(payload, _HEADER.size)
    records = tuple(payload[at : at + 16] for at in range(144, 144 + 16 * f[2], 16))
    motion = f[5:8], f[8:11], f[11:14], f[14], f[15], f[16], f[17:20], f[20:23]
    entity = struct.unpack(">3H", f[0])
    return State(time_ns / 1e9, payload, entity, stamp_of(payload), *motion, f[24].rstrip(b"\0"), records)


def states(heard: Iterable[tuple[int, bytes]], entity: Entity | None = None) -> list[State]:
    """The Entity States that begin these (time_ns, payload) datagrams; all, or those of one entity."""
    wanted = b"" if entity is None else packed_id(entity)
    return [
        read_state(payload, time_ns)
        for time_ns, payload in heard
        if len(payload) >= 144 and payload[2] == 1 and payload.startswith(wanted, _HEADER.size)
    ]
