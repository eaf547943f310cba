import select
import socket
import sys
import time
from contextlib import closing

import pytest

from gateway.base.clock import MILLISECOND
from gateway.base.errors import UserError
from gateway.host import wan as wan_module
from gateway.host.wan import WanSocket
from gateway.observe.counters import Unsent
from tests.host.lans import Notes
from tests.support.namespaces import Host, cable, eventually
from tests.support.sockets import free_port, take, udp


@pytest.fixture
def host(stack):
    """A host of our own, so that wildcard addresses and IPv6 are there whatever the machine."""
    host = Host(stack)
    with host.inside():
        yield host


def open_wan(stack, host="127.0.0.1", notes=None):
    return stack.enter_context(closing(WanSocket((host, 0), notes or Notes())))


def received(wan):
    assert select.select([wan], [], [], 10)[0]
    return list(wan.receive())


def test_a_datagram_is_timed_by_its_arrival(stack):
    wan, peer = open_wan(stack), stack.enter_context(udp())
    time.sleep(0.05)  # the kernel turns stamping on in the background
    before_ns = time.monotonic_ns()
    peer.sendto(b"early", wan.local)
    time.sleep(0.2)
    reading_ns = time.monotonic_ns()
    ((arrived_ns, payload, address),) = received(wan)
    assert before_ns - MILLISECOND < arrived_ns < reading_ns - 100 * MILLISECOND
    assert (payload, address) == (b"early", peer.getsockname())


@pytest.mark.parametrize(("listen", "peer_host"), [("0.0.0.0", "127.0.0.1"), ("::", "127.0.0.1"), ("::", "::1")])
def test_each_family_is_served_with_plain_addresses_and_its_dscp(stack, host, listen, peer_host):
    wan, peer = open_wan(stack, listen), stack.enter_context(udp(peer_host))
    option = (socket.IPPROTO_IPV6, socket.IPV6_RECVTCLASS) if ":" in peer_host else (0, socket.IP_RECVTOS)
    peer.setsockopt(*option, 1)
    peer.settimeout(10)
    peer.sendto(b"hello", (peer_host, wan.local[1]))
    ((_, _, address),) = received(wan)
    assert address == peer.getsockname()[:2]
    for dscp in (34, 0):
        wan.send(b"marked", address, dscp)
        ((_, _, marking),) = peer.recvmsg(100, 100)[1]
        assert int.from_bytes(marking, sys.byteorder) == dscp << 2


@pytest.mark.parametrize("listen", ["0.0.0.0", "::"])
def test_a_host_with_two_addresses_answers_from_the_one_dialled_while_it_has_it(stack, host, listen):
    other = Host(stack)
    cable((host, "wan0", "10.0.0.1/24"), (other, "wan0", "10.0.0.2/24"))
    host.address("wan0", "10.0.0.77/24")
    with other.inside():
        peer = stack.enter_context(udp("10.0.0.2"))
    peer.settimeout(10)
    wan = open_wan(stack, listen)
    peer.sendto(b"hello", ("10.0.0.77", wan.local[1]))
    ((_, _, address),) = received(wan)
    wan.send(b"answer", address)
    assert peer.recvfrom(100)[1][0] == "10.0.0.77"
    host.address("wan0", "10.0.0.77/24", "del")
    wan.send(b"answer", address)
    assert peer.recvfrom(100)[1][0] == "10.0.0.1"


def test_an_icmp_error_is_counted_and_costs_other_peers_nothing(stack):
    wan, peer = open_wan(stack, notes=(notes := Notes())), stack.enter_context(udp())
    for number in range(3):
        wan.send(b"to nobody", ("127.0.0.1", free_port()))
        wan.send(bytes([number]), peer.getsockname())
    assert take(peer, 3) == [b"\0", b"\1", b"\2"]
    eventually(lambda: wan.take_errors() is None or wan.counters.icmp_errors == 3)
    assert notes.said("nothing listens on that port") and not any(wan.counters.unsent.values())


def test_a_send_with_no_route_is_counted_and_said_once(stack, host):
    wan = open_wan(stack, "0.0.0.0", notes := Notes())
    for _ in range(5):
        wan.send(b"lost", ("10.0.0.2", 7400))
    assert wan.counters.unsent[Unsent.UNREACHABLE] == 5
    assert sum("cannot send to 10.0.0.2:7400" in note.text for note in notes.notes) == 1


def test_a_flood_is_read_in_bounded_turns_and_its_drops_are_counted(stack, monkeypatch):
    monkeypatch.setattr(wan_module, "BUFFER_BYTES", 20_000)
    monkeypatch.setattr(wan_module, "MAX_READS", 10)
    wan, peer = open_wan(stack), stack.enter_context(udp())
    for _ in range(500):
        peer.sendto(b"flood", wan.local)
    turns = [len(list(wan.receive())) for _ in range(50)]
    wan.refresh()
    assert max(turns) == 10 and wan.counters.kernel_drops == 500 - sum(turns) > 0


def test_a_busy_port_is_named(stack):
    address = stack.enter_context(udp()).getsockname()
    with pytest.raises(UserError, match=f"UDP 127.0.0.1:{address[1]}: another program holds that port"):
        WanSocket(address, Notes())
