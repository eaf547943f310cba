"""The console in a real browser, and the other verbs of the exercise day, against real gateways."""

import json
import re
import urllib.error
import urllib.request
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browsing import console_of, open_page
from tests.support.gateways import start, wait_until_linked
from tests.support.pdus import comment, detonation, tank
from tests.support.repeating import repeat
from tests.system.sites import Site

MARKUP = "<img src=x>"
ROAD = {
    "type": "Feature",
    "properties": {"name": MARKUP},
    "geometry": {"type": "LineString", "coordinates": [[0, 0], [1, 1]]},
}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    folder = tmp_path_factory.mktemp("day")
    with ExitStack() as stack:
        hub, a, b = sites = [Site(stack, folder, name) for name in ("hub", "a", "b")]
        for spoke in a, b:
            hub.knows(spoke, spoke=True)
            spoke.knows(hub, address=hub.address)
        hub.tables["rule"] = [{"name": "quiet-raid", "action": "deny", "peer": "b", "marking": "RAID*"}]
        start(*sites)
        wait_until_linked(*sites)
        markings = b"TIGER1", b"RAID1", MARKUP.encode()
        repeat(stack, lambda: a.say(*(tank(n, aside_m=300 * n, marking=each) for n, each in enumerate(markings, 1))), 1)
        repeat(stack, lambda: a.say(comment(1, b"chatter")), 1)  # parked tanks alone would soon drop out of `top`
        a.say(b"junk")
        (folder / "road.geojson").write_text("\ufeff" + json.dumps(ROAD))
        address = console_of(stack, a.config, "--overlay", str(folder / "road.geojson"))
        yield SimpleNamespace(hub=hub, a=a, b=b, address=address, page=open_page(stack, address))


def test_the_whole_day_from_one_seat(day):
    a, page, errors, requests = day.a, day.page, [], []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    expect(page.locator("#verdict")).to_have_text("3 sites healthy")
    expect(page.locator("#diagram circle")).to_have_count(3)
    expect(page.locator("#legend")).to_contain_text("3 entities")
    expect(page.locator("#problems")).to_contain_text("not valid DIS")
    assert re.search(r"(?m)^b +healthy .* hub$", a.verb("status", "--all").out)

    a.say(detonation(1, 3, 17))
    expect(page.locator("#shots tr", has_text=f"TIGER1 → {MARKUP}")).to_contain_text("delivered")
    expect(page.locator("#talkers")).to_contain_text("1:1")
    assert re.search(r"detonation \(hit\) +1:1:17 +TIGER1 1:1:1 .* delivered at hub, b", a.verb("shots", "TIG*").out)
    assert re.search(r"1:1 +hub > b", a.verb("top").out) and "127.0.0.1" in a.verb("top").out

    page.fill("#search", "rai")
    page.click("#matches button")
    expect(page.locator("#explanation")).to_contain_text(
        'b does not see it: "hub" does not send it to "b": denied by rule "quiet-raid"'
    )
    assert 'Site "b" does not see it' in a.verb("explain", "RAID1").out and day.b.verb("explain", "RAID*").status == 3
    page.keyboard.press("Escape")
    page.click("#fit")
    place = "map.entities.places.subarray(2 * map.entities.indexOf('1:1:3'))"
    left, top = page.evaluate(f"import('./console.js').then(({{map}}) => map.camera.toScreen(...{place}))")
    page.click("#map", position={"x": left, "y": top})
    expect(page.locator("#explanation h3")).to_have_text(f"{MARKUP} 1:1:3")
    page.select_option("#view", "hub")
    expect(page.locator("#legend")).to_contain_text("full detail")

    day.b.stop()
    expect(page.locator("#verdict")).to_have_text("1 of 3 sites silent")
    assert a.verb("status").status == 0 and a.verb("status", "--all").status == 3
    assert a.metric("exercise_site_heard") == 2 and "TIGER" not in a.get("/metrics")[1]
    a.stop()
    expect(page.locator("#outage")).to_contain_text("No word from the gateway")
    expect(page.locator("#verdict")).to_have_text("Unknown")
    start(a)
    expect(page.locator("#outage")).to_be_hidden()
    assert errors == [] and page.locator("img").count() == 0 and all(each.startswith(day.address) for each in requests)

    root = day.address.rsplit("/", 2)[0]
    for address, method, status in [
        (f"{root}/", "GET", 403),
        (f"{root}/x/scene", "GET", 403),
        (f"{day.address}../scene", "GET", 404),
        (f"{day.address}scene", "POST", 405),
    ]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                urllib.request.Request(address, method=method)
            )
        assert refusal.value.code == status and day.address.split("/")[-2].encode() not in refusal.value.read()
