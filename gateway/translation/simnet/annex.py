"""What a SIMNET PDU holds and DIS cannot, coupled to its DIS counterpart as a private Attribute PDU.

The engine keeps coupled PDUs together without reading them, so an annex reaches every LAN that its host does. A SIMNET
LAN restores the original from it, and a DIS LAN cuts it off. It ends with a tag, which quickly rules it out.
"""

import struct
from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Table
from gateway.base.batch import SPAN, Batch
from gateway.base.kernel import kernel
from gateway.translation.simnet import states
from gateway.translation.simnet.vehicles import EXTRA
from gateway.wire import dis
from gateway.wire.fields import get_u32
from gateway.wire.spans import Array, records

TAG = dis.ANNEX_TAG
ENGINE_SPEED = 0xFFFF_FFEB  # a private kind of moving part
PER_RPS = 1 / 256  # so that the default angle tolerance keeps every whole number of revolutions

# In the appearance of a vehicle's last state, where the bridge uses no bits of DIS.
HAS_REASON, IS_SAID, REASON_SHIFT = 1 << 9, 1 << 10, 24
_ENDING_BITS = HAS_REASON | IS_SAID | 0xFF << REASON_SHIFT

_HEAD = np.dtype([("header", dis.HEADER), ("terrain", ">u4")])
_TAIL = np.dtype([("length", ">u2"), ("form", "u1"), ("tag", "S5")])
_LASTING = (
    "originator", "appearance", "distinguished_guise", "other_guise", "capabilities", "vehicle_class", "character_set",
)  # fmt: skip
_BODY = [*((name, EXTRA[name]) for name in _LASTING), ("unused", "u1", 2)]
_OF_VEHICLE = np.dtype([("engine", dis.PART), ("head", _HEAD), *_BODY, ("tail", _TAIL)])
_EMPTY_BYTES = _HEAD.itemsize + _TAIL.itemsize
_VEHICLE_BYTES = _OF_VEHICLE.itemsize - dis.PART_BYTES
_ROW_BYTES = dis.STATE_BYTES + 2 * dis.PART_BYTES + _OF_VEHICLE.itemsize
_ROW = np.dtype([("bytes", "u1", _ROW_BYTES)])

_TAG_END = int.from_bytes(TAG[-4:])


class Form(IntEnum):
    NONE = 0
    VEHICLE = 1  # on an Entity State whose last part is the engine speed
    MARKER = 2  # on an Entity State, whose Marker PDU crosses by itself
    BESIDE = 3  # on a translated message: its APDU, or nothing if another message has that
    ALONE = 4  # on an empty message that only carries an APDU
    FOLDED = 5  # on a Fire or Detonation: its APDU, less what the host says


class Found(NamedTuple):
    """For each datagram of a batch."""

    forms: Array
    host_sizes: Array  # the whole datagram, where it has no annex


def attach(host: bytes, form: Form, terrain: int, body: bytes = b"") -> bytes:
    length = _EMPTY_BYTES + len(body)
    head = struct.pack(">4BIH2xI", 7, host[dis.EXERCISE_AT], dis.ATTRIBUTE_TYPE, 1, 0, length, terrain)
    coupled = host[: dis.STATUS_AT] + bytes([host[dis.STATUS_AT] | dis.COUPLED]) + host[dis.STATUS_AT + 1 :]
    return coupled + head + body + struct.pack(">HB", length, form) + TAG


def attach_to_states(made: Array, extras: Array, terrain: int) -> tuple[Array, Array]:
    """Records that each begin with a whole datagram, and the sizes of those."""
    annexes = np.zeros(len(made), _OF_VEHICLE)
    annexes["engine"]["kind"], annexes["engine"]["value"] = ENGINE_SPEED, extras["engine_speed"] * PER_RPS
    header, tail = annexes["head"]["header"], annexes["tail"]
    header["version"], header["exercise"], header["pdu_type"] = 7, made["exercise"], dis.ATTRIBUTE_TYPE
    header["family"], header["length"], annexes["head"]["terrain"] = 1, _VEHICLE_BYTES, terrain
    tail["length"], tail["form"], tail["tag"] = _VEHICLE_BYTES, Form.VEHICLE, TAG
    for name in _LASTING:
        annexes[name] = extras[name]
    annexes["originator"] = np.bitwise_xor(extras["originator"], made["id"][:, :2])  # nearly always 0, which is free
    hosts, ends = made.copy(), states.sizes(made)
    hosts["parts"] += 1
    hosts["length"], hosts["status"] = ends + dis.PART_BYTES, dis.COUPLED
    rows = np.zeros(len(made), _ROW)
    rows["bytes"][:, : hosts.itemsize] = _bytes_of(hosts)
    for end in np.unique(ends).tolist():
        rows["bytes"][ends == end, end : end + annexes.itemsize] = _bytes_of(annexes)[ends == end]
    return rows, ends + annexes.itemsize


def _bytes_of(table: Array) -> Array:
    return table.view(np.uint8).reshape(len(table), table.itemsize)


@kernel
def _has_tag(data: Bytes, spans: Annotated[Table, SPAN]) -> bool:
    for span in spans:  # noqa: SIM110 (kernels have no generators)
        if span["size"] >= 4 and get_u32(data, span["start"] + span["size"] - 4) == _TAG_END:
            return True
    return False


def may_be_in(batch: Batch) -> bool:
    """The cheap test, for LANs that seldom see one."""
    return _has_tag(batch.data, batch.spans)


def find(batch: Batch) -> Found:
    """An annex counts only if every length agrees, so that nothing of another's PDU is ever cut off."""
    starts, sizes = batch.spans["start"], batch.spans["size"]
    tails = records(batch.data, np.maximum(starts + sizes - _TAIL.itemsize, 0), _TAIL)
    hosts = records(batch.data, starts, dis.HEADER, sizes)
    forms, host_sizes = tails["form"].astype(np.int64), sizes - tails["length"]
    valid = (tails["tag"] == TAG) & (tails["length"] >= _EMPTY_BYTES) & (forms <= max(Form))
    valid &= (hosts["version"] == 7) & (hosts["length"] == host_sizes) & (host_sizes >= dis.HEADER_BYTES)
    valid &= (hosts["pdu_type"] == dis.ENTITY_STATE_TYPE) == (forms <= Form.MARKER)
    parts = batch.data.take(starts + dis.PARTS_AT, mode="clip").astype(np.int64) if len(batch.data) else sizes
    has_engine = (parts > 0) & (host_sizes == dis.STATE_BYTES + dis.PART_BYTES * parts)
    valid &= (forms != Form.VEHICLE) | has_engine & (tails["length"] >= _VEHICLE_BYTES)
    forms *= valid
    return Found(forms, np.where(forms != Form.NONE, host_sizes, sizes))


def read_extras(data: Array, host_ends: Array, made: Array) -> tuple[Array, Array]:
    """From vehicles' annexes: their extras, and their terrains."""
    annexes = records(data, host_ends - dis.PART_BYTES, _OF_VEHICLE)
    extras = np.zeros(len(annexes), EXTRA)
    for name in _LASTING:
        extras[name] = annexes[name]
    extras["originator"] = np.bitwise_xor(extras["originator"], made["id"][:, :2])
    with np.errstate(invalid="ignore"):
        speeds = np.nan_to_num(annexes["engine"]["value"].astype(float))
    extras["engine_speed"] = np.clip(np.rint(np.clip(speeds, 0, 1e6) / PER_RPS), 0, 0xFFFF)
    return extras, annexes["head"]["terrain"]


def read_body(datagram: bytes) -> tuple[bytes, int]:
    """From a datagram in which `find` found an annex: its body, and its terrain."""
    annex = datagram[dis.length_of(datagram) :]
    return annex[_HEAD.itemsize : -_TAIL.itemsize], int.from_bytes(annex[dis.HEADER_BYTES : _HEAD.itemsize])


def cut_off(batch: Batch, found: Found) -> Batch:
    """The datagrams as a DIS simulator would have sent them. It writes to the batch's data."""
    data, spans = batch.data, batch.spans.copy()
    spans["size"] = found.host_sizes - dis.PART_BYTES * (found.forms == Form.VEHICLE)
    data[spans["start"][found.forms != Form.NONE] + dis.STATUS_AT] &= 0xFF ^ dis.COUPLED
    vehicles = spans[found.forms == Form.VEHICLE]
    starts = vehicles["start"]
    data[starts + dis.PARTS_AT] -= 1
    data[starts + dis.LENGTH_AT], data[starts + dis.LENGTH_AT + 1] = vehicles["size"] >> 8, vehicles["size"] & 0xFF
    kept_bits = np.frombuffer((0xFFFF_FFFF ^ _ENDING_BITS).to_bytes(4), np.uint8)
    data[starts[:, None] + dis.APPEARANCE_AT + np.arange(4)] &= kept_bits
    return Batch(data, spans[found.forms != Form.ALONE])
