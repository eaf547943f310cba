"""Units, from a file or from simulators, refine the groups."""

import re
from pathlib import Path

import pytest

from gateway.base.selector import Selector
from gateway.config.errors import ConfigError
from gateway.config.order_of_battle import load_order_of_battle
from gateway.interest.aggregation import order_of_battle
from gateway.interest.aggregation.order_of_battle import Unit
from tests.interest.aggregation.rig import Rig, at
from tests.support.aggregates import is_group_of, unit_report

MANUAL = Path(__file__).parents[3] / "docs" / "aggregation.md"


@pytest.fixture
def units_of(tmp_path):
    def load(text: str) -> list[Unit]:
        (tmp_path / "units.toml").write_text(text)
        return [
            Unit(entry.name, entry.parent, entry.selector) for entry in load_order_of_battle(tmp_path / "units.toml")
        ]

    return load


def tanks(count: int, units: list[Unit] | tuple[()] = (), east_km: float = 17) -> Rig:
    rig = Rig(units)
    rig.hear(rig.state(n, at(east_km)) for n in range(1, count + 1))
    return rig


@pytest.mark.parametrize(
    ("east_km", "expected"),
    [
        (17, [("1/A/1-66", 2), ("2/A/1-66", 1), ("A/1-66", 1), ("Friendly land", 1)]),
        (50, [("A/1-66", 4), ("Friendly land", 1)]),
        (150, [("1-66 Armor", 4), ("Friendly land", 1)]),
        (600, [("Friendly land", 5)]),
    ],
)
def test_the_manuals_units_go_up_in_echelon_with_distance(units_of, east_km, expected):
    rig = Rig(units_of(re.search(r"```toml\n(\[\[unit.*?)```", MANUAL.read_text(), re.DOTALL)[1]))
    crews = {(1, 3, 1): b"", (1, 3, 4): b"A21", (1, 9, 1): b"A23", (1, 3, 5): b"", (2, 1, 1): b"B21"}
    rig.hear(rig.state(entity, at(east_km), marking=marking) for entity, marking in crews.items())
    rig.run(1)
    assert rig.roll_call() == expected


@pytest.mark.parametrize(
    ("marking", "unit"),
    [
        (b"A1", "A1"),
        (b"A1   ", "A1"),
        (b"A12", "A1?"),
        (b"A123", "A*"),
        (b"A", "A*"),
        (b"AxxHQ", "A*HQ"),
        (b"BHQHQ", "*HQ"),
        (b"ELEVENCHARS", "ELEVENCHARS"),
        (b"a1", "A1"),
        (b"", "Friendly land"),
    ],
)
def test_the_most_particular_marking_pattern_wins(marking, unit):
    rig = Rig(
        [Unit(text, members=Selector(markings=(text,))) for text in ("A*", "*HQ", "A*HQ", "A1?", "A1", "ELEVENCHARS")]
    )
    rig.put(1, at(17), marking=marking)
    rig.run(0.2)
    assert rig.roll_call() == [(unit, 1)]


def test_a_simulators_aggregates_are_units_with_echelons():
    rig = tanks(6)
    platoons = [unit_report(101, b"First", [1, 2]), unit_report(102, b"Second\x07", [3, 4, 5])]
    rig.hear([unit_report(100, b"Company", units=[101, 102]), *platoons])
    rig.run(3)
    assert rig.roll_call() == [("First", 2), ("Friendly land", 1), ("Second?", 3)]
    rig.viewer = at(-30)
    rig.run(12)
    assert rig.roll_call() == [("Company", 5), ("Friendly land", 1)]


def test_a_new_roll_replaces_the_old_and_the_file_outranks_both():
    rig = tanks(4, [Unit("Filed", members=Selector(entities=((1, 1, 1),)))])
    for members in [1, 2, 3], [1, 4]:
        rig.hear([unit_report(101, b"Heard", members)])
        rig.run(3)
    assert rig.roll_call() == [("Filed", 1), ("Friendly land", 2), ("Heard", 1)]


def test_a_new_file_regroups_only_the_units_that_it_changes():
    def filed(name: str, number: int) -> Unit:
        return Unit(name, members=Selector(entities=((1, 1, number),)))

    rig = tanks(3, [filed("Old", 1), filed("Kept", 2)])
    rig.hear([unit_report(101, b"Heard", [3])])
    rig.run(3)
    before = {each.marking: each.id for each in rig.standing}
    rig.order_of_battle.restate(rig.now_ns, [filed("Kept", 2), filed("New", 1)])
    rig.run(3)
    assert rig.roll_call() == [("Heard", 1), ("Kept", 1), ("New", 1)]
    assert {each.marking for each in rig.standing if each.id == before.get(each.marking)} == {"Heard", "Kept"}


def test_a_group_may_be_spread_over_several_pdus_and_lapses_in_silence():
    rig = tanks(5)
    rig.hear([is_group_of(900, [1, 2]), is_group_of(900, [3], record_bytes=32)])
    rig.run(60)
    assert rig.roll_call() == [("1:1:900", 3), ("Friendly land", 2)]
    rig.run(20)
    assert rig.roll_call() == [("Friendly land", 5)]


def test_a_unit_lasts_for_as_long_as_its_heartbeat_and_then_lapses():
    rig = tanks(2)
    for _ in range(12):
        rig.hear([unit_report(101, b"Steady", [1, 2], time_s=rig.now_s)])
        rig.run(10)
    assert rig.roll_call() == [("Steady", 2)]
    rig.run(80)
    assert rig.roll_call() == [("Friendly land", 2)]


def test_a_ring_of_aggregates_does_no_harm():
    rig = tanks(2, east_km=150)
    rig.hear([unit_report(101, b"Hen", [1], [101, 102]), unit_report(102, b"Egg", [2], [101])] * 9)
    rig.run(3)
    assert rig.headcount == 2


def test_a_flood_of_units_is_refused_and_later_forgotten(monkeypatch):
    monkeypatch.setattr(order_of_battle, "MAX_UNITS", 500)
    rig = tanks(1)
    rig.hear(unit_report((2, n, 0), b"", units=[(3, n, k) for k in range(99)]) for n in range(7))
    assert rig.order_of_battle.refused > 0
    rig.now_ns += 200 * 10**9
    rig.hear([unit_report(101, b"Late", [1])])
    rig.run(3)
    assert rig.roll_call() == [("Late", 1)]


def test_a_unit_from_a_word_processor_means_what_it_looks_like(units_of):
    text = '[[unit]]\nname = "1-66 Armor"\nids = "1:3:1-4"\nmarkings = "A-1 ?"'
    assert units_of(text.replace("-", "\u2013").replace(" ", "\u00a0")) == units_of(text)


A = '[[unit]]\nname = "A"\n'


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ('[unit]\nname = "A"', 1, "double brackets"),
        ("unit = [1]", 1, "double brackets"),
        ('[[units]]\nname = "A"', 1, "only [[unit]]"),
        ('[[unit]]\nids = "1:1:1"', 1, "name is missing"),
        ('[[unit]]\nname = "Panzerjäger"', 2, "ASCII"),
        (A, 1, "no members"),
        (A + 'markins = "A*"', 3, "Did you mean markings?"),
        (A + 'markings = "TWELVE CHARS"', 3, "can match no marking"),
        (A + 'ids = "1:3"', 3, "not an entity id"),
        (A + 'ids = "1:x:3"', 3, "not an entity id"),
        (A + 'ids = ["7"]', 3, "not an entity id"),
        (A + "ids = 7", 3, "not an entity id"),
        (A + 'ids = "1:3:9-2"', 3, "low to high"),
        (A + 'ids = "1:70000:*"', 3, "at most 65535"),
        (A + 'ids = "1:*"\nparent = "a"', 4, 'Did you mean "A"?'),
        (A + 'ids = "1:*"\nparent = "A"', 4, "ring"),
        (A + 'ids = "1:*"\n' + A, 5, "earlier unit"),
        (A + 'ids = "1:*"\n[[unit]]\nname = "B"\nids = "1:*:*"', 6, 'also given to "A"'),
        (A + f"markings = {[f'*{n}' for n in range(65)]}", 3, "first wildcard"),
        (
            "".join(f'[[unit]]\nname = "{n}"\nparent = "{n + 1}"\nids = "{n}:*"\n' for n in range(8))
            + A.replace("A", "8"),
            3,
            "echelons",
        ),
    ],
)
def test_a_mistake_in_the_file_is_explained_with_its_line(units_of, text, line, words):
    with pytest.raises(ConfigError, match=rf"units\.toml:{line}: .*{re.escape(words)}"):
        units_of(text)
