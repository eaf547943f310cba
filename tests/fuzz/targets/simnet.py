"""SIMNET datagrams, among DIS ones that they can name, through a pair of sites or through `dump` and `translate`."""

from functools import cache

from gateway.base.batch import Batch
from gateway.wire import spans
from gateway.wire.formats import WireFormat
from gateway.wire.simnet import association, ethernet
from tests.fuzz import forms, offline, pairs, samples
from tests.fuzz.steps import pack, step
from tests.support import pdus
from tests.support import simnet_frames as frames
from tests.support.watching import VIEWER

FAR, IS_DIS = 1, 2
PAIRS = (None, pairs.SIMNETS, pairs.UNLIKE_SIMNETS, None)


@cache
def seeds():
    ours = step(frames.datagram(frames.appearance()), wait_s=0.3)
    theirs = step(pdus.tank(VIEWER), FAR | IS_DIS), step(frames.datagram(frames.appearance(VIEWER), VIEWER[:2]), FAR)
    answers = [[step(each.data, FAR | IS_DIS) for each in samples.DIS[number]] for number in (2, 7)]
    stories = samples.SIMNET + [samples.SIMNET[number] + answer for number in (2, 3) for answer in answers]
    return [pack(k + 4 * n, [theirs[(n + k) % 2], ours, *story]) for n, story in enumerate(stories) for k in range(3)]


def mended(datagram):
    return datagram._replace(data=(forms.mended_dis if datagram.way & IS_DIS else forms.mended_simnet)(datagram.data))


def check(setup, steps):
    choice, index = divmod(setup, len(PAIRS))
    if PAIRS[index] is not None:
        _cross(PAIRS[index], steps)
        return
    for each in steps:
        _assert_splitters_agree(each.data)
    packets = offline.timed(steps, lambda each: WireFormat.DIS if each.way & IS_DIS else WireFormat.SIMNET)
    offline.dump(packets)
    offline.translate(packets, choice)


def _assert_splitters_agree(datagram):
    batch, (apdus, rest) = Batch.of([datagram]), association.split(datagram)
    found = [(spans.bytes_of(batch, each), each["whole"]) for each in spans.split_simnet(batch)]
    assert [association.decode(data) for data, is_whole in found if is_whole] == apdus
    assert b"".join(data for data, is_whole in found if not is_whole) == rest or rest[0] == 0x24
    ethernet.unwrap(datagram)


def _cross(pair, steps):
    exercise = pairs.start(pair)
    places, least_outcomes = (exercise.near, exercise.far), [0, 0]
    for each in steps:
        places[each.way & FAR].node.hear(each.data, 0, 0 if each.way & IS_DIS else 1)
        least_outcomes[each.way & FAR] += 0 if each.way & IS_DIS else len(association.split(each.data)[0])
        if each.wait_s:
            exercise.run(each.wait_s)
    pairs.assert_carries_on(exercise, steps)
    said = b"".join(each.data for each in steps if each.way & IS_DIS)
    for place, least in zip(places, least_outcomes, strict=True):
        assert sum(place.snapshot().lans[1].translations.values()) >= least, "an APDU has no outcome"
        pairs.assert_well_formed(
            place, lambda payload: payload[forms.AFTER_TYPES :] in said or (said and payload[2] != 1)
        )
