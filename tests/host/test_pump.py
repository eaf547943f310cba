"""The pump on real sockets, with a site that only writes down what it is told."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import trio

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.config.model import Lan
from gateway.host import mmsg
from gateway.host import pump as pump_module
from gateway.host.daemon import run_with_trio
from gateway.host.lan import gatherer, receive_sockets
from gateway.host.lan.udp import UdpLanSocket
from gateway.host.pump import Pump
from gateway.host.wan import WanSocket
from gateway.site import read_policy
from tests.host.lans import Notes
from tests.support.sockets import free_port, need_large_buffers, udp

INTERVAL_NS = 50 * MILLISECOND


@pytest.fixture(autouse=True)
def slow_reads(monkeypatch):
    monkeypatch.setattr(pump_module, "READ_INTERVAL_NS", INTERVAL_NS)


class Diary:
    coalescing_ns = until_ns = 0

    def __init__(self):
        self.batches, self.datagrams, self.advances, self.deadline_ns, self.heard_at_close = [], [], [], NEVER, None

    def receive_lan(self, now_ns, lan_index, batch):
        self.batches.append([payload for _, payload in batch])

    def gathering_until_ns(self, now_ns):
        return self.until_ns

    def receive_wan(self, now_ns, datagram, address):
        self.datagrams.append(datagram)

    def advance(self, now_ns):
        self.advances.append(now_ns)
        deadline_ns, self.deadline_ns = self.deadline_ns, NEVER
        return SimpleNamespace(lan=[], wan=[], lookups=[], deadline_ns=deadline_ns)

    def close(self, now_ns):
        self.heard_at_close = sum(map(len, self.batches))


@pytest.fixture
def rig(stack):
    keys = {"name": "sim", "listen": f"127.0.0.1:{free_port()}", "send_to": f"127.0.0.1:{free_port()}"}
    lan = stack.enter_context(UdpLanSocket(Lan.model_validate(keys), Notes(), event_sockets=True))
    wan, site, sock = stack.enter_context(closing(WanSocket(("127.0.0.1", 0), Notes()))), Diary(), udp()
    stack.enter_context(sock)
    return SimpleNamespace(
        site=site,
        lan=lan,
        pump=Pump(site, wan, [lan], {}),
        on_lan=lambda payload: sock.sendto(payload, lan.local),
        on_wan=lambda payload: sock.sendto(payload, wan.local),
    )


def test_the_first_datagram_is_taken_at_once_and_the_next_wait_to_be_a_batch(rig):
    rig.pump.turn()
    began_ns = time.monotonic_ns()
    rig.on_lan(b"first")
    rig.pump.turn()
    assert rig.site.batches == [[b"first"]]
    rig.on_lan(b"second")
    rig.on_lan(b"third")
    rig.pump.turn()
    assert rig.site.batches[1:] == [[b"second", b"third"]]
    assert rig.site.advances[-1] - began_ns >= INTERVAL_NS


STATE, SHOT = (bytes([7, 1, pdu_type, 1, 0, 0, 0, 0, 0, 12, 0, 0]) for pdu_type in (1, 2))


@pytest.fixture
def gathering(rig, monkeypatch):
    monkeypatch.setattr(pump_module, "REFRESH_NS", 600 * SECOND)
    rig.pump.turn()
    rig.site.until_ns = time.monotonic_ns() + 600 * SECOND
    for payload in (STATE + b"1", STATE + b"2"):
        rig.on_lan(payload)
        rig.pump.turn()
    assert rig.site.batches == []
    return rig


def test_gathered_datagrams_go_ahead_of_an_event_which_does_not_wait(gathering):
    gathering.on_lan(SHOT)
    gathering.pump.turn()
    assert gathering.site.batches == [[STATE + b"1", STATE + b"2"], [SHOT]]


@pytest.mark.parametrize("cause", ["a packet", "closing"])
def test_no_pass_runs_without_the_gathered_datagrams(gathering, cause):
    gathering.on_wan(b"acknowledgement")
    gathering.pump.turn() if cause == "a packet" else gathering.pump.close()
    assert gathering.site.batches == [[STATE + b"1", STATE + b"2"]]
    assert cause == "a packet" or gathering.site.heard_at_close == 2


def test_gathered_datagrams_are_handed_on_when_they_could_leave_although_the_lan_has_fallen_silent(rig):
    rig.pump.turn()
    rig.site.until_ns = time.monotonic_ns() + 5 * INTERVAL_NS // 2
    rig.on_lan(STATE)
    for _ in range(10):
        if not rig.site.batches:
            rig.pump.turn()
    assert rig.site.batches == [[STATE]]
    assert rig.site.advances[-1] >= rig.site.until_ns


def test_what_the_gatherer_has_no_room_for_is_handed_on_in_order(gathering):
    sent = [STATE + bytes([number]) * 60_000 for number in range(gatherer.MOST_BYTES // 60_000 + 1)]
    for payload in sent:
        gathering.on_lan(payload)
        gathering.pump.turn()
    assert [payload for batch in gathering.site.batches for payload in batch][2:] == sent


@pytest.fixture
def coalescing(rig, monkeypatch, request):
    monkeypatch.setattr(read_policy, "BUSY_RATE", 1)
    monkeypatch.setattr(pump_module, "REFRESH_NS", 600 * SECOND)
    rig.site.coalescing_ns = request.param
    rig.lan.protect({2})
    rig.pump.turn()
    rig.on_lan(STATE)
    rig.pump.turn()
    rig.site.batches.clear()
    rig.on_lan(STATE)
    return rig


@pytest.mark.parametrize("coalescing", [600 * SECOND], indirect=True)
def test_state_on_a_busy_lan_waits_unread_until_an_event_comes_behind_it(coalescing):
    time.sleep(2 * INTERVAL_NS / SECOND)
    coalescing.on_wan(b"acknowledgement")
    coalescing.pump.turn()
    assert coalescing.site.batches == []
    coalescing.on_lan(SHOT)
    coalescing.pump.turn()
    assert coalescing.site.batches == [[STATE, SHOT]]


@pytest.mark.parametrize("coalescing", [SECOND // 4], indirect=True)
def test_state_on_a_busy_lan_is_read_before_the_site_sends(coalescing):
    coalescing.site.deadline_ns = time.monotonic_ns() + 3 * coalescing.site.coalescing_ns // 4
    coalescing.on_wan(b"acknowledgement")
    advances = len(coalescing.site.advances)
    while len(coalescing.site.advances) < advances + 2:
        coalescing.pump.turn()
    assert coalescing.site.batches == [[STATE]]


@pytest.mark.parametrize("coalescing", [SECOND // 5], indirect=True)
def test_state_on_a_crowded_lan_waits_twice_as_long(coalescing, monkeypatch):
    monkeypatch.setattr(read_policy, "CROWDED_RATE", 1)
    began_ns = time.monotonic_ns()
    coalescing.on_lan(SHOT)
    while not coalescing.site.batches:
        coalescing.pump.turn()
    coalescing.on_lan(STATE)
    while len(coalescing.site.batches) < 2:
        coalescing.pump.turn()
    assert time.monotonic_ns() - began_ns >= 2 * coalescing.site.coalescing_ns


@pytest.mark.parametrize(("size", "taken"), [(1200, pump_module.WAN_ROUNDS), (100, 1)])
def test_what_follows_a_full_datagram_shares_its_pass_but_cannot_put_that_off(rig, size, taken):
    def receive(now_ns, datagram, address):
        rig.site.datagrams.append(datagram)
        rig.on_wan(datagram)

    rig.pump.turn()
    rig.site.receive_wan = receive
    rig.on_wan(bytes(size))
    rig.pump.turn()
    assert (len(rig.site.datagrams), len(rig.site.advances)) == (taken, 2)


@pytest.fixture
def capped_buffer(monkeypatch):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 32_768)


@pytest.mark.parametrize("coalescing", [600 * SECOND], indirect=True)
def test_a_busy_lan_is_not_left_unread_for_longer_than_its_buffer_lasts(capped_buffer, coalescing):
    for _ in range(20):
        coalescing.on_lan(STATE)
    coalescing.on_lan(SHOT)
    while not coalescing.site.batches:
        coalescing.pump.turn()
    coalescing.on_lan(STATE)
    time.sleep(2 * INTERVAL_NS / SECOND)
    coalescing.on_wan(b"acknowledgement")
    coalescing.pump.turn()
    assert coalescing.site.batches[1:] == [[STATE]]


def test_the_site_is_advanced_at_its_deadline_and_not_before(rig):
    rig.site.deadline_ns = deadline_ns = time.monotonic_ns() + SECOND // 10
    while len(rig.site.advances) < 2:
        rig.pump.turn()
    assert rig.site.advances[1] >= deadline_ns


def test_a_lan_that_has_run_ahead_does_not_starve_the_wan(rig, monkeypatch):
    need_large_buffers()
    monkeypatch.setattr(pump_module, "MAX_BATCHES", 1)
    for _ in range(2 * mmsg.SLOTS + 1):
        rig.on_lan(b"flood")
    rig.on_wan(b"from the peer")
    rig.pump.turn()
    assert rig.site.datagrams == [b"from the peer"] and len(rig.site.batches) == 1
    rig.pump.turn()
    rig.pump.turn()
    assert list(map(len, rig.site.batches)) == [mmsg.SLOTS, mmsg.SLOTS, 1]


def test_closing_takes_in_what_was_said_before_and_nothing_after(rig):
    rig.pump.turn()
    rig.on_lan(b"before")
    rig.pump.close()
    rig.on_lan(b"after")
    rig.on_wan(b"acknowledgement")
    rig.pump.turn()
    assert (rig.site.heard_at_close, rig.site.batches) == (1, [[b"before"]])


def test_trio_tasks_and_forwarding_take_turns_and_a_bug_is_raised(rig):
    async def main():
        rig.on_lan(b"while trio sleeps")
        while not rig.site.batches:
            await trio.sleep(0.01)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_with_trio(rig.pump, main)
