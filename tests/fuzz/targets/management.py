"""Site summaries, receipts, questions and replies, from a peer that has the right key and a fault.

A step is a record, which goes straight into a hub's inbox while that hub waits for replies. Most changes keep it sound
JSON. What the hub and its spoke make of it then goes through all that shows it to an operator.
"""

import json
from dataclasses import replace
from functools import cache
from unittest.mock import patch

from gateway.base.reports import SiteReport
from gateway.cli import explain, shots_report, status_report, top
from gateway.console import scene
from gateway.management import messages
from gateway.management.neighbour import Neighbour
from gateway.observe import exercise as exercise_view
from gateway.observe import findings, health, metrics, status
from gateway.observe.counters import LanCounters
from tests.fuzz import pairs
from tests.fuzz.steps import pack, step
from tests.support import pdus
from tests.support.watching import VIEWER

PAIRS = (pairs.HUB, pairs.FILTERING_HUB)
FROM_THE_SPOKE = 1  # in a step's way
ODD_VALUES = {
    bool: (True, False),
    int: (0, 1, 2, 3, -1, 26, 256, 2**31, 2**56 - 1, 2**63, -(2**63), 2**64, 10**400),
    float: (0.0, -1.0, 0.5, 1e-320, 1e9, 1e19, 1.7e308, -1.7e308),
    str: (
        *(
            "",
            " ",
            "near",
            "far",
            "beyond",
            "*",
            "1:1:1",
            "1:*",
            "9:9:99999",
            "[",
            "%s{0}",
            'a"\\\n\x1b[2J',
            "\0",
            "é\u202e",
        ),
        *("x" * 400, "*a" * 200, "reporting", "private", "late", "silent", "entities", "lines", "down", "peer_down"),
    ),
}


def _start(pair):
    """Each site has a tank, and has fired."""
    exercise = pairs.start(pair)
    for place, entity in zip(exercise.places, (1, VIEWER, (3, 1, 1)), strict=True):
        place.play((0, pdu) for pdu in (pdus.tank(entity), pdus.fire(entity, 1), pdus.detonation(entity, VIEWER)))
    exercise.near.send(pdus.tank(2)[:100])
    exercise.run(seconds=0.1)
    return exercise


def _ask(exercise):
    """The hub and its spoke each ask both kinds of question."""
    asked = [
        (place, topic, place.node.site.ask(place.local_ns, topic, pattern))
        for place in exercise.places[1:]
        for topic, pattern in (("entities", "*"), ("lines", None))
    ]
    for place in exercise.places[1:]:
        place.node.step_clock(0)  # which wakes it
    return asked


def _overheard(pair):
    """What a hub's sound neighbours tell it."""
    said, records = [], Neighbour.records

    def note(neighbour, now_ns):
        if neighbour.name != "far":
            said.extend(step(each, FROM_THE_SPOKE * neighbour.is_spoke, 0) for each in neighbour.stream.inbox)
        return records(neighbour, now_ns)

    with patch.object(Neighbour, "records", note):
        exercise = _start(pair)
        _ask(exercise)
        exercise.run(seconds=3)
        exercise.near.explain("*")
        exercise.near.top()
    return said


def _for_a_site_behind(record):
    """The same, as a hub would pass it on."""
    match messages.unpack(record):
        case messages.Reports(reports=((report, promise_s), *_)):
            passed = messages.Reports("s", ((SiteReport(("behind",), *report[1:]), promise_s),))
        case messages.Receipts(receipts=receipts):
            passed = messages.Receipts("r", tuple(each._replace(route=("behind",)) for each in receipts))
        case messages.Reply(number=number, findings=(own, *_)):
            passed = messages.Reply("a", number, (own, own._replace(route=("behind",))))
        case passed:
            pass
    return messages.pack(passed)


@cache
def seeds():
    stories = [_overheard(pair) for pair in PAIRS]
    stories += [[each._replace(data=_for_a_site_behind(each.data)) for each in story] for story in stories]
    return [pack(number, story) for number, story in enumerate(stories)]


def reworded(record, dice):
    """With one of its values changed, dropped or repeated."""
    try:
        document = json.loads(record)
    except (ValueError, RecursionError):
        return record
    if not (places := list(_places(document))):
        return record
    holder, key = dice.choice(places)
    value, roll = holder[key], dice.random()
    if roll < 0.05:
        del holder[key]
    elif type(value) in ODD_VALUES and roll < 0.95:
        holder[key] = dice.choice(ODD_VALUES[type(value)])
    elif isinstance(value, list) and value:
        holder[key] = value * dice.choice((0, 2, 2, 3, 70))
    else:
        odd = dice.choice(ODD_VALUES[dice.choice(list(ODD_VALUES))])
        holder[key] = dice.choice((None, odd, [odd], {str(odd): "down"}))
    return json.dumps(document, separators=",:").encode()


def _places(document):
    waiting = [document]
    while waiting:
        if isinstance(holder := waiting.pop(), list | dict):
            for key in range(len(holder)) if isinstance(holder, list) else holder:
                waiting.append(holder[key])
                yield holder, key


def mended(record):
    return record


def check(setup, steps):
    exercise = _start(PAIRS[setup % len(PAIRS)])
    asked, hub = _ask(exercise), exercise.far.node
    exercise.run(seconds=0.007)  # the spoke's questions have reached the hub, and no true reply has
    for each in steps:
        peer = hub.site._ports.peers["beyond" if each.way & FROM_THE_SPOKE else "near"]
        peer.replicator.management.inbox.append(each.data)
        hub.step_clock(0)
        exercise.run(each.wait_s)
        if each.wait_s > 0.01:
            _show_status(exercise.far)
    for seconds in 0, 1.2:
        exercise.run(seconds)
        for place in exercise.places:
            _show_status(place)
    exercise.run_until(lambda: all(inquiry.is_done for *_, inquiry in asked), within_s=7)
    for place, topic, inquiry in asked:
        _show_findings(place, topic, inquiry)
    pairs.assert_carries_on(exercise, steps)


def _as_sent(document):
    """As it crosses the control socket. A browser reads neither NaN nor Infinity."""
    return json.loads(json.dumps(document, allow_nan=False))


def _assert_printable(text):
    assert all(line.isprintable() for line in text.split("\n")), text


def _show_status(place):
    site, snapshot = place.node.site, place.snapshot()
    host = replace(site.query.host, lans=tuple(LanCounters(lan.name) for lan in snapshot.lans))
    reading = status.Reading(place.local_ns, snapshot)
    document = status.document(reading, reading, host) | {"version": "0", "fingerprint": "", "uptime_s": 1}
    document |= exercise_view.document(snapshot.exercise, snapshot.site, health.problems(snapshot, host))
    _assert_printable(status_report.report(_as_sent(document)))
    _assert_printable(b"".join(metrics.exposition(replace(snapshot, peers=(), lans=()), host)).decode())
    if shots := _as_sent(place.shots()):
        _assert_printable(shots_report.report(shots, lambda shot: ""))


def _show_findings(place, topic, inquiry):
    known = inquiry.findings, place.snapshot().exercise, place.node.config.site.name
    if topic == "lines":
        _assert_printable(top._report(scene.named(_as_sent(findings.talkers(*known)))))
    else:
        for entity in _as_sent(findings.explanation(*known))["entities"]:
            assert list(explain._lines(entity))
