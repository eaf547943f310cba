"""Holds what one LAN hears to what the other sent, as it happens, and forgets what it has settled."""

import math
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from tests.endurance.nets import SpeechJudge, is_speech
from tests.support import pdus
from tests.support.aggregates import read_aggregate
from tests.support.loads import UNKNOWN_TYPE
from tests.support.pdus import Id, State

NEAR_M, MOST_ERROR_M = 4000, 0.25
HEARTBEAT_S, TIMEOUT_S, SLOWEST_HEARTBEAT_S = 5, 13, 75
RECOVERY_S = 30  # after an upset, for the link to return and the picture to be put right
OVERDUE_S = 60  # of calm, by when a message that has not come never will
REMEMBER_S = 120
FAILOVER_S = 3  # by when a link has left a path that is cut
MOST_LOST_SPEECH = 0.25  # of one transmission, on a line that loses up to 5% of its packets
SHOT, EVENT, BULK, VOICE = "shots", "events", "bulk", "voice"
FIRST_AGGREGATE_SITE = 65_500


@dataclass
class Track:
    """One entity, as sent and as shown."""

    born_s: float
    reports: deque[State] = field(default_factory=lambda: deque(maxlen=6))
    shown: State | None = None
    watched_s: float = -math.inf  # since when its own gateway has been running
    was_ended: bool = False  # at the far site, after its last report

    def gone_s(self) -> float:
        """When its gateway can know that it has ended, if it does not report again."""
        return self.reports[-1].time_s + (0 if self.reports[-1].is_deactivated else TIMEOUT_S)

    def is_in_doubt(self, time_s: float) -> bool:
        """A gateway that has not seen its heartbeat cannot be sure of its end, and leaves receivers to time it out.

        For as long as the slowest heartbeat could take, it may still count it, or tell a new link of its last report.
        """
        last, heard = self.reports[-1], [each.time_s for each in self.reports if each.time_s > self.watched_s]
        beats = sum(after_s - before_s >= HEARTBEAT_S for before_s, after_s in pairwise(heard))
        return beats < 3 and not last.is_deactivated and time_s < last.time_s + SLOWEST_HEARTBEAT_S

    def may_time_out(self) -> bool:
        """It needs no ending if it is in doubt, or if the far LAN has had no heartbeat beyond its simulator's own."""
        last, shown_s = self.reports[-1], self.shown.time_s
        return self.is_in_doubt(shown_s) or (not last.is_deactivated and shown_s < last.time_s + 1)

    @property
    def is_near(self) -> bool:
        return math.hypot(*self.reports[-1].location[1:]) < NEAR_M

    @property
    def is_shown(self) -> bool:
        return self.shown is not None and not self.shown.is_deactivated


def _kind_of(pdu: bytes) -> str | None:
    if pdu[2] == 26:
        return BULK if pdu[20] else VOICE
    return {2: SHOT, 3: SHOT, 22: EVENT, UNKNOWN_TYPE: BULK}.get(pdu[2])


def _error_m(report: State, shown: State) -> float:
    seconds = pdus.seconds_between(report.stamp, shown.stamp)
    drawn = [at + speed * seconds for at, speed in zip(report.location, report.velocity, strict=True)]
    return math.dist(drawn, shown.location)


class Judge:
    def __init__(self, complain: Callable[[str], None], lag_s: float, jitter_s: float) -> None:
        """`lag_s` is the longest that news may take in calm, and `jitter_s` how late a heartbeat may be noticed."""
        self.counts: Counter[str] = Counter()
        self._complain, self._lag_s, self._jitter_s = complain, lag_s, jitter_s
        self._tracks: dict[Id, Track] = {}
        self._groups: dict[Id, tuple[float, int]] = {}  # when each aggregate was heard, and its count
        self._radios: dict[bytes, list[float]] = {}  # when each status report was last sent, and last heard
        events: OrderedDict[bytes, float] = OrderedDict()
        self._awaited = {SHOT: events, EVENT: events, BULK: OrderedDict(), VOICE: OrderedDict()}
        self._excuses: deque[tuple[float, float, tuple[str, ...]]] = deque(maxlen=64)
        self._calm_s, self._inherited_until_s = RECOVERY_S / 2, -math.inf
        self._lossy_s = deque[tuple[float, float]](maxlen=8)  # when the line lost packets: from, and until
        self._speech = SpeechJudge(complain, self.counts, self._most_lost_speech)

    @property
    def summary(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in sorted(self.counts.items()))

    def upset(self, now_s: float, seconds: float, may_lose: tuple[str, ...] = ()) -> None:
        """The picture is not judged for a while. Speech may be lost, and so may messages of some kinds."""
        self._calm_s = max(self._calm_s, now_s + seconds + RECOVERY_S)
        self._excuses.append((now_s - self._lag_s, now_s + seconds + RECOVERY_S / 2, (VOICE, *may_lose)))

    def outage(self, now_s: float, seconds: float) -> None:
        """Of every path. Messages may be lost once they have waited for about as long as the defaults allow."""
        self.upset(now_s, seconds + 1, (SHOT, BULK) * (seconds > 10) + (EVENT,) * (seconds > 55))

    def path_is_cut(self, now_s: float) -> None:
        """That may cost only the speech of a moment."""
        self._excuses.append((now_s - 1, now_s + FAILOVER_S, (VOICE,)))

    def line_loses(self, now_s: float, seconds: float) -> None:
        """A lost packet may take exact speech with it, as it would behind a relay."""
        self._lossy_s.append((now_s - 1, now_s + seconds + 1))

    def is_calm(self, now_s: float) -> bool:
        return now_s >= self._calm_s

    def forget_manners(self, now_s: float) -> None:
        """The hearing gateway has restarted, or has a new host, which cannot know all that the last one said.

        A new host speaks for a while for entities that ended in the gap, and then only falls silent about them.
        """
        self._groups, self._inherited_until_s = {}, now_s + RECOVERY_S
        for track in self._tracks.values():
            track.shown = None

    def forget_heartbeats(self, now_s: float) -> None:
        """The sending gateway has restarted, and must learn them again."""
        for track in self._tracks.values():
            track.watched_s = now_s

    def sent(self, now_s: float, pdu: bytes) -> None:
        if pdu[2] == 1:
            report = pdus.read_state(pdu, now_s * 1e9)
            self._tracks.setdefault(report.id, Track(now_s)).reports.append(report)
        elif is_speech(pdu):
            self._speech.sent(now_s, pdu)
        elif kind := _kind_of(pdu):
            self._awaited[kind][pdu] = now_s
        else:
            self._radios.setdefault(pdu[2:3] + pdu[12:18], [now_s, now_s])[0] = now_s

    def heard(self, now_s: float, pdu: bytes) -> None:
        if pdu[2] == 1:
            self._hear_state(pdus.read_state(pdu, now_s * 1e9))
        elif is_speech(pdu):
            self._speech.heard(now_s, pdu)
        elif kind := _kind_of(pdu):
            self._hear_message(kind, pdu)
        elif pdu[2] == 33 and int.from_bytes(pdu[12:14]) >= FIRST_AGGREGATE_SITE:
            group = read_aggregate(pdu)
            self._groups[group.id] = now_s, group.count
            self.counts["aggregates"] += 1
        elif times_s := self._radios.get(pdu[2:3] + pdu[12:18]):
            times_s[1] = now_s
        else:
            self._complain(f"a report of type {pdu[2]} comes from {pdu[12:18].hex()}, which is long gone")

    def audit(self, now_s: float) -> None:
        """Call every few seconds."""
        self._speech.audit(now_s)
        if not self.is_calm(now_s):
            return
        self.counts["audits"] += 1
        self._audit_picture(now_s)
        self._audit_headcount(now_s)
        self._audit_radios(now_s)
        for awaited in self._awaited.values() if now_s > self._calm_s + OVERDUE_S else ():
            while awaited and next(iter(awaited.values())) < now_s - OVERDUE_S:
                self._miss(*awaited.popitem(last=False))

    def require_both_kinds_of_speech(self) -> None:
        """Call at the end."""
        if not (self.counts["exact Signals"] and self.counts["recoded Signals"]):
            self._complain("speech was to cross both exactly and recoded, and did not")

    def _hear_message(self, kind: str, pdu: bytes) -> None:
        awaited = self._awaited[kind]
        if pdu not in awaited:
            self._complain(f"one of the {kind} is changed, repeated or out of order: {pdu[:40].hex()}")
            return
        while (first := awaited.popitem(last=False))[0] != pdu:
            self._miss(*first)
        self.counts[kind] += 1

    def _miss(self, pdu: bytes, sent_s: float) -> None:
        kind = _kind_of(pdu)
        self.counts[f"lost {kind}"] += 1
        # The force's own Signals come in bursts, behind its events, and may be too late. The nets' are held to more.
        if kind != VOICE and not self._is_excused(kind, sent_s, sent_s):
            self._complain(f"one of the {kind} of {sent_s:.0f} s is lost: {pdu[:40].hex()}")

    def _is_excused(self, kind: str, from_s: float, until_s: float) -> bool:
        return any(start <= until_s and from_s <= end and kind in kinds for start, end, kinds in self._excuses)

    def _most_lost_speech(self, from_s: float, until_s: float) -> float:
        if self._is_excused(VOICE, from_s, until_s):
            return 1
        return MOST_LOST_SPEECH * any(start <= until_s and from_s <= end for start, end in self._lossy_s)

    def _hear_state(self, state: State) -> None:
        self.counts["states"] += 1
        if (track := self._tracks.get(state.id)) is None:
            self._complain(f"{state.id} is shown, and is long gone or never was")
            return
        has_timed_out = state.is_deactivated and track.is_shown and track.may_time_out()
        before, track.shown, is_calm = track.shown, state, state.time_s >= self._calm_s
        if state.marking != track.reports[0].marking:
            self._complain(f"{state.id} has the marking {state.marking!r}")
        if before and not before.is_deactivated:
            if pdus.seconds_between(before.stamp, state.stamp) <= 0:
                self._complain(f"the stamps of {state.id} do not rise")
            if state.time_s - before.time_s > HEARTBEAT_S + self._jitter_s and not has_timed_out:
                self._complain(f"{state.id} was silent for {state.time_s - before.time_s:.1f} s")
        if state.is_deactivated:
            track.was_ended = is_calm and state.time_s >= track.gone_s()
            if is_calm and track.is_near and state.time_s < track.gone_s() - 2:
                self._complain(f"{state.id} is ended, and is alive")
        elif track.was_ended:
            self._complain(f"{state.id} is revived")
        elif is_calm and track.is_near and min(_error_m(each, state) for each in track.reports) > MOST_ERROR_M:
            self._complain(f"the state of {state.id} does not agree with its stamp")

    def _audit_picture(self, now_s: float) -> None:
        for entity, track in list(self._tracks.items()):
            if now_s > track.gone_s() + self._lag_s:
                if track.is_shown and not track.may_time_out() and track.shown.time_s > self._inherited_until_s:
                    self._complain(
                        f"{entity} ended at {track.gone_s():.0f} s, and was shown at {track.shown.time_s:.0f} s"
                    )
                track.shown = None if track.is_shown else track.shown
                if now_s > track.gone_s() + REMEMBER_S:
                    del self._tracks[entity]
            elif track.is_near and track.born_s + self._lag_s < now_s < track.gone_s() - 2:
                self._audit_entity(now_s, entity, track)

    def _audit_entity(self, now_s: float, entity: Id, track: Track) -> None:
        if not track.is_shown:
            self._complain(f"{entity} is alive, and is not shown")
            return
        if track.shown.time_s < min(now_s - HEARTBEAT_S - self._jitter_s, track.reports[-1].time_s):
            self._complain(f"{entity} goes on reporting, and was last shown at {track.shown.time_s:.0f} s")
            return
        on_their_way = sum(each.time_s > now_s - self._lag_s for each in track.reports)
        error_m = min(_error_m(each, track.shown) for each in list(track.reports)[-1 - on_their_way :])
        if error_m > MOST_ERROR_M:
            self._complain(f"{entity} is shown {error_m:.2f} m from where it is")

    def _audit_headcount(self, now_s: float) -> None:
        """Each entity is shown or is in an aggregate. A summary may rest for some seconds."""
        self._groups = {group: last for group, last in self._groups.items() if last[1]}
        if silent := [group for group, (heard_s, _) in self._groups.items() if now_s - heard_s > 10 + self._jitter_s]:
            self._complain(f"aggregate {silent[0]} has fallen silent without an ending")
            del self._groups[silent[0]]
        tracks, lag_s = self._tracks.values(), self._lag_s + 2
        counted = sum(track.is_shown for track in tracks) + sum(count for _, count in self._groups.values())
        least = sum(track.born_s + lag_s < now_s < track.gone_s() - 2 for track in tracks)
        most = sum(now_s < track.gone_s() + lag_s or track.is_in_doubt(now_s - lag_s) for track in tracks)
        if not least <= counted <= most:
            self._complain(f"{counted} entities are shown or counted, of {least} to {most}")

    def _audit_radios(self, now_s: float) -> None:
        for subject, (sent_s, heard_s) in list(self._radios.items()):
            if subject[0] != 33 and sent_s - heard_s > 2 * HEARTBEAT_S + self._lag_s and now_s - sent_s < HEARTBEAT_S:
                self._complain(f"the heartbeat {subject.hex()} goes on, and is not heard")
            if now_s - sent_s > REMEMBER_S:
                del self._radios[subject]
