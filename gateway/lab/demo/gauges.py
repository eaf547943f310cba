"""What the demo measures. Every figure comes from the two LANs and the line, and none from what a gateway says."""

from dataclasses import dataclass

from gateway.base.batch import IP_UDP_BYTES
from gateway.base.clock import SECOND
from gateway.lab.compare.comparer import Comparer
from gateway.lab.compare.receiver import TIMEOUT_NS
from gateway.lab.compare.scores import Delivery, PictureFidelity
from gateway.wire import dis


@dataclass(frozen=True, slots=True)
class GaugeReading:
    """Totals since the battle began."""

    elapsed_s: float
    pdus: int
    relay_bytes: int  # what a plain UDP relay would have sent
    line_bytes: int
    entities: int
    shown: int  # entities that a simulator on the far LAN would draw now
    shots: Delivery  # Fire and Detonation PDUs
    picture: PictureFidelity | None
    speech: Delivery


class Gauges:
    """Times count from the start of the battle."""

    def __init__(self, delay_ns: int) -> None:
        self._comparer = Comparer(delay_ns)
        self._pdus = self._relay_bytes = 0
        self._shown_ns: dict[int, int] = {}

    def sent(self, time_ns: int, payloads: list[bytes]) -> None:
        self._pdus += len(payloads)
        self._relay_bytes += sum(map(len, payloads)) + IP_UDP_BYTES * len(payloads)
        self._comparer.sent((time_ns, payload) for payload in payloads)

    def received(self, datagrams: list[tuple[int, bytes]]) -> None:
        self._comparer.received(datagrams)
        for time_ns, payload in datagrams:
            for pdu in filter(dis.is_entity_state, dis.split(payload)):
                if int.from_bytes(pdu[dis.APPEARANCE_AT : dis.APPEARANCE_AT + 4]) & dis.DEACTIVATED:
                    self._shown_ns.pop(dis.key_at(pdu), None)
                else:
                    self._shown_ns[dis.key_at(pdu)] = time_ns

    def read(self, now_ns: int, line_bytes: int) -> GaugeReading:
        self._comparer.advance(now_ns)
        result = self._comparer.result()
        shown = sum(now_ns - time_ns < TIMEOUT_NS for time_ns in self._shown_ns.values())
        sizes = self._relay_bytes, line_bytes
        return GaugeReading(
            now_ns / SECOND, self._pdus, *sizes, result.entities, shown, result.events, result.picture, result.voice
        )
