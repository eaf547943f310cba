"""What the demo shows: a live table on a terminal, plain lines anywhere else, and a summary."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from gateway.lab.compare.scores import FULL
from gateway.lab.demo.gauges import GaugeReading
from gateway.lab.line import LineSettings
from gateway.lab.plan import words

Rows = Iterator[tuple[str, str]]

_PLAIN_EVERY_S = 5
_BAR_WIDTH = 24


@dataclass(frozen=True, slots=True)
class Programme:
    entities: int
    seconds: float
    line: LineSettings
    seed: int
    speech: bytes = b""  # as `Scenario.speech`

    @property
    def nets(self) -> int:
        return min(4, -(-self.entities // 4)) if self.speech else 0


class Display:
    def __init__(self, programme: Programme) -> None:
        self._programme = programme
        self._console = Console(markup=False, highlight=False)
        self._previous: GaugeReading | None = None

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=not self._console.is_terminal)

    def introduce(self) -> None:
        programme, line = self._programme, self._programme.line
        self.say(
            f"{words.counted(programme.entities, 'vehicle')} for {programme.seconds:g} s, on an emulated "
            f"{words.line_rate(line.rate_bps)} line ({line.delay_s * 1000:g} ms delay, "
            f"{line.loss * 100:g}% loss)."
        )
        self.say("The battle is synthetic. The gateways, sockets and encryption are real.")

    @contextmanager
    def live(self) -> Iterator[Callable[[GaugeReading], None]]:
        if not self._console.is_interactive:
            yield self._print_line
            return
        with Live(console=self._console, auto_refresh=False, transient=True) as live:
            yield lambda reading: live.update(self._table(reading), refresh=True)

    def _recent_rates(self, reading: GaugeReading) -> tuple[float, float, float]:
        """PDUs a second, and the bit rates of a plain relay and of the line, since this was last asked."""
        before, self._previous = self._previous, reading
        return _rates(reading, before)

    def _print_line(self, reading: GaugeReading) -> None:
        if int(reading.elapsed_s) % _PLAIN_EVERY_S == 0:
            _, relay_bps, line_bps = self._recent_rates(reading)
            self.say(
                f"{reading.elapsed_s:3.0f} s: plain relay {words.rate(relay_bps)}, Longhaul {words.rate(line_bps)}, "
                f"entities shown {_shown(reading)}, shot PDUs {_shots(reading)}, mean error {_mean_error(reading)}"
            )

    def _table(self, reading: GaugeReading) -> Table:
        programme, line_rate_bps = self._programme, self._programme.line.rate_bps
        pdus_a_second, relay_bps, line_bps = self._recent_rates(reading)
        shots, table = reading.shots, _grid()
        table.add_column(min_width=18)
        table.add_column()

        def row(name: str, value: str, done: float, total: float, colour: str = "green") -> None:
            bar = ProgressBar(max(total, 1), done, _BAR_WIDTH, complete_style=colour, finished_style=colour)
            table.add_row(name, value, bar)

        table.add_row()
        row(
            "Battle",
            f"{reading.elapsed_s:.0f} of {programme.seconds:g} s",
            reading.elapsed_s,
            programme.seconds,
            "blue",
        )
        table.add_row("Near LAN", f"{pdus_a_second:,.0f} PDU/s")
        for name, rate_bps in ("A plain relay would need", relay_bps), ("Longhaul sends", line_bps):
            colour = "red" if rate_bps > 1.1 * line_rate_bps else "green"
            row(name, words.rate(rate_bps), rate_bps, max(relay_bps, line_rate_bps), colour)
        row("Entities shown at the far site", _shown(reading), reading.shown, reading.entities)
        row("Fire and Detonation delivered", _shots(reading), shots.delivered, shots.sent)
        table.add_row("Their median added latency", words.duration(shots.latency_s.p50) if shots.latency_s else "-")
        if speech := reading.speech.sent:
            row("Signals of speech delivered", _speech(reading), reading.speech.delivered, speech)
        table.add_row("Mean added position error", _mean_error(reading))
        return table

    def sum_up(self, reading: GaugeReading, troubles: Iterable[str]) -> None:
        self.say(f"\nMeasured over {reading.elapsed_s:.0f} s of synthetic battle:")
        rows = [*_bandwidth(reading, self._programme.line), *_delivery(reading), *_errors(reading)]
        if self._console.is_terminal:
            table = _grid()
            for row in rows:
                table.add_row(*row)
            self._console.print(table)
        else:
            for name, value in rows:
                self.say(f"  {name:<33}{value}")
        self.say("\nLatency and error are what the gateways add to the line's own delay.")
        if reading.shown < FULL * reading.entities:
            self.say("The far picture had not filled. Try more --seconds, a higher --rate, or fewer --entities.")
        for text in troubles:
            self.say(f"{text} The figures are the worse for it.")
        self.say("Next, try your own traffic: longhaul plan CAPTURE --rate 56kbit")


def _grid() -> Table:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="bold")
    return table


def _rates(reading: GaugeReading, before: GaugeReading | None = None) -> tuple[float, float, float]:
    def rate(total: Callable[[GaugeReading], float]) -> float:
        if before is None:
            return total(reading) / reading.elapsed_s
        return (total(reading) - total(before)) / (reading.elapsed_s - before.elapsed_s)

    return rate(lambda at: at.pdus), 8 * rate(lambda at: at.relay_bytes), 8 * rate(lambda at: at.line_bytes)


def _shown(reading: GaugeReading) -> str:
    return f"{reading.shown:,} of {reading.entities:,}"


def _shots(reading: GaugeReading) -> str:
    return f"{reading.shots.delivered:,} of {reading.shots.sent:,}"


def _speech(reading: GaugeReading) -> str:
    return f"{reading.speech.delivered:,} of {reading.speech.sent:,}"


def _mean_error(reading: GaugeReading) -> str:
    error_m = reading.picture and reading.picture.moving_error_m
    return words.distance(error_m.mean) if error_m else "-"


def _bandwidth(reading: GaugeReading, line: LineSettings) -> Rows:
    pdus_a_second, relay_bps, line_bps = _rates(reading)
    yield "Near LAN", f"{reading.pdus:,} PDUs, {pdus_a_second:,.0f} a second"
    yield (
        "A plain relay would need",
        f"{words.rate(relay_bps)}, {words.number(relay_bps / line.rate_bps)} times the line",
    )
    each = f", {reading.line_bytes / reading.pdus:.1f} bytes a PDU, all told" if reading.pdus else ""
    yield "Longhaul sent", words.rate(line_bps) + each


def _delivery(reading: GaugeReading) -> Rows:
    filled_s = reading.picture and reading.picture.filled_after_s
    yield "Entities shown at the far site", _shown(reading) + (f", 99% within {filled_s:.0f} s" if filled_s else "")
    if reading.speech.sent:
        yield "Signals of speech delivered", _speech(reading)
    yield "Fire and Detonation delivered", _shots(reading)
    if latency_s := reading.shots.latency_s:
        yield (
            "Their added latency",
            f"median {words.duration(latency_s.p50)}, 99% under {words.duration(latency_s.p99)}",
        )


def _errors(reading: GaugeReading) -> Rows:
    if reading.picture and (error_m := reading.picture.moving_error_m):
        yield (
            "Position error, moving entities",
            f"mean {words.distance(error_m.mean)}, 99% under {words.distance(error_m.p99)}",
        )
    if reading.picture and (error_deg := reading.picture.angle_error_deg):
        yield "Orientation error", f"mean {words.angle(error_deg.mean)}, 99% under {words.angle(error_deg.p99)}"
