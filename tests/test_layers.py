"""The rules for who may import whom, read from the source so that imports inside functions count too."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

import pytest

GATEWAY = Path(__file__).parents[1] / "gateway"

ENGINE = {"base", "wire", "world", "translation", "lan", "interest", "link", "speech", "replica", "management", "site"}
EVERYTHING = ENGINE | {"observe", "host", "console", "lab", "config", "cli"}
MAY_IMPORT = {
    "base": set(),
    "wire": {"base"},
    "world": {"base", "wire"},
    "lan": {"base", "wire", "world"},
    "translation": {"base", "wire", "world", "lan", "config.model"},
    "interest": {"base", "wire", "world"},
    "speech": {"base", "wire"},
    "link": {"base"},
    "replica": {"base", "wire", "world", "interest", "link", "speech"},
    "management": {"base", "wire", "link", "replica"},
    "site": ENGINE | {"config", "observe"},
    "observe": {"base"},
    "host": {"base", "wire", "site", "observe", "config", "link.cipher"},
    "console": {"base", "wire", "world", "host"},
    "lab": EVERYTHING - {"cli"},
    "config": {"base", "translation.dialect", "translation.registry"},
    "cli": EVERYTHING,
}
SOCKETS_AND_CLOCKS = {"socket", "select", "selectors", "ssl", "asyncio", "trio", "time", "threading", "pyroute2"}
PACKAGES = sorted(folder.name for folder in GATEWAY.iterdir() if any(folder.rglob("*.py")))


def imported_names(source: str, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of(package: str) -> Iterator[tuple[str, str]]:
    for path in sorted((GATEWAY / package).rglob("*.py")):
        file = path.relative_to(GATEWAY.parent)
        for name in imported_names(path.read_text("utf-8"), ".".join(file.parent.parts)):
            yield str(file), name


def is_allowed(package: str, name: str) -> bool:
    allowed = tuple(f"gateway.{each}." for each in MAY_IMPORT[package] | {package})
    return not name.startswith("gateway.") or f"{name}.".startswith(allowed)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_the_layers_that_it_may(package):
    assert package in MAY_IMPORT, "a new package needs a row here and in docs/architecture.md"
    assert [(file, name) for file, name in imports_of(package) if not is_allowed(package, name)] == []


@pytest.mark.parametrize("package", sorted(ENGINE.intersection(PACKAGES)))
def test_the_engine_has_no_sockets_and_no_clock(package):
    assert [(file, name) for file, name in imports_of(package) if name.split(".")[0] in SOCKETS_AND_CLOCKS] == []


@pytest.mark.parametrize(
    "source",
    ["import gateway.link.link", "from gateway import lab", "from ..link import link", "def f(): from .. import cli"],
)
def test_no_spelling_of_an_import_slips_past_the_rules(source):
    assert [is_allowed("host", name) for name in imported_names(source, "gateway.host")] == [False]
