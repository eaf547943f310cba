import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def _free_dead_sites():
    """They are reference cycles with large tables."""
    yield
    gc.collect()
