"""Two broadcast LANs and a throttled WAN, in network namespaces."""

import time

from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import cable, eventually
from tests.support.sockets import take, udp, waiting
from tests.system.pdus import fire, tank
from tests.system.topology import TwoSites
from tests.system.tshark import Capture


def test_each_lan_sees_the_others_tanks_and_the_wan_sees_nothing(stack, tmp_path):
    net = TwoSites(stack, tmp_path, 256_000, fidelity="exact")
    wan = Capture(stack, net.router, "knox", tmp_path / "wan.pcapng")
    net.rucker.host.set("lan0", gso_max_segs=1)  # cut groups apart as a real card would, before the capture sees them
    far_lan = Capture(stack, net.rucker.lan, "eth0", tmp_path / "lan.pcapng")
    start(*net.gateways)
    wait_until_linked(*net.gateways)

    from_knox = [tank(1, number, f"ABRAMS{number}", east_m=number) for number in range(1, 201)]
    from_rucker = [tank(2, number, f"BRADLEY{number}") for number in range(1, 201)]
    for outward, inward in zip(from_knox, from_rucker, strict=True):
        net.knox.broadcast(outward)
        net.rucker.broadcast(inward)
        time.sleep(0.002)

    for site in (net.knox, net.rucker):
        heard = take(site.receiver, 400) + waiting(site.receiver)
        assert [pdu for pdu in heard if b"ABRAMS" in pdu] == from_knox
        assert [pdu for pdu in heard if b"BRADLEY" in pdu] == from_rucker
    eventually(lambda: b"ABRAMS200" in far_lan.path.read_bytes(), "the capture to catch up")
    far_lan.stop()
    wan.stop()
    decoded = far_lan.fields("dis && ip.src == 10.2.0.1", "dis.entity_id_entity", "dis.entity_marking", "ip.dst")
    assert decoded == [(str(number), f"ABRAMS{number}", "10.2.0.255") for number in range(1, 201)]
    assert wan.path.stat().st_size > 8000
    assert b"ABRAMS" not in wan.path.read_bytes() and b"BRADLEY" not in wan.path.read_bytes()


def test_a_multicast_lan_joins_a_broadcast_one_whose_interface_comes_and_goes(stack, tmp_path):
    net = TwoSites(stack, tmp_path, 1_000_000)
    knox, rucker = net.knox, net.rucker
    rucker.gateway.lans[0] |= {"multicast": "239.1.2.3", "port": 3001}
    with rucker.lan.inside():
        member = stack.enter_context(udp("0.0.0.0", 3001, group="239.1.2.3@10.2.0.2"))
    start(*net.gateways)
    wait_until_linked(*net.gateways)

    def shots_cross(number):
        eventually(lambda: knox.gateway.metric("lan_up") == 1 and knox.lan.is_running("eth0"), "the LAN to be up")
        knox.broadcast(fire(1, number))
        member.sendto(fire(2, number), ("239.1.2.3", 3001))
        return all(
            sorted(take(receiver, 2)) == [fire(1, number), fire(2, number)] for receiver in (knox.receiver, member)
        )

    assert shots_cross(1)
    knox.host.set("lan0", state="down")
    eventually(lambda: 'fault: LAN "lan0" is down' in knox.gateway.get("/healthz")[1], "the LAN to be down")
    knox.host.set("lan0", state="up")
    assert shots_cross(2)
    knox.host.remove("lan0")
    eventually(lambda: knox.gateway.metric("lan_up") == 0, "the LAN to be gone")
    cable((knox.host, "lan0", "10.1.0.99/24"), (knox.lan, "eth0", "10.1.0.2/24"))
    assert shots_cross(3)
