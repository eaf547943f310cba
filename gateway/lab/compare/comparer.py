"""Compares two LANs as traffic flows, in bounded memory.

The far LAN is read one path delay later than the near one. So the distance itself costs nothing, while bundling,
queueing, jitter, loss, quantising and thinning all count as latency and error.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from gateway.base.clock import SECOND
from gateway.lab.compare.picture import Picture
from gateway.lab.compare.reports import Keys, sort_out
from gateway.lab.compare.scores import (
    Delivery,
    DeliveryHistory,
    DeliveryScore,
    MessageMatcher,
    PictureFidelity,
    PictureHistory,
    PictureScore,
    Spans,
)
from gateway.lab.compare.signals import Originals
from gateway.lab.compare.tallies import Mask
from gateway.lab.compare.tracks import Tracks
from gateway.lab.simulated_lan import Datagram

# Each round of work has a fixed cost, so traffic is left to gather until there is this much of it.
ROUND_DATAGRAMS = 20_000
ROUND_NS = 10 * SECOND


@dataclass(frozen=True, slots=True)
class Comparison:
    entities: int
    events: Delivery
    voice: Delivery  # every Signal PDU
    data: Delivery  # messages that are not events, speech or status
    statuses: int  # sent
    is_falling_behind: bool  # a queue grows for as long as the run lasts
    datagrams: Delivery | None  # only in exact fidelity, where all of them should cross
    picture: PictureFidelity | None  # None until an entity has been seen

    @property
    def reliable(self) -> tuple[Delivery, str]:
        """What must all arrive, and the word for one of them."""
        return (self.datagrams, "datagram") if self.datagrams else (self.events, "event")


class _Flow:
    """One kind of message."""

    def __init__(self, excused: Spans) -> None:
        self.scores = [DeliveryScore(), *([DeliveryScore(excused)] if excused else [])]
        self.history = DeliveryHistory()
        self._matcher = MessageMatcher()

    def add(self, sent: list[Datagram], received: list[Datagram], withheld: list[Datagram]) -> None:
        if sent or received or withheld:
            matches = self._matcher.match(sent, received, withheld)
            self.history.add(matches)
            for score in self.scores:
                score.add(matches)


class Comparer:
    """Times are on one clock, from about zero. Give each LAN's datagrams in order, and call `advance` every second.

    `excused` lists spans of time that `result(excusing=True)` leaves out.
    """

    def __init__(self, delay_ns: int, exact: bool = False, excused: Spans = (), with_tracks: bool = False) -> None:
        self.events, self.voice, self._data = _Flow(excused), _Flow(excused), _Flow(excused)
        self._statuses, self._originals = 0, Originals()
        self.datagrams = _Flow(excused) if exact else None
        self.history = PictureHistory()
        self.tracks = Tracks() if with_tracks else None
        self._delay_ns = delay_ns
        self._picture = Picture()
        self._scores = [PictureScore(), *([PictureScore(excused)] if excused else [])]
        self._sent: list[Datagram] = []
        self._received: list[Datagram] = []
        self._withheld: list[Datagram] = []
        self._now_ns = self._worked_ns = self._judged_ns = 0

    def sent(self, datagrams: Iterable[Datagram]) -> None:
        """What simulators put on the near LAN."""
        self._sent += datagrams

    def received(self, datagrams: Iterable[Datagram]) -> None:
        """What the far gateway put on its LAN."""
        delay_ns = self._delay_ns
        self._received += [(time_ns - delay_ns, payload) for time_ns, payload in datagrams]

    def withheld(self, datagrams: Iterable[Datagram]) -> None:
        """What the near gateway left out on purpose. It then counts as neither sent nor lost."""
        self._withheld += datagrams

    def wanted(self, time_ns: int, keys: Keys, is_near: Mask) -> None:
        """The only entities that the far LAN is meant to show now, and which of them in full detail."""
        self._picture.want(time_ns, keys, is_near)

    def advance(self, now_ns: int) -> None:
        """Both LANs' datagrams up to this time have all been given."""
        self._now_ns = now_ns
        if len(self._sent) + len(self._received) >= ROUND_DATAGRAMS or now_ns >= self._worked_ns + ROUND_NS:
            self._work()

    def result(self, excusing: bool = False) -> Comparison:
        """The figures so far."""
        self._work()
        which = -1 if excusing else 0
        return Comparison(
            self._picture.entities,
            self.events.scores[which].result(),
            self.voice.scores[which].result(),
            self._data.scores[which].result(),
            self._statuses,
            any(each.history.is_growing(self._now_ns) for each in (self.events, self._data, self.datagrams) if each),
            self.datagrams.scores[which].result() if self.datagrams else None,
            self._scores[which].result(),
        )

    def _work(self) -> None:
        sent, received, self._sent, self._received = self._sent, self._received, [], []
        withheld, self._withheld, self._worked_ns = self._withheld, [], self._now_ns
        if sent or received or withheld:
            near, far, kept = sort_out(sent), sort_out(received), sort_out(withheld)
            self.events.add(near.events, far.events, kept.events)
            self._originals.note(near.voice)
            self.voice.add(near.voice, self._originals.restore(far.voice), kept.voice)
            self._data.add(near.data, far.data, kept.data)
            self._statuses += near.statuses - kept.statuses
            if self.datagrams:
                self.datagrams.add(sent, received, withheld)
            self._picture.hear(near.reports, far.reports, near.freezes_ns)
            if self.tracks:
                self.tracks.follow(self._picture.near, self._picture.far)
        self._look(self._now_ns - self._delay_ns)

    def _look(self, until_ns: int) -> None:
        if until_ns > self._judged_ns:
            samples = self._picture.look(self._judged_ns, until_ns)
            self._judged_ns = until_ns
            self.history.add(samples)
            for score in self._scores:
                score.add(samples)
