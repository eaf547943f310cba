import random

import pytest

from gateway.base.varint import MalformedError
from gateway.replica.messages.run_coder import SLOTS, RunDecoder, RunEncoder
from gateway.wire import dis
from tests.support import pdus


def test_an_entity_that_is_known_costs_only_the_bytes_that_changed():
    encoder, tanks = RunEncoder(), [pdus.tank(number) for number in range(1, 101)]
    encoder.encode(b"".join(tanks))
    assert len(encoder.encode(tanks[7][:50] + b"\xff\xff" + tanks[7][52:])) == 3 + 144 // 8 + 2


def test_states_of_any_length_and_content_come_out_as_they_went_in():
    encoder, decoder, chance = RunEncoder(), RunDecoder(), random.Random(1)
    for _ in range(200):
        tanks = [pdus.tank(chance.randrange(1, 5), records=[pdus.joint(1)] * chance.randrange(56)) for _ in range(30)]
        kept = [chance.randrange(18, len(each) + 1) for each in tanks]
        run = [each[:at] + chance.randbytes(len(each) - at) for each, at in zip(tanks, kept, strict=True)]
        assert decoder.decode(encoder.encode(b"".join(run))) == (b"".join(run), tuple(map(len, run)))


def test_more_entities_than_there_are_slots_still_cross_exactly():
    encoder, decoder, tank = RunEncoder(), RunDecoder(), pdus.tank(1)
    for first in 2 * list(range(0, SLOTS + 20_000, 128)):
        run = b"".join(tank[: dis.ID_AT] + (first + each).to_bytes(6) + tank[dis.ID_AT + 6 :] for each in range(128))
        assert decoder.decode(encoder.encode(run))[0] == run


def test_a_record_that_is_cut_short_or_holds_anything_else_is_malformed():
    record = RunEncoder().encode(pdus.tank(1, records=[pdus.joint(1)] * 9))
    repeat, decoder = record[:2] + bytes([18]) + bytes(32 + 32), RunDecoder()
    assert decoder.decode(record + repeat)[1] == (288, 288)
    for bad in (
        *(record[:size] for size in range(len(record))),
        bytes(3),
        b"\0\1\x09" + bytes(18),
        record + 128 * repeat,
    ):
        with pytest.raises(MalformedError):
            decoder.decode(bad)
