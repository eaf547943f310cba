"""Every site's state, through the tunnel."""

from random import Random

import pytest

from gateway.base.reports import Finding, InvalidSender, LinkSummary, SiteReport, SiteSummary
from gateway.base.snapshot import Histogram
from gateway.management import messages, site_reports
from gateway.management.messages import Question, Receipt, Receipts, Reply, Reports
from gateway.observe import exercise
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, LanCounters, Reloads, WanCounters
from tests.support.networks import Network
from tests.support.pdus import fire, pdu, tank
from tests.support.tracks import every

TWO_HUBS = "west>a west>b west-east east>c"


def health(place):
    return {name: each["healthy"] for name, each in place.sites().items()}


def test_a_spoke_sees_every_site_and_both_ends_of_every_link_across_two_hubs():
    network = Network(TWO_HUBS, rate="56kbit")
    network.run(20)
    assert health(network["a"]) == dict.fromkeys(("a", "west", "b", "east", "c"), True)
    assert network["a"].sites()["c"]["by_way_of"] == ("west", "east")
    assert all(each["age_s"] <= 16 for each in network["a"].sites().values())
    links = exercise.document(network["a"].snapshot().exercise, "a", ())["links"]
    assert sorted((link["sites"], len(link["ends"])) for link in links) == [
        (pair, 2) for pair in [("a", "west"), ("b", "west"), ("c", "east"), ("east", "west")]
    ]


def test_sites_beyond_a_cut_are_silent_with_none_of_their_last_report_and_then_return():
    network = Network(TWO_HUBS, rate="56kbit")
    network.run(20)
    network.cut("west", "east", 40)
    network.run(20)
    sites = network["a"].sites()
    assert [(sites[name]["standing"], sites[name]["healthy"]) for name in ("east", "c")] == [("silent", False)] * 2
    assert sites["c"]["age_s"] >= 20 and [each["text"] for each in sites["west"]["problems"]] == [
        'its link to "east" is down'
    ]
    assert {end.site for end in exercise.link_ends(network["a"].snapshot().exercise, "a")} == {"a", "b", "west"}
    network.run(45)
    assert set(health(network["a"]).values()) == {True}


def test_a_site_that_has_never_connected_is_listed_and_one_that_is_removed_is_not():
    network = Network("hub>a hub>b", connected=False)
    network["b"].kill()
    network.run(10)
    assert (network["a"].sites()["b"]["standing"], network["a"].sites()["b"]["age_s"]) == ("silent", None)
    network.reload("hub", "hub>a")
    network.run(15)
    assert health(network["a"]) == {"a": True, "hub": True}


def test_a_site_whose_reports_stop_is_overdue_although_its_link_is_up(monkeypatch):
    network = Network("a-b")
    network.run(6)
    monkeypatch.setattr(network["b"].node.site.management.reports, "send", lambda *_: None)
    network.run(25)
    assert (network["a"].sites()["b"]["standing"], network["a"].peer().link.up) == ("late", True)


def test_a_site_may_decline_to_share_and_still_passes_on_the_others():
    network = Network("hub>a hub>b", hub={"site": {"share_status": False}})
    network.run(10)
    assert health(network["a"]) == {"a": True, "hub": None, "b": True}
    assert {each["from"] for each in network["a"].top()["lines"]} == {"a", "b"}


def test_a_site_is_not_told_of_sites_whose_traffic_does_not_reach_it():
    network = Network("a-b b-c")
    network.run(10)
    assert list(network["a"].sites()) == ["a", "b"]


def test_a_problem_crosses_as_its_kind_and_never_as_its_text():
    network = Network("a-b")
    reloads = Reloads(error='rule "quiet": marking = RAID1 needs quotes')
    network["b"].node.site.query.host = HostCounters(
        (LanCounters("eth1", False),), WanCounters(), Histogram(LAG_BOUNDS_S), reloads
    )
    network.run(8)
    assert [each["text"] for each in network["a"].sites()["b"]["problems"]] == [
        'its LAN "eth1" is down',
        "its last reload failed",
    ]


@pytest.mark.parametrize(("rate_bps", "spokes"), [(9600, 2), (56_000, 8)])
def test_all_of_it_takes_under_two_percent_of_a_line_and_nobody_is_overdue(monkeypatch, rate_bps, spokes):
    def carried_bps():
        network = Network(" ".join(f"hub>s{n}" for n in range(spokes)), rate=f"{rate_bps}bit")
        network["s0"].play(every(0.5, 200, lambda t: fire(1, number=round(2 * t))))
        network.run(80)
        before, standings = network["hub"].peer().link.sent_bytes, set()
        for _ in range(20):
            network.run(5)
            standings |= {each["standing"] for each in network["s0"].sites().values()}
        return 8 * (network["hub"].peer().link.sent_bytes - before) / 100, standings

    with_it, standings = carried_bps()
    monkeypatch.setattr("gateway.management.neighbour.Neighbour.has_credit", lambda *_: False)
    assert standings == {"reporting"} and 0 < with_it - carried_bps()[0] < 0.02 * rate_bps


def test_reports_still_cross_a_line_that_is_full():
    network = Network("a-b", rate="19.2kbit")
    network["b"].play(every(0.05, 70, lambda t: pdu(200, 0, Random(t).randbytes(500))))
    network.run(65)
    assert network["a"].sites()["b"]["standing"] == "reporting" and network["a"].sites()["b"]["age_s"] < 20


def say(network, site, payloads):
    for payload in payloads:
        network[site].replicator.management.write(network[site].local_ns, payload)
    network[site].node.step_clock(0)
    network.run(0.9)


def report_of(*route, links=()):
    return SiteReport(route, "reporting", 0, SiteSummary("x", True, (), links)), 10


@pytest.mark.parametrize(
    "payload",
    [
        b"\xff",
        b"[" * 5000,
        b'["s",[[[[],"reporting",NaN,null],1]]]',
        b'["s",[[[[],"reporting",0,["a",true,[],[["hub","",true,"clear",0,0,0,1e308,0]]]],1]]]',
        messages.pack(Reply("a", 0, (Finding((), invalid=(InvalidSender("lan", "", "", "", 10**400, 0),)),))),
        messages.pack(Reports("s", (report_of("invented"),))),
        messages.pack(Reports("s", (report_of("x" * 500),))),
        messages.pack(Receipts("r", (Receipt((), 0, 7, "d"),))),
        messages.pack(Question("q", 1, 5, "entities", None, (2**70,))),
    ],
)
def test_what_no_gateway_would_say_is_counted_and_changes_nothing(payload):
    network = Network("hub>a")
    network.run(3)
    say(network, "a", [payload])
    assert network["hub"].peer().refused["malformed"] == 1 and health(network["hub"]) == {"hub": True, "a": True}


def test_receipts_still_cross_a_line_whose_share_for_reports_is_always_used(monkeypatch):
    network, random = Network("hub>a hub-b"), Random(1)
    monkeypatch.setattr(network["b"].node.site.management.reports, "send", lambda *_: None)  # it would disown them
    link = LinkSummary("", "", True, "clear", 0, 0, 0, 0, 0)
    reports = [report_of(f"s{n}", links=(link._replace(peer=random.randbytes(99).hex()),)) for n in range(200)]
    reports = [(report, 600) for report, _ in reports]
    say(network, "b", [messages.pack(Reports("s", tuple(reports[n : n + 100]))) for n in (0, 100)])
    network.run(5)
    network["a"].send(fire(1))
    network.run(3)
    assert len(network["hub"].sites()) > 200 and network["a"].shots()[0]["sites"]["hub"] == "delivered"


def test_a_peer_that_says_too_much_is_cut_short():
    network = Network("a-b", rate="100Mbit")
    network.run(6.1)
    firsts = range(0, 2 * site_reports.MAX_SITES, 64)
    say(
        network,
        "b",
        [messages.pack(Reports("s", tuple(report_of(f"s{first + n}") for n in range(64)))) for first in firsts],
    )
    assert len(network["a"].sites()) == site_reports.MAX_SITES
    before = network["a"].peer().refused["management_limit"]
    say(network, "b", [messages.pack(Question("q", n, 5, "entities", "*")) for n in range(2000)])
    assert before > 0 and network["a"].peer().refused["management_limit"] - before > 1980
    network["b"].send(tank(1))
    network.run(1)
    assert network["a"].payloads()
