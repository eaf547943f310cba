"""An exercise in network namespaces: a hub, two spokes, a SIMNET site, and Prometheus on a management network.

    knox ----------+
    rucker -- NAT -+- router -- hub
    simnet --------+

The SIMNET site is an ordinary peer of the hub, so the hub relays both among its spokes and between them and a peer.
"""

import struct
import subprocess
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support import needs, pdus
from tests.support import simnet_frames as frames
from tests.support.gateways import Gateway
from tests.support.namespaces import Host, cable
from tests.support.prometheus import Prometheus
from tests.support.repeating import repeat
from tests.support.simnet_tank import APPEARANCE, FIRE, RawTank
from tests.system.topology import Site

MASQUERADE = 'table ip nat { chain out { type nat hook postrouting priority 100; oifname "wan0" masquerade random; }; }'
SABOT = struct.pack(">BBHBBBB4H", 2, 2, 225, 2, 8, 1, 0, 5000, 0, 1, 0)


class Crew:
    """One site's tank, whose id is NUMBER:1:1. It keeps firing, and notes what it hears of each other site."""

    def __init__(self, site: Site) -> None:
        self.number, self.tank, self.fired = site.number, (site.number, 1, 1), 0
        self.shots: dict[int, list[int]] = defaultdict(list)
        self.seen_s: dict[int, float] = defaultdict(float)
        self._site = site
        site.receiver.setblocking(False)

    def turn(self) -> None:
        self._site.broadcast(pdus.tank(self.tank, time.monotonic(), aside_m=self.fired % 2))
        shot = pdus.fire(self.tank, number=self.fired + 1)
        self._site.broadcast(shot[:64] + SABOT + shot[80:])  # SIMNET cannot fire a munition that has no type
        self.fired += 1
        self.listen()

    def listen(self) -> None:
        with suppress(BlockingIOError):
            while payload := self._site.receiver.recv(65_535):
                if payload[2] == 1 and not pdus.read_state(payload).is_deactivated:
                    self.seen_s[int.from_bytes(payload[12:14])] = time.monotonic()
                elif payload[2] == 2:
                    self.shots[int.from_bytes(payload[12:14])].append(int.from_bytes(payload[34:36]))


class SimnetCrew(Crew):
    def __init__(self, stack: ExitStack, site: Site) -> None:
        super().__init__(site)
        with site.lan.inside():
            self._simulator = RawTank(stack, "eth0", self.tank)

    def turn(self) -> None:
        self._simulator.appear(location=(1000 + self.fired % 2, 2000, 10))
        self._simulator.send(frames.datagram(frames.fire(self.tank, self.fired + 1, (0, 0, 0)), self.tank[:2]))
        self.fired += 1
        for apdu in self._simulator.listen().heard:
            if apdu.kind == APPEARANCE:
                self.seen_s[apdu.vehicle[0]] = time.monotonic()
            elif apdu.kind == FIRE:
                self.shots[apdu.vehicle[0]].append(int.from_bytes(apdu.data[14:16]))
        self._simulator.heard.clear()


class WatchedGateway(Gateway):
    def write_config(self) -> None:
        super().write_config()
        self.config.write_text(self.config.read_text().replace("127.0.0.1:9470", "0.0.0.0:9470"))


class FourSites:
    def __init__(self, stack: ExitStack, folder: Path) -> None:
        router = new_router(stack)
        uplinks = {"hub": router, "knox": router, "rucker": new_nat(stack, router), "simnet": router}
        sites = [Site(stack, folder, name, number, to) for number, (name, to) in enumerate(uplinks.items(), 1)]
        monitor, targets = Host(stack), {}
        (watched := folder / "watched").mkdir()
        for site in sites:
            name, network = site.gateway.name, f"10.9.{site.number}"
            cable((site.host, "watch0", f"{network}.1/24"), (monitor, name, f"{network}.2/24"))
            targets[name] = f"{network}.1:9470"
            site.gateway = WatchedGateway(stack, watched, name, "0.0.0.0:7400", site.host)
            site.gateway.lans.append({"interface": "lan0"})
        self.prometheus = Prometheus(stack, folder, targets, monitor)
        self.gateways = self.hub, _, _, simnet = [site.gateway for site in sites]
        simnet.lans[0] |= {"protocol": "simnet", "origin": "0,0,0", "projection": "tangent"}
        for gateway in self.gateways[1:]:
            gateway.knows(self.hub, address=sites[0].wan_address, rate="256kbit")
            self.hub.knows(gateway, rate="256kbit", spoke=gateway is not simnet)
        self.crews = [*map(Crew, sites[:3]), SimnetCrew(stack, sites[3])]

    def begin(self, stack: ExitStack) -> None:
        for crew in self.crews:
            repeat(stack, crew.turn, 0.2)


def new_router(stack: ExitStack) -> Host:
    router = Host(stack)
    with router.inside():
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    return router


def new_nat(stack: ExitStack, router: Host) -> Host:
    """The router has no route to what is behind it."""
    nat = new_router(stack)
    cable((nat, "wan0", "10.0.99.1/24"), (router, "nat", "10.0.99.254/24"))
    with nat.netlink() as netlink:
        netlink.route("add", dst="10.0.0.0/16", gateway="10.0.99.254")
        subprocess.run([needs.program("nft"), MASQUERADE], check=True)
    return nat
