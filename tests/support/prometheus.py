"""A real Prometheus, with the shipped config and alert rules, but a scrape every second."""

import http.client
import json
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import yaml

from tests.support import needs
from tests.support.namespaces import Host, eventually
from tests.support.sockets import free_port

SHIPPED = Path(__file__).parents[2] / "deploy/prometheus"


class Prometheus:
    """`gateways` has the metrics address of each site."""

    def __init__(self, stack: ExitStack, folder: Path, gateways: Mapping[str, str], host: Host | None = None) -> None:
        self._inside, self._port = host.inside if host else nullcontext, free_port()
        home = Path(shutil.copytree(SHIPPED, folder / "prometheus"))
        config = yaml.safe_load((home / "prometheus.yml").read_text())
        config["global"]["evaluation_interval"] = "500ms"
        config["scrape_configs"][0] |= {"scrape_interval": "1s", "scrape_timeout": "1s"}
        (home / "prometheus.yml").write_text(yaml.safe_dump(config))
        targets = [{"targets": [address], "labels": {"instance": name}} for name, address in gateways.items()]
        (home / "gateways.yml").write_text(yaml.safe_dump(targets))
        command = [needs.program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command += [f"--web.listen-address=127.0.0.1:{self._port}", "--log.level=warn"]
        with self._inside():
            process = stack.enter_context(subprocess.Popen(command, cwd=home))
        stack.callback(process.kill)
        eventually(self._is_ready, "Prometheus to start", 60)

    def query(self, expression: str) -> list[dict[str, Any]]:
        return self.ask("query", query=expression)["result"]

    def firing(self, alert: str) -> list[dict[str, Any]]:
        alerts = self.ask("alerts")["alerts"]
        return [each for each in alerts if (each["labels"]["alertname"], each["state"]) == (alert, "firing")]

    def fallen_counters(self) -> list[dict[str, str]]:
        """Prometheus takes any fall for a restart, and would then report a rate that never was."""
        series = self.query('{__name__=~"longhaul_.+_(total|bucket|count|sum)"}[10m]')
        assert series
        counts = [(each["metric"], [float(value) for _, value in each["values"]]) for each in series]
        return [labels for labels, values in counts if values != sorted(values)]

    def ask(self, page: str, **arguments: object) -> Any:
        status, body = self._get(f"/api/v1/{page}?{urlencode(arguments)}")
        assert status == 200, f"{arguments}: {body}"
        return json.loads(body)["data"]

    def _is_ready(self) -> bool:
        with suppress(ConnectionError):
            return self._get("/-/ready")[0] == 200
        return False

    def _get(self, page: str) -> tuple[int, str]:
        with self._inside(), closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=30)) as client:
            client.request("GET", page)
            response = client.getresponse()
            return response.status, response.read().decode()
