"""A gateway and a TCP transfer behind one token bucket, in network namespaces."""

import contextlib
import socket
import time
from pathlib import Path

import pytest

from tests.support import pdus
from tests.support.gateways import start, wait_until_linked
from tests.support.loads import unknown
from tests.support.sockets import waiting
from tests.system.topology import TwoSites

LINE_BPS, SECONDS = 1_000_000, 12
OFFERED = Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()


@pytest.mark.parametrize("rival", [each for each in ("cubic", "bbr") if each in OFFERED])
def test_neither_starves_and_no_shot_is_lost(stack, tmp_path, rival):
    net = TwoSites(stack, tmp_path, LINE_BPS)
    start(*net.gateways)
    wait_until_linked(*net.gateways)
    with net.rucker.host.inside():
        server = stack.enter_context(socket.create_server(("10.0.2.1", 5001)))
    with net.knox.host.inside():
        sender = stack.enter_context(socket.create_connection(("10.0.2.1", 5001)))
    sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, rival.encode())
    receiver = stack.enter_context(server.accept()[0])
    for each in sender, receiver:
        each.setblocking(False)
    shots, heard, transferred, began_s = [], [], 0, time.monotonic()
    while time.monotonic() < began_s + SECONDS:
        number = len(shots) + 1
        shots.append(pdus.fire(1, number=number))
        for pdu in shots[-1], *(unknown(10 * number + each, 1000) for each in range(5)):
            net.knox.broadcast(pdu)
        with contextlib.suppress(BlockingIOError):
            sender.send(bytes(50_000))
        with contextlib.suppress(BlockingIOError):
            transferred += len(receiver.recv(1 << 20))
        time.sleep(0.04)
        heard += waiting(net.rucker.receiver, 0.001)
    carried = sum(map(len, heard))
    sender.close()
    while heard.count(shots[-1]) == 0 and time.monotonic() < began_s + SECONDS + 20:
        heard += waiting(net.rucker.receiver, 0.001)
    assert [pdu for pdu in heard if pdu[2] == 2] == shots
    shares = [8 * size / SECONDS / LINE_BPS for size in (transferred, carried)]
    least = 0.05 if rival == "bbr" else 0.15  # BBR ignores loss, and takes most of a line from any flow that heeds it
    assert min(shares) > least and sum(shares) > 0.7, shares
