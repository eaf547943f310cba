"""What became of each message that was offered to a peer, and what its line carried."""

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, Traffic

_SHEDDING = (Fate.EXPIRED, Fate.QUEUE_FULL, Fate.SHED)


class Ledger:
    def __init__(self, peer: str, journal: Journal) -> None:
        self._peer, self._journal = peer, journal
        self.offered = 0
        self.fates = dict.fromkeys(Fate, 0)
        self.sent_bytes = dict.fromkeys(Traffic, 0)
        self.saved_bytes = dict.fromkeys(("suppression", "relevance", "coding", "compression"), 0)
        self.shed_ns, self.shed_reason = -3600 * SECOND, ""

    def drop(self, now_ns: int, fate: Fate, reason: str, count: int = 1) -> None:
        """Count a loss, and say so. The reason is also the topic, so it holds no figures that vary."""
        if not count:
            return
        self.fates[fate] += count
        if fate in _SHEDDING:
            self.shed_ns, self.shed_reason = now_ns, reason
        self.warn(now_ns, f"dropped {count:,} {reason}", reason)

    def warn(self, now_ns: int, text: str, topic: str) -> None:
        self._journal.warn(now_ns, f'peer "{self._peer}": {text}', f"{self._peer} {topic}")
