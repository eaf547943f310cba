"""Reads the recordings side by side, a few seconds at a time, so that memory does not grow with their length."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from gateway.base.clock import NEVER, SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.base.recent import Recent
from gateway.base.reports import Document
from gateway.lab.review import clocks
from gateway.lab.review.recordings import SHORTEST_OUTAGE_NS, open_recordings
from gateway.lab.review.shots import ShotReview
from gateway.lab.review.sites import ReviewedSite
from gateway.lab.review.speech import SpeechReview
from gateway.wire.capture import CaptureWriter
from gateway.wire.formats import CapturedPacket, write_packet
from gateway.wire.simnet.ethernet import Framing

SLICE_NS, MAX_SLICE_PACKETS = 2 * SECOND, 500_000
COPY_NS, MAX_REMEMBERED = SECOND, 200_000  # two recordings that hear a datagram this close together share a LAN


@dataclass
class SiteTally:
    """What one site made of the others' shots."""

    fates: Counter[str] = field(default_factory=Counter)
    fired: int = 0
    late: int = 0
    slowest_s: float = 0.0
    looks: int = 0  # at a shooter or a target that it drew
    total_error_m: float = 0.0
    worst_error_m: float = 0.0
    undrawn: int = 0


class Review:
    """`spool` is an empty file, in which the shots wait to be listed."""

    def __init__(self, paths: list[Path], late_ns: int, spool: IO[str], show: Tell, warn: Tell) -> None:
        self.warnings: list[str] = []
        surveys, self._spool, self._show, self._warn = [], spool, show, warn
        for recorded in open_recordings(paths, self._note):
            show(f"Reading {recorded.name}")
            surveys.append(clocks.TrafficSurvey(recorded, self._note))
        clocks.find_gateways(surveys)
        alignments = clocks.align(surveys)
        self.sites = [ReviewedSite(each.recording, alignments[each.recording]) for each in surveys]
        for site in self.sites:
            site.recording.unread = 0
        self._shots, self.speech = ShotReview(self.sites, late_ns), SpeechReview(self.sites)
        self.tallies = {each.name: SiteTally() for each in self.sites}
        self.shot_count = self.spoilt = self.spoilt_hits = self.doubtful = self.written = 0
        self.first_ns, self.last_ns = NEVER, 0  # of what the simulators sent
        self._heard: Recent[int, tuple[ReviewedSite, int]] = Recent(MAX_REMEMBERED)

    @property
    def orphans(self) -> int:
        return self._shots.orphans

    def run(self, writer: CaptureWriter | None) -> None:
        until_ns = 0
        while (from_ns := min(each.next_ns for each in self.sites)) != NEVER:
            self.speech.settle(until_ns - SLICE_NS)
            until_ns = from_ns + SLICE_NS
            self._take_slice(from_ns, until_ns, writer)
            self._show(f"Reviewing: {max(0, self.last_ns - self.first_ns) // SECOND:,} s so far")
        if self.first_ns == NEVER:
            raise UserError("No simulator spoke in these recordings. Add those of the sites that have simulators.")
        self._shots.arrive(NEVER, [])
        self._list(NEVER)
        self.speech.hear([], [])
        self.speech.settle(NEVER)

    def shots(self) -> Iterator[Document]:
        self._spool.seek(0)
        return map(json.loads, self._spool)

    def outages(self) -> list[dict[str, Any]]:
        """While the simulators ran. Each end of a link tells of its own."""
        spans = [
            (max(from_ns, self.first_ns), min(until_ns, self.last_ns), site.name, peer)
            for site in self.sites
            for peer, from_ns, until_ns in site.outages
        ]
        return [
            {
                "time": from_ns / SECOND,
                "duration_s": round((until_ns - from_ns) / SECOND, 1),
                "site": name,
                "peer": peer,
            }
            for from_ns, until_ns, name, peer in sorted(spans)
            if until_ns - from_ns >= SHORTEST_OUTAGE_NS
        ]

    def _note(self, text: str) -> None:
        if text not in self.warnings and len(self.warnings) < 100:
            self.warnings.append(text)
            self._warn(f"Warning: {text}")

    def _take_slice(self, from_ns: int, until_ns: int, writer: CaptureWriter | None) -> None:
        taken = {site: site.take(until_ns, MAX_SLICE_PACKETS) for site in self.sites}
        own: dict[ReviewedSite, list[CapturedPacket]] = {site: [] for site in self.sites}
        everyones = [(each, site) for site, packets in taken.items() for each in packets if not each.is_said]
        for packet, site in sorted(everyones, key=lambda each: each[0].time_ns):
            first, first_ns = self._heard.get(digest := hash(packet.payload), (site, 0))
            if first is site or packet.time_ns - first_ns > COPY_NS:
                self._heard[digest] = site, packet.time_ns
                self.first_ns, self.last_ns = min(self.first_ns, packet.time_ns), max(self.last_ns, packet.time_ns)
                own[site].append(packet)
                if writer:
                    write_packet(writer, packet._replace(time_ns=self.last_ns), Framing.ETHERNET)
                    self.written += 1
        while self._heard and next(iter(self._heard.values()))[1] < from_ns - COPY_NS:
            self._heard.popitem(last=False)
        heard = [(site, site.hear(packets, False)) for site, packets in own.items()]
        said = [(site, site.hear([each for each in packets if each.is_said], True)) for site, packets in taken.items()]
        self._shots.fire([(site, traffic.events) for site, traffic in heard])
        self._shots.arrive(until_ns, [(site, traffic.events) for site, traffic in said])
        self.speech.hear(*([(site, traffic.voice) for site, traffic in side] for side in (heard, said)))
        self._list(until_ns)
        for site in self.sites:
            site.forget(until_ns)

    def _list(self, now_ns: int) -> None:
        for row in self._shots.settled(now_ns):
            self._spool.write(json.dumps(row) + "\n")
            self.shot_count, self.spoilt = self.shot_count + 1, self.spoilt + bool(row["faults"])
            self.spoilt_hits += bool(row["faults"]) and row["is_hit"]
            self.doubtful += row["has_unrecorded_target"] or any(
                fate == "unknown" and row["target_site"] in (None, name) for name, fate in row["sites"].items()
            )
            self.tallies[row["site"]].fired += 1
            for name, fate in row["sites"].items():
                tally = self.tallies[name]
                tally.fates[fate] += 1
                tally.late += name in row["late"]
                tally.slowest_s = max(tally.slowest_s, row["delay_s"].get(name, 0))
            for name, errors_m in row["error_m"].items():
                tally, drawn_m = self.tallies[name], [each for each in errors_m.values() if each is not None]
                tally.looks, tally.undrawn = tally.looks + len(drawn_m), tally.undrawn + len(errors_m) - len(drawn_m)
                tally.total_error_m, tally.worst_error_m = (
                    tally.total_error_m + sum(drawn_m),
                    max([tally.worst_error_m, *drawn_m]),
                )
