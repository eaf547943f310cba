"""`longhaul plan`: will my exercise fit this line?"""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from gateway.base.errors import UserError
from gateway.cli.errors import read_flag, say

if TYPE_CHECKING:
    from gateway.lab.plan.question import PlanQuestion


class Fidelity(StrEnum):
    standard = "standard"
    exact = "exact"


def plan(
    capture: Annotated[
        Path, Argument(metavar="CAPTURE", help="The near LAN's traffic. With --site, an exercise file.")
    ],
    rate: Annotated[
        list[str] | None,
        Option(
            "--rate",
            metavar="RATE",
            help="The line's rate, such as 56kbit. Give several to compare them: 56kbit,128kbit.",
        ),
    ] = None,
    delay: Annotated[str, Option(metavar="TIME", help="The path's delay, one way.")] = "50ms",
    jitter: Annotated[str, Option(metavar="TIME", help="The most extra delay. It is uniform, so it reorders.")] = "0ms",
    loss: Annotated[str, Option(metavar="SHARE", help="Datagrams that the line loses at random.")] = "0%",
    loss_burst: Annotated[str, Option(metavar="TIME", help="--loss comes in bursts of this mean length.")] = "0ms",
    wander: Annotated[str, Option(metavar="TIME", help="The delay swells by this much and ebbs, every 20 s.")] = "0ms",
    path_mtu: Annotated[
        int | None, Option(metavar="BYTES", min=576, max=65535, help="The path swallows any larger packet.")
    ] = None,
    outage: Annotated[
        list[str] | None, Option(metavar="SPAN", help="The line is dead for a time, such as 30s-40s. May be repeated.")
    ] = None,
    bottleneck: Annotated[
        list[str] | None,
        Option(
            metavar="RATE[@SPAN]", help="A real rate below --rate, such as 56kbit or 56kbit@30s-60s. May be repeated."
        ),
    ] = None,
    buffer: Annotated[str, Option(metavar="TIME", help="How long the line queues before it drops.")] = "250ms",
    fidelity: Annotated[Fidelity | None, Option(help="[default: the config's, or standard]")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Take the peer's and the first LAN's settings, priorities and rules.")
    ] = None,
    peer: Annotated[str | None, Option(metavar="NAME", help="Which of the config's peers the line leads to.")] = None,
    far_capture: Annotated[
        Path | None, Option(metavar="FILE", help="The far LAN's own traffic, on the same clock.")
    ] = None,
    far_config: Annotated[
        Path | None, Option(metavar="FILE", help="What the far site wants: a config, or only its [interest] table.")
    ] = None,
    site: Annotated[
        list[str] | None, Option(metavar="NAME=CAPTURE", help="A site's traffic. Repeat it for each site.")
    ] = None,
    site_config: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="A site's config, for its rules, interest and LAN.")
    ] = None,
    port: Annotated[
        int | None,
        Option("--port", metavar="PORT", min=1, max=65535, help="Read only this UDP port. [default: all with DIS]"),
    ] = None,
    origin: Annotated[
        str | None, Option(metavar="LAT,LON,HEIGHT", help="Where SIMNET's 0,0,0 is, if it meets DIS or an area.")
    ] = None,
    projection: Annotated[str | None, Option(metavar="NAME", help="utm or tangent. [default: utm]")] = None,
    seed: Annotated[int, Option(metavar="N", help="Decides the line's losses and jitter.")] = 1,
    write: Annotated[Path | None, Option(metavar="FILE", help="Save what the far LAN receives, as a pcap.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a report with plots, as one page.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object in place of the tables.")] = False,
) -> None:
    """Find out from a capture whether an exercise fits a line.

    Two real gateways carry the capture in simulated time, and what the far LAN receives is compared with what was sent.
    """
    from gateway.cli import plan_options as options
    from gateway.config.dialect_keys import read_origin, read_projection
    from gateway.config.units import parse_duration_s, parse_share
    from gateway.config.values import within
    from gateway.lab.plan.dialects import with_dialects
    from gateway.lab.plan.question import Bottleneck, PlanQuestion, Span

    settings = options.read_settings(config, peer)
    question = PlanQuestion(
        capture,
        far_capture,
        port,
        delay_s=read_flag("--delay", within(parse_duration_s, "0ms", "5s"), delay),
        jitter_s=read_flag("--jitter", within(parse_duration_s, "0ms", "5s"), jitter),
        loss=read_flag("--loss", parse_share, loss),
        wander_s=read_flag("--wander", within(parse_duration_s, "0ms", "5s"), wander),
        burst_s=read_flag("--loss-burst", within(parse_duration_s, "0ms", "5s"), loss_burst),
        path_mtu=path_mtu,
        buffer_s=read_flag("--buffer", within(parse_duration_s, "1ms", "60s"), buffer),
        outages=options.read_each("--outage", Span.parse, outage or (), options.MAX_FAULTS),
        bottlenecks=options.read_each("--bottleneck", Bottleneck.parse, bottleneck or (), options.MAX_FAULTS),
        fidelity=str(fidelity or (settings.peers[0].fidelity if settings and settings.peers else "standard")),
        seed=seed,
        settings=settings,
        far_settings=options.far_settings(far_config),
    )
    if question.burst_s and not question.loss:
        raise UserError("--loss-burst says how --loss comes, and there is none. Add it, such as --loss 2%.")
    given = ("origin", read_origin, origin), ("projection", read_projection, projection)
    terrain = {key: read_flag(f"--{key}", parse, text) for key, parse, text in given if text is not None}
    if site or site_config or capture.suffix == ".toml":
        from gateway.cli import plan_exercise

        if not site:
            raise UserError(
                f"{capture} is not a capture. If it is an exercise file, add --site NAME=CAPTURE for each site."
            )
        if rate or bottleneck or fidelity or config or far_capture or far_config or write or html:
            raise UserError(
                "With --site, the exercise file gives the lines. Leave out --rate, --bottleneck, --fidelity, --config, "
                "--far-capture, --far-config, --write and --html."
            )
        plan_exercise.answer(question, site, site_config or [], terrain, as_json)
        return
    rates_bps = options.rates(rate or [], question)
    options.check_outputs(
        [write, html], [capture, far_capture, config, far_config, settings.site.key if settings else None]
    )
    if write is not None and len(rates_bps) > 1:
        raise UserError(
            "--write saves one run, and there is a run for each rate. Give one --rate, or leave --write out."
        )
    question = with_dialects(question, terrain)
    if question.far_settings and "interest" not in question.far_settings.model_fields_set:
        say(f"Warning: {far_config} has no [interest] table, so the far site wants everything in full detail.")
    _answer(question, rates_bps, write, html, as_json)


def _answer(
    question: "PlanQuestion", rates_bps: list[float], write: Path | None, html: Path | None, as_json: bool
) -> None:
    from gateway.lab.plan import figures, planner, terminal

    with terminal.Progress() as progress:
        answer = planner.answer(question, rates_bps, write, html is not None, progress.show, progress.say)
    if html is not None:
        from gateway.lab.plan.page import render

        try:
            html.write_text(render(answer), "utf-8")
        except OSError as error:
            raise UserError(f"{html}: cannot write the page: {error.strerror}. Choose another place for it.") from None
    if as_json:
        print(json.dumps(figures.as_json(answer), indent=2, allow_nan=False))
    else:
        terminal.show(answer)
