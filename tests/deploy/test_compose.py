"""No container is started. These check that the files are valid, and that they agree with each other."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

from gateway.config.model import Metrics
from tests.support import needs

ROOT = Path(__file__).parents[2]


def config(password: str) -> subprocess.CompletedProcess[str]:
    command = [needs.program("docker-compose"), "--file", ROOT / "deploy/compose.yml", "config"]
    environment = {"PATH": os.environ["PATH"], "GRAFANA_PASSWORD": password}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def read(path: str):
    return yaml.safe_load((ROOT / path).read_text())


@pytest.fixture(scope="module")
def services():
    result = config("not a real password")
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


def outside(service, inside: str) -> Path:
    """The file of the clone that a container sees at that path."""
    mounts = [
        each.split(":")[:2] if isinstance(each, str) else (each["source"], each["target"])
        for each in service["volumes"]
    ]
    (path,) = (Path(source, Path(inside).relative_to(at)) for source, at in mounts if Path(inside).is_relative_to(at))
    return path


def flag(service, name: str) -> str:
    return dict(each.split("=") for each in service["command"])[name]


def test_grafana_does_not_start_with_a_default_password():
    result = config("")
    assert result.returncode and "choose a password" in result.stderr


def test_prometheus_finds_a_gateway_that_has_the_default_address(services):
    prometheus = services["prometheus"]
    assert outside(prometheus, flag(prometheus, "--config.file")) == ROOT / "deploy/prometheus/prometheus.yml"
    assert read("deploy/prometheus/gateways.yml")[0]["targets"] == ["{}:{}".format(*Metrics().listen)]
    assert prometheus["network_mode"] == "host"


def test_grafana_finds_prometheus_and_the_dashboards(services):
    grafana = services["grafana"]
    assert outside(grafana, "/etc/grafana/provisioning") == ROOT / "grafana/provisioning"
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    (provider,) = read("grafana/provisioning/dashboards/longhaul.yml")["providers"]
    (job,) = read("deploy/prometheus/prometheus.yml")["scrape_configs"]
    assert source["url"] == f"http://{flag(services['prometheus'], '--web.listen-address')}"
    assert source["jsonData"]["timeInterval"] == job["scrape_interval"]
    assert outside(grafana, provider["options"]["path"]) == ROOT / "grafana/dashboards"
    assert outside(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()


def test_both_listen_only_on_loopback(services):
    assert flag(services["prometheus"], "--web.listen-address").startswith("127.0.0.1:")
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
