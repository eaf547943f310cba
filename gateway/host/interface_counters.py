"""The kernel's counts for the interfaces that a config uses. Reading takes milliseconds, so it is for a thread."""

import contextlib
import socket
from typing import Any

import trio
from pyroute2 import IPRoute, NetlinkError

from gateway.config.addresses import numeric
from gateway.config.model import Config
from gateway.observe.counters import InterfaceCounters

MAX_INTERFACES = 80
FRESH_S = READ_TIMEOUT_S = 1
_ROOT = 0xFFFFFFFF  # the parent of an interface's first qdisc, whose counts include those below it


class InterfaceReader:
    """Reads only when asked, and at most once a second. If netlink is slow or refuses, the last counts stand."""

    def __init__(self) -> None:
        self._counters: tuple[InterfaceCounters, ...] = ()
        self._stale_s = 0.0
        self._one_thread = trio.CapacityLimiter(1)

    async def read(self, config: Config) -> tuple[InterfaceCounters, ...]:
        if trio.current_time() >= self._stale_s:
            self._stale_s = trio.current_time() + FRESH_S
            with trio.move_on_after(READ_TIMEOUT_S), contextlib.suppress(OSError, NetlinkError):
                self._counters = await trio.to_thread.run_sync(
                    read_counters, config, abandon_on_cancel=True, limiter=self._one_thread
                )
        return self._counters


def read_counters(config: Config) -> tuple[InterfaceCounters, ...]:
    with IPRoute() as netlink:
        indexes = sorted(_used(netlink, config))[:MAX_INTERFACES]
        qdiscs = {each["index"]: each for each in netlink.get_qdiscs() if each["parent"] == _ROOT}
        return tuple(_counters(netlink.link("get", index=index)[0], qdiscs.get(index)) for index in indexes)


def _used(netlink: Any, config: Config) -> set[int]:
    """A peer that dials in, or has a name, is taken to be on a default route."""
    paths = [path for _, path in config.paths]
    hosts = {each.host for lan in config.lans for each in lan.send_to}
    hosts |= {path.address.host if path.address else "" for path in paths if not path.interface}
    indexes = set()
    for name in filter(None, {lan.interface for lan in config.lans} | {path.interface for path in paths}):
        with contextlib.suppress(NetlinkError):
            indexes.add(netlink.link("get", ifname=name)[0]["index"])
    for address in filter(None, map(numeric, hosts)):
        with contextlib.suppress(NetlinkError):
            indexes |= {route.get("oif") for route in netlink.route("get", dst=str(address).partition("%")[0])}
    if not all(map(numeric, hosts)):
        for family in (socket.AF_INET, socket.AF_INET6):
            indexes |= {route.get("oif") for route in netlink.get_default_routes(family=family)}
        indexes |= {each["index"] for each in netlink.get_addr() if each.get("address") == config.site.listen.host}
    return indexes - {None}


def _counters(link: Any, qdisc: Any) -> InterfaceCounters:
    counts, queue = link.get("stats64"), (qdisc and qdisc.get_attr("TCA_STATS")) or {}
    return InterfaceCounters(
        link.get("ifname"),
        received_bytes=counts["rx_bytes"],
        sent_bytes=counts["tx_bytes"],
        received_packets=counts["rx_packets"],
        sent_packets=counts["tx_packets"],
        receive_errors=counts["rx_errors"],
        send_errors=counts["tx_errors"],
        receive_drops=counts["rx_dropped"],
        send_drops=counts["tx_dropped"],
        qdisc_drops=queue.get("drop", 0),
        qdisc_overlimits=queue.get("overlimits", 0),
        qdisc_backlog_bytes=queue.get("backlog", 0),
    )
