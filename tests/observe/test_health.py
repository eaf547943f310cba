import re
from dataclasses import replace
from pathlib import Path

from gateway.base.clock import SECOND
from gateway.base.snapshot import Concern
from gateway.cli.status_report import report
from gateway.observe import health, status
from tests.observe.samples import host, snapshot

DOCS = Path(__file__).parents[2] / "docs"


def kinds(site, counters):
    found = health.problems(site, counters)
    return health.is_healthy(found), [each.kind for each in found]


def test_only_what_is_down_is_a_fault_and_faults_come_first():
    counters = host(lan_up=False)
    counters.lans[0].recording = False
    assert kinds(snapshot(up=False), counters) == (False, ["lan_down", "peer_down", "recording"])


def test_a_gateway_that_is_coping_is_healthy_with_warnings():
    counters, site = host(), replace(snapshot(), concerns=(Concern("loop", "a relay"),))
    counters.reloads.error, counters.wan.dropped_lately = "line 3", True
    assert kinds(site, counters) == (True, ["overload", "loop", "kernel_drops", "reload_failed"])


def document(later):
    return status.document(status.Reading(0, snapshot()), status.Reading(2 * SECOND, later), host())


def test_rates_are_over_the_time_between_readings_and_never_negative():
    (peer,) = snapshot().peers
    link = replace(peer.link, sent_bytes=peer.link.sent_bytes + 7000, received_bytes=0)
    (shown,) = document(replace(snapshot(), peers=(replace(peer, link=link),)))["peers"]
    assert (shown["sent_bps"], shown["received_bps"]) == (28_000, 0)


def test_a_name_stays_text_on_a_terminal():
    text = report(document(snapshot("\x1b[2J\n[red]")) | {"uptime_s": 1})
    assert "\x1b" not in text and text.count("\\x1b[2J\\n[red]") >= 2


def test_the_docs_name_every_field_and_every_kind_of_problem():
    shown = document(snapshot())
    fields = {*shown, *shown["peers"][0], *shown["lans"][0], *shown["problems"][0], *shown["reloads"]}
    assert fields - set(re.findall(r"`(\w+)`", (DOCS / "commands.md").read_text())) == set()
    assert set(health.KINDS) - set(re.findall(r"`(\w+)`", (DOCS / "troubleshooting.md").read_text())) == set()


def test_a_peer_that_is_down_comes_with_where_to_ask_why():
    shown = document(snapshot()) | {"uptime_s": 1}
    assert "why a peer is down" not in report(shown)
    shown["peers"][0]["up"] = False
    assert "`longhaul doctor` and the log say why a peer is down" in report(shown)


def test_a_refused_peer_is_not_said_to_have_fallen_silent():
    (peer,) = snapshot().peers
    down = replace(peer, link=replace(peer.link, up=False))
    refusal = Concern("topology", f'peer "{peer.name}" is refused: it has this site as a spoke.')
    fault = health.problems(replace(snapshot(), peers=(down,), concerns=(refusal,)), host())[0]
    assert fault.kind == "peer_down" and "could loop" in fault.text
