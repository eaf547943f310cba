"""Traffic that loads a line, and measures of what came of it. Loads are (time_ns, payload) pairs in time order."""

import heapq
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from gateway.base.clock import SECOND, to_ns
from gateway.base.outcomes import Fate, Traffic
from tests.support import pdus
from tests.support.exercise import Place, TwoSites

Load = list[tuple[int, bytes]]

EXACT = {"fidelity": "exact"}
LINK_16 = {"encoding": 0x4001, "data_link": 100}
UNKNOWN_TYPE = 200


def noise(size: int, seed: object = 0) -> bytes:
    """Bytes that do not compress."""
    return random.Random(str(seed)).randbytes(size)


def unknown(number: int, size: int = 200, pdu_type: int = UNKNOWN_TYPE) -> bytes:
    return pdus.pdu(pdu_type, 0, noise(size - 12, number))


def chat(sender: pdus.Entity, number: int, size: int = 8) -> bytes:
    """An event that does not expire, and is like no other."""
    return pdus.comment(sender, noise(size, (sender, number)))


def every(interval_s: float, seconds: float, make: Callable[[int], bytes]) -> Load:
    return [(to_ns(number * interval_s), make(number)) for number in range(round(seconds / interval_s))]


def merged(*loads: Iterable[tuple[int, bytes]]) -> Load:
    return list(heapq.merge(*loads, key=lambda each: each[0]))


def weaver(number: int, time_s: float, **fields: Any) -> bytes:
    """A vehicle that drives east and weaves, so that every report is news."""
    turn = 0.5 + number % 7 / 10
    phase = turn * time_s + number
    location = pdus.EQUATOR_M, 10 * time_s, 30 * number + 5 * math.sin(phase)
    velocity, euler = (0, 10, 5 * turn * math.cos(phase)), [math.sin(phase * each) / 2 for each in (1, 2, 3)]
    return pdus.entity_state(number, time_s, location, velocity, euler=euler, **fields)


def crowd(
    numbers: Sequence[int], seconds: float, interval_s: float = 0.5, from_s: float = 0, **fields: Any
) -> Iterator[tuple[int, bytes]]:
    """Weavers, which report in ten groups. `from_s` is what their own clock reads at first."""
    for step in range(round(10 * seconds / interval_s)):
        time_s = step * interval_s / 10
        for number in numbers[step % 10 :: 10]:
            yield to_ns(time_s), weaver(number, from_s + time_s, **fields)


def speech(speaker: int, seconds: float, size: int = 160, interval_s: float = 0.04, take: int = 0) -> Load:
    """One transmission, between its two Transmitters. It needs a little over `8 * size / interval_s` bit/s."""

    def frame(number: int) -> bytes:
        signal = pdus.signal(speaker, noise(size, (speaker, take, number)), time_s=number * interval_s)
        return signal[:24] + round(size / interval_s).to_bytes(4) + signal[28:]  # the sample rate

    ends = (pdus.transmitter(speaker, keyed=keyed, stamp=2 * take) for keyed in (True, False))
    return [(0, next(ends)), *every(interval_s, seconds, frame), (to_ns(seconds), next(ends))]


def of_type(datagrams: Iterable[tuple[int, bytes]], *pdu_types: int) -> Load:
    return [(time_ns, payload) for time_ns, payload in datagrams if len(payload) > 2 and payload[2] in pdu_types]


def payloads(datagrams: Iterable[tuple[int, bytes]]) -> list[bytes]:
    return [payload for _, payload in datagrams]


def delays_s(sent: Load, heard: Load, from_s: float = 0) -> list[float]:
    """How long each datagram took, which is for ever if it did not arrive."""
    heard_ns = {payload: time_ns for time_ns, payload in reversed(heard)}
    return [(heard_ns.get(payload, math.inf) - time_ns) / SECOND - from_s for time_ns, payload in sent]


def is_subsequence(part: Iterable[bytes], whole: Iterable[bytes]) -> bool:
    rest = iter(whole)
    return all(each in rest for each in part)


def weaving_error_m(place: Place, numbers: Iterable[int], times_s: Sequence[float], delay_s: float = 0.05) -> float:
    """The mean distance between weavers that began at time 0 and where a simulator at this place draws them."""
    errors = []
    for number in numbers:
        states = pdus.states(place.heard, number)
        for time_s in times_s:
            last = [state for state in states if state.time_s <= time_s][-1]
            drawn = [
                at + speed * (time_s - last.time_s) for at, speed in zip(last.location, last.velocity, strict=True)
            ]
            errors.append(math.dist(drawn, pdus.read_state(weaver(number, time_s - delay_s)).location))
    return fmean(errors)


def first_seen_s(place: Place, after_s: float = 0) -> dict[int, float]:
    """When each entity number was first heard."""
    states = [state for state in pdus.states(place.heard) if state.time_s >= after_s]
    return {state.id[2]: state.time_s for state in reversed(states)}


def shares_over(exercise: TwoSites, seconds: float) -> dict[Traffic, float]:
    """Run for a while. Returns each class's share of what the near site sent, leaving headers and control aside."""
    before = exercise.near.peer().sent_bytes
    exercise.run(seconds)
    spent = {traffic: size - before[traffic] for traffic, size in exercise.near.peer().sent_bytes.items()}
    return {traffic: size / (sum(spent.values()) - spent[Traffic.CONTROL]) for traffic, size in spent.items()}


def fates(place: Place) -> dict[Fate, int]:
    """What became of the messages for the peer, having checked that each is accounted for."""
    peer = place.peer()
    assert peer.offered == sum(peer.fates.values()) + peer.waiting
    return {fate: count for fate, count in peer.fates.items() if count}
