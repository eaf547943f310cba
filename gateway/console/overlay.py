"""A GeoJSON file (RFC 7946), cut down to the shapes and names that the map draws."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway.base.errors import UserError

MAX_BYTES, MAX_POINTS, MAX_NAME_CHARACTERS = 20_000_000, 200_000, 60
Shape = dict[str, Any]
_DEPTHS = {"Point": 0, "MultiPoint": 1, "LineString": 1, "MultiLineString": 2, "Polygon": 2, "MultiPolygon": 3}


def read_overlay(path: Path) -> list[Shape]:
    """Each shape has a `name`, a `kind` of point, line or ring, and `points` of longitude and latitude."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
        shapes = list(_shapes(json.loads(data), ""))
        if not 0 < sum(len(each["points"]) for each in shapes) <= MAX_POINTS:
            raise ValueError(f"it must have from 1 to {MAX_POINTS:,} points")
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise UserError(f"{path} is JSON, but not GeoJSON. Export it again as GeoJSON, in WGS 84.") from None
    except ValueError as error:
        raise UserError(f"{path} cannot be used as an overlay: {error}.") from None
    return shapes


def _shapes(item: dict[str, Any], name: str) -> Iterator[Shape]:
    kind = item["type"]
    if kind in ("FeatureCollection", "GeometryCollection"):
        for each in item["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _shapes(each, name)
    elif kind == "Feature":
        properties = {key.lower(): value for key, value in (item.get("properties") or {}).items()}
        name = str(properties.get("name") or properties.get("title") or "")[:MAX_NAME_CHARACTERS]
        yield from _shapes(item["geometry"], name) if item["geometry"] else ()
    else:
        drawn_as = "point" if "Point" in kind else "line" if "Line" in kind else "ring"
        for run in _runs(item["coordinates"], _DEPTHS[kind]):
            yield {"name": name, "kind": drawn_as, "points": list(map(_point, run))}
            name = ""


def _runs(coordinates: list[Any], depth: int) -> list[list[Any]]:
    if depth > 1:
        return [run for each in coordinates for run in _runs(each, depth - 1)]
    return [coordinates if depth else [coordinates]] if coordinates else []


def _point(position: list[Any]) -> tuple[float, float]:
    longitude, latitude = float(position[0]), float(position[1])
    if not (abs(longitude) <= 360 and abs(latitude) <= 90):
        raise ValueError(f"{longitude:g}, {latitude:g} is no longitude and latitude. Export it in WGS 84 (EPSG:4326)")
    return longitude, latitude
