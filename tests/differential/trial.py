"""Sends random simulators through two gateways and through a perfect relay, and says where the receivers disagree."""

import math
from bisect import bisect_right
from collections import defaultdict

from gateway.base.clock import to_ns
from tests.differential.receiver import Receiver
from tests.differential.simulators import FRAME_S, Simulator
from tests.support.exercise import two_sites

SIMULATORS, SECONDS, DELAY_S = 50, 100, 0.05
LATE_S = 0.04  # by which the gateways may trail the relay
DOUBT_S = 7.8  # for which a silence is bridged while the heartbeat is unknown
HEARTBEAT_S = 5.1  # by which the last that is heard of an entity may differ


def disagreements(seed):
    simulators = [Simulator(number, seed * 1000 + number).run(SECONDS) for number in range(1, SIMULATORS + 1)]
    exercise = two_sites(rate="10Mbit", seed=seed)
    sent = sorted((each for simulator in simulators for each in simulator.sent), key=lambda each: each[0])
    exercise.near.play((to_ns(time_s), pdu) for time_s, pdu in sent)
    exercise.run(SECONDS + 1)
    heard = defaultdict(list)
    for time_ns, pdu in exercise.far.heard:
        heard[int.from_bytes(pdu[20:22] if pdu[2] in (13, 14) else pdu[14:16])].append((time_ns / 1e9 - DELAY_S, pdu))
    found = []
    for simulator in simulators:
        relayed, ours = Receiver(simulator.sent, simulator), Receiver(heard[simulator.number], simulator)
        for check in _messages, _picture, _reports, _status:
            if flaw := next(check(simulator, relayed, ours), None):
                found.append(f"seed {seed}, simulator {simulator.number}: {flaw}")
    return found


def _messages(_, relayed, ours):
    if relayed.events != ours.events:
        yield "the events differ"
    if relayed.looks() != ours.looks():
        yield f"the looks are {ours.looks()}, not {relayed.looks()}"


def _picture(simulator, relayed, ours):
    for entity, speed in (simulator.vehicle, simulator.top_speed), (simulator.missile, 600):
        for time_s in (step / 2 + 0.013 for step in range(2 * SECONDS)):
            drawn = ours.draw(entity, time_s)
            wanted = [relayed.draw(entity, time_s + lag_s) for lag_s in (0.002, -0.01, -LATE_S)]
            if drawn is None and all(wanted) and _stays(relayed, entity, time_s):
                yield f"{entity} is hidden at {time_s:.1f} s"
            elif drawn and not any(wanted) and not _was_shown(simulator, relayed, entity, time_s):
                yield f"{entity} is a ghost at {time_s:.1f} s"
            elif drawn and all(wanted):
                metres = min(abs(drawn[0] - place) for place, _ in wanted)
                radians = min(abs(math.remainder(drawn[1] - turret, math.tau)) for _, turret in wanted)
                if _is_current(relayed, entity, time_s) and (
                    metres > 0.3 + speed * simulator.overstatement * LATE_S or radians > 0.03
                ):
                    yield f"{entity} is {metres:.1f} m and {radians:.2f} rad out at {time_s:.1f} s"


def _stays(relayed, entity, time_s):
    return all(relayed.draw(entity, time_s + ahead / 10 * HEARTBEAT_S) for ahead in range(11))


def _was_shown(simulator, relayed, entity, time_s):
    """Only a timeout may come later than the relay's, and by one of the simulator's heartbeats at most."""
    heard_s, state = ([(-1e9, None)] + [each for each in relayed.states[entity] if each[0] < time_s])[-1]
    slack_s = max(DOUBT_S, simulator.still_beat_s + 0.3)
    return state and not state.is_deactivated and time_s - heard_s < simulator.timeout_s(state) + slack_s


def _is_current(relayed, entity, time_s):
    """Rounding in a rate adds up in an entity that has long been silent, at both receivers."""
    return any(time_s - 21 < heard_s <= time_s for heard_s, _ in relayed.states[entity])


def _reports(simulator, _, ours):
    """While its simulator runs, every report of a vehicle is where it truly is, unless it is not reckoned at all."""
    times_s = [time_s for time_s, _ in simulator.truth]
    for time_s, state in ours.states[simulator.vehicle]:
        after = bisect_right(times_s, time_s)
        if state.algorithm > 1 and 0 < after < len(times_s) and times_s[after] - times_s[after - 1] < 1.5 * FRAME_S:
            (before_s, before), (_, following) = simulator.truth[after - 1 : after + 1]
            metres = abs(ours.place_of(state) - before - (following - before) * (time_s - before_s) / FRAME_S)
            if metres > 4 + simulator.top_speed * max(1, simulator.pace) * LATE_S and not state.is_deactivated:
                yield f"a report at {time_s:.1f} s is {metres:.0f} m from the truth"


def _status(simulator, relayed, ours):
    for pdu_type in relayed.status:
        for time_s in (step / 2 + 0.013 for step in range(2 * SECONDS)):
            heard_s, word = ours.last_word(pdu_type, time_s)
            wanted = [relayed.last_word(pdu_type, time_s + lag_s) for lag_s in (0.002, -LATE_S)]
            if word not in [each for _, each in wanted]:
                yield f"the last word of PDU type {pdu_type} is wrong at {time_s:.1f} s"
            elif not wanted[1][0] - simulator.status_beat_s - 2.5 < heard_s < wanted[0][0] + 4.5:
                yield f"PDU type {pdu_type} was last heard at {heard_s:.1f} s, not {wanted[0][0]:.1f} s"
