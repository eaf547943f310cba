"""Every query of every dashboard, put to a real Prometheus that scrapes two real gateways on too thin a line."""

import json
import math
import random
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count

from gateway.lab.traffic import battle
from grafana.source import files
from tests.support import needs, pdus
from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.prometheus import Prometheus
from tests.support.repeating import repeat
from tests.support.simnet_tank import UdpTank
from tests.support.sockets import free_port
from tests.system.sites import Site

BOARDS = [json.loads(path.read_text("utf-8")) for path in sorted(files.FOLDER.iterdir())]
CHOSEN = {"job": "longhaul", "instance": "knox", "peer": "rucker", "lan": "(sim|simnet)", "__rate_interval": "20s"}


class StrictSite(Site):
    def write_config(self) -> None:
        super().write_config()
        with self.config.open("a") as config:
            config.write('[[rule]]\nname = "no comments"\naction = "deny"\ndirection = "both"\npdu_type = 22\n')


def overload(stack: ExitStack, site: Site, number: int) -> None:
    traffic, began_ns, chance = (
        battle(300, 600, number, site=number, action=1),
        time.monotonic_ns(),
        random.Random(number),
    )
    turns = count()

    def turn() -> None:
        for time_ns, payload in traffic:
            site.say(payload)
            if began_ns + time_ns > time.monotonic_ns():
                break
        noise = pdus.pdu(200, 0, chance.randbytes(400))
        site.say(noise, pdus.comment((number, 1, 0), b"hello"), pdus.fire((number, 9, 1), number=next(turns)))

    repeat(stack, turn, 0.1)


def filled(query: str) -> str:
    return re.sub(r"\$(\w+)", lambda variable: CHOSEN[variable[1]], query)


def empty_panels(prometheus: Prometheus) -> Iterator[str]:
    """Those with a query that gives no number, or that lacks a label which its legend shows."""
    for board in BOARDS:
        for panel in board["panels"]:
            for target in panel.get("targets", []):
                labels = set(re.findall(r"\{\{(\w+)\}\}", target["legendFormat"]))
                found = prometheus.query(filled(target["expr"]))
                if not any(math.isfinite(float(it["value"][1])) and labels <= set(it["metric"]) for it in found):
                    yield f"{board['title']}, {panel['title']}: {target['expr']}"


def choices(prometheus: Prometheus) -> dict[str, list[str]]:
    queries = [each["query"] for board in BOARDS for each in board["templating"]["list"] if each["type"] == "query"]
    lists = [re.fullmatch(r"query_result\((count by \((\w+)\) .*)\)", query).groups() for query in queries]
    found = {label: prometheus.ask("query", query=filled(query))["result"] for query, label in lists}
    return {label: sorted(each["metric"][label] for each in result) for label, result in found.items()}


def test_every_panel_has_data(tmp_path):
    with ExitStack() as stack:
        knox, rucker = StrictSite(stack, tmp_path, "knox"), Site(stack, tmp_path, "rucker")
        line = {"name": "hf", "rate": "19.2kbit"}
        knox.knows(rucker, rate=None, path=[line | {"address": rucker.address}], queue_age="1s")
        rucker.knows(knox, rate=None, path=[line], queue_age="1s")
        tank = UdpTank(stack, ("127.0.0.1", port := free_port()), vehicle=(3, 1, 1))
        terrain = {"protocol": "simnet", "origin": "37.9,-85.95,200"}
        knox.lans.append({"name": "simnet", "listen": f"127.0.0.1:{port}", "send_to": tank.send_to, **terrain})
        targets = {site.name: f"127.0.0.1:{site.metrics_port}" for site in (knox, rucker)}
        prometheus = Prometheus(stack, tmp_path, targets)
        start(knox, rucker)
        wait_until_linked(knox, rucker)
        overload(stack, knox, 1)
        overload(stack, rucker, 2)
        repeat(stack, tank.appear, 0.5)

        eventually(lambda: len(prometheus.query("longhaul_peer_overload_level >= 2")) == 2, "both to be overloaded")
        eventually(lambda: prometheus.firing("LonghaulMessagesDropped"), "an alert", 60)
        until_s = time.monotonic() + 30
        while (empty := list(empty_panels(prometheus))) and time.monotonic() < until_s:
            time.sleep(1)
        assert empty == []
        wanted = {"job": ["longhaul"], "instance": ["knox", "rucker"], "peer": ["rucker"], "lan": ["sim", "simnet"]}
        assert choices(prometheus) == wanted
        assert prometheus.fallen_counters() == []
        subprocess.run(
            [needs.program("promtool"), "check", "metrics"], input=knox.get("/metrics")[1].encode(), check=True
        )
