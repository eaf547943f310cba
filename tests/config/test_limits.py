"""The most blocks of each kind are taken, and one more is refused by name."""

import pytest

from gateway.config import filters, model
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
