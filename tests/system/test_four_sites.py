import time
from itertools import permutations

from tests.cli.in_process import succeeds
from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import eventually
from tests.system.four_sites import FourSites


def everyone_catches_up(exercise: FourSites) -> dict[int, int]:
    """Wait until each site sees every other's tank, and has its next shot. Returns the numbers of those shots."""
    since_s, shots = time.monotonic(), {crew.number: crew.fired + 2 for crew in exercise.crews}
    for crew, other in permutations(exercise.crews, 2):
        seen_s, heard, wanted = crew.seen_s, crew.shots[other.number], shots[other.number]
        eventually(
            lambda: seen_s[other.number] > since_s and max(heard, default=0) >= wanted,  # noqa: B023
            f"site {crew.number} to see and hear site {other.number}",
        )
    return shots


def no_shot_is_missing(exercise: FourSites, first: dict[int, int], last: dict[int, int]) -> None:
    for crew, other in permutations(exercise.crews, 2):
        wanted = range(first[other.number], last[other.number] + 1)
        assert [shot for shot in crew.shots[other.number] if shot in wanted] == list(wanted), (
            crew.number,
            other.number,
        )


def test_an_exercise_goes_on_through_a_reload_and_a_restart_of_its_hub(stack, tmp_path):
    exercise = FourSites(stack, tmp_path)
    hub, prometheus = exercise.hub, exercise.prometheus
    start(*exercise.gateways)
    wait_until_linked(*exercise.gateways)
    exercise.begin(stack)
    everyone_catches_up(exercise)
    assert "10.0.99.1" in hub.log  # which is all that it knows of rucker's address

    first, handshakes = everyone_catches_up(exercise), hub.metric("peer_handshakes_total")
    hub.peers[0]["rate"] = "128kbit"
    hub.write_config()
    succeeds(f"reload {hub.config}")
    slowed = 'longhaul_peer_configured_rate_bytes_per_second{instance="hub", peer="knox"} == 16000'
    eventually(lambda: prometheus.query(slowed), "Prometheus to see the new rate")
    no_shot_is_missing(exercise, first, everyone_catches_up(exercise))
    assert hub.metric("peer_handshakes_total") == handshakes
    eventually(lambda: not prometheus.firing("LonghaulLinkDown"), "a slow start's alerts to clear")
    assert prometheus.fallen_counters() == []

    assert hub.stop() == 0
    eventually(lambda: len(prometheus.firing("LonghaulLinkDown")) == 3, "the alerts to fire", 60)
    summaries = {alert["annotations"]["summary"] for alert in prometheus.firing("LonghaulLinkDown")}
    assert summaries == {f"The link from {site} to hub is down." for site in ("knox", "rucker", "simnet")}

    start(hub)
    everyone_catches_up(exercise)
    eventually(lambda: len(prometheus.query("longhaul_healthy == 1")) == 4, "all to be healthy", 60)
    eventually(lambda: not prometheus.firing("LonghaulLinkDown"), "the alerts to clear")
    no_shot_is_missing(exercise, everyone_catches_up(exercise), everyone_catches_up(exercise))
    for crew, other in permutations(exercise.crews, 2):
        heard = crew.shots[other.number]
        assert heard == sorted(set(heard)), f"site {crew.number} heard a shot of site {other.number} twice, or late"
