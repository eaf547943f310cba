from tests.endurance.day import Day


def test_the_first_minutes_of_the_day_have_no_fault():
    day = Day(seed=1, coalesce_s=1)
    day.run(0, 150)  # past the first loss and the first reload
    day.check_counts()
    assert not day.verdict.faults
    assert all(judge.counts[each] for judge in day.judges for each in ("audits", "shots", "events", "states"))
