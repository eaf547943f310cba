import numpy as np
import pytest

from gateway.wire import dis
from tests.support import pdus


def test_the_layouts_read_what_an_independent_writer_wrote():
    payload = pdus.entity_state((1, 2, 3), 0, (4, 5, 6), (7, 8, 9), spin=(1, 2, 3), marking=b"A11", capabilities=5)
    (state,) = np.frombuffer(payload, dis.ENTITY_STATE)
    read = [state[name].tolist() for name in ("id", "location", "velocity", "spin", "capabilities")]
    assert (read, state["marking"]) == ([[1, 2, 3], [4, 5, 6], [7, 8, 9], [1, 2, 3], 5], b"A11")
    (update,) = np.frombuffer(pdus.state_update(1, 0, (4, 5, 6), appearance=9), dis.UPDATE)
    assert (update["location"].tolist(), update["appearance"]) == ([4, 5, 6], 9)


@pytest.mark.parametrize("padded", [True, False])
def test_a_bundle_splits_and_a_tail_that_does_not_frame_comes_last(padded):
    parts = [pdus.start(), pdus.tank(1), pdus.receiver(1), b"\x07 tail"]
    assert dis.split(pdus.bundle(*parts, padded=padded)) == parts


def test_coupled_pdus_are_restamped_together():
    def coupled(stamp):
        return pdus.bundle(pdus.iff(1, status=pdus.COUPLED, stamp=stamp), pdus.attribute(1, stamp=stamp))

    assert dis.restamped(coupled(5), 0xFFFFFFFF) == coupled(0xFFFFFFFF)


def test_an_entity_state_is_one_only_if_its_lengths_agree():
    whole = pdus.tank(1, records=[pdus.joint(1)])
    candidates = whole, whole[:-1], whole[:19] + b"\x02" + whole[20:], pdus.comment(1, bytes(200))
    assert list(map(dis.is_entity_state, candidates)) == [True, False, False, False]
