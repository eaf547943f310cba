import pytest

from gateway.lab.plan import trial
from gateway.lab.plan.captures import CaptureReader
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.trial import CoalescedReads
from gateway.lab.traffic import battle
from tests.lab.plan.planning import saved


def test_dozing_halves_the_turns_and_leaves_the_figures_as_they_were(tmp_path, monkeypatch):
    question = PlanQuestion(saved(tmp_path / "battle.pcap", list(battle(200, 8, action=1))))

    def played():
        run = trial.Trial(question, 56e3, CaptureReader(question, print))
        result = run.run()
        error_m, latency_s = result.whole.picture.moving_error_m, result.whole.events.latency_s
        return run._near.turns, [result.wan_bytes, error_m.mean, latency_s.mean]

    turns, figures = played()
    monkeypatch.setattr(CoalescedReads, "_until_ns", lambda self, read_ns: read_ns)
    waking_turns, waking_figures = played()
    assert turns < 0.5 * waking_turns
    assert figures == pytest.approx(waking_figures, rel=0.1)
