"""`longhaul top`."""

import json
from collections.abc import Callable
from typing import Any

from gateway.cli.asking import ConfigArgument, JsonOption, ask

MOST_ROWS = 12


def top(config: ConfigArgument, as_json: JsonOption = False) -> None:
    """Say who fills each line of the exercise: by simulator, PDU type and radio net, in bits on the line."""
    reply = ask(config, "top")
    print(json.dumps(reply) if as_json else _report(reply))


def _report(reply: dict[str, Any]) -> str:
    from gateway.cli.text_table import sections, table
    from gateway.config.units import format_frequency
    from gateway.lab.plan.words import counted, duration, rate
    from gateway.wire.pdu_names import name_of

    def ranked(
        heading: str, rows: list[dict[str, Any]], names: Callable[[dict[str, Any]], str], *more: str
    ) -> list[str]:
        cells = [
            [names(each), f"{each['from']} > {each['to']}", rate(each["bps"]), f"{each['share']:.0%}"]
            + [name_of(each["pdu_type"])] * len(more)
            for each in rows[:MOST_ROWS]
        ]
        return table((heading, "Line", "Sending", "Of the line", *more), cells)

    lines = [
        [f"{each['from']} > {each['to']}", rate(each["bps"]), rate(each["rate_bps"]), rate(each["overhead_bps"])]
        for each in reply["lines"]
    ]
    invalid = [
        f'At "{each["site"]}", on LAN "{each["lan"]}", {each["address"] or "a sender"}'
        + f" (simulator {each['simulator']})" * bool(each["simulator"])
        + f" has sent {counted(each['pdus'], 'PDU')} of invalid DIS, "
        + f"the last {duration(each['ago_s'])} ago: {each['cause']}."
        for each in reply["invalid"]
    ]
    return sections(
        table(("Line", "Sending", "Of", "Headers and control"), lines) or ["This site has no peer."],
        ranked("Simulator", reply["talkers"], lambda each: each["simulator"], "Mostly"),
        ranked("PDU type", reply["pdu_types"], lambda each: name_of(each["pdu_type"])),
        ranked("Net", reply["nets"], lambda each: format_frequency(each["frequency_hz"])),
        invalid,
        [f'"{name}" is cut off, or has been asked too much for its line.' for name in reply["unreachable"]],
    )
