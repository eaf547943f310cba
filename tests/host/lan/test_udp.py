import errno
import random
import socket
import time

import pytest

from gateway.base.batch import Batch
from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.errors import UserError
from gateway.host import mmsg, socket_stats
from gateway.host.lan import receive_sockets
from tests.host.lans import Notes, heard, open_lan
from tests.support.sockets import free_port, need_large_buffers, take, udp, waiting


def unicast(stack, journal=None):
    simulator = stack.enter_context(udp())
    send_to = f"127.0.0.1:{simulator.getsockname()[1]}"
    return open_lan(stack, journal, listen=f"127.0.0.1:{free_port()}", send_to=send_to), simulator


def test_datagrams_of_every_size_cross_in_both_directions(stack):
    lan, simulator = unicast(stack)
    payloads = [random.Random(size).randbytes(size) for size in (0, 1, 144, 0, 1473, 8192, 65_507)]
    for payload in payloads:
        simulator.sendto(payload, lan.local)
    assert heard(lan, len(payloads)) == payloads
    lan.send(Batch.of(payloads))
    assert take(simulator, len(payloads)) == payloads


@pytest.mark.parametrize("seed", range(3))
def test_grouped_sending_keeps_boundaries_and_order(stack, seed):
    need_large_buffers()
    lan, simulator = unicast(stack)
    chance = random.Random(seed)
    runs = [(0, 3), (144, 200), (143, 1), (1400, 50), (1, 70), (40_000, 2), (65_507, 2), (176, 2), (0, 1), (100, 3)]
    payloads = [chance.randbytes(size) for size, count in chance.sample(runs, len(runs)) for _ in range(count)]
    lan.send(Batch.of(payloads))
    assert take(simulator, len(payloads)) == payloads


def test_a_device_that_refuses_groups_gets_single_datagrams(stack, monkeypatch):
    write, offers = mmsg.BatchWriter.write, []

    def refusing(self, descriptor, batch, first, segment_bytes):
        offers.append(bool(segment_bytes))
        if segment_bytes:
            raise OSError(errno.EIO, "no checksum offload")
        return write(self, descriptor, batch, first, 0)

    monkeypatch.setattr(mmsg.BatchWriter, "write", refusing)
    lan, simulator = unicast(stack)
    payloads = [number.to_bytes(2) for number in range(100)]
    lan.send(Batch.of(payloads))
    lan.send(Batch.of(payloads))
    assert take(simulator, 200) == payloads * 2
    assert offers == [True, False, False]


def test_more_datagrams_than_one_call_takes_keep_their_order(stack):
    need_large_buffers()
    lan, simulator = unicast(stack)
    payloads = [number.to_bytes(4) for number in range(mmsg.SLOTS + 50)]
    lan.send(Batch.of(payloads))
    assert take(simulator, len(payloads)) == payloads


def test_a_datagram_is_timed_by_its_arrival_and_names_its_source(stack):
    lan, simulator = unicast(stack)
    time.sleep(0.05)  # the kernel turns stamping on in the background
    before_ns = time.monotonic_ns()
    simulator.sendto(b"early", lan.local)
    time.sleep(0.2)
    reading_ns = time.monotonic_ns()
    (span,) = lan.receive().spans
    assert before_ns - MILLISECOND < span["time_ns"] < reading_ns - 100 * MILLISECOND
    assert span["source"] == 0x7F000001 << 16 | simulator.getsockname()[1]


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_a_step_of_the_wall_clock_does_not_move_arrival_times(stack, monkeypatch, step_s):
    lan, simulator = unicast(stack)
    before_ns, wall_ns = time.monotonic_ns(), time.time_ns
    simulator.sendto(b"before the step", lan.local)
    monkeypatch.setattr(time, "time_ns", lambda: wall_ns() + step_s * SECOND)
    lan.wait(10)
    assert before_ns <= lan.receive().spans["time_ns"][0] <= time.monotonic_ns()


def test_an_echo_is_ignored_even_when_another_lan_sent_it(stack):
    port = free_port()
    first = open_lan(stack, listen=f"127.0.0.1:{port}", send_to=f"127.0.0.1:{free_port()}")
    second = open_lan(stack, listen=f"127.0.0.1:{free_port()}", send_to=f"127.0.0.1:{port}")
    second.send(Batch.of([b"ours"]))
    stack.enter_context(udp()).sendto(b"theirs", first.local)
    assert heard(first, 1) == [b"theirs"]
    assert first.counters.echoes == 1


def test_a_destination_where_nothing_listens_does_not_harm_the_others(stack):
    simulator = stack.enter_context(udp())
    send_to = [f"127.0.0.1:{free_port()}", f"127.0.0.1:{simulator.getsockname()[1]}"]
    lan = open_lan(stack, listen=f"127.0.0.1:{free_port()}", send_to=send_to)
    for _ in range(3):
        lan.send(Batch.of([b"a", b"b"]))
    assert waiting(simulator) == [b"a", b"b"] * 3
    assert not any(lan.counters.unsent.values())


def test_what_the_kernel_drops_is_counted_and_said(stack, monkeypatch):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 20_000)
    lan, simulator = unicast(stack, notes := Notes())
    for _ in range(500):
        simulator.sendto(bytes(144), lan.local)
    count = len(heard(lan, 1))
    lan.refresh()
    assert lan.counters.kernel_drops == 500 - count > 0
    assert notes.said(f"the kernel dropped {500 - count} datagrams")


def test_what_piled_up_before_the_start_is_forgotten(stack):
    lan, simulator = unicast(stack)
    for _ in range(mmsg.SLOTS + 10):
        simulator.sendto(b"stale", lan.local)
    time.sleep(0.05)
    lan.discard()
    simulator.sendto(b"fresh", lan.local)
    assert heard(lan, 1) == [b"fresh"]


def test_a_capped_receive_buffer_is_reported_with_its_remedy():
    class Unprivileged(socket.socket):
        def setsockopt(self, level, option, value):
            if option == socket_stats.SO_RCVBUFFORCE:
                raise PermissionError
            super().setsockopt(level, option, min(value, 4096))

    with Unprivileged(type=socket.SOCK_DGRAM) as sock:
        socket_stats.prepare_receiver(sock, 1 << 20)
        socket_stats.tell_if_capped(sock, 1 << 20, "WAN", notes := Notes())
    assert notes.said("sysctl -w net.core.rmem_max=1048576")


def test_a_missing_interface_is_named_with_the_choices(stack):
    with pytest.raises(UserError, match=r'no interface "nosuch0"\. It has: .*lo \(127\.0\.0\.1\)'):
        open_lan(stack, interface="nosuch0")


def test_a_busy_port_is_named_with_the_choices(stack):
    port = stack.enter_context(udp()).getsockname()[1]
    with pytest.raises(UserError, match=rf"127\.0\.0\.1:{port}: another program holds that port.*`listen`"):
        open_lan(stack, listen=f"127.0.0.1:{port}", send_to="127.0.0.1:9")


def test_a_unicast_port_is_shared_with_a_warning(stack):
    port = free_port()
    stack.enter_context(udp(port=port, shared=True))
    open_lan(stack, notes := Notes(), listen=f"127.0.0.1:{port}", send_to="127.0.0.1:9")
    assert notes.said("reaches only one of you")
