"""Recodes one transmission with Opus or Codec 2, at 8 kHz, and makes its Signals' audio again.

Each Signal gives the codec frames that it completes, and the far end makes one Signal from each. So a radio keeps its
own block size. Where that is no multiple of the codec's frame, the far audio runs one frame late within its Signals.
"""

import numpy as np
import opuslib_next as opus
import samplerate
from numpy.typing import NDArray
from pycodec2 import Codec2

from gateway.base import varint
from gateway.base.outcomes import Quality
from gateway.base.varint import MalformedError
from gateway.speech.audio import Samples

CODEC_HZ = 8000
# What each takes on recorded sentences, where they score an STOI of 0.88, 0.92, 0.96 and 0.98. Opus at 6 kbit/s scored
# no better than Codec 2 at 3.2, so it has no place here.
USUAL_BPS = {Quality.CODEC2_1600: 1600, Quality.CODEC2_3200: 3200, Quality.OPUS_8K: 7300, Quality.OPUS_12K: 11_100}
# Opus's complexity. With a crowd of talkers it is lowered, which takes two thirds of the CPU and scores 0.02 less.
COMPLEXITY, CROWD_COMPLEXITY = 3, 0
_OPUS_BPS = {Quality.OPUS_8K: 8000, Quality.OPUS_12K: 12_000}
_STEP = CODEC_HZ // 50  # 20 ms. Every frame is one, two or three of these
_LONGEST_OPUS_FRAME = 6 * _STEP
_RESAMPLER_DELAY = 64  # at 8 kHz, there and back
_NO_SAMPLES = np.zeros(0, np.int16)


def _joined(parts: list[Samples]) -> Samples:
    """Concatenate samples. Most often there is one part, which need not be copied."""
    parts = [part for part in parts if len(part)]
    return parts[0] if len(parts) == 1 else np.concatenate([_NO_SAMPLES, *parts])


class Resampler:
    def __init__(self, from_hz: int, to_hz: int) -> None:
        self._ratio = to_hz / from_hz
        self._resampler = samplerate.Resampler("sinc_fastest") if from_hz != to_hz else None

    def __call__(self, samples: Samples) -> Samples:
        if self._resampler is None or not len(samples):
            return samples
        made: NDArray[np.float32] = self._resampler.process(samples.astype(np.float32), self._ratio)
        return made.clip(-(2**15), 2**15 - 1).astype(np.int16)


class SpeechEncoder:
    def __init__(self, sample_hz: int, block_samples: int, is_crowded: bool = False) -> None:
        self._complexity = CROWD_COMPLEXITY if is_crowded else COMPLEXITY
        self._resample, self._pending = Resampler(sample_hz, CODEC_HZ), _NO_SAMPLES
        block = block_samples * CODEC_HZ / sample_hz
        fitting = [frame for frame in (2 * _STEP, 3 * _STEP, _STEP) if block % frame == 0]
        self._opus_frame = fitting[0] if fitting else 2 * _STEP if block > 2 * _STEP else _STEP
        self._quality = Quality.REFUSED
        self._opus: opus.Encoder | None = None
        self._vocoder: Codec2 | None = None

    def encode(self, quality: Quality, samples: Samples) -> bytes:
        if quality != self._quality:
            self._switch(quality)
        pending = _joined([self._pending, self._resample(samples)])
        size = self._vocoder.samples_per_frame() if self._vocoder else self._opus_frame
        whole = len(pending) - len(pending) % size
        frames, self._pending = pending[:whole].reshape(-1, size), pending[whole:]
        if self._vocoder:
            return b"".join(map(self._vocoder.encode, frames.copy()))
        assert self._opus is not None
        packets = [self._opus.encode(frame.tobytes(), size) for frame in frames]
        return b"".join(varint.pack(len(packet)) + packet for packet in packets)

    def _switch(self, quality: Quality) -> None:
        self._quality = quality
        if quality in _OPUS_BPS:
            self._opus, self._vocoder = self._opus or opus.Encoder(CODEC_HZ, 1, "voip"), None
            self._opus.bitrate, self._opus.complexity = _OPUS_BPS[quality], self._complexity
        else:
            self._opus, self._vocoder = None, Codec2(USUAL_BPS[quality])


class SpeechDecoder:
    def __init__(self, sample_hz: int) -> None:
        self._hz, self._resample = sample_hz, Resampler(CODEC_HZ, sample_hz)
        self._decoded = _NO_SAMPLES  # at the radio's rate, and not yet in any Signal
        self._lag = 0  # how much silence has been put in front of the audio
        self._quality = Quality.REFUSED
        self._opus: opus.Decoder | None = None
        self._vocoder: Codec2 | None = None
        self._last_frame, self._fade = b"", 1.0

    def decode(self, quality: Quality, content: bytes, count: int) -> Samples:
        """Exactly `count` samples. Raises MalformedError."""
        if quality != self._quality:
            self._quality, self._last_frame = quality, b""
            is_opus = quality in _OPUS_BPS
            self._opus = (self._opus or opus.Decoder(CODEC_HZ, 1)) if is_opus else None
            self._vocoder = None if is_opus else Codec2(USUAL_BPS[quality])
        most = count * CODEC_HZ // self._hz + _LONGEST_OPUS_FRAME
        frames = self._from_opus(content, most) if self._opus else self._from_vocoder(content, most)
        return self._take(frames, count)

    def conceal(self, count: int) -> Samples:
        """In place of a Signal that was lost. Opus carries on its sound, and the vocoder's last frame fades out."""
        frames: list[Samples] = []
        while sum(map(len, frames)) + _STEP // 2 <= count * CODEC_HZ // self._hz:
            if self._opus:
                frames.append(np.frombuffer(self._opus.decode(b"", _STEP), np.int16))
            elif self._vocoder and self._last_frame:
                self._fade *= 0.7
                frames.append((self._vocoder.decode(self._last_frame) * self._fade).astype(np.int16))
            else:
                frames.append(np.zeros(_STEP, np.int16))
        return self._take(frames, count)

    def _from_opus(self, content: bytes, most: int) -> list[Samples]:
        assert self._opus is not None
        frames, at = list[Samples](), 0
        while at < len(content):
            size, start = varint.unpack(content, at)
            if not 0 < size <= len(content) - start or most <= 0:
                raise MalformedError("Opus frames do not fit their Signal")
            try:
                frames.append(
                    np.frombuffer(self._opus.decode(content[start : start + size], _LONGEST_OPUS_FRAME), np.int16)
                )
            except opus.OpusError as error:
                raise MalformedError("an Opus frame does not decode") from error
            at, most = start + size, most - len(frames[-1])
        return frames

    def _from_vocoder(self, content: bytes, most: int) -> list[Samples]:
        vocoder = self._vocoder
        assert vocoder is not None
        size = vocoder.bytes_per_frame()
        if len(content) % size or len(content) // size * vocoder.samples_per_frame() > most:
            raise MalformedError("Codec 2 frames do not fit their Signal")
        self._last_frame, self._fade = content[-size:] or self._last_frame, 1.0
        return [vocoder.decode(content[at : at + size]) for at in range(0, len(content), size)]

    def _take(self, frames: list[Samples], count: int) -> Samples:
        decoded = _joined([self._decoded, self._resample(_joined(frames))])
        if len(decoded) < count:
            # Pad once by all that the frames can ever fall short, rather than a little at each Signal.
            frame = max([len(each) for each in frames], default=2 * _STEP)
            usual_lag = (frame + (_RESAMPLER_DELAY if self._hz != CODEC_HZ else 0)) * self._hz // CODEC_HZ
            silence = max(count - len(decoded), usual_lag - self._lag)
            decoded, self._lag = np.concatenate([np.zeros(silence, np.int16), decoded]), self._lag + silence
        self._decoded = decoded[count:][-4 * _STEP * self._hz // CODEC_HZ :]
        return decoded[:count]
