import json
import re

import pytest

from grafana.source import files

BOARDS = {name: json.loads(text) for name, text in files.texts().items()}


def test_the_committed_dashboards_are_what_the_source_makes():
    committed = {path.name: path.read_text("utf-8") for path in files.FOLDER.iterdir()}
    assert committed == files.texts(), "run: python -m grafana.source"


@pytest.mark.parametrize("name", BOARDS)
def test_the_panels_tile_the_page(name):
    places = [panel["gridPos"] for panel in BOARDS[name]["panels"]]
    cells = [(at["y"] + y, at["x"] + x) for at in places for y in range(at["h"]) for x in range(at["w"])]
    assert sorted(cells) == [divmod(cell, 24) for cell in range(len(cells))]


def test_each_link_leads_to_a_dashboard_and_sets_its_variables():
    variables = {board["uid"]: {each["name"] for each in board["templating"]["list"]} for board in BOARDS.values()}
    links = re.findall(r'"/d/([\w-]+)\?(.*?)"', "".join(files.texts().values()))
    assert links
    for uid, query in links:
        assert set(re.findall(r"var-(\w+)", query)) <= variables[uid]
