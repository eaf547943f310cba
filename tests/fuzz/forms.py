"""What a datagram that the gateway made itself must look like, and how to make a damaged one's lengths agree."""

import math

from gateway.wire import dis_messages
from gateway.wire.simnet import pdus as simnet_pdus
from tests.support import pdus
from tests.support.simnet_tank import APPEARANCE, apdus_in

MAX_SIMNET_BYTES = 1472
AFTER_TYPES = 36  # in an Entity State. Remapping may change what comes before, even in one that is passed on


def is_finite(value):
    if isinstance(value, dict | list | tuple):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def assert_dis(datagram):
    first = pdus.split(datagram)[0]
    assert len(first) == int.from_bytes(first[8:10]) and 4 <= first[0] <= 7, datagram.hex()
    if first[2] == 1:
        state = pdus.read_state(first)
        assert len(first) == 144 + 16 * len(state.records), datagram.hex()
        assert is_finite((state.location, state.velocity, state.euler, state.acceleration, state.spin)), state
    elif first[2] == 33:
        assert len(first) >= 136
    else:
        dis_messages.decode(first)


def assert_simnet(datagram, is_relayed=False):
    """What is relayed from another SIMNET LAN is its simulator's own, unless it is an appearance."""
    apdus = apdus_in(datagram)
    assert b"".join(apdu.whole for apdu in apdus) == datagram, datagram.hex()
    assert is_relayed or len(datagram) <= MAX_SIMNET_BYTES, datagram.hex()
    for apdu in apdus:
        is_state = apdu.kind == APPEARANCE and apdu.service == 1 and apdu.data[0] == 3
        if apdu.data and (is_state or not is_relayed):
            fields = simnet_pdus.decode(apdu.whole[3], apdu.data)
            assert is_finite(fields), fields


def mended_dis(pdu):
    """As one PDU, with as many parts as an Entity State has room for."""
    if len(pdu) < 20:
        return pdu
    if len(pdu) >= (fixed := {1: 144, 67: 72}.get(pdu[2], math.inf)) and not pdu[10] & pdus.COUPLED:
        parts = min(255, (len(pdu) - fixed) // 16)
        pdu = pdu[:19] + bytes([parts]) + pdu[20 : fixed + 16 * parts]
    return pdu if pdu[10] & pdus.COUPLED else pdu[:8] + len(pdu).to_bytes(2) + pdu[10:]


def mended_simnet(apdu):
    header_bytes = 16 if apdu[:1] in (b"\x22", b"\x23") else 8
    if len(apdu) < header_bytes:
        return apdu
    apdu = apdu[: header_bytes + 8 * 255] + bytes(-len(apdu) % 8)
    return apdu[:1] + bytes([min(255, (len(apdu) - header_bytes) // 8)]) + apdu[2:]
