"""One site's radio nets, which carry real audio; and the judge of what the other site hears of them."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle

from gateway.base.clock import SECOND
from gateway.lab.simulated_lan import Datagram
from tests.support import pdus, radios

FIRST_SPEAKER = 1000  # an entity number of the headquarters' simulator
TALK_S, STAGGER_S = 2, 0.08  # radios start a whole number of Signals apart, so that a simulated gateway wakes seldom
STAMPS_WITHIN_S = 0.005
LEAST_LIKENESS = 0.6  # other words of the same voice score far less
SETTLED_S = 15


@cache
def _transmission(speaker: int) -> list[Datagram]:
    return radios.talk(FIRST_SPEAKER + speaker, TALK_S, frequency_hz=40_000_000 + 25_000 * speaker)


def is_speech(pdu: bytes) -> bool:
    """Whether it is a Signal or a Transmitter of these nets."""
    return pdu[2] in (25, 26) and int.from_bytes(pdu[14:16]) == 1 and int.from_bytes(pdu[16:18]) >= FIRST_SPEAKER


class Nets:
    def __init__(self, site: int, talkers: tuple[int, ...]) -> None:
        """Conversations take their numbers of talkers in turn. Each talker sends 64 kbit/s of mu-law."""
        self._site, self._talkers = site, cycle(talkers)
        self.transmissions = 0
        for speaker in range(max(talkers)):
            _transmission(speaker)  # now, and not while a gateway waits

    def conversation(self, start_s: int, most_talkers: int = 100) -> list[tuple[float, bytes]]:
        """Its PDUs in order, each with its time in seconds."""
        said = []
        for speaker in range(min(most_talkers, next(self._talkers))):
            self.transmissions += 1
            for time_ns, pdu in _transmission(speaker):
                time_s = start_s + STAGGER_S * speaker + time_ns / SECOND
                stamp = pdus.stamp_at(time_s).to_bytes(4)
                said.append((time_s, pdu[:4] + stamp + pdu[8:12] + self._site.to_bytes(2) + pdu[14:]))
        return sorted(said)


@dataclass
class _Transmission:
    began_s: float
    said: list[bytes] = field(default_factory=list)
    heard: list[bytes] = field(default_factory=list)
    next: int = 0  # the first Signal that may still come


class SpeechJudge:
    """A recoded Signal has other audio, so it is known by its radio and its stamp."""

    def __init__(
        self, complain: Callable[[str], None], counts: Counter[str], most_lost: Callable[[float, float], float]
    ) -> None:
        """`most_lost` gives the share of its Signals that a transmission between two times may lose."""
        self._complain, self._counts, self._most_lost = complain, counts, most_lost
        self._open: deque[_Transmission] = deque()
        self._latest: dict[bytes, _Transmission] = {}  # by radio
        self._on_the_air: set[bytes] = set()  # as the far LAN has been told

    def sent(self, now_s: float, pdu: bytes) -> None:
        if pdu[2] == 26:
            self._latest[pdu[12:20]].said.append(pdu)
        elif _is_keyed(pdu):
            self._open.append(transmission := _Transmission(now_s))
            self._latest[pdu[12:20]] = transmission

    def heard(self, now_s: float, pdu: bytes) -> None:
        radio = pdu[12:20]
        if pdu[2] == 25:
            (self._on_the_air.add if _is_keyed(pdu) else self._on_the_air.discard)(radio)
            return
        transmission = self._latest[radio]
        awaited = range(transmission.next, len(transmission.said))
        if (number := next((n for n in awaited if _stands_for(pdu, transmission.said[n])), None)) is None:
            self._complain(f"a Signal is changed, repeated or out of order: {pdu[:32].hex()}")
            return
        if radio not in self._on_the_air and self._most_lost(transmission.began_s, now_s) < 1:
            self._complain(f"a Signal comes from a radio that is off the air: {pdu[:32].hex()}")
        transmission.next = number + 1
        transmission.heard.append(pdu)
        self._counts["exact Signals" if pdu == transmission.said[number] else "recoded Signals"] += 1

    def audit(self, now_s: float) -> None:
        while self._open and self._open[0].began_s < now_s - SETTLED_S:
            self._settle(self._open.popleft())

    def _settle(self, transmission: _Transmission) -> None:
        said, heard, began_s = transmission.said, transmission.heard, transmission.began_s
        most_lost, lost = self._most_lost(began_s, began_s + TALK_S), len(said) - len(heard)
        self._counts["lost Signals"] += lost
        if lost > most_lost * len(said):
            self._complain(f"the transmission of {began_s:.2f} s has lost {lost} of its {len(said)} Signals")
        elif not most_lost and (likeness := radios.likeness(*map(radios.decoded, (said, heard)))) < LEAST_LIKENESS:
            self._complain(f"the transmission of {began_s:.2f} s is not what was said: its likeness is {likeness:.2f}")


def _is_keyed(transmitter: bytes) -> bool:
    return transmitter[28] == 2


def _stands_for(heard: bytes, said: bytes) -> bool:
    apart_s = pdus.seconds_between(pdus.stamp_of(said), pdus.stamp_of(heard))
    return abs(apart_s) <= STAMPS_WITHIN_S and len(heard) == len(said) and heard[8:32] == said[8:32]
