"""One story, since making a bundle and installing it are slow, and each worker would repeat a shared fixture."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deploy.machine import Machine
from tests.support import needs

ROOT = Path(__file__).parents[2]
PYTHON = "/usr/bin/python3"  # the service cannot see one in a home folder
INSTALLED = "/opt/longhaul /etc/longhaul /etc/systemd/system /usr/local /var/cache/longhaul"
STATE = f"find {INSTALLED} -printf '%p %m %u %g %s %l\\n' | sort; cat /etc/passwd /etc/group /etc/longhaul/*"
AS_SERVICE = "setpriv --reuid longhaul --regid longhaul --clear-groups"


def test_a_bundle_installs_with_no_network_and_again_without_change(tmp_path):
    with ExitStack() as stack:
        machine = Machine(stack)
        bundle = make_bundle(tmp_path / "a bundle")
        the_bundle_accounts_for_every_wheel(bundle)
        install = f"'{bundle}/deploy/install.sh' --raw-ethernet old"
        a_damaged_bundle_installs_nothing(machine, bundle, install)
        assert "/var/cache/longhaul" in machine.run(install)
        verify = "mount -t tmpfs scratch /tmp && systemd-analyze verify longhaul@knox.service longhaul@old.service"
        assert machine.run(f"unshare --mount sh -c '{verify}'") == ""
        the_service_user_can_run_a_new_site_and_change_nothing(machine)
        before = machine.run(STATE)
        assert "Installing" not in machine.run(install)
        assert machine.run(STATE) == before


def make_bundle(folder: Path) -> Path:
    needs.program("systemd-analyze")
    ask = [needs.program(PYTHON), "-c", "import ensurepip, sys, tomllib; print(sys.version_info[:2], end='')"]
    if not (version := subprocess.run(ask, capture_output=True, text=True).stdout):
        needs.lacking(f"{PYTHON} is older than 3.11, or lacks python3-venv")
    python = sys.executable if version == str(sys.version_info[:2]) else PYTHON  # ours has pip ready
    result = subprocess.run([python, ROOT / "deploy/bundle.py", folder], capture_output=True, text=True)
    if "NewConnectionError" in result.stderr and result.returncode:
        needs.lacking("making a bundle needs a package index")
    assert result.returncode == 0, result.stderr
    assert result.stdout.split()[0] == hashlib.sha256((folder / "SHA256SUMS").read_bytes()).hexdigest()
    return folder


def the_bundle_accounts_for_every_wheel(bundle: Path) -> None:
    sbom = json.loads(text := (bundle / "sbom.cdx.json").read_text())
    components = [sbom["metadata"]["component"], *sbom["components"]]
    wheels = {hashlib.sha256(path.read_bytes()).hexdigest() for path in bundle.glob("*/*.whl")}
    assert {each["hashes"][0]["content"] for each in components} == wheels
    assert [each["name"] for each in sbom["components"] if not each["licenses"]] == []
    (ours,) = (each["dependsOn"] for each in sbom["dependencies"] if each["ref"] == components[0]["bom-ref"])
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {re.split("[/@]", each)[1] for each in ours} == {re.split("[<>=~]", each)[0].lower() for each in wanted}
    assert "://" not in text + (bundle / "requirements.txt").read_text()


def a_damaged_bundle_installs_nothing(machine: Machine, bundle: Path, install: str) -> None:
    (wheel,) = bundle.glob("wheels/h11-*")
    whole = wheel.read_bytes()
    wheel.write_bytes(whole[:-1])
    result = machine.attempt(install)
    wheel.write_bytes(whole)
    assert result.returncode == 2 and wheel.name in result.stderr and "Copy it again" in result.stderr
    assert machine.run("ls /opt") == ""


def the_service_user_can_run_a_new_site_and_change_nothing(machine: Machine) -> None:
    lan = "--lan-listen 127.0.0.1:3000 --send-to 127.0.0.1:3001 --address 127.0.0.1"
    machine.run(f"longhaul init /etc/longhaul/knox.toml {lan} && chmod 640 /etc/longhaul/knox.pem")
    said = machine.run(f"""
        install -d -o longhaul -m 750 /run/longhaul/knox
        export RUNTIME_DIRECTORY=/run/longhaul/knox LONGHAUL_CACHE=/var/cache/longhaul
        touch /run/log
        timeout 120 {AS_SERVICE} longhaul run /etc/longhaul/knox.toml &>/run/log &
        trap 'kill $!; wait; cat /run/log' EXIT
        until grep -q 'is ready' /run/log; do kill -0 $!; sleep 0.1; done
        env -u RUNTIME_DIRECTORY longhaul reload /etc/longhaul/knox.toml
    """)
    assert "chmod" not in said and "Traceback" not in said
    assert machine.run(f"{AS_SERVICE} find /opt/longhaul /etc/longhaul -writable") == ""


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("--force", "See --help"),
        ("--python", "needs a path"),
        ("--python /nowhere/python3", "was not found"),
        ("--python /bin/false", "is not Python"),
        ("--raw-ethernet ../knox", "instance's name"),
    ],
)
def test_a_bad_argument_is_explained_before_anything_is_installed(arguments, advice, tmp_path):
    script = shutil.copy(ROOT / "deploy/install.sh", tmp_path)  # the clone may be in a folder that the machine hides
    with ExitStack() as stack:
        machine = Machine(stack)
        result = machine.attempt(f"{script} {arguments}")
        assert (result.returncode, result.stderr.count("\n")) == (2, 1) and advice in result.stderr
        assert machine.run("ls /opt") == ""


def test_a_bundle_never_replaces_a_folder(tmp_path):
    result = subprocess.run([sys.executable, ROOT / "deploy/bundle.py", tmp_path], capture_output=True, text=True)
    assert result.returncode == 2 and "is there already" in result.stderr
