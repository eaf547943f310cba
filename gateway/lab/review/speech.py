"""Gaps in speech: runs of a radio's Signals that one site heard and another did not say."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.recent import Recent
from gateway.base.selector import id_text
from gateway.lab.compare.signals import Originals
from gateway.lab.review.sites import ReviewedSite
from gateway.lab.simulated_lan import Datagram
from gateway.wire import dis, status

AWAITED_NS = 5 * SECOND
PAUSE_NS = SECOND  # between two Signals, after which the second begins a new transmission
SHORTEST_GAP_NS = 100 * MILLISECOND  # about a syllable
TUNED_NS = 60 * SECOND  # for how long a site that filters is taken to want a radio that it has been sent
MAX_GAPS, MAX_RADIOS = 1000, 65_536


@dataclass(slots=True)
class _Spoken:
    time_ns: int
    signal: bytes
    site: ReviewedSite
    heard_at: set[ReviewedSite] = field(default_factory=set)


@dataclass(slots=True)
class _OpenGap:
    """A run of missing Signals that may yet grow."""

    first: _Spoken
    last_ns: int = 0
    signals: int = 0


class SpeechReview:
    def __init__(self, sites: list[ReviewedSite]) -> None:
        # SIMNET has no speech.
        self._listeners = {each: Originals() for each in sites if each.recording.lan.dialect.is_dis}
        self._has_rules = any(each.recording.has_rules for each in sites)
        self._pending: deque[_Spoken] = deque()
        self._by_bytes: dict[bytes, deque[_Spoken]] = {}
        self._said: list[tuple[ReviewedSite, list[Datagram]]] = []
        self._heard_ns: Recent[tuple[ReviewedSite, bytes], int] = Recent(MAX_RADIOS)
        self._open: dict[tuple[ReviewedSite, bytes], _OpenGap] = {}  # by listener and radio
        self.gaps: list[dict[str, Any]] = []
        self.signals, self.missing = dict.fromkeys(sites, 0), dict.fromkeys(sites, 0)
        self.gap_count = 0

    def hear(
        self, heard: list[tuple[ReviewedSite, list[Datagram]]], said: list[tuple[ReviewedSite, list[Datagram]]]
    ) -> None:
        """What was said is matched a slice later, since the clocks may put it just before what was heard."""
        spoken = [_Spoken(*each, site) for site, signals in heard for each in signals if status.is_voice(each[1])]
        for each in sorted(spoken, key=lambda each: each.time_ns):
            self._pending.append(each)
            self._by_bytes.setdefault(each.signal, deque()).append(each)
        for listener, originals in self._listeners.items():
            originals.note([(each.time_ns, each.signal) for each in spoken if each.site is not listener])
        earlier, self._said = self._said, said
        for site, signals in earlier:
            for _, signal in self._listeners[site].restore(signals) if site in self._listeners else ():
                if match := next((each for each in self._by_bytes.get(signal, ()) if site not in each.heard_at), None):
                    match.heard_at.add(site)

    def settle(self, now_ns: int) -> None:
        """`now_ns` is the end of the slice before the last that was heard."""
        while self._pending and now_ns - self._pending[0].time_ns > AWAITED_NS:
            spoken = self._pending.popleft()
            self._by_bytes[spoken.signal].popleft()
            if not self._by_bytes[spoken.signal]:
                del self._by_bytes[spoken.signal]
            for site in self._listeners:
                if site is not spoken.site and site.recording.lan.channel == spoken.site.recording.lan.channel:
                    self._judge(spoken, site)
        for key in [key for key, gap in self._open.items() if now_ns - gap.last_ns > AWAITED_NS + PAUSE_NS]:
            self._close(key)

    def _judge(self, spoken: _Spoken, site: ReviewedSite) -> None:
        key, is_heard = (site, status.transmitter_of(spoken.signal)), site in spoken.heard_at
        if key in self._open and (is_heard or spoken.time_ns - self._open[key].last_ns > PAUSE_NS):
            self._close(key, spoken.time_ns if is_heard else None)
        is_wanted = (
            not (self._has_rules or site.recording.has_interest)
            or spoken.time_ns - self._heard_ns.get(key, -TUNED_NS) < TUNED_NS
        )
        if is_heard:
            self._heard_ns[key] = spoken.time_ns
        elif is_wanted and site.covers(spoken.time_ns, spoken.time_ns + SECOND):
            gap = self._open.setdefault(key, _OpenGap(spoken))
            gap.last_ns, gap.signals = spoken.time_ns, gap.signals + 1
            self.missing[site] += 1
        else:
            return
        self.signals[site] += 1

    def _close(self, key: tuple[ReviewedSite, bytes], resumed_ns: int | None = None) -> None:
        gap = self._open.pop(key)
        first, last_ns = gap.first, gap.last_ns
        length_ns = (resumed_ns if resumed_ns and resumed_ns - last_ns <= PAUSE_NS else last_ns) - first.time_ns
        if length_ns >= SHORTEST_GAP_NS:
            self.gap_count += 1
            if len(self.gaps) < MAX_GAPS:
                speaker = {"speaker": id_text(dis.key_at(first.signal)), "from": first.site.name, "site": key[0].name}
                self.gaps.append(
                    {
                        "time": first.time_ns / SECOND,
                        "duration_s": round(length_ns / SECOND, 2),
                        **speaker,
                        "signals": gap.signals,
                    }
                )
