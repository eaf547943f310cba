"""What is left out on purpose is reported as such, and is no fault of the line."""

import re

import pytest

from tests.cli.in_process import succeeds
from tests.config.samples import KNOX, with_lan
from tests.lab.plan.planning import planned, saved
from tests.support import pdus
from tests.support.tracks import every
from tests.support.watching import VIEWER, at, parked, placed

EAST_KM = 1, 2, 10, 100, 101, 102, 103
DENY = '[[rule]]\naction = "deny"\nforce = 2\n'


def driving(time_s):
    for km in EAST_KM:
        location = pdus.EQUATOR_M, 1000 * km, 5 * time_s
        yield pdus.entity_state(km, time_s, location, (0, 0, 5), force=2 if km == 2 else 1)


@pytest.fixture
def capture(tmp_path):
    shots = [(3 * 10**9, placed(pdus.fire(km, number=km), at(km))) for km in EAST_KM]
    talk = [(3 * 10**9, pdus.signal(km, bytes(160))) for km in (1, 2)]
    return saved(tmp_path / "near.pcap", [*every(1, 9, driving), *shots, *talk])


def options(folder, beyond="aggregate", config=KNOX + DENY, viewer=True):
    (folder / "far.toml").write_text(f'[interest]\nnear = "5km"\nfar = "15km"\nbeyond = "{beyond}"\n')
    (folder / "near.toml").write_text(config.replace("56kbit", "256kbit"))
    viewers = f"--far-capture {saved(folder / 'far.pcap', parked(VIEWER, at(0), 9))}" if viewer else ""
    return f"--config {folder / 'near.toml'} --far-config {folder / 'far.toml'} {viewers}"


@pytest.mark.parametrize(("beyond", "level"), [("aggregate", "aggregated"), ("drop", "dropped")])
def test_what_is_filtered_is_counted_and_is_neither_missing_nor_lost(tmp_path, capture, beyond, level):
    answer = planned(capture, options(tmp_path, beyond))
    counts = {name: count for name, count in answer["entities"].items() if count and name != "aggregates"}
    assert counts == {"near": 1, "far": 1, level: 4, "denied": 1}
    assert (answer["verdict"], answer["picture"]["missing"]) == ("fits", 0)
    assert [(answer[flow]["sent"], answer[flow]["lost"]) for flow in ("events", "voice")] == [(2, 0), (1, 0)]
    assert (answer["dropped"]["denied"], answer["dropped"]["irrelevant"]) == (2, 4)
    assert answer["picture"]["moving_error_m"]["mean"] < answer["picture"]["far_error_m"]["mean"]


def test_what_is_wanted_and_does_not_come_is_still_missing(tmp_path):
    def crowd(time_s):
        return [
            pdus.entity_state(n, time_s, at(n % 97 / 40, n % 89 / 40), marking=b"%d" % n**3) for n in range(1, 1500)
        ]

    answer = planned(saved(tmp_path / "near.pcap", every(4, 9, crowd)), options(tmp_path) + " --rate 9.6kbit")
    assert answer["verdict"] == "overloaded"
    assert answer["picture"]["missing"] > 0.3


def test_denied_datagrams_are_not_lost_in_exact_fidelity(tmp_path, capture):
    answer = planned(capture, options(tmp_path) + " --fidelity exact")
    assert (answer["verdict"], answer["datagrams"]["lost"], answer["picture"]["missing"]) == ("fits", 0, 0)
    assert (answer["entities"]["near"], answer["entities"]["denied"]) == (6, 1)


def test_a_lan_that_renumbers_and_has_a_cap_is_judged_like_any_other(tmp_path, capture):
    config = with_lan('interface = "lo"\nmap_site = {1 = 40}\nmax_entities = 1') + DENY
    answer = planned(capture, options(tmp_path, config=config))
    assert (answer["verdict"], answer["picture"]["missing"], answer["events"]["sent"]) == ("fits", 0, 2)


def test_a_far_config_without_a_far_capture_is_explained(tmp_path, capture):
    assert "Add --far-capture" in " ".join(planned(capture, options(tmp_path, viewer=False))["reasons"])


def test_the_table_counts_the_levels_and_the_page_maps_them(tmp_path, capture):
    table = succeeds(f"plan {capture} {options(tmp_path)} --html {tmp_path / 'plan.html'}")
    assert re.search(r"Aggregated +4: counted in \d aggregate", table)
    layers = re.findall(r'class="level (\w+)" d="([^"]+)"', (tmp_path / "plan.html").read_text())
    dots = [(name, path.count("M")) for name, path in layers[:5]]
    assert dots == [("aggregated", 4), ("denied", 1), ("far", 1), ("near", 1), ("viewers", 1)]
