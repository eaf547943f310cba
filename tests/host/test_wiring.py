"""From one config's sockets to the next."""

import pytest

from gateway.base.batch import Batch
from gateway.base.errors import UserError
from gateway.config.model import Config
from gateway.host.interface_counters import read_counters
from gateway.host.lan import receive_sockets
from gateway.host.wiring import Wiring
from gateway.wire.dis import EVENT_TYPES
from tests.host.lans import Notes, heard
from tests.support import pdus
from tests.support.namespaces import Host, cable
from tests.support.sockets import free_port, take, udp

PEER = {"name": "rucker", "fingerprint": "5" * 64, "rate": "56kbit"}


@pytest.fixture
def rewire(tmp_path):
    site = {"name": "knox", "key": "k", "listen": f"127.0.0.1:{free_port()}", "control": str(tmp_path / "c")}
    metrics, listen, wirings = {"listen": f"127.0.0.1:{free_port()}"}, f"127.0.0.1:{free_port()}", [None]

    def rewire(simulator, name="sim", wan_host=None, **peer):
        lan = {"name": name, "listen": listen, "send_to": f"127.0.0.1:{simulator.getsockname()[1]}"}
        moved = {"listen": site["listen"].replace("127.0.0.1", wan_host)} if wan_host else {}
        config = Config.model_validate({"site": site | moved, "metrics": metrics, "lan": [lan], "peer": [PEER | peer]})
        wirings.append(Wiring(tmp_path / "knox.toml", config, Notes(), wirings[-1]))
        wirings[-1].take_over(EVENT_TYPES)
        if wirings[-2]:
            wirings[-2].close(successor=wirings[-1])
        return wirings[-1].lans[0]

    yield rewire
    wirings[-1].close()


def test_a_lan_that_is_renamed_and_sends_elsewhere_keeps_what_it_had_not_read(rewire, stack):
    first, second = stack.enter_context(udp()), stack.enter_context(udp())
    first.sendto(b"unread", rewire(first).local)
    lan = rewire(second, name="range")
    lan.send(Batch.of([b"outward"]))
    assert (heard(lan, 1), take(second, 1), lan.counters.name) == ([b"unread"], [b"outward"], "range")


def test_events_share_the_one_socket_for_as_long_as_a_peer_is_exact(rewire, stack, monkeypatch):
    monkeypatch.setattr(receive_sockets, "BUFFER_BYTES", 20_000)
    simulator, shot, kept = stack.enter_context(udp()), pdus.fire(1), []
    for fidelity in ("standard", "exact", "standard"):
        lan = rewire(simulator, fidelity=fidelity)
        for payload in [*[pdus.tank(1)] * 200, shot]:
            simulator.sendto(payload, lan.local)
        kept.append(shot in heard(lan, 1))
    assert kept == [True, False, True]


def test_a_move_that_needs_a_restart_says_so(rewire, stack):
    rewire(simulator := stack.enter_context(udp()))
    with pytest.raises(UserError, match=r"same port\. Restart"):
        rewire(simulator, wan_host="127.0.0.2")


def test_the_interfaces_in_use_are_counted_with_their_qdiscs(stack):
    here, there = Host(stack), Host(stack)
    for number, name in enumerate(("eth1", "wan0", "spare")):
        cable((here, name, f"10.{number}.0.1/24"), (there, name, f"10.{number}.0.2/24"))
    here.throttle("wan0", 8000, queue_bytes=3000)
    lans = [{"interface": "eth1"}, {"interface": "gone0"}]
    peers = [PEER | {"address": "10.1.0.2"}, PEER | {"name": "lost", "fingerprint": "6" * 64, "address": "10.7.0.1"}]
    with here.inside(), udp("10.1.0.1") as sock:
        for _ in range(30):
            sock.sendto(bytes(1000), ("10.1.0.255", 9))
        config = Config.model_validate({"site": {"name": "knox", "key": "k"}, "lan": lans, "peer": peers})
        counted = {each.name: each for each in read_counters(config)}
    assert set(counted) == {"eth1", "wan0"}
    assert counted["wan0"].qdisc_drops > 10 and counted["wan0"].qdisc_backlog_bytes and counted["wan0"].sent_bytes
