from dataclasses import replace

import pytest

from gateway.base.clock import SECOND
from gateway.lab.line import LineSettings
from gateway.link import layout, session
from tests.link.bench import FLOOD, Bench, Station, pair


def sessions_of(station: Station) -> list:
    return station.endpoint._transmitters[0].subflow.sessions.all


def crosses(bench: Bench, within_s: float = 1) -> bool:
    lengths = [len(station.port.streams[1]) + 4 for station in (bench.near, bench.far)]
    bench.near.link.write(1, b"ping")
    bench.far.link.write(1, b"pong")
    bench.run(within_s)
    return [len(station.port.streams[1]) for station in (bench.near, bench.far)] == lengths


def test_both_ports_are_greeted_and_the_journal_says_so():
    bench = pair(56e3).connect(within_s=2)
    assert (bench.near.port.greetings, bench.far.port.greetings) == ([b"far"], [b"near"])
    assert [note.text for note in bench.near.notes] == ['peer "far" is up, at 192.0.2.2:7400.']


@pytest.mark.parametrize("rate_bps", [9600, 56e3])
def test_handshakes_complete_on_thin_lossy_lines(rate_bps):
    for seed in range(8):
        pair(rate_bps, line={"loss": 0.1}, seed=seed).connect(within_s=45)


@pytest.mark.parametrize("seed", range(6))
def test_when_both_dial_one_session_stays(seed):
    bench = pair(256e3, both_dial=True, seed=seed, line={"jitter_s": 0.04, "loss": 0.03 * (seed % 2)}).connect()
    bench.run(30)
    count = bench.near.link.snapshot().sessions
    bench.run(60)
    [near], [far] = sessions_of(bench.near), sessions_of(bench.far)
    near_leads, far_leads = (each.endpoint._transmitters[0].subflow.sessions.leads for each in bench.stations)
    assert near.dialled != far.dialled and near_leads != far_leads and (far.dialled == far_leads or seed % 2)
    assert count == bench.near.link.snapshot().sessions <= 2
    assert len(bench.near.port.greetings) == 1 and not bench.near.said("down")


@pytest.mark.parametrize("both_dial", [False, True])
def test_after_an_outage_everything_flows_again_within_a_second(both_dial):
    bench = pair(256e3, both_dial=both_dial).connect()
    bench.near.port.wants_bps = FLOOD
    bench.run(5)
    cut_ns = bench.now_ns
    bench.cut(10)
    bench.near.link.write(0, b"an event")
    assert bench.run_until(lambda: not bench.near.link.up, within_s=5.5) > 4.5
    assert bench.near.port.fills[-1] < cut_ns + 1.5 * SECOND
    assert len(bench.near.port.fates) == len(bench.near.port.ticks)
    bench.run(10.6 - (bench.now_ns - cut_ns) / SECOND)
    assert bench.far.port.streams[0] == b"an event" and bench.near.link.up and bench.far.link.up
    assert bench.measure_bps(bench.out, 1) > 0.95 * 256e3
    assert bench.near.said("silent") == 1 and len(bench.near.port.greetings) == 1


def test_streams_resume_after_an_outage_that_outlasts_the_session_and_the_short_tick():
    bench = pair(56e3).connect()
    bench.cut(2000)
    bench.near.link.write(0, b"an event")
    bench.run(2004)
    assert bench.far.port.streams[0] == b"an event" and len(bench.far.port.greetings) == 1
    assert crosses(bench)


def test_a_path_that_fails_one_way_is_down_and_named():
    bench = pair(56e3).connect()
    bench.cut(10, bench.out)
    bench.run(8)
    assert not bench.near.link.up and bench.near.said("does not hear us")


def test_a_long_one_way_failure_holds_bounded_memory():
    bench = pair(56e3).connect()
    bench.out.drops = lambda now_ns, payload: True
    bench.run(1500)
    assert len(bench.near.endpoint._transmitters[0].subflow.sender.loss_detector.ahead) <= 1100


def test_a_new_nat_port_is_followed_without_a_handshake():
    bench = pair(56e3).connect()
    bench.run(2)
    bench.near.address = "192.0.2.1", 50_123
    assert crosses(bench)
    assert bench.far.link.snapshot().sessions == 1 and bench.far.said("has moved")


def test_neither_a_replay_nor_a_straggler_moves_the_address():
    bench = pair(56e3).connect()
    bench.cut(1.5, bench.out)
    bench.run(1.5)
    straggler = bench.out.payloads[-1]
    bench.run(2)
    for payload in [straggler, *bench.out.payloads]:
        bench.post(bench.now_ns, bench.far, payload, ("198.51.100.9", 9))
    assert crosses(bench)
    assert sessions_of(bench.far)[0].address == bench.near.address
    assert bench.far.link.snapshot().sessions == 1 and bench.far.endpoint.strangers["unrecognised"] >= 1


def test_a_name_is_resolved_afresh_on_each_dial():
    bench = pair(56e3)
    bench.near.peers[0] = replace(bench.near.peers[0], address=("far.example", 7400))
    bench.start()
    bench.run(3)
    assert bench.near.said("cannot resolve far.example")
    bench.names["far.example"] = bench.far.address
    bench.run_until(lambda: bench.far.link.up, within_s=4)
    bench.far.address = bench.names["far.example"] = "192.0.2.77", 7400
    bench.far.start()
    bench.run_until(lambda: bench.far.link.up, within_s=6)


@pytest.mark.parametrize("away_s", [0, 1.3, 4, 7.7, 30])
@pytest.mark.parametrize("who", ["near", "far"])
def test_a_restarted_peer_is_found_soon_and_everything_begins_afresh(who, away_s):
    bench = pair(256e3).connect()
    assert crosses(bench, within_s=12)
    restarted, survivor = (bench.near, bench.far) if who == "near" else (bench.far, bench.near)
    restarted.kill()
    bench.run(away_s)
    restarted.start()
    bench.run_until(lambda: restarted.link.up and len(survivor.port.greetings) == 2, within_s=3.3)
    assert survivor.link.written(1) == 0 and crosses(bench)
    assert len(restarted.port.greetings) == 1


def test_the_last_words_of_an_old_process_change_nothing():
    bench = pair(256e3).connect()
    bench.cut(1, bench.out)
    count = len(bench.out.payloads)
    bench.near.link.write(1, b"stale")
    bench.near.link.reset(bench.near.clock_ns(), "a test")
    bench.run(1)
    last_words = bench.out.payloads[count:]
    bench.near.start()
    bench.run(2)
    for payload in last_words:
        bench.post(bench.now_ns, bench.far, payload, bench.near.address)
    assert crosses(bench) and len(bench.far.port.greetings) == 2


@pytest.mark.parametrize("who", [["near"], ["far"], ["near", "far"]])
def test_a_reset_restarts_both_ports_once_without_a_handshake(who):
    bench = pair(256e3, line={"loss": 0.1, "jitter_s": 0.03}).connect()
    bench.near.link.write(1, bytes(50_000))
    bench.run(0.5)
    for name in who:
        getattr(bench, name).link.reset(bench.now_ns, "a stream is undecodable")
    bench.run(3)
    assert len(bench.near.port.greetings) == len(bench.far.port.greetings) == 2
    assert bench.far.port.streams[1] == b"" and crosses(bench, within_s=2)
    assert bench.near.link.snapshot().sessions == 1


def test_a_port_that_resets_is_given_no_more_of_that_packet():
    bench = pair(256e3).connect()
    given = []
    bench.far.port.take_stream = lambda arrival, stream, data: given.append(bench.far.link.reset(bench.now_ns, "bad"))
    bench.near.link.write(0, b"one")
    bench.near.link.write(1, b"two")
    bench.run(2)
    assert len(given) == 1 and len(bench.near.port.greetings) == 2


@pytest.mark.parametrize(("limit", "value"), [("RENEW_AFTER_NS", 20 * SECOND), ("RENEW_AFTER_PACKETS", 800)])
@pytest.mark.parametrize("both_dial", [False, True])
def test_keys_are_renewed_without_losing_a_packet(monkeypatch, limit, value, both_dial):
    monkeypatch.setattr(session, limit, value)
    bench = pair(56e3, both_dial=both_dial).connect()
    bench.near.port.wants_bps = FLOOD
    bench.run(70)
    assert 3 <= bench.near.link.snapshot().sessions <= 8
    assert all(bench.near.port.fates.values()) and len(bench.near.port.greetings) == 1
    assert len(bench.near.notes) == 1


def test_goodbye_takes_the_link_down_at_once():
    bench = pair(56e3).connect()
    bench.near.endpoint.close(bench.now_ns)
    bench.run(0.2)
    assert bench.near.endpoint.closed and not bench.far.link.up and bench.far.said("said goodbye")


def test_several_peers_behind_one_address_are_told_apart():
    bench = Bench()
    hub = bench.station("hub", "192.0.2.1")
    spokes = [bench.station(name, "198.51.100.1", port) for name, port in (("a", 1), ("b", 2), ("c", 2))]
    for spoke in spokes:
        bench.join(spoke, hub, LineSettings(256e3, 0.02))
    bench.start()
    spokes[2].asleep_until_ns = bench.now_ns + 2 * SECOND
    bench.run(8)
    for spoke in spokes:
        spoke.link.write(0, spoke.name.encode())
    bench.run(1)
    assert [hub.ports[name].streams[0] for name in "abc"] == [b"a", b"b", b"c"]


def test_a_version_mismatch_is_explained_at_both_ends(monkeypatch):
    bench = pair(256e3)
    turn = Station.turn

    def speak_own_version(station: Station) -> None:
        monkeypatch.setattr(layout, "VERSION", 3 if station is bench.far else 2)
        turn(station)

    def hear_in_own_version(station: Station, version: int) -> None:
        receive = station.endpoint.receive
        station.endpoint.receive = lambda *args: (monkeypatch.setattr(layout, "VERSION", version), receive(*args))

    monkeypatch.setattr(Station, "turn", speak_own_version)
    bench.start()
    hear_in_own_version(bench.near, 2)
    hear_in_own_version(bench.far, 3)
    bench.run(8)
    assert bench.near.said("Upgrade Longhaul at this site") == bench.far.said("Upgrade Longhaul at the peer") == 1
    assert not bench.near.link.up and not bench.far.link.up and not bench.near.port.greetings


def test_a_peer_that_never_answers_or_calls_is_reported_with_what_to_check():
    bench = pair(56e3)
    bench.cut(100)
    bench.start()
    bench.run(50)
    assert bench.near.said("does not answer. Check") == bench.far.said("has not dialled in. Check") == 1
