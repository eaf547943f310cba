"""Each of the link's streams is one zstd stream of records.

A compressed byte depends on all before it, so a record that has been added is never taken back. Messages wait in
queues, where they can still be dropped, until the line is about to take them.
"""

import math
from collections import deque
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import zstandard

from gateway.base import varint
from gateway.base.arrays import Ints, Table
from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import MILLISECOND
from gateway.base.outcomes import Fate, Traffic
from gateway.base.varint import IncompleteError, MalformedError
from gateway.link.contract import Packet
from gateway.link.link import Link
from gateway.replica.messages.ledger import Ledger
from gateway.replica.usage import Source, charge_descriptors
from gateway.world.messages import Message

URGENT_STREAM, BULK_STREAM, MANAGEMENT_STREAM = 0, 1, 2
STATE_FRAME = 0  # `voice_frames.py` has the other kinds

WINDOW_LOG = 20
MAX_RECORD_BYTES = MAX_DATAGRAM_BYTES + 64
SLICE_BYTES = 256  # of compressed input at a time, which no stream can inflate beyond 8 MiB
LOSSY = 0.002
# zstd's level and the size of its hash table, by the rate that the line is below. The quickest makes a run of Entity
# States 2% larger, and its table stays in the processor's cache.
ZSTD_EFFORTS = (5e6, 9, 16), (50e6, 2, 16), (math.inf, -1, 12)


class RecordKind(IntEnum):
    CHANNEL = 0
    EVENT = 1
    BULK = 2
    STATUS = 3
    SILENCE = 4
    DATAGRAM = 5
    DESCRIBE = 6
    STATE = 7
    END = 8
    COMPLETE = 9
    TALK = 10
    REPAIR = 11
    NOTE = 12
    DROPPED = 13
    TALK_END = 14
    MANAGEMENT = 15
    SAID = 16
    RUN = 17


_CHANNEL = int(RecordKind.CHANNEL)  # an enum's member is slow to look up


class _Block(NamedTuple):
    end: int  # in the stream
    messages: int
    events: list[Message]
    written_ns: int


class RecordWriter:
    """The writing end of one stream, for the life of the peer's process."""

    def __init__(self, link: Link, stream: int, ledger: Ledger) -> None:
        self._link, self.stream, self._ledger = link, stream, ledger
        level, hash_log = next(effort for below_bps, *effort in ZSTD_EFFORTS if link.ceiling_bps < below_bps)
        parameters = zstandard.ZstdCompressionParameters.from_level(
            level, window_log=WINDOW_LOG, hash_log=hash_log, chain_log=16
        )
        self._compressor = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
        self._records = bytearray()
        self._sources: list[tuple[Source, int]] = []  # of the records, each with its size
        self._descriptors: list[tuple[Ints, Table]] = []
        self._time_ms = self._messages = self._kept_ns = self.unacknowledged = 0
        self._channel: int | None = None
        self._events: list[Message] = []  # among the records
        self._in_flight: deque[_Block] = deque()
        self._unsent: deque[tuple[Traffic, int]] = deque()
        self._traffic = Traffic.CONTROL
        self.shrinkage = 1.0  # by how many times the last block of messages was compressed

    @property
    def waiting(self) -> int:
        return self._link.waiting(self.stream)

    @property
    def written(self) -> int:
        return self._link.written(self.stream)

    @property
    def is_open(self) -> bool:
        return self._link.has_window(self.stream)

    @property
    def is_lossy(self) -> bool:
        return self._link.loss > LOSSY

    @property
    def is_idle(self) -> bool:
        return self.has_reached(self.written)

    @property
    def unflushed_bytes(self) -> int:
        return len(self._records)

    def has_reached(self, offset: int) -> bool:
        return self._link.acknowledged(self.stream) >= offset

    def add(
        self,
        record: RecordKind,
        time_ns: int,
        payload: bytes,
        channel: int | None = None,
        source: Source | None = None,
        count: int = 1,
    ) -> None:
        """A record with a source is a message, and is counted as one."""
        if channel is not None and channel != self._channel:
            self._channel = channel
            self.add(RecordKind.CHANNEL, time_ns, channel.to_bytes(4))
        step_ms = time_ns // MILLISECOND - self._time_ms
        self._time_ms += step_ms
        self._records += varint.pack_signed(step_ms) + bytes((record,)) + varint.pack(len(payload)) + payload
        if source:
            self._sources.append((source, len(payload)))
            self._messages += count
            self.unacknowledged += count

    def keep(self, now_ns: int, event: Message) -> None:
        """Keep an event that has just been added, until it is acknowledged."""
        self._events.append(event)
        self._kept_ns = now_ns

    def in_doubt(self, since_ns: int) -> list[Message]:
        """The events that were written from that time on, and are not acknowledged."""
        return [event for block in self._in_flight if block.written_ns >= since_ns for event in block.events]

    def note_descriptors(self, keys: Ints, sizes: Table) -> None:
        """Say whose they are, so that each simulator is charged its part of the block."""
        self._descriptors.append((keys, sizes))

    def compress(self) -> bytes:
        """The records so far as one block, which the caller must see into the stream."""
        block = self._compressor.compress(self._records) + self._compressor.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        self._records.clear()
        return block

    def flush(self, traffic: Traffic) -> None:
        if not self._records:
            return
        raw_bytes, block = len(self._records), self.compress()
        self._link.write(self.stream, block)
        self._ledger.saved_bytes["compression"] += max(0, raw_bytes - len(block))
        self._unsent.append((traffic, len(block)))
        if self._messages:
            self.shrinkage = raw_bytes / len(block)
            self._in_flight.append(_Block(self.written, self._messages, self._events, self._kept_ns))
            self._events = []
        for source, size in self._sources:
            self._ledger.usage.charge(source, size * len(block) / raw_bytes)
        for keys, sizes in self._descriptors:
            charge_descriptors(keys, sizes, len(block) / raw_bytes, self._ledger.usage.states)
        self._sources.clear()
        self._descriptors.clear()
        self._messages = 0

    def send(self, packet: Packet, most_bytes: int) -> int:
        """Returns the bytes added. A retransmission is put down to the class that was sent last."""
        added = left = packet.add_stream(self.stream, most_bytes) if most_bytes > 0 and self.waiting else 0
        while left and self._unsent:
            self._traffic, size = self._unsent.popleft()
            if size > left:
                self._unsent.appendleft((self._traffic, size - left))
            self._ledger.sent_bytes[self._traffic] += min(size, left)
            left -= min(size, left)
        self._ledger.sent_bytes[self._traffic] += left
        return added

    def collect(self) -> list[Message]:
        """Count the messages that have been acknowledged. Returns the events among them."""
        events = []
        while self._in_flight and self.has_reached(self._in_flight[0].end):
            block = self._in_flight.popleft()
            self._ledger.fates[Fate.DELIVERED] += block.messages
            self.unacknowledged -= block.messages
            events += block.events
        return events


class RecordReader:
    """The reading end of one stream."""

    def __init__(self) -> None:
        self._decompressor = zstandard.ZstdDecompressor(max_window_size=2**WINDOW_LOG).decompressobj()
        self._bytes = bytearray()
        self._time_ms = self.channel = 0

    def records(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The kind, time and payload of each record that these bytes complete."""
        for start in range(0, len(data), SLICE_BYTES):
            try:
                inflated = self._decompressor.decompress(data[start : start + SLICE_BYTES])
            except zstandard.ZstdError as error:
                raise MalformedError("a stream does not decompress") from error
            if inflated:
                self._bytes += inflated
                yield from self._parse()

    def _parse(self) -> Iterator[tuple[int, int, bytes]]:
        at, data, end = 0, self._bytes, len(self._bytes)
        while at < end:
            try:
                step_ms, kind_at = varint.unpack_signed(data, at) if data[at] else (0, at + 1)
                size, start = varint.unpack(data, kind_at + 1)
            except IncompleteError:
                break
            if size > MAX_RECORD_BYTES or (step_ms and abs(self._time_ms + step_ms) >= 2**42):
                raise MalformedError("a record's size or time is out of range")
            if start + size > end:
                break
            at, self._time_ms = start + size, self._time_ms + step_ms
            if data[kind_at] == _CHANNEL:
                self.channel = int.from_bytes(data[start:at][:4])
            yield data[kind_at], self._time_ms * MILLISECOND, bytes(data[start:at])
        del data[:at]
