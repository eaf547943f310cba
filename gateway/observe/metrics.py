"""A snapshot as Prometheus's metric families, and as their text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from importlib.metadata import version
from itertools import accumulate
from typing import Any, cast

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.core import Metric as Family
from prometheus_client.registry import Collector

from gateway.base.journal import printable
from gateway.base.snapshot import Snapshot
from gateway.observe import catalogue, health
from gateway.observe.catalogue import Metric
from gateway.observe.counters import HostCounters

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PREFIX = "longhaul"

_VERSION = version("longhaul-gateway")
_PROCESS = ProcessCollector(namespace=PREFIX, registry=None)


@dataclass(frozen=True, slots=True)
class SiteCollector(Collector):
    snapshot: Snapshot
    host: HostCounters

    def collect(self) -> Iterator[Family]:
        snapshot, host = self.snapshot, self.host
        groups: list[tuple[Sequence[Metric[Any]], str | None, Sequence[Any]]] = [
            (catalogue.BUILD, None, [_VERSION]),
            (catalogue.SITE, None, [snapshot]),
            (catalogue.EXERCISE, None, [snapshot]),
            (catalogue.HEALTH, None, [health.problems(snapshot, host)]),
            (catalogue.HOST, None, [host]),
            (catalogue.PEER, "peer", snapshot.peers),
            (catalogue.WAN, None, [host.wan]),
            (catalogue.LAN, "lan", snapshot.lans),
            (catalogue.LAN_SOCKET, "lan", host.lans),
            (catalogue.INTERFACE, "interface", host.interfaces),
        ]
        for metrics, owner, sources in groups:
            yield from (_family(metric, owner, sources) for metric in metrics)
        yield from _PROCESS.collect()


@dataclass(frozen=True, slots=True)
class _OneFamily(Collector):
    family: Family

    def collect(self) -> Iterable[Family]:
        return [self.family]


def exposition(snapshot: Snapshot, host: HostCounters) -> Iterator[bytes]:
    """A family at a time, so that the caller can forward traffic in between."""
    return (generate_latest(_OneFamily(family)) for family in SiteCollector(snapshot, host).collect())


def _family(metric: Metric[Any], owner: str | None, sources: Sequence[Any]) -> Family:
    """`owner` is the label that takes each source's name."""
    kinds = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily, "histogram": HistogramMetricFamily}
    labels = ([owner] if owner else []) + metric.labels.split()
    family: Any = kinds[metric.kind](f"{PREFIX}_{metric.name}", metric.meaning, labels=labels)
    for source in sources:
        reading = metric.read(source)
        for key, value in reading.items() if isinstance(reading, Mapping) else [((), reading)]:
            values = ([source.name] if owner else []) + list(map(_spelled, key if isinstance(key, tuple) else [key]))
            if metric.bounds_s:
                buckets = zip([*map(str, metric.bounds_s), "+Inf"], accumulate(value.counts), strict=True)
                family.add_metric(values, list(buckets), value.total_s)
            else:
                family.add_metric(values, float(value))
    return cast(Family, family)


def _spelled(key: object) -> str:
    return key.name.lower() if isinstance(key, Enum) else printable(str(key))
