"""A peer that only says what it is given, such as the packets of a golden file."""

from pathlib import Path

from gateway.base.clock import SECOND
from gateway.lab.cipher import StandInCipher
from gateway.lab.clock import Clock
from gateway.lab.node import Node
from gateway.lab.simulation import address_of, fingerprint_of
from tests.site.second_reader import CONTROL, HAS_ACK, WIDE, parts_of
from tests.support.exercise import site_config


def lines(path: Path, wanted: str) -> list[tuple[int, bytes]]:
    rows = map(str.split, path.read_text().splitlines())
    return [(1000 * int(time_us), bytes.fromhex(data)) for time_us, word, data in rows if word == wanted]


class Ghost:
    """Dials a real site and says the recorded packets. Only their acknowledgements are its own."""

    def __init__(self) -> None:
        self.now_ns, self._newest, self.heard = 0, 0, []
        config = site_config("far", [{"name": "near", "rate": "256kbit"}])
        self.node = Node(config, fingerprint_of("far"), address_of(1), Clock(77 * SECOND), 1, lambda: self.now_ns)
        self.node.on_lan = lambda time_ns, _, payloads: self.heard.extend((time_ns, each) for each in payloads)
        self.node.start()
        self._session = StandInCipher(fingerprint_of("near")).dial(0, [fingerprint_of("far")], 1200)

    def run(self, until_ns: int) -> None:
        while (next_ns := min(self.node.wake_ns, self._session.deadline_ns)) <= until_ns:
            self.now_ns = max(self.now_ns, next_ns)
            for datagram in self._session.handshake(self.now_ns):
                self.node.arrive(self.now_ns, datagram, address_of(0))
            for outgoing in self.node.turn(self.now_ns):
                for packet in self._session.receive(self.now_ns, outgoing.payload):
                    if not packet[0] & CONTROL:
                        self._newest = int.from_bytes(packet[1 : 9 if packet[0] & WIDE else 3])
        self.now_ns = until_ns

    def say(self, packet: bytes) -> None:
        if not packet[0] & CONTROL:
            header, items = parts_of(packet)
            ack = self._newest.to_bytes(2) + bytes((0, 2 * min(63, self._newest))) if self._newest else b""
            packet = bytes((header[0] & ~HAS_ACK | HAS_ACK * bool(ack),)) + header[1:] + ack + items
        self.node.arrive(self.now_ns, self._session.seal(packet), address_of(0))
