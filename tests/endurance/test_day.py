from tests.endurance.day import Day


def test_the_first_minutes_of_the_day_have_no_fault():
    day = Day(seed=1, coalesce_s=2.5)
    day.run(0, 95)  # past the first reload, conversation, takeover and question
    day.check_counts()
    assert not day.verdict.faults
    for judge in day.judges:
        assert all(judge.counts[each] for each in ("audits", "shots", "events", "states", "exact Signals"))
    assert day.watcher.counts["scene"] and day.watcher.counts["explain"]
