"""The logs of opendis7, KDIS and Disco. They hold times and payloads, and no addresses."""

import base64
import io
import json
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import IO

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.journal import Tell
from gateway.base.recent import Recent
from gateway.wire import dis
from gateway.wire.stamps import SECOND_TICKS

Logged = tuple[int, bytes]  # a time, and a payload

SNIFFED_BYTES = 1 << 16
MAX_LINE_CHARACTERS = 6 * MAX_DATAGRAM_BYTES
MAX_TIME_NS = 2**32 * SECOND  # the year 2106, where classic pcap ends
_DISCO = struct.Struct(">QH")  # milliseconds, and the payload's size
_LISTS = re.compile(r"\[([-\d,\s]+)\]\s*,\s*\[([-\d,\s]*)\]\s*([#!].*)?", re.ASCII)
_BASE64 = re.compile(r"([\w+/]{11}=)\s*,\s*([\w+/]*={0,2})\s*([#!].*)?", re.ASCII)
_SECONDS = re.compile(r"\d{1,10}", re.ASCII)
_HEX = re.compile(r"[\da-f]{1,2}(\s+[\da-f]{1,2})+", re.ASCII | re.IGNORECASE)


def reader_for(head: bytes) -> Callable[[IO[bytes], Tell], Iterator[Logged]] | None:
    """By the first bytes of a file. A reader tells what it left out, in words that follow the file's name."""
    if len(head) >= _DISCO.size + dis.HEADER_BYTES and not any(head[:2]) and head[_DISCO.size] in range(1, 8):
        return _disco if _DISCO.unpack_from(head)[1] >= dis.HEADER_BYTES else None
    encoding = json.detect_encoding(head)
    lines = [line for _, line, _ in _lines(io.BytesIO(head), encoding)]
    if any(_LISTS.fullmatch(line) or _BASE64.fullmatch(line) or line.startswith("[0,") for line in lines):
        return lambda file, warn: _counting_damage(_opendis(_lines(file, encoding)), warn)
    if any(_SECONDS.fullmatch(one) and _HEX.match(two) for one, two in pairwise(lines)):
        return lambda file, warn: _with_finer_times(_counting_damage(_kdis(_lines(file, encoding)), warn))
    return None


def _disco(file: IO[bytes], warn: Tell) -> Iterator[Logged]:
    while head := file.read(_DISCO.size):
        time_ms, size = _DISCO.unpack(head.ljust(_DISCO.size, b"\xff"))
        is_sound = time_ms * MILLISECOND < MAX_TIME_NS and size <= MAX_DATAGRAM_BYTES
        if not is_sound or len(payload := file.read(size)) < size:
            fault = "is cut off" if is_sound or len(head) < _DISCO.size else "is damaged"
            warn(f"{fault}. Using the whole packets before that point.")
            return
        yield time_ms * MILLISECOND, payload


def _lines(file: IO[bytes], encoding: str) -> Iterator[tuple[int, str, bool]]:
    """Each that is no remark, with its number and whether anything follows its last item."""
    text = io.TextIOWrapper(file, encoding, errors="replace")
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
        if (bare := line.replace("\xa0", " ").strip(" \t\n\ufeff\x1a\0")) and not bare.startswith(("#", "!")):
            yield number, bare, line[-1].isspace()


def _opendis(lines: Iterable[tuple[int, str, bool]]) -> Iterator[Logged | int]:
    """A number is that of a line which cannot be read."""
    for number, line, is_ended in lines:
        try:
            if match := _LISTS.fullmatch(line):
                stamp, payload = (_signed_bytes(match[group]) for group in (1, 2))
            elif (match := _BASE64.fullmatch(line)) is not None:
                stamp, payload = (base64.b64decode(match[group], validate=True) for group in (1, 2))
                if not (is_ended or _is_whole(payload)):
                    raise ValueError
            else:
                raise ValueError
            is_sound = len(stamp) == 8 and int.from_bytes(stamp) < MAX_TIME_NS and len(payload) <= MAX_DATAGRAM_BYTES
        except ValueError:
            is_sound = False
        yield (int.from_bytes(stamp), payload) if is_sound else number


def _signed_bytes(text: str) -> bytes:
    return (
        bytes(each + 256 if -128 <= each < 0 else each for each in map(int, text.split(","))) if text.strip() else b""
    )


def _kdis(lines: Iterable[tuple[int, str, bool]]) -> Iterator[Logged | int]:
    """KDIS writes a byte from 1 to 15 as one digit, so only a line's end shows that such a last byte is whole."""
    seconds, number = None, 0
    for number, line, is_ended in lines:
        if _SECONDS.fullmatch(line) and int(line) * SECOND < MAX_TIME_NS:
            yield from () if seconds is None else [number - 1]
            seconds = int(line)
            continue
        payload = bytes(int(each, 16) for each in line.split()) if _HEX.fullmatch(line) else b""
        is_whole = _is_whole(payload) and (is_ended or not line[-2].isspace())
        yield (seconds * SECOND, payload) if is_whole and seconds is not None else number
        seconds = None
    yield from () if seconds is None else [number]


def _is_whole(payload: bytes) -> bool:
    return max(dis.HEADER_BYTES, dis.length_of(payload)) <= len(payload) <= MAX_DATAGRAM_BYTES


def _counting_damage(entries: Iterable[Logged | int], warn: Tell) -> Iterator[Logged]:
    count, first, is_last = 0, 0, False
    for entry in entries:
        is_last = isinstance(entry, int)
        if isinstance(entry, int):
            count, first = count + 1, first or entry
        else:
            yield entry
    if count == 1 and is_last:
        warn(f"is cut off at line {first:,}. Using the whole packets before that point.")
    elif count:
        warn(f"has lines that are not whole packets, which are left out: {count:,}, from line {first:,} on.")


def _with_finer_times(entries: Iterable[Logged]) -> Iterator[Logged]:
    """Each PDU's place within its whole second comes from its own stamp.

    A simulator's stamps are taken to be as little behind the log as its PDUs so far allow.
    """
    offsets_ns: Recent[bytes, int] = Recent(4096)
    latest_ns = 0
    for second_ns, payload in entries:
        simulator, stamp_ns = payload[dis.ID_AT : dis.ID_AT + 4], (dis.stamp_of(payload) >> 1) * SECOND // SECOND_TICKS
        time_ns = min(max(stamp_ns + offsets_ns.get(simulator, -stamp_ns), second_ns), second_ns + SECOND - MILLISECOND)
        offsets_ns[simulator] = time_ns - stamp_ns
        latest_ns = max(time_ns, latest_ns) if latest_ns < second_ns + SECOND else time_ns
        yield latest_ns, payload
