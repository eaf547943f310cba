"""Who sends what is not valid DIS. It crosses unchanged all the same, at many times the cost of valid state."""

from gateway.base.batch import source_text
from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import Journal
from gateway.base.recent import Recent
from gateway.base.reports import InvalidSender
from gateway.lan.entity_state import why_not_modelled
from gateway.wire import dis

MAX_SENDERS = 64
REMIND_NS, MAX_TOLD = 60 * SECOND, 4096  # of simulators whose state cannot be modelled
LISTED_NS = 600 * SECOND


class InvalidSenders:
    def __init__(self, lan: str, journal: Journal) -> None:
        self._lan, self._journal = lan, journal
        # By source, simulator and cause: how many PDUs, and when the last came.
        self._senders: Recent[tuple[int, str, str], tuple[int, int]] = Recent(MAX_SENDERS)
        self._told_ns: Recent[str, int] = Recent(MAX_TOLD)

    def hear(self, now_ns: int, source: int, pdu: bytes) -> None:
        """Note the sender of a PDU that crosses as bulk, unless the PDU is valid."""
        simulator = ""
        if len(pdu) >= dis.STATE_BYTES and pdu[dis.TYPE_AT] == dis.ENTITY_STATE_TYPE:
            simulator, cause = dis.simulator_name(dis.key_at(pdu) >> 16), why_not_modelled(pdu)
            self._tell(now_ns, simulator, cause)
        elif not dis.is_framed(pdu):
            cause = "it has no DIS header, or its length field does not fit its datagram"
        else:
            cause = "" if pdu[0] in dis.VERSIONS else "its DIS version is not 4 to 7"
        if cause:
            sender = source, simulator, cause
            self._senders[sender] = self._senders.get(sender, (0, 0))[0] + 1, now_ns

    def listed(self, now_ns: int) -> list[InvalidSender]:
        return [
            InvalidSender(self._lan, source_text(source) if source else "", simulator, cause, pdus, ago_ns // SECOND)
            for (source, simulator, cause), (pdus, heard_ns) in self._senders.items()
            if (ago_ns := max(0, now_ns - heard_ns)) < LISTED_NS
        ]

    def _tell(self, now_ns: int, simulator: str, cause: str) -> None:
        if cause and now_ns - self._told_ns.get(simulator, -NEVER) >= REMIND_NS:
            self._told_ns[simulator] = now_ns
            name = f'LAN "{self._lan}": simulator {simulator}'
            text = f"{name} sends entity state that crosses unchanged, at many times the cost, because {cause}"
            self._journal.warn(now_ns, text, f"{name} unmodelled")
