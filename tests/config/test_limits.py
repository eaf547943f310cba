"""The most of each kind are taken, and one more is refused by name."""

import pytest

from gateway.base.errors import UserError
from gateway.config import addresses, dialect_keys, filters, model, order_of_battle
from gateway.config.errors import ConfigError
from gateway.translation.simnet import type_table
from gateway.translation.simnet.type_table import TypeTable
from tests.config.samples import loaded, refusal

SITE = '[site]\nname = "knox"\nkey = "knox.pem"\n'
BLOCKS = {
    "lan": (model.MAX_LANS, 'listen = "127.0.0.1:3{0:03}"\nsend_to = "127.0.0.1:4{0:03}"'),
    "peer": (model.MAX_PEERS, 'name = "p{0}"\nfingerprint = "sha256:{0:064}"\nrate = "56kbit"'),
    "priority": (model.MAX_PRIORITIES, 'rank = "low"\nentity_type = "1.1.{0}"'),
    "rule": (filters.MAX_RULES, 'action = "deny"\nexercise = {0}'),
    "area": (filters.MAX_AREAS, 'name = "a{0}"\ncentre = [37.9, -85.9]\nradius = "5km"'),
}


@pytest.mark.parametrize("table", BLOCKS)
def test_one_block_too_many_is_refused(tmp_path, table):
    most, keys = BLOCKS[table]
    blocks = [f"[[{table}]]\n{keys.format(number)}\n" for number in range(1, most + 2)]
    assert loaded(tmp_path, SITE + "".join(blocks[:-1]))
    assert f"too many [[{table}]] blocks. Keep to {most}." in refusal(tmp_path, SITE + "".join(blocks))


LAN = '[[lan]]\nlisten = "127.0.0.1:3000"\n'
PLAIN_LAN = LAN + 'send_to = "127.0.0.1:3001"\n'
LISTS = {
    "marking": (filters.MAX_ITEMS, '[[rule]]\naction = "deny"\nmarking = [ITEMS]', '"A{0}"'),
    "entity": (filters.MAX_ITEMS, "[interest]\nentity = [ITEMS]", '"1:1:{0}"'),
    "polygon": (filters.MAX_CORNERS, '[[area]]\nname = "a"\npolygon = [ITEMS]', "[37.{0:02}, 8.{0}]"),
    "send_to": (addresses.MAX_DESTINATIONS, LAN + "send_to = [ITEMS]", '"127.0.0.1:4{0:03}"'),
    "timeouts": (model.MAX_TIMEOUTS, PLAIN_LAN + "timeouts = {ITEMS}", '"1:{0}" = "20s"'),
    "derive_motion": (filters.MAX_ITEMS, PLAIN_LAN + "derive_motion = [ITEMS]", '"1:{0}"'),
    "map_site": (dialect_keys.MAX_MAPPINGS, PLAIN_LAN + "map_site = {ITEMS}", "{0} = 2{0}"),
    "map_type": (dialect_keys.MAX_MAPPINGS, PLAIN_LAN + "map_type = {ITEMS}", '"1.1.{0}" = "1.2.{0}"'),
}


@pytest.mark.parametrize("key", LISTS)
def test_one_item_too_many_is_refused(tmp_path, key):
    most, block, item = LISTS[key]
    items = [item.format(number) for number in range(1, most + 2)]
    assert loaded(tmp_path, SITE + block.replace("ITEMS", ", ".join(items[:-1])))
    text = refusal(tmp_path, SITE + block.replace("ITEMS", ", ".join(items)))
    assert key in text and f"to {most}" in text


def test_one_unit_too_many_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(order_of_battle, "MAX_UNITS", 2)
    (tmp_path / "units.toml").write_text("".join(f'[[unit]]\nname = "{n}"\nids = "1:1:{n}"\n' for n in range(3)))
    assert "too many [[unit]] blocks. Keep to 2." in refusal(tmp_path, SITE + 'order_of_battle = "units.toml"')


def test_a_type_table_that_is_too_large_is_refused(tmp_path):
    (tmp_path / "types.csv").write_text("simnet,dis\n".ljust(type_table.MAX_FILE_BYTES + 1))
    with pytest.raises(UserError, match="at most 4 MB"):
        TypeTable(tmp_path / "types.csv")


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "a = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", ' "a" '])
def test_a_key_of_thousands_of_dotted_parts_is_refused_at_once(tmp_path, form, part):
    with pytest.raises(ConfigError, match="far too many dotted parts"):
        loaded(tmp_path, form.format(".".join([part] * 20_000)))
