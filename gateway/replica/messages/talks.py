"""The transmissions that are going to one peer: what each really takes, and in what quality each may cross.

A transmission is admitted or refused as it starts, because half of the Signals of two speakers is no use to anyone.
"""

from collections import Counter
from dataclasses import dataclass

from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.base.outcomes import Quality
from gateway.base.recent import Recent
from gateway.base.snapshot import NetSnapshot
from gateway.replica.messages import voice_frames as frames
from gateway.replica.messages.ledger import Ledger
from gateway.replica.settings import NORMAL, PeerSettings
from gateway.speech.allocation import Budget, Claim, share_out
from gateway.speech.audio import CVSD, AudioFormat
from gateway.speech.codecs import USUAL_BPS, SpeechEncoder
from gateway.wire import status
from gateway.wire.status import SIGNAL_HEADER_BYTES
from gateway.world.messages import Message

Radio = tuple[int, bytes]  # a channel, and the subject of its Transmitter

MAX_TALKS = 1024
MAX_ENCODERS = 128  # beyond which a transmission crosses exactly, or is refused
MAX_NETS = 64  # that a snapshot lists
PAUSE_NS = 500 * MILLISECOND  # a silence this long ends a transmission, unless its Signals are as long themselves
RETRY_NS = 30 * SECOND  # a radio that is on the air for longer is an open microphone, and may never pause
REVIEW_NS = 250 * MILLISECOND
MEASURED_NS = SECOND  # from when a radio's own pace is believed, rather than its header
UNKNOWN_BPS, UNKNOWN_INTERVAL_NS = 16_000, 40 * MILLISECOND  # for a vocoder whose header says nothing of its pace
RISE_AFTER_NS, SWITCH_AFTER_NS = 2 * SECOND, 10 * SECOND  # from a fall in quality to a rise, and to a better codec
LEAST_FIRST_INTERVAL_NS = 20 * MILLISECOND  # since a radio's first Signal is often shorter than the rest
MOST_UNLIKE = 2  # a recoded transmission ends after more Signals than this in a row that cannot be recoded
PEAK = 1.35  # a codec's largest frames, with a packet's acknowledgement, are this many times its usual ones
SQUEEZE, SQUEEZE_NS = 0.7, 5 * SECOND  # late speech cuts the budget to this share, for this long


@dataclass(slots=True)
class Talk:
    """One transmission."""

    audio: AudioFormat | None  # None if it cannot be recoded
    frequency_hz: int
    rank: int
    began_ns: int
    heard_ns: int
    interval_ns: float  # between its Signals
    signal_bytes: float
    best: Quality = Quality.EXACT  # less for speech that reached this site already recoded
    may_recode: bool = False
    quality: Quality = Quality.EXACT
    copies: int = 1
    fell_ns: int = -NEVER
    refused_ns: int = NEVER
    signals: int = 0
    is_measured: bool = False
    header: bytes = b""  # of the latest Signal that was of its format, without the stamp
    unlike: int = 0
    encoder: SpeechEncoder | None = None
    id: int | None = None  # once the peer has been told of it
    turn: int = 0  # how many had been announced before it
    first_number: int = 0  # of the Signal that it was announced with
    template: bytes = b""  # that Signal's header
    announced: AudioFormat | None = None  # and its format

    @property
    def is_refused(self) -> bool:
        return self.refused_ns != NEVER

    def is_over(self, now_ns: int) -> bool:
        return now_ns - self.heard_ns > max(PAUSE_NS, 2.5 * self.interval_ns)

    def goes_on_with(self, signal: bytes) -> bool:
        """Whether a Signal belongs to this transmission. After a change of format, a radio is admitted afresh."""
        header = status.unstamped_header(signal)
        if header == self.header or (self.audio and self.audio.samples_in(signal)):
            self.header, self.unlike = header, 0
            return True
        self.unlike += self.audio is not None
        return self.unlike <= MOST_UNLIKE and AudioFormat.of(signal) is None

    def hear(self, signal: Message) -> None:
        self.signals, self.heard_ns = self.signals + 1, signal.time_ns
        self.signal_bytes += (len(signal.data) - self.signal_bytes) / self.signals
        self.is_measured = self.signals > 2 and self.heard_ns - self.began_ns >= MEASURED_NS
        if self.is_measured:
            self.interval_ns = (self.heard_ns - self.began_ns) / (self.signals - 1)
        elif self.audio and self.signals > 2:
            samples = round(self.signal_bytes - SIGNAL_HEADER_BYTES) // self.audio.width
            self.interval_ns = max(MILLISECOND, self.audio.duration_ns(samples))

    @property
    def content_bps(self) -> float:
        if self.audio and not self.is_measured:
            return 8 * self.audio.width * self.audio.sample_hz
        return 8 * SECOND / self.interval_ns * (self.signal_bytes - SIGNAL_HEADER_BYTES)

    @property
    def exact_bps(self) -> float:
        return self.content_bps + 8 * SECOND / self.interval_ns * frames.EXACT_HEADER_BYTES

    @property
    def whole_bps(self) -> float:
        """Roughly what it takes, if this site does not recode it."""
        return USUAL_BPS.get(self.best) or self.exact_bps

    def claim(self, now_ns: int, most_frame_bytes: int) -> Claim:
        """The qualities that it may have now, and what each costs. After a fall, it may rise only slowly."""
        a_second, audio = SECOND / self.interval_ns, self.audio
        costs_bps = {Quality.EXACT: self.exact_bps}
        if audio and (self.may_recode or self.best < Quality.EXACT):
            pace = self.content_bps / (8 * audio.width * audio.sample_hz)
            header_bps = 8 * a_second * frames.RECODED_HEADER_BYTES
            fitting = {
                quality: bps
                for quality, bps in USUAL_BPS.items()
                if quality in (Quality.CODEC2_1600, self.best) or PEAK * pace * bps / 8 / a_second <= most_frame_bytes
            }
            costs_bps = {quality: pace * bps + header_bps for quality, bps in fitting.items()} | costs_bps
        waited_ns = now_ns - self.fell_ns
        best = self.best
        if waited_ns < SWITCH_AFTER_NS:
            ceiling = Quality.OPUS_12K if self.quality > Quality.CODEC2_3200 else Quality.CODEC2_3200
            best = self.quality if waited_ns < RISE_AFTER_NS else ceiling
        worst, best = (Quality.CODEC2_1600, min(best, self.best)) if self.may_recode else (self.best, self.best)
        allowed = {quality: bps for quality, bps in costs_bps.items() if worst <= quality <= best}
        return Claim(self.rank, allowed, self.quality if self.signals else Quality.REFUSED)


def _stated_interval_ns(signal: bytes, audio: AudioFormat | None) -> float:
    """What a radio's first Signal says of its pace. Many leave their counts at 0, so size and rate come first."""
    fields, bits = status.signal_fields(signal), 8 * (len(signal) - SIGNAL_HEADER_BYTES)
    if audio:
        return max(LEAST_FIRST_INTERVAL_NS, audio.duration_ns(audio.samples))
    samples = bits if fields.encoding == CVSD else fields.samples
    if fields.sample_hz and 0.005 <= samples / fields.sample_hz <= 2:
        return SECOND * samples / fields.sample_hz
    return min(2 * SECOND, max(UNKNOWN_INTERVAL_NS, SECOND * bits / UNKNOWN_BPS))


class Talks:
    """Admits transmissions, and gives each its quality."""

    def __init__(self, settings: PeerSettings, ledger: Ledger) -> None:
        self.settings, self._ledger = settings, ledger
        self.by_radio: dict[Radio, Talk] = {}  # the oldest first
        self.budget, self.most_copies = Budget(0, 0, 0, 0), 1
        self.most_frame_bytes = 0
        self.review_ns, self.is_short = 0, False  # short: the speech would not all fit as it is
        self._paces: Recent[tuple[Radio, int], float] = Recent(MAX_TALKS)  # measured, by radio and size of Signal
        self._squeeze, self._squeezed_ns = 1.0, -NEVER

    def current(self, now_ns: int, radio: Radio, signal: bytes, frequency_hz: int) -> Talk | None:
        """The transmission that a Signal is part of, unless it must begin another."""
        talk = self.by_radio.get(radio)
        if talk is None or talk.is_over(now_ns) or now_ns - talk.refused_ns > RETRY_NS or not talk.goes_on_with(signal):
            return None
        if frequency_hz != talk.frequency_hz and self._rank_of(frequency_hz) != talk.rank:
            return None
        talk.frequency_hz = frequency_hz
        return talk

    def configure(self, settings: PeerSettings) -> None:
        """Under new rules for speech, each transmission is admitted afresh with its next Signal."""
        if (settings.recodes, settings.net_ranks) != (self.settings.recodes, self.settings.net_ranks):
            self.by_radio.clear()
        self.settings = settings

    def begin(self, now_ns: int, radio: Radio, signal: Message, frequency_hz: int) -> Talk:
        self.end(radio)
        self._forget_silent(now_ns)
        audio = AudioFormat.of(signal.data)
        interval_ns = self._paces.get((radio, len(signal.data))) or _stated_interval_ns(signal.data, audio)
        talk = Talk(
            audio,
            frequency_hz,
            self._rank_of(frequency_hz),
            signal.time_ns,
            signal.time_ns,
            interval_ns,
            len(signal.data),
        )
        talk.best = signal.coded[0] if signal.coded and audio else Quality.EXACT
        recoding = sum(each.may_recode for each in self._admitted())
        talk.may_recode = bool(audio and self.settings.recodes and recoding < MAX_ENCODERS)
        if len(self.by_radio) < MAX_TALKS and self._make_room(now_ns, talk):
            self.by_radio[radio] = talk
            self.review(now_ns)
        else:
            self.refuse(now_ns, talk)
            if len(self.by_radio) < MAX_TALKS:
                self.by_radio[radio] = talk
        return talk

    def end(self, radio: Radio) -> Talk | None:
        talk = self.by_radio.pop(radio, None)
        if talk and talk.is_measured and talk.audio is None:
            self._paces[radio, round(talk.signal_bytes)] = talk.interval_ns
        return talk

    def review(self, now_ns: int) -> None:
        self.review_ns = now_ns + REVIEW_NS
        self._forget_silent(now_ns)
        talks = self._admitted()
        grants = share_out(
            [talk.claim(now_ns, self.most_frame_bytes) for talk in talks], self._budget(now_ns), self.most_copies
        )
        for talk, (quality, copies) in zip(talks, grants, strict=True):
            if quality < talk.quality:
                talk.fell_ns = now_ns
                if quality < talk.best:
                    self._ledger.tell(now_ns, f"recoding {_net(talk)} as {quality.name.lower()}", "recoding")
            talk.quality, talk.copies = quality, copies
        whole_bps = sum(talk.whole_bps for talk in talks)
        self.is_short = whole_bps > self.budget.most_bps

    def ease(self, now_ns: int) -> bool:
        """Speech is late, so the budget was too large. Returns whether any transmission can be made to take less."""
        before = [(talk.quality, talk.copies) for talk in self._admitted()]
        for _ in range(8):
            self._squeeze, self._squeezed_ns = SQUEEZE * self._squeeze_now(now_ns), now_ns
            self.review(now_ns)
            if before != [(talk.quality, talk.copies) for talk in self._admitted()]:
                return True
        self._squeeze = (
            1.0
            if all(len(talk.claim(now_ns, self.most_frame_bytes).costs_bps) == 1 for talk in self._admitted())
            else SQUEEZE
        )
        return False

    def least_deserving(self) -> Talk | None:
        """The newest of the lowest rank."""
        return min(reversed(self._admitted()), key=lambda talk: talk.rank, default=None)

    def refuse(self, now_ns: int, talk: Talk) -> None:
        talk.quality, talk.refused_ns, talk.encoder = Quality.REFUSED, now_ns, None
        self._ledger.warn(now_ns, f"refused a transmission of {_net(talk)}", f"refused {talk.frequency_hz}")

    def nets(self, now_ns: int) -> tuple[NetSnapshot, ...]:
        counts = Counter(
            (talk.quality, talk.frequency_hz) for talk in self.by_radio.values() if not talk.is_over(now_ns)
        )
        return tuple(NetSnapshot(hz, quality, count) for (quality, hz), count in sorted(counts.items())[:MAX_NETS])

    def _rank_of(self, frequency_hz: int) -> int:
        return next((rank for rank, low, high in self.settings.net_ranks if low <= frequency_hz <= high), NORMAL)

    def _admitted(self) -> list[Talk]:
        return [talk for talk in self.by_radio.values() if not talk.is_refused]

    def _forget_silent(self, now_ns: int) -> None:
        for radio in [radio for radio, talk in self.by_radio.items() if talk.is_over(now_ns)]:
            self.end(radio)

    def _squeeze_now(self, now_ns: int) -> float:
        return self._squeeze if now_ns - self._squeezed_ns < SQUEEZE_NS else 1.0

    def _budget(self, now_ns: int) -> Budget:
        squeeze = self._squeeze_now(now_ns)
        return Budget(*(squeeze * each_bps for each_bps in self.budget))

    def _make_room(self, now_ns: int, talk: Talk) -> bool:
        """Only a net that ranks higher cuts off a transmission that has been admitted."""
        others = sorted(self._admitted(), key=lambda each: -each.rank)
        needs_bps = [each.claim(now_ns, self.most_frame_bytes).least_bps for each in others]
        room_bps = self.budget.most_bps - talk.claim(now_ns, self.most_frame_bytes).least_bps
        if sum(bps for bps, each in zip(needs_bps, others, strict=True) if each.rank >= talk.rank) > room_bps:
            return False
        while sum(needs_bps) > room_bps:
            needs_bps.pop()
            self.refuse(now_ns, others.pop())
        return True


def _net(talk: Talk) -> str:
    return f"speech on {talk.frequency_hz / 1e6:.10g} MHz" if talk.frequency_hz else "speech on no known frequency"
