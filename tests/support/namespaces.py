"""Network namespaces for tests. They have no names, so each vanishes with its last socket or process."""

import ctypes
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from pyroute2 import IPRoute

from tests.support import needs

_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def enter(namespace: int) -> None:
    _check(_libc.setns(namespace, _CLONE_NEWNET))


def _current() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def _returning() -> Iterator[None]:
    home = _current()
    try:
        yield
    finally:
        enter(home)
        os.close(home)


def eventually(condition: Callable[[], object], what: str = "the condition", within_s: float = 30) -> None:
    until_s = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < until_s, f"waited {within_s} s for {what}"
        time.sleep(0.02)


class Host:
    """One namespace. Sockets and processes that are made `inside` it stay there."""

    def __init__(self, stack: ExitStack) -> None:
        needs.privilege()
        with _returning():
            _check(_libc.unshare(_CLONE_NEWNET))
            self.descriptor = _current()
        stack.callback(os.close, self.descriptor)
        self.set("lo", state="up")

    @contextmanager
    def inside(self) -> Iterator[None]:
        with _returning():
            enter(self.descriptor)
            yield

    @contextmanager
    def netlink(self) -> Iterator[IPRoute]:
        with self.inside(), IPRoute() as netlink:
            yield netlink

    def set(self, interface: str, **settings: object) -> None:
        with self.netlink() as netlink:
            netlink.link("set", index=netlink.link_lookup(ifname=interface)[0], **settings)

    def address(self, interface: str, network_address: str, command: str = "add") -> None:
        address, _, prefix = network_address.partition("/")
        with self.netlink() as netlink:
            netlink.addr(
                command, index=netlink.link_lookup(ifname=interface)[0], address=address, prefixlen=int(prefix)
            )

    def remove(self, interface: str) -> None:
        with self.netlink() as netlink:
            netlink.link("del", index=netlink.link_lookup(ifname=interface)[0])

    def throttle(self, interface: str, rate_bps: int, queue_bytes: int = 30_000) -> None:
        """Put a token bucket on what the interface sends, or change the one that is there."""
        with self.netlink() as netlink:
            index = netlink.link_lookup(ifname=interface)[0]
            netlink.tc("replace", "tbf", index, 0x10000, rate=rate_bps // 8, burst=3000, limit=queue_bytes)

    def is_running(self, interface: str) -> bool:
        with self.netlink() as netlink:
            return netlink.link("get", ifname=interface)[0].get("operstate") == "UP"


def cable(one: tuple[Host, str, str], other: tuple[Host, str, str]) -> None:
    """Join two hosts. Each end is a host, an interface name, and an address such as "10.1.0.1/24"."""
    with one[0].netlink() as netlink:
        netlink.link("add", ifname=one[1], kind="veth", peer={"ifname": other[1], "net_ns_fd": other[0].descriptor})
    for host, interface, address in (one, other):
        host.address(interface, address)
        host.set(interface, state="up")
    eventually(lambda: one[0].is_running(one[1]) and other[0].is_running(other[1]), "a carrier")
