"""Keeps hundreds of gateways in one process from using all the memory.

A gateway's tables are large and mostly untouched. Its parts refer to one another, so only a full collection frees
them, and once some have been freed, glibc serves the next from its heap, where it must touch every page to zero it.
"""

import ctypes
import gc

import pytest

from gateway.site.site import prepare

M_MMAP_THRESHOLD = -3


@pytest.fixture(scope="session")
def _lean_memory():
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 256 * 1024)
    prepare()
    gc.collect()
    gc.freeze()  # or each collection would walk all of numba
    yield
    gc.unfreeze()


@pytest.fixture(autouse=True)
def _free_gateways(_lean_memory):
    yield
    gc.collect()
