"""Puts the recordings on one clock, from the traffic that they share.

A shot is heard at one site and said at another, a little later. The least such difference is the clocks' offset plus
the path's delay, and shots in the other direction tell those two apart. Where there are no shots, entities' stamps do.
"""

import heapq
import statistics
from dataclasses import dataclass, field
from itertools import combinations, islice

import numpy as np

from gateway.base.arrays import Ints
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.journal import Tell
from gateway.lab.compare.receiver import as_states
from gateway.lab.compare.reports import StateReports, sort_out
from gateway.lab.review.recordings import AsDis, Recording, Sender
from gateway.wire import dis, mentions, shots
from gateway.wire.formats import CapturedPacket
from gateway.wire.stamps import HOUR_NS, HOUR_TICKS

# Each recording keeps this many shots, and entities. They are those with the lowest hashes, so that all keep the same.
SAMPLES = 4096
BATCH = 20_000
PERIOD_NS = 120 * SECOND  # of each point of an offset's course. It is longer than any shot waits
LIKELY_DELAY_NS = 400 * MILLISECOND  # with traffic one way only, a difference up to this is all taken for delay
STEADY_STAMPS_NS = 2 * SECOND
MOST_DRIFT = 1e-4  # between two clocks
MAX_SIMULATORS = 1024


@dataclass(frozen=True, slots=True)
class Sighting:
    time_ns: int
    source: Sender
    is_said: bool


class _SightingSample:
    """The sightings with the lowest keys. A key that was seen twice has None, since it matches nothing for sure."""

    def __init__(self) -> None:
        self.sightings: dict[int, Sighting | None] = {}
        self._highest: list[int] = []

    def add(self, key: int, sighting: Sighting, keeps_first: bool = False) -> None:
        if key in self.sightings:
            self.sightings[key] = self.sightings[key] if keeps_first else None
        elif len(self._highest) < SAMPLES or key < -self._highest[0]:
            self.sightings[key] = sighting
            heapq.heappush(self._highest, -key)
            if len(self._highest) > SAMPLES:
                del self.sightings[-heapq.heappop(self._highest)]


def _likeness(shot: bytes) -> int:
    """A hash of what a shot keeps through translation, which changes its stamp and its number."""
    place = [round(each / 20) if abs(each) < 1e9 else 0 for each in mentions.location_of(shot) or ()]
    return hash((shot[dis.TYPE_AT], dis.key_at(shot), *place))


class TrafficSurvey:
    """What the first reading keeps of one recording."""

    def __init__(self, recorded: Recording, warn: Tell) -> None:
        self.recording, self.shots, self.entities = recorded, _SightingSample(), _SightingSample()
        # By simulator, sender and whether the gateway said it: the least and the most time from a stamp to its PDU.
        self.lags_ns: dict[tuple[int, Sender, bool], list[int]] = {}
        readers, packets = (AsDis(recorded), AsDis(recorded)), recorded.packets(warn, is_survey=True)
        while batch := list(islice(packets, BATCH)):
            groups: dict[tuple[Sender, bool], list[CapturedPacket]] = {}
            for packet in batch:
                groups.setdefault((("", 0) if recorded.note else packet.source, packet.is_said), []).append(packet)
            for (source, is_said), group in groups.items():
                traffic = sort_out(readers[is_said].read(group))
                for time_ns, pdu in traffic.events:
                    if shots.is_fire_or_detonation(pdu):
                        for key in hash(shots.identity(pdu)), _likeness(pdu):
                            self.shots.add(key, Sighting(time_ns, source, is_said))
                self._hear_states(traffic.reports, source, is_said)

    def is_said(self, source: Sender, is_said: bool) -> bool:
        return is_said or source in self.recording.gateways

    def _hear_states(self, reports: StateReports, source: Sender, is_said: bool) -> None:
        if self.recording.note is None:
            keys, firsts = np.unique(reports.keys, return_index=True)
            for key, time_ns in zip(keys.tolist(), reports.times_ns[firsts].tolist(), strict=True):
                self.entities.add(hash((key,)), Sighting(time_ns, source, is_said), keeps_first=True)
        ticks = as_states(reports.first_bytes(np.ones(len(reports.keys), bool)))["timestamp"].astype(np.int64) >> 1
        lags_ns, simulators = reports.times_ns - (ticks * (HOUR_NS / HOUR_TICKS)).astype(np.int64), reports.keys >> 16
        for simulator in np.unique(simulators).tolist() if self.recording.lan.dialect.is_dis else ():
            own, key = lags_ns[simulators == simulator], (simulator, source, is_said)
            if key in self.lags_ns or len(self.lags_ns) < MAX_SIMULATORS:
                least_ns, most_ns = self.lags_ns.get(key) or (int(own[0]),) * 2
                own = least_ns + (own - least_ns + HOUR_NS // 2) % HOUR_NS - HOUR_NS // 2
                self.lags_ns[key] = [min(least_ns, int(own.min())), max(most_ns, int(own.max()))]


def find_gateways(surveys: list[TrafficSurvey]) -> None:
    """In recordings with no notes, tell the gateway from the simulators: it says what another site heard earlier."""
    for one, other in combinations(surveys, 2):
        if one.recording.note and other.recording.note:
            continue
        lags: dict[tuple[Sighting, Sighting], list[int]] = {}
        for here, there in _shared(one.shots, other.shots) or _shared(one.entities, other.entities):
            pair = Sighting(0, here.source, here.is_said), Sighting(0, there.source, there.is_said)
            lags.setdefault(pair, []).append(there.time_ns - here.time_ns)
        if not lags:
            continue
        pairs = sorted(lags, key=lambda each: statistics.median(lags[each]))
        heres, theres = ({each[side] for each in pairs} for side in (0, 1))
        if len(pairs) == 1:
            is_outward = (
                not pairs[0][0].is_said
                if one.recording.note
                else pairs[0][1].is_said
                if other.recording.note
                else statistics.median(lags[pairs[0]]) > 0
            )
            said = [(other, pairs[0][1])] if is_outward else [(one, pairs[0][0])]
        else:  # a gateway speaks for many; and of two that speak for each other, each is the later
            said = [(one, pairs[0][0])] * (len(theres) > 1) + [(other, pairs[-1][1])] * (len(heres) > 1)
        for survey, sighting in said:
            if survey.recording.note is None:
                survey.recording.gateways.add(sighting.source)


def _shared(one: _SightingSample, other: _SightingSample) -> list[tuple[Sighting, Sighting]]:
    return [(here, there) for key, here in one.sightings.items() if here and (there := other.sightings.get(key))]


@dataclass(frozen=True, slots=True)
class Alignment:
    """How far a recording's clock is ahead of the review's, at some of its own times."""

    basis: str  # "reference", "both ways", "one way" or "none"
    times_ns: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    offsets_ns: Ints = field(default_factory=lambda: np.zeros(1, np.int64))

    def offset_at(self, times_ns: Ints) -> Ints:
        first_ns, base_ns = self.times_ns[0], self.offsets_ns[0]  # a float cannot hold a date in nanoseconds
        offsets_ns: Ints = (
            np.interp(times_ns - first_ns, self.times_ns - first_ns, self.offsets_ns - base_ns).astype(np.int64)
            + base_ns
        )
        return offsets_ns

    def aligned(self, time_ns: int) -> int:
        return time_ns - int(self.offset_at(np.array([time_ns]))[0])


def align(surveys: list[TrafficSurvey]) -> dict[Recording, Alignment]:
    """Align each recording to the first one's clock.

    Each is joined to one that is already aligned, by traffic both ways where there is any.
    """
    aligned, waiting = {surveys[0]: Alignment("reference")}, surveys[1:]
    relations: dict[tuple[TrafficSurvey, TrafficSurvey], Alignment | None] = {}
    while waiting:
        newest = next(reversed(aligned))
        relations |= {(newest, each): _relation(newest, each) for each in waiting}
        choices = [(*pair, relation) for pair, relation in relations.items() if relation and pair[1] in waiting]
        if choices:
            known, new, relation = min(choices, key=lambda each: each[2].basis != "both ways")
            offsets_ns = relation.offsets_ns + aligned[known].offset_at(relation.times_ns - relation.offsets_ns)
            aligned[new] = Alignment(relation.basis, relation.times_ns, offsets_ns)
        else:
            aligned[new := waiting[0]] = Alignment("none")
        waiting.remove(new)
    return {survey.recording: alignment for survey, alignment in aligned.items()}


def _relation(known: TrafficSurvey, new: TrafficSurvey) -> Alignment | None:
    """How far the new one's clock is ahead of the known one's."""
    outward, back = _least_lags(known, new, by_receiver=True), _least_lags(new, known, by_receiver=False)
    if outward and back:
        times_ns = np.unique(np.concatenate([outward.times_ns, back.times_ns]))
        return Alignment("both ways", times_ns, (outward.offset_at(times_ns) - back.offset_at(times_ns)) // 2)
    if (lags := outward or back) is None:
        return None
    is_in_step = lags.offsets_ns.min() >= 0 and lags.offsets_ns.max() <= LIKELY_DELAY_NS
    return Alignment("one way", lags.times_ns, lags.offsets_ns * (0 if is_in_step else 1 if outward else -1))


def _least_lags(sender: TrafficSurvey, receiver: TrafficSurvey, by_receiver: bool) -> Alignment | None:
    """The least time from one to the other, by their own clocks, in each period of the receiver's or the sender's."""
    lags = [
        ((said if by_receiver else heard).time_ns, said.time_ns - heard.time_ns)
        for heard, said in _shared(sender.shots, receiver.shots)
        if receiver.is_said(said.source, said.is_said) and not sender.is_said(heard.source, heard.is_said)
    ]
    first_ns, least = min(lags, default=(0, 0))[0], dict[int, tuple[int, int]]()
    for time_ns, lag_ns in sorted(lags, key=lambda each: each[1]):
        least.setdefault((time_ns - first_ns) // PERIOD_NS, (time_ns, lag_ns))
    by_stamps = _by_stamps(sender, receiver)
    if not (points := sorted(least.values()) or by_stamps):
        return None
    times_ns, lags_ns = np.array(points, np.int64).T
    for _, stamps_ns in by_stamps:  # a period's few shots may all be late, but no shot is quicker than all state
        covered = receiver.recording.covered
        excess_ns = lags_ns - stamps_ns - round(MOST_DRIFT * (covered[-1][1] - covered[0][0]))
        lags_ns = np.where((excess_ns > LIKELY_DELAY_NS) & (excess_ns < PERIOD_NS // 2), stamps_ns, lags_ns)
    # A period whose only shots waited out an outage stands above its neighbours, as no clock does.
    beside_ns = (
        np.maximum(np.r_[lags_ns[1:2], lags_ns[:-1]], np.r_[lags_ns[1:], lags_ns[-2:-1]])
        if len(points) > 1
        else lags_ns
    )
    is_delayed = (lags_ns - beside_ns > LIKELY_DELAY_NS) & (lags_ns - beside_ns < PERIOD_NS // 2)
    return Alignment("", times_ns[~is_delayed], lags_ns[~is_delayed])


def _by_stamps(sender: TrafficSurvey, receiver: TrafficSurvey) -> list[tuple[int, int]]:
    """A stamp tells the time only within its hour, so the hour is that which makes the recordings begin together."""
    heard = {
        key[0]: lags
        for key, lags in sender.lags_ns.items()
        if not sender.is_said(*key[1:]) and lags[1] - lags[0] < STEADY_STAMPS_NS
    }
    lags_ns = [
        lags[0] - heard[key[0]][0]
        for key, lags in receiver.lags_ns.items()
        if key[0] in heard and receiver.is_said(*key[1:])
    ]
    if not lags_ns:
        return []
    began_ns = receiver.recording.covered[0][0]
    apart_ns = began_ns - sender.recording.covered[0][0]
    return [
        (
            began_ns,
            statistics.median_low(
                apart_ns + (each - apart_ns + HOUR_NS // 2) % HOUR_NS - HOUR_NS // 2 for each in lags_ns
            ),
        )
    ]
