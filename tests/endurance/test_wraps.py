"""What a day is too short or too quiet to wrap is started near its end, or has its lap made short."""

import random

import pytest

from gateway.base.clock import SECOND
from gateway.link.contract import TICK_NS
from gateway.link.layout import FAR_SPAN, GENERATION_MASK, TICK_SPAN
from gateway.link.streams import NEAR_BYTES
from gateway.replica.coding.codec import GENERATIONS
from gateway.replica.messages import playout, voice, voice_frames
from gateway.world import table
from tests.link.bench import pair
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import of_type, payloads, speech


def connection(place):
    return place.node.site._endpoint._transmitters[0].connection


def assert_crosses(exercise, number: int) -> None:
    sent = pdus.tank(1, exercise.now_ns / SECOND, aside_m=5 * number), pdus.fire(1, number=number)
    exercise.near.play((0, pdu) for pdu in sent)
    exercise.run(seconds=1)
    assert exercise.far.payloads().count(sent[1]) == 1
    assert pdus.states(exercise.far.heard)[-1].location == pytest.approx(pdus.read_state(sent[0]).location, abs=0.05)


def test_long_stream_offsets_wrap_unnoticed():
    bench, data = pair(100e6, 0.02, line={"loss": 0.01}).connect(), random.Random(1).randbytes(5 * NEAR_BYTES)
    near, far = (end.endpoint._transmitters[0].connection.exchange for end in (bench.near, bench.far))
    outflow, start = near.outflows[1], FAR_SPAN - 3 * NEAR_BYTES
    outflow.sent = outflow.written = far.inflows[1].delivered = start
    outflow.acknowledge(0, start)
    bench.near.link.write(1, data)
    bench.run_until(lambda: outflow.acknowledged == outflow.written, within_s=10)
    assert bench.far.port.streams[1] == data


def test_the_links_generations_wrap_unnoticed():
    exercise = two_sites()
    for number in range(1, GENERATION_MASK + 3):
        exercise.near.replicator.link.reset(exercise.near.node.clock.local_ns(exercise.simulation.now_ns), "a test")
        exercise.run(seconds=1)
        assert_crosses(exercise, number)
    assert connection(exercise.far)._generation > GENERATION_MASK


def test_the_state_coders_generations_wrap_unnoticed():
    exercise = two_sites()
    for number in range(1, GENERATIONS + 2):
        assert_crosses(exercise, number)
        encoder = exercise.near.replicator._outbound.state_sender._encoder
        encoder.repair(encoder._last_number)
        assert encoder._generation == number % GENERATIONS
    assert not exercise.far.peer().refused


@pytest.mark.parametrize("laps", [0.6, 1.0, 2**32 / TICK_SPAN, 400])
def test_a_silence_may_hide_any_number_of_laps_of_ticks(laps):
    exercise = two_sites()
    assert_crosses(exercise, 1)
    for place in exercise.near, exercise.far:
        place.step_clock(laps * TICK_SPAN * TICK_NS / SECOND)
    exercise.run(seconds=8)
    assert_crosses(exercise, 2)


def test_port_numbers_are_used_again_once_all_have_been():
    world = two_sites().near.node.site._world
    numbers = set()
    for _ in range(table.MAX_PORTS + 9):
        numbers.add(origin := world.open_port(0))
        world.close_port(0, origin)
    assert max(numbers) == table.MAX_PORTS - 1


def test_a_radio_that_never_pauses_outlasts_a_lap_of_other_transmissions(monkeypatch):
    for module, name, value in (voice, "REANNOUNCE_AFTER", 4), (playout, "MAX_TALKS", 6), (voice_frames, "TALK_IDS", 8):
        monkeypatch.setattr(module, name, value)
    exercise, broadcast = two_sites(), speech(1, seconds=7, interval_s=0.2)
    exercise.near.play(broadcast)
    for take in range(10):
        exercise.near.play(speech(2, seconds=0.04, take=take), after_s=0.1 + 0.6 * take)
    exercise.run(seconds=8)
    assert [pdu for pdu in payloads(of_type(exercise.far.heard, 26)) if pdu[17] == 1] == payloads(
        of_type(broadcast, 26)
    )
