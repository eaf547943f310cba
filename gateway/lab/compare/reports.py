"""Sorts a LAN's datagrams, thousands at a time, into entity state, events and voice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gateway.base.arrays import Bytes, Ints, Table, as_array, layout
from gateway.base.kernel import kernel
from gateway.wire import dis, status
from gateway.wire.dis import (
    ENTITY_STATE_TYPE,
    HEADER_BYTES,
    STATE_BYTES,
    TYPE_AT,
    UPDATE_BYTES,
    UPDATE_TYPE,
    entity_key,
    framed_size,
    has_layout,
    next_pdu,
)

Keys = Ints  # as `dis.entity_key`

NO_KEY = -1
PDU = layout(("datagram", "i8"), ("start", "i8"), ("size", "i8"), ("key", "i8"), ("pdu_type", "u1"))
FREEZE_TYPES = dis.STOP_TYPE, 54  # with Stop/Freeze-R


@dataclass(frozen=True, slots=True)
class StateReports:
    """Entity State and Entity State Update PDUs, in order of time."""

    keys: Keys
    times_ns: Ints
    starts: Ints  # of each PDU in `data`, which is padded so that any PDU can be read as a whole row
    data: Bytes

    def first_bytes(self, chosen: NDArray[np.bool_]) -> Bytes:
        """A row for each chosen PDU, as long as an Entity State without its records."""
        return np.asarray(sliding_window_view(self.data, STATE_BYTES)[self.starts[chosen]])


@dataclass(frozen=True, slots=True)
class Sorted:
    reports: StateReports
    events: list[tuple[int, bytes]]
    voice: list[tuple[int, bytes]]
    data: list[tuple[int, bytes]]  # all other messages, and the Signals that are not speech
    statuses: int
    freezes_ns: Ints


@kernel
def find_pdus(data: Bytes, sizes: Ints, pdus: Annotated[Table, PDU]) -> int:
    """Those that frame, since a receiver discards the others. There must be a row for each header that would fit."""
    count = end = 0
    for datagram in range(len(sizes)):
        at, end = end, end + sizes[datagram]
        while end - at >= HEADER_BYTES:
            size = framed_size(data, at, end)
            if not size:
                break
            is_report = has_layout(data, at, size, ENTITY_STATE_TYPE, STATE_BYTES) or has_layout(
                data, at, size, UPDATE_TYPE, UPDATE_BYTES
            )
            pdu = pdus[count]
            pdu["datagram"], pdu["start"], pdu["size"], pdu["pdu_type"] = datagram, at, size, data[at + TYPE_AT]
            pdu["key"] = entity_key(data, at) if is_report else NO_KEY
            count += 1
            at = next_pdu(data, at, size, end)
    return count


def sort_out(datagrams: Sequence[tuple[int, bytes]]) -> Sorted:
    payloads = [payload for _, payload in datagrams]
    sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
    payloads.append(bytes(STATE_BYTES))
    joined = b"".join(payloads)
    data, pdus = as_array(joined), np.empty(len(joined) // HEADER_BYTES, PDU)
    pdus = pdus[: find_pdus(data, sizes, pdus)]
    times_ns = np.fromiter([time_ns for time_ns, _ in datagrams], np.int64, len(datagrams))[pdus["datagram"]]
    types, is_report = pdus["pdu_type"], pdus["key"] != NO_KEY

    def messages(chosen: NDArray[np.bool_]) -> list[tuple[int, bytes]]:
        columns = times_ns[chosen].tolist(), pdus["start"][chosen].tolist(), pdus["size"][chosen].tolist()
        return [(time_ns, joined[start : start + size]) for time_ns, start, size in zip(*columns, strict=True)]

    is_status = np.isin(types, status.TYPES)
    signals = messages(types == dis.SIGNAL_TYPE)
    others = messages(~(is_report | is_status | dis.IS_EVENT[types] | (types == dis.SIGNAL_TYPE)))
    return Sorted(
        StateReports(pdus["key"][is_report], times_ns[is_report], pdus["start"][is_report], data),
        messages(dis.IS_EVENT[types]),
        signals,
        others + [each for each in signals if not status.is_voice(each[1])],
        int(is_status.sum()),
        times_ns[np.isin(types, FREEZE_TYPES)],
    )
