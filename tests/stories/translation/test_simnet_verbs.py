"""SIMNET in `generate`, `record`, `replay` and `plan`."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from struct import unpack_from

import pytest

from gateway.base.clock import SECOND
from gateway.wire.capture import CaptureWriter, read_frames
from gateway.wire.formats import WireFormat, read_packets
from tests.cli.in_process import refuses, succeeds
from tests.support import simnet_frames as frames
from tests.support.bridge_stories import tank
from tests.support.namespaces import Host, cable, eventually
from tests.support.simnet_tank import APPEARANCE, RawTank, apdus_in
from tests.support.sockets import take, udp

HIT = frames.request(frames.impact(), (1, 1), (2, 1), 40)
FRAMES = [frames.ethernet(tank(stamp=2**32 - 5)), frames.snap(HIT)]


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with CaptureWriter("in.pcap") as writer:
        for number, frame in enumerate(FRAMES):
            writer.write_frame(1000 * SECOND + number * SECOND // 5, frame)
    with ExitStack() as stack:
        yield stack


def write_config(lan):
    Path("site.toml").write_text(f'[site]\nname = "knox"\nkey = "knox.pem"\n[[lan]]\n{lan}\n')


def planned(arguments):
    return json.loads(succeeds(f"plan {arguments} --rate 56kbit --json"))


def dialects_of(name):
    return {packet.dialect for packet in read_packets(Path(name), None, print)}


def test_a_looped_replay_has_rising_stamps_and_new_transactions(stack):
    receiver = stack.enter_context(udp())
    succeeds("replay in.pcap --to {}:{} --speed 100 --loop 2".format(*receiver.getsockname()))
    first, hit, second, next_hit = take(receiver, 4)
    assert (first, hit, second) == (tank(stamp=2**32 - 5), HIT, tank(stamp=1195))
    assert next_hit != hit == next_hit[:12] + hit[12:14] + next_hit[14:]


def test_raw_frames_are_replayed_and_recorded_on_a_cable(stack):
    here, there = Host(stack), Host(stack)
    cable((here, "eth1", "10.1.0.1/24"), (there, "eth1", "10.1.0.2/24"))
    with there.inside():
        simulator = RawTank(stack, "eth1")
    with here.inside():
        command = [sys.executable, "-m", "gateway", "record", "out.pcap", "--interface", "eth1", "--protocol", "simnet"]
        recorder = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(recorder.kill)
        assert any("Recording raw Ethernet on eth1" in line for line in recorder.stderr)
        succeeds("replay in.pcap --interface eth1 --speed 100 --framing snap")
    eventually(lambda: len(simulator.listen().frames) == 2, "the frames")
    assert [frame[12:] for frame in simulator.frames] == [frames.snap(each)[12:] for each in (FRAMES[0][14:], HIT)]
    simulator.socket.send(FRAMES[0])
    eventually(lambda: len(list(read_frames("out.pcap", print))) == 3, "the recording")
    assert [frame for _, _, frame in read_frames("out.pcap", print)] == [*simulator.frames, FRAMES[0]]


def test_a_battle_for_a_simnet_config_is_on_its_terrain(stack):
    gateway = stack.enter_context(udp())
    ends = 'listen = "{}:{}"\nsend_to = "127.0.0.1:9"'.format(*gateway.getsockname())
    write_config(f'{ends}\nprotocol = "simnet"\norigin = "-33,151,50"\nextent = "0,0,75000,50000"')
    succeeds("generate --config site.toml --entities 4 --seconds 1")
    for datagram in take(gateway, 4):
        (vehicle,) = apdus_in(datagram)
        assert vehicle.kind == APPEARANCE
        assert vehicle.location == pytest.approx((37_500, 25_000, 150), abs=2000)
        assert unpack_from(">I", vehicle.data, 16)[0] >> 29 == 1  # the domain of vehicles


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("generate out.pcap --framing snap", "Add --protocol simnet"),
        ("generate out.pcap --protocol simnet --nets 1", "no radios"),
        ("generate out.pcap --protocol hla", '"dis" or "simnet"'),
        ("generate out.pcap --protocol simnet --origin 89,0", "UTM does not reach"),
        ("generate --config site.toml --protocol simnet", "Leave out --protocol"),
        ("record out.pcap --interface lo --protocol simnet --lan-port 3001", "--framing udp"),
        ("replay in.pcap --to 127.0.0.1:9 --framing snap", "needs --interface"),
        ("replay in.pcap --config site.toml", "holds SIMNET"),
        ("plan in.pcap --rate 56kbit --fidelity exact", "allows no SIMNET"),
        ("plan in.pcap --rate 56kbit --far-config site.toml", "--origin"),
        ("plan in.pcap --rate 56kbit --origin north", "is not a place"),
    ],
)
def test_a_mistake_is_explained(stack, arguments, words):
    write_config('listen = "127.0.0.1:8"\nsend_to = "127.0.0.1:9"')
    assert words in refuses(arguments)
    assert not Path("out.pcap").exists()


@pytest.mark.parametrize(("near", "far"), [("simnet", "dis"), ("dis", "simnet")])
def test_each_lan_of_a_plan_speaks_as_its_capture_does(stack, near, far):
    succeeds(f"generate near.pcap --protocol {near} --entities 16 --seconds 6 --mix tanks --parked 0% --action 100%")
    succeeds(f"generate far.pcap --protocol {far} --entities 4 --seconds 6 --site 2")
    figures = planned("near.pcap --far-capture far.pcap --origin 37.9,-85.9 --write out.pcap")
    assert dialects_of("out.pcap") == {WireFormat(far)}
    assert (figures["capture"]["entities"], figures["events"]["lost"], figures["picture"]["missing"]) == (16, 0, 0)
    assert figures["events"]["sent"] > 0
    assert figures["picture"]["moving_error_m"]["mean"] < 0.05


def test_a_thousand_simnet_vehicles_fit_56_kbit_with_their_shots_near_the_error_of_dis_ones(stack):
    """The picture has only just filled by the end, so the errors and their gap are larger than over a minute."""
    for protocol in "dis", "simnet":
        succeeds(f"generate {protocol}.pcap --protocol {protocol} --entities 1000 --seconds 12")
    modern, old = planned("dis.pcap"), planned("simnet.pcap --write out.pcap")
    assert dialects_of("out.pcap") == {WireFormat.SIMNET}
    assert (old["capture"]["entities"], old["line_overflows"]) == (1000, 0)
    assert old["mean_bps"] <= 56_000
    assert old["picture"]["filled_after_s"] < 12
    assert old["picture"]["moving_error_m"]["mean"] < modern["picture"]["moving_error_m"]["mean"] + 0.025
    assert (old["events"]["sent"], old["events"]["lost"]) == (modern["events"]["sent"], 0)
    assert 0 < old["wan_bytes_by_traffic"]["event"] < 1.5 * modern["wan_bytes_by_traffic"]["event"]
