"""Each story passes one limit on reports, receipts, questions or the console. A large limit is made small."""

import pytest
import trio
import trio.testing

from gateway.base.errors import UserError
from gateway.base.reports import LinkSummary, SiteReport, SiteSummary
from gateway.console import server
from gateway.lan import invalid_senders
from gateway.management import inquiries, messages, shot_ledger, site_reports
from gateway.management.messages import Question, Reports
from gateway.replica import usage
from gateway.site import disclosure, surroundings
from tests.stories.seat.test_every_site import say
from tests.support.aggregates import unit_report
from tests.support.networks import Network
from tests.support.pdus import comment, fire, tank

STAR = "hub>a hub>b hub>c hub>d"
LINK = LinkSummary("x", "", True, "clear", 0, 0, 0, 0, 0)


def over_the_limit(place) -> int:
    return sum(peer.refused.get("management_limit", 0) for peer in place.snapshot().peers)


def test_open_questions_beyond_the_limit_are_refused_to_peers_first():
    network = Network("hub>a hub>b")
    hub = network["hub"]
    network.cut("hub", "b", 30)
    for _ in range(inquiries.MAX_OPEN):
        hub.node.site.ask(hub.local_ns, "lines")
    say(network, "a", [messages.pack(Question("q", 1, 5, "lines"))])
    assert over_the_limit(hub) == 1
    for _ in range(inquiries.MAX_OPEN):
        hub.node.site.ask(hub.local_ns, "lines")
    with pytest.raises(UserError, match="Ask again"):
        hub.node.site.ask(hub.local_ns, "lines")


def test_findings_beyond_the_limit_are_counted_and_their_sites_named(monkeypatch):
    monkeypatch.setattr(inquiries, "MAX_FINDINGS", 3)
    network = Network(STAR)
    network.run(3)
    assert len(network["hub"].top()["unreachable"]) == over_the_limit(network["hub"]) == 2


def test_an_answer_too_long_for_a_record_loses_its_later_entities(monkeypatch):
    monkeypatch.setattr(messages, "MAX_RECORD_BYTES", 4000)
    network = Network("a-b", b={"interest": {"entity": "9:9:9", "beyond": "drop"}})
    network["a"].play((0, tank(number)) for number in range(1, 21))
    network.run(2)
    assert 0 < len(network["b"].explain("1:*")["entities"]) < 20


@pytest.mark.parametrize(
    ("links", "problems"), [(site_reports.MAX_LINKS + 1, 0), (0, site_reports.MAX_PROBLEMS + 1)], ids=str
)
def test_a_report_with_too_many_links_or_problems_is_refused(links, problems):
    network = Network("a-b")
    summary = SiteSummary("x", False, (("loop", ""),) * problems, (LINK,) * links)
    say(network, "b", [messages.pack(Reports("s", ((SiteReport(("x",), "reporting", 0, summary), 10),)))])
    assert network["a"].peer().refused["malformed"] == 1 and "x" not in network["a"].sites()


def test_fates_of_one_shot_beyond_the_limit_are_counted_and_the_shot_still_arrives(monkeypatch):
    monkeypatch.setattr(shot_ledger, "MAX_ROUTES", 3)
    network = Network(STAR)
    network.run(3)
    network["hub"].send(fire(1))
    network.run(3)
    assert sorted(network["hub"].shots()[0]["sites"].values()) == ["delivered"] * 3 + ["pending"]
    assert over_the_limit(network["hub"]) == 1 and all(fire(1) in network[name].payloads() for name in "abcd")


def test_receipts_beyond_the_limit_are_counted_and_the_shots_still_arrive(monkeypatch):
    monkeypatch.setattr(shot_ledger, "MAX_OWED", 10)
    network, shots = Network("a-b"), [fire(1, number=number) for number in range(1, 31)]
    network["a"].play((0, each) for each in shots)
    network.run(3)
    assert [each["sites"]["b"] for each in network["a"].shots()] == ["delivered"] * 10 + ["pending"] * 20
    assert over_the_limit(network["b"]) == 20 and set(shots) <= set(network["b"].payloads())


def test_the_state_of_simulators_beyond_the_limit_is_counted_with_no_name():
    network = Network("a-b", rate="10Mbit")
    network["a"].play((0, tank((1, simulator, 1))) for simulator in range(1, 2 * usage.MAX_SIMULATORS))
    network.run(1)
    states = network["a"].replicator.ledger.usage.states
    assert states[-1]["size_bytes"] > 0 and (states["address"] != 0).sum() <= usage.MAX_SIMULATORS


def test_a_peer_is_told_the_names_of_only_the_heaviest_talkers():
    network = Network("a-b")
    network["a"].play((0, comment((1, simulator, 0), bytes([simulator]) * 200)) for simulator in range(1, 41))
    network.run(1)
    assert len(network["a"].top()["talkers"]) == 40 and len(network["b"].top()["talkers"]) == disclosure.MAX_TALKERS


def test_only_the_latest_senders_of_invalid_dis_are_listed():
    network, most = Network("a-b"), invalid_senders.MAX_SENDERS
    sent = [tank((1, simulator, 1), location=(float("nan"), 0, 0)) for simulator in range(1, most + 3)]
    network["a"].play((0, each) for each in sent)
    network.run(1)
    assert [each["simulator"] for each in network["a"].top()["invalid"]] == [f"1:{n}" for n in range(3, most + 3)]
    assert set(sent) <= set(network["b"].payloads())


def test_the_consoles_map_keeps_only_the_latest_aggregates(monkeypatch):
    monkeypatch.setattr(surroundings, "MAX_AGGREGATES", 2)
    network = Network("a-b")
    network["a"].play((number, unit_report((1, 1, number), b"A", [(1, 1, 99)])) for number in range(1, 6))
    network.run(1)
    shown = network["a"].node.site.surroundings(network["a"].local_ns, None)["aggregates"]
    assert [each["id"] for each in shown] == ["1:1:4", "1:1:5"]


def test_the_console_asks_again_for_a_view_that_it_has_forgotten():
    asked = []

    def gateway(verb, peer):
        asked.append(peer)
        return {"zones": [], "bursts": [], "aggregates": [], "talkers": []}

    async def browse(console, peers):
        for peer in peers:
            await console.route(f"/{console.token}/scene?peer={peer}")

    peers = [str(number) for number in range(server.MAX_VIEWS + 1)]
    trio.run(browse, server.Console(gateway, []), [*peers, peers[-1], peers[0]], clock=trio.testing.MockClock())
    assert asked == [*peers, peers[0]]
