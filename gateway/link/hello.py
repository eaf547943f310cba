"""The two control packets. A hello opens every session, and a goodbye ends the link."""

import struct
from typing import NamedTuple

from gateway.link.layout import CONTROL, MAX_COUNT, Malformed

VERSION = 2  # a release speaks only one
MAX_GREETING_BYTES = 256
# Eight years of resets. Each end takes on the higher generation, so one near the wrap would outlast a faulty process.
_LAST_GENERATION = 10**9

HELLO, GOODBYE = CONTROL, CONTROL + 1
WANTS_REPLY = 0x01
_U32 = 0xFFFFFFFF
_PREFIX = struct.Struct(">BBB")  # HELLO and the version, twice: the same in every version, for ever
_FIELDS = struct.Struct(">BQQIQIH")  # flags, link id, echo, generation, tick, rate, greeting's length


class NoCommonVersion(Exception):
    def __init__(self, version: int) -> None:
        older = "the peer" if version < VERSION else "this site"
        super().__init__(
            f"it speaks link protocol version {version}, and this site speaks version {VERSION}. "
            f"Upgrade Longhaul at {older}"
        )


class Hello(NamedTuple):
    link_id: int
    generation: int  # how many times the two processes have started their streams afresh
    echo: int  # the link id in the last hello that came on this session, or 0
    wants_reply: bool
    tick: int
    rate_bps: int  # the sender's ceiling
    greeting: bytes

    def encode(self) -> bytes:
        if len(self.greeting) > MAX_GREETING_BYTES:
            raise ValueError(f"a greeting of {len(self.greeting)} bytes is over the limit of {MAX_GREETING_BYTES}")
        flags = WANTS_REPLY if self.wants_reply else 0
        generation, rate_bps = self.generation & _U32, min(self.rate_bps, _U32)
        fields = _FIELDS.pack(flags, self.link_id, self.echo, generation, self.tick, rate_bps, len(self.greeting))
        return _PREFIX.pack(HELLO, VERSION, VERSION) + fields + self.greeting


def read_hello(data: bytes) -> Hello:
    if len(data) >= _PREFIX.size and (version := _PREFIX.unpack_from(data)[2]) != VERSION:
        raise NoCommonVersion(version)
    start = _PREFIX.size + _FIELDS.size
    if len(data) < start:
        raise Malformed("a hello is cut short")
    flags, link_id, echo, generation, tick, rate_bps, length = _FIELDS.unpack_from(data, _PREFIX.size)
    if length > min(MAX_GREETING_BYTES, len(data) - start) or not link_id or tick >= MAX_COUNT:
        raise Malformed("a hello has a field out of range")
    if generation > _LAST_GENERATION:
        raise Malformed("a hello's generation is out of range")
    greeting = data[start : start + length]
    return Hello(link_id, generation, echo, bool(flags & WANTS_REPLY), tick, rate_bps, greeting)
