"""Whether each peer answers, with what key, and how large a packet reaches it."""

import contextlib
import errno
import select
import socket
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from gateway.base.clock import SECOND
from gateway.cli.checks.diagnosis import Diagnosis, Grade
from gateway.config.addresses import numeric
from gateway.config.lines import PeerPath
from gateway.config.model import Config, Peer
from gateway.host import dtls
from gateway.host.dtls import DtlsCipher
from gateway.host.tcp import framed, unframed
from gateway.host.wan import bind_to_path
from gateway.lab.plan.words import duration
from gateway.observe.health import STALE

# Knocking at a peer, from spare ports and at half of its rate.
#
# The peer takes a process for this site only on a hello, which a probe never sends. So no link is restarted or moved.

ANSWER_TIMEOUT_S = 4.0  # besides the time on the line
REPLY_S = 0.3  # besides two round trips
HANDSHAKE_BYTES = 12_000
FRAGMENT_BYTES = 500
TRIES = 2
USUAL_MTUS = (576, 700, 800, 900, 1000, 1100, 1200, 1280, 1340, 1380, 1400, 1420, 1440, 1460, 1476, 1492, 1500)
_MTU_OPTIONS = {socket.AF_INET: (socket.IPPROTO_IP, 14, 10), socket.AF_INET6: (socket.IPPROTO_IPV6, 24, 23)}
_NEVER_FRAGMENT = 2


@dataclass(slots=True)
class ProbeAnswer:
    round_trip_s: float | None = None  # None if there was no answer
    fingerprint: str | None = None  # that it showed
    accepts_us: bool = False
    failure: str | None = None


class PeerProbe:
    """Every method may raise OSError, if the network refuses."""

    def __init__(self, path: PeerPath, family: socket.AddressFamily, address: Any, cipher: DtlsCipher) -> None:
        self._path, self._family, self._address, self._cipher = path, family, address, cipher
        self._header_bytes = 28 if family == socket.AF_INET else 48
        self._free_s, self._is_tcp, self._unread = 0.0, path.transport == "tcp", bytearray()
        self._sockets = contextlib.ExitStack()  # kept open, so that a late reply draws no ICMP error

    def close(self) -> None:
        self._sockets.close()

    def _connect(self) -> socket.socket:
        sock = self._sockets.enter_context(
            socket.socket(self._family, socket.SOCK_STREAM if self._is_tcp else socket.SOCK_DGRAM)
        )
        bind_to_path(sock, self._path)
        sock.settimeout(ANSWER_TIMEOUT_S)
        sock.connect(self._address)
        return sock

    def route_mtu(self) -> int:
        """What this host's routing table says. Nothing is sent."""
        return self._connect().getsockopt(*_MTU_OPTIONS[self._family][:2])

    def _time_s(self, size_bytes: int) -> float:
        return 16 * size_bytes / self._path.rate_bps

    def _send(self, sock: socket.socket, datagram: bytes) -> None:
        time.sleep(max(self._free_s - time.monotonic(), 0))
        self._free_s = time.monotonic() + self._time_s(len(datagram) + self._header_bytes + self._path.overhead)
        sock.sendall(framed(datagram) if self._is_tcp else datagram)

    def _receive(self, sock: socket.socket) -> list[bytes]:
        data = sock.recv(65_535)
        if not self._is_tcp:
            return [data]
        self._unread += data
        with contextlib.suppress(ValueError):
            if data:
                return list(unframed(self._unread))
        raise OSError(errno.EPROTO, "what answers there is not a gateway")

    def shake_hands(self, accepted: tuple[str, ...]) -> ProbeAnswer:
        sock, reply = self._connect(), ProbeAnswer()
        session = self._cipher.dial(time.monotonic_ns(), accepted, FRAGMENT_BYTES)
        until_s, sent_s = time.monotonic() + ANSWER_TIMEOUT_S + self._time_s(HANDSHAKE_BYTES // 2), 0.0
        while time.monotonic() < until_s and not reply.accepts_us and reply.failure is None:
            reply.failure = session.failure  # there is still an alert to send, which tells the peer why
            for datagram in session.handshake(time.monotonic_ns()):
                self._send(sock, datagram)
                sent_s = time.monotonic()
            wait_s = 0 if reply.failure else min(until_s, session.deadline_ns / SECOND) - time.monotonic()
            while select.select([sock], [], [], max(wait_s, 0))[0] and time.monotonic() < until_s:
                for datagram in self._receive(sock):
                    reply.accepts_us |= bool(session.receive(time.monotonic_ns(), datagram))
                if reply.round_trip_s is None:
                    reply.round_trip_s = time.monotonic() - sent_s
                    until_s += ANSWER_TIMEOUT_S + self._time_s(HANDSHAKE_BYTES)
                wait_s = 0
        reply.fingerprint = session.shown_fingerprint
        return reply

    def path_mtu(self, round_trip_s: float) -> int | None:
        """The largest of the usual sizes that reaches the peer whole."""
        most = min(self.route_mtu(), max(USUAL_MTUS[-1], self._path.mtu))
        sizes = sorted(size for size in {*USUAL_MTUS, self._path.mtu - self._path.overhead, most} if size <= most)

        def is_lost(size_bytes: int) -> bool:
            return not any(self._is_answered(size_bytes, round_trip_s) for _ in range(TRIES))

        passing = bisect_left(sizes[:-1], True, key=is_lost) if is_lost(most) else len(sizes)
        return sizes[passing - 1] if passing else None

    def _is_answered(self, size_bytes: int, round_trip_s: float) -> bool:
        """The first datagram of a call is padded to that size. A gateway answers only when it has them all."""
        sock, payload_bytes = self._connect(), size_bytes - self._header_bytes
        level, _, discovery = _MTU_OPTIONS[self._family]
        sock.setsockopt(level, discovery, _NEVER_FRAGMENT)
        first, *rest = self._cipher.dial(time.monotonic_ns(), (), payload_bytes).handshake(time.monotonic_ns())
        try:
            for datagram in (first.ljust(payload_bytes, b"\0"), *rest):
                self._send(sock, datagram)
            wait_s = REPLY_S + 2 * round_trip_s + self._time_s(size_bytes)
            return bool(select.select([sock], [], [], wait_s)[0]) and _is_a_reply(sock.recv(65_535))
        except OSError as error:
            if error.errno != errno.EMSGSIZE:
                raise
            return False


def _is_a_reply(datagram: bytes) -> bool:
    return dtls.hello_type(datagram) == dtls.SERVER_HELLO


Remark = tuple[Grade, str]


def examine(config: Config, peer: Peer, cipher: DtlsCipher, status: dict[str, Any] | None) -> list[Diagnosis]:
    """`status` is what the running gateway says of this peer. A line that is in use is sent nothing."""
    named = {each["name"]: each for each in status["paths"]} if status else {}
    return [
        Diagnosis(grade, f'Peer "{peer.name}"' + f', path "{path.name}",' * bool(path.name) + f" {text}")
        for path in peer.paths
        for grade, text in _of_path(config, peer, path, cipher, named.get(path.name, status))
    ]


def _of_path(
    config: Config, peer: Peer, path: PeerPath, cipher: DtlsCipher, status: dict[str, Any] | None
) -> list[Remark]:
    link = status if status is not None and status["up"] else None
    remarks: list[Remark] = []
    if link is not None and link["stale"]:
        remarks.append((Grade.FAULT, f"{STALE}."))
    elif link is not None:
        round_trip = duration(link["round_trip_s"])
        remarks.append((Grade.OK, f"is linked, with a round trip of {round_trip}. Each accepts the other's key."))
    elif path.address is None:
        grade = Grade.NOTE if status is None else Grade.FAULT
        remarks.append(
            (grade, f"{'dials in' if status is None else 'has not dialled in'}. Run `longhaul doctor` there.")
        )
    try:
        remarks += _at_its_address(config, peer, path, cipher, is_linked=link is not None)
    except ConnectionRefusedError:
        remarks.append((Grade.FAULT, f"does not answer: nothing listens at {path.address}, or a firewall rejects it."))
    except OSError as error:
        grade = Grade.FAULT if link is None else Grade.WARNING
        remarks.append(
            (grade, f"cannot be reached at {path.address}: {error.strerror or error}. Check the name and the routes.")
        )
    return remarks


def _at_its_address(
    config: Config, peer: Peer, path: PeerPath, cipher: DtlsCipher, is_linked: bool
) -> Iterator[Remark]:
    if path.address is None or (is_linked and path.transport == "tcp"):
        return
    ours = numeric(config.site.listen.host)
    wanted = socket.AF_INET if ours is not None and ours.version == 4 and not path.is_bound else socket.AF_UNSPEC
    family, _, _, _, address = socket.getaddrinfo(*path.address, wanted, socket.SOCK_DGRAM)[0]
    with closing(PeerProbe(path, family, address, cipher)) as probe:
        if is_linked:
            yield _of_mtu(path, probe.route_mtu(), "has a route with an MTU of {} bytes (a line in use is not probed)")
            return
        reply = probe.shake_hands(peer.fingerprints)
        yield _of_reply(peer, path, reply, cipher.fingerprint)
        if reply.round_trip_s is not None and path.transport == "udp":
            if mtu := probe.path_mtu(reply.round_trip_s):
                yield _of_mtu(path, mtu, "has a path that carries packets of {} bytes")
            else:
                yield Grade.WARNING, "answered none of the probes of the path's MTU. The line may be losing a lot."


def _of_reply(peer: Peer, path: PeerPath, reply: ProbeAnswer, ours: str) -> Remark:
    if reply.round_trip_s is None:
        remedy = f"Check that its gateway is running, and that firewalls pass {path.transport.upper()} to that port."
        return Grade.FAULT, f"does not answer at {path.address}. {remedy}"
    answers = f"answers at {path.address} in {duration(reply.round_trip_s)}"
    if reply.fingerprint == ours:
        return Grade.FAULT, f"{answers}, but with this site's own key. Write the other site's address."
    if reply.fingerprint is not None and reply.fingerprint not in peer.fingerprints:
        remedy = "Confirm it with that site, and then put it in the [[peer]] block."
        return Grade.FAULT, f"{answers}, but as {reply.fingerprint}, which the config does not expect. {remedy}"
    if reply.accepts_us:
        return Grade.OK, f"{answers} as {reply.fingerprint}, and accepts this site's key."
    why = reply.failure or f"the handshake did not finish. Check the line, and that its [[peer]] block has {ours}"
    return Grade.FAULT, f"{answers}{f' as {reply.fingerprint}' * bool(reply.fingerprint)}, but {why}."


def _of_mtu(path: PeerPath, mtu: int, wording: str) -> Remark:
    if mtu >= path.mtu - path.overhead:
        return Grade.OK, f"{wording.format(mtu)}, which is enough for mtu = {path.mtu}."
    return Grade.WARNING, f"{wording.format(mtu)}, which is too little. Set mtu = {mtu + path.overhead} for it."
