"""DIS datagrams, through a pair of sites, or through `dump` and `translate`.

A step's way chooses the site, and the LAN there, on which it is heard.
"""

from functools import cache

from gateway.base.outcomes import Intake
from gateway.translation.simnet import annex
from gateway.wire.formats import WireFormat
from tests.fuzz import forms, offline, pairs, samples
from tests.fuzz.steps import pack, step
from tests.support import pdus
from tests.support.watching import VIEWER

FAR = 1
PAIRS = (None, pairs.PLAIN, pairs.EXACT, pairs.FILTERED, pairs.DIALECTS, pairs.EXACT_TO_DIALECTS, pairs.FILTERING_HUB)
EVENTS = {*range(2, 23), *range(51, 67), 68, 69}


@cache
def seeds():
    cast = [step(pdus.tank(VIEWER), FAR), step(pdus.tank(1), wait_s=0.3)]
    return [pack(setup + 7 * n, cast + story) for n, story in enumerate(samples.DIS) for setup in range(7)]


def mended(datagram):
    return datagram._replace(data=forms.mended_dis(datagram.data))


def check(setup, steps):
    choice, index = divmod(setup, len(PAIRS))
    if PAIRS[index] is None:
        packets = offline.timed(steps, lambda each: WireFormat.DIS)
        offline.dump(packets)
        offline.translate(packets, choice)
    else:
        _cross(PAIRS[index], steps)


def _cross(pair, steps):
    exercise, messages = pairs.start(pair), []
    for each in steps:
        place = exercise.far if each.way & FAR else exercise.near
        lans = [index for index, lan in enumerate(place.node.config.lans) if lan.protocol == "dis"]
        lan = lans[each.way // 2 % len(lans)]
        before = place.snapshot().lans[lan]
        place.node.hear(each.data, 0, lan)
        after = place.snapshot().lans[lan]
        outcomes = {outcome for outcome in Intake if after.intake[outcome] > before.intake[outcome]}
        assert outcomes or after.translations != before.translations, "a datagram has no outcome"
        if place is exercise.near and (outcomes == {Intake.MESSAGE} or pair is pairs.EXACT):
            messages.append(each.data)
        if each.wait_s:
            exercise.run(each.wait_s)
    pairs.assert_carries_on(exercise, steps)
    # What both sites say is taken for a loop, and what ends like an annex for one.
    far_said = b"".join(each.data for each in steps if each.way & FAR)
    messages = [each for each in messages if annex.TAG not in each and not _shares_a_header(each, far_said)]
    if pair in (pairs.PLAIN, pairs.EXACT):
        exercise.settle(within_s=10)
        exercise.run(seconds=0.2)
        if pairs.lost_nothing(exercise.near) and not exercise.far.peer().refused:
            _assert_crossed(messages, exercise.far.payloads(), pair is pairs.EXACT)
    said = b"".join(each.data for each in steps)
    for place in (exercise.near, exercise.far) if pair is not pairs.DIALECTS else (exercise.far,):
        pairs.assert_well_formed(
            place, lambda payload: payload[forms.AFTER_TYPES :] in said or payload[:3] != b"\7\1\1"
        )


def _shares_a_header(datagram, others):
    return any(datagram[at : at + 12] in others for at in range(len(datagram) - 11))


def _assert_crossed(messages, heard, is_exact):
    """Byte for byte, but for the padding between PDUs. Those that must keep their order do so, and come once."""
    for message in set(messages):
        rest = bytearray(message)
        for piece in filter(None, set(heard)):
            at = -1
            while (at := message.find(piece, at + 1)) >= 0:
                rest[at : at + len(piece)] = bytes(len(piece))
        assert not any(rest), f"this did not cross: {message.hex()}"
    ordered = messages if is_exact else [each for each in messages if _is_lone_event(each)]
    ordered = [each for each in ordered if is_exact or not any(each in other != each for other in messages)]
    remaining = iter(heard)
    assert all(each in remaining for each in ordered), "events are missing or out of order"
    assert not is_exact or [each for each in heard if each in ordered] == ordered, "a datagram came twice"


def _is_lone_event(datagram):
    return len(datagram) >= 12 and datagram[2] in EVENTS and int.from_bytes(datagram[8:10]) == len(datagram)
