"""LANs on named interfaces, in network namespaces."""

from types import SimpleNamespace

import pytest

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.host.lan import send_queue
from gateway.observe.counters import Unsent
from tests.host.lans import Notes, heard, open_lan
from tests.support.namespaces import Host, cable, eventually
from tests.support.sockets import take, udp, waiting

EVERYONE = ("10.1.0.255", 3000)


@pytest.fixture
def net(stack):
    """The test runs on the gateway's host, with a simulator at the other end of eth1."""
    gateway, other = Host(stack), Host(stack)
    cable((gateway, "eth1", "10.1.0.1/24"), (other, "eth0", "10.1.0.2/24"))
    with other.inside():
        simulator = stack.enter_context(udp("0.0.0.0", 3000, shared=True))
        speaker = stack.enter_context(udp("0.0.0.0"))
    with gateway.inside():
        yield SimpleNamespace(gateway=gateway, other=other, simulator=simulator, speaker=speaker)


def becomes(lan, up):
    eventually(lambda: lan.refresh() or lan.counters.up == up, "the LAN to change")


def works(net, lan, everyone=EVERYONE):
    waiting(net.simulator, 0.01)
    lan.send(Batch.of([b"outward"]))
    net.speaker.sendto(b"inward", everyone)
    return heard(lan, 1) == [b"inward"] and sorted(take(net.simulator, 2)) == [b"inward", b"outward"]


def test_broadcasts_cross_whole_and_our_own_are_not_heard(stack, net):
    lan = open_lan(stack, interface="eth1")
    payloads = [bytes([number]) * size for number, size in enumerate([144] * 80 + [1472, 1473, 1473, 0, 65_507])]
    lan.send(Batch.of(payloads))
    assert lan.drain(10)
    assert take(net.simulator, len(payloads)) == payloads
    net.speaker.sendto(b"to the subnet", EVERYONE)
    assert heard(lan, 1) == [b"to the subnet"]
    assert lan.counters.echoes == len(payloads)


def test_a_simulator_on_the_same_host_and_port_is_heard_and_hears_us(stack, net):
    neighbour = stack.enter_context(udp("0.0.0.0", 3000, shared=True))
    lan = open_lan(stack, interface="eth1")
    lan.send(Batch.of([b"ours"]))
    neighbour.sendto(b"theirs", EVERYONE)
    assert heard(lan, 1) == [b"theirs"]
    assert sorted(take(neighbour, 2)) == [b"ours", b"theirs"]


def test_another_host_with_our_source_port_is_not_taken_for_an_echo(stack, net):
    lan = open_lan(stack, interface="eth1")
    lan.send(Batch.of([b"ours"]))
    net.simulator.settimeout(10)
    port = net.simulator.recvfrom(100)[1][1]
    with net.other.inside(), udp("0.0.0.0", port) as event_socket:
        event_socket.sendto(b"ours", EVERYONE)
    assert heard(lan, 1) == [b"ours"]


def test_two_lans_on_one_port_stay_apart(stack, net):
    radios = Host(stack)
    cable((net.gateway, "eth2", "10.1.0.3/24"), (radios, "eth0", "10.1.0.4/24"))  # even with one subnet on both
    with radios.inside():
        radio = stack.enter_context(udp("0.0.0.0", 3000))
    first, second = open_lan(stack, interface="eth1"), open_lan(stack, interface="eth2")
    second.send(Batch.of([b"for radios"]))
    assert take(radio, 1) == [b"for radios"]
    radio.sendto(b"from a radio", EVERYONE)
    assert heard(second, 1) == [b"from a radio"]
    assert heard(first) == waiting(net.simulator) == []


def test_a_multicast_lan_hears_only_its_group(stack, net):
    group = open_lan(stack, interface="eth1", multicast="239.1.2.3")
    other_group = open_lan(stack, interface="eth1", multicast="239.1.2.4")
    broadcast = open_lan(stack, interface="eth1")
    with net.other.inside():
        member = stack.enter_context(udp("239.1.2.3", 3000, shared=True, group="239.1.2.3@10.1.0.2"))
    group.send(Batch.of([b"outward"] * 40))
    assert take(member, 40) == [b"outward"] * 40
    member.sendto(b"inward", ("239.1.2.3", 3000))
    net.speaker.sendto(b"broadcast", EVERYONE)
    assert [heard(group, 1), heard(broadcast, 1), heard(other_group)] == [[b"inward"], [b"broadcast"], []]


def test_an_interface_that_goes_down_and_returns_is_used_again(stack, net):
    lan = open_lan(stack, notes := Notes(), interface="eth1")
    net.gateway.set("eth1", state="down")
    lan.send(Batch.of([b"before we know"]))
    becomes(lan, up=False)
    lan.send(Batch.of([b"after we know"]))
    net.gateway.set("eth1", state="up")
    becomes(lan, up=True)
    eventually(lambda: net.other.is_running("eth0"))
    assert works(net, lan)
    assert lan.counters.unsent[Unsent.UNREACHABLE] == 2
    assert notes.said("interface eth1 is down") and notes.said("is up again")


def test_an_interface_that_is_made_anew_on_another_subnet_is_used_again(stack, net):
    lan = open_lan(stack, interface="eth1")
    net.gateway.remove("eth1")
    becomes(lan, up=False)
    cable((net.gateway, "eth1", "10.7.0.1/24"), (net.other, "eth0", "10.7.0.2/24"))
    becomes(lan, up=True)
    assert works(net, lan, ("10.7.0.255", 3000))


def test_an_interface_that_has_no_address_yet_is_waited_for(stack, net):
    net.gateway.address("eth1", "10.1.0.1/24", "del")
    lan = open_lan(stack, notes := Notes(), interface="eth1")
    assert notes.said("has no IPv4 address")
    net.gateway.address("eth1", "10.1.0.9/24")
    becomes(lan, up=True)
    assert works(net, lan)


def test_a_burst_that_overfills_the_send_buffer_waits_and_keeps_its_order(stack, net):
    net.gateway.throttle("eth1", 20_000_000, queue_bytes=1_000_000)
    lan = open_lan(stack, interface="eth1")
    payloads = [number.to_bytes(2) * 500 for number in range(1500)]
    for part in (payloads[:1000], payloads[1000:]):
        lan.send(batch := Batch.of(part))
        batch.data[:] = 0  # it was only lent
    assert lan.drain(30)
    assert take(net.simulator, len(payloads)) == payloads


def test_a_backlog_past_its_limit_is_counted(stack, net, monkeypatch):
    monkeypatch.setattr(send_queue, "MAX_BACKLOG_BYTES", 10_000)
    net.gateway.throttle("eth1", 4_000_000, queue_bytes=1_000_000)
    lan = open_lan(stack, notes := Notes(), interface="eth1")
    lan.send(Batch.of([bytes(1000)] * 1000))
    lost = lan.counters.unsent[Unsent.NO_ROOM]
    assert lost and notes.said("slower than the traffic")
    assert len(take(net.simulator, 1000 - lost) + waiting(net.simulator)) == 1000 - lost


def test_an_address_that_the_host_lacks_is_named_with_the_choices(stack, net):
    with pytest.raises(UserError, match=r"10\.9\.9\.9:3000: this host has no such address.*eth1 \(10\.1\.0\.1\)"):
        open_lan(stack, listen="10.9.9.9:3000", send_to="10.1.0.2:3000")
