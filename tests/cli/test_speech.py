"""Speech in `generate`, `plan` and `dump`."""

import json
import re
import wave

import numpy as np
import pytest

from gateway.wire.capture import CaptureWriter
from tests.cli.in_process import longhaul, succeeds
from tests.support.radios import likeness, talk, voice


def write_wav(path, hz=8000, width=2, channels=1):
    samples = np.repeat(voice(20, hz), channels)
    content = (
        (samples // 256 + 128).astype("u1")
        if width == 1
        else (samples << 16).astype("<i4").view("u1").reshape(-1, 4)[:, 4 - width :]
    )
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, hz, 0, "NONE", ""))
        file.writeframes(content.tobytes())
    return path


def read_wav(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(int)


@pytest.fixture
def two_nets(tmp_path):
    said = talk(1, seconds=6) + talk(2, seconds=6, frequency_hz=243_000_000)
    with CaptureWriter(tmp_path / "nets.pcap") as writer:
        for time_ns, payload in sorted(said, key=lambda each: each[0]):
            writer.write(10**18 + time_ns, payload)
    return tmp_path / "nets.pcap"


@pytest.mark.parametrize("form", [{}, {"hz": 44_100, "width": 3, "channels": 2}, {"hz": 11_025, "width": 1}], ids=str)
def test_a_wav_files_speech_is_said_by_generate_and_saved_again_by_dump(tmp_path, form):
    succeeds(f"generate {tmp_path}/a.pcap --entities 4 --seconds 8 --speech {write_wav(tmp_path / 'in.wav', **form)}")
    succeeds(f"dump {tmp_path}/a.pcap --wav {tmp_path}/out.wav")
    assert likeness(voice(20)[:12_000], read_wav(tmp_path / "out.wav")[:12_000]) > 0.95


def test_a_file_that_is_no_wav_is_named(tmp_path, two_nets):
    result = longhaul(f"generate {tmp_path}/a.pcap --speech {two_nets}")
    assert result.status == 2 and "not a WAV file" in result.err


def test_dump_asks_which_net_and_saves_only_that(tmp_path, two_nets):
    assert "speech on 30MHz, 243MHz" in longhaul(f"dump {two_nets} --wav {tmp_path}/out.wav").err
    succeeds(f"dump {two_nets} --wav {tmp_path}/out.wav --frequency 243MHz")
    assert likeness(voice(6, seed=2), read_wav(tmp_path / "out.wav")) > 0.99


def test_dump_shows_a_radios_id_frequency_and_encoding(two_nets):
    transmitter, _, signal = succeeds(f"dump {two_nets}").splitlines()[:3]
    assert "entity=1:1:1 radio=1" in transmitter and "frequency=30000000" in transmitter
    assert "entity=1:1:1 radio=1" in signal and "audio=mu-law" in signal and "sample_rate=8000" in signal


@pytest.mark.parametrize(
    ("rate", "verdict", "quality"),
    [("512kbit", "fits", "exact"), ("64kbit", "fits", "opus_12k"), ("19.2kbit", "tight", "codec2_3200")],
)
def test_plan_counts_recoded_speech_as_delivered_and_judges_its_quality(tmp_path, two_nets, rate, verdict, quality):
    answer = json.loads(succeeds(f"plan {two_nets} --rate {rate} --json --html {tmp_path}/plan.html"))
    signals = answer["speech_signals"]
    assert (answer["verdict"], answer["voice"]["lost"], max(signals, key=signals.get)) == (verdict, 0, quality)
    assert "How speech crossed" in (tmp_path / "plan.html").read_text()


def test_plans_table_gives_the_fidelity_and_the_share_of_each_quality(two_nets):
    text = succeeds(f"plan {two_nets} --rate 64kbit")
    assert re.search(r"\n  Fidelity +standard", text) and re.search(r"\nSpeech\n  Opus, 12k +100%", text)
