"""Hosts, ports and fingerprints. Nothing here looks a name up."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from gateway.base.text import as_typed
from gateway.config.errors import shown

EVERYONE = "255.255.255.255"
HOST_NAME = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)(\.(?!-)[a-z0-9_-]{1,63}(?<!-))*\.?")


class Endpoint(NamedTuple):
    host: str  # a name, or a numeric address without brackets
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def numeric(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, or None if it is a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None


def parse_endpoint(value: object, default_port: int | None = None) -> Endpoint:
    """From "203.0.113.7:7400", "[2001:db8::7]:7400" or "gw.example.org:7400". A default makes the port optional."""
    if isinstance(value, Endpoint):
        value = str(value)
    form = f'Write a host and a port, such as "192.0.2.7:{default_port or 3000}".'
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{shown(value)} is not an address. {form}")
    if "/" in value:
        raise ValueError(f"{shown(value)} looks like a URL or a subnet. {form}")
    host, port = _split(as_typed(value).strip())
    if not host or (port is None and host.isdecimal()):
        raise ValueError(f"{shown(value)} names no host. {form}")
    if port is None and default_port is None:
        raise ValueError(f"{shown(value)} names no port. {form}")
    port = str(default_port) if port is None else port
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 1 <= int(port) <= 65535:
        raise ValueError(f"{shown(value)} has a bad port. Write a number from 1 to 65535 after the colon.")
    return Endpoint(_host(value, host), int(port))


def _split(text: str) -> tuple[str, str | None]:
    if match := re.fullmatch(r"\[([^\]]*)\](?::(.*))?", text):
        return match[1], match[2]
    if text.count(":") < 2:
        host, colon, port = text.partition(":")
        return host.strip(), port.strip() if colon else None
    host, _, last = text.rpartition(":")
    if numeric(host) and last.isdecimal():
        remedy = f'"[{host}]:{last}"' + (f' or "[{text}]"' if numeric(text) else "")
        raise ValueError(f"{shown(text)} needs brackets to part the IPv6 address from the port. Write {remedy}.")
    return text, None


def _host(value: str, host: str) -> str:
    if (address := numeric(host)) and host.isprintable():
        return str(getattr(address, "ipv4_mapped", None) or address)
    # The C library would take 010.0.0.1 as octal and 10.1 as 10.0.0.1.
    if re.fullmatch(r"(.*\.)?(\d+|0x[0-9a-f]+)\.?", host.lower()):
        raise ValueError(
            f"{shown(value)} is not an IPv4 address. Write four numbers from 0 to 255, without leading zeros."
        )
    if len(host) > 253 or not host.isascii() or not HOST_NAME.fullmatch(host.lower()):
        raise ValueError(
            f"{shown(value)} is neither an IP address nor a host name. "
            'Write it like "192.0.2.7", "[2001:db8::7]" or "gw.example.org", with any port after a colon.'
        )
    return host.lower()


def parse_fingerprint(value: object) -> str:
    """The form "sha256:<64 hex digits>", from that or from what `openssl x509 -fingerprint -sha256` prints."""
    text = re.sub(r"[\s:]", "", as_typed(value)).lower() if isinstance(value, str) else ""
    digits = re.sub(r"^sha-?256(fingerprint)?=?", "", text)
    if re.fullmatch(r"[0-9a-f]{64}", digits):
        return f"sha256:{digits}"
    fault = f"has {len(digits)} hex digits, not 64" if re.fullmatch(r"[0-9a-f]+", digits) else "is not a fingerprint"
    raise ValueError(f'{shown(value)} {fault}. Copy the whole "sha256:..." that `longhaul check` prints at that site.')
