from collections import Counter

import pytest

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.varint import MalformedError
from gateway.replica.messages import voice_frames
from gateway.replica.messages.playout import MAX_HELD, MAX_TALKS, Playout
from tests.support import pdus

GAP_NS, SPARE_NS = 20 * MILLISECOND, 250 * MILLISECOND


def signal(sequence: int) -> bytes:
    return pdus.signal(1, sequence.to_bytes(4))


class Listener:
    def __init__(self) -> None:
        self.refused = Counter()
        self.playout = Playout(self.refused)

    def announce(self, number: int = 0, now_ns: int = 0) -> None:
        self.playout.take_talk(
            now_ns, 0, voice_frames.FRAME_HEADER.pack(number, 0) + voice_frames.template_of(signal(0))
        )

    def take(self, *sequences: int, now_ns: int = 0, flags: int = 0) -> list[bytes]:
        for each in sequences:
            frame = voice_frames.FRAME_HEADER.pack(voice_frames.WHOLE | flags, each % voice_frames.SEQUENCES) + signal(
                each
            )
            self.playout.take_frame(now_ns, frame, GAP_NS, SPARE_NS)
        return [played for _, played in self.playout.play(now_ns)]


def test_a_frame_waits_briefly_for_one_that_it_overtook_and_the_straggler_is_refused():
    listener = Listener()
    listener.announce()
    assert listener.take(1) == []
    assert listener.take(0, 3) == [signal(0), signal(1)]
    assert listener.playout.deadline_ns == GAP_NS
    assert listener.take(now_ns=GAP_NS) == [signal(3)]
    assert listener.take(2, now_ns=GAP_NS) == []
    assert listener.refused == {"late_voice": 1}


def test_frames_wait_for_their_talk_record_until_they_are_too_late():
    listener = Listener()
    assert listener.take(0) == listener.take(1, now_ns=SPARE_NS) == []
    listener.announce(now_ns=SPARE_NS)
    assert listener.take(now_ns=2 * SPARE_NS) == [signal(1)]
    assert (listener.refused, listener.playout.deadline_ns) == ({"late_voice": 1}, NEVER)


def test_a_radios_next_transmission_flushes_the_last_and_shuts_out_its_stragglers():
    listener = Listener()
    listener.announce(voice_frames.TALK_IDS - 1)
    listener.take(2, flags=voice_frames.TALK_IDS - 1)
    listener.announce(0)
    assert listener.take(0) == [signal(2), signal(0)]
    assert listener.take(3, flags=voice_frames.TALK_IDS - 1) == []


def test_speech_goes_on_when_an_outage_hides_most_of_a_lap_of_sequence_numbers():
    listener = Listener()
    listener.announce()
    listener.take(0)
    assert listener.take(250, now_ns=5 * SECOND) == [signal(250)]


def test_pieces_from_either_side_of_a_whole_lap_are_not_joined():
    listener = Listener()
    listener.announce()
    listener.take(0, flags=voice_frames.CONTINUES)
    assert listener.take(257, now_ns=5 * SECOND, flags=voice_frames.CONTINUED) == []


def test_what_is_held_is_bounded_and_the_excess_counted():
    listener = Listener()
    listener.take(*range(MAX_HELD + 3))
    assert listener.refused == {"late_voice": 3}
    for number in range(1, MAX_TALKS + 1):
        listener.announce(number)
    assert listener.refused == {"late_voice": 3 + MAX_HELD}


def test_what_is_cut_short_is_malformed():
    with pytest.raises(MalformedError):
        Listener().playout.take_talk(0, 0, bytes(34))
    with pytest.raises(MalformedError):
        Listener().playout.take_frame(0, bytes(2), GAP_NS, SPARE_NS)


@pytest.mark.parametrize(
    ("flags", "size"), [(voice_frames.WHOLE, 0), (voice_frames.WHOLE, 31), (0, 3), (voice_frames.WHOLE, 65_508)]
)
def test_what_cannot_be_a_signal_is_counted_and_not_played(flags, size):
    listener = Listener()
    listener.announce()
    listener.playout.take_frame(0, voice_frames.FRAME_HEADER.pack(flags, 0) + bytes(size), GAP_NS, SPARE_NS)
    assert listener.take(1) == [signal(1)]
    assert listener.refused == {"malformed": 1}


def test_a_second_frame_with_the_number_of_one_that_waits_is_counted():
    listener = Listener()
    assert listener.take(1, 1) == [] and listener.refused == {"late_voice": 1}
