"""A SIMNET simulator on a real socket, raw or UDP, made from the report and not from the gateway's own code.

tank = RawTank(stack, "eth1")                    # inside a namespace; or UdpTank(stack, ("127.0.0.1", 3000))
tank.appear(location=(1000, 2000, 10))
tank.shoot(target=(2, 1, 1), respondent=(2, 1))
tank.listen()                                    # then look at .seen, .hits, .responses and .heard
"""

import socket
import struct
import time
from contextlib import ExitStack
from typing import NamedTuple

from tests.support import simnet_frames as frames

DATAGRAM, REQUEST, RESPONSE, PADDING = 1, 2, 3, 4
DEACTIVATE, APPEARANCE, FIRE, IMPACT, MARKER = 3, 5, 7, 8, 17


class Heard(NamedTuple):
    """One association PDU."""

    whole: bytes

    @property
    def service(self):
        return self.whole[0] & 15

    @property
    def data(self):
        return self.whole[8 if self.service == DATAGRAM else 16 :]

    @property
    def kind(self):
        """Of a simulation PDU."""
        return self.data[1] if self.data and self.whole[3] == 1 else None

    @property
    def vehicle(self):
        return struct.unpack_from(">3H", self.data, 8)

    @property
    def location(self):
        return struct.unpack_from(">3d", self.data, 24)

    @property
    def respondent(self):
        return struct.unpack_from(">2H", self.whole, 8)

    def answer(self, data=b""):
        return bytes([0x20 | RESPONSE, len(data) // 8]) + self.whole[2:16] + data


def apdus_in(datagram):
    found = []
    while len(datagram) >= 8 and datagram[0] & 15 in (DATAGRAM, REQUEST, RESPONSE):
        size = (8 if datagram[0] & 15 == DATAGRAM else 16) + 8 * datagram[1]
        found.append(Heard(datagram[:size]))
        datagram = datagram[size:]
    return found


class Tank:
    """It answers the requests that are addressed to it, and takes each hit once."""

    def __init__(self, sock, vehicle):
        self.socket, self.vehicle, self.address = sock, vehicle, vehicle[:2]
        self.heard, self.hits, self.responses = [], [], []
        self.seen = {}  # each other vehicle's last appearance
        sock.setblocking(False)

    def appear(self, **fields):
        stamp = time.monotonic_ns() // 10**6 % 2**32
        self.send(frames.datagram(frames.appearance(self.vehicle, **{"stamp": stamp, **fields}), self.address))

    def shoot(self, target, respondent, event=7):
        """Returns the request, which may be sent again as a retry."""
        request = frames.request(frames.impact(self.vehicle, event, target), self.address, respondent, event)
        self.send(frames.datagram(frames.fire(self.vehicle, event, target), self.address))
        self.send(request)
        return request

    def listen(self):
        while True:
            try:
                datagram = self.unwrap(self.socket.recv(65536))
            except BlockingIOError:
                return self
            for apdu in apdus_in(datagram):
                self._take(apdu)

    def _take(self, apdu):
        self.heard.append(apdu)
        if apdu.service == RESPONSE:
            self.responses.append(apdu)
        elif apdu.kind == APPEARANCE:
            self.seen[apdu.vehicle] = apdu
        elif apdu.service == REQUEST and apdu.respondent == self.address:
            self.send(apdu.answer())
            if apdu.kind == IMPACT and apdu not in self.hits:
                self.hits.append(apdu)


class UdpTank(Tank):
    """It listens on loopback, at `send_to` for the gateway's config, and sends to the gateway's `listen`."""

    def __init__(self, stack: ExitStack, gateway, vehicle=(1, 1, 1)):
        super().__init__(stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM)), vehicle)
        self.socket.bind(("127.0.0.1", 0))
        self.gateway, self.send_to = gateway, "{}:{}".format(*self.socket.getsockname())

    def send(self, apdus):
        self.socket.sendto(apdus, self.gateway)

    def unwrap(self, datagram):
        return datagram


class RawTank(Tank):
    """`frames` holds each SIMNET frame as it came."""

    def __init__(self, stack: ExitStack, interface, vehicle=(1, 1, 1), framing=frames.ethernet):
        super().__init__(stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW)), vehicle)
        self.socket.bind((interface, 3))
        self.framing, self.frames = framing, []

    def send(self, apdus):
        self.socket.send(self.framing(apdus))

    def unwrap(self, frame):
        length = int.from_bytes(frame[12:14])
        if length != 21000 and frame[14:22] != bytes.fromhex("aaaa030800085208"):
            return b""
        self.frames.append(frame)
        return frame[14:] if length == 21000 else frame[22 : 14 + length]
