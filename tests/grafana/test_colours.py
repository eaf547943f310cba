"""Absence never looks like health, as Grafana's own library colours it."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.grafana.test_files import BOARDS
from tests.support import needs

PACKAGES = "@grafana/data@11.6.0", "react@18", "react-dom@18", "jsdom@22"


def coloured_fields():
    for panel in (panel for board in BOARDS.values() for panel in board["panels"]):
        if panel.get("options", {}).get("colorMode") == "background":
            yield panel["fieldConfig"]["defaults"]
        for override in panel.get("fieldConfig", {}).get("overrides", ()):
            if "custom.cellOptions" in (looks := {each["id"]: each["value"] for each in override["properties"]}):
                yield looks


def test_a_missing_value_is_never_green():
    folder = Path(sys.prefix, "grafana-data")
    if not (folder / "node_modules/.package-lock.json").exists():
        install = [needs.program("npm"), "install", "--ignore-scripts", "--no-audit", "--prefix", folder, *PACKAGES]
        subprocess.run(install, check=True, timeout=600)
    done = subprocess.run(
        [needs.program("node"), Path(__file__).with_name("colours.cjs")],
        input=json.dumps(list(coloured_fields())),
        env={**os.environ, "NODE_PATH": str(folder / "node_modules")},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    answer = json.loads(done.stdout)
    assert sum(answer["green"] in each["present"] for each in answer["shown"]) > 10
    assert not [each for each in answer["shown"] if answer["green"] in each["absent"]]
