"""The commands of docs/setting-up.md, as they are written there, on four hosts in network namespaces."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from gateway.wire.formats import read_packets
from tests.support.namespaces import eventually
from tests.support.repeating import repeat
from tests.system.four_sites import Crew, SimnetCrew, new_nat, new_router
from tests.system.topology import Site

COMMANDS = re.findall(r"(?m)^longhaul (.*)", (Path(__file__).parents[2] / "docs/setting-up.md").read_text())
LONGHAUL = [sys.executable, "-m", "gateway"]


def test_a_hub_and_three_spokes_are_set_up_run_and_reviewed_by_the_manual(stack, tmp_path):
    *inits, check, run, status, review = (each.split() for each in COMMANDS)
    router, unused = new_router(stack), tmp_path / "unused"
    unused.mkdir()
    uplinks = {"hub": router, "knox": router, "rucker": new_nat(stack, router), "simnet": router}
    sites = {name: Site(stack, unused, name, n, to) for n, (name, to) in enumerate(uplinks.items(), 1)}

    def ask(name, *words):
        with sites[name].host.inside():
            return subprocess.run([*LONGHAUL, *words], cwd=tmp_path / name, capture_output=True, text=True)

    def hand_out(source):
        for name in sites.keys() - {source}:
            (tmp_path / name).mkdir(exist_ok=True)
            shutil.copy(tmp_path / source / "exercise.toml", tmp_path / name)

    (tmp_path / "hub").mkdir()
    for name, words in zip(sites, inits, strict=True):
        assert not (done := ask(name, *words)).returncode, done.stderr
        hand_out(name)
    assert not ask("hub", *check).returncode
    gateways = []
    for name, site in sites.items():
        with site.host.inside():
            gateways.append(
                subprocess.Popen([*LONGHAUL, *(each.replace("hub", name) for each in run)], cwd=tmp_path / name)
            )
        stack.callback(gateways[-1].kill)
    eventually(lambda: not ask("hub", *status).returncode, "every site to be healthy", 120)

    crews = [*(Crew(sites[name]) for name in ("hub", "knox", "rucker")), SimnetCrew(stack, sites["simnet"])]
    with ExitStack() as fighting:
        for crew in crews:
            repeat(fighting, crew.turn, 0.2)
        with (tmp_path / "rucker/exercise.toml").open("r+") as file:
            text = file.read().replace("128kbit", "120kbit")
            file.seek(0), file.truncate(), file.write(text)
        assert not ask("rucker", "reload", "rucker.toml").returncode
        eventually(
            lambda: re.search('"rucker".* differs|differs.*"rucker"', ask("knox", "status", "knox.toml").stdout),
            "the warning",
        )
        eventually(lambda: min(crew.fired for crew in crews) >= 30, "the fight")
    eventually(
        lambda: not json.loads(ask("hub", "status", "hub.toml", "--json").stdout)["peers"][0]["waiting_messages"]
    )
    for gateway in gateways:
        gateway.terminate()
    assert [gateway.wait(20) for gateway in gateways] == [0] * 4

    figures = json.loads(subprocess.check_output([*LONGHAUL, *review, "--json"], cwd=tmp_path))
    assert [each["fired"] for each in figures["sites"]] == [crew.fired for crew in crews]
    assert {fate for shot in figures["shots"] for fate in shot["sites"].values()} == {"delivered"}
    assert figures["verdict"] == "fair" and figures["headline"] in (tmp_path / "review.html").read_text()
    assert len(list(read_packets(tmp_path / "merged.pcap", None, warn=print))) == 2 * sum(crew.fired for crew in crews)
