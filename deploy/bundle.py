#!/usr/bin/env python3
"""Make a folder that installs Longhaul on a host with no network: hashed wheels, an SBOM, the service and the manual.

Run it with the target's version of Python, on the same release of the same system. Wheels come from wherever pip is set
up to look, and the bundle does not record where that was.
"""

import argparse
import hashlib
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from email import message_from_bytes
from importlib.util import find_spec
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROJECT = "longhaul-gateway"
# Only these kinds of file, so that a key or a password which was left in the clone stays there.
SHIPPED = {".conf", ".csv", ".json", ".md", ".png", ".py", ".service", ".sh", ".svg", ".toml", ".yml"}


class BundleError(Exception):
    pass


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Wheel:
    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            (entry,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            self._fields = message_from_bytes(archive.read(entry))
        self.name, self.version, self.sha256 = normal(self._fields["Name"]), self._fields["Version"], sha256(path)
        self.purl = f"pkg:pypi/{self.name}@{self.version}"

    def needs(self, other: "Wheel") -> bool:
        lines = [line for line in self._fields.get_all("Requires-Dist", []) if not re.search(r"\bextra *==", line)]
        return other.name in {normal(re.split(r"[^\w.-]", line)[0]) for line in lines}

    def licences(self) -> list[dict[str, Any]]:
        if expression := self._fields["License-Expression"]:
            return [{"expression": expression}]
        classifiers = [each for each in self._fields.get_all("Classifier", []) if each.startswith("License ::")]
        names = [each.rpartition(" :: ")[2] for each in classifiers] or self._fields.get("License", "").splitlines()[:1]
        return [{"license": {"name": name}} for name in names]

    def component(self) -> dict[str, Any]:
        return {
            "type": "application" if self.name == PROJECT else "library",
            "bom-ref": self.purl,
            "name": self.name,
            "version": self.version,
            # Longhaul is not on PyPI, so a package URL would point a scanner at nothing, or at a stranger's package.
            **({} if self.name == PROJECT else {"purl": self.purl}),
            "hashes": [{"alg": "SHA-256", "content": self.sha256}],
            "licenses": self.licences(),
        }


def sbom(wheels: list[Wheel], tools: list[Wheel]) -> dict[str, Any]:
    (project,) = (wheel for wheel in wheels if wheel.name == PROJECT)
    libraries = [wheel.component() for wheel in wheels if wheel is not project]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "serialNumber": uuid.uuid4().urn,
        "version": 1,
        "metadata": {"timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), "component": project.component()},
        "components": libraries + [tool.component() | {"scope": "excluded"} for tool in tools],
        "dependencies": [
            {"ref": wheel.purl, "dependsOn": [other.purl for other in wheels if wheel.needs(other)]} for wheel in wheels
        ],
    }


def run(problem: str, *command: object) -> None:
    if subprocess.run([str(part) for part in command], stdout=sys.stderr).returncode:
        raise BundleError(problem)


def fetch_wheels(bundle: Path) -> None:
    """pip goes along too, so that the target needs nothing but Python."""
    with tempfile.TemporaryDirectory() as tools:
        python = sys.executable
        if find_spec("pip") is None:
            run("this Python has neither pip nor venv. On Debian, install python3-venv.", python, "-m", "venv", tools)
            python = f"{tools}/bin/python"
        pip = [python, "-m", "pip", "wheel", "--quiet", "--disable-pip-version-check", "--only-binary", ":all:"]
        problem = "pip could not get the wheels. Check that it reaches a package index from this host."
        run(problem, *pip, "--wheel-dir", bundle / "tools", "pip")
        run(problem, *pip, "--wheel-dir", bundle / "wheels", ROOT)


def copy_files(bundle: Path) -> None:
    folders = [ROOT / name for name in ("deploy", "docs", "grafana")]
    for path in [ROOT / "README.md", *(path for folder in folders for path in folder.rglob("*"))]:
        if path.suffix in SHIPPED and path.is_file():
            copy = bundle / path.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


def describe(bundle: Path) -> None:
    wheels, tools = ([Wheel(path) for path in sorted(bundle.glob(f"{each}/*.whl"))] for each in ("wheels", "tools"))
    pins = [f"{wheel.name}=={wheel.version} --hash=sha256:{wheel.sha256}\n" for wheel in wheels]
    (bundle / "requirements.txt").write_text("".join(pins))
    (bundle / "sbom.cdx.json").write_text(json.dumps(sbom(wheels, tools), indent=2) + "\n")
    (bundle / "target").write_text(f"{sys.version_info.major}.{sys.version_info.minor} {platform.machine()}\n")
    files = sorted(path for path in bundle.rglob("*") if path.is_file())
    (bundle / "SHA256SUMS").write_text("".join(f"{sha256(path)}  {path.relative_to(bundle)}\n" for path in files))


def make(folder: Path) -> None:
    """The folder appears only when it is whole."""
    if sys.version_info < (3, 11):  # noqa: UP036
        raise BundleError(f"this is Python {platform.python_version()}, and Longhaul needs 3.11 or later.")
    if not (ROOT / "pyproject.toml").is_file():
        raise BundleError(f"{ROOT} is not a clone of Longhaul. A bundle cannot make another bundle.")
    if folder.exists():
        raise BundleError(f"{folder} is there already. Remove it, or give another name.")
    if any(folder.is_relative_to(ROOT / name) for name in ("deploy", "docs", "gateway", "grafana")):
        raise BundleError(f"{folder} is inside what goes into the bundle. Try {ROOT / 'dist/longhaul'}.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        bundle = Path(scratch, "bundle")
        fetch_wheels(bundle)
        copy_files(bundle)
        describe(bundle)
        bundle.rename(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder to create")
    folder = parser.parse_args().folder.resolve()
    try:
        make(folder)
    except (BundleError, OSError) as error:
        parser.exit(2, f"bundle.py: {error}\n")
    print(f"{sha256(folder / 'SHA256SUMS')}  SHA256SUMS")
    print(f"Copy {folder} to the host, and run its deploy/install.sh there as root.")


if __name__ == "__main__":
    main()
