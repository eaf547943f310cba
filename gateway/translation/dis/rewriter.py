"""DIS datagrams in another version, or with other ids and types. Bundles stay bundles, and the unknown is kept.

Datagrams of nothing but ordinary Entity States are changed as arrays. The rest go one PDU at a time.
"""

import struct
from collections.abc import Mapping

import numpy as np

from gateway.base.batch import MAX_DATAGRAM_BYTES, Batch
from gateway.base.recent import Recent
from gateway.translation.outcomes import Outcome, Tally, Untranslatable
from gateway.translation.remap import Remap
from gateway.translation.simnet import states
from gateway.translation.simnet.vehicle_table import MAX_VEHICLES
from gateway.wire import dis, dis_messages, spans
from gateway.wire.dis_messages import PduType
from gateway.wire.dis_places import SEGMENT_BYTES
from gateway.wire.spans import Array
from gateway.wire.updates import expanded

_LAST_TYPE = {4: 27, 5: 27, 6: 67, 7: 72}
# Reliable management PDUs that differ from the plain one, 40 below, only by these bytes for the reliability.
_RELIABILITY = {51: slice(24, 28), 52: slice(24, 28), 53: slice(40, 44)} | dict.fromkeys(
    (54, 55, 57, 61, 62), slice(0, 0)
)
_COLLISION_BYTES = 60
_SEGMENT_COUNT_AT, _SEGMENTS_AT = 27, 40  # of a Linear Object State
_PARAMETERS = {1: (19, 144), 3: (101, 104), 67: (19, 72)}  # by type: where they are counted, and where they begin
_DESCRIPTOR_TAIL = {2: 72, 3: 80}  # a munition's warhead, fuze, quantity and rate
_TRANSMITTER_COUNT_AT, _TRANSMITTER_BYTES = dis_messages.offsets(dis.TRANSMITTER_TYPE, "records end")
(_ELASTIC_AT,) = dis_messages.offsets(PduType.COLLISION, "elastic")


def convert(pdu: bytes, version: int) -> bytes:
    """One PDU in another version from 4 to 7. They share their layouts; later ones add types and use padding.

    Raises Untranslatable for a type that the version lacks. Private types only change their header.
    """
    if pdu[0] == version:
        return pdu
    changed = bytearray(pdu)
    if _LAST_TYPE[version] < pdu[dis.TYPE_AT] <= _LAST_TYPE[7]:
        _use_older_type(changed)
    if 7 in (pdu[0], version):
        if pdu[0] == 7:
            _drop_additions_of_7(changed)
        if changed[dis.TYPE_AT] == PduType.LINEAR_OBJECT_STATE:
            _restate_segments(changed, version == 7)
        if changed[dis.TYPE_AT] == dis.TRANSMITTER_TYPE and len(changed) >= _TRANSMITTER_BYTES:
            changed[_TRANSMITTER_COUNT_AT : _TRANSMITTER_COUNT_AT + 2] = bytes(2)
        changed[dis.STATUS_AT : dis.HEADER_BYTES] = bytes(2)  # padding before version 7, and not always zero
    changed[0] = version
    if len(changed) != len(pdu):
        changed[dis.LENGTH_AT : dis.LENGTH_AT + 2] = len(changed).to_bytes(2)
    return bytes(changed)


def _use_older_type(pdu: bytearray) -> None:
    kind = pdu[dis.TYPE_AT]
    if kind == PduType.COLLISION_ELASTIC and len(pdu) >= _COLLISION_BYTES:
        del pdu[_COLLISION_BYTES:]
        pdu[dis.TYPE_AT], pdu[_ELASTIC_AT] = PduType.COLLISION, 1
    elif kind in _RELIABILITY:
        del pdu[_RELIABILITY[kind]]
        pdu[dis.TYPE_AT], pdu[dis.FAMILY_AT] = kind - 40, 5
    else:
        raise Untranslatable(Outcome.NO_COUNTERPART)


def _restate_segments(pdu: bytearray, to_7: bool) -> None:
    """Their length, width, height and depth are floats in version 7, and whole metres before it."""
    size = SEGMENT_BYTES[not to_7]
    if len(pdu) < _SEGMENTS_AT or len(pdu) != _SEGMENTS_AT + size * pdu[_SEGMENT_COUNT_AT]:
        return
    segments = []
    for head, *sizes_m in struct.iter_unpack(">44s4H4x" if to_7 else ">44s4f4x", pdu[_SEGMENTS_AT:]):
        whole_m = (round(each) if 0 < each < 0xFFFF else 0 for each in sizes_m)
        segments.append(struct.pack(">44s4f4x", head, *sizes_m) if to_7 else struct.pack(">44s4H4x", head, *whole_m))
    pdu[_SEGMENTS_AT:] = b"".join(segments)


def _drop_additions_of_7(pdu: bytearray) -> None:
    kind = pdu[dis.TYPE_AT]
    if (
        kind in _DESCRIPTOR_TAIL
        and pdu[dis.STATUS_AT] & dis.OTHER_DESCRIPTOR
        and len(pdu) >= _DESCRIPTOR_TAIL[kind] + 8
    ):
        pdu[_DESCRIPTOR_TAIL[kind] : _DESCRIPTOR_TAIL[kind] + 8] = bytes([0, 0, 0, 0, 0, 1, 0, 0])
    if kind in _PARAMETERS:
        count_at, start = _PARAMETERS[kind]
        if len(pdu) > start and len(pdu) == start + dis.PART_BYTES * pdu[count_at]:
            parts = [pdu[at : at + dis.PART_BYTES] for at in range(start, len(pdu), dis.PART_BYTES) if pdu[at] <= 1]
            pdu[count_at], pdu[start:] = len(parts), b"".join(parts)  # only articulated and attached parts remain
    if (
        kind == dis.TRANSMITTER_TYPE
        and len(pdu) >= _TRANSMITTER_BYTES
        and any(pdu[_TRANSMITTER_COUNT_AT : _TRANSMITTER_COUNT_AT + 2])
    ):
        modulation_bytes, antenna_bytes = pdu[100], int.from_bytes(pdu[70:72])
        del pdu[_TRANSMITTER_BYTES + modulation_bytes + antenna_bytes :]


class Expander:
    """Entity State Update PDUs as whole Entity States, for dialects that lack them."""

    def __init__(self) -> None:
        self._states: Recent[int, bytes] = Recent(MAX_VEHICLES)

    def take(self, pdu: bytes) -> bytes:
        """Any other PDU comes back as it is. Raises Untranslatable."""
        if len(pdu) >= dis.UPDATE_BYTES and pdu[dis.TYPE_AT] == dis.UPDATE_TYPE:
            if len(pdu) != dis.UPDATE_BYTES + dis.PART_BYTES * pdu[dis.PARTS_AT]:
                raise Untranslatable(Outcome.TRUNCATED)
            if dis.key_at(pdu) not in self._states:
                raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
            if not (pdu := expanded(self._states[dis.key_at(pdu)], pdu)):
                raise Untranslatable(Outcome.NO_COUNTERPART)
        if dis.is_entity_state(pdu):
            self._states[dis.key_at(pdu)] = pdu[: dis.STATE_BYTES + dis.PART_BYTES * pdu[dis.PARTS_AT]]
        return pdu


class Rewriter:
    def __init__(self, version: int | None, remap: Remap, tally: Tally, expands_updates: bool = False) -> None:
        """None keeps each PDU's version. Expanding updates for versions 4 and 5 means keeping every Entity State."""
        self._version, self._remap, self._tally = version, remap, tally
        self._expander = Expander() if expands_updates and version in (4, 5) else None

    def expand_updates(self) -> None:
        self._expander = self._expander or Expander()

    def rewrite(self, batch: Batch) -> Batch:
        """A new batch, without the datagrams of which nothing is left. Spans keep their time and source."""
        found = spans.split_dis(batch)
        heads = spans.records(batch.data, found["start"], dis.ENTITY_STATE, found["size"])
        slow = np.unique(found["datagram"][~self._are_plain(batch, found, heads)])
        fast = ~np.isin(found["datagram"], slow)
        data = batch.data.copy()
        self._patch(data, found["start"][fast], heads[fast])
        firsts, ends = (found["datagram"].searchsorted(slow, side) for side in ("left", "right"))
        made = [self._datagrams(batch, found[first:end]) for first, end in zip(firsts, ends, strict=True)]
        rebuilt, copies = Batch.of([each for several in made for each in several]), np.ones(len(batch), np.int64)
        copies[slow] = [len(several) for several in made]
        placed, is_slow = batch.spans.repeat(copies), np.isin(np.arange(len(batch)), slow).repeat(copies)
        placed["start"][is_slow], placed["size"][is_slow] = len(data) + rebuilt.spans["start"], rebuilt.spans["size"]
        return Batch(np.append(data, rebuilt.data), placed[placed["size"] > 0])

    def _are_plain(self, batch: Batch, found: Array, heads: Array) -> Array:
        plain: Array = found["whole"] & np.isin(heads["version"], dis.VERSIONS) & (self._expander is None)
        plain &= (heads["pdu_type"] == dis.ENTITY_STATE_TYPE) & (found["size"] == states.sizes(heads))
        owners, places = states.find_parts(found["start"] + dis.STATE_BYTES, heads["parts"].astype(np.int64) * plain)
        plain[owners[batch.data[places] != dis.ARTICULATED]] = False
        return plain

    def _patch(self, data: Array, starts: Array, heads: Array) -> None:
        if self._version is not None:
            crosses_7 = (heads["version"] == 7) != (self._version == 7)
            heads["status"][crosses_7] = heads["pad"][crosses_7] = 0
            heads["version"] = self._version
        heads["exercise"] = _mapped(heads["exercise"], self._remap.exercises)
        heads["id"][:, 0] = _mapped(heads["id"][:, 0], self._remap.sites)
        for name in ("type", "alt_type"):
            heads[name] = _mapped(np.ascontiguousarray(heads[name]).view(">u8"), self._remap.types).view(np.uint8)
        data[starts[:, None] + np.arange(dis.STATE_BYTES)] = heads.view(np.uint8).reshape(-1, dis.STATE_BYTES)
        self._tally.add("dis", "entity_state", Outcome.TRANSLATED, len(heads))

    def _datagrams(self, batch: Batch, found: Array) -> list[bytes]:
        """One, unless its PDUs have outgrown it."""
        span = batch.spans[found["datagram"][0]]
        ends = [*found["start"][1:].tolist(), span["start"] + span["size"]]
        made, padding, same_rules = [bytearray()], b"", False
        for each, end in zip(found, ends, strict=True):
            old = spans.bytes_of(batch, each)
            new = self._pdu(old, bool(each["whole"]))
            if len(made[-1]) + len(padding) + len(new) > MAX_DATAGRAM_BYTES:
                made.append(bytearray(new))
            else:
                made[-1] += padding + new
            same_rules = len(new) == len(old) and new[:1] == old[:1]
            # Version 7 begins each PDU of a bundle on a multiple of eight bytes, and earlier ones do not.
            padding = bytes(end - each["start"] - len(old) if same_rules else -len(new) % 8 * (new[:1] == b"\7"))
        made[-1] += padding[: MAX_DATAGRAM_BYTES - len(made[-1])] * same_rules
        return list(map(bytes, made))

    def _pdu(self, pdu: bytes, whole: bool) -> bytes:
        if len(pdu) < dis.HEADER_BYTES or pdu[0] not in dis.VERSIONS:
            self._tally.add(
                "dis", "unknown", Outcome.TRUNCATED if len(pdu) < dis.HEADER_BYTES else Outcome.UNKNOWN_KIND
            )
            return pdu
        name = dis_messages.name(pdu)
        try:
            pdu = self._expander.take(pdu) if self._expander else pdu
            pdu = convert(self._remap.dis(pdu), self._version or pdu[0])
        except Untranslatable as error:
            self._tally.add("dis", name, error.outcome)
            return b""
        self._tally.add("dis", name, Outcome.TRANSLATED if whole else Outcome.TRUNCATED)
        return pdu


def _mapped(values: Array, mapping: Mapping[int, int]) -> Array:
    result = values.copy()
    for old, new in mapping.items():
        result[values == values.dtype.type(old)] = new
    return result
