"""What the operator's verbs say when they cannot do their work."""

import os
import subprocess
import sys

import pytest

from gateway.cli.checks.lans import SenderCensus, Stream, judge
from gateway.cli.checks.peers import ProbeAnswer, _of_reply
from gateway.host import keys
from gateway.host.admin import control_path
from gateway.host.interfaces import Interface
from tests.cli.in_process import refuses, succeeds
from tests.config.samples import KNOX, loaded


@pytest.mark.parametrize("verb", ["status {}", "status {} --watch", "reload {}", "explain {} 1:1:1"])
def test_a_gateway_that_is_not_running_is_told_from_a_misspelt_config(tmp_path, monkeypatch, verb):
    monkeypatch.setattr(control_path, "SERVICES", tmp_path / "run")
    config = tmp_path / "knox.toml"
    assert "No such file" in refuses(verb.format(config))
    config.write_text("site = 3")
    assert "No gateway of yours is running" in refuses(verb.format(config))


@pytest.mark.parametrize("seconds", ["0", "nan", "1e9"])
def test_doctor_listens_for_a_bounded_time(seconds):
    assert "out of range" in refuses(f"doctor knox.toml --seconds {seconds}")


def test_compile_says_where_the_kernels_are():
    assert succeeds("compile").startswith("The kernels are ready in /")


def test_compile_refuses_a_folder_that_would_keep_nothing(tmp_path):
    (tmp_path / "file").touch()
    environment = os.environ | {"LONGHAUL_CACHE": str(tmp_path / "file" / "below"), "XDG_CACHE_HOME": str(tmp_path)}
    result = subprocess.run([sys.executable, "-m", "gateway", "compile"], env=environment, capture_output=True)
    assert result.returncode == 2 and b"cannot be written" in result.stderr


@pytest.mark.parametrize(
    ("owner", "group", "mode", "is_exposed"),
    [(7, 7, 0o600, False), (7, 7, 0o640, True), (0, 7, 0o640, False), (0, 7, 0o660, True), (0, 7, 0o644, True)],
)
def test_only_a_key_of_roots_may_be_read_by_a_group(tmp_path, monkeypatch, owner, group, mode, is_exposed):
    with monkeypatch.context() as patch:
        patch.setattr(type(tmp_path), "stat", lambda _: os.stat_result((mode, 0, 0, 1, owner, group, 0, 0, 0, 0)))
        warning = keys.exposure(tmp_path)
    assert bool(warning) == is_exposed


def test_doctor_does_not_advise_trusting_the_sites_own_key(tmp_path):
    (peer,), ours = loaded(tmp_path, KNOX).peers, "sha256:" + "cd" * 32
    grade, text = _of_reply(peer, peer.paths[0], ProbeAnswer(0.001, ours), ours)
    assert grade == "FAULT" and "this site's own key" in text


@pytest.mark.parametrize(("sender", "is_doubted"), [("10.1.0.1", True), ("10.1.0.5", False)])
def test_doctor_does_not_take_the_gateways_own_output_for_a_simulator(tmp_path, sender, is_doubted):
    census = SenderCensus(sees_everything=True)
    census.datagrams[Stream("lo", sender, "10.1.0.255", 3000, exercise=1, version=7)] = 50
    host = {"lo": Interface("lo", 1, True, 1500, "10.1.0.1", "10.1.0.255")}
    said = " ".join(text for _, text in judge(census, loaded(tmp_path, KNOX).lans, host, seconds=1))
    assert ("only the gateway's output" in said) == is_doubted
