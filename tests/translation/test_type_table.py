import pytest

from gateway.base.errors import UserError
from gateway.translation.simnet.type_table import TypeTable, pack_type, unpack_type
from tests.support.bridge_rig import DIS_M1, DIS_T72
from tests.support.simnet_frames import FUEL, M1, T72, munition_code, vehicle_code

# Appendix C. Vehicles by environment, class and country: series, model and function.
VEHICLES = {
    (1, 1, 1): [(1, 0, 2), (2, 1, 1), (2, 2, 1), (2, 3, 1), (2, 4, 1), (3, 1, 1), (3, 2, 1)],
    (1, 3, 1): [(1, 0, 2), (2, 0, 3)],
    (2, 1, 1): [(1, 0, 12), (2, 1, 2), (2, 2, 7), (3, 1, 2), (3, 2, 3), (3, 3, 5), (4, 0, 4), (5, 1, 8), (6, 0, 1),
                (7, 0, 10)],
    (2, 4, 1): [(1, 1, 9), (2, 1, 9), (2, 2, 9)],
    (2, 5, 1): [(1, 0, 13), (2, 0, 13), (3, 0, 13), (4, 0, 9)],
    (1, 1, 2): [(1, 0, 2), *((series, 0, 1) for series in range(2, 8))],
    (1, 3, 2): [(series, 0, 2) for series in range(1, 5)],
    (2, 1, 2): [(1, 1, 12), (1, 2, 8), (2, 1, 2), (2, 2, 3), (3, 0, 4), (4, 0, 2), (5, 0, 1), (6, 0, 3), (8, 0, 7),
                *((series, 0, 12) for series in (7, 9, 10, 11, 12))],
    (2, 2, 2): [(1, 0, 2), (9, 0, 7)],
    (2, 4, 2): [(0, 0, 13), (1, 0, 9), (1, 1, 6), (2, 1, 9), (2, 2, 9), (3, 0, 2)],
    (2, 5, 2): [(0, 0, 13), (1, 0, 13), (1, 0, 4), (1, 0, 5), (1, 0, 9)],
    (2, 1, 3): [(1, 0, 12), (2, 0, 2)],
}  # fmt: skip
# Munitions by class, caliber or target, and subclass: series and model.
MUNITIONS = {
    (4, 1, 8): [(1, 1), (1, 2)], (4, 3, 8): [(1, 0)], (4, 3, 4): [(1, 0)], (4, 11, 8): [(1, 1)], (4, 11, 11): [(1, 1)],
    (4, 11, 4): [(1, 0)], (4, 16, 4): [(1, 0)], (6, 5, 1): [(1, 0)],
    (2, 2, 11): [(series, 0) for series in range(1, 5)], (2, 1, 4): [(series, 0) for series in range(1, 4)],
    (7, 1, 1): [(series, 1) for series in range(1, 7)], (7, 2, 1): [(series, 1) for series in range(1, 7)],
}  # fmt: skip
DETONATORS = {(0, 2): 3000, (11, 1): 1000, (11, 2): 3000, (16, 1): 1000, (16, 3): 2000, (0, 1): 1000}
CODES = [
    *(vehicle_code(*group, *each) for group, members in VEHICLES.items() for each in members),
    *(munition_code(*group, 1, *each) for group, members in MUNITIONS.items() for each in members),
    *(FUEL, 4 << 29 | 1, 4 << 29 | 2),
]
OWN_TABLE = "name,simnet,dis,origin_up_m\nM1A2,1.2.1.1.1.0.12,1.1.225.1.1.3,0.5\n"


def test_all_of_appendix_c_has_a_row_and_only_the_gemss_comes_back_as_something_else():
    reports = []
    table = TypeTable(report=reports.append)
    assert [code for code in CODES if table.to_simnet(table.to_dis(code)) != code] == [vehicle_code(2, 5, 1, 2, 0, 13)]
    assert not reports


def test_every_ground_vehicle_has_an_offset_and_no_aircraft_has():
    table = TypeTable()
    assert all((table.origin_up_m(code) > 0) == (code >> 26 == 0b001_010) for code in CODES if code >> 29 == 1)


def test_detonators_are_fuzes():
    table = TypeTable()
    for (caliber, subclass), fuze in DETONATORS.items():
        detonator = munition_code(1, caliber, subclass, 1, 1, 0)
        assert table.fuze_of(detonator) == fuze
        assert table.detonator_of(fuze, munition_code(4, caliber, 4, 1, 1, 0)) == detonator


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (vehicle_code(2, 1, 2, 40, 0, 12), (1, 1, 222, 1)),
        (vehicle_code(2, 4, 3, 40, 0, 9), (1, 1, 78, 7)),
        (vehicle_code(1, 3, 1, 40, 0, 2), (1, 2, 225, 20)),
        (vehicle_code(4, 5, 9, 1, 0, 0), (1, 4, 0, 0)),
        (munition_code(2, 2, 11, 2, 9, 0), (2, 2, 222, 1)),
    ],
)
def test_an_unlisted_object_falls_back_by_domain_class_country_and_function(code, expected):
    assert unpack_type(TypeTable().to_dis(code)) == (*expected, 0, 0, 0)


def test_a_variant_is_shown_as_its_family_and_a_stranger_as_a_stand_in_that_is_reported_once():
    reports = []
    table = TypeTable(report=reports.append)
    assert table.to_simnet(pack_type((1, 1, 225, 1, 1, 3, 0))) == M1
    assert [table.to_simnet(pack_type((1, 1, 222, 1, 12, 0, 0))) for _ in range(2)] == [T72, T72]
    assert reports == ['DIS type 1.1.222.1.12.0.0 is not in the type table, so "T-72M" stands in for it.']


@pytest.mark.parametrize(
    "content",
    [
        OWN_TABLE.encode(),
        OWN_TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        OWN_TABLE.replace(",", "\t").encode("utf-16"),
        OWN_TABLE.encode("utf-32"),
        f"```csv\n{OWN_TABLE}```\n".encode(),
        (OWN_TABLE.replace("\nM", "\n,,,(m)\nOur tanks,,,\nM") + "Total,,,0.5\n").encode(),
        OWN_TABLE.replace(".12,", ".12\0\0,\u200b").replace(".3,", ".3\u20133,").encode(),
        "Our types;;\n\nDIS type; SIMNET ;Origin up (m);Notes\n;;;\n1:1:225:1:1:3;0x2882080C;0,5 m;é\n".encode(
            "cp1252"
        ),
    ],
)
def test_a_users_rows_come_first_however_the_file_was_saved(tmp_path, content):
    (tmp_path / "types.csv").write_bytes(content)
    table = TypeTable(tmp_path / "types.csv")
    assert (unpack_type(table.to_dis(M1)), table.origin_up_m(M1)) == ((1, 1, 225, 1, 1, 3, 0), 0.5)
    assert (table.to_simnet(pack_type(DIS_M1)), table.to_dis(T72)) == (M1, pack_type(DIS_T72))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "types.csv:1: the type table has no header"),
        ("simnet,dis\n", "header but no rows"),
        ("simnet,dis,orign_up\n", "types.csv:1: there is no column"),
        (OWN_TABLE + "\nx,1.2.9,1.1", "types.csv:4: simnet = .* has 9 in a field that holds 0 to 7"),
        (OWN_TABLE + "x,1.2.1,tank", 'types.csv:3: dis = "tank" is not a type'),
        (OWN_TABLE + "x,1.2.1", 'types.csv:3: dis = "" is not a type'),
        (OWN_TABLE + "x;1.2.1;1.1", 'types.csv:3: simnet = ""'),
        (OWN_TABLE + "x,1.2.*,1.1.*", "types.csv:3: a pattern needs one exact type"),
        (OWN_TABLE + "x,1.2.1,1.1,120", "types.csv:3: origin_up_m"),
        (OWN_TABLE + "x,1.2.1,1.1,1,2", "types.csv:3: this row has more cells"),
        (OWN_TABLE + '"x,1.2.1,1.1,1\ny,1.2.2,1.2,1\n', "types.csv:3: "),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, text, words):
    (tmp_path / "types.csv").write_text(text)
    with pytest.raises(UserError, match=words):
        TypeTable(tmp_path / "types.csv")


def test_only_so_many_strangers_are_reported(monkeypatch):
    monkeypatch.setattr("gateway.translation.simnet.type_table.MAX_REPORTED", 2)
    reports = []
    table = TypeTable(report=reports.append)
    assert {table.to_simnet(pack_type((1, 1, 222, 1, 100 + number, 0, 0))) for number in range(5)} == {T72}
    assert len(reports) == 3 and reports[-1].endswith("No more will be.")
