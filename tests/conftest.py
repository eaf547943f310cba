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


@pytest.fixture(autouse=True, scope="session")
def _check_the_tables_that_kernels_are_given():
    """Real gateways, in the system tests, trust each tuple of tables to be like its example."""
    from gateway.base import kernel, shortcut

    shortcut.is_open = False
    yield
    for each in kernel.KERNELS:
        for met in getattr(each, "signatures", ()):
            pairs = zip(met, kernel.signature_of(each), strict=True)
            assert all(found == stated for found, stated in pairs if hasattr(stated, "instance_class")), each
