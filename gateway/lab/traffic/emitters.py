"""Radios that take turns to speak on their nets, and radars that search."""

import math
from pathlib import Path

import numpy as np

from gateway.base.clock import MILLISECOND, SECOND, to_ns
from gateway.lab.traffic import pdus
from gateway.lab.traffic.forces import FRAME_NS, UNIT, Forces
from gateway.lab.traffic.ground import Ground
from gateway.lab.traffic.motion import DESTROYED, Motion
from gateway.lab.traffic.reports import HEARTBEAT_FRAMES, JOINING_FRAMES
from gateway.lab.wav import read_speech
from gateway.speech import audio
from gateway.wire import dis, dis_messages, status

SAMPLE_HZ = 8000
SAMPLES = 320
SIGNAL_NS = SAMPLES * SECOND // SAMPLE_HZ

_RADIO = pdus.packed_type("7.1.225.1.0.0.0")
_FM = (0, 3, 1, 1)  # no spread spectrum, angle modulation, by frequency, a generic system
_PILOT = 1
_ANTENNA_M = (0.0, 0.0, -2.5)
_MOVING_HEARTBEAT_NS = 2 * SECOND
_STILL_HEARTBEAT_NS = 5 * SECOND
_SEARCH_RADAR = (0, 2, 1)  # the emitter's name (other), its function (early warning), and its number
_SEARCH_BEAM = 1


def recorded_speech(path: Path) -> bytes:
    """For `Scenario.speech`."""
    return audio.encode(audio.MU_LAW, read_speech(path, SAMPLE_HZ))


class Net:
    """The radios of one unit. One speaks for a few seconds, and after a pause another answers."""

    def __init__(
        self, number: int, forces: Forces, ground: Ground, motion: Motion, random: np.random.Generator
    ) -> None:
        self._forces, self._ground, self._motion, self._random = forces, ground, motion, random
        self._frequency_hz = 30_000_000 + 525_000 * number
        members = range(UNIT * number, min(UNIT * (number + 1), forces.count))
        self._heartbeat_ns = {who: SECOND + int(random.integers(SECOND)) for who in members}
        self._speaker: int | None = None
        self._next_ns = to_ns(random.uniform(2, 5))
        self._signals_left, self._said = 0, 3 * SAMPLE_HZ * number  # so that the nets do not speak in chorus

    def step(self, frame: int) -> list[pdus.Timed]:
        sent: list[pdus.Timed] = []
        while True:
            who = min(self._heartbeat_ns, key=self._heartbeat_ns.__getitem__)
            time_ns = min(self._heartbeat_ns[who], self._next_ns)
            if time_ns >= (frame + 1) * FRAME_NS:
                return sent
            sent.append(self._talk(time_ns) if time_ns == self._next_ns else self._transmitter(who, time_ns))

    def _talk(self, time_ns: int) -> pdus.Timed:
        who = self._speaker
        if who is None:
            who = self._speaker = int(self._random.choice(list(self._heartbeat_ns)))
            self._signals_left = to_ns(self._random.uniform(1.5, 5)) // SIGNAL_NS
            self._next_ns += SIGNAL_NS
        elif self._signals_left:
            self._signals_left -= 1
            self._next_ns += SIGNAL_NS if self._signals_left else MILLISECOND
            fields = {
                "radio": 1,
                "encoding": audio.MU_LAW,
                "sample_rate": SAMPLE_HZ,
                "bits": 8 * SAMPLES,
                "samples": SAMPLES,
            }
            return pdus.build(self._forces, who, time_ns, dis.SIGNAL_TYPE, fields, self._speech(who, time_ns))
        else:
            self._speaker = None
            self._next_ns += to_ns(self._random.uniform(1, 8))
        return self._transmitter(who, time_ns)

    def _speech(self, who: int, time_ns: int) -> bytes:
        """The recording, or else a gliding pitch with harmonics, in syllables, over cabin noise."""
        if recording := self._forces.scenario.speech:
            self._said += SAMPLES
            return (
                np.frombuffer(recording, np.uint8).take(range(self._said - SAMPLES, self._said), mode="wrap").tobytes()
            )
        time_s = time_ns / SECOND + np.arange(SAMPLES) / SAMPLE_HZ
        phase = 2 * math.pi * (105 + 17 * (who % UNIT)) * time_s + 25 * np.sin(4.3 * time_s)
        vowel = sum(np.sin(harmonic * phase) / harmonic for harmonic in (1, 2, 3, 5, 8))
        sound = 0.2 * np.sin(11 * time_s) ** 2 * vowel + self._random.normal(0, 0.01, SAMPLES)
        return audio.encode(audio.MU_LAW, (32_767 * sound).astype(np.int16))

    def _transmitter(self, who: int, time_ns: int) -> pdus.Timed:
        motion = self._motion
        self._heartbeat_ns[who] = time_ns + (_MOVING_HEARTBEAT_NS if motion.speed_mps[who] else _STILL_HEARTBEAT_NS)
        antenna = self._ground.locations(motion.position[who] + motion.attitude[who] @ _ANTENNA_M)
        state = status.TRANSMITTING if who == self._speaker else status.SILENT
        fields = {"radio": 1, "radio_type": _RADIO, "state": state, "source": _PILOT, "modulation": _FM}
        fields |= {"location": tuple(antenna), "antenna": tuple(_ANTENNA_M)}
        fields |= {"frequency": self._frequency_hz, "bandwidth": 25_000, "power_dbm": 47}
        return pdus.build(self._forces, who, time_ns, dis.TRANSMITTER_TYPE, fields)


class Radars:
    def __init__(self, forces: Forces, motion: Motion, random: np.random.Generator) -> None:
        self._forces, self._motion = forces, motion
        self._owners = np.flatnonzero(forces.column(lambda kind: kind.has_radar) & ~forces.is_parked)
        self._beats = random.integers(0, HEARTBEAT_FRAMES, len(self._owners))

    def step(self, frame: int) -> list[pdus.Timed]:
        if frame < JOINING_FRAMES:
            return []
        due = self._owners[self._beats == frame % HEARTBEAT_FRAMES].tolist()
        return [self._emission(who, frame) for who in due if self._motion.damage[who] < DESTROYED]

    def _emission(self, who: int, frame: int) -> pdus.Timed:
        forces = self._forces
        beam = {"frequency": 9.2e9 + 1e7 * (who % 50), "frequency_range": 2e6, "power_dbm": 85, "pulse_rate": 3000}
        sweep = (0, math.pi / 3 if forces.flies[who] else math.pi, 0.1, 0.2)
        name, function, number = _SEARCH_RADAR
        system = dis_messages.emitter(
            number, tuple(_ANTENNA_M), {**beam, "pulse_width_us": 1.5, "sweep": sweep, "function": _SEARCH_BEAM}
        )
        fields = {"event": (*forces.ids[who, :2], 0), "systems": [system | {"name": name, "function": function}]}
        return pdus.build(forces, who, frame * FRAME_NS + int(forces.send_ns[who]), dis.EMISSION_TYPE, fields)
