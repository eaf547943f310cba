"""Datagrams that should change nothing. All of them stay inside the simulation."""

from dataclasses import replace

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.cipher import StandInCipher
from gateway.link.demultiplexer import IN_ALL, MAX_CALLERS, PER_ADDRESS, PER_HOST
from tests.link.bench import FLOOD, Bench, pair


def crowd(bench: Bench, seconds: float, per_second: int, hosts: int) -> None:
    """Callers that start a handshake with the far site, and never follow it up."""
    for index in range(int(seconds * per_second)):
        at_ns, address = bench.now_ns + index * SECOND // per_second, (f"198.51.100.{index % hosts}", 1024 + index)
        for datagram in StandInCipher("sha256:stranger").dial(at_ns, (), 1200).handshake(at_ns):
            bench.post(at_ns, bench.far, datagram, address)


def test_a_wrong_fingerprint_is_refused_counted_and_named():
    bench = pair(256e3)
    bench.far.peers[0] = replace(bench.far.peers[0], fingerprint="sha256:another")
    bench.start()
    bench.run(9)
    assert not bench.near.link.up and not bench.far.link.up and not bench.far.port.greetings
    assert bench.far.endpoint.strangers["refused"] >= 1 and bench.far.said("sha256:near") == 1


def test_a_dialler_refuses_the_wrong_site_and_does_not_hammer_it():
    bench = pair(256e3)
    bench.near.peers[0] = replace(bench.near.peers[0], fingerprint="sha256:another")
    bench.start()
    bench.run(20)
    assert not bench.near.link.up and bench.near.said("sha256:far")
    assert 1 <= bench.near.endpoint.strangers["refused"] <= 4


def test_noise_is_counted_and_noted_once():
    bench = pair(56e3).connect()
    for size in range(300):
        bench.post(bench.now_ns + size * MILLISECOND, bench.far, b"\xff" * size, ("198.51.100.1", 9))
    bench.run(1)
    assert bench.far.endpoint.strangers["unrecognised"] == 300 and bench.far.said("belongs to no session") == 1
    assert bench.far.link.up and not bench.astray


@pytest.mark.parametrize(("hosts", "ports", "most"), [(1, 1, PER_ADDRESS), (1, 999, PER_HOST), (200, 999, IN_ALL)])
def test_openings_beyond_a_seconds_allowance_are_refused_at_once(hosts, ports, most):
    bench = pair(56e3).connect()
    for index in range(most + 5):
        opening = next(iter(StandInCipher("sha256:stranger").dial(bench.now_ns, (), 1200).handshake(bench.now_ns)))
        bench.post(bench.now_ns, bench.far, opening, (f"198.51.100.{index % hosts}", 1024 + index % ports))
    bench.run(0.001)
    assert bench.far.endpoint.strangers["busy"] == 5


def test_a_crowd_of_callers_holds_bounded_memory_and_little_of_the_line():
    bench = pair(56e3).connect()
    bench.far.port.wants_bps = FLOOD
    crowd(bench, seconds=6, per_second=200, hosts=200)
    assert bench.measure_bps(bench.back, 6) > 0.94 * 56e3
    assert len(bench.far.endpoint._pending.callers) == MAX_CALLERS
    bench.run(10)
    assert not bench.far.endpoint._pending.callers
    assert bench.far.endpoint.strangers["busy"] and bench.far.endpoint.strangers["unfinished"]
    assert len(bench.far.notes) <= 5


@pytest.mark.parametrize(("hosts", "is_known"), [(1, False), (200, True)])
def test_a_crowd_of_callers_does_not_lock_the_peer_out(hosts, is_known):
    bench = pair(56e3).connect() if is_known else pair(56e3)
    if not is_known:
        bench.far.start()
    crowd(bench, seconds=7, per_second=200, hosts=hosts)
    bench.run(2)
    bench.near.start()
    bench.run_until(lambda: bench.near.link.up, within_s=4)


def test_malformed_packets_from_the_peer_are_counted_and_never_raise():
    bench = pair(1544e3).connect()
    bench.near.port.wants_bps = bench.far.port.wants_bps = 100e3
    bench.near.link.write(1, bytes(3000))
    bench.run(1)
    session = bench.near.endpoint._transmitters[0].subflow.sessions.current.cipher_session
    genuine = [payload[22:] for payload in bench.out.payloads[-25:]]
    for count in range(4000):
        plaintext = bytearray(bench.random.choice(genuine)[: bench.random.randrange(40)])
        plaintext[1:3] = (100 + count).to_bytes(2, "big")[: max(0, len(plaintext) - 1)]
        for _ in range(bench.random.randrange(4) if plaintext else 0):
            plaintext[bench.random.choice([0, *range(3, len(plaintext))])] = bench.random.randrange(256)
        if plaintext[:1] != b"\x81" and not (plaintext and plaintext[0] & 0x08):
            bench.post(bench.now_ns, bench.far, session.seal(bytes(plaintext)), bench.near.address)
        bench.run(0.001)
    assert bench.far.link.snapshot().malformed > 500
    assert bench.far.said("malformed") == 1
