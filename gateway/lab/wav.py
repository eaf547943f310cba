"""WAV files: speech for the synthetic radios to say, and a captured net to listen to."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.config.units import format_frequency
from gateway.speech import audio
from gateway.speech.audio import AudioFormat, Samples
from gateway.speech.codecs import Resampler
from gateway.wire import dis, mentions, status
from gateway.wire.formats import CapturedPacket, WireFormat

MAX_READ_S = 600
LONGEST_SILENCE_S = 2  # a longer one is cut to this
CONTINUES_S = 0.3  # a Signal that comes this near to the end of its radio's last follows on from it


def read_speech(path: Path, sample_hz: int) -> Samples:
    """The first minutes of a file, in one channel at that rate."""
    try:
        with wave.open(str(path)) as file:
            width, channels, file_hz = file.getsampwidth(), file.getnchannels(), file.getframerate()
            content = file.readframes(MAX_READ_S * file_hz)
    except OSError as error:
        raise UserError(f"{path}: cannot read it: {error.strerror}.") from None
    except (wave.Error, EOFError):
        raise UserError(f"{path}: this is not a WAV file of plain PCM. Save it as 16-bit PCM.") from None
    count = len(content) // (width * channels)
    if not 1000 <= file_hz <= 384_000 or count < file_hz // 10:
        raise UserError(f"{path}: it holds next to no sound. Give a recording of speech.")
    top_bytes = np.frombuffer(content, np.uint8, count * width * channels).reshape(-1, width)[:, -2:]
    samples = audio.decode(audio.PCM_8 if width == 1 else audio.PCM_16_LITTLE, top_bytes.tobytes())
    return Resampler(file_hz, sample_hz)(samples.reshape(-1, channels).mean(axis=1).astype(np.int16))


class _Mixer:
    """Writes a net as a listener would hear it. Only the last few seconds are in memory."""

    def __init__(self, file: wave.Wave_write, sample_hz: int, start_ns: int) -> None:
        file.setparams((1, 2, sample_hz, 0, "NONE", ""))
        self._file, self._hz, self._start_ns = file, sample_hz, start_ns
        self._mix, self._written = np.zeros(0, np.int32), 0
        self._radios: dict[tuple[bytes, int], tuple[int, Resampler]] = {}  # where each one's next sample goes

    def add(self, time_ns: int, radio: bytes, sample_hz: int, samples: Samples) -> None:
        at = (time_ns - self._start_ns) * self._hz // SECOND
        if (skipped := at - self._written - len(self._mix) - LONGEST_SILENCE_S * self._hz) > 0:
            self._start_ns, at = self._start_ns + skipped * SECOND // self._hz, at - skipped
        following, resample = self._radios.get((radio, sample_hz)) or (at, Resampler(sample_hz, self._hz))
        at = max(self._written, following if following > at - CONTINUES_S * self._hz else at)
        samples, start = resample(samples), at - self._written
        self._radios[radio, sample_hz] = at + len(samples), resample
        self._mix = np.pad(self._mix, (0, max(0, start + len(samples) - len(self._mix))))
        self._mix[start : start + len(samples)] += samples
        self.write(keeping=len(self._mix) - start + self._hz)

    def write(self, keeping: int) -> None:
        done, self._mix = np.split(self._mix, [max(0, len(self._mix) - keeping)])
        self._file.writeframesraw(done.clip(-(2**15), 2**15 - 1).astype(np.int16).tobytes())
        self._written += len(done)


def _speech(packets: Iterable[CapturedPacket]) -> Iterable[tuple[int, int, bytes, AudioFormat]]:
    """The time, frequency and bytes of each Signal that can be played. The frequency is 0 until it has been stated."""
    frequencies_hz: dict[bytes | None, int] = {}
    for packet in packets:
        for pdu in filter(dis.is_framed, dis.split(packet.payload)) if packet.dialect is WireFormat.DIS else ():
            if pdu[dis.TYPE_AT] == dis.TRANSMITTER_TYPE:
                frequencies_hz[status.subject_of(pdu)] = mentions.frequency_of(pdu) or 0
            elif status.is_voice(pdu) and (sound := AudioFormat.of(pdu)):
                yield packet.time_ns, frequencies_hz.get(status.transmitter_of(pdu), 0), pdu, sound


def choose_net(packets: Iterable[CapturedPacket], wanted_hz: float | None) -> int:
    """The only one with speech, or the one within a kilohertz of the wanted frequency."""
    nets = sorted({frequency_hz for _, frequency_hz, _, _ in _speech(packets)})
    if not nets:
        raise UserError("The capture holds no speech in mu-law or PCM, so there is nothing to save.")
    chosen = nets if wanted_hz is None else [hz for hz in nets if abs(hz - wanted_hz) <= 1000]
    if len(chosen) != 1:
        raise UserError(
            f"Choose a net with --frequency. There is speech on {', '.join(map(format_frequency, nets[:40]))}."
        )
    return chosen[0]


def save_net(packets: Iterable[CapturedPacket], frequency_hz: int, path: Path) -> float:
    """Returns the file's length in seconds. The net must have speech."""
    try:
        with path.open("wb") as raw, wave.open(raw, "wb") as file:
            mixer = None
            for time_ns, _, signal, sound in (each for each in _speech(packets) if each[1] == frequency_hz):
                mixer = mixer or _Mixer(file, sound.sample_hz, time_ns)
                mixer.add(time_ns, status.transmitter_of(signal), sound.sample_hz, sound.read(signal, sound.samples))
            assert mixer is not None
            mixer.write(keeping=0)
            return file.getnframes() / file.getframerate()
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}. Choose another place for it.") from None
