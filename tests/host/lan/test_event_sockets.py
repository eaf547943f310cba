"""Events have socket buffers of their own, and nothing is lost, doubled or reordered for it."""

import errno
import random
import socket
import struct
import threading
import time
from types import SimpleNamespace

import pytest

from gateway.config.model import Lan
from gateway.host import mmsg, socket_stats
from gateway.host.lan import bpf, receive_sockets
from gateway.host.lan.udp import UdpLanSocket
from gateway.wire.dis import EVENT_TYPES
from tests.host.lans import Notes, heard
from tests.support import pdus
from tests.support.namespaces import Host, cable, eventually
from tests.support.sockets import udp

UNICAST = {"send_to": "10.1.0.2:3001"}
WAYS = {
    "broadcast": ({"interface": "eth1"}, "10.1.0.255"),
    "all ones": ({"interface": "eth1"}, "255.255.255.255"),
    "multicast": ({"interface": "eth1", "multicast": "239.1.2.3"}, "239.1.2.3"),
    "unicast": ({"listen": "10.1.0.1:3000", **UNICAST}, "10.1.0.1"),
    "every address": ({"listen": "0.0.0.0:3000", **UNICAST}, "10.1.0.1"),
    "listening to broadcasts": ({"listen": "10.1.0.255:3000", **UNICAST}, "10.1.0.255"),
}


def is_stamping(sock):
    """The kernel turns stamping on in the background. Until then, a datagram is stamped when it is read."""
    sock.setsockopt(socket.SOL_SOCKET, socket_stats.SO_TIMESTAMPNS, 1)
    sock.sendto(b"", sock.getsockname())
    sent_ns = time.time_ns()
    seconds, nanoseconds = struct.unpack("ll", sock.recvmsg(1, 64)[1][0][2])
    return seconds * 10**9 + nanoseconds <= sent_ns


@pytest.fixture
def net(stack):
    gateway, other, notes = Host(stack), Host(stack), Notes()
    cable((gateway, "eth1", "10.1.0.1/24"), (other, "eth0", "10.1.0.2/24"))
    with other.inside():
        speaker = stack.enter_context(udp("10.1.0.2"))
    eventually(lambda: is_stamping(speaker))

    def open_lan(keys):
        lan = stack.enter_context(UdpLanSocket(Lan.model_validate({"name": "sim", **keys}), notes, event_sockets=True))
        lan.protect(EVENT_TYPES)
        return lan

    def say(host, payloads):
        for payload in payloads:
            speaker.sendto(payload, (host, 3000))

    with gateway.inside():
        yield SimpleNamespace(gateway=gateway, other=other, open=open_lan, say=say, notes=notes)


def battle(count, shots_every):
    return [pdus.fire(1, 2, n) if n % shots_every == shots_every - 1 else pdus.tank(n + 1) for n in range(count)]


def shots(payloads):
    return [each for each in payloads if each[2] == 2]


@pytest.mark.parametrize("way", WAYS)
def test_an_overflow_drops_state_and_no_event_and_is_counted_exactly(net, monkeypatch, way):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 50_000)
    lan, said = net.open(WAYS[way][0]), battle(600, 20)
    net.say(WAYS[way][1], said)
    got = heard(lan, 30)
    lan.refresh()
    assert shots(got) == shots(said)
    assert lan.counters.kernel_drops == len(said) - len(got) > 0


@pytest.mark.parametrize(("way", "shots_every"), [("broadcast", 2), ("unicast", 7), ("multicast", 1500)])
def test_a_backlog_of_several_batches_comes_back_in_order_of_arrival(net, way, shots_every):
    lan, said = net.open(WAYS[way][0]), battle(3 * mmsg.SLOTS + 5, shots_every)
    net.say(WAYS[way][1], said)
    assert heard(lan, len(said)) == said
    lan.refresh()
    assert lan.counters.kernel_drops == 0


@pytest.mark.parametrize("way", ["broadcast", "unicast"])
def test_events_that_arrive_during_the_reads_are_heard_once_and_in_order(net, way):
    lan, said, got = net.open(WAYS[way][0]), battle(5000, 3), []
    (speaker := threading.Thread(target=net.say, args=(WAYS[way][1], said))).start()
    while speaker.is_alive():
        got += [payload for _, payload in lan.receive()]
        lan.refresh()
    got += heard(lan, len(said) - len(got))
    assert shots(got) == shots(said) and sorted(got) == sorted(said)
    assert lan.counters.kernel_drops == 0


@pytest.mark.parametrize("way", ["broadcast", "every address"])
def test_any_bytes_to_any_of_our_addresses_are_heard_once(net, stack, way):
    net.gateway.address("eth1", "10.2.0.1/24")
    net.other.address("eth0", "10.2.0.2/24")
    lan, chance, tank = net.open(WAYS[way][0]), random.Random(1), pdus.tank(1)
    said = [pdus.fire(1, 2, 3)[:size] for size in range(14)] + [(tank * 2)[:size] for size in range(140, 160)]
    said += [chance.randbytes(size) for size in range(60)] + [pdus.fire(1, 2, 3), tank * 50]
    for host in ("10.1.0.1", "10.2.0.1", "10.1.0.255", "10.2.0.255"):
        net.say(host, said)
        assert sorted(heard(lan, len(said))) == sorted(said), host
    lan.refresh()
    assert lan.counters.kernel_drops == 0


@pytest.mark.parametrize("way", ["broadcast", "unicast"])
def test_an_event_behind_state_in_a_bundle_is_kept_too(net, monkeypatch, way):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 20_000)
    lan, bundle = net.open(WAYS[way][0]), pdus.tank(1) * (bpf.MAX_BUNDLED - 1) + pdus.fire(1, 2, 3)
    net.say(WAYS[way][1], [*[pdus.tank(1)] * 200, bundle])
    assert heard(lan, 1)[-1] == bundle


def test_a_simulator_that_had_the_port_first_costs_neither_of_us_anything(net, stack, monkeypatch):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 50_000)
    neighbour = stack.enter_context(udp("0.0.0.0", 3000, shared=True))
    lan, said = net.open({"interface": "eth1"}), battle(400, 20)
    net.say("10.1.0.255", said)
    assert shots(heard(lan, 20)) == shots(said)
    assert [neighbour.recv(200) for _ in said] == said


def test_events_stay_protected_when_the_interface_gets_another_subnet(net, monkeypatch):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 50_000)
    lan, said = net.open({"interface": "eth1"}), battle(400, 20)
    net.gateway.address("eth1", "10.1.0.1/24", "del")
    net.gateway.address("eth1", "10.3.0.1/24")
    net.other.address("eth0", "10.3.0.2/24")
    eventually(lambda: lan.refresh() or lan.destinations == (("10.3.0.255", 3000),))
    net.say("10.3.0.255", said)
    assert shots(heard(lan, 20)) == shots(said)


@pytest.mark.parametrize("way", ["broadcast", "unicast"])
def test_without_protection_one_socket_takes_everything_again(net, monkeypatch, way):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 50_000)
    lan, said = net.open(WAYS[way][0]), battle(600, 20)
    lan.protect(())
    net.say(WAYS[way][1], said)
    got = heard(lan, 1)
    lan.refresh()
    assert got == said[: -lan.counters.kernel_drops]


@pytest.mark.parametrize("way", ["broadcast", "unicast"])
@pytest.mark.parametrize("longest", [0, 100])
def test_a_kernel_that_refuses_the_programs_leaves_a_working_lan(net, monkeypatch, way, longest):
    attach = bpf._attach

    def refusing(sock, option, program):
        if len(program) > longest:
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        attach(sock, option, program)

    monkeypatch.setattr(bpf, "_attach", refusing)
    lan, said = net.open(WAYS[way][0]), battle(40, 2)
    net.say(WAYS[way][1], said)
    assert heard(lan, len(said)) == said
    assert net.notes.said("events have no buffer of their own")
