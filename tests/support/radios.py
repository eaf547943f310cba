"""Radios that send a voice-like sound in any encoding, and a measure of how well it arrived. None of it is the
gateway's.
"""

import struct

import numpy as np

from gateway.base.clock import to_ns
from tests.support import pdus

MU_LAW, PCM_16, PCM_8, PCM_16_LITTLE = 1, 4, 5, 100
_CODES = 255 - np.arange(256)
_LEVELS = np.where(_CODES & 128, -1, 1) * ((33 + 2 * (_CODES & 15)) * 2 ** (_CODES >> 4 & 7) - 33) * 4


def voice(seconds, hz=8000, seed=1):
    """Syllables of uneven length and loudness, on a gliding pitch."""
    time_s = np.arange(round(seconds * hz)) / hz
    loudness = np.interp(
        time_s,
        np.arange(0, seconds + 1, 0.1),
        np.random.default_rng(seed).random(round(10 * seconds) + 12)[: len(np.arange(0, seconds + 1, 0.1))] ** 2,
    )
    phase = 2 * np.pi * 130 * time_s + 20 * np.sin(5 * time_s)
    return (7000 * loudness * sum(np.sin(n * phase) / n for n in range(1, 12))).astype(int)


def encoded(samples, encoding):
    if encoding == MU_LAW:
        return np.abs(samples[:, None] - _LEVELS).argmin(axis=1).astype("u1").tobytes()
    return (
        (samples // 256 + 128).astype("u1").tobytes()
        if encoding == PCM_8
        else samples.astype(">i2" if encoding == PCM_16 else "<i2").tobytes()
    )


def decoded(signals):
    encoding = int.from_bytes(signals[0][20:22])
    content = b"".join(each[32 : 32 + (int.from_bytes(each[28:30]) // 8 or len(each))] for each in signals)
    codes = np.frombuffer(content, {PCM_16: ">i2", PCM_16_LITTLE: "<i2"}.get(encoding, "u1")).astype(int)
    return _LEVELS[codes] if encoding == MU_LAW else (codes - 128) * 256 if encoding == PCM_8 else codes


def talk(
    speaker,
    seconds=3,
    encoding=MU_LAW,
    hz=8000,
    blocks=(320,),
    frequency_hz=30_000_000,
    counted=True,
    stamp_s=lambda time_s: time_s,
):
    """One transmission between its Transmitters. Its Signals take their numbers of samples from `blocks` in turn."""
    samples, signals, at = voice(seconds, hz, speaker), [], 0
    while at + (block := blocks[len(signals) % len(blocks)]) <= len(samples):
        content = encoded(samples[at : at + block], encoding)
        signal = pdus.signal(speaker, content, encoding=encoding, time_s=stamp_s(at / hz))
        signals.append(
            (
                to_ns(0.01 + at / hz),
                signal[:24] + struct.pack(">I", hz) + signal[28:30] + (block * counted).to_bytes(2) + signal[32:],
            )
        )
        at += block
    on, off = (pdus.transmitter(speaker, keyed=keyed) for keyed in (True, False))
    on, off = (each[:72] + frequency_hz.to_bytes(8) + each[80:] for each in (on, off))
    return [(0, on), *signals, (to_ns(seconds + 0.02), off)]


def signals_of(datagrams, speaker):
    return [(time_ns, pdu) for time_ns, pdu in datagrams if pdu[2] == 26 and pdu[12:18] == pdus.packed_id(speaker)]


def likeness(said, heard, hz=8000):
    """The correlation of two sounds in loudness over time, at the best delay within 100 ms."""
    step = hz // 100
    first, second = (np.abs(each[: len(each) // step * step]).reshape(-1, step).mean(axis=1) for each in (said, heard))
    count = min(len(first), len(second)) - 10
    return max(np.corrcoef(first[:count], second[lag : lag + count])[0, 1] for lag in range(11))
