"""VLAN tags, which may stand before the ether type of any frame."""

_TAGS = (0x8100, 0x88A8, 0x9100)


def untagged(frame: bytes, type_at: int = 12, start: int = 14) -> tuple[int, bytes]:
    """The ether type (or IEEE 802.3 length), and what follows it and any tags. The defaults are Ethernet's."""
    while (ether_type := int.from_bytes(frame[type_at : type_at + 2])) in _TAGS:
        type_at, start = start + 2, start + 4
    return ether_type, frame[start:]
