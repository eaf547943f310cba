import json

import pytest

from gateway.base.errors import UserError
from gateway.console.overlay import read_overlay

RING = [[0, 0], [1, 0, 50], [1, 1], [0, 0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_kind_of_geometry_is_read_however_the_file_was_saved(tmp_path, encoding):
    parts = [{"type": "Point", "coordinates": [2, 3]}, {"type": "MultiPolygon", "coordinates": [[RING], [RING]]}]
    features = [
        {
            "type": "Feature",
            "properties": {"Name": "Höhe"},
            "geometry": {"type": "GeometryCollection", "geometries": parts},
        },
        {"type": "Feature", "properties": None, "geometry": None},
    ]
    (path := tmp_path / "o.json").write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding)
    shapes = [(each["name"], each["kind"], len(each["points"])) for each in read_overlay(path)]
    assert shapes == [("Höhe", "point", 1), ("Höhe", "ring", 4), ("", "ring", 4)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<kml>", "line 1"),
        ("[]", "not GeoJSON"),
        ('{"type": "Point", "coordinates": [591000, 4195000]}', "WGS 84"),
        ('{"type": "Point", "coordinates": [NaN, 1]}', "WGS 84"),
        (json.dumps({"type": "LineString", "coordinates": [[0, 0]] * 200_001}), "200,000 points"),
        (" " * 20_000_001, "over 20 MB"),
    ],
    ids=lambda each: each[:20],
)
def test_a_file_that_cannot_be_drawn_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "o.json").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_overlay(path)
