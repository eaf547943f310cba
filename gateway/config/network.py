"""Checks of the values that say where to listen and where to send. Their refusals are worded as in `values`."""

import re
from collections.abc import Callable

from gateway.config.addresses import EVERYONE, Endpoint, numeric, parse_endpoint
from gateway.config.errors import shown
from gateway.config.values import one_or_more, typed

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


def listen_address(default_port: int) -> Callable[[object], Endpoint]:
    def check(value: object) -> Endpoint:
        endpoint = parse_endpoint(value, default_port)
        if (address := numeric(endpoint.host)) and (address.is_multicast or endpoint.host == EVERYONE):
            raise ValueError(f'{shown(value)} is a group address. Write one of this host\'s addresses, or "0.0.0.0".')
        return endpoint

    return check


def peer_address(value: object, default_port: int = WAN_PORT) -> Endpoint:
    endpoint = parse_endpoint(value, default_port)
    address = numeric(endpoint.host)
    if address and (address.is_unspecified or address.is_multicast or endpoint.host == EVERYONE):
        raise ValueError(
            f"{shown(value)} is not one host. Write the peer's own address, or leave this out if the peer dials in."
        )
    return endpoint


def lan_address(value: object) -> Endpoint:
    host, port = parse_endpoint(value, DIS_PORT)
    address = numeric("127.0.0.1" if host == "localhost" else host)
    if address is None or address.version != 4:
        raise ValueError(f'{shown(value)} is not IPv4, as a LAN must be. Write it in numbers, like "192.0.2.7:{port}".')
    if address.is_multicast:
        raise ValueError(
            f'{shown(value)} is a multicast group. Write interface and multicast = "{host}", not listen and send_to.'
        )
    return Endpoint(str(address), port)


def lan_destinations(value: object) -> tuple[Endpoint, ...]:
    return one_or_more(_lan_destination, MAX_DESTINATIONS)(value)


def _lan_destination(value: object) -> Endpoint:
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
