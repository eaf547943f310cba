"""Why can't they see my tank?"""

import pytest

from gateway.base.reports import Explanation
from tests.support.networks import Network
from tests.support.pdus import DEACTIVATED, tank
from tests.support.tracks import every


def explain(network: Network, site: str, query: str) -> list[Explanation]:
    node = network[site].node
    return node.site.query.explain(node.clock.local_ns(network.simulation.now_ns), query)


def reasons(network: Network, site: str, query: str = "1:1:1") -> dict[str, tuple[bool, str]]:
    return {view.peer: (view.is_sent, view.reason) for view in explain(network, site, query)[0].peers}


@pytest.mark.parametrize("query", ["1:1:1", " 1.1.1 ", "Alpha 6", "ALPHA 6"])
def test_an_entity_is_found_by_its_id_or_marking(query):
    network = Network("a-b")
    network["a"].play([(0, tank(1, marking=b"Alpha 6")), (0, tank(2, marking=b"Alpha 66"))])
    network.run(3)
    [here], [there] = explain(network, "a", query), explain(network, "b", query)
    assert (here.entity, here.marking, here.heard_on, there.heard_on) == ("1:1:1", "Alpha 6", 'LAN "lan1"', 'peer "a"')
    assert here.heard_ago_s == pytest.approx(3, abs=0.3) and here.position == pytest.approx((0, 0, 0), abs=0.01)
    [view] = here.peers
    assert view.is_sent and view.sent_ago_s == pytest.approx(3, abs=0.3) and not there.peers


@pytest.mark.parametrize("query", ["", " ", "1:1:2", "99999:1:1", "1:1", "\0", "☃", "x" * 40])
def test_anything_else_finds_nothing(query):
    network = Network("a-b")
    assert explain(network, "a", query) == []
    network["a"].send(tank(1, marking=b"?"))
    network.run(0.1)
    assert explain(network, "a", query) == []


def test_each_peer_has_its_own_reason():
    choosy = {"near": "1km", "far": "2km"}
    network = Network(
        "a-plain a-denied a-down a-blue a-drops a-counts a-logger",
        a={
            "rule": [{"name": "secret", "action": "deny", "peer": "denied"}],
            "peers": {"logger": {"fidelity": "exact"}},
        },
        blue={"lans": [{"channel": "blue"}]},
        drops={"interest": {**choosy, "beyond": "drop"}},
        counts={"interest": choosy},
    )
    network["down"].close()
    for number, site in enumerate(("drops", "counts")):
        network[site].send(tank((2, 1, 1 + number), aside_m=50_000))
    network["a"].play(every(1, 5, lambda time_s: tank(1, time_s)))
    network.run(4)
    found = reasons(network, "a")
    assert {peer for peer, (is_sent, _) in found.items() if is_sent} == {"plain", "logger"}
    words = {"plain": "full detail", "denied": "secret", "down": "down", "blue": "channel", "logger": "exact"}
    for peer, word in (words | {"drops": "outside its interest", "counts": "aggregate"}).items():
        assert word in found[peer][1]


def test_a_hub_says_whom_it_relays_to():
    network = Network("a-hub hub-b hub>c")
    network["a"].send(tank(1))
    network.run(1)
    found = reasons(network, "hub")
    assert found["c"] == (True, "in full detail") and not found["b"][0] and "does not relay" in found["b"][1]


def test_an_inbound_rule_a_refused_shape_and_an_ending_are_named():
    network = Network("b>a b>c c-d", connected=False, b={"rule": [{"action": "deny", "direction": "in"}]})
    network.run(2)
    for site, number in (("a", 1), ("b", 2)):
        network[site].send(tank(number))
    network["a"].send(tank(1, 2, appearance=DEACTIVATED), after_s=2)
    network.run(1)
    assert "inbound rule" in explain(network, "b", "1:1:1")[0].heard_on
    assert "has other peers" in reasons(network, "b", "1:1:2")["c"][1]
    network.run(2)
    assert explain(network, "a", "1:1:1")[0].has_ended and reasons(network, "a") == {"b": (False, "it has ended")}
