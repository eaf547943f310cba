import pytest

from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import chat, crowd, fates, of_type, payloads, speech, unknown

FIDELITIES = pytest.mark.parametrize("fidelity", ["exact", "standard"])


def stop_near(exercise) -> float:
    """Returns how many seconds it took."""
    began_ns = exercise.now_ns
    exercise.near.close()
    exercise.run_until(lambda: exercise.near.node.site is None, within_s=10)
    taken_s = (exercise.now_ns - began_ns) / SECOND
    exercise.run(seconds=0.5)
    return taken_s


@FIDELITIES
def test_what_is_queued_is_flushed_through_loss_before_the_goodbye(fidelity):
    exercise = two_sites(rate="56kbit", loss="10%", peer={"fidelity": fidelity})
    sent = [chat(1, number, 200) for number in range(20)] + [unknown(number) for number in range(20)]
    exercise.near.play((0, payload) for payload in sent)
    stop_near(exercise)
    assert sorted(exercise.far.payloads()) == sorted(sent)
    assert not exercise.far.peer().link.up
    assert not exercise.near.said("stopping with")


@FIDELITIES
def test_a_flush_that_cannot_finish_is_cut_short_and_says_what_is_left(fidelity):
    exercise = two_sites(rate="56kbit", peer={"fidelity": fidelity})
    sent = [chat(1, number, 1000) for number in range(100)]
    exercise.near.play((0, payload) for payload in sent)
    assert 5 <= stop_near(exercise) < 6
    assert exercise.far.payloads() == sent[: len(exercise.far.heard)]
    (note,) = exercise.near.said("stopping with")
    assert 100 - len(exercise.far.heard) <= int(note.split()[4]) < 80


def test_closing_does_not_wait_for_a_peer_that_is_gone():
    exercise = two_sites()
    exercise.far.kill()
    exercise.run(seconds=20)
    exercise.near.send(chat(1, 1))
    assert stop_near(exercise) < 1
    assert exercise.near.said("stopping with 1 message")


def test_closing_does_not_wait_for_entity_state():
    exercise = two_sites(rate="9.6kbit")
    exercise.near.play(crowd(range(1, 500), seconds=2))
    exercise.near.send(pdus.fire(1, 2), after_s=2)
    exercise.run(seconds=2)
    assert stop_near(exercise) < 2
    assert payloads(of_type(exercise.far.heard, 2)) == [pdus.fire(1, 2)]


def test_a_radio_is_not_left_on_the_air():
    exercise = two_sites()
    exercise.near.play(speech(1, seconds=5))
    exercise.run(seconds=1)
    stop_near(exercise)
    exercise.run(seconds=6)
    assert pdus.unstamped(exercise.far.payloads()[-1]) == pdus.transmitter(1, keyed=False)


def test_events_for_a_peer_that_said_goodbye_wait_for_its_return():
    exercise = two_sites()
    stop_near(exercise)
    exercise.far.send(chat(1, 1))
    exercise.near.restart(after_s=3)
    exercise.run(seconds=6)
    assert exercise.near.payloads() == [chat(1, 1)]
    assert fates(exercise.far) == {Fate.DELIVERED: 1}
