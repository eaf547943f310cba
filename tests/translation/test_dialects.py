import struct
from dataclasses import replace

import pytest
from pydantic import ValidationError

from gateway.config.model import Lan
from gateway.translation.dis.rewriter import Expander
from gateway.translation.registry import DIALECTS
from gateway.wire import dis
from tests.support import pdus
from tests.support.exercise import two_sites


def test_an_unknown_protocol_is_an_error():
    with pytest.raises(ValidationError, match='Write "dis" or "simnet"'):
        Lan(interface="lo", protocol="hla")


def test_a_dialect_needs_only_its_line_in_the_registry(monkeypatch):
    monkeypatch.setitem(DIALECTS, "ours", replace(DIALECTS["dis"], name="ours", is_dis=False))
    exercise = two_sites(near_lan=[{"protocol": "ours"}])
    exercise.near.send(pdus.fire(1, 2))
    exercise.run(seconds=1)
    assert [payload for _, payload in exercise.far.heard] == [pdus.fire(1, 2)]


def part(attached_to, kind, value):
    return struct.pack(">BBHIf4x", 0, 0, attached_to, kind, value)


@pytest.mark.parametrize(
    ("known", "updated"),
    [([part(0, 4107, 1)], [part(1, 4107, 2)]), ([part(0, 4107, 1)] * 2, [part(0, 4107, 2), part(0, 4107, 3)])],
    ids=["a turret that changes its parent", "two parts of one kind"],
)
def test_translate_lays_an_updates_parts_over_the_states_as_a_gateway_does(known, updated):
    state, expander = pdus.tank(1, records=known), Expander()
    update = bytearray(state[: dis.UPDATE_MOTION_AT] + state[dis.VELOCITY_AT : dis.ALGORITHM_AT] + b"".join(updated))
    update[dis.TYPE_AT], update[dis.LENGTH_AT + 1] = dis.UPDATE_TYPE, len(update)
    expander.take(state)
    assert expander.take(bytes(update)) == pdus.tank(1, records=updated)
