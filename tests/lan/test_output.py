"""How fast a LAN is spoken to."""

from collections import Counter
from itertools import groupby

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.outcomes import Fate
from gateway.lan import sender
from tests.lan.bench import Bench
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.pdus import fire, states, tank


def busiest(heard, window_ns):
    return max(Counter(time_ns // window_ns for time_ns, _ in heard).values())


def test_a_resync_over_a_fast_line_does_not_reach_the_lan_as_one_burst():
    exercise = two_sites(rate="100Mbit", delay="1ms")
    exercise.near.play((0, tank(number)) for number in range(5000))
    exercise.run(0.4)
    exercise.far.restart()
    exercise.far.heard.clear()
    exercise.run(6)
    assert len({payload[12:18] for payload in exercise.far.payloads()}) == 5000
    assert busiest(exercise.far.heard, MILLISECOND) <= 128


def test_states_of_one_size_leave_together_and_each_leaves_once():
    bench = Bench(outer={"output_limit": 10**6})
    bench.send(*(tank(number, records=[pdus.joint(0)] * (number % 3)) for number in range(90)))
    bench.run(0.1)
    assert [len(list(run)) for _, run in groupby(bench.payloads(), len)] == [30, 30, 30]
    assert sorted(state.id[2] for state in states(bench.heard)) == list(range(90))


def test_an_output_limit_is_kept_and_state_does_not_queue_behind_it():
    bench = Bench(outer={"output_limit": 100})
    for step in range(30):
        bench.send(*(tank(number, step / 10, aside_m=step) for number in range(50)))
        bench.run(0.1)
    bench.run(0.6)
    assert busiest(bench.heard, SECOND) <= 102
    assert {state.id[2]: state.location[2] - 10 * state.id[2] for state in states(bench.heard)} == dict.fromkeys(
        range(50), 29
    )


def test_messages_and_states_share_a_low_output_limit():
    bench = Bench(outer={"output_limit": 20})
    bench.send(*(pdus.comment(99) for _ in range(100)), *(tank(number) for number in range(100)))
    bench.run(4)
    assert min(Counter(payload[2] for payload in bench.payloads())[pdu_type] for pdu_type in (1, 22)) >= 35


def test_messages_beyond_the_queues_limit_are_counted(monkeypatch):
    monkeypatch.setattr(sender, "MAX_QUEUE_BYTES", 5000)
    bench, shots = Bench(), [fire(1, number=number) for number in range(50)]
    bench.send(*shots)
    fates = bench.outer.snapshot().fates
    assert (fates[Fate.DELIVERED], fates[Fate.QUEUE_FULL], bench.payloads()) == (17, 33, shots[:17])
    assert "being dropped" in bench.notes[0]
