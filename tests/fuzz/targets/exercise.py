"""An exercise file, as each of its sites reads it. A step is a line."""

import tempfile
from functools import cache
from pathlib import Path

from gateway.base.errors import UserError
from gateway.config.load import load
from tests.config.test_exercise_file import FIELD, HOOD, KNOX, entry
from tests.fuzz.steps import pack, step

PATHS = '[[site.path]]\nname = "sat"\nrate = "56kbit"\n[[site.path]]\nname = "lte"\nrate = "1Mbit"\nuse = "backup"\n'
SITES = "knox", "hood", "field"
OWN = "", '[[peer]]\nname = "knox"\ntolerance = "1m"\n', '[[peer]]\nname = "hood"\nrate = "64kbit"\n'


@cache
def seeds():
    with_paths = entry("field", hub="knox").replace('rate = "56kbit"\n', "") + PATHS
    texts = KNOX + HOOD + FIELD, KNOX + HOOD + with_paths
    return [pack(n, [step(line.encode()) for line in text.splitlines(True)]) for text in texts for n in range(9)]


def mended(line):
    """Text, on a line of its own."""
    return line._replace(data=line.data.decode(errors="ignore").rstrip("\n").encode() + b"\n")


def check(setup, steps):
    with tempfile.TemporaryDirectory() as name:
        Path(name, "exercise.toml").write_bytes(b"".join(each.data for each in steps))
        site = f'[site]\nname = "{SITES[setup % 3]}"\nkey = "k"\nexercise_file = "exercise.toml"\n'
        Path(name, "site.toml").write_text(site + OWN[setup // 3 % 3])
        try:
            config = load(Path(name, "site.toml"))
        except UserError as error:
            assert all(len(line) < 2000 for line in str(error).split("\n")), str(error)
        else:
            assert all(peer.paths and peer.name != config.site.name for peer in config.peers)
