import math
import re
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from gateway.lab.compare.tracks import Track
from gateway.lab.plan import maps
from gateway.world.geodesy import to_geocentric
from tests.cli.in_process import succeeds
from tests.lab.drives import drive
from tests.lab.plan.planning import SHOTS, SKIRMISH, saved
from tests.support import needs

MARKING = "<img src=x>"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    @property
    def figures(self):
        return [value for name, value in self.attributes if name == "aria-label"]


def page_of(folder, datagrams, options="--rate 256kbit", name="in.pcap"):
    succeeds(f"plan '{saved(folder / name, datagrams)}' --html {folder}/plan.html {options}")
    return (folder / "plan.html").read_text("utf-8")


def test_the_page_has_every_plot_and_needs_nothing_else(tmp_path):
    source = page_of(tmp_path, SKIRMISH, "--rate 56kbit,256kbit --outage 2s-3s")
    page, figures = Page(source), " ".join(Page(source).figures)
    for title in ("by kind of traffic", "Position error", "Event latency", "Overload level", "Map", "Mean position"):
        assert title in figures
    assert ("class", "band overloaded") in page.attributes
    assert not page.tags & {"script", "link", "img", "iframe"}
    assert not re.search(r"url\(|@import|https?:|href|\bnan\b|\binf\b", source)


def test_markings_and_file_names_stay_text(tmp_path):
    name = '"><script>[b]&amp;.pcap'
    page = Page(page_of(tmp_path, drive([1], 3, marking=MARKING.encode()), name=name))
    assert not page.tags & {"script", "img"}
    assert name in page.text
    assert MARKING in page.text


def test_a_file_name_stays_text_in_the_terminal(tmp_path):
    capture = saved(tmp_path / "[bold]:smile:\x1b\udcff.pcap", SHOTS[:2])
    assert "[bold]:smile:\\x1b\\udcff.pcap" in succeeds(f"plan '{capture}' --rate 56kbit --html {tmp_path}/plan.html")


def test_a_capture_of_one_event_gets_a_page_that_says_what_it_lacks(tmp_path):
    source = page_of(tmp_path, SHOTS[:1])
    assert "holds no entity" in source
    assert not re.search(r"\bnan\b", source)


def test_a_browser_reads_the_page_as_it_was_meant(tmp_path):
    browser = [needs.program("chromium"), "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/profile"]
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    written = Page(page_of(tmp_path, drive([1], 3, marking=MARKING.encode()) + SHOTS[:4]))
    command = [*browser, *offline, "--dump-dom", (tmp_path / "plan.html").as_uri()]
    shown = Page(subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert (shown.tags - {"tbody"}, shown.figures) == (written.tags, written.figures)
    assert MARKING in shown.text


@pytest.mark.parametrize(("latitude", "longitude"), [(37.9, -85.9), (0, 179.999), (-89, 10)])
def test_the_map_has_north_up_east_right_and_a_true_scale(latitude, longitude):
    def track(north_m, east_m):
        place = math.radians(latitude) + north_m / 6.37e6, math.radians(longitude)
        location = to_geocentric(place[0], place[1] + east_m / 6.38e6 / math.cos(place[0]), 0)
        return Track("", 1, np.array([location]), True)

    drawn = maps.draw_tracks([track(0, 0), track(1000, 0), track(0, 1000)])
    start, north, east = (np.array([trace.x, trace.y]) / drawn.projection.square * 200 for trace in drawn.traces)
    assert drawn.projection.legend.endswith("a square is 200 m")
    assert [*(north - start), *(east - start)] == pytest.approx([0, -1000, 1000, 0], abs=15)
