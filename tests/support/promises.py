"""Checks the gateway's promises for one direction of a schedule, from what was seen outside the gateways.

That the WAN carries no clear text needs the real cipher, and is checked in tests/system.
"""

import math
from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate, Intake
from tests.support import pdus
from tests.support.loads import is_subsequence, payloads
from tests.support.schedules import COUPLED, CRUISER, DOOMED, PARKED, SPEED_MPS, VANISHING, WEAVER, Schedule, Side

STATE, SHOT, EVENT, STATUS, VOICE, BULK = "state", "shot", "event", "status", "voice", "bulk"
HEARTBEAT_S = 5


def kind_of(payload: bytes) -> str:
    if payload[0] == 0xFF:
        return BULK
    if payload[2] == 26:
        return BULK if payload[20] else VOICE
    return {1: STATE, 2: SHOT, 3: SHOT, 22: EVENT, 23: STATUS, 25: STATUS}.get(payload[2], BULK)


class Direction:
    def __init__(self, schedule: Schedule, source: Side, sink: Side) -> None:
        self.schedule, self.source, self.sink = schedule, source, sink
        self.sent = sorted(source.sent, key=lambda each: each[0])
        self.heard = sink.place.heard
        self.restarts_s = [from_s for side in (source, sink) for from_s, _ in side.downtimes_s]
        self.has_steps = bool(source.steps_s or sink.steps_s)

    def check(self) -> None:
        checks: list[Callable[[], None]] = [self.check_counts, self.check_line, self.check_losses]
        if self.source.is_exact:
            checks += [self.check_exact]
        else:
            checks += [self.check_messages, self.check_manners, self.check_endings, self.check_error]
        for check in checks:
            check()

    def of_kind(self, *kinds: str) -> tuple[list[bytes], list[bytes]]:
        sent, heard = ([each for _, each in load if kind_of(each) in kinds] for load in (self.sent, self.heard))
        return sent, heard

    def states_of(self, number: int) -> list[pdus.State]:
        return pdus.states(self.heard, (self.source.number, 1, number))

    def _reports_of(self, number: int) -> int:
        return len(pdus.states(self.sent, (self.source.number, 1, number)))

    def is_one_life(self, from_s: float, until_s: float) -> bool:
        return not any(from_s <= died_s <= until_s for died_s, _ in self.sink.downtimes_s)

    def check_exact(self) -> None:
        assert is_subsequence(payloads(self.heard), payloads(self.sent))

    def check_messages(self) -> None:
        """Promises 1 and 2: unchanged, at most once, and in order. A shot is never unfairly late."""
        for kinds in (BULK,), (VOICE,):
            sent, heard = self.of_kind(*kinds)
            assert is_subsequence(heard, sent), kinds
        for application in 1, 2:  # on a crowded line, only each simulator's events keep their order
            sent, heard = ([each for each in load if each[15] == application] for load in self.of_kind(SHOT, EVENT))
            assert is_subsequence(heard, sent)
        sent, heard = self.of_kind(STATUS)
        unkeyed = {each[:28] + b"\1" + each[29:] for each in sent if each[2] == 25}
        assert set(map(pdus.unstamped, heard)) <= set(map(pdus.unstamped, {*sent, *unkeyed}))
        sent_ns = {payload: time_ns for time_ns, payload in self.sent}
        for time_ns, payload in self.heard:
            if limit_s := {SHOT: self.schedule.shot_expiry_s, VOICE: 0.5}.get(kind_of(payload)):
                assert (time_ns - sent_ns[payload]) / SECOND < limit_s + self.schedule.delay_s + 1.5

    def check_losses(self) -> None:
        """Only a restart or a stated limit loses a message, and it is then counted."""
        kinds = (STATE, SHOT, EVENT, STATUS, VOICE, BULK) if self.source.is_exact else (SHOT, EVENT, VOICE, BULK)
        sent, heard = self.of_kind(*kinds)
        missing = Counter(sent) - Counter(heard)
        is_logged = self.source.place.said("shots that waited") or self.sink.place.said("dropped shots")
        for time_ns, payload in self.sent:
            if payload in missing and not (self.restarts_s and time_ns < self.schedule.last_words_s * SECOND - 1):
                assert not self.source.is_exact
                assert kind_of(payload) == VOICE or (kind_of(payload) == SHOT and is_logged)
        peers = [life.peers[0] for life in self.source.lives]
        fates = sum((Counter(peer.fates) for peer in peers), Counter())
        abandoned = sum(peer.waiting for peer in peers)
        assert len(heard) <= fates[Fate.DELIVERED] + fates[Fate.LOST] + fates[Fate.RESTART] + abandoned
        assert missing.total() <= fates.total() - fates[Fate.DELIVERED] + abandoned + self._lost_elsewhere()

    def _lost_elsewhere(self) -> int:
        """Before the sending gateway, or after it: refused, or in the hands of a process that died."""
        lost = self.source.place.node.unheard
        for life in self.sink.lives:
            lost += life.lans[0].waiting + sum(
                life.peers[0].refused.get(each, 0) for each in ("expired_shot", "expired_event", "late_voice")
            )
        voices_s = [time_ns / SECOND for time_ns, payload in self.sent if kind_of(payload) == VOICE]
        return lost + sum(any(0 <= died_s - time_s < 1 for died_s in self.restarts_s) for time_s in voices_s)

    def check_manners(self) -> None:
        """Promise 3: like a simulator that keeps to the standard."""
        assert {state.id for state in pdus.states(self.heard)} <= {(self.source.number, 1, n) for n in range(1, 7)}
        for number in range(1, 7):
            model, states = self.source.state(number, 0, math.inf), self.states_of(number)
            for state in states:
                payload = state.payload
                assert (payload[:4], payload[8:36], payload[128:144]) == (model[:4], model[8:36], model[128:144])
                assert [len(each) for each in pdus.split(payload)] == [len(each) for each in pdus.split(model)]
                if number == CRUISER and state.velocity[1] and not self.has_steps:
                    assert abs(state.location[1] / SPEED_MPS - pdus.seconds_between(0, state.stamp)) < 0.05
            for before, after in pairwise(states):
                if self.is_one_life(before.time_s, after.time_s) and not before.is_deactivated:
                    is_beaten = number in (PARKED, COUPLED)  # what moves must first earn its heartbeats
                    assert after.time_s - before.time_s <= HEARTBEAT_S + 0.01 or not is_beaten
                    assert pdus.seconds_between(before.stamp, after.stamp) > 0

    def check_endings(self) -> None:
        """Promise 3: the living are shown at the end, and the dead are deactivated and stay so."""
        for number in PARKED, CRUISER, WEAVER, COUPLED:
            states = self.states_of(number)
            assert self.schedule.end_s - states[-1].time_s <= HEARTBEAT_S + 0.01
            assert not any(state.is_deactivated for state in (states[-1:] if self.has_steps else states))
        for number in DOOMED, VANISHING:
            states = self.states_of(number)
            if states and self.is_one_life(states[-1].time_s, math.inf):
                was_never_spoken_for = number == VANISHING and (
                    self._reports_of(number) == 1 or self.source.downtimes_s or len(states) <= self._reports_of(number)
                )
                assert states[-1].is_deactivated or was_never_spoken_for, number
            if not self.has_steps:
                assert not any(before.is_deactivated and not after.is_deactivated for before, after in pairwise(states))

    def check_error(self) -> None:
        """Promise 4: at the end, the picture is no more wrong than its sender says, with a little for the path."""
        picture, end_s = self.source.lives[-1].peers[0].picture, self.schedule.end_s
        for number, speed_mps in (PARKED, 0), (CRUISER, SPEED_MPS):
            state = self.states_of(number)[-1]
            drawn = [
                at + speed * (end_s - state.time_s) for at, speed in zip(state.location, state.velocity, strict=True)
            ]
            truth = pdus.read_state(self.source.state(number, end_s - self.schedule.delay_s, math.inf)).location
            if not (speed_mps and self.has_steps):
                assert math.dist(drawn, truth) <= picture.worst_error_m + 0.02 + 0.2 * speed_mps

    def check_line(self) -> None:
        """Promise 5: a line of the configured rate never holds more than two datagrams, and one for each upset."""
        schedule, queued_bytes, last_ns = self.schedule, 0.0, 0
        most_bytes = (2 + len(self.source.downtimes_s) + len(self.source.steps_s)) * schedule.mtu
        for time_ns, datagram in self.source.wan:
            queued_bytes = max(0, queued_bytes - (time_ns - last_ns) / SECOND * schedule.rate_bps / 8)
            queued_bytes, last_ns = queued_bytes + len(datagram) + 28, time_ns
            assert len(datagram) + 28 <= schedule.mtu
            assert queued_bytes <= most_bytes

    def check_counts(self) -> None:
        """Promise 6: each PDU has one intake outcome, and each message one fate at each port."""
        for life in self.source.lives:
            (lan,), (peer,) = life.lans, life.peers
            assert lan.heard_pdus == sum(lan.intake.values())
            assert lan.offered == sum(lan.fates.values()) + lan.waiting
            assert peer.offered == sum(peer.fates.values()) + peer.waiting
            assert min(*peer.fates.values(), *peer.sent_bytes.values(), peer.waiting) >= 0
            assert sum(peer.sent_bytes.values()) == peer.link.sent_bytes
            if self.source.is_exact:
                assert peer.offered == lan.heard_datagrams
            else:  # a peer that restarts is told again of each heartbeat
                assert 0 <= peer.offered - lan.intake[Intake.MESSAGE] <= len(self.restarts_s)
            assert not peer.link.malformed
            assert not {"malformed", "mismatch"} & set(peer.refused)
        lans = [life.lans[0] for life in self.source.lives]
        assert sum(lan.heard_datagrams for lan in lans) + self.source.place.node.unheard == len(self.sent)
        if not self.source.downtimes_s:
            assert lans[0].heard_pdus == len(self.sent)  # a coupled pair counts as one
        assert sum(life.lans[0].sent_datagrams for life in self.sink.lives) == len(self.heard)
