import pytest

from gateway.base.outcomes import Fate
from tests.support import pdus
from tests.support.exercise import two_sites
from tests.support.loads import (
    LINK_16,
    chat,
    crowd,
    delays_s,
    every,
    fates,
    is_subsequence,
    merged,
    noise,
    of_type,
    payloads,
    speech,
    unknown,
)


def share_heard(said, place) -> float:
    signals = payloads(of_type(said, 26))
    return len(set(signals) & set(place.payloads())) / len(signals)


def are_keyed_first(place) -> bool:
    """Whether each radio's first PDU is its Transmitter."""
    firsts = {payload[12:20]: payload[2] for _, payload in reversed(of_type(place.heard, 25, 26))}
    return set(firsts.values()) == {25}


def test_speech_crosses_unchanged_between_its_transmitters_beside_a_battle():
    exercise = two_sites(rate="56kbit")
    said = speech(1, seconds=4)
    exercise.near.play(crowd(range(1, 500), seconds=6))
    exercise.near.play(said, after_s=1)
    exercise.run(seconds=6)
    assert payloads(of_type(exercise.far.heard, 25, 26)) == payloads(said)
    assert max(delays_s(said, exercise.far.heard, from_s=1)) < 0.2


def test_signals_follow_their_transmitter_under_loss():
    exercise = two_sites(loss="20%")
    for speaker in range(1, 31):
        exercise.near.play(speech(speaker, seconds=0.6), after_s=speaker * 0.3)
    exercise.settle()
    assert are_keyed_first(exercise.far)
    assert len(of_type(exercise.far.heard, 26)) > 0.7 * 30 * 15
    assert set(fates(exercise.near)) == {Fate.DELIVERED, Fate.LOST}


def test_signals_keep_their_order_under_jitter_and_duplication():
    exercise = two_sites(jitter="80ms", line={"duplication": 0.1})
    said = speech(1, seconds=8, interval_s=0.02)
    exercise.near.play(said)
    exercise.settle()
    assert is_subsequence(payloads(of_type(exercise.far.heard, 26)), payloads(said))
    assert share_heard(said, exercise.far) > 0.97


def test_a_radio_that_is_keyed_again_at_once_keeps_its_order_under_jitter():
    exercise = two_sites(jitter="100ms", loss="5%")
    takes = [speech(1, seconds=0.2, interval_s=0.02, take=take) for take in range(30)]
    for take, said in enumerate(takes):
        exercise.near.play(said, after_s=take * 0.201)
    exercise.settle()
    assert is_subsequence(payloads(of_type(exercise.far.heard, 26)), [each for said in takes for _, each in said])
    assert len(of_type(exercise.far.heard, 26)) > 200


def test_voice_that_is_held_up_too_long_is_dropped_and_the_speaker_then_goes_on():
    exercise = two_sites(rate="128kbit")
    said = speech(1, seconds=6)
    exercise.near.play(said)
    exercise.near.send(chat(2, 1, 15_000), after_s=1)
    exercise.settle()
    delays = delays_s(of_type(said, 26), exercise.far.heard)
    assert max(each for each in delays if each < 100) < 0.4
    assert max(delays[75:]) < 0.1
    assert set(fates(exercise.near)) == {Fate.DELIVERED, Fate.EXPIRED}
    assert exercise.near.said("voice PDUs that were too late to play")


def test_voice_that_the_path_delays_is_dropped_on_arrival():
    exercise = two_sites()
    said = speech(1, seconds=4)
    exercise.near.play(said)
    exercise.after(2, lambda: exercise.change_line(delay_s=0.6))
    exercise.after(2.3, lambda: exercise.change_line(delay_s=0.05))
    exercise.settle()
    assert max(each for each in delays_s(of_type(said, 26), exercise.far.heard) if each < 100) < 0.35
    assert exercise.far.peer().refused["late_voice"] >= 6


@pytest.mark.parametrize("outage_s", [0.5, 2, 8])
def test_speakers_are_heard_again_after_an_outage(outage_s):
    exercise = two_sites(rate="256kbit")
    talks = [speech(speaker, seconds=outage_s + 5) for speaker in (1, 2, 3)]
    exercise.near.play(merged(*talks))
    exercise.cut(outage_s, after_s=1)
    exercise.settle()
    assert [share_heard(said[-40:], exercise.far) for said in talks] == [1, 1, 1]


def test_when_there_is_room_for_two_speakers_the_third_is_dropped_whole():
    exercise = two_sites(rate="100kbit")
    talks = [speech(1, seconds=3), speech(2, seconds=6), speech(3, seconds=5), speech(4, seconds=2)]
    for said, after_s in zip(talks, (0, 0.5, 1, 4), strict=True):
        exercise.near.play(said, after_s=after_s)
    exercise.settle()
    assert [share_heard(said, exercise.far) for said in talks] == [1, 1, 0, 1]
    assert fates(exercise.near)[Fate.SHED] == 125
    assert len(of_type(exercise.far.heard, 25)) == 8
    assert exercise.near.said("in whole transmissions for which the line has no room")


def test_when_the_line_slows_the_newest_speaker_goes_and_the_oldest_stays():
    exercise = two_sites(rate="128kbit")
    talks = [speech(speaker, seconds=14) for speaker in (1, 2, 3)]
    for place, said in enumerate(talks):
        exercise.near.play(said, after_s=place * 0.11)
    exercise.after(2, lambda: exercise.change_line(rate_bps=95_000))
    exercise.settle()
    assert [share_heard(said[-100:], exercise.far) for said in talks] == [1, 1, 0]


def test_an_open_microphone_that_was_refused_is_tried_again():
    exercise = two_sites(rate="56kbit")
    endless = speech(2, seconds=35, size=400, interval_s=0.1)
    exercise.near.play(speech(1, seconds=2))
    exercise.near.play(endless, after_s=1)
    exercise.settle()
    assert share_heard(endless[:290], exercise.far) == 0
    assert share_heard(endless[-40:], exercise.far) == 1


@pytest.mark.parametrize(("mtu", "size"), [(400, 960), (1228, 4000)])
def test_signals_larger_than_the_mtu_cross_whole(mtu, size):
    exercise = two_sites(peer={"mtu": mtu})
    said = speech(1, seconds=3, size=size, interval_s=0.1)
    exercise.near.play(said)
    exercise.settle()
    assert exercise.far.payloads() == payloads(said)


def test_a_signal_that_loses_a_piece_is_lost_whole_and_counted_so():
    exercise = two_sites(rate="512kbit", loss="10%")  # with no room for copies
    said = speech(1, seconds=8, size=4000, interval_s=0.1)
    exercise.near.play(said)
    exercise.settle()
    assert is_subsequence(exercise.far.payloads(), payloads(said))
    assert 30 < fates(exercise.near)[Fate.DELIVERED] <= len(exercise.far.heard) < len(said)


def test_a_thin_line_carries_a_narrow_vocoder_and_refuses_a_wide_one():
    exercise = two_sites(rate="9.6kbit")
    narrow, wide = speech(1, seconds=6, size=28, interval_s=0.09), speech(2, seconds=2)
    exercise.near.play(wide)
    exercise.near.play(narrow, after_s=0.5)
    exercise.settle()
    assert (share_heard(narrow, exercise.far), share_heard(wide, exercise.far)) == (1, 0)


def test_signals_whose_headers_vary_cross_unchanged():
    exercise = two_sites()
    sent = every(0.02, 1, lambda number: pdus.signal(1, noise(number * 4, number), encoding=1 + number % 2))
    exercise.near.play(sent)
    exercise.settle()
    assert exercise.far.payloads() == payloads(sent)


def test_data_link_signals_are_reliable_through_loss_and_an_outage():
    exercise = two_sites(loss="20%", jitter="40ms")
    sent = every(0.1, 10, lambda number: pdus.signal(1, noise(40, number), **LINK_16))
    exercise.near.play(sent)
    exercise.cut(seconds=6, after_s=2)
    exercise.settle()
    assert exercise.far.payloads() == payloads(sent)


def test_data_link_signals_stay_between_their_transmitters():
    exercise = two_sites(rate="56kbit", loss="10%")
    parts = (
        lambda number: pdus.transmitter(1, keyed=True, stamp=number),
        lambda number: pdus.signal(1, noise(40, number), **LINK_16),
        lambda number: pdus.transmitter(1, keyed=False, stamp=number),
    )
    sent = [(number // 3 * 200_000_000, parts[number % 3](number)) for number in range(90)]
    exercise.near.play(sent)
    exercise.near.play((0, unknown(number, 1000)) for number in range(15))
    exercise.settle()
    is_keyed, signals = False, 0
    for _, payload in of_type(exercise.far.heard, 25, 26):
        if payload[2] == 25:
            is_keyed = payload[28] == 2
        signals += payload[2] == 26 and is_keyed
    assert (signals, is_keyed) == (30, False)


@pytest.mark.parametrize("rank", ["high", "low"])
def test_ranked_voice_is_reliable_and_stays_between_its_transmitters(rank):
    exercise = two_sites(rate="256kbit", loss="10%", priority=[{"rank": rank, "pdu_type": 26}])
    said = speech(1, seconds=3)
    exercise.near.play(said)
    exercise.settle()
    assert exercise.far.payloads() == payloads(said)
