import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from gateway.base.outcomes import Fate, Intake, Traffic
from gateway.observe import health, metrics
from gateway.observe.counters import Unsent
from tests.observe.samples import host, snapshot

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
        "longhaul_wan_kernel_dropped_datagrams_total 4.0",
    } <= set(scrape().splitlines())


def test_a_name_stays_text_in_a_label():
    name = 'a"} 1\nb\\{é'
    families = {family.name: family for family in text_string_to_metric_families(scrape(snapshot(name)))}
    assert [sample.labels for sample in families["longhaul_peer_up"].samples] == [{"peer": name}]


def test_lag_is_a_cumulative_histogram():
    counters = host()
    for lag_s in (0.0005, 0.004, 7.0):
        counters.lag.add(lag_s)
    buckets = dict(re.findall(r'longhaul_loop_lag_seconds_bucket\{le="(.*)"\} (\d+)', scrape(counters=counters)))
    assert [buckets[bound] for bound in ("0.001", "0.002", "0.005", "1.0", "+Inf")] == ["1", "1", "2", "2", "3"]


def test_the_docs_list_exactly_what_is_exported():
    exported = {
        family.name + "_total" * (family.type == "counter"): (
            family.type,
            sorted({label for sample in family.samples for label in sample.labels} - {"le"}),
        )
        for family in text_string_to_metric_families(scrape())
    }
    rows = re.findall(r"^\| `(longhaul_\w+)` \| (\w+) \|(.*?)\|", PAGE, re.MULTILINE)
    assert {name: (kind, sorted(re.findall(r"\w+", labels))) for name, kind, labels in rows} == exported


def test_the_docs_explain_every_fixed_label_value():
    values = [member.name.lower() for kind in (Fate, Intake, Traffic, Unsent) for member in kind]
    assert [value for value in values if f"| `{value}` |" not in PAGE] == []


def test_health_names_each_thing_that_is_down():
    assert health.problems(snapshot(), host()) == []
    assert health.problems(snapshot(up=False), host(lan_up=False)) == ['LAN "eth1" is down', 'peer "rucker" is down']
