"""A kernel gives the same result by the shortcut as by numba's own way."""

import numba
import numpy as np
import pytest

from gateway.base import shortcut
from gateway.lan import entity_output
from gateway.lan.settings import LanSettings


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")
@pytest.mark.parametrize("rows", [np.array([0, 2, 4]), np.arange(6)[::2], np.array([0, 2, 4], np.int32)], ids=str)
def test_an_array_that_is_strided_or_of_another_type_is_not_misread(monkeypatch, rows):
    monkeypatch.setattr(shortcut, "is_open", True)
    tables = entity_output.new_tables(0, LanSettings("", 0))
    entity_output.admit(tables, rows, True)
    assert np.flatnonzero(tables.shown["admitted"][:100]).tolist() == [0, 2, 4]
