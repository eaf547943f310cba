from collections import Counter

import pytest

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.outcomes import Quality
from gateway.base.varint import MalformedError
from gateway.replica.messages import voice_frames
from gateway.replica.messages.playout import MAX_HELD, MAX_TALKS, Playout
from tests.support import pdus

GAP_NS, SPARE_NS = 5 * MILLISECOND, 250 * MILLISECOND


def signal(sequence: int) -> bytes:
    return pdus.signal(1, sequence.to_bytes(4))


class Listener:
    def __init__(self) -> None:
        self.refused = Counter()
        self.playout = Playout(0, self.refused)

    def announce(self, number: int = 0, now_ns: int = 0) -> None:
        self.playout.take_talk(now_ns, 0, voice_frames.TALK_HEADER.pack(number, 0, len(signal(0))) + signal(0)[:32])

    def take(self, *sequences: int, now_ns: int = 0, flags: int = 0) -> list[bytes]:
        for each in sequences:
            frame = voice_frames.FRAME_HEADER.pack(voice_frames.WHOLE | flags, each % voice_frames.SEQUENCES) + signal(
                each
            )
            self.playout.take_frame(now_ns, Quality.EXACT, frame, SPARE_NS)
        return [each.data for each in self.playout.play(now_ns)]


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


def test_speech_goes_on_after_an_outage():
    listener = Listener()
    listener.announce()
    listener.take(0)
    listener.take(250, now_ns=5 * SECOND)
    assert listener.take(now_ns=5 * SECOND + GAP_NS) == [signal(250)]


def test_pieces_are_joined_in_any_order_but_only_with_their_own_signals():
    listener = Listener()
    listener.announce()
    for number, place, piece in (1, 0x81, signal(1)[9:]), (0, 0, signal(0)[:9]), (1, 0, signal(1)[:9]):
        head = voice_frames.FRAME_HEADER.pack(voice_frames.WHOLE | voice_frames.PIECE, number)
        listener.playout.take_frame(0, Quality.EXACT, head + bytes([place]) + piece, SPARE_NS)
    assert listener.take(now_ns=GAP_NS) == [signal(1)]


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
        Listener().playout.take_frame(0, Quality.EXACT, bytes(2), SPARE_NS)


@pytest.mark.parametrize(
    ("flags", "size"), [(voice_frames.WHOLE, 0), (voice_frames.WHOLE, 31), (0, 3), (voice_frames.WHOLE, 65_508)]
)
def test_what_cannot_be_a_signal_is_counted_and_not_played(flags, size):
    listener = Listener()
    listener.announce()
    listener.playout.take_frame(0, Quality.EXACT, voice_frames.FRAME_HEADER.pack(flags, 0) + bytes(size), SPARE_NS)
    assert listener.take(1) + listener.take(now_ns=GAP_NS) == [signal(1)]
    assert listener.refused == {"malformed": 1}


def test_a_second_frame_with_the_number_of_one_that_waits_is_counted():
    listener = Listener()
    assert listener.take(1, 1) == [] and listener.refused == {"late_voice": 1}
