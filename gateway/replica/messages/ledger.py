"""What became of each message that was offered to a peer, and what its line carried."""

from collections.abc import Iterable

from gateway.base import varint
from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate, Traffic
from gateway.replica.usage import Usage
from gateway.world.messages import Message, may_hold_shots

_SHEDDING = (Fate.EXPIRED, Fate.QUEUE_FULL, Fate.SHED)
# What a receiver drops although the link delivered it, in the order in which it reports them.
REPORTED_DROPS = {
    "late_voice": "voice PDUs that reached it too late to play",
    "expired_shot": "shots that reached it too late",
    "expired_event": "events that reached it too late",
    "burst": "messages that reached it all at once",
}


class Ledger:
    def __init__(self, peer: str, journal: Journal, now_ns: int = 0) -> None:
        self._peer, self._journal = peer, journal
        self.usage = Usage(now_ns)
        self.stopped: list[tuple[Message, Fate]] = []  # shots that will not be sent, until the site takes them
        self.offered = 0
        self.fates = dict.fromkeys(Fate, 0)
        self.sent_bytes = dict.fromkeys(Traffic, 0)
        self.saved_bytes = dict.fromkeys(("suppression", "relevance", "coding", "compression"), 0)
        self.dropped_by_peer = dict.fromkeys(REPORTED_DROPS, 0)
        self._reported = dict.fromkeys(REPORTED_DROPS, 0)
        self.shed_ns, self.shed_reason = -3600 * SECOND, ""

    def drop(self, now_ns: int, fate: Fate, reason: str, count: int = 1) -> None:
        """Count a loss, and say so. The reason is also the topic, so it holds no figures that vary."""
        if not count:
            return
        self.fates[fate] += count
        if fate in _SHEDDING:
            self.shed_ns, self.shed_reason = now_ns, reason
        self.warn(now_ns, f"dropped {count:,} {reason}", reason)

    def stop(self, messages: Iterable[Message], fate: Fate) -> None:
        """Tell the shot ledger of messages that will not be sent. The caller counts them."""
        self.stopped += [(message, fate) for message in messages if may_hold_shots(message)]

    def take_drops(self, now_ns: int, record: bytes) -> None:
        """Read the peer's counts of what it dropped. They run from when the streams began."""
        at = 0
        for reason, words in REPORTED_DROPS.items():
            count, at = varint.unpack(record, at)
            if (news := count - self._reported[reason]) > 0:
                self._reported[reason], self.shed_ns, self.shed_reason = count, now_ns, words
                self.dropped_by_peer[reason] += news
                self.warn(now_ns, f"it dropped {news:,} {words}", words)

    def restart(self) -> None:
        self._reported = dict.fromkeys(REPORTED_DROPS, 0)

    def tell(self, now_ns: int, text: str, topic: str) -> None:
        self._journal.info(now_ns, f'peer "{self._peer}": {text}', f"{self._peer} {topic}")

    def warn(self, now_ns: int, text: str, topic: str) -> None:
        self._journal.warn_of_peer(now_ns, self._peer, text, topic)
