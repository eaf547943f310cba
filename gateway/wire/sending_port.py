"""How one host of a site knows the datagrams of another on their LAN, with nothing added to them."""

from zlib import crc32

FIRST_PORT, PORTS = 20_000, 12_000  # below those that Linux and Windows hand out


def sending_port(site: str) -> int:
    """The UDP port from which any host of that site speaks."""
    return FIRST_PORT + crc32(site.encode()) % PORTS
