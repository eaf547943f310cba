"""A gateway's scene, with every place in degrees, and its entities in columns that a browser reads at once."""

from functools import cache
from typing import Any

import numpy as np
from pyproj import Transformer

from gateway.base.arrays import Table
from gateway.base.marks import MARK
from gateway.base.reports import Document
from gateway.wire.pdu_names import name_of

METRES_A_DEGREE = 111_319.5


@cache
def _transformer() -> Transformer:
    return Transformer.from_crs("EPSG:4978", "EPSG:4979", always_xy=True)


def _degrees(places: Any, is_flat: bool) -> Table:
    """Longitude and latitude. A flat world's own coordinates are drawn around where both are zero."""
    places = np.asarray(places, float).reshape(-1, 3)
    if is_flat:
        return np.asarray(np.clip(places[:, :2] / METRES_A_DEGREE, -80, 80))
    degrees = np.column_stack(_transformer().transform(*places.T.copy())[:2])
    return np.where(np.isfinite(degrees), degrees, 0)


def for_browser(scene: Document) -> tuple[Document, bytes]:
    attached = scene.pop("attached", b"")
    marks = np.frombuffer(attached, MARK, len(attached) // MARK.itemsize)
    is_on_earth = marks["is_on_earth"]
    is_flat = bool(2 * is_on_earth.sum() < len(marks))
    drawn = marks[is_on_earth != is_flat]
    scene["zones"] = [
        {"at": at, "near_m": zone[3], "far_m": zone[4]}
        for zone, at in zip(
            scene["zones"], _degrees([each[:3] for each in scene["zones"]], is_flat).tolist(), strict=True
        )
    ]
    scene["bursts"] = [each for each in scene["bursts"] if each["place"]]
    for rows, field in (scene["aggregates"], "centre"), (scene["bursts"], "place"):
        for row, at in zip(rows, _degrees([each.pop(field) for each in rows], is_flat).tolist(), strict=True):
            row["at"] = at
    return named(scene) | {"entities": len(drawn), "unplaced": len(marks) - len(drawn)}, _columns(drawn, is_flat)


def named(talkers: Document) -> Document:
    for row in talkers["talkers"]:
        row["mostly"] = name_of(row["pdu_type"])
    return talkers


def _columns(marks: Table, is_flat: bool) -> bytes:
    """`entities.js` reads them in this order, which keeps each aligned."""
    places = marks["location_cm"] / 100
    here, next_second = _degrees(places, is_flat), _degrees(places + np.nan_to_num(marks["velocity"]), is_flat)
    ids = marks["key"].astype("<i8").view("<u2").reshape(-1, 4)
    looks = np.column_stack([marks[name] for name in ("force", "damage", "detail")] + [marks["entity_type"][:, :2]])
    columns = here.astype("<f8"), ((next_second - here + 180) % 360 - 180).astype("<f4"), ids, looks, marks["marking"]
    return b"".join(each.tobytes() for each in columns)
