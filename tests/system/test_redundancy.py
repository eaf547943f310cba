"""Real gateways in network namespaces: two lines and TCP, and a hub whose two hosts keepalived chooses between."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from tests.support import needs
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.namespaces import Host, cable, eventually
from tests.support.repeating import repeat
from tests.system.four_sites import Crew, new_router
from tests.system.test_setting_up import longhaul
from tests.system.topology import Site, TwoSites

SHIPPED = Path(__file__).parents[2] / "deploy/keepalived"


def assert_each_shot_came_once(crews):
    def has_all():
        for crew in crews:
            crew.listen()
        return all(len(one.shots[other.number]) >= other.fired for one in crews for other in crews)

    eventually(has_all, "every shot")
    assert all(one.shots[other.number] == list(range(1, other.fired + 1)) for one in crews for other in crews)


def test_a_link_falls_from_one_line_to_another_and_then_to_tcp(stack, tmp_path):
    net = TwoSites(stack, tmp_path, 1_000_000)
    knox, rucker = net.gateways
    cable((net.knox.host, "wan1", "10.0.9.1/24"), (net.router, "second", "10.0.9.254/24"))
    with net.knox.host.netlink() as netlink:
        netlink.route("add", dst="10.0.0.0/16", gateway="10.0.9.254", priority=50)
    paths = [{"name": "main"}, {"name": "second"}, {"name": "web", "transport": "tcp", "use": "backup"}]
    ways = [
        {"address": "10.0.2.1"},
        {"address": "10.0.2.1", "interface": "wan1"},
        {"address": "10.0.2.1:443", "source": "10.0.9.1"},
    ]
    for gateway, own in (knox, ways), (rucker, [{}] * 3):
        gateway.peers[0] |= {"address": None, "rate": None}
        gateway.peers[0]["path"] = [path | way | {"rate": "1Mbit"} for path, way in zip(paths, own, strict=True)]
    for host in net.knox.host, net.router:
        with host.inside():
            for setting in Path("/proc/sys/net/ipv4/conf").glob("*/rp_filter"):
                setting.write_text("0")
    rucker.site["listen_tcp"] = "0.0.0.0:443"
    start(rucker)
    knox.write_config()
    assert (
        longhaul(net.knox.host, tmp_path, "doctor", "--seconds", "0.1", knox.config)[1].count("accepts this site's key")
        == 3
    )
    start(knox)
    eventually(lambda: knox.metric("path_up") == rucker.metric("path_up") == 3, "every path")
    crews = Crew(net.knox), Crew(net.rucker)
    with ExitStack() as fighting:
        for crew in crews:
            repeat(fighting, crew.turn, 0.05)
        for match, survivor in ('iifname "knox" meta l4proto udp', "second"), ("meta l4proto udp", "web"):
            with net.router.inside():
                subprocess.run(
                    [
                        needs.program("nft"),
                        f"table ip cut {{ chain cut {{ type filter hook forward priority 0; {match} drop; }}; }}",
                    ],
                    check=True,
                )
            eventually(
                lambda name=survivor: knox.metric("path_in_use", path=name) == knox.metric("path_in_use") == 1, survivor
            )
        eventually(lambda: knox.metric("problems", kind="path_down") == 2, "the warnings")
    assert_each_shot_came_once(crews)
    assert knox.metric("healthy") == 1 and "DOWN" in longhaul(net.knox.host, tmp_path, "status", knox.config)[1]


class HubHost:
    """It runs the shipped files, with this test's addresses and paths, and no systemd."""

    def __init__(self, stack, folder, router, number, spokes):
        self.host, self._stack, self._folder = Host(stack), stack, folder
        folder.mkdir()
        cable((self.host, "eth0", f"10.0.50.{number}/24"), (router, f"hub{number}", f"10.0.6{number}.1/32"))
        cable((self.host, "eth1", "10.50.0.1/24"), (Host(stack), "eth0", "10.50.0.2/24"))
        with router.netlink() as netlink:
            (port,), (bridge,) = (netlink.link_lookup(ifname=name) for name in (f"hub{number}", "hubs"))
            netlink.link("set", index=port, master=bridge)
        self.gateway = Gateway(stack, folder, "knox", "0.0.0.0:7400", self.host)
        self.gateway.site["standby"] = True
        for spoke in spokes:
            self.gateway.knows(spoke.gateway, rate="1Mbit", spoke=True)
        changes = {
            "/etc/keepalived": folder,
            "/etc/longhaul": folder,
            "/run/lock": folder,
            "203.0.113.7": "10.0.50.100",
            "enable_script_security": "",
            'systemctl is-active --quiet "longhaul@$2"': "true",
            "/opt/longhaul/current/bin/longhaul": f"{sys.executable} -m gateway",
        }
        for shipped in SHIPPED.iterdir():
            text = shipped.read_text()
            for old, new in changes.items():
                text = text.replace(old, str(new))
            (folder / shipped.name).write_text(text)
        (folder / "longhaul-vrrp").chmod(0o755)

    def boot(self):
        self.host.set("eth0", state="up")
        with self.host.netlink() as netlink:
            netlink.route("replace", dst="10.0.0.0/16", gateway="10.0.50.254")
        start(self.gateway)
        files = [f"--{flag}={self._folder / flag}" for flag in ("pid", "vrrp_pid")]
        with self.host.inside():
            command = [needs.program("keepalived"), "-n", "-P", "-l", "-f", self._folder / "keepalived.conf", *files]
            self._keepalived = subprocess.Popen(command, start_new_session=True)
        self._stack.callback(self._kill_keepalived, self._keepalived)

    def die(self):
        self.host.set("eth0", state="down")
        self.gateway.kill()
        self._kill_keepalived(self._keepalived)

    @staticmethod
    def _kill_keepalived(process):
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.wait()


def test_keepalived_replaces_a_hubs_host_under_fire_and_the_old_one_returns_as_the_standby(stack, tmp_path):
    router = new_router(stack)
    with router.netlink() as netlink:
        netlink.link("add", ifname="hubs", kind="bridge")
    router.address("hubs", "10.0.50.254/24")
    router.set("hubs", state="up")
    spokes = [Site(stack, tmp_path, name, number, router) for number, name in enumerate(("east", "west"), 1)]
    first, spare = (HubHost(stack, tmp_path / f"host{number}", router, number, spokes) for number in (1, 2))
    (tmp_path / "host2/knox.pem").write_bytes((tmp_path / "host1/knox.pem").read_bytes())
    for spoke in spokes:
        spoke.gateway.knows(first.gateway, address="10.0.50.100", rate="1Mbit")
    first.boot()
    start(*(spoke.gateway for spoke in spokes))
    wait_until_linked(first.gateway)
    spare.boot()
    crews, arrivals_s = [Crew(spoke) for spoke in spokes], {}

    def watch():
        arrivals_s.setdefault(min(len(crews[0].shots[2]), len(crews[1].shots[1])), time.monotonic())

    with ExitStack() as fighting:
        for action in crews[0].turn, crews[1].turn, watch:
            repeat(fighting, action, 0.05)
        eventually(lambda: crews[0].fired > 60, "the fight")
        first.die()
        wait_until_linked(spare.gateway)
        first.boot()
        fired = crews[0].fired
        eventually(lambda: crews[0].fired > fired + 60, "more of the fight")
    assert_each_shot_came_once(crews)
    assert (first.gateway.metric("standby"), spare.gateway.metric("standby"), spare.gateway.metric("healthy")) == (
        1,
        0,
        1,
    )
    print(f"Shots stopped for {max(after - before for before, after in pairwise(arrivals_s.values())):.2f} s")
