"""Each shot, from the site that heard it to those that said it, and how each site drew its parties as it was fired."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gateway.base.clock import SECOND
from gateway.base.reports import Document
from gateway.interest.aggregation.labels import FIRST_SITE
from gateway.lab.review.sites import ReviewedSite, places_in
from gateway.lab.simulated_lan import Datagram
from gateway.wire import dis, mentions, shots

PENDING_NS = 120 * SECOND  # for how long a shot is awaited
EXPIRY_NS = 16 * SECOND  # a recording must go on for longer than `shot_expiry`, to show that a shot never came
CLOCK_DOUBT_NS = 5 * SECOND
MAX_PENDING = 200_000
TRANSLATED_WITHIN_M = 5
# A picture is wrong by this much, plus the way that the entity goes in this time. No network is without delay.
WRONG_M, WRONG_S = 5.0, 0.5
ROLES = "shooter", "target"


def _parties(shot: bytes) -> tuple[int, int]:
    return shot[dis.TYPE_AT], dis.key_at(shot)


@dataclass(eq=False, slots=True)
class Fired:
    time_ns: int
    pdu: bytes
    site: ReviewedSite
    arrivals: dict[ReviewedSite, list[int]] = field(default_factory=dict)
    errors_m: dict[ReviewedSite, dict[str, float | None]] = field(default_factory=dict)  # by role. None if not drawn
    wrong: set[tuple[ReviewedSite, str]] = field(default_factory=set)
    markings: dict[str, str] = field(default_factory=dict)
    target_site: ReviewedSite | None = None
    has_unrecorded_target: bool = False  # the shooter's site drew it, and no recording has its simulator


class ShotReview:
    def __init__(self, sites: list[ReviewedSite], late_ns: int) -> None:
        self._sites, self._late_ns = sites, late_ns
        self._pending: deque[Fired] = deque()
        self._by_identity: dict[bytes, deque[Fired]] = {}
        self._by_parties: dict[tuple[int, int], deque[Fired]] = {}
        self._strays: list[tuple[ReviewedSite, int, bytes]] = []  # said, perhaps just before they seem to be heard
        self.orphans = 0  # said at some site, and heard at none

    def fire(self, heard: list[tuple[ReviewedSite, list[Datagram]]]) -> None:
        """Take the shots that simulators fired in one slice. Call once its entities have been heard."""
        fired = [
            Fired(time_ns, pdu, site)
            for site, events in heard
            for time_ns, pdu in events
            if shots.is_fire_or_detonation(pdu)
        ]
        fired.sort(key=lambda each: each.time_ns)
        for each in fired:
            self._by_identity.setdefault(shots.identity(each.pdu), deque()).append(each)
            self._by_parties.setdefault(_parties(each.pdu), deque()).append(each)
        self._pending += fired
        if fired:
            self._measure_errors(fired, "shooter", dis.ID_AT)
            self._measure_errors(fired, "target", mentions.TARGET_AT)

    def arrive(self, now_ns: int, said: list[tuple[ReviewedSite, list[Datagram]]]) -> None:
        """Match the shots that gateways put on their LANs to those that were fired."""
        arrivals, self._strays = self._strays, []
        arrivals += [
            (site, time_ns, pdu) for site, events in said for time_ns, pdu in events if shots.is_fire_or_detonation(pdu)
        ]
        for site, time_ns, pdu in arrivals:
            alike = [each for each in self._by_identity.get(shots.identity(pdu), ()) if each.site is not site]
            alike = [each for each in alike or self._translations(site, pdu) if each.time_ns < time_ns + CLOCK_DOUBT_NS]
            if now_ns - time_ns < CLOCK_DOUBT_NS and all(site in each.arrivals for each in alike):
                self._strays.append((site, time_ns, pdu))
            elif alike:
                # Of shots that cannot be told apart, it is the one for which it comes most nearly on time.
                fired = min(alike, key=lambda each: (site in each.arrivals, abs(time_ns - each.time_ns)))
                fired.arrivals.setdefault(site, []).append(time_ns)
            else:
                self.orphans += 1

    def settled(self, now_ns: int) -> Iterator[Document]:
        while self._pending and (now_ns - self._pending[0].time_ns > PENDING_NS or len(self._pending) > MAX_PENDING):
            fired = self._pending.popleft()
            _drop_first(self._by_identity, shots.identity(fired.pdu))
            _drop_first(self._by_parties, _parties(fired.pdu))
            yield self._row(fired)

    def _translations(self, site: ReviewedSite, pdu: bytes) -> list[Fired]:
        alike, place = self._by_parties.get(_parties(pdu), ()), mentions.location_of(pdu) or (0, 0, 0)
        near = [
            each
            for each in alike
            if each.site is not site and (site.recording.is_translated or each.site.recording.is_translated)
            if math.dist(place, mentions.location_of(each.pdu) or (0, 0, 0)) < TRANSLATED_WITHIN_M
        ]
        event = shots.facts_of(pdu).event  # a bridge keeps the number, unless it is taken
        return [each for each in near if shots.facts_of(each.pdu).event == event] or near

    def _measure_errors(self, fired: list[Fired], role: str, at: int) -> None:
        """Note how far from the truth each site drew each shot's shooter or target, as it was fired."""
        keys = np.array([dis.key_at(each.pdu, at) for each in fired], np.int64)
        times_ns = np.array([each.time_ns for each in fired], np.int64)
        truths, speeds, owners = np.full((len(fired), 3), np.nan), np.zeros(len(fired)), {}
        for site in self._sites:
            places, own_speeds = places_in(site.own, keys, times_ns)
            rows = site.own.shown(keys, times_ns)
            for place in np.flatnonzero(np.isfinite(places[:, 0])).tolist():
                if site.recording.lan.channel == fired[place].site.recording.lan.channel:
                    truths[place], speeds[place], owners[place] = places[place], own_speeds[place], site
                    fired[place].markings[role] = mentions.marking_of(site.own.rows[rows[place]].tobytes())
        for site in self._sites:
            drawn = places_in(site.shown, keys, times_ns)[0]
            errors_m = np.linalg.norm(drawn - truths, axis=1).tolist()
            for place in np.flatnonzero(np.isfinite(drawn[:, 0])).tolist() if role == "target" else ():
                is_made_up = keys[place] >> 32 & 0xFFFF >= FIRST_SITE
                fired[place].has_unrecorded_target |= fired[place].site is site and not (place in owners or is_made_up)
            for place, owner in owners.items():
                shot, error_m = fired[place], errors_m[place]
                shot.target_site = owner if role == "target" else shot.target_site
                is_known = site.covers(shot.time_ns - (0 if math.isfinite(error_m) else EXPIRY_NS), shot.time_ns)
                if site is not owner and is_known and _share_a_channel(site, owner):
                    shot.errors_m.setdefault(site, {})[role] = round(error_m, 3) if math.isfinite(error_m) else None
                    if not error_m <= WRONG_M + WRONG_S * speeds[place]:
                        shot.wrong.add((site, role))

    def _row(self, fired: Fired) -> Document:
        facts, target = shots.facts_of(fired.pdu), fired.target_site
        sites = [each for each in self._sites if each is not fired.site and _share_a_channel(each, fired.site)]
        fates = {each.name: self._fate(fired, each) for each in sites}
        delays_s = {
            site.name: round(max(0, times_ns[0] - fired.time_ns) / SECOND, 3)
            for site, times_ns in fired.arrivals.items()
        }
        late = [name for name, delay_s in delays_s.items() if delay_s * SECOND > self._late_ns]
        deciding = [each.name for each in sites if target in (None, each)]  # the target's simulator decides the damage
        faults = [f"{fate} at {name}" for name, fate in fates.items() if fate in ("lost", "doubled")]
        faults += [
            f"{fate} at {name}" for name, fate in fates.items() if fate == "withheld" and target and name in deciding
        ]
        faults += [f"{delays_s[name]:.1f} s late at {name}" for name in late if name in deciding]
        faults += [
            _misdrawn(site.name, role, fired.errors_m[site][role])
            for site, role in ((fired.site, "target"), (target, "shooter"))
            if site and (site, role) in fired.wrong
        ]
        return {
            **facts.document(*(fired.markings.get(role, "") for role in ROLES)),
            "time": fired.time_ns / SECOND,
            "site": fired.site.name,
            "target_site": target and target.name,
            "has_unrecorded_target": fired.has_unrecorded_target,
            "is_lost": "lost" in fates.values(),
            "sites": fates,
            "delay_s": delays_s,
            "late": late,
            "error_m": {site.name: errors_m for site, errors_m in fired.errors_m.items()},
            "faults": faults,
        }

    def _fate(self, fired: Fired, site: ReviewedSite) -> str:
        if arrivals := fired.arrivals.get(site):
            return "doubled" if len(arrivals) > 1 else "delivered"
        from_ns, until_ns = fired.time_ns, fired.time_ns + EXPIRY_NS
        if not site.covers(from_ns, until_ns):
            return "unknown"
        is_cut = any(
            start_ns < until_ns and from_ns < end_ns
            for each in (site, fired.site)
            for peer, start_ns, end_ns in each.outages
            if peer in (site.name, fired.site.name) or not each.is_absent_peer(start_ns, end_ns)
        )
        is_choosy = site.recording.has_interest and site is not fired.target_site
        return (
            "withheld"
            if not is_cut and (is_choosy or any(each.recording.has_rules for each in self._sites))
            else "lost"
        )


def _share_a_channel(one: ReviewedSite, other: ReviewedSite) -> bool:
    return one.recording.lan.channel == other.recording.lan.channel


def _drop_first(table: dict[Any, deque[Fired]], key: object) -> None:
    table[key].popleft()
    if not table[key]:
        del table[key]


def _misdrawn(site: str, role: str, error_m: float | None) -> str:
    return (
        f"{site} did not show the {role}"
        if error_m is None
        else f"{site} drew the {role} {error_m:,.0f} m out of place"
    )
