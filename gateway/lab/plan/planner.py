"""Plays the captures once for each rate, and gathers the verdicts."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from gateway.base.journal import Tell
from gateway.base.kernel import explaining_compilation
from gateway.lab.plan import words
from gateway.lab.plan.answer import Answer
from gateway.lab.plan.captures import CaptureReader
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.trial import Trial
from gateway.lab.plan.verdict import judge
from gateway.site.site import prepare
from gateway.wire.capture import CaptureWriter
from gateway.wire.capture.writer import DESTINATION, SOURCE

FRAME_BYTES = 58  # that a classic pcap of Ethernet adds to each payload
GZIP = b"\x1f\x8b"


def answer(
    question: PlanQuestion,
    rates_bps: Sequence[float],
    write: Path | None = None,
    with_tracks: bool = False,
    show: Tell = lambda text: None,
    say: Tell = lambda text: None,
) -> Answer:
    """`show` is told of progress many times a second, and `say` of what should stay on the screen."""
    warnings: list[str] = []

    def warn(text: str) -> None:
        if text not in warnings:  # each rate reads the captures anew
            warnings.append(text)
            say(f"Warning: {text}")

    verdicts = []
    for rate_bps in rates_bps:
        captures = CaptureReader(question, warn)
        with explaining_compilation(say), ExitStack() as stack:
            writer = None if write is None else _writing(stack.enter_context(CaptureWriter(write)), captures)
            prepare()
            title = f"Planning at {words.line_rate(rate_bps)}"
            progress = partial(_show_progress, show, title, captures, _plain_size(question.capture))
            result = Trial(question, rate_bps, captures, writer, with_tracks).run(progress)
        verdicts.append(judge(question, result))
        for remark in captures.remarks():
            warn(remark)
    return Answer(question, tuple(verdicts), tuple(warnings))


def _writing(writer: CaptureWriter, captures: CaptureReader) -> Callable[[int, bytes], None]:
    """To the port that the capture used, so that the same filter reads both files."""
    port = captures.near.first.destination[1] if captures.near.first else DESTINATION[1]
    return partial(writer.write, source=(SOURCE[0], port), destination=(DESTINATION[0], port))


def _plain_size(path: Path) -> int:
    """The size of a file from which progress can be estimated, or zero."""
    if not path.is_file():
        return 0
    with path.open("rb") as file:
        return 0 if file.read(len(GZIP)) == GZIP else path.stat().st_size


def _show_progress(show: Tell, title: str, captures: CaptureReader, file_bytes: int, played_s: float) -> None:
    read_bytes = captures.near.payload_bytes + FRAME_BYTES * captures.near.count
    done = f" (about {min(read_bytes / file_bytes, 1):.0%})" if file_bytes else ""
    show(f"{title}: played {words.duration(played_s)}, {words.counted(captures.near.count, 'datagram')}{done}")
