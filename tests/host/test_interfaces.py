import socket
from contextlib import ExitStack
from unittest.mock import ANY

from gateway.host.interfaces import Interface, default_route_indexes, read_interfaces
from tests.support.namespaces import Host, eventually


def test_every_interface_is_listed_with_its_own_index():
    assert {(each.index, name) for name, each in read_interfaces().items()} == set(socket.if_nameindex())


def test_addresses_and_default_routes_are_read_as_they_were_set():
    with ExitStack() as stack:
        host = Host(stack)
        with host.netlink() as netlink:
            netlink.link("add", ifname="lan", kind="veth", peer="wan", mtu=1400)
            lan, wan = (netlink.link_lookup(ifname=name)[0] for name in ("lan", "wan"))
            assert read_interfaces()["lan"] == Interface("lan", lan, False, 1400, None, "255.255.255.255")
            for index in lan, wan:
                netlink.link("set", index=index, state="up")
            for subnet in range(1, 250):  # more than one datagram of the answer holds
                netlink.addr("add", index=lan, address=f"10.0.{subnet}.1", prefixlen=24)
            netlink.addr("add", index=wan, address="10.1.0.1", prefixlen=16, broadcast="10.1.0.255")
            netlink.route("add", dst="0.0.0.0/0", gateway="10.1.0.2")
            netlink.route("add", dst="0.0.0.0/0", gateway="10.0.1.2", table=7)
            eventually(lambda: read_interfaces()["lan"].up)
            assert read_interfaces()["lan"] == Interface("lan", lan, True, 1400, "10.0.1.1", "10.0.1.255", False, ANY)
            assert read_interfaces()["wan"].broadcast == "10.1.0.255"
            assert default_route_indexes() == {wan}
