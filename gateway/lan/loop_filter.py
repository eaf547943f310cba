"""Takes out of a LAN's datagrams the PDUs that a relay or a second gateway has put there again.

There are two grades of evidence. A PDU that is identical to a recent one from elsewhere is a copy, whoever sent it.
Anything else is dropped only if its sender is *proven*: a gateway's probe has come from that address. So the worst
that can happen to a simulator is to lose a PDU whose exact bytes have just been on the LAN.

The tables are direct-mapped, and a collision only makes them forget.
"""

import struct
from typing import Annotated, NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Row, Table, as_array, layout, wide
from gateway.base.batch import SPAN
from gateway.base.clock import SECOND
from gateway.base.intrinsics import AHEAD, prefetch
from gateway.base.kernel import example, helper, kernel
from gateway.lan.intake_tables import key_ahead
from gateway.wire import dis
from gateway.wire.fields import get_u16, get_u32
from gateway.world import table
from gateway.world.table import LIVE, MAX_ENTITIES, NONE, Entities, chain_of

COMMENT_TYPE, MANAGEMENT_FAMILY = 22, 5
ASKS, ANSWERS = b"asks: ", b"answers: "
MAX_NAME_BYTES = 32

# The header; from nobody, to nobody; no fixed datum and one variable datum; its id, and its length in bits.
_HEAD = struct.Struct(">BBBBIH2x12xIIII")
_TEXT_AT = _HEAD.size
_MARK = b"Longhaul loop probe "
_MARK_ARRAY, _MARK_BYTES = as_array(_MARK), len(_MARK)

OURS = -1  # as a source: this gateway put it on the LAN
IDENTICAL_NS = 2 * SECOND
CLAIM_NS = 15 * SECOND  # how long an entity or a simulator stays with the source that last spoke for it
PROOF_NS = 60 * SECOND  # since a sender's last copy or probe
CONTEST_NS = 1_500_000_000  # two sources that overlap for less than this are a handover
MAX_SENDERS, MAX_PROBES, MAX_MESSAGES, MAX_SIMULATORS = 16, 8, 2**16, 2**12
SPARE_SPANS = 4096  # for datagrams that a copy in their middle cuts in two
_WEIGHTS = np.array([pow(7919, word, 2**25) for word in range(1, 23)])  # for state, as far as its appearance

_SIGHTING = layout(
    ("key", "i8"), ("source", "i8"), ("former", "i8"), ("time_ns", "i8"), ("digest", "i8"), ("contested_ns", "i8")
)
SENDER = layout(("source", "i8"), ("copied_ns", "i8"), ("copies", "i8"), ("is_proven", "?"))
_PORT = layout(
    ("origin", "i8"),
    ("channel", "i8"),
    ("senders", "i8"),
    ("probes", "i8"),  # heard in this batch
    ("dropped", "i8"),  # PDUs of this batch
    ("doubt", "i8"),  # the version and exercise, plus one, of a PDU that calls for a probe
)


class LoopProbe(NamedTuple):
    """The Comment PDU by which gateways that hear each other on a LAN find that out. No gateway forwards one.

    Regenerated state cannot be told from that of a simulator which has taken an entity over. So a gateway that is in
    doubt asks, and any gateway that hears the question answers. A relay gives itself away by repeating either.
    """

    version: int
    exercise: int
    site: str
    is_question: bool

    def pack(self) -> bytes:
        text = _MARK + (ASKS if self.is_question else ANSWERS) + self.site.encode()
        datum = text + bytes(-len(text) % 8)
        header = self.version, self.exercise, COMMENT_TYPE, MANAGEMENT_FAMILY, 0, _HEAD.size + len(datum)
        return _HEAD.pack(*header, 0, 1, 0, 8 * len(text)) + datum

    @staticmethod
    def is_one(datagram: bytes) -> bool:
        return is_probe(np.frombuffer(datagram, np.uint8), 0, len(datagram))

    @classmethod
    def unpack(cls, pdu: bytes) -> "LoopProbe":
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


class LoopFilter(NamedTuple):
    port: Table  # one row
    states: Table
    messages: Table
    simulators: Table
    senders: Table
    probes: Table  # spans
    dropped: Ints  # by PDU type


def new_loop_filter(origin: int, channel: int) -> LoopFilter:
    port = np.zeros(1, _PORT)
    port["origin"], port["channel"] = origin, channel
    states, messages, simulators = (np.zeros(size, _SIGHTING) for size in (MAX_ENTITIES, MAX_MESSAGES, MAX_SIMULATORS))
    senders, probes = np.zeros(MAX_SENDERS, SENDER), np.zeros(MAX_PROBES, SPAN)
    return LoopFilter(port, states, messages, simulators, senders, probes, np.zeros(256, np.int64))


example(LoopFilter, lambda: new_loop_filter(0, 0))


@kernel
def sift(
    entities: Entities,
    loop_filter: LoopFilter,
    data: Bytes,
    spans: Annotated[Table, SPAN],
    kept: Annotated[Table, SPAN],
) -> int:
    """Fill `kept`, which has SPARE_SPANS more rows than `spans`, with all but the copies. Returns how many."""
    port, count = loop_filter.port[0], 0
    port["probes"] = port["dropped"] = 0
    for index in range(len(spans)):
        prefetch(loop_filter.states, chain_of(key_ahead(data, spans, index + 2 * AHEAD)))
        span = spans[index]
        at, end, source = wide(span["start"]), wide(span["start"] + span["size"]), wide(span["source"])
        run = at
        while source and at < end and count - index < SPARE_SPANS:
            size, following = _unit(data, at, end)
            if _is_dropped(entities, loop_filter, span, data, at, size, following):
                port["dropped"] += 1
                loop_filter.dropped[data[at + dis.TYPE_AT] if size else 0] += 1
                count, run = _keep(kept, count, span, run, at) if at > run else count, following
            at = following
        if run < end or span["size"] == 0:
            count = _keep(kept, count, span, run, end)
    return count


@kernel
def note_spoken(loop_filter: LoopFilter, data: Bytes, spans: Annotated[Table, SPAN], now_ns: int) -> None:
    for index in range(len(spans)):
        prefetch(loop_filter.states, chain_of(key_ahead(data, spans, index + 2 * AHEAD)))
        at, end = wide(spans[index]["start"]), wide(spans[index]["start"] + spans[index]["size"])
        while at < end:
            size, following = _unit(data, at, end)
            digest = _digest(data, at, size, following)
            key = _key(data, at, size, digest)
            seen = _sighting(loop_filter, key, _is_state(data, at, size))
            if _is_state(data, at, size) and _is_claimed(seen, key, OURS, now_ns) and _persists(seen, OURS, now_ns):
                _doubt(loop_filter, data, at, size)
            _note(loop_filter, seen, key, digest, OURS, data, at, size, now_ns)
            at = following


@kernel
def disown(entities: Entities, loop_filter: LoopFilter, now_ns: int) -> None:
    """Release the rows that copies made before their sender was proven, or they would hide the real ones."""
    port = loop_filter.port[0]
    for index in range(entities.ledger[0]["used"]):
        row = entities.rows[index]
        if row["life"] == LIVE and row["origin"] == port["origin"]:
            key = wide(row["key"])
            seen = loop_filter.states[chain_of(key)]
            is_copied = seen["key"] == key and (
                seen["source"] == OURS or _is_proven(loop_filter, seen["source"], now_ns)
            )
            is_honest = seen["former"] > 0 and not _is_proven(loop_filter, seen["former"], now_ns)
            if is_copied and not is_honest and _is_live(entities, loop_filter, key, True):
                table.end(entities, index, now_ns, table.RELEASED)


@helper
def _keep(kept: Table, count: int, span: Row, start: int, end: int) -> int:
    row = kept[count]
    row["start"], row["size"], row["time_ns"], row["source"] = start, end - start, span["time_ns"], span["source"]
    return count + 1


@helper
def _unit(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The size of a PDU with those coupled to it, or 0; and where the next begins. As in intake, a tail stays."""
    size = dis.framed_size(data, at, end)
    if size == 0 or at + size == end:
        return size, end
    size = dis.coupled_end(data, at, size, end) - at
    following = dis.next_pdu(data, at, size, end)
    return size, following if dis.begins_pdu(data, following, end) else end


@helper
def _is_state(data: Bytes, at: int, size: int) -> bool:
    if size < dis.UPDATE_BYTES:
        return False
    return bool(data[at + dis.TYPE_AT] == dis.ENTITY_STATE_TYPE or data[at + dis.TYPE_AT] == dis.UPDATE_TYPE)


@helper
def _digest(data: Bytes, at: int, size: int, following: int) -> int:
    """Nothing here overflows, so that it is the same compiled or not."""
    if _is_state(data, at, size):  # a plain sum will do, as it is compared only with the same entity's last
        total = 0
        for word in range(min(size // 4, len(_WEIGHTS))):
            total += _word(data, at + 4 * word) * wide(_WEIGHTS[word])
        return total
    low = high = size = size or following - at
    for word in range(size // 4):
        value = _word(data, at + 4 * word)
        low, high = _fold(low * 1_000_000_007 + value), _fold(high * 998_244_353 + value)
    for offset in range(size - size % 4, size):
        low = _fold(low * 1_000_000_007 + wide(data[at + offset]))
    return high << 31 ^ low


@helper
def _word(data: Bytes, at: int) -> int:
    # Unsigned indices, and the machine's byte order, let the compiler make this one load.
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    start = np.uint64(at)
    low = wide(data[start]) | wide(data[start + one]) << 8
    return low | wide(data[start + two]) << 16 | wide(data[start + three]) << 24


@helper
def _fold(value: int) -> int:
    return (value + (value >> 31)) & 0x7FFFFFFF


@helper
def _key(data: Bytes, at: int, size: int, digest: int) -> int:
    """State is remembered by its entity, so that a flood of it cannot push messages out."""
    return dis.entity_key(data, at) if _is_state(data, at, size) else digest


@helper
def _sighting(loop_filter: LoopFilter, key: int, is_state: bool) -> Row:
    return loop_filter.states[chain_of(key)] if is_state else loop_filter.messages[key % MAX_MESSAGES]


@helper
def _address(data: Bytes, at: int) -> int:
    """The exercise, site and application."""
    return wide(data[at + dis.EXERCISE_AT]) << 32 | get_u32(data, at + dis.ID_AT)


@helper
def _simulator(loop_filter: LoopFilter, address: int) -> Row:
    return loop_filter.simulators[chain_of(address) % MAX_SIMULATORS]


@helper
def _note(
    loop_filter: LoopFilter, seen: Row, key: int, digest: int, source: int, data: Bytes, at: int, size: int, now_ns: int
) -> None:
    if seen["key"] != key or now_ns - seen["time_ns"] > PROOF_NS:
        seen["former"] = seen["contested_ns"] = 0
    elif seen["source"] != source:
        seen["former"] = seen["source"]
    seen["key"], seen["source"], seen["time_ns"], seen["digest"] = key, source, now_ns, digest
    if size >= dis.ID_AT + 4 and not _is_proven(loop_filter, source, now_ns):
        address = _address(data, at)
        simulator = _simulator(loop_filter, address)
        simulator["key"], simulator["source"], simulator["time_ns"] = address, source, now_ns


@helper
def _is_claimed(seen: Row, key: int, source: int, now_ns: int) -> bool:
    """Whether some other source has lately spoken for this."""
    is_other = seen["source"] != source and seen["source"] != 0
    return bool(seen["key"] == key and is_other and now_ns - seen["time_ns"] < CLAIM_NS)


@helper
def _persists(seen: Row, source: int, now_ns: int) -> bool:
    """Note that another source speaks for this. True if the two have gone on taking turns."""
    if not 0 < now_ns - seen["contested_ns"] < CLAIM_NS:
        seen["contested_ns"] = now_ns
    return bool(seen["former"] == source and now_ns - seen["contested_ns"] > CONTEST_NS)


@helper
def _is_dropped(
    entities: Entities, loop_filter: LoopFilter, span: Row, data: Bytes, at: int, size: int, following: int
) -> bool:
    source, now_ns = wide(span["source"]), wide(span["time_ns"])
    if is_probe(data, at, size):
        _take_probe(loop_filter, span, at, size)
        return True
    digest = _digest(data, at, size, following)
    key = _key(data, at, size, digest)
    seen = _sighting(loop_filter, key, _is_state(data, at, size))
    if _is_proven(loop_filter, source, now_ns):
        if _is_known(entities, loop_filter, seen, key, source, data, at, size, now_ns):
            _blame(loop_filter, source, now_ns)["copies"] += 1
            return True
    elif _is_claimed(seen, key, source, now_ns):
        first = wide(seen["source"])
        is_identical = seen["digest"] == digest and now_ns - seen["time_ns"] < IDENTICAL_NS
        if _is_proven(loop_filter, first, now_ns):
            if is_identical:
                seen["source"] = source  # the copy came first, and has been taken in its place
                return True
        elif is_identical and size and first >> 16 != source >> 16:  # a simulator may use any port of its host
            _doubt(loop_filter, data, at, size)
            _blame(loop_filter, source, now_ns)["copies"] += 1
            return True
        elif _persists(seen, source, now_ns):
            _doubt(loop_filter, data, at, size)
    _note(loop_filter, seen, key, digest, source, data, at, size, now_ns)
    return False


@helper
def _is_known(
    entities: Entities,
    loop_filter: LoopFilter,
    seen: Row,
    key: int,
    source: int,
    data: Bytes,
    at: int,
    size: int,
    now_ns: int,
) -> bool:
    """Whether we have, by another way, what a proven sender says. All else may be news from beyond it."""
    if _is_state(data, at, size):
        is_anothers = seen["key"] == key and not _is_proven(loop_filter, wide(seen["source"]), now_ns)
        is_recent = is_anothers and _is_claimed(seen, key, source, now_ns)
        return is_recent or _is_live(entities, loop_filter, key, not is_anothers)
    is_repeat = bool(seen["key"] == key and now_ns - seen["time_ns"] < CLAIM_NS)  # its own too, which may be circling
    if is_repeat or size < dis.ID_AT + 4:
        return is_repeat
    address = _address(data, at)
    simulator = _simulator(loop_filter, address)
    return _is_claimed(simulator, address, source, now_ns) and not _is_proven(loop_filter, simulator["source"], now_ns)


@helper
def _is_live(entities: Entities, loop_filter: LoopFilter, key: int, only_elsewhere: bool) -> bool:
    port, index = loop_filter.port[0], wide(entities.chains[chain_of(key)]) - 1
    while index != NONE:
        row = entities.rows[index]
        is_live = row["key"] == key and row["channel"] == port["channel"] and row["life"] == LIVE
        if is_live and not (only_elsewhere and row["origin"] == port["origin"]):
            return True
        index = wide(row["next"]) - 1
    return False


@helper
def _is_proven(loop_filter: LoopFilter, source: int, now_ns: int) -> bool:
    for index in range(loop_filter.port[0]["senders"]):
        sender = loop_filter.senders[index]
        if sender["source"] == source:
            return bool(sender["is_proven"] and now_ns - sender["copied_ns"] < PROOF_NS)
    return False


@helper
def _blame(loop_filter: LoopFilter, source: int, now_ns: int) -> Row:
    """The sender's row. In a full table, it takes that of the one that has been quiet longest."""
    port, place = loop_filter.port[0], 0
    for index in range(MAX_SENDERS):
        if loop_filter.senders[index]["source"] in (source, 0):
            place = index
            break
        if loop_filter.senders[index]["copied_ns"] < loop_filter.senders[place]["copied_ns"]:
            place = index
    sender = loop_filter.senders[place]
    if sender["source"] != source or now_ns - sender["copied_ns"] >= PROOF_NS:
        sender["source"], sender["copies"], sender["is_proven"] = source, 0, False
    sender["copied_ns"], port["senders"] = now_ns, max(wide(port["senders"]), place + 1)
    return sender


@helper
def _take_probe(loop_filter: LoopFilter, span: Row, at: int, size: int) -> None:
    port = loop_filter.port[0]
    _blame(loop_filter, wide(span["source"]), wide(span["time_ns"]))["is_proven"] = True
    if port["probes"] < MAX_PROBES:
        port["probes"] = _keep(loop_filter.probes, wide(port["probes"]), span, at, at + size)


@helper
def _doubt(loop_filter: LoopFilter, data: Bytes, at: int, size: int) -> None:
    loop_filter.port[0]["doubt"] = 1 + (get_u16(data, at) if size else 0)
