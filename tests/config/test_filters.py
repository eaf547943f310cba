"""Mistakes in [interest], [[area]] and [[rule]], and what `check` says of sound ones. Each table begins on line 13."""

import re

import pytest

from gateway.cli import summary
from tests.config.samples import KNOX, loaded, refusal

RANGES = '[interest]\nnear = "5km"\nfar = "15km"\n'
AREA, RULE = '[[area]]\nname = "ford"\n', '[[rule]]\naction = "deny"\n'
FORD = AREA + 'centre = [37.9, -85.95]\nradius = "3km"\n'


@pytest.mark.parametrize(
    ("text", "line", "remedy"),
    [
        ('[interest]\nnear = "5km"', 14, "Give both"),
        ('[interest]\nnear = 5\nfar = "15km"', 14, "has no unit"),
        ('[interest]\nnear = "5km"\nfar = "1km"', 15, "Raise far or lower near"),
        ('[interest]\nemitters = "50km"', 14, "Add near"),
        ('[interest]\nbeyond = "drop"', 14, "Add near and far"),
        (RANGES + 'emiters = "50km"', 16, "emitters"),
        (RANGES + 'beyond = "hide"', 16, "aggregate"),
        (RANGES + 'domains = {air = {near = "9km"}}', 16, "needs near and far"),
        (RANGES + 'domains = {sky = {near = "9km", far = "9km"}}', 16, "air"),
        (RANGES + '[interest.domains.air]\nnear = "9km"\nfar = "1km"', 16, "Raise far"),
        (RANGES + 'viewers = "1:2"', 16, '"1:3:*"'),
        (RANGES + 'entity = "1:2:70000"', 16, "at most 65535"),
        (RANGES + 'frequency = "88MHz-30MHz"', 16, "lower end first"),
        (RANGES + "frequency = 243", 16, "MHz"),
        (RANGES + 'area = "fort"\n' + FORD, 16, "ford"),
        (AREA + "centre = [37.9, -85.95]", 13, "centre and radius"),
        (AREA + 'centre = [-122, 37]\nradius = "1km"', 15, "latitude first"),
        (AREA + 'centre = [nan, 37]\nradius = "1km"', 15, "degrees north and east"),
        (AREA + 'centre = [true, 37]\nradius = "1km"', 15, "degrees north and east"),
        (AREA + "polygon = [[0, 0], [1, 1]]", 15, "from 3 to 64"),
        (AREA + "polygon = [[0, 0], [1, 1], [0, 0]]", 15, "3 different places"),
        (AREA + "polygon = [[0, 0], [0, 50], [1, -50]]", 15, "smaller areas"),
        (FORD + FORD, 18, "its own name"),
        ("[[rule]]\nforce = 2", 13, "action"),
        (RULE + 'peer = "ruker"', 15, "rucker"),
        (RULE + 'direction = "up"', 15, '"both"'),
        (RULE + 'family = "radios"', 15, '"radio"'),
        (RULE + 'simulator = "1:2:3"', 15, '"1:*"'),
        (RULE + "marking = 7", 15, "in quotes"),
        (RULE + "force = []", 15, "force"),
    ],
)
def test_a_mistake_is_given_its_line_and_a_remedy(tmp_path, text, line, remedy):
    message = refusal(tmp_path, KNOX + text)
    assert message.startswith(f"knox.toml:{line}: ")
    assert remedy in message


def test_values_from_a_word_processor_mean_what_they_look_like(tmp_path):
    text = FORD + RULE + 'marking = "A/1-66 ?"\nfrequency = "30MHz-88MHz"\nsimulator = "1:3"\nfamily = "radio"\n'
    text = text.replace("[37.9, -85.95]", '"37.9, -85.95"')
    typeset = {
        "1-66 ": "1\u201366\u00a0",
        "z-": "z\u2011",
        "-85": "\u221285",
        "1:3": "\uff11\uff1a3",
        "den": "\uff44en",
    }
    pasted = re.sub("|".join(typeset), lambda plain: typeset[plain[0]], text)
    assert loaded(tmp_path, KNOX + pasted) == loaded(tmp_path, KNOX + text)


def test_a_marking_keeps_the_letters_that_dis_can_carry(tmp_path):
    assert loaded(tmp_path, KNOX + RULE + 'marking = "1\u00ba*"').rules[0].markings == ("1\u00ba*",)


def test_the_interest_and_the_rules_are_put_into_words(tmp_path):
    interest = RANGES + 'emitters = "200km"\narea = "ford"\nviewers = ["1:3:*", "A1*"]\nfrequency = "30MHz-88MHz"\n'
    rules = RULE + 'force = 2\narea = "ford"\n[[rule]]\naction = "allow"\ndirection = "in"\nfamily = "radio"\n'
    config = loaded(tmp_path, KNOX + interest + FORD + rules)
    words = " ".join([*summary.interest(config), *summary.rules(config)])
    for expected in '1:3:* or "A1*"', "emitters out to 200km", "30MHz-88MHz", 'denies what has force 2 and area "ford"':
        assert expected in words
    assert 'Nothing crosses from "rucker" unless a rule allows it.' in words
    assert not list(summary.warnings(config))


@pytest.mark.parametrize(("viewer", "words"), [("1\uff1a3\uff1a*", "1:3:*"), ("1\uff1a2", '"1:2"')])
def test_a_viewer_with_full_width_colons_is_an_id_if_it_can_be_and_else_a_marking(tmp_path, viewer, words):
    config = loaded(tmp_path, KNOX + RANGES + f'viewers = "{viewer}"')
    said = " ".join(summary.interest(config))
    assert words in said and '"1:3:*"' not in said


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FORD, "has no effect"),
        (RULE + 'pdu_type = 1\nfrequency = "1MHz"', "matches nothing"),
        (RULE + 'marking = "\u0420\u0415\u0419\u0414*"', "DIS cannot spell it"),
    ],
)
def test_what_is_valid_but_unlikely_to_be_meant_is_pointed_out(tmp_path, text, words):
    (warning,) = summary.warnings(loaded(tmp_path, KNOX + text))
    assert words in warning
