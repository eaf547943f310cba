"""tests/cli/test_check.py also runs `check` on each example."""

from pathlib import Path

import pytest

from gateway.config.load import load

EXAMPLES = Path(__file__).parents[2] / "deploy/examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_an_example_loads_and_names_its_key_after_itself(path):
    config = load(path)
    assert config.site.key == path.with_suffix(".pem")
    assert config.interest.near_m is None or config.interest.emitters_m is not None


def test_the_spoke_dials_the_hub_which_relays_for_it():
    hub, spoke = load(EXAMPLES / "hub.toml"), load(EXAMPLES / "spoke.toml")
    (upward,), (downward,) = spoke.peers, [peer for peer in hub.peers if peer.name == spoke.site.name]
    assert (upward.name, upward.address.port, upward.spoke) == (hub.site.name, hub.site.listen.port, False)
    assert (downward.address, downward.spoke) == (None, True)


def test_the_bridge_joins_raw_simnet_to_dis():
    simnet, dis = load(EXAMPLES / "simnet.toml").lans
    assert (simnet.is_raw, dis.protocol, simnet.channel) == (True, "dis", dis.channel)
