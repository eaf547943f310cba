"""A raw SIMNET LAN's socket, on a real cable between two namespaces."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.config.model import Lan
from gateway.host.lan.opening import open_lan_socket
from gateway.observe.counters import Unsent
from tests.support import needs
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import tank
from tests.support.namespaces import Host, cable, eventually
from tests.support.simnet_tank import RawTank

SHORT = frames.datagram(frames.deactivate(), group=7)
REPORT = frames.datagram(frames.pdu(5, bytes(8)), protocol=2)


def raw_lan(interface, **keys):
    return Lan(name="old", protocol="simnet", interface=interface, origin="0,0", **keys)


@pytest.fixture
def wire():
    with ExitStack() as stack:
        here, there, notes = Host(stack), Host(stack), []

        def plug_in():
            cable((here, "lan", "10.1.0.1/24"), (there, "eth0", "10.1.0.2/24"))
            with there.inside():
                return RawTank(stack, "eth0")

        def open_socket(interface="lan", **keys):
            journal = Journal(lambda note: notes.append(note.text))
            return stack.enter_context(open_lan_socket(raw_lan(interface, **keys), journal))

        simulator = plug_in()
        with here.inside():
            yield SimpleNamespace(
                stack=stack, here=here, tank=simulator, open=open_socket, plug_in=plug_in, notes=notes
            )


def received(lan, count):
    heard = []
    eventually(lambda: heard.extend(payload for _, payload in lan.receive()) or len(heard) >= count, "the frames")
    return heard


def test_both_framings_are_heard_and_nothing_else_is(wire):
    lan, frame, began_ns = wire.open(), frames.ethernet(tank()), time.monotonic_ns()
    other_snap = frames.snap(tank()).replace(b"\x52\x08", b"\x52\x09", 1)
    for other in frame[:12] + b"\x08\x00" + frame[14:], other_snap, frame[:12] + b"\x81\x00\x00\x05" + frame[12:]:
        wire.tank.socket.send(other)
    wire.tank.socket.send(frame[:12] + b"\x81\x00\xa0\x00" + frame[12:])  # a priority, and no VLAN
    wire.tank.socket.send(frames.snap(SHORT))
    assert lan.wait(30)
    ((time_ns, _), *_) = batch = list(lan.receive())
    assert began_ns - 10**6 <= time_ns <= time.monotonic_ns()
    assert [payload for _, payload in batch] + received(lan, 2 - len(batch)) == [tank(), SHORT]


@pytest.mark.parametrize("framing", ["ethernet", "snap"])
def test_frames_go_to_the_address_of_their_group_and_protocol_with_padding(wire, framing):
    wire.open(framing=framing).send(Batch.of([SHORT, REPORT, tank()]))
    eventually(lambda: len(wire.tank.listen().frames) == 3, "the frames")
    short, report, whole = wire.tank.frames
    assert [frame[:6].hex() for frame in (short, report)] == ["030000000701", "030000000102"]
    assert whole[12:] == getattr(frames, framing)(tank())[12:]
    assert len(short) >= 60
    assert short[short.index(SHORT) + len(SHORT)] == 0x24
    assert [each.whole for each in wire.tank.heard] == [SHORT, REPORT, tank()]


@pytest.mark.parametrize("interface", ["lan", "lo"])
def test_a_simulator_on_this_host_is_heard_once_and_our_own_frames_never(wire, interface):
    lan, neighbour = wire.open(interface), RawTank(wire.stack, interface)
    lan.send(Batch.of([REPORT]))
    neighbour.send(tank())
    neighbour.send(tank((1, 1, 2)))
    assert received(lan, 2) == [tank(), tank((1, 1, 2))]
    assert REPORT in [each.whole for each in neighbour.listen().heard]


def test_a_frame_that_the_network_sends_back_is_an_echo(wire):
    lan = wire.open()
    lan.send(Batch.of([REPORT]))
    eventually(lambda: wire.tank.listen().frames, "the frame")
    wire.tank.socket.send(wire.tank.frames[0])
    wire.tank.send(tank())
    assert (received(lan, 1), lan.counters.echoes) == ([tank()], 1)


def test_a_datagram_that_no_frame_holds_is_counted_and_the_next_one_goes(wire):
    lan = wire.open(framing="snap")
    too_long_for_snap, too_long = (frames.datagram(frames.pdu(99, bytes(size))) for size in (1480, 1488))
    lan.send(Batch.of([too_long_for_snap, too_long, SHORT]))
    eventually(lambda: len(wire.tank.listen().heard) == 2, "the frames")
    assert [each.whole for each in wire.tank.heard] == [too_long_for_snap, SHORT]
    assert lan.counters.unsent[Unsent.TOO_BIG] == 1


def test_the_lan_outlives_its_interface(wire):
    lan = wire.open()
    wire.here.remove("lan")
    eventually(lambda: lan.refresh() or not lan.counters.up, "the LAN to be down")
    lan.send(Batch.of([SHORT]))
    assert (len(lan.receive()), lan.counters.unsent[Unsent.UNREACHABLE]) == (0, 1)
    simulator = wire.plug_in()
    eventually(lambda: lan.refresh() or lan.counters.up, "the LAN to be up")
    simulator.send(tank())
    assert received(lan, 1) == [tank()]
    assert 'LAN "old" is down: interface lan has gone. It is used again once mended.' in wire.notes


def test_simnet_in_udp_uses_the_interface_s_broadcast(wire):
    listener = wire.stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.settimeout(30)
    listener.bind(("10.1.0.255", 3000))
    lan = wire.open(framing="udp")
    lan.send(Batch.of([SHORT]))
    assert (listener.recv(100), len(lan.receive()), lan.suits(raw_lan("lan"))) == (SHORT, 0, False)


def test_without_the_capability_the_message_says_how_to_grant_it(wire, tmp_path):
    needs.program("setpriv")
    record = [sys.executable, "-m", "gateway", "record", str(tmp_path / "x.pcap"), "--protocol", "simnet"]
    dropped = ["setpriv", "--bounding-set=-net_raw", "--inh-caps=-net_raw", "--ambient-caps=-net_raw"]
    ran = subprocess.run([*dropped, *record, "--interface", "lan", "--seconds", "1"], capture_output=True, text=True)
    assert (ran.returncode, ran.stderr.count("\n")) == (2, 1)
    assert "AmbientCapabilities=CAP_NET_RAW" in ran.stderr


@pytest.mark.parametrize(("keys", "is_snap"), [({}, True), ({"framing": "ethernet"}, False)])
def test_it_answers_in_the_framing_that_it_hears_unless_told_otherwise(wire, keys, is_snap):
    lan = wire.open(**keys)
    wire.tank.framing = frames.snap
    wire.tank.send(SHORT)
    assert lan.wait(5) and len(lan.receive()) == 1
    lan.send(Batch.of([REPORT]))
    wire.tank.socket.settimeout(5)
    while not wire.tank.unwrap(wire.tank.socket.recv(2000)):
        pass
    assert (wire.tank.frames[-1][12:14] != (21000).to_bytes(2)) == is_snap
