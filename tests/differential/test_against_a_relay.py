import pytest

from tests.differential.trial import disagreements


@pytest.mark.parametrize("seed", range(1, 6))
def test_receivers_behind_the_gateways_and_behind_a_relay_agree_on_fifty_random_simulators(seed):
    assert disagreements(seed) == []
