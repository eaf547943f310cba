"""Speech that does not fit its line is recoded, and the far radios notice nothing but the quality."""

import math
from unittest.mock import patch

import numpy as np
import pytest

from gateway.base.clock import MILLISECOND
from gateway.base.outcomes import Fate, Quality
from gateway.replica.messages import playout, talks, voice_frames
from gateway.speech.codecs import SpeechEncoder
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.networks import Network
from tests.support.radios import PCM_8, PCM_16, PCM_16_LITTLE, decoded, likeness, signals_of, talk
from tests.support.tracks import every

TICKS_A_MS = 2**31 / 3_600_000


def carried(exercise, *said, seconds=None):
    for place, each in enumerate(said):
        exercise.near.play(each, after_s=0.1 + 0.05 * place)
    exercise.run(seconds or max(each[-1][0] for each in said) / 1e9 + 2)
    return exercise.far.heard


def assert_stands_for(said, heard, speaker=1, hz=8000, least=0.9):
    sent, got = ([pdu for _, pdu in signals_of(each, speaker)] for each in (said, heard))
    assert [(pdu[:4], pdu[8:32], len(pdu)) for pdu in got] == [(pdu[:4], pdu[8:32], len(pdu)) for pdu in sent]
    apart = [(int.from_bytes(a[4:8]) >> 1) - (int.from_bytes(b[4:8]) >> 1) for a, b in zip(sent, got, strict=True)]
    assert max(map(abs, apart)) < 5 * TICKS_A_MS
    assert likeness(decoded(sent), decoded(got), hz) > least


def qualities(place, peer=0):
    return {quality for quality, count in place.snapshot().peers[peer].signals.items() if count}


RADIOS = {
    "mu-law": {},
    "8-bit": {"encoding": PCM_8, "blocks": (512,)},
    "big-endian at 16 kHz": {"encoding": PCM_16, "hz": 16_000, "blocks": (480,)},
    "little-endian at 44.1 kHz": {"encoding": PCM_16_LITTLE, "hz": 44_100, "blocks": (512,)},
    "48 kHz": {"encoding": PCM_16, "hz": 48_000, "blocks": (960,)},
    "short blocks": {"blocks": (80,)},
    "long blocks with no count": {"blocks": (1000,), "counted": False},
    "odd blocks of many sizes": {"blocks": (301, 322, 479)},
    "stamps that wander": {"stamp_s": lambda time_s: 100 + 1.01 * time_s + 0.02 * math.sin(40 * time_s)},
    "no stamps": {"stamp_s": lambda time_s: 0},
}


@pytest.mark.parametrize("rate", ["56kbit", "16kbit"])
@pytest.mark.parametrize("radio", RADIOS)
def test_each_kind_of_radio_is_heard_in_its_own_form_and_between_its_transmitters(radio, rate):
    exercise, said = two_sites(rate), talk(1, **RADIOS[radio])
    exercise.run(seconds=1)  # on the thinner line, the link's first packets are still leaving
    heard = carried(exercise, said)
    assert_stands_for(said, heard, hz=RADIOS[radio].get("hz", 8000), least=0.85)
    assert [heard[0][1], heard[-1][1]] == [said[0][1], said[-1][1]]
    assert Quality.EXACT not in qualities(exercise.near)


def test_recoded_signals_go_out_at_the_radios_own_pace():
    heard = carried(two_sites("56kbit", jitter="10ms"), talk(1, blocks=(160,)))
    gaps_ms = np.diff([time_ns for time_ns, _ in signals_of(heard, 1)]) / MILLISECOND
    assert np.percentile(np.abs(gaps_ms - 20), 95) < 3


@pytest.mark.parametrize("rate", ["40kbit", "16kbit"])
def test_lost_frames_are_concealed_to_the_end_of_the_transmission(rate):
    """On 16 kbit/s about one transmission in seven is spoilt by where its losses fall, so one of five may be."""
    said, spoilt = talk(1, seconds=6), 0
    for seed in range(1, 6):
        try:
            assert_stands_for(said, carried(two_sites(rate, loss="8%", seed=seed), said), least=0.7)
        except AssertionError:
            spoilt += 1
    assert spoilt <= (rate == "16kbit")


def test_a_lossy_line_with_room_repeats_exact_speech_and_plays_each_signal_once():
    exercise, said = two_sites("512kbit", loss="4%"), talk(1, seconds=20)
    got = [pdu for _, pdu in signals_of(carried(exercise, said), 1)]
    sent = [pdu for _, pdu in signals_of(said, 1)]
    assert got == [pdu for pdu in sent if pdu in set(got)] and len(sent) - len(got) <= 4
    assert not exercise.far.peer().refused.get("late_voice")


def test_a_talker_that_began_exactly_is_recoded_without_a_gap_when_others_join():
    exercise, first = two_sites("96kbit"), talk(1, seconds=5)
    for speaker in 2, 3:
        exercise.near.play(talk(speaker), after_s=1.5)
    heard = carried(exercise, first)
    assert_stands_for(first, heard)
    assert signals_of(heard, 1)[0][1] == first[1][1] and signals_of(heard, 1)[-30][1] != first[-31][1]


def test_a_transmission_stays_whole_when_heavy_events_begin_beside_it():
    exercise, said = two_sites("128kbit"), talk(1, seconds=8)
    noise = np.random.default_rng(1)
    exercise.near.play(
        every(1 / 22, 7, lambda time_s: pdus.pdu(20, 5, pdus.packed_id(7) + noise.bytes(394))), after_s=1
    )
    assert_stands_for(said, carried(exercise, said))


def test_a_peer_can_be_set_never_to_recode():
    exercise = two_sites("56kbit", peer={"recode": False})
    assert not signals_of(carried(exercise, talk(1)), 1) and qualities(exercise.near) == {Quality.REFUSED}


@pytest.mark.parametrize(
    "damage",
    [
        lambda pdu: pdu[:28] + b"\0\7" + pdu[30:],
        lambda pdu: pdu[:24] + bytes(4) + pdu[28:],
        lambda pdu: pdu[:8] + b"\0\x20" + pdu[10:32],
    ],
    ids=["wrong length", "no rate", "no audio"],
)
def test_an_odd_signal_among_recoded_ones_crosses_as_it_is(damage):
    said = talk(1)
    said[20] = said[20][0], damage(said[20][1])
    got = [pdu for _, pdu in signals_of(carried(two_sites("56kbit"), said), 1)]
    assert len(got) == len(said) - 2 and got[19] == said[20][1]


@pytest.mark.parametrize("rate", ["56kbit", "16kbit"])
def test_a_malformed_codec_frame_harms_only_its_own_transmission(rate):
    encode, first = SpeechEncoder.encode, []

    def spoil(encoder, quality, samples):
        first[:] = first or [encoder]
        return b"\x7f\xff\x03" if encoder is first[0] else encode(encoder, quality, samples)

    exercise, other = two_sites(rate), talk(2)
    with patch.object(SpeechEncoder, "encode", spoil):
        assert_stands_for(other, carried(exercise, talk(1), other), speaker=2)
    assert exercise.far.peer().refused["malformed"] == len(other) - 2 and exercise.far.peer().link.sessions == 1


def test_a_slow_vocoder_in_large_blocks_is_not_dropped_for_the_time_that_it_takes():
    noise = np.random.default_rng(1)
    said = list(every(1, 8, lambda time_s: pdus.signal(1, noise.bytes(600), encoding=9, time_s=time_s)))
    said = [(time_ns, pdu[:30] + (8000).to_bytes(2) + pdu[32:]) for time_ns, pdu in said]
    assert [pdu for _, pdu in carried(two_sites("9.6kbit"), said)] == [pdu for _, pdu in said]


def test_the_command_net_is_the_last_to_suffer_and_the_refused_are_named():
    exercise = two_sites("19.2kbit", priority=[{"rank": "high", "frequency": "243MHz"}])
    command = talk(9, frequency_hz=243_000_000)
    for speaker in range(1, 7):
        exercise.near.play(talk(speaker, seconds=6))
    exercise.near.play(command, after_s=1)
    exercise.run(seconds=3)
    nets = exercise.near.peer().nets
    exercise.run(seconds=5)
    assert_stands_for(command, exercise.far.heard, speaker=9)
    assert (nets[0].frequency_hz, nets[0].quality, nets[-1].frequency_hz) == (30_000_000, Quality.REFUSED, 243_000_000)
    assert sum(net.talkers for net in nets) == 7 and exercise.near.said("refused a transmission of speech on 30 MHz")


def test_talkers_beyond_the_encoders_cross_exactly_or_are_refused(monkeypatch):
    monkeypatch.setattr(talks, "MAX_ENCODERS", 1)
    exercise = two_sites("56kbit")
    heard = carried(exercise, talk(1), talk(2))
    assert signals_of(heard, 1) and not signals_of(heard, 2) and exercise.near.peer().fates[Fate.SHED] == 75


def test_talkers_beyond_the_decoders_are_counted(monkeypatch):
    monkeypatch.setattr(playout, "MAX_DECODERS", 1)
    exercise = two_sites("56kbit")
    assert len(signals_of(carried(exercise, talk(1), talk(2)), 1)) == exercise.far.peer().refused["codecs"] == 75


def test_nets_beyond_the_limit_are_not_listed_and_still_cross():
    exercise, speakers = two_sites("100Mbit"), range(1, talks.MAX_NETS + 3)
    for speaker in speakers:
        exercise.near.play(talk(speaker, 0.4, frequency_hz=30_000_000 + 25_000 * speaker)[:-1])
    exercise.run(seconds=0.6)
    assert len(exercise.near.peer().nets) == talks.MAX_NETS
    assert all(signals_of(exercise.far.heard, speaker) for speaker in speakers)


def test_a_signal_of_too_many_packets_is_counted(monkeypatch):
    monkeypatch.setattr(voice_frames, "MAX_PIECES", 2)
    exercise = two_sites("10Mbit")
    heard = carried(exercise, talk(1, 1, blocks=(8000,)), talk(2, 1))
    assert not signals_of(heard, 1) and signals_of(heard, 2) and exercise.near.peer().fates[Fate.SHED] == 1


@pytest.mark.parametrize(("rate", "encodings"), [("56kbit", 1), ("16kbit", 2)])
def test_a_hub_recodes_only_what_does_not_fit_its_next_line(rate, encodings):
    network, said = Network("hub>a hub>b", "56kbit", hub={"lans": [], "peers": {"b": {"rate": rate}}}), talk(1)
    network["a"].play(said, after_s=0.1)
    with patch.object(SpeechEncoder, "encode", autospec=True, side_effect=SpeechEncoder.encode) as encode:
        network.run(5)
    assert_stands_for(said, network["b"].heard, least=0.85)
    assert encode.call_count == encodings * (len(said) - 2)


def later(said, seconds):
    return [(time_ns + round(1e9 * seconds), pdu) for time_ns, pdu in said]


def unpadded(said):
    sizes = [32 + int.from_bytes(pdu[28:30]) // 8 if pdu[2] == 26 else len(pdu) for _, pdu in said]
    return [(at, pdu[:8] + size.to_bytes(2) + pdu[10:size]) for (at, pdu), size in zip(said, sizes, strict=True)]


HABITS = {
    "a change of encoding": lambda: talk(1, 1)[:-1] + later(talk(1, encoding=PCM_16, hz=16_000, blocks=(640,))[1:], 1),
    "a short first Signal": lambda: talk(1, blocks=(8, *[320] * 99)),
    "an empty first Signal": lambda: [(0, pdus.signal(1, b"")), *talk(1)],
    "no padding": lambda: unpadded(talk(1, blocks=(320, 321, 319))),
    "blocks of a second": lambda: talk(1, 4, blocks=(8000,)),
    "an intercom of the same number": lambda: sorted(
        talk(1) + [(at, pdu[:2] + b"\x1f" + pdu[3:]) for at, pdu in talk(1, encoding=PCM_8)[1:-1]]
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_radios_odd_habit_costs_neither_it_nor_its_neighbour_a_signal(habit):
    odd, other = HABITS[habit](), talk(2, seconds=4)
    heard = carried(two_sites("56kbit"), odd, other)
    assert [pdu[8:32] for _, pdu in signals_of(heard, 1)] == [pdu[8:32] for _, pdu in signals_of(odd, 1)]
    assert_stands_for(other, heard, speaker=2)


def test_a_net_takes_its_rank_even_if_its_transmitter_comes_just_after_its_first_signal():
    exercise = two_sites("19.2kbit", priority=[{"rank": "high", "frequency": "243MHz"}])
    keyed, first, *rest = talk(9, frequency_hz=243_000_000)
    for speaker in range(1, 7):
        exercise.near.play(talk(speaker, seconds=6))
    exercise.near.play([first, (first[0] + 5 * MILLISECOND, keyed[1]), *rest], after_s=1)
    exercise.run(seconds=8)
    assert len(signals_of(exercise.far.heard, 9)) >= len(rest) - 1


def test_the_end_of_a_transmission_is_not_concealed_long_after_an_outage_took_it():
    exercise = two_sites("56kbit")
    exercise.near.play(talk(1, seconds=2))
    exercise.cut(20, after_s=1.9)
    exercise.run(seconds=5)
    before = len(signals_of(exercise.far.heard, 1))
    exercise.run(seconds=30)
    assert len(signals_of(exercise.far.heard, 1)) == before > 40
