"""Addresses that are each fine, but together would loop traffic or fight over one port."""

from gateway.config.addresses import HostPort, numeric
from gateway.config.errors import Conflict
from gateway.config.model import Config, Lan

WILDCARDS = ("0.0.0.0", "::")


def refuse_clashes(config: Config) -> None:
    for index, lan in enumerate(config.lans):
        _refuse_shared_port(config, index, lan)
        _refuse_loop(config, index, lan)
    _refuse_misdialling(config)


def _refuse_shared_port(config: Config, index: int, lan: Lan) -> None:
    key = "listen" if lan.listen else "port"
    if not lan.is_raw and _overlap(lan.listen or HostPort("0.0.0.0", lan.port), config.site.listen):
        message = f"port {config.site.listen.port} is also the tunnel's, in [site] listen. Change one of them."
        raise Conflict(message, "lan", index, key)
    for other in config.lans[:index]:
        if _hear_the_same(lan, other):
            message = f'this would hear the same traffic as LAN "{other.name}". Remove one, or change its port.'
            raise Conflict(message, "lan", index, key)


def _hear_the_same(one: Lan, other: Lan) -> bool:
    if one.is_raw or other.is_raw:
        return one.is_raw and other.is_raw and one.interface == other.interface
    if one.listen and other.listen:
        return _overlap(one.listen, other.listen)
    return (one.interface, one.port, one.multicast) == (other.interface, other.port, other.multicast)


def _refuse_loop(config: Config, index: int, lan: Lan) -> None:
    own = [config.site.listen, *(each.listen for each in config.lans if each.listen)]
    for destination in lan.send_to:
        if any(_reaches(destination, listen) for listen in own):
            raise Conflict(
                f'send_to = "{destination}" is where this gateway itself listens, so traffic would loop. '
                "Write the address that the simulators listen on.",
                *("lan", index, "send_to"),
            )


def _refuse_misdialling(config: Config) -> None:
    listen, taken = config.site.listen, list[object]()
    for index, peer in enumerate(config.peers):
        for number, path in enumerate(peer.paths):
            own = listen if path.transport == "udp" else config.site.listen_tcp
            where: tuple[str | int, ...] = ("peer", index, "path", number) if path.name else ("peer", index)
            if path.address is None:
                if own is None:
                    remedy = "Give it an address, or set listen_tcp under [site]."
                    raise Conflict(
                        f'path "{path.name}" is TCP, and could be neither dialled nor answered. {remedy}', *where
                    )
                continue
            if own and _reaches(path.address, own):
                fault = "is where this gateway itself listens. Write the other site's address"
            elif path.transport == "udp" and not path.is_bound and not _can_dial(listen, path.address):
                fault = (
                    f'cannot be reached from listen = "{listen}". '
                    f'Write listen = "[::]:{listen.port}" under [site], which serves both IPv4 and IPv6'
                )
            elif path.source and not _can_dial(HostPort(path.source, 0), path.address):
                fault = f'cannot be reached from source = "{path.source}". Use IPv4 for both, or IPv6'
            elif (path.address, path.transport) in taken:
                fault = "is an earlier peer's too. Give each its own host or port"
            else:
                continue
            raise Conflict(f'address = "{path.address}" {fault}.', *where, "address")
        taken += [(path.address, path.transport) for path in peer.paths]


def _can_dial(listen: HostPort, destination: HostPort) -> bool:
    ours, theirs = numeric(listen.host), numeric(destination.host)
    return ours is None or theirs is None or listen.host == "::" or ours.version == theirs.version


def _overlap(one: HostPort, other: HostPort) -> bool:
    return one.port == other.port and (one.host == other.host or one.host in WILDCARDS or other.host in WILDCARDS)


def _reaches(destination: HostPort, listen: HostPort) -> bool:
    """Whether the file alone shows that a socket would get what is sent there."""
    is_broadcast = destination.host == "127.255.255.255"  # shared with the simulators; the echo is recognised
    return destination == listen or (destination.is_loopback and not is_broadcast and _overlap(destination, listen))
