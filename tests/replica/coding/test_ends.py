"""The two ends stay in step, whatever becomes of frames and their acknowledgements."""

import random
from collections import Counter

import pytest

from gateway.base.varint import MalformedError
from gateway.replica.coding import codec as coding
from gateway.replica.coding.codec import MAX_VOIDS, REVERSIBLE_FRAMES, Decoder, DecodeResult, Header, unpack_header
from tests.replica.coding.bench import STANDARD, Ends, assert_same_integers, motion
from tests.replica.coding.second_decoder import Receiver


def send(ends: Ends, dice: random.Random) -> int:
    """A frame with news of two of six vehicles."""
    ends.tick += 500
    motions = {slot: motion(dice, 2, 10) for slot in dice.sample(range(6), 2)}
    for row in motions.values():
        row["location"] = 6.4e6, dice.uniform(0, 50), 0
    return ends.send(motions)


def header_of(ends: Ends, number: int) -> Header:
    return unpack_header(ends.sent[number][1], number)[0]


def carry(ends: Ends, dice: random.Random) -> DecodeResult:
    number = send(ends, dice)
    verdict = ends.deliver(number)
    ends.encoder.settle(number, verdict is DecodeResult.DECODED)
    return verdict


@pytest.mark.parametrize("seed", range(6))
def test_no_frame_is_spoilt_by_loss_reordering_lost_acknowledgements_or_refusals(seed):
    dice, ends, verdicts, second = random.Random(seed), Ends(), Counter(), Receiver()
    travelling, unsettled, accepted = [], [], set()
    for _ in range(500):
        chance = dice.random()
        if chance < 0.34:
            unsettled.append(send(ends, dice))
            travelling += unsettled[-1:] * (dice.random() > 0.15)
        elif chance < 0.67 and travelling:
            number = travelling.pop(dice.randrange(min(4, len(travelling))))
            verdicts[verdict := ends.deliver(number)] += 1
            if frame := second.take(number, *ends.sent[number][:2]) if seed == 0 else None:
                assert_same_integers(ends.sent[number][2], frame.states)
            if verdict is DecodeResult.DECODED and dice.random() > 0.1:  # or else another frame had its packet refused
                accepted.add(number)
        elif len(unsettled) > 3:
            number = unsettled.pop(dice.randrange(3))
            ends.encoder.settle(number, number in accepted and dice.random() > 0.15)
        if dice.random() < 0.004:
            ends.encoder.repair(ends.number)
    assert verdicts[DecodeResult.DECODED] > 80
    assert not verdicts[DecodeResult.MISMATCH]


def test_a_void_is_named_until_the_peer_is_known_to_have_heard_of_it():
    dice, ends = random.Random(1), Ends()
    for _ in range(3):
        ends.encoder.settle(send(ends, dice), False)
    assert carry(ends, dice) is DecodeResult.DECODED
    assert header_of(ends, 4).voids == [(1, 3)]
    assert carry(ends, dice) is DecodeResult.DECODED
    assert header_of(ends, 5).voids == []


def test_too_many_voids_begin_a_new_generation():
    dice, ends = random.Random(1), Ends()
    numbers = [send(ends, dice) for _ in range(2 * MAX_VOIDS + 2)]
    for number in numbers:
        ends.encoder.settle(number, number % 2 == 0 and ends.deliver(number) is DecodeResult.DECODED)
    assert carry(ends, dice) is DecodeResult.DECODED
    assert header_of(ends, ends.number).generation == 1
    assert ends.deliver(numbers[0]) is DecodeResult.LATE


@pytest.mark.parametrize(("commits", "verdict"), [(REVERSIBLE_FRAMES, DecodeResult.DECODED), (134, DecodeResult.LATE)])
def test_an_overtaken_frame_decodes_while_the_commits_since_can_be_undone(commits, verdict):
    dice, ends = random.Random(1), Ends()
    earlier, slow = [send(ends, dice) for _ in range(commits)], send(ends, dice)
    for number in earlier:
        ends.encoder.settle(number, ends.deliver(number) is DecodeResult.DECODED)
    assert carry(ends, dice) is DecodeResult.DECODED
    assert ends.deliver(slow) is verdict
    assert carry(ends, dice) is DecodeResult.DECODED


def test_a_heavy_flow_keeps_its_commits_reversible_once_a_frame_has_been_overtaken(monkeypatch):
    monkeypatch.setattr(coding, "MOST_LEARNED_A_SECOND", 0)
    dice, ends = random.Random(1), Ends()
    for verdict in (DecodeResult.LATE, DecodeResult.DECODED):
        earlier, slow = send(ends, dice), send(ends, dice)
        ends.encoder.settle(earlier, ends.deliver(earlier) is DecodeResult.DECODED)
        assert carry(ends, dice) is DecodeResult.DECODED
        assert ends.deliver(slow) is verdict
        ends.encoder.settle(slow, verdict is DecodeResult.DECODED)
        assert carry(ends, dice) is DecodeResult.DECODED


def test_repeated_requests_for_one_repair_cost_one_generation():
    dice, ends = random.Random(1), Ends()
    for _ in range(3):
        carry(ends, dice)
    ends.decoder.codec.baselines["location"][:6] += 1
    while carry(ends, dice) is not DecodeResult.MISMATCH:
        assert ends.number < 10
    spoilt = ends.number
    for _ in range(3):
        ends.encoder.repair(spoilt)
        assert carry(ends, dice) is DecodeResult.DECODED
    assert header_of(ends, ends.number).generation == 1


def test_a_peer_that_never_moves_its_horizon_is_refused_before_memory_runs_out(monkeypatch):
    monkeypatch.setattr(coding, "MAX_PENDING_BYTES", 20_000)
    dice, ends = random.Random(1), Ends()
    assert [ends.deliver(send(ends, dice)) for _ in range(20)][-10:] == [DecodeResult.MISMATCH] * 10
    ends.encoder.repair(ends.number)
    assert carry(ends, dice) is DecodeResult.DECODED


@pytest.mark.parametrize("most_bytes", range(0, 160, 13))
def test_a_frame_holds_as_many_updates_as_fit(most_bytes):
    dice, ends = random.Random(1), Ends()
    number = ends.send({slot: motion(dice, 4, 10, 1, 1) for slot in range(20)}, most_bytes=most_bytes)
    payload = ends.sent[number][1]
    assert most_bytes - 70 < len(payload) <= most_bytes
    assert ends.deliver(number) is DecodeResult.DECODED if payload else ends.encoder.is_idle


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\x11\x13\x00\x01\x00",
        b"\x11\x13\x94\x03\x00\x00\x00",
        b"\x11\x13\x00\x81\x08\x00\x00",
        Header(0, STANDARD, 50, [(-1, 3)]).pack(100) + bytes(3),
        Header(0, STANDARD, 99, [(each, each) for each in range(1, 2 * MAX_VOIDS + 2, 2)]).pack(100) + bytes(3),
    ],
    ids=["empty", "half a checksum", "negative horizon", "too many updates", "negative void", "too many voids"],
)
def test_a_frame_that_breaks_a_limit_is_malformed(payload):
    with pytest.raises(MalformedError):
        Decoder().decode(100, 0, payload)
