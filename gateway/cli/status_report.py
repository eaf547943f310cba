"""A gateway's status, in plain words."""

from collections.abc import Iterator

from gateway.base.outcomes import Level, Quality
from gateway.base.reports import Document
from gateway.cli.text_table import sections, table
from gateway.config.units import format_frequency
from gateway.lab.plan import words

_PEER_COLUMNS = ("Peer", "Link", "Sending", "Of", "Receiving", "Round trip", "Loss", "Level", "Entities", "Error")
_PATH_COLUMNS = ("Path", "To", *_PEER_COLUMNS[1:7])
_LAN_COLUMNS = ("LAN", "Link", "Hearing", "Sending", "Kernel drops", "Recording")
_SITE_COLUMNS = ("Site", "State", "Reported", "By way of")
_END_COLUMNS = ("From", "To", "Link", "Sending", "Of", "Receiving", "Round trip", "Loss", "Level")
_STANDINGS = {"silent": "SILENT", "late": "OVERDUE", "private": "does not say"}
_NET_COLUMNS = ("Net", "To", "Talking", "Speech")
_MEANINGS = {level.name.lower(): meaning for level, meaning in words.LEVELS.items() if level != Level.CLEAR}


def report(document: Document) -> str:
    verdict = "is healthy" if document["healthy"] else "has a fault"
    verdict += ", and this host is its standby" * document["standby"]
    entities = words.counted(document["entities"], "entity", "entities")
    uptime = words.duration(document["uptime_s"])
    return sections(
        [f'Site "{document["site"]}" {verdict}. It has run for {uptime}, and knows {entities}.'],
        [f"{'Fault' if each['is_fault'] else 'Warning'}: {each['text'].rstrip('.')}." for each in document["problems"]],
        table(_PEER_COLUMNS, [_peer(peer) for peer in document["peers"]]),
        table(_PATH_COLUMNS, [_path(peer, path) for peer in document["peers"] for path in peer["paths"]]),
        table(_NET_COLUMNS, [_net(peer, net) for peer in document["peers"] for net in peer["nets"]]),
        table(_LAN_COLUMNS, [_lan(lan) for lan in document["lans"]]),
        _remarks(document),
        *(_exercise(document) if "sites" in document else ()),
    )


def _exercise(document: Document) -> list[list[str]]:
    sites, ends = document["sites"], [end for link in document["links"] for end in link["ends"]]
    unwell = [each["site"] for each in sites if each["healthy"] is False]
    verdict = f"These are silent or have a fault: {', '.join(unwell)}." if unwell else "None has reported a fault."
    return [
        [f"The exercise has {words.counted(len(sites), 'site')}. {verdict}"],
        table(_SITE_COLUMNS, [_site(each) for each in sites]),
        [
            f'{"Fault" if each["is_fault"] else "Warning"} at "{site["site"]}": {each["text"]}.'
            for site in sites[1:]
            for each in site["problems"]
        ],
        table(_END_COLUMNS, [_end(each) for each in ends]),
    ]


def _site(site: Document) -> list[str]:
    state = _STANDINGS.get(site["standing"]) or ("healthy" if site["healthy"] else "FAULT")
    age = "never" if site["age_s"] is None else f"{words.duration(site['age_s'])} ago" if site["age_s"] else "now"
    return [site["site"], state, age, ", ".join(site["by_way_of"]) or "-"]


def _end(end: Document) -> list[str]:
    if not end["up"]:
        return _down(_END_COLUMNS, end["site"], end["peer"])
    return [end["site"], end["peer"], "up", *_line(end, end["rate_bps"]), end["level"]]


def _down(columns: tuple[str, ...], *names: str) -> list[str]:
    return [*names, "DOWN", *["-"] * (len(columns) - len(names) - 1)]


def _line(line: Document, rate_bps: float) -> list[str]:
    rates = map(words.rate, (line["sent_bps"], rate_bps, line["received_bps"]))
    return [*rates, words.duration(line["round_trip_s"]), f"{line['loss']:.1%}"]


def _peer(peer: Document) -> list[str]:
    if not peer["up"]:
        return _down(_PEER_COLUMNS, peer["name"])
    return [
        peer["name"],
        "up",
        *_line(peer, peer["estimated_rate_bps"]),
        peer["level"],
        f"{peer['entities']:,}",
        words.distance(peer["mean_error_m"]),
    ]


def _path(peer: Document, path: Document) -> list[str]:
    if not path["up"]:
        return _down(_PATH_COLUMNS, path["name"], peer["name"])
    return [
        path["name"],
        peer["name"],
        "in use" if path["in_use"] else "ready",
        *_line(path, path["estimated_rate_bps"]),
    ]


def _net(peer: Document, net: Document) -> list[str]:
    frequency = format_frequency(net["frequency_hz"]) if net["frequency_hz"] else "unknown"
    return [frequency, peer["name"], str(net["talkers"]), words.QUALITIES[Quality[net["quality"].upper()]]]


def _lan(lan: Document) -> list[str]:
    return [
        lan["name"],
        "up" if lan["up"] else "DOWN",
        f"{lan['heard_pdus_per_s']:,.0f} PDU/s",
        f"{lan['sent_datagrams_per_s']:,.0f} datagrams/s",
        f"{lan['kernel_drops']:,}",
        {None: "no", True: "yes", False: "FAILING"}[lan["recording"]],
    ]


def _remarks(document: Document) -> Iterator[str]:
    """What is worth knowing, without being wrong."""
    peers = [peer for peer in document["peers"] if peer["up"]]
    if document["standby"]:
        yield "It says nothing on its LANs, and has no links, until `longhaul promote`."
    if len(peers) < len(document["peers"]):
        yield "`longhaul doctor` and the log say why a peer is down."
    for level in dict.fromkeys(peer["level"] for peer in peers if peer["level"] in _MEANINGS):
        yield f'At level "{level}", {_MEANINGS[level]}.'
    for peer in peers:
        if peer["estimated_rate_bps"] < 0.8 * peer["rate_bps"]:
            yield f'The line to "{peer["name"]}" seems slower than its rate of {words.line_rate(peer["rate_bps"])}.'
        if peer["unsent_entities"]:
            unsent = words.counted(peer["unsent_entities"], "entity", "entities")
            yield f'"{peer["name"]}" has yet to be shown {unsent}.'
    for lan in document["lans"]:
        if lan["up"] and not lan["heard_pdus"]:
            yield f'Nothing has been heard on "{lan["name"]}" yet. `longhaul doctor` shows who is sending, and where.'
