"""The Comment PDU by which gateways that hear each other on a LAN find that out. No gateway forwards one.

Regenerated state cannot be told from that of a simulator which has taken an entity over. So a gateway that is in
doubt asks, and any gateway that hears the question answers. A relay gives itself away by repeating either.
"""

import struct
from typing import NamedTuple

from gateway.base.arrays import Bytes, as_array
from gateway.base.kernel import helper
from gateway.wire import dis

COMMENT_TYPE, MANAGEMENT_FAMILY = 22, 5
ASKS, ANSWERS = b"asks: ", b"answers: "
MAX_NAME_BYTES = 32

# The header; from nobody, to nobody; no fixed datum and one variable datum; its id, and its length in bits.
_HEAD = struct.Struct(">BBBBIH2x12xIIII")
_TEXT_AT = _HEAD.size
_MARK = b"Longhaul loop probe "
_MARK_ARRAY, _MARK_BYTES = as_array(_MARK), len(_MARK)


class Probe(NamedTuple):
    version: int
    exercise: int
    site: str
    is_question: bool

    def pack(self) -> bytes:
        text = _MARK + (ASKS if self.is_question else ANSWERS) + self.site.encode()
        datum = text + bytes(-len(text) % 8)
        header = self.version, self.exercise, COMMENT_TYPE, MANAGEMENT_FAMILY, 0, _HEAD.size + len(datum)
        return _HEAD.pack(*header, 0, 1, 0, 8 * len(text)) + datum

    @classmethod
    def unpack(cls, pdu: bytes) -> "Probe":
        text = pdu[_TEXT_AT + _MARK_BYTES :].partition(b"\0")[0]
        site = text.partition(b": ")[2][:MAX_NAME_BYTES].decode(errors="replace")
        return cls(pdu[0], pdu[dis.EXERCISE_AT], site, text.startswith(ASKS))


@helper
def is_probe(data: Bytes, at: int, size: int) -> bool:
    if size < _TEXT_AT + _MARK_BYTES or data[at + dis.TYPE_AT] != COMMENT_TYPE:
        return False
    differences = 0
    for offset in range(_MARK_BYTES):
        differences += data[at + _TEXT_AT + offset] != _MARK_ARRAY[offset]
    return differences == 0
