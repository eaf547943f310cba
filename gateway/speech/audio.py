"""The audio in a Signal PDU, for the encodings that can be recoded: mu-law, and 8- and 16-bit PCM."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gateway.base.batch import MAX_DATAGRAM_BYTES
from gateway.base.clock import SECOND
from gateway.wire import dis, status
from gateway.wire.status import SIGNAL_HEADER_BYTES

Samples = NDArray[np.int16]

MU_LAW, CVSD, PCM_16, PCM_8, PCM_16_LITTLE = 1, 2, 4, 5, 100  # as SISO-REF-010 numbers them
LOWEST_HZ, HIGHEST_HZ = 8000, 48_000
_DTYPES = {MU_LAW: "u1", PCM_8: "u1", PCM_16: ">i2", PCM_16_LITTLE: "<i2"}

# G.711: with its bits inverted, a byte is a sign, three bits of exponent and four of mantissa.
_BITS = 255 - np.arange(256)
_LEVELS = ((((_BITS & 15) << 3) + 132 << (_BITS >> 4 & 7)) - 132) * (1 - 2 * (_BITS >> 7))
_FROM_MU_LAW: Samples = _LEVELS.astype(np.int16)
_BY_LEVEL = np.argsort(_LEVELS, kind="stable")
_BETWEEN = (_LEVELS[_BY_LEVEL][:-1] + _LEVELS[_BY_LEVEL][1:]) / 2
_TO_MU_LAW = _BY_LEVEL[np.searchsorted(_BETWEEN, np.arange(2**16).astype(np.uint16).view(np.int16))].astype(np.uint8)


def decode(encoding: int, content: bytes) -> Samples:
    codes = np.frombuffer(content, _DTYPES[encoding])
    if encoding == MU_LAW:
        return _FROM_MU_LAW.take(codes)
    return (codes.astype(np.int16) - 128) * 256 if encoding == PCM_8 else codes.astype(np.int16)


def encode(encoding: int, samples: Samples) -> bytes:
    if encoding == MU_LAW:
        return _TO_MU_LAW.take(samples.view(np.uint16)).tobytes()
    return ((samples >> 8) + 128 if encoding == PCM_8 else samples).astype(_DTYPES[encoding]).tobytes()


@dataclass(frozen=True, slots=True)
class AudioFormat:
    """What a radio's Signals have in common. They may differ in their stamp and their number of samples."""

    header: bytes  # of its first Signal
    encoding: int
    sample_hz: int
    samples: int  # in its first Signal
    is_padded: bool  # to a multiple of four bytes, as the standard asks

    @classmethod
    def of(cls, signal: bytes) -> Self | None:
        """None unless the Signal's encoding, rate, counts and length all agree with each other."""
        fields, size = status.signal_fields(signal), len(signal) - SIGNAL_HEADER_BYTES
        if fields.encoding not in _DTYPES or not LOWEST_HZ <= fields.sample_hz <= HIGHEST_HZ or size <= 0:
            return None
        width = np.dtype(_DTYPES[fields.encoding]).itemsize
        for data_bytes in range(size, max(0, size - 4), -1):
            audio = cls(
                signal[:SIGNAL_HEADER_BYTES], fields.encoding, fields.sample_hz, data_bytes // width, size % 4 == 0
            )
            if audio.samples and audio.samples_in(signal) == audio.samples:
                return audio
        return None

    @property
    def width(self) -> int:
        return 2 if self.encoding in (PCM_16, PCM_16_LITTLE) else 1

    def duration_ns(self, samples: int) -> int:
        return samples * SECOND // self.sample_hz

    def can_hold(self, samples: int) -> bool:
        return 0 < samples * self.width <= MAX_DATAGRAM_BYTES - SIGNAL_HEADER_BYTES - 3

    def samples_in(self, signal: bytes) -> int:
        """The number of samples in a Signal, or 0 if `signal` could not make its header and length again."""
        stamp, most = dis.stamp_of(signal), (len(signal) - SIGNAL_HEADER_BYTES) // self.width
        for samples in range(most, max(0, most - 4), -1):
            if len(signal) == self._size(samples) and signal.startswith(self._header(stamp, samples)):
                return samples if self.can_hold(samples) else 0
        return 0

    def read(self, signal: bytes, samples: int) -> Samples:
        return decode(self.encoding, signal[SIGNAL_HEADER_BYTES : SIGNAL_HEADER_BYTES + samples * self.width])

    def signal(self, stamp: int, samples: Samples) -> bytes:
        signal = self._header(stamp, len(samples)) + encode(self.encoding, samples)
        return signal.ljust(self._size(len(samples)), b"\0")

    def _size(self, samples: int) -> int:
        data_bytes = samples * self.width
        return SIGNAL_HEADER_BYTES + data_bytes + (-data_bytes % 4 if self.is_padded else 0)

    def _header(self, stamp: int, samples: int) -> bytes:
        return status.resized_signal(self.header, stamp, self._size(samples), 8 * samples * self.width, samples)
