"""The two LANs' captures on one clock that starts at zero, read a slice at a time."""

from collections.abc import Callable, Iterator

from gateway.base.clock import NEVER, SECOND
from gateway.lab.plan.dialects import speaks_simnet
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.simulated_lan import Datagram
from gateway.wire.capture import Captured, read_datagrams
from gateway.wire.formats import read_simnet

MAX_SLICE_DATAGRAMS = 500_000
MAX_SLICE_BYTES = 128_000_000
TWICE_SAMPLE, TWICE_WITHIN_NS = 200, SECOND // 500  # of each slice's datagrams, how many are searched for copies


class CaptureStream:
    """One capture, read one datagram ahead."""

    def __init__(self, datagrams: Iterator[Captured]) -> None:
        self._datagrams = datagrams
        self.first = self._ahead = next(datagrams, None)
        self.count = self.payload_bytes = 0
        self.last_ns = 0  # on the capture's clock
        self.crowded = False
        self._sampled = self._copies = 0

    @property
    def is_doubled(self) -> bool:
        return self._copies > max(10, 0.4 * self._sampled)

    @property
    def next_ns(self) -> int:
        return NEVER if self._ahead is None else self._ahead.time_ns

    def take(self, from_ns: int, until_ns: int, origin_ns: int) -> list[Datagram]:
        """What lies before `until_ns`, with times that count from the origin. What a slice cannot hold is put off."""
        taken: list[Datagram] = []
        ahead, datagrams, size = self._ahead, self._datagrams, 0
        while ahead is not None and (time_ns := ahead[0] - origin_ns) < until_ns:
            if size >= MAX_SLICE_BYTES or len(taken) >= MAX_SLICE_DATAGRAMS:
                self.crowded = True
                break
            taken.append((time_ns if time_ns > from_ns else from_ns, ahead[1]))
            size += len(ahead[1])
            ahead = next(datagrams, None)
        self._ahead = ahead
        self._look_for_copies(taken[:TWICE_SAMPLE])
        self.count += len(taken)
        self.payload_bytes += size
        if taken:
            self.last_ns = taken[-1][0] + origin_ns
        return taken

    def _look_for_copies(self, sample: list[Datagram]) -> None:
        firsts_ns: dict[bytes, int] = {}
        for time_ns, payload in sample:
            self._copies += time_ns - firsts_ns.get(payload, -NEVER) < TWICE_WITHIN_NS
            firsts_ns[payload] = time_ns
        self._sampled += len(sample)


class CaptureReader:
    """Opening one reads as far as the first datagram of each capture, so a bad file is refused before any output."""

    def __init__(self, question: PlanQuestion, warn: Callable[[str], None]) -> None:
        far = question.far_capture
        read_near, read_far = (read_simnet if speaks_simnet(question, site) else read_datagrams for site in (0, 1))
        self.near = CaptureStream(read_near(question.capture, question.port, warn))
        self.far = CaptureStream(read_far(far, question.port, warn) if far else iter(()))
        self.origin_ns = min(self.near.next_ns, self.far.next_ns)  # the capture's time at time zero
        self.played_ns = 0  # the time of the latest datagram taken
        self.skipped_ns = 0
        self._taken_ns = 0

    @property
    def is_over(self) -> bool:
        return self.near.next_ns == self.far.next_ns == NEVER

    @property
    def silence_ahead_ns(self) -> int:
        return 0 if self.is_over else min(self.near.next_ns, self.far.next_ns) - self.origin_ns - self._taken_ns

    def take(self, until_ns: int) -> tuple[list[Datagram], list[Datagram]]:
        near, far = (stream.take(self._taken_ns, until_ns, self.origin_ns) for stream in (self.near, self.far))
        self._taken_ns = until_ns
        self.played_ns = max([self.played_ns, *(taken[-1][0] for taken in (near, far) if taken)])
        return near, far

    def skip_silence(self) -> None:
        """Wind on, so that the next datagram is due at once."""
        silence_ns = self.silence_ahead_ns
        self.origin_ns += silence_ns
        self.skipped_ns += silence_ns

    def remarks(self) -> Iterator[str]:
        """What was odd about the captures, once they are over."""
        near, far = self.near, self.far
        if near.first and far.first and (far.last_ns < near.first.time_ns or near.last_ns < far.first.time_ns):
            yield (
                "The two captures do not overlap in time, so the two LANs' traffic never shares the line. "
                "Put them on one clock with `editcap -t`."
            )
        if near.is_doubled or far.is_doubled:
            yield (
                "The capture holds each frame twice, as one from a mirror port or from `-i any` can, so it overstates "
                "the traffic. Remove the copies with `editcap -d`, or capture on one interface."
            )
        if near.crowded or far.crowded:
            yield (
                f"One second of the capture holds over {MAX_SLICE_DATAGRAMS:,} datagrams or {MAX_SLICE_BYTES // 10**6} "
                "MB, and the rest of it was played late. Check that the capture has true times."
            )
