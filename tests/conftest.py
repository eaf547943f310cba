"""Set-up for the whole suite."""

import ctypes

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.schedule"]

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile("steady", deadline=None, derandomize=True, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("steady")

# A site's tables are large and mostly untouched. Once one is freed, glibc would take the next from its heap and clear
# all of it, and thousands of simulated sites would then need gigabytes. A fixed threshold keeps them mapped on demand.
M_MMAP_THRESHOLD = -3
ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 500_000)


@pytest.fixture(autouse=True, scope="session")
def _fork_gateways():
    from tests.support.gateways import Gateway

    Gateway.may_fork = True
