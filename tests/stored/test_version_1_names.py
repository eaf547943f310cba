"""Scripts, configs and dashboards that were written for release 0.1 find every name that they use."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import typer
from prometheus_client.parser import text_string_to_metric_families

import gateway
from gateway.base.clock import SECOND
from gateway.base.outcomes import Fate, Intake, Level, Traffic
from gateway.base.snapshot import Histogram
from gateway.cli.main import app
from gateway.config.load import keys_of
from gateway.link.layout import Hello
from gateway.observe import health, metrics, status
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, Unsent, WanCounters
from gateway.translation.outcomes import Outcome
from tests.cli.in_process import succeeds
from tests.lab.drives import message
from tests.lab.plan.planning import SKIRMISH, planned, saved
from tests.observe.samples import host, snapshot
from tests.support import pdus
from tests.support.exercise import two_sites

NAMES = tomllib.loads((Path(__file__).parent / "version1/names.toml").read_text("utf-8"))


def released(table: str) -> set[tuple[str, str]]:
    return {(place, name) for place, names in NAMES[table].items() for name in names.split()}


def fields(place: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, list | tuple):
        yield from (field for each in value for field in fields(place, each))
    elif isinstance(value, dict):
        for name, each in value.items():
            yield place, name
            yield from fields(f"{place}.{name}", each)


def missing_fields(verb: str, printed: object) -> set[tuple[str, str]]:
    wanted = {each for each in released("json") if each[0].partition(".")[0] == verb}
    assert wanted
    return wanted - set(fields(verb, printed))


def dumped(capture: Path) -> list[dict]:
    return [json.loads(line) for line in succeeds(f"dump {capture} --json --port 3000").splitlines()]


def test_verbs_and_flags():
    verbs = typer.main.get_command(app).commands
    options = [(verb, each) for verb in NAMES["flags"] for each in verbs[verb].params]
    flags = {(verb, flag) for verb, each in options for flag in (*each.opts, *getattr(each, "secondary_opts", ()))}
    assert released("flags") - flags == set()


def test_config_keys():
    assert [(table, key) for table, key in released("keys") if key not in keys_of(table)] == []


def test_metrics_keep_their_types_and_labels():
    exported = set()
    for family in text_string_to_metric_families(b"".join(metrics.exposition(snapshot(), host())).decode()):
        labels = sorted({label for sample in family.samples for label in sample.labels} - {"le"})
        exported.add((" ".join([family.type, *labels]), family.name.removeprefix("longhaul_")))
    assert released("metrics") - exported == set()


def test_label_values():
    """Those that are in no fixed list are spelled out where they are counted."""
    listed = {each.name.lower() for kind in (Fate, Intake, Level, Outcome, Traffic, Unsent) for each in kind}
    source = "".join(path.read_text("utf-8") for path in Path(gateway.__file__).parent.rglob("*.py"))
    known = {*listed, *health.KINDS, *re.findall(r'"(\w+)"', source)}
    assert [each for each in released("label_values") if each[1] not in known] == []


def test_the_fields_of_status():
    readings = status.Reading(0, snapshot()), status.Reading(SECOND, snapshot())
    assert missing_fields("status", status.document(*readings, host())) == set()


def test_the_fields_of_explain():
    sites = two_sites()
    sites.near.send(pdus.tank(1))
    sites.run(seconds=1)
    assert missing_fields("explain", sites.near.explain("1:1:1")) == set()


def test_the_fields_of_plan(tmp_path):
    assert missing_fields("plan", planned(saved(tmp_path / "skirmish.pcap", SKIRMISH))) == set()


def test_the_fields_of_dump(tmp_path):
    tank = pdus.tank(1, records=[pdus.joint(0.5)])
    dis = saved(tmp_path / "dis.pcap", enumerate([tank, pdus.fire(1), pdus.detonation(1), tank[:100]]))
    succeeds(f"translate {dis} {tmp_path}/simnet.pcap --to simnet --origin 0,0,0")
    assert missing_fields("dump", dumped(dis) + dumped(tmp_path / "simnet.pcap")) == set()


def test_dump_gives_the_body_of_every_type_that_had_one(tmp_path):
    types = [each for each in range(1, 73) if each not in NAMES["dis_types_without_body"]]
    entries = dumped(saved(tmp_path / "types.pcap", [(each, message(each, 1, 200)) for each in types]))
    assert [each["fields"]["kind"] for each in entries if "body" in each["fields"]] == types


def test_a_gateway_that_meets_link_version_1_says_which_site_to_upgrade(monkeypatch):
    monkeypatch.setattr(Hello, "encode", lambda hello: bytes.fromhex(NAMES["hello"]))
    sites = two_sites(connected=False)
    sites.run(seconds=3)
    (warning,) = sites.near.said('peer "far" cannot join: it speaks link protocol version 1')
    assert "Upgrade Longhaul at the peer" in warning and not sites.near.peer().link.up
    (problem,) = health.problems(sites.near.snapshot(), HostCounters([], WanCounters(), Histogram(LAG_BOUNDS_S)))
    assert problem.is_fault and problem.text.endswith("Upgrade Longhaul at the peer")
