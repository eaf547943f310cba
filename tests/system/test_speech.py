"""Recoded speech between real processes."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from gateway.wire.capture import CaptureWriter
from tests.support import needs
from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.radios import decoded, likeness, signals_of
from tests.support.talkers import conversation, play
from tests.system.sites import Site


def test_four_talkers_cross_56_kbit_and_tshark_reads_the_far_signals(stack, tmp_path):
    knox, rucker = Site(stack, tmp_path, "knox"), Site(stack, tmp_path, "rucker")
    keys = {"rate": "56kbit", "voice_deadline": "2s"}  # so that a busy machine loses none
    knox.knows(rucker, address=rucker.address, **keys)
    rucker.knows(knox, **keys)
    start(knox, rucker)
    wait_until_linked(knox, rucker)
    with ThreadPoolExecutor() as pool:
        playing = pool.submit(play, knox, rucker, conversation(4, seconds=4))
        eventually(lambda: re.search(r"30.025MHz +rucker +1 +(Opus|Codec 2)", knox.verb("status").out), "its net")
        sent, heard = playing.result()
    for speaker in range(1, 5):
        said, got = ([pdu for _, pdu in signals_of(each, speaker)] for each in (sent, heard))
        assert len(got) == len(said) and likeness(decoded(said), decoded(got)) > 0.8
    assert knox.metric("peer_speech_signals_total", quality="exact") == 0
    with CaptureWriter(tmp_path / "far.pcap") as writer:
        for time_ns, payload in heard:
            writer.write(time_ns, payload)
    command = [needs.program("tshark"), "-r", "-", "-Y", "dis.pdu_type == 26 && !_ws.malformed", "-Tfields"]
    command += ["-edis.radio.encoding_type.audio", "-edis.radio.sample_rate", "-edis.radio.num_of_samples"]
    result = subprocess.run(command, input=(tmp_path / "far.pcap").read_bytes(), capture_output=True, check=True)
    assert result.stdout.decode().splitlines() == ["1\t8000\t320"] * 400
