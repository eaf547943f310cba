"""`record`, `replay` and `generate`, on real sockets: loopback, and interfaces in namespaces."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.lab.traffic import battle
from gateway.wire import dis
from gateway.wire.capture import CaptureWriter, read_datagrams
from gateway.wire.stamps import SECOND_TICKS, ticks_apart
from tests.cli.in_process import refuses, succeeds
from tests.support.namespaces import Host, cable, eventually
from tests.support.sockets import take, udp, waiting

PDUS = [pdu for _, pdu in battle(3, 1)][:3]


@pytest.fixture
def stack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with CaptureWriter("in.pcap") as writer:
        for number, pdu in enumerate(PDUS):
            writer.write(1000 * SECOND + number * 200 * MILLISECOND, pdu)
    with ExitStack() as stack:
        yield stack


def address(sock) -> str:
    return "{}:{}".format(*sock.getsockname())


def write_config(*lans: str) -> None:
    tables = "".join(f"[[lan]]\n{lan}\n" for lan in lans)
    Path("site.toml").write_text(f'[site]\nname = "knox"\nkey = "knox.pem"\n{tables}')


def start(stack: ExitStack, arguments: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "gateway", *arguments.split()]
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    return process


def await_words(process: subprocess.Popen, words: str) -> None:
    assert any(words in line for line in process.stderr)


def test_replay_sends_the_same_bytes_no_faster_than_asked(stack):
    receiver = stack.enter_context(udp())
    began_s = time.monotonic()
    assert "Sent 3 datagrams" in succeeds(f"replay in.pcap --to {address(receiver)} --speed 2")
    assert time.monotonic() - began_s >= 0.2
    assert take(receiver, 3) == PDUS


def test_a_looped_replay_has_rising_stamps(stack):
    receiver = stack.enter_context(udp())
    succeeds(f"replay in.pcap --to {address(receiver)} --speed 100 --loop 3")
    heard = take(receiver, 9)
    assert [pdu[8:] for pdu in heard] == [pdu[8:] for pdu in PDUS] * 3
    first, second, third = (dis.stamp_of(pdu) // 2 for pdu in heard[::3])
    steps_s = [ticks_apart(second, first) / SECOND_TICKS, ticks_apart(third, second) / SECOND_TICKS]
    assert steps_s == pytest.approx([1.4, 1.4], abs=1e-3)


def test_with_a_config_traffic_goes_to_where_the_gateway_listens(stack):
    gateway, simulator = stack.enter_context(udp()), stack.enter_context(udp())
    write_config(
        'name = "radio"\ninterface = "absent0"',
        f'name = "play"\nlisten = "0.0.0.0:{gateway.getsockname()[1]}"\nsend_to = "{address(simulator)}"',
    )
    assert "It has: radio, play" in refuses("replay in.pcap --config site.toml")
    succeeds("replay in.pcap --config site.toml --lan play --speed 100")
    assert take(gateway, 3) == PDUS
    assert not waiting(simulator, 0.01)


def test_generate_writes_the_battle_that_was_asked_for(stack):
    succeeds("generate out.pcap --entities 9 --seconds 4 --mix air --parked 0% --site 7 --nets 1 --seed 5 --no-fire")
    wanted = battle(9, 4, 5, mix="air", parked=0, site=7, nets=1, fire=False)
    assert [each[:2] for each in read_datagrams("out.pcap")] == [(at // 1000 * 1000, pdu) for at, pdu in wanted]


def test_a_second_live_battle_is_stamped_later_than_the_first(stack):
    receiver, stamps = stack.enter_context(udp()), []
    for _ in range(2):
        succeeds(f"generate --to {address(receiver)} --entities 1 --seconds 1 --parked 100%")
        stamps.append(dis.stamp_of(take(receiver, 1)[0]) // 2)
        time.sleep(0.01)
    assert ticks_apart(stamps[1], stamps[0]) > 0


def test_ctrl_c_leaves_a_whole_generated_file(stack):
    process = start(stack, "generate out.pcap --entities 200 --seconds 3000")
    eventually(lambda: Path("out.pcap").exists() and Path("out.pcap").stat().st_size, "the first packets")
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    assert f"Wrote {len(list(read_datagrams('out.pcap', warn=pytest.fail))):,} datagrams" in process.stdout.read()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_record_keeps_all_that_arrived_before_it_was_stopped(stack, ending):
    sender = stack.enter_context(udp())
    with udp() as spare:
        receiver = spare.getsockname()
    write_config(f'listen = "{address(sender)}"\nsend_to = "{receiver[0]}:{receiver[1]}"')
    process = start(stack, "record out.pcap --config site.toml")
    await_words(process, "Recording")
    sent, began_ns = [*PDUS, b"", bytes(65_507)], time.time_ns()
    for payload in sent:
        sender.sendto(payload, receiver)
    process.send_signal(ending)
    assert process.wait(30) == 0
    recorded = list(read_datagrams("out.pcap", warn=pytest.fail))
    assert [each[1:] for each in recorded] == [(payload, sender.getsockname(), receiver) for payload in sent]
    assert began_ns - SECOND < recorded[0].time_ns < time.time_ns()


@pytest.mark.parametrize(("flags", "destination"), [("", "10.1.0.255"), ("--multicast 239.1.2.3", "239.1.2.3")])
def test_a_replay_on_one_host_is_recorded_on_another(stack, flags, destination):
    speaker, listener = Host(stack), Host(stack)
    cable((speaker, "eth1", "10.1.0.1/24"), (listener, "eth1", "10.1.0.2/24"))
    with listener.inside():
        process = start(stack, f"record out.pcap --interface eth1 --lan-port 3001 {flags}")
    await_words(process, "Recording")
    with speaker.inside():
        succeeds(f"replay in.pcap --interface eth1 --lan-port 3001 --speed 100 {flags}")
    eventually(lambda: Path("out.pcap").stat().st_size == Path("in.pcap").stat().st_size, "the recording to be flushed")
    recorded = [(each.payload, each.source[0], each.destination) for each in read_datagrams("out.pcap")]
    assert recorded == [(pdu, "10.1.0.1", (destination, 3001)) for pdu in PDUS]


def test_a_timed_recording_of_a_silent_lan_ends_by_itself(stack):
    with udp() as spare:
        receiver = address(spare)
    assert "Recorded 0 datagrams" in succeeds(f"record in.pcap --overwrite --listen {receiver} --seconds 0.1")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("replay in.pcap", "Name the LAN"),
        ("generate", "Name one place"),
        ("record out.pcap", "Name the LAN"),
        ("generate out.pcap --to EAR", "Name one place"),
        ("replay in.pcap --to EAR --interface absent0", "exactly one way"),
        ("replay in.pcap --to EAR --lan-port 3001", "only with --interface"),
        ("replay in.pcap --to 3000", "--to"),
        ("replay in.pcap --interface absent0", "no interface"),
        ("replay in.pcap --to EAR --speed nan", "--speed"),
        ("replay in.pcap --to EAR --loop 0", "--loop"),
        ("replay in.pcap --to EAR --port 9", "3000 (3)"),
        ("replay site.toml --to EAR", "not a pcap"),
        ("record out.pcap --listen EAR", "another program holds"),
        ("record in.pcap --listen EAR", "--overwrite"),
        ("record site.toml --config site.toml --overwrite", "would overwrite"),
        ("record knox.pem --config site.toml --overwrite", "would overwrite"),
        ("generate site.toml", "--overwrite"),
        ("generate out.pcap --entities 0", "--entities"),
        ("generate out.pcap --seconds inf", "--seconds"),
        ("generate out.pcap --seed -1", "--seed"),
        ("generate out.pcap --mix navy", "combined"),
        ("generate out.pcap --parked 20", "no unit"),
        ("generate out.pcap --entities 8 --nets 3", "from 0 to 2"),
        ("generate out.pcap --origin 95,0", "latitude"),
        ("generate out.pcap --origin knox", "not a place"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_sent_or_written(stack, arguments, words):
    receiver = stack.enter_context(udp())
    write_config('interface = "absent0"')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in refuses(arguments.replace("EAR", address(receiver)))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert not waiting(receiver, 0.001)
