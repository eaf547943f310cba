"""The text that `init` writes, and the block that one site gives to another."""

import json
from collections.abc import Mapping

from gateway.config.addresses import HostPort
from gateway.config.units import format_rate

Setting = str | int | list[str]

STARTING_RATE_BPS = 1e6  # for a block that is printed before anyone has said what the line can carry
COMMENT_COLUMN = 34
LAN_COMMENTS = {
    "interface": "the network that the simulators are on",
    "port": "their UDP port",
    "multicast": "their group, in place of broadcast",
    "listen": "where the simulators send",
    "send_to": "where they listen: one address, or a list",
    "protocol": "",
    "origin": "where SIMNET's 0,0,0 is: latitude, longitude and height",
    "framing": "",
    "record": "a folder for `longhaul review`, relative to this file",
}
PEERS = """\
# The other sites. At the end of this file, paste the [[peer]] block that `longhaul init` printed at each one.
# Its rate is the most that this site may send there, with all headers. These may be added to a block:
# fidelity = "exact"                # every datagram byte for byte, for loggers; needs a much faster line
# overhead = 60                     # bytes that an inline encryptor adds to each datagram
# adapt = false                     # always send at rate, and never look for a slower hop on the way
"""
OVERRIDES = """\
# A [[peer]] block here adds to what the exercise file says of that site, or overrides it. It needs only the name.
"""
EXERCISE = """\
# The sites of one exercise. Every site has a copy of this file, which holds no secret.
# After an edit, run `longhaul check` on it, copy it to every site, and run `longhaul reload` there.
"""


def starting_config(
    name: str,
    key: str,
    listen: HostPort,
    lan: Mapping[str, Setting],
    metrics: HostPort,
    exercise: str = "",
    rate_bps: float | None = None,
) -> str:
    """With no `lan`, the site only relays."""
    lan_lines = [_line(key, value, LAN_COMMENTS[key]) for key, value in {"protocol": "dis", **lan}.items()]
    lines = [
        f"# Longhaul at {name}. As written, it filters nothing. After an edit, run `longhaul check` on this file.",
        "",
        "[site]",
        _line("name", name),
        _line("key", key, "secret, and relative to this file"),
        _line("listen", str(listen), "the tunnel: let this UDP port in through the firewall"),
        *([_line("exercise_file", exercise, "the other sites, and the rates of the lines")] if exercise else []),
        *([_line("uplink", format_rate(rate_bps), "this site's own line")] if rate_bps and not exercise else []),
        "",
        *(["[[lan]]", *lan_lines, *_lan_options(lan), ""] if lan else []),
        "[metrics]",
        _line("listen", str(metrics), "HTTP, for Prometheus: /metrics"),
        "",
        "# To get less of what is far from this site's own entities:",
        "# [interest]",
        _line("# near", "5km", "full detail within this range"),
        _line("# far", "15km", "less detail out to here"),
        "",
        OVERRIDES if exercise else PEERS,
    ]
    return "\n".join(lines)


def _lan_options(lan: Mapping[str, Setting]) -> list[str]:
    options = [
        _line("# channel", "main", "traffic leaves only on LANs of the channel that it came in on"),
        _line("# timeout", "12s", "an entity that is silent for this long has ended"),
    ]
    if "port" in lan and "multicast" not in lan:
        options.insert(0, _line("# multicast", "239.1.2.3", LAN_COMMENTS["multicast"]))
    return options


def peer_block(name: str, fingerprint: str, address: HostPort | None, is_guess: bool, rate_bps: float | None) -> str:
    """It opens with a blank line, so that it can be appended to a file whose last line has no end."""
    if address is None:
        reach = _line("# address", "gw.example.org:7400", "give this in at least one of the two configs")
    else:
        advice = "a guess: correct it, or remove it if that site is behind a NAT" if is_guess else ""
        reach = _line("address", str(address), advice)
    meaning = "the most that may be sent to that site" if rate_bps else "a guess: write what the line can carry"
    lines = [
        "",
        "[[peer]]",
        _line("name", name),
        reach,
        _line("fingerprint", fingerprint),
        _line("rate", format_rate(rate_bps or STARTING_RATE_BPS), meaning),
    ]
    return "\n".join(lines)


def site_entry(
    name: str, fingerprint: str, address: HostPort | None, is_guess: bool, rate_bps: float, hub: str | None
) -> str:
    """For the exercise file. Like a peer's block, it opens with a blank line."""
    advice = "a guess: correct it, or remove it if this site is behind a NAT" if is_guess else ""
    lines = [
        "",
        "[[site]]",
        _line("name", name),
        _line("fingerprint", fingerprint),
        *([_line("address", str(address), advice)] if address else []),
        _line("rate", format_rate(rate_bps), "this site's own line"),
        *([_line("hub", hub)] if hub else []),
    ]
    return "\n".join(lines)


def _line(key: str, value: Setting, comment: str = "") -> str:
    setting = f"{key} = {json.dumps(value, ensure_ascii=False)}"
    return f"{setting:<{COMMENT_COLUMN}}  # {comment}" if comment else setting
