"""A SIMNET LAN of raw Ethernet frames. It hears both framings, and sends in the one that it hears.

One socket does both. Linux shows it what other programs on this host send, but not its own frames; and any that a
switch sends back are known by their source address.
"""

import contextlib
import errno
import socket
import struct
import time
from collections import Counter, deque
from collections.abc import Collection
from typing import ClassVar

from gateway.base.batch import Batch
from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.interfaces import Interface, InterfaceWatch
from gateway.host.lan import bpf
from gateway.host.lan.receive_sockets import BUFFER_BYTES
from gateway.host.lan.send_queue import MAX_BACKLOG_BYTES, MAX_BACKLOG_NS, NO_ROOM_ERRORS
from gateway.host.lan.sockets import LanSockets
from gateway.host.socket_stats import TIMESPEC, ArrivalClock, DropCounter, prepare_receiver, tell_if_capped
from gateway.observe.counters import Unsent
from gateway.wire import pcap
from gateway.wire.simnet import ethernet

MAX_FRAMES = 1024  # in one `receive`
MAX_FRAME_BYTES = 9216
FRAMING_LASTS_NS = 12 * SECOND  # as long as a silent vehicle does

_EVERY_PROTOCOL, _LOOPBACK, _OUTGOING = 3, 772, 4  # ETH_P_ALL, ARPHRD_LOOPBACK and PACKET_OUTGOING
_SOL_PACKET, _ADD_MEMBERSHIP, _ALL_MULTICAST = 263, 1, 2
_LOAD_WORD, _LOAD_HALF, _IF_EQUAL, _IF_ABOVE, _IF_ANY = 0x20, 0x28, 0x15, 0x25, 0x45
_VLAN_TAG_AT, _HAS_VLAN_AT = 2**32 - 0x1000 + 44, 2**32 - 0x1000 + 48  # Linux takes a tag out before a filter runs
_ONLY_SIMNET = [
    (_LOAD_WORD, 0, 0, _HAS_VLAN_AT),
    (_IF_EQUAL, 2, 0, 0),
    (_LOAD_WORD, 0, 0, _VLAN_TAG_AT),
    (_IF_ANY, 8, 0, 0xFFF),  # a VLAN is another LAN, with an interface of its own
    (_LOAD_HALF, 0, 0, 12),
    (_IF_EQUAL, 5, 0, ethernet.ETHERTYPE),
    (_IF_ABOVE, 5, 0, ethernet.MOST_PAYLOAD_BYTES),
    (_LOAD_WORD, 0, 0, 14),
    (_IF_EQUAL, 0, 3, int.from_bytes(ethernet.SNAP_HEADER[:4])),
    (_LOAD_WORD, 0, 0, 18),
    (_IF_EQUAL, 0, 1, int.from_bytes(ethernet.SNAP_HEADER[4:])),
    *bpf.always(bpf.KEEP),
    *bpf.always(bpf.DROP),
]


class EthernetSocket(LanSockets):
    """Raises UserError if the LAN cannot be opened. Its datagrams are association PDUs, without their frames."""

    _own_addresses: ClassVar[Counter[bytes]] = Counter()  # of the whole process, since one LAN may overhear another
    _carries = "frames"
    source, destination, more = 0, pcap.RAW, False

    def __init__(self, lan: Lan, journal: Journal, hear: bool = True, own_port: int = 0) -> None:
        super().__init__(lan, journal)
        self._own_port = own_port
        self.counters.up, self._hears, self._name = True, hear, str(lan.interface)
        self.framing, self._framing_lasts_ns = ethernet.Framing.ETHERNET, 0
        self.retune(lan)
        self._backlog: deque[tuple[int, bytes]] = deque()
        self._backlog_bytes = 0
        self._clock, self._watch = ArrivalClock(), InterfaceWatch(self._name)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self._watch.close)
            try:
                self._open(self._find(self._watch))
            except OSError as error:
                raise self._refusal(error) from error
            on_error.pop_all()
        self.refresh()

    def _refusal(self, error: OSError) -> UserError:
        if not isinstance(error, PermissionError):
            return UserError(f"{self._what}: cannot use raw Ethernet on {self._name}: {error.strerror}. Use UDP there.")
        return UserError(
            f"{self._what}: raw Ethernet needs the capability CAP_NET_RAW. For the service, run "
            "deploy/install.sh --raw-ethernet NAME, or give your own unit AmbientCapabilities=CAP_NET_RAW and "
            "the address family AF_PACKET. In Docker, add --cap-add NET_RAW. From a shell, use sudo. "
            'Simulators that speak UDP need none of this: use framing = "udp".'
        )

    def _open(self, interface: Interface) -> None:
        # With no protocol yet, it hears nothing until the filter is on.
        sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        try:
            sock.setblocking(False)
            if self._hears:
                prepare_receiver(sock, BUFFER_BYTES)
                tell_if_capped(sock, BUFFER_BYTES, self._what, self._journal)
                bpf.set_filter(sock, _ONLY_SIMNET)
                # Each exercise and protocol has an address of its own.
                sock.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("iHH8x", interface.index, _ALL_MULTICAST, 0))
            sock.bind((self._name, _EVERY_PROTOCOL if self._hears else 0))
            _, _, _, kind, address = sock.getsockname()
            if len(address) != 6:
                raise OSError(errno.EINVAL, "it is not an Ethernet interface")
        except OSError:
            sock.close()
            raise
        self._socket, self._drops, self._index = sock, DropCounter(sock), interface.index
        self._address, self._is_loopback = address, kind == _LOOPBACK
        self._own_addresses[address] += 1

    def _disown(self, address: bytes) -> None:
        self._own_addresses[address] -= 1

    def suits(self, lan: Lan) -> bool:
        return lan.is_raw and lan.interface == self._name

    def retune(self, lan: Lan) -> None:
        self._gateway_macs = lan.gateway_macs
        self.counters.name, self._follows = lan.name, "framing" not in lan.model_fields_set
        if not self._follows:
            self.framing = ethernet.Framing(lan.framing)

    def protect(self, pdu_types: Collection[int]) -> None:
        """Those are DIS types, and mean nothing here."""

    def fileno(self) -> int:
        return self._socket.fileno()

    def receive(self) -> Batch:
        frames = self.receive_frames()
        for time_ns, frame in frames if self._follows else ():
            self._answer_in(time_ns, ethernet.framing_of(frame))
        heard = [(time_ns, ethernet.unwrap(frame) or b"") for time_ns, frame in frames]
        batch = Batch.of([datagram for _, datagram in heard], [time_ns for time_ns, _ in heard])
        if self._gateway_macs:
            batch.spans["source"] = [self._own_port * (frame[6:12] in self._gateway_macs) for _, frame in frames]
        return batch

    def _answer_in(self, time_ns: int, heard: ethernet.Framing | None) -> None:
        """Simulators that mix the framings understand both, so one is kept for as long as any of them uses it."""
        if heard is self.framing or (heard and time_ns >= self._framing_lasts_ns):
            self.framing, self._framing_lasts_ns = heard, time_ns + FRAMING_LASTS_NS

    def receive_frames(self) -> list[tuple[int, bytes]]:
        """Whole frames, with their times by `time.monotonic_ns`."""
        stamped, self.more = [], True
        for _ in range(MAX_FRAMES):
            try:
                frame, notes, _, address = self._socket.recvmsg(MAX_FRAME_BYTES, socket.CMSG_SPACE(TIMESPEC.size))
            except OSError as error:  # the interface going down is told once, in place of a frame
                self.more = error.errno == errno.ENETDOWN
                break
            # The loopback shows each frame twice: as it leaves, and as it comes back.
            if address[2] != _OUTGOING and (self._is_loopback or self._own_addresses[frame[6:12]]):
                self.counters.echoes += 1
            else:
                seconds, nanoseconds = TIMESPEC.unpack(notes[0][2]) if notes else (2**40, 0)
                stamped.append((seconds * SECOND + nanoseconds, frame))
        lead_ns, now_ns = self._clock.lead_ns(emptied=not self.more), time.monotonic_ns()
        return [(now_ns if lead_ns is None else min(wall_ns - lead_ns, now_ns), frame) for wall_ns, frame in stamped]

    def discard(self) -> None:
        began_ns = time.monotonic_ns()
        while (frames := self.receive_frames()) and self.more and frames[-1][0] < began_ns:
            pass
        self._drops.take()

    def send(self, batch: Batch) -> None:
        now_ns, refused = time.monotonic_ns(), 0
        for _, datagram in batch:
            if self._backlog_bytes > MAX_BACKLOG_BYTES:
                refused += 1
            else:
                self._backlog.append((now_ns, frame := ethernet.wrap(datagram, self._address, self.framing)))
                self._backlog_bytes += len(frame)
        self._lose(Unsent.NO_ROOM, refused, "the interface is slower than the traffic")
        self.flush()

    def flush(self) -> bool:
        while self._backlog:
            since_ns, frame = self._backlog[0]
            try:
                self._send(frame)
            except OSError as error:
                if error.errno in NO_ROOM_ERRORS and time.monotonic_ns() - since_ns <= MAX_BACKLOG_NS:
                    return False
                self._lose(Unsent.of(error), 1, str(error.strerror))
            self._backlog_bytes -= len(self._backlog.popleft()[1])
        return True

    def _send(self, frame: bytes) -> None:
        if not self.counters.up:
            raise OSError(errno.ENETDOWN, "the network is down")
        if len(frame) > ethernet.MOST_FRAME_BYTES:  # its length would read as a type
            raise OSError(errno.EMSGSIZE, "they are too long for an Ethernet frame")
        self._socket.send(frame)

    def refresh(self) -> None:
        self._note_drops(self._drops.take())
        try:
            trouble = self._follow(self._watch.current())
        except Exception as error:  # netlink has errors of its own; whichever it was, the next call tries again
            trouble = f"cannot reopen interface {self._name}: {error}"
        self._report(trouble)

    def _follow(self, interface: Interface | None) -> str | None:
        """Returns what is wrong, if anything."""
        if interface is None:
            return f"interface {self._name} has gone"
        old, address = self._socket, self._address
        if interface.index != self._index or old.getsockname()[4] != address:
            self._open(interface)
            self._disown(address)
            old.close()
        return None if interface.up else f"interface {self._name} is down, or has no carrier"

    def __str__(self) -> str:
        kind = "802.3 SNAP" if self.framing is ethernet.Framing.SNAP else "Ethernet II"
        return f"hearing raw SIMNET on {self._name}, sending {kind} frames"

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            self._disown(self._address)
        self._socket.close()
        self._watch.close()
