"""Links that are changed while they run."""

from dataclasses import replace
from itertools import pairwise

import pytest

from gateway.base.clock import SECOND
from gateway.lab.cipher import StandInCipher
from gateway.lab.line import LineSettings
from tests.link.bench import FLOOD, Bench, Station, Talker, pair
from tests.link.test_sessions import crosses, sessions_of


def accept(bench, station, first, *others):
    station.endpoint.update(
        bench.now_ns, replace(station.link._path.settings, fingerprint=first, other_fingerprints=others)
    )


def proved_to(station: Station) -> list[str]:
    return [session.cipher_session.peer_fingerprint for session in sessions_of(station)]


def longest_silence_s(station: Station, since_ns: int) -> float:
    times = [since_ns, *(each.now_ns for each, _ in station.port.taken if each.now_ns > since_ns), station.clock_ns()]
    return max(later - earlier for earlier, later in pairwise(times)) / SECOND


def talking(**options) -> Bench:
    bench = pair(256e3, **options).connect()
    bench.near.port.wants_bps = bench.far.port.wants_bps = 100e3
    bench.run(3)
    return bench


def is_undisturbed(bench: Bench, since_ns: int) -> bool:
    return all(
        len(each.port.greetings) == 1 and not each.said("down") and longest_silence_s(each, since_ns) < 0.5
        for each in (bench.near, bench.far)
    )


def star(uplink_bps: float | None = None) -> tuple[Bench, Station]:
    bench = Bench()
    hub = bench.station("hub", "192.0.2.1", uplink_bps=uplink_bps)
    for number, name in enumerate("ab", start=2):
        bench.join(bench.station(name, f"192.0.2.{number}"), hub, LineSettings(256e3, 0.02))
    return bench.connect(), hub


def test_a_removed_peer_is_told_and_its_link_has_no_more_events():
    bench = talking()
    port = bench.far.port
    bench.far.endpoint.remove(bench.now_ns, "near")
    port.restarted = port.fill = port.take_frame = port.settled = None
    bench.run(0.4)
    assert not bench.near.link.up and bench.near.said("it said goodbye")
    bench.run(15)
    assert not bench.near.link.up and bench.far.said("this site has no [[peer]] block")
    assert not bench.near.said("no session") and not bench.far.said("no session")


@pytest.mark.parametrize("uplink_bps", [None, 200e3])
def test_removing_one_peer_leaves_the_other_alone(uplink_bps):
    bench, hub = star(uplink_bps)
    hub.ports["a"].wants_bps = hub.ports["b"].wants_bps = FLOOD
    bench.run(3)
    hub.endpoint.remove(bench.now_ns, "a")
    bench.run(2)
    assert bench.measure_bps(bench.routes["hub", "b"], 2) > 0.95 * (uplink_bps or 256e3)
    assert bench.stations[1].said("it said goodbye") and not bench.stations[2].said("down")


@pytest.mark.parametrize("side", ["near", "far"])
def test_a_peer_that_is_removed_and_added_at_once_sees_a_restart(side):
    bench = talking()
    station, other = (bench.near, bench.far) if side == "near" else (bench.far, bench.near)
    station.endpoint.remove(bench.now_ns, other.name)
    station.port = station.ports[other.name] = Talker(side)
    station.link = station.port.link = station.endpoint.add(bench.now_ns, station.peers[0])
    bench.run(2.5)
    assert len(other.port.greetings) == 2 and other.said("has restarted") and crosses(bench)


def test_a_clean_goodbye_brings_no_warning():
    bench = talking()
    bench.near.endpoint.close(bench.now_ns)
    bench.run(1)
    assert [note.text for note in bench.far.notes][1:] == ['peer "near" is down: it said goodbye.']


def test_any_listed_fingerprint_gets_in_whichever_side_dials():
    bench = pair(256e3)
    for station in (bench.near, bench.far):
        real = station.peers[0].fingerprint
        station.peers[0] = replace(station.peers[0], fingerprint="sha256:spare", other_fingerprints=(real,))
    assert crosses(bench.connect(within_s=2))


@pytest.mark.parametrize("both_dial", [False, True])
@pytest.mark.parametrize("sides", [("near",), ("far",), ("near", "far")])
def test_keys_are_replaced_without_an_outage(sides, both_dial):
    bench = talking(both_dial=both_dial)
    began_ns, others = bench.now_ns, {"near": bench.far, "far": bench.near}
    for side in sides:
        accept(bench, others[side], f"sha256:{side}", f"sha256:a-new-{side}")
    for side in sides:
        getattr(bench, side).endpoint.rekey(bench.now_ns, StandInCipher(f"sha256:a-new-{side}"))
    bench.run(3)
    for side in sides:
        accept(bench, others[side], f"sha256:a-new-{side}")
        assert set(proved_to(others[side])) == {f"sha256:a-new-{side}"}
    bench.run(20)
    assert is_undisturbed(bench, began_ns)
    [near], [far] = sessions_of(bench.near), sessions_of(bench.far)
    assert near.dialled != far.dialled and not near.is_outdated and not far.is_outdated


@pytest.mark.parametrize("side", ["near", "far"])
def test_the_old_session_serves_until_the_peer_accepts_the_new_key(side):
    bench = talking()
    station, other = (bench.near, bench.far) if side == "near" else (bench.far, bench.near)
    began_ns = bench.now_ns
    station.endpoint.rekey(bench.now_ns, StandInCipher("sha256:new"))
    bench.run(40)
    assert 2 <= other.endpoint.strangers["refused"] <= 4
    accept(bench, other, station.fingerprint, "sha256:new")
    bench.run_until(lambda: proved_to(other) == ["sha256:new"], within_s=60)
    assert is_undisturbed(bench, began_ns)


@pytest.mark.parametrize("side", ["near", "far"])
def test_a_key_that_is_no_longer_listed_is_shut_out_at_once_and_streams_resume_when_it_is_again(side):
    bench = talking()
    station, other = (bench.near, bench.far) if side == "near" else (bench.far, bench.near)
    accept(bench, station, "sha256:another")
    taken = len(station.port.taken)
    other.link.write(0, b"an event")
    bench.run(20)
    assert len(station.port.taken) == taken and not station.link.up and station.said("no longer in its [[peer]]")
    accept(bench, station, other.fingerprint)
    bench.run_until(lambda: station.port.streams[0] == b"an event", within_s=15)
    assert len(station.port.greetings) == 1


@pytest.mark.parametrize("side", ["near", "far"])
def test_a_key_revoked_in_the_middle_of_a_handshake_does_not_get_in(side):
    for delay_s in (0.06, 0.2, 0.3, 0.4):
        bench = pair(256e3)
        bench.start()
        bench.run(delay_s)
        station = getattr(bench, side)
        accept(bench, station, "sha256:another")
        bench.run(3)
        assert not station.link.up and not sessions_of(station)


def test_a_new_rate_holds_at_once():
    bench = talking()
    bench.near.port.wants_bps, began_ns = FLOOD, bench.now_ns
    for rate_bps in (64e3, 200e3):
        bench.near.endpoint.update(bench.now_ns, replace(bench.near.peers[0], rate_bps=rate_bps))
        assert bench.measure_bps(bench.out, 4) == pytest.approx(rate_bps, rel=0.04)
        assert bench.near.link.snapshot().rate_bps == rate_bps
    assert is_undisturbed(bench, began_ns)


def test_turning_adaptation_off_undoes_its_cut():
    bench = pair(128e3, rate_bps=256e3).connect()
    bench.near.port.wants_bps = FLOOD
    bench.run_until(lambda: bench.near.link.rate_bps < 150e3, within_s=10)
    bench.near.endpoint.update(bench.now_ns, replace(bench.near.peers[0], adapt=False))
    bench.run(3)
    assert bench.near.link.rate_bps == 256e3


def test_a_smaller_mtu_holds_for_data_that_was_already_written():
    bench = pair(2e6, line={"loss": 0.05}).connect()
    bench.near.link.write(1, bytes(range(256)) * 800)
    bench.run(0.3)
    bench.near.endpoint.update(bench.now_ns, replace(bench.near.peers[0], mtu=600))
    bench.out.sent.clear()
    bench.run(5)
    assert max(size for _, size in bench.out.sent) <= 600 and bench.far.port.streams[1] == bytes(range(256)) * 800


def test_a_new_address_is_dialled_beside_the_old_one():
    bench = talking()
    began_ns = bench.now_ns
    bench.near.endpoint.update(bench.now_ns, replace(bench.near.peers[0], address=("192.0.2.9", 7400)))
    bench.run(6)
    assert bench.astray["192.0.2.9", 7400] and bench.near.said("192.0.2.9:7400 does not answer")
    bench.names["far.example"] = bench.far.address
    bench.near.endpoint.update(bench.now_ns, replace(bench.near.peers[0], address=("far.example", 7400)))
    bench.run(2)
    assert bench.near.link.snapshot().sessions == 2 and is_undisturbed(bench, began_ns)


def test_a_mistyped_address_can_be_mended():
    bench = pair(256e3)
    right = bench.near.peers[0]
    bench.near.peers[0] = replace(right, address=("192.0.2.9", 7400))
    bench.start()
    bench.run(1)
    bench.near.endpoint.update(bench.now_ns, right)
    bench.run_until(lambda: bench.near.link.up, within_s=1.5)


def test_an_uplink_can_be_set_changed_and_lifted():
    bench, hub = star()
    hub.ports["a"].wants_bps = hub.ports["b"].wants_bps = FLOOD
    for uplink_bps, each_bps in ((100e3, 50e3), (300e3, 150e3), (None, 256e3)):
        hub.endpoint.set_uplink(bench.now_ns, uplink_bps)
        bench.run(1)
        for name in "ab":
            assert bench.measure_bps(bench.routes["hub", name], 2) == pytest.approx(each_bps, rel=0.06)
