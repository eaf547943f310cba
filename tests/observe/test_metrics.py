import re
import subprocess
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from gateway.base.outcomes import Fate, Intake, Level, Traffic
from gateway.observe import metrics
from gateway.observe.counters import Unsent
from gateway.translation.outcomes import Outcome
from tests.observe.samples import host, snapshot
from tests.support import needs

PAGE = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text()


def scrape(site=None, counters=None) -> str:
    return b"".join(metrics.exposition(site or snapshot(), counters or host())).decode()


def test_values_come_out_in_base_units_with_their_labels():
    assert {
        'longhaul_peer_up{peer="rucker"} 1.0',
        'longhaul_peer_configured_rate_bytes_per_second{peer="rucker"} 7000.0',
        'longhaul_peer_overload_level{peer="rucker"} 2.0',
        'longhaul_peer_messages_total{outcome="queue_full",peer="rucker"} 12.0',
        'longhaul_peer_lost_datagrams_total{peer="rucker"} 2.0',
        'longhaul_lan_kernel_dropped_datagrams_total{lan="eth1"} 7.0',
        'longhaul_peer_queue_oldest_age_seconds{class="event",peer="rucker"} 0.25',
        'longhaul_peer_latency_seconds_bucket{class="event",le="0.01",peer="rucker"} 4.0',
        'longhaul_peer_overload_seconds_total{level="thinned",peer="rucker"} 1.5',
        'longhaul_lan_received_pdus_by_type_total{lan="eth1",outcome="message",pdu_type="2"} 10.0',
        "longhaul_wan_kernel_dropped_datagrams_total 4.0",
    } <= set(scrape().splitlines())


def test_a_name_stays_text_in_a_label():
    name = 'a"} 1\nb\\{é'
    families = {family.name: family for family in text_string_to_metric_families(scrape(snapshot(name)))}
    assert [sample.labels for sample in families["longhaul_peer_up"].samples] == [{"peer": name}]


def test_lag_is_a_cumulative_histogram():
    counters = host()
    for lag_s in (0.0005, 0.004, 7.0):
        counters.lag.observe(lag_s)
    buckets = dict(re.findall(r'longhaul_loop_lag_seconds_bucket\{le="(.*)"\} (\d+)', scrape(counters=counters)))
    assert [buckets[bound] for bound in ("0.001", "0.002", "0.005", "1.0", "+Inf")] == ["1", "1", "2", "2", "3"]


def test_promtool_finds_no_fault():
    check = [needs.program("promtool"), "check", "metrics"]
    result = subprocess.run(check, input=scrape(), capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def nudged(value, path: str = "") -> Iterator[tuple[str, object]]:
    """Copies of a record that each differ from it in one number."""
    if is_dataclass(value):
        for name in (field.name for field in fields(value)):
            for where, new in nudged(getattr(value, name), f"{path}.{name}"):
                yield where, replace(value, **{name: new})
    elif isinstance(value, dict) and not path.endswith(".paths.paths"):
        assert value, f"give the sample some {path}"
        key = next(iter(value))
        yield from ((where, value | {key: new}) for where, new in nudged(value[key], path))
    elif isinstance(value, tuple | list) and value:
        yield from ((where, [new, *value[1:]]) for where, new in nudged(value[0], path))
    elif isinstance(value, int | float):
        yield path, not value if isinstance(value, bool) else type(value)(value + 1)


def test_every_number_that_the_gateway_keeps_is_exported():
    def ours(*sources) -> str:
        return re.sub(r"(?m)^longhaul_process.*", "", scrape(*sources))

    unseen = [path for path, site in nudged(snapshot()) if ours(site) == ours()]
    unseen += [path for path, counters in nudged(host()) if ours(None, counters) == ours()]
    unseen = [path for path in unseen if ".paths." not in path]  # a path has only the main figures of a link
    unseen.remove(".peers.link.is_in_use")  # which only a path has
    assert unseen == [".peers.link.sent_bytes", ".lans.heard_pdus"]  # each is the sum of others


def test_the_health_metrics_count_what_status_would_list():
    lines = scrape(snapshot(up=False)).splitlines()
    assert "longhaul_healthy 0.0" in lines
    assert [line for line in lines if re.match(r"longhaul_problems.* [^0]", line)] == [
        'longhaul_problems{kind="peer_down"} 1.0'
    ]
    assert {"longhaul_healthy 1.0", 'longhaul_problems{kind="overload"} 1.0'} <= set(scrape().splitlines())


def test_the_largest_site_is_written_a_family_at_a_time():
    site = snapshot()
    peers = tuple(replace(site.peers[0], name=f"peer{number}") for number in range(64))
    lan = replace(site.lans[0], pdus={(kind, outcome): 1 for kind in range(256) for outcome in Intake})
    parts = list(metrics.exposition(replace(site, peers=peers, lans=(lan,)), host()))
    assert {part.count(b"# TYPE") for part in parts} == {1}
    families = {family.name: family for family in text_string_to_metric_families(b"".join(parts).decode())}
    assert len(families["longhaul_lan_received_pdus_by_type"].samples) == len(lan.pdus)


def test_the_docs_list_exactly_what_is_exported():
    exported = {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            sorted({label for sample in family.samples for label in sample.labels} - {"le"}),
            family.documentation,
        )
        for family in text_string_to_metric_families(scrape())
    }
    rows = re.findall(r"^\| `(longhaul_\w+)` \| (\w+) \|(.*?)\| (.*) \|$", PAGE, re.MULTILINE)
    assert {name: (kind, sorted(re.findall(r"\w+", labels)), text) for name, kind, labels, text in rows} == exported


def test_the_docs_explain_every_fixed_label_value():
    values = [member.name.lower() for kind in (Fate, Intake, Level, Outcome, Traffic, Unsent) for member in kind]
    assert [value for value in values if f"| `{value}` |" not in PAGE] == []


def test_a_label_from_outside_holds_no_control_characters():
    site = snapshot()
    text = scrape(replace(site, peers=(replace(site.peers[0], refused={"odd\x1b[2J\0": 1}),)))
    assert 'reason="odd' in text and all(line.isprintable() for line in text.split("\n"))
