"""A capture as a schedule: from time zero, at any speed, and as many times as wanted."""

from collections.abc import Iterable, Iterator

from gateway.base.arrays import as_array
from gateway.base.clock import MILLISECOND, SECOND
from gateway.wire import dis
from gateway.wire.capture import Captured
from gateway.wire.simnet import association, pdus, simulation
from gateway.wire.stamps import stamp_after

PAUSE_NS = SECOND  # between passes; more than any jitter between a capture's times and its stamps
(_STAMP_AT,) = dis.offsets(simulation.APPEARANCE, "timestamp")
_APPEARANCE = bytes([pdus.VERSION, simulation.SimulationKind.VEHICLE_APPEARANCE])
_TRANSACTIONS_A_PASS = 0x9E37  # odd, so that the ids of one pass come again only after 65,536


def moved_on(payload: bytes, elapsed_ns: int) -> bytes:
    """The datagram with later timestamps. A stamp of zero means that the sender keeps no time, so it stays."""
    data, at, end = as_array(payload), 0, len(payload)
    moved = bytearray(payload)
    while end - at >= dis.HEADER_BYTES and 1 <= payload[at] <= 7:
        if stamp := dis.stamp_of(payload[at : at + dis.HEADER_BYTES]):
            moved[at + dis.STAMP_AT : at + dis.STAMP_AT + 4] = stamp_after(stamp, elapsed_ns).to_bytes(4)
        at = dis.next_pdu(data, at, dis.framed_size(data, at, end) or end - at, end)
    return bytes(moved)


def simnet_moved_on(payload: bytes, elapsed_ns: int, passes: int) -> bytes:
    """The same for SIMNET. A transaction gets another id too, or it would be taken for a retry."""
    moved, at = bytearray(payload), 0
    for apdu in association.split(payload)[0]:
        stamp = apdu.data[_STAMP_AT : _STAMP_AT + 4]
        if apdu.protocol == simulation.PROTOCOL and apdu.data.startswith(_APPEARANCE) and len(stamp) == 4:
            stamp = ((int.from_bytes(stamp) + elapsed_ns // MILLISECOND) % 2**32).to_bytes(4)
            apdu = apdu._replace(data=apdu.data[:_STAMP_AT] + stamp + apdu.data[_STAMP_AT + 4 :])
        encoded = apdu._replace(transaction=(apdu.transaction + passes * _TRANSACTIONS_A_PASS) % 2**16).encode()
        moved[at : at + len(encoded)] = encoded
        at += len(encoded)
    return bytes(moved)


def looped(passes: Iterable[Iterable[Captured]], speed: float, is_simnet: bool = False) -> Iterator[tuple[int, bytes]]:
    """Receivers drop a state whose stamp does not rise, so each pass is stamped as if it followed the one before."""
    begins_ns = time_ns = 0
    for number, datagrams in enumerate(passes):
        first_ns = None
        for captured_ns, payload, _, _ in datagrams:
            first_ns = captured_ns if first_ns is None else first_ns
            time_ns = begins_ns + captured_ns - first_ns
            if number:
                payload = simnet_moved_on(payload, begins_ns, number) if is_simnet else moved_on(payload, begins_ns)
            yield round(time_ns / speed), payload
        begins_ns = time_ns + PAUSE_NS
