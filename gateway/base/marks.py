"""An entity as a gateway gives it to its console."""

from gateway.base.arrays import layout

MARK = layout(
    ("key", "i8"),
    ("location_cm", "i4", 3),  # geocentric
    ("velocity", "f4", 3),
    ("row", "i4"),
    ("origin", "i2"),  # the number of the port that it came in on
    ("entity_type", "u1", 8),
    ("marking", "u1", 11),
    ("is_on_earth", "?"),
    ("force", "u1"),
    ("damage", "u1"),
    ("detail", "u1"),  # at which the chosen peer is sent it, as in `interest/relevance.py`
)
