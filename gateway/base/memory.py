"""Keeps the large tables, which are mostly untouched, out of resident memory."""

import ctypes

M_MMAP_THRESHOLD, M_TRIM_THRESHOLD = -3, -1
LEAST_TABLE_BYTES = 1_000_000


def map_tables_on_demand() -> None:
    """Once one table is freed, as by a reload, glibc would take the next from its heap and clear all of it."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LEAST_TABLE_BYTES)
        mallopt(M_TRIM_THRESHOLD, 16 * LEAST_TABLE_BYTES)  # or the heap would shrink and grow with each large batch
