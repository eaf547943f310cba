"""A snapshot in Prometheus's text format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from importlib.metadata import version
from itertools import accumulate
from typing import Any

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family

from gateway.base.snapshot import Snapshot
from gateway.observe import catalogue
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, Lag

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PREFIX = "longhaul"

_VERSION = version("longhaul-gateway")
_PROCESS = ProcessCollector(namespace=PREFIX, registry=None)


def exposition(snapshot: Snapshot, host: HostCounters) -> Iterator[bytes]:
    """One family at a time, so that the caller can do other work in between."""
    for family in families(snapshot, host):
        yield generate_latest(_Only(family))


def families(snapshot: Snapshot, host: HostCounters) -> Iterator[Family]:
    yield _info("build_info", "Always 1. The label is the version of Longhaul.", "version", _VERSION)
    yield _info("site_info", "Always 1. The label is the name of this site.", "site", snapshot.site)
    yield from (_family(metric, None, [snapshot]) for metric in catalogue.SITE)
    yield from (_family(metric, "peer", snapshot.peers) for metric in catalogue.PEER)
    yield from (_family(metric, None, [host.wan]) for metric in catalogue.WAN)
    yield from (_family(metric, "lan", snapshot.lans) for metric in catalogue.LAN)
    yield from (_family(metric, "lan", host.lans) for metric in catalogue.LAN_SOCKET)
    yield _lag(host.lag)
    yield from _PROCESS.collect()


def _info(name: str, meaning: str, label: str, value: str) -> Family:
    family = GaugeMetricFamily(f"{PREFIX}_{name}", meaning, labels=[label])
    family.add_metric([value], 1)
    return family


def _family(metric: catalogue.Metric[Any], owner: str | None, sources: Sequence[Any]) -> Family:
    """`owner` is the label that takes each source's name."""
    kind = CounterMetricFamily if metric.name.endswith("_total") else GaugeMetricFamily
    family = kind(f"{PREFIX}_{metric.name}", metric.meaning, labels=[each for each in (owner, metric.label) if each])
    for source in sources:
        named, value = [source.name] if owner else [], metric.read(source)
        if isinstance(value, Mapping):
            for key, count in value.items():
                family.add_metric([*named, key.name.lower() if isinstance(key, Enum) else key], count)
        else:
            family.add_metric(named, float(value))
    return family


def _lag(lag: Lag) -> Family:
    buckets = list(zip([*map(str, LAG_BOUNDS_S), "+Inf"], accumulate(lag.counts), strict=True))
    meaning = "How long after its deadline the engine ran."
    return HistogramMetricFamily(f"{PREFIX}_loop_lag_seconds", meaning, buckets=buckets, sum_value=lag.total_s)


class _Only:
    """A collector of one family."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def collect(self) -> Iterable[Family]:
        return [self._family]
