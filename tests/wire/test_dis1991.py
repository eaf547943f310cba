import pytest

from gateway.wire import dis1991
from gateway.wire.records import Malformed
from tests.support.draft_pdus import EVENT, EVERY_KIND, A, B

EXPECTED = {
    1: {"entity": A, "timestamp": 1000, "acceleration": (2, 0, 0), "appearance": 5, "marking": "C66"},
    2: {"target": B, "event": EVENT, "warhead": 1000, "rate": 2, "velocity": (7, 8, 9), "range": 900},
    3: {"attacker": A, "impact": (1, 2, 3), "result": 1},
    4: {"target": B, "timestamp": 1000, "event": EVENT, "mass": 60_000, "impact": (4, 5, 6)},
    5: {"entity": A, "event": EVENT},
    6: {"service": 1, "supplies": [{"type": (7, 0, 0, 1, 2, 0, 0), "quantity": 50}]},
    7: {"receiver": A, "supplier": B},
    8: {"supplies": [{"type": (7, 0, 0, 1, 2, 0, 0), "quantity": 50}]},
    9: {"receiver": A, "supplier": B},
    10: {"repair": 1530},
    11: {"result": 3},
    12: {"requester": A, "linear": (1, 2, 3), "rotational": (4, 5, 6), "duration": 180},
    13: {"responder": B, "result": 2, "remaining": 90},
}


@pytest.mark.parametrize("kind", range(1, 14))
def test_a_pdu_decodes_as_its_figure_lays_it_out_and_encodes_to_the_same_bytes(kind):
    fields = dis1991.decode(EVERY_KIND[kind])
    assert fields.items() >= EXPECTED[kind].items()
    assert dis1991.encode(fields) == EVERY_KIND[kind]


@pytest.mark.parametrize("kind", range(1, 14))
def test_a_pdu_of_any_other_size_is_refused(kind):
    for wrong in (EVERY_KIND[kind][:-1], EVERY_KIND[kind] + bytes(4)):
        with pytest.raises(Malformed):
            dis1991.decode(wrong)
