"""Two sites in network namespaces: simulator - gateway - router - gateway - simulator."""

from contextlib import ExitStack
from pathlib import Path

from tests.support.gateways import Gateway
from tests.support.namespaces import Host, cable
from tests.support.sockets import udp


class Site:
    """The LAN is 10.N.0.0/24, on `lan0` of the gateway's host. The WAN is 10.0.N.0/24, on `wan0`."""

    def __init__(self, stack: ExitStack, folder: Path, name: str, number: int, router: Host) -> None:
        self.number, self.wan_address = number, f"10.0.{number}.1:7400"
        self.host, self.lan = Host(stack), Host(stack)
        cable((self.host, "lan0", f"10.{number}.0.1/24"), (self.lan, "eth0", f"10.{number}.0.2/24"))
        cable((self.host, "wan0", f"10.0.{number}.1/24"), (router, name, f"10.0.{number}.254/24"))
        self.add_route()
        self.gateway = Gateway(stack, folder, name, "0.0.0.0:7400", self.host)
        self.gateway.lans.append({"interface": "lan0"})
        with self.lan.inside():
            self.receiver, self._sender = stack.enter_context(udp("0.0.0.0", 3000)), stack.enter_context(udp("0.0.0.0"))

    def add_route(self) -> None:
        """The kernel forgets it whenever `wan0` goes down."""
        with self.host.netlink() as netlink:
            netlink.route("replace", dst="10.0.0.0/16", gateway=f"10.0.{self.number}.254")

    def broadcast(self, payload: bytes) -> None:
        """`receiver` hears this too."""
        self._sender.sendto(payload, (f"10.{self.number}.0.255", 3000))


class TwoSites:
    """The router has an interface named after each site. The bottleneck is there, where neither gateway can see it."""

    def __init__(self, stack: ExitStack, folder: Path, line_bps: int, **peer: object) -> None:
        self.router = Host(stack)
        with self.router.inside():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
        self.knox = Site(stack, folder, "knox", 1, self.router)
        self.rucker = Site(stack, folder, "rucker", 2, self.router)
        self.gateways = self.knox.gateway, self.rucker.gateway
        for one, other in ((self.knox, self.rucker), (self.rucker, self.knox)):
            one.gateway.knows(other.gateway, address=other.wan_address, rate=f"{line_bps}bit", **peer)
        self.set_line(line_bps)

    def set_line(self, rate_bps: int) -> None:
        for interface in ("knox", "rucker"):
            self.router.throttle(interface, rate_bps)
