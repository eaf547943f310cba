"""Who is sending DIS on each LAN, and what that means for a config."""

import contextlib
import select
import socket
import struct
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gateway.base.journal import Journal
from gateway.cli.checks.diagnosis import Diagnosis, Grade
from gateway.config.addresses import EVERYONE
from gateway.config.model import Lan
from gateway.host.interfaces import Interface
from gateway.host.lan.receive_sockets import is_broadcast, is_group, open_receiver
from gateway.wire.capture.datagrams import is_surely_dis

MAX_STREAMS = 256
_EVERY_PROTOCOL, _IPV4, _UDP = 0x0003, 0x0800, 17
_FRAGMENT_PLACE = 0x1FFF


class Stream(NamedTuple):
    interface: str
    sender: str
    destination: str
    port: int
    exercise: int
    version: int


@dataclass(slots=True)
class SenderCensus:
    """Who is sending DIS, and where to. It only listens, and takes no datagram from any other program.

    With CAP_NET_RAW it sees every port of every interface. Without, it hears only the config's own ports.
    """

    sees_everything: bool = False
    datagrams: Counter[Stream] = field(default_factory=Counter)
    unheard_lans: list[str] = field(default_factory=list)  # where listening would have taken another's datagrams

    def count(self, interface: str, sender: str, destination: str, port: int, payload: bytes, is_known: bool) -> None:
        """On a port that is known to be for DIS, a plausible header is enough."""
        if len(payload) >= 12 and ((is_known and 1 <= payload[0] <= 7) or is_surely_dis(payload)):
            stream = Stream(interface, sender, destination, port, payload[1], payload[0])
            if stream in self.datagrams or len(self.datagrams) < MAX_STREAMS:
                self.datagrams[stream] += 1


def take_census(lans: Sequence[Lan], interfaces: Mapping[str, Interface], seconds: float) -> SenderCensus:
    census, ports = SenderCensus(), {lan.listen.port if lan.listen else lan.port for lan in lans}
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            tap = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(_EVERY_PROTOCOL)))
            census.sees_everything = True
        # Even beside a tap, since a switch sends a group only to those who join it.
        listeners = {stack.enter_context(sock): lan for lan in lans for sock in _listeners(lan, interfaces, census)}
        until_s = time.monotonic() + seconds
        while (left_s := until_s - time.monotonic()) > 0:
            for sock in select.select([tap] if census.sees_everything else list(listeners), [], [], left_s)[0]:
                with contextlib.suppress(OSError):
                    payload, origin = sock.recvfrom(65_535, socket.MSG_DONTWAIT)
                    if census.sees_everything:
                        _count_packet(census, payload, origin, ports)
                    else:
                        host, port = sock.getsockname()
                        census.count(listeners[sock].interface or "", origin[0], host, port, payload, is_known=True)
    return census


def _listeners(lan: Lan, interfaces: Mapping[str, Interface], census: SenderCensus) -> Iterator[socket.socket]:
    """Only a socket that is bound to a broadcast address or a group is sure to get copies, and never the original."""
    interface = interfaces.get(lan.interface or "")
    if not lan.dialect.is_dis:
        return
    if lan.listen is not None:
        places = [(lan.listen.host, lan.listen.port)]
    elif interface is not None:
        hosts = [lan.multicast] if lan.multicast else {interface.broadcast, EVERYONE}
        places = [(host, lan.port) for host in hosts]
    else:
        return
    for host, port in places:
        try:
            if interface is not None or is_group(host) or is_broadcast(host):
                yield open_receiver("", (host, port), interface, False, Journal(lambda note: None))[0]
            elif not census.sees_everything:
                yield _alone_on((host, port))
        except OSError:
            census.unheard_lans.append(lan.name)


def _alone_on(local: tuple[str, int]) -> socket.socket:
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        sock.bind(local)
    except OSError:
        sock.close()
        raise
    return sock


def _count_packet(census: SenderCensus, packet: bytes, origin: tuple[str, int, int], ports: set[int]) -> None:
    interface, protocol, direction = origin[:3]
    is_seen_twice = interface == "lo" and direction == socket.PACKET_OUTGOING
    if protocol != _IPV4 or is_seen_twice or len(packet) < 28 or packet[9] != _UDP:
        return
    udp_at = (packet[0] & 0xF) * 4
    if int.from_bytes(packet[6:8]) & _FRAGMENT_PLACE or len(packet) < udp_at + 8:
        return
    port, size = struct.unpack_from(">2xHH", packet, udp_at)
    sender, destination = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
    census.count(interface, sender, destination, port, packet[udp_at + 8 : udp_at + size], port in ports)


# What a census of DIS senders means for a config.

MAX_LISTED = 40


def judge(
    census: SenderCensus, lans: Sequence[Lan], interfaces: Mapping[str, Interface], seconds: float
) -> Iterator[Diagnosis]:
    own = {each.address for each in interfaces.values()}
    exercises: dict[str, set[int]] = {lan.name: set() for lan in lans}
    has_others: set[str] = set()
    for place, (stream, count) in enumerate(census.datagrams.most_common()):
        heard_on = next((lan for lan in lans if _hears(lan, stream, interfaces)), None)
        if heard_on is not None:
            exercises[heard_on.name].add(stream.exercise)
            if stream.sender not in own:
                has_others.add(heard_on.name)
        if place < MAX_LISTED:
            yield _of_stream(stream, count / seconds, heard_on, lans, stream.sender in own)
    if len(census.datagrams) > MAX_LISTED:
        yield Diagnosis(Grade.NOTE, f"Only the busiest {MAX_LISTED} senders are listed.")
    for lan in lans:
        if len(exercises[lan.name]) > 1:
            listed = " and ".join(map(str, sorted(exercises[lan.name])))
            yield Diagnosis(Grade.WARNING, f'LAN "{lan.name}" has exercises {listed}. A simulator sees only its own.')
        elif lan.name in census.unheard_lans and not census.sees_everything:
            yield Diagnosis(
                Grade.NOTE, f'LAN "{lan.name}" could not be listened to without disturbing its port\'s holder.'
            )
        elif not exercises[lan.name] and lan.dialect.is_dis:
            text = f'LAN "{lan.name}" carried no DIS in {seconds:g} s. Is a simulator running?'
            yield Diagnosis(Grade.WARNING, text)
        if exercises[lan.name] and lan.interface and lan.name not in has_others:
            text = f'No other host sends on LAN "{lan.name}". What this host sends may be only the gateway\'s output.'
            yield Diagnosis(Grade.NOTE, text)
    if not census.sees_everything:
        yield Diagnosis(Grade.NOTE, "Only the config's own ports were listened to. Run this as root to see every port.")


def _of_stream(stream: Stream, per_s: float, heard_on: Lan | None, lans: Sequence[Lan], is_local: bool) -> Diagnosis:
    text = (
        f"{stream.sender}{' (this host)' * is_local} sends DIS {stream.version}, exercise {stream.exercise}, to "
        f"{stream.destination}:{stream.port}{f' on {stream.interface}' * bool(stream.interface)}, "
        f"at {per_s:,.1f} datagrams/s."
    )
    if heard_on is not None:
        return Diagnosis(Grade.OK, f'{text} That is LAN "{heard_on.name}".')
    if is_local and any((stream.destination, stream.port) in lan.send_to for lan in lans):
        return Diagnosis(Grade.OK, f"{text} That is where the gateway sends.")
    return Diagnosis(Grade.WARNING, f"{text} No LAN in the config hears that.")


def _hears(lan: Lan, stream: Stream, interfaces: Mapping[str, Interface]) -> bool:
    ours = {EVERYONE, *(host for each in interfaces.values() for host in (each.address, each.broadcast))}
    if lan.listen is not None:
        is_anywhere = lan.listen.host == "0.0.0.0" and stream.destination in {*ours, "0.0.0.0"}
        return stream.port == lan.listen.port and (is_anywhere or stream.destination == lan.listen.host)
    is_addressed = stream.destination == lan.multicast if lan.multicast else stream.destination in ours
    return (stream.interface, stream.port) == (lan.interface, lan.port) and is_addressed
