"""A snapshot in Prometheus's text format."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from importlib.metadata import version
from itertools import accumulate, islice
from typing import Any

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import Metric as Family
from prometheus_client.samples import Sample

from gateway.base.snapshot import Snapshot
from gateway.observe import catalogue, health
from gateway.observe.catalogue import Metric
from gateway.observe.counters import HostCounters

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PREFIX = "longhaul"
SAMPLES_PER_PART = 64  # well under a millisecond of work

_VERSION = version("longhaul-gateway")
_PROCESS = ProcessCollector(namespace=PREFIX, registry=None)


def exposition(snapshot: Snapshot, host: HostCounters) -> Iterator[bytes]:
    """In small parts, however many peers there are, so that the caller can forward traffic in between."""
    groups: list[tuple[Sequence[Metric[Any]], str | None, Sequence[Any]]] = [
        (catalogue.BUILD, None, [_VERSION]),
        (catalogue.SITE, None, [snapshot]),
        (catalogue.HEALTH, None, [health.problems(snapshot, host)]),
        (catalogue.HOST, None, [host]),
        (catalogue.PEER, "peer", snapshot.peers),
        (catalogue.WAN, None, [host.wan]),
        (catalogue.LAN, "lan", snapshot.lans),
        (catalogue.LAN_SOCKET, "lan", host.lans),
        (catalogue.INTERFACE, "interface", host.interfaces),
    ]
    for metrics, owner, sources in groups:
        for metric in metrics:
            yield from _parts(metric, _samples(metric, owner, sources))
    yield from (_text(family) for family in _PROCESS.collect())


def _parts(metric: Metric[Any], samples: Iterator[Sample]) -> Iterator[bytes]:
    family = Family(f"{PREFIX}_{metric.name.removesuffix('_total')}", metric.meaning, metric.kind)
    yield (heading := _text(family))
    while part := list(islice(samples, SAMPLES_PER_PART)):
        family.samples = part
        yield _text(family).removeprefix(heading)


def _samples(metric: Metric[Any], owner: str | None, sources: Sequence[Any]) -> Iterator[Sample]:
    """`owner` is the label that takes each source's name."""
    name = f"{PREFIX}_{metric.name}"
    for source in sources:
        named, reading = {owner: source.name} if owner else {}, metric.read(source)
        for key, value in reading.items() if isinstance(reading, Mapping) else [((), reading)]:
            spelled = map(_spelled, key if isinstance(key, tuple) else [key])
            labels = named | dict(zip(metric.labels.split(), spelled, strict=True))
            if metric.bounds_s:
                yield from _histogram(name, labels, metric.bounds_s, value)
            else:
                yield Sample(name, labels, float(value))


def _spelled(key: object) -> str:
    return key.name.lower() if isinstance(key, Enum) else str(key)


def _histogram(name: str, labels: dict[str, str], bounds_s: Sequence[float], spread: Any) -> Iterator[Sample]:
    # Copied at once, since the gateway goes on counting between parts.
    totals, total_s = list(accumulate(spread.counts)), spread.total_s
    for bound, total in zip([*map(str, bounds_s), "+Inf"], totals, strict=True):
        yield Sample(f"{name}_bucket", labels | {"le": bound}, total)
    yield Sample(f"{name}_count", labels, totals[-1])
    yield Sample(f"{name}_sum", labels, total_s)


def _text(family: Family) -> bytes:
    return generate_latest(_Only(family))


class _Only:
    """A collector of one family."""

    def __init__(self, family: Family) -> None:
        self._family = family

    def collect(self) -> Iterable[Family]:
        return [self._family]
