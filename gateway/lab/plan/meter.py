"""What the line carried and what the gateways said, read off once a second."""

import logging
from dataclasses import dataclass
from enum import IntEnum

from gateway.base.clock import SECOND
from gateway.base.journal import Note
from gateway.base.outcomes import Fate, Intake, Level, Quality, Traffic
from gateway.base.snapshot import PeerSnapshot, Snapshot
from gateway.lab.compare.tallies import Series

MAX_WARNINGS = 50


class Column(IntEnum):
    """Of `Meter.series`, after one for the rate of each kind of `Traffic`."""

    ESTIMATE_BPS = len(Traffic)
    LEVEL = len(Traffic) + 1


@dataclass(slots=True)
class Alert:
    """The first of a site's warnings of one kind."""

    time_s: float
    site: str
    text: str
    times: int = 1


class Meter:
    def __init__(self, first: PeerSnapshot) -> None:
        self.series = Series(len(Traffic) + len(Column))
        self.level_s = dict.fromkeys(Level, 0.0)
        self.sent_bytes = dict.fromkeys(Traffic, 0)
        self.speech = Series(len(Quality))  # Signals
        self.signals = dict.fromkeys(Quality, 0)
        self.peak_bps = self.relay_peak_bps = 0.0
        self.warnings: dict[tuple[str, str], Alert] = {}
        self.more_warnings = 0
        self._last = first

    def read(self, from_ns: int, to_ns: int, peer: PeerSnapshot, relay_bytes: int) -> None:
        """Account for a slice of time, from the near site's counters at its end."""
        seconds = (to_ns - from_ns) / SECOND
        sent = [peer.sent_bytes.get(kind, 0) - self._last.sent_bytes.get(kind, 0) for kind in Traffic]
        spoken = [peer.signals.get(each, 0) - self._last.signals.get(each, 0) for each in Quality]
        self.speech.add(from_ns, spoken)
        self.signals = {each: self.signals[each] + count for each, count in zip(Quality, spoken, strict=True)}
        self._last = peer
        for kind, size in zip(Traffic, sent, strict=True):
            self.sent_bytes[kind] += size
        self.level_s[peer.level] += seconds
        self.peak_bps = max(self.peak_bps, 8 * sum(sent) / max(seconds, 1))
        self.relay_peak_bps = max(self.relay_peak_bps, 8 * relay_bytes / max(seconds, 1))
        rates_bps = [8 * size / max(seconds, 1) for size in sent]
        self.series.add(from_ns, [*rates_bps, peer.link.estimated_rate_bps, peer.level])

    @property
    def speech_shares(self) -> dict[Quality, float]:
        """Of the Signals, for each quality that any had. The best comes first."""
        total = sum(self.signals.values())
        return {each: self.signals[each] / total for each in reversed(Quality) if self.signals[each]}

    def note(self, site: str, time_ns: int, note: Note) -> None:
        if note.level < logging.WARNING:
            return
        kind = site, note.kind
        if kind in self.warnings:
            self.warnings[kind].times += 1
        elif len(self.warnings) < MAX_WARNINGS:
            self.warnings[kind] = Alert(time_ns / SECOND, site, note.text)
        else:
            self.more_warnings += 1


def drops(near: Snapshot, far: Snapshot) -> dict[str, int]:
    """What the gateways counted as not getting from the near LAN to the far one, by reason."""
    peer, lan = near.peers[0], far.lans[0]
    counts = {fate.name.lower(): peer.fates.get(fate, 0) + lan.fates.get(fate, 0) for fate in Fate if fate}
    return counts | {
        "flood": near.lans[0].intake.get(Intake.FLOOD, 0),
        "refused": sum(far.peers[0].refused.values()),
        "still_waiting": peer.waiting + lan.waiting,
    }
