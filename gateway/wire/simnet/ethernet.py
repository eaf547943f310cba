"""Association PDUs in Ethernet Version 2.0 and IEEE 802.3 frames (appendix E)."""

from enum import StrEnum

from gateway.wire.simnet.association import UNIT_BYTES, pad
from gateway.wire.vlan import untagged

ETHERTYPE = 0x5208
SNAP_HEADER = bytes.fromhex("aaaa03 0800085208")
LEAST_PAYLOAD_BYTES = 46
MOST_PAYLOAD_BYTES = 1500
MOST_FRAME_BYTES = 14 + MOST_PAYLOAD_BYTES
_CHECKSUM_BYTES = 4


class Framing(StrEnum):
    ETHERNET = "ethernet"
    SNAP = "snap"
    UDP = "udp"


def multicast_address(group: int, protocol: int) -> bytes:
    """The first two bits on the wire are set, and Ethernet sends each byte from its low bit."""
    return bytes([0x03, 0, 0, 0, group, protocol])


def wrap(datagram: bytes, source: bytes, framing: Framing) -> bytes:
    """The frame for a datagram of APDUs, addressed by their group and protocol. A long one is always Version 2.0."""
    addresses = multicast_address(datagram[2], datagram[3]) + source
    if framing is Framing.ETHERNET or len(SNAP_HEADER) + len(datagram) > MOST_PAYLOAD_BYTES:
        return addresses + ETHERTYPE.to_bytes(2) + pad(datagram, LEAST_PAYLOAD_BYTES)
    payload = SNAP_HEADER + pad(datagram, LEAST_PAYLOAD_BYTES - len(SNAP_HEADER))
    return addresses + len(payload).to_bytes(2) + payload


def framing_of(frame: bytes) -> Framing | None:
    """The framing that its sender chose. None if it is not SIMNET's, or too long to have had a choice."""
    type_or_length, payload = untagged(frame)
    if unwrap_payload(type_or_length, payload) is None:
        return None
    if type_or_length != ETHERTYPE:
        return Framing.SNAP
    return Framing.ETHERNET if len(SNAP_HEADER) + len(payload) <= MOST_PAYLOAD_BYTES else None


def unwrap(frame: bytes) -> bytes | None:
    """The datagram in a frame of either kind, or None if the frame is not SIMNET's."""
    return unwrap_payload(*untagged(frame))


def unwrap_payload(type_or_length: int, payload: bytes) -> bytes | None:
    if type_or_length == ETHERTYPE:
        # Some captures keep the frame's checksum.
        return payload[:-_CHECKSUM_BYTES] if len(payload) % UNIT_BYTES == _CHECKSUM_BYTES else payload
    if type_or_length <= MOST_PAYLOAD_BYTES and payload.startswith(SNAP_HEADER):
        return payload[len(SNAP_HEADER) : type_or_length]
    return None
