"""Keeps hundreds of gateways in one process from using all the memory.

A gateway's tables are large, and its parts refer to one another, so only a full collection frees them.
"""

import gc

import pytest

from gateway.site.site import prepare


@pytest.fixture(scope="session")
def lean_memory():
    prepare()
    gc.collect()
    gc.freeze()  # or each collection would walk all of numba
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def free_gateways(lean_memory):
    yield
    gc.collect()
