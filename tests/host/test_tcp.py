import select
import socket
import time

import pytest

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.host import tcp
from gateway.observe.counters import Unsent, WanCounters
from tests.host.lans import Notes


class Server:
    def __init__(self, stack):
        self.poll, self.counters, self.stack = select.poll(), WanCounters(), stack
        self.ways, self.listener = tcp.TcpWays(self.poll, self.counters, Notes()), tcp.open_listener(("127.0.0.1", 0))
        self.ways.listen_on(stack.enter_context(self.listener))
        stack.callback(self.ways.close)

    def turn(self):
        heard = []
        while events := self.poll.poll(2):
            heard += [each for event in events if self.ways.owns(event[0]) for each in self.ways.receive(*event)]
        return heard

    def call(self, host="127.0.0.1", proven=False):
        caller = self.stack.enter_context(socket.create_connection(self.listener.getsockname(), 5, (host, 0)))
        self.turn()
        if proven:
            self.send(caller, b"hello")
        return caller

    def send(self, caller, datagram):
        host, port = caller.getsockname()
        self.ways.send(datagram, ((f"{host}/tcp", port), 0), None, True, 0)


@pytest.fixture
def server(stack):
    return Server(stack)


def is_closed(caller):
    caller.setblocking(False)
    try:
        while caller.recv(100):
            pass
    except BlockingIOError:
        return False
    return True


def test_datagrams_come_whole_however_the_stream_is_cut(server):
    caller, sent, heard = server.call(), [b"a", bytes(9000), b"bc"], []
    data = b"".join(map(tcp.framed, sent))
    for start, end in (0, 1), (1, 4), (4, 5000), (5000, None):
        caller.sendall(data[start:end])
        heard += server.turn()
    assert [datagram for datagram, _ in heard] == sent


def test_what_is_no_gateway_is_closed_and_counted(server):
    (caller := server.call()).sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert not server.turn() and is_closed(caller) and server.counters.tcp_refused == 1


def test_callers_are_bounded_in_number_and_time_and_crowd_out_no_peer(server):
    peer = server.call(proven=True)
    alike = [server.call() for _ in range(tcp.MAX_FROM_A_HOST + 2)]
    assert list(map(is_closed, alike)) == [True] * 2 + [False] * tcp.MAX_FROM_A_HOST
    callers = alike + [server.call(f"127.0.0.{2 + n}") for n in range(tcp.MAX_CALLERS)]
    assert sum(not is_closed(each) for each in callers) == tcp.MAX_CALLERS
    server.ways.expire(time.monotonic_ns() + 4 * SECOND)
    assert all(map(is_closed, callers)) and not is_closed(peer) and server.counters.tcp_refused == len(callers)


def test_proven_connections_are_bounded_too(server, monkeypatch):
    monkeypatch.setattr(tcp, "MAX_PROVEN", 2)
    peers = [server.call(proven=True) for _ in range(3)]
    assert list(map(is_closed, peers)) == [True, False, False]
    server.ways.expire(time.monotonic_ns() + tcp.IDLE_NS)
    assert all(map(is_closed, peers))


def test_a_connection_that_is_behind_drops_datagrams_and_does_not_queue_them(server):
    caller = server.call()
    for _ in range(2000):
        server.send(caller, bytes(1000))
    assert server.counters.unsent[Unsent.NO_ROOM] > 1500


def test_a_port_that_is_taken_is_named_as_tcp_with_the_command_that_finds_its_holder(server):
    with pytest.raises(UserError, match=r"cannot listen on TCP .*`ss -tlpn .*`listen_tcp`"):
        tcp.open_listener(server.listener.getsockname())
