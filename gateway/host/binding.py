"""Finding and binding the addresses that a config names, with a remedy for each way that it can fail."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gateway.base.errors import UserError
from gateway.config.addresses import HostPort
from gateway.host.interfaces import Interface, listed, read_interfaces

BACKLOG = 64  # TCP callers that wait to be accepted


def spelled(host: str, port: int) -> str:
    return str(HostPort(host, port))


def look_up(what: str, host: str, port: int, family: int = socket.AF_UNSPEC) -> tuple[socket.AddressFamily, Any]:
    """The family and socket address of one of our own endpoints. It may block, so it is for start-up."""
    try:
        found = socket.getaddrinfo(host, port, family, socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        kind = "an IPv4 address" if family == socket.AF_INET else "an address"
        raise UserError(f'{what}: cannot find {kind} for "{host}". Check the name, or write the address.') from error
    chosen = min(found, key=lambda each: each[0] != socket.AF_INET)
    return chosen[0], chosen[4]


@contextmanager
def udp_on(interface: Interface | None) -> Iterator[socket.socket]:
    """A new socket that keeps to that interface. It is closed only if setting it up fails."""
    with ExitStack() as on_error:
        sock = on_error.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        if interface is not None:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.name.encode())
        yield sock
        on_error.pop_all()


def listen_on_tcp(what: str, setting: str, listen: tuple[str, int]) -> socket.socket:
    """A listening socket, or a UserError as `refusal` words it. "::" serves IPv4 too."""
    family, local = look_up(what, *listen)
    try:
        with ExitStack() as on_error:
            sock = on_error.enter_context(socket.socket(family, socket.SOCK_STREAM))
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            if family == socket.AF_INET6:
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            sock.bind(local)
            sock.listen(BACKLOG)
            on_error.pop_all()
    except OSError as error:
        raise refusal(what, setting, local, error, "TCP") from error
    return sock


def refusal(what: str, setting: str, address: Any, error: OSError, protocol: str = "UDP") -> UserError:
    """Why a socket could not be bound. `setting` is the key that would change the address."""
    host, port = address[:2]
    if error.errno == errno.EADDRINUSE:
        finder = f"ss -{protocol[0].lower()}lpn sport = :{port}"
        why = f"another program holds that port. Stop it (`{finder}` names it), or choose another port with `{setting}`"
    elif error.errno == errno.EADDRNOTAVAIL:
        known = listed(read_interfaces().values())
        why = f"this host has no such address. Set `{setting}` to 0.0.0.0, or to the address of one of: {known}"
    elif error.errno == errno.EACCES:
        why = f"that port needs privilege. Choose one above 1023 with `{setting}`"
    else:
        why = f"{error.strerror}. Check `{setting}`"
    return UserError(f"{what}: cannot listen on {protocol} {spelled(host, port)}: {why}.")
