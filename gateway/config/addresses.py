"""Hosts, ports and fingerprints, and the values that say where to listen and send. No name is looked up."""

import re
from collections.abc import Callable
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from gateway.base.text import as_typed
from gateway.config.errors import shown
from gateway.config.values import one_or_more, typed

EVERYONE = "255.255.255.255"
HOST_NAME = re.compile(r"(?!-)[a-z0-9_-]{1,63}(?<!-)(\.(?!-)[a-z0-9_-]{1,63}(?<!-))*\.?")


class HostPort(NamedTuple):
    host: str  # a name, or a numeric address without brackets
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return address.is_loopback if (address := numeric(self.host)) else self.host == "localhost"


def numeric(host: str) -> IPv4Address | IPv6Address | None:
    """The address that a host spells, or None if it is a name."""
    try:
        return ip_address(host)
    except ValueError:
        return None


def parse_endpoint(value: object, default_port: int | None = None) -> HostPort:
    """From "203.0.113.7:7400", "[2001:db8::7]:7400" or "gw.example.org:7400". A default makes the port optional."""
    if isinstance(value, HostPort):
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
    return HostPort(_host(value, host), int(port))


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


# Checks of the values that say where to listen and where to send. Their refusals are worded as in `values`.

WAN_PORT = 7400
DIS_PORT = 3000
METRICS_PORT = 9470
MAX_DESTINATIONS = 64


def interface(value: object) -> str:
    text = typed(value)
    if numeric(text.partition("/")[0]):
        raise ValueError(f'{shown(value)} is an address. Write the name of the interface that has it, such as "eth1".')
    if not re.fullmatch(r"[^\s/]+", text) or not text.isprintable() or len(text.encode()) > 15:
        raise ValueError(f'{shown(value)} cannot be an interface. Write a name that `ip address` lists, like "eth1".')
    return text


def listen_address(default_port: int) -> Callable[[object], HostPort]:
    def check(value: object) -> HostPort:
        endpoint = parse_endpoint(value, default_port)
        if (address := numeric(endpoint.host)) and (address.is_multicast or endpoint.host == EVERYONE):
            raise ValueError(f'{shown(value)} is a group address. Write one of this host\'s addresses, or "0.0.0.0".')
        return endpoint

    return check


def peer_address(value: object, default_port: int = WAN_PORT) -> HostPort:
    endpoint = parse_endpoint(value, default_port)
    address = numeric(endpoint.host)
    if address and (address.is_unspecified or address.is_multicast or endpoint.host == EVERYONE):
        raise ValueError(
            f"{shown(value)} is not one host. Write the peer's own address, or leave this out if the peer dials in."
        )
    return endpoint


def lan_address(value: object) -> HostPort:
    host, port = parse_endpoint(value, DIS_PORT)
    address = numeric("127.0.0.1" if host == "localhost" else host)
    if address is None or address.version != 4:
        raise ValueError(f'{shown(value)} is not IPv4, as a LAN must be. Write it in numbers, like "192.0.2.7:{port}".')
    if address.is_multicast:
        raise ValueError(
            f'{shown(value)} is a multicast group. Write interface and multicast = "{host}", not listen and send_to.'
        )
    return HostPort(str(address), port)


def lan_destinations(value: object) -> tuple[HostPort, ...]:
    return one_or_more(_lan_destination, MAX_DESTINATIONS)(value)


def _lan_destination(value: object) -> HostPort:
    endpoint = lan_address(value)
    if endpoint.host == "0.0.0.0":
        raise ValueError(f"{shown(value)} is not a destination. Write the simulator's own address.")
    return endpoint


def multicast_group(value: object) -> str:
    text = typed(value)
    address = numeric(text)
    if address is None and numeric(text.partition(":")[0]):
        raise ValueError(f"{shown(value)} has a port. Write the group alone, and the port as port = 3000.")
    if address is None or address.version != 4 or not address.is_multicast:
        raise ValueError(
            f"{shown(value)} is not an IPv4 multicast group. "
            'Write one from "224.0.0.0" to "239.255.255.255", or leave this out to broadcast.'
        )
    return str(address)


def source_address(value: object) -> str:
    if not isinstance(value, str) or (address := numeric(value.strip())) is None:
        raise ValueError(f'{shown(value)} is not an address of this host. Write one without a port, as "192.0.2.7".')
    return str(address)


def mac(value: object) -> bytes:
    if not isinstance(value, str) or not re.fullmatch(r"[\da-f]{2}([:-][\da-f]{2}){5}", value.strip().lower()):
        raise ValueError(f'{shown(value)} is not an Ethernet address. Write one such as "52:54:00:12:34:56".')
    return bytes.fromhex(re.sub("[:-]", "", value))
