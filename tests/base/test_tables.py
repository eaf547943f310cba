import numba
import numpy as np

from gateway.base.arrays import fields_of, layout
from gateway.base.intrinsics import prefetch


def test_fields_are_the_first_row_itself_as_plain_numbers():
    table = np.zeros(1, layout(("is_on", "?"), ("count", "i8"), ("errors", "f8", 2)))
    fields = fields_of(table)
    fields.count, table["is_on"], table["errors"] = 7, True, (1.5, 2.5)
    assert (table["count"][0], fields.is_on, fields.errors[:]) == (7, True, [1.5, 2.5])
    assert type(fields.count) is int


def test_a_prefetch_far_out_of_range_is_harmless():
    @numba.njit(boundscheck=True)
    def first(table):
        prefetch(table, 2**40)
        prefetch(table, -1)
        return table[0]

    assert first(np.array([5])) == 5
