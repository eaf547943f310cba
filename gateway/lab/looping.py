"""A capture as a schedule: from time zero, at any speed, and as many times as wanted."""

from collections.abc import Iterable, Iterator

from gateway.base.arrays import as_array
from gateway.base.clock import SECOND
from gateway.wire import dis
from gateway.wire.capture import Captured
from gateway.wire.stamps import stamp_after

PAUSE_NS = SECOND  # between passes; more than any jitter between a capture's times and its stamps


def moved_on(payload: bytes, elapsed_ns: int) -> bytes:
    """The datagram with later timestamps. A stamp of zero means that the sender keeps no time, so it stays."""
    data, at, end = as_array(payload), 0, len(payload)
    moved = bytearray(payload)
    while end - at >= dis.HEADER_BYTES and 1 <= payload[at] <= 7:
        if stamp := dis.stamp_of(payload[at : at + dis.HEADER_BYTES]):
            moved[at + dis.STAMP_AT : at + dis.STAMP_AT + 4] = stamp_after(stamp, elapsed_ns).to_bytes(4)
        at = dis.next_pdu(data, at, dis.framed_size(data, at, end) or end - at, end)
    return bytes(moved)


def looped(passes: Iterable[Iterable[Captured]], speed: float) -> Iterator[tuple[int, bytes]]:
    """Receivers drop a state whose stamp does not rise, so each pass is stamped as if it followed the one before."""
    begins_ns = time_ns = 0
    for datagrams in passes:
        first_ns = None
        for captured_ns, payload, _, _ in datagrams:
            first_ns = captured_ns if first_ns is None else first_ns
            time_ns = begins_ns + captured_ns - first_ns
            yield round(time_ns / speed), moved_on(payload, begins_ns) if begins_ns else payload
        begins_ns = time_ns + PAUSE_NS
