"""docs/configuration.md and the example configs say only what the model does."""

import re
import tomllib
from pathlib import Path

import pytest
from pydantic import ValidationError

from gateway.base.selector import NO_LISTS
from gateway.config import model, units
from gateway.config.addresses import parse_endpoint
from gateway.config.load import TABLES, header, keys_of, load
from gateway.config.table import Selecting
from tests.config.samples import FINGERPRINT, loaded

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/configuration.md").read_text("utf-8")
LEAST = {
    "site": {"name": "knox", "key": "knox.pem"},
    "lan": {"interface": "lo", "multicast": "239.1.2.3"},
    "peer": {"name": "rucker", "fingerprint": FINGERPRINT, "rate": "56kbit", "mtu": 9000},
    "priority": {"rank": "low"},
    "interest": {"near": "5km", "far": "15km"},
    "area": {"name": "range", "centre": [37.9, -85.9], "radius": "5km"},
    "rule": {"action": "deny"},
    "metrics": {},
}


def rows(table: str) -> dict[str, tuple[str, str]]:
    titles = ["Choosing entities"] * issubclass(TABLES[table], Selecting) + [f"`{header(table)}`"]
    section = "".join(PAGE.partition(f"## {title}")[2].partition("\n## ")[0] for title in titles)
    return {
        key: (default, limits) for key, default, limits in re.findall(r"(?m)^\| `(\w+)` \| (.*?) \| (.*?) \|", section)
    }


def values_in(cell: str) -> list:
    return [tomllib.loads(f"value = {each}")["value"] for each in re.findall(r"`(.*?)`", cell)]


def read(table: str, key: str, value: object) -> object:
    others = {"force": 1} if (table, key) == ("priority", "rank") else {}
    if table == "lan" and (value == "simnet" or key in ("framing", "projection")):
        return getattr(model.Lan(interface="lo", origin="0,0", **{"protocol": "simnet", key: value}), key)
    name = list(TABLES[table].model_fields)[keys_of(table).index(key)]
    return getattr(TABLES[table].model_validate(LEAST[table] | others | {key: value}), name)


def test_every_table_has_a_section():
    keys = {field.alias or name for name, field in model.Config.model_fields.items()}
    assert set(re.findall(r"(?m)^## `\[+(\w+)", PAGE)) == keys == set(TABLES)


@pytest.mark.parametrize("table", TABLES)
def test_every_key_is_listed_with_its_default(table):
    assert list(rows(table)) == keys_of(table)
    for (key, (default, _)), field in zip(rows(table).items(), TABLES[table].model_fields.values(), strict=True):
        if field.is_required():
            assert default == "required", key
        elif default == "none":
            assert field.default in (None, "", (), {}, NO_LISTS), key
        else:
            assert read(table, key, *values_in(default)) == field.default, key


def just_outside(least, most) -> list:
    if isinstance(least, int):
        return [least - 1, most + 1]
    if least == "224.0.0.0":
        return ["223.255.255.255", "240.0.0.0"]
    scaled = ((least, 0.999), (most, 1.001))
    return [re.sub(r"[\d.]+", lambda number, by=by: str(float(number[0]) * by), text) for text, by in scaled]


@pytest.mark.parametrize("table", ["site", "lan", "peer", "priority"])
def test_the_stated_limits_are_the_real_ones(table):
    ranges = {key: values_in(limits) for key, (_, limits) in rows(table).items() if "` to `" in limits}
    assert ranges
    for key, ends in ranges.items():
        assert read(table, key, ends[0]) < read(table, key, ends[1])
        for value in just_outside(*ends):
            with pytest.raises(ValidationError):
                read(table, key, value)


@pytest.mark.parametrize("table", ["lan", "peer", "priority"])
def test_the_stated_choices_are_the_real_ones(table):
    for key, field in zip(keys_of(table), TABLES[table].model_fields.values(), strict=True):
        if "Literal" in str(field.annotation):
            choices = values_in(rows(table)[key][1])
            assert tuple(read(table, key, each) for each in choices) == field.annotation.__args__


def test_the_stated_counts_are_the_real_ones():
    assert f"{model.MAX_LANS} LANs, {model.MAX_PEERS} peers and {model.MAX_PRIORITIES} priorities" in PAGE


@pytest.mark.parametrize(
    ("kind", "parse"),
    {
        "Rate": units.parse_rate_bps,
        "Time": units.parse_duration_s,
        "Distance": units.parse_distance_m,
        "Angle": units.parse_angle_deg,
        "Size": units.parse_size_bytes,
        "Address": lambda value: parse_endpoint(value, 7400),
    }.items(),
)
def test_the_listed_spellings_are_read_or_refused_as_stated(kind, parse):
    accepted, refused = re.search(rf"(?m)^\| {kind} \| (.*) \| (.*) \|", PAGE).groups()
    assert all(map(parse, values_in(accepted)))
    for value in values_in(refused):
        with pytest.raises(ValueError):
            parse(value)


def test_the_opening_example_loads(tmp_path):
    assert loaded(tmp_path, re.search(r"(?s)```toml\n(.*?)```", PAGE)[1]).peers[0].name == "rucker"


def test_the_two_example_sites_name_each_other():
    knox, rucker = (load(ROOT / f"deploy/examples/{name}.toml") for name in ("knox", "rucker"))
    for one, other in ((knox, rucker), (rucker, knox)):
        assert (one.peers[0].name, one.peers[0].address.port) == (other.site.name, other.site.listen.port)
        assert one.lans[0].channel == other.lans[0].channel
