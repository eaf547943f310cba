"""From a file to a Config, or to one message with the file, the line and the remedy."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from gateway.config import values
from gateway.config.clashes import refuse_clashes
from gateway.config.errors import ConfigError, Conflict, Location, shown
from gateway.config.exercise import ExerciseFile, misshapen_path
from gateway.config.filters import Area, Interest, Rule
from gateway.config.model import Config, Lan, Metrics, Peer, Priority, SiteConfig
from gateway.config.table import ConfigTable, first_complaint
from gateway.config.toml_file import LISTS, TomlFile
from gateway.config.units import format_rate
from gateway.config.values import nearest, unknown_key

# From the model's list of complaints to the one that is most worth telling, with its remedy.

TABLES: dict[str, type[ConfigTable]] = {
    "site": SiteConfig,
    "lan": Lan,
    "peer": Peer,
    "priority": Priority,
    "interest": Interest,
    "area": Area,
    "rule": Rule,
    "metrics": Metrics,
}
REQUIRED = {
    "site": "Begin the file with [site] and its name and key, or let `longhaul init` write one.",
    "name": 'Add one, such as name = "knox".',
    "key": 'Add the file that `longhaul keygen` wrote, such as key = "knox.pem".',
    "fingerprint": 'Add fingerprint = "sha256:...", as `longhaul check` prints it at that site.',
    "rate": 'Add the most that this site may send to that peer, such as rate = "56kbit".',
    "action": 'Add action = "allow" or "deny".',
    "rank": 'Add rank = "high", "normal" or "low".',
}
# What other programs call our keys, where spelling gives no hint.
SYNONYMS = {
    "rate": "bandwidth speed bitrate",
    "address": "host ip endpoint remote port",
    "listen": "bind address host port",
    "interface": "device dev nic iface",
    "multicast": "group",
    "centre": "center",
    "send_to": "destination broadcast",
    "key": "cert certificate private_key",
}


def keys_of(table: str) -> list[str]:
    return TABLES[table].written_keys()


def header(table: str) -> str:
    return f"[[{table}]]" if table in LISTS else f"[{table}]"


def explain(error: ValidationError) -> tuple[Location, str]:
    return first_complaint(error, lambda error, problem: _lost_header(error, problem) or _misshapen(problem))


def _lost_header(error: ValidationError, problem: ErrorDetails) -> str | None:
    """Several strays that all fit one other table are a block that was pasted without its first line."""
    place = problem["loc"][:-1]
    unknown = [each["loc"] for each in error.errors() if each["type"] == "extra_forbidden"]
    strays = [str(each[-1]) for each in unknown if each[:-1] == place]
    homes = [table for table in TABLES if set(strays) <= set(keys_of(table))]
    if not place or len(strays) < 2 or len(homes) != 1:
        return None
    return f"{strays[0]} and the keys with it belong under {header(homes[0])}. Add that line above them, or move them."


def _misshapen(problem: ErrorDetails) -> str:
    table, key = str(problem["loc"][0]), str(problem["loc"][-1])
    if "path" in problem["loc"][1:] and (complaint := misshapen_path(problem, table)):
        return complaint
    if problem["type"] == "extra_forbidden":
        return _unknown_key(table, key) if len(problem["loc"]) > 1 else _unknown_table(key, problem["input"])
    if problem["type"] == "missing":
        return f"{header(key) if key in TABLES else key} is missing. {REQUIRED[key]}"
    if problem["type"] == "too_long":
        return f"there are too many {header(table)} blocks. Keep to {problem['ctx']['max_length']}."
    if table in LISTS and isinstance(problem["input"], dict):
        return f"[{table}] needs double brackets, because a site may have several. Write [[{table}]]."
    return f"{table} must be a table. Write {header(table)} on a line of its own, with its keys below."


def _unknown_key(table: str, key: str) -> str:
    known = keys_of(table)
    meant = next((ours for ours in known if key.lower() in SYNONYMS.get(ours, "").split()), None)
    if not meant and (homes := _homes(key)):
        return f"{key} is not a key of {header(table)}. Move it under {homes}."
    return unknown_key(key, known, meant)


def _unknown_table(key: str, value: Any) -> str:
    if not isinstance(value, dict | list) and (homes := _homes(key)):
        return f"{key} stands above every table. Move it under {homes}."
    if meant := nearest(key, TABLES):
        return f"{shown(key)} is not a known table. Did you mean {header(meant)}?"
    return f"{shown(key)} is not a known table. Remove it, or use one of: {', '.join(map(header, TABLES))}."


def _homes(key: str) -> str:
    return " or ".join(header(table) for table in TABLES if key in keys_of(table))


class ConfigFile(TomlFile):
    def config(self, needs_site: bool = True) -> Config:
        document = self.document()
        if not needs_site:
            document.setdefault("site", {"name": "site", "key": "unused.pem"})
        return self.config_of(document)

    def config_of(self, document: dict[str, Any]) -> Config:
        digest = self._add_exercise(document)
        try:
            config = Config.model_validate(document, context={"folder": self.path.parent})
            refuse_clashes(config)
        except ValidationError as error:
            raise self.error(*explain(error)) from None
        except Conflict as conflict:
            raise self.error(conflict.where, str(conflict)) from None
        config.note_exercise(digest)
        return config

    def exercise_file(self, document: dict[str, Any]) -> ExerciseFile | None:
        site = document.get("site")
        name = site.get("exercise_file") if isinstance(site, dict) else None
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            return None  # the model refuses a wrong value
        if not (path := self.path.parent / os.path.expanduser(name)).is_file():
            raise self.error(("site", "exercise_file"), f"there is no file {path}. Copy the exercise's file there.")
        return ExerciseFile.read(path)

    def error(self, where: Location, message: str) -> ConfigError:
        """A peer that has no block here is to be mended in the exercise file."""
        document = self.document()
        if (
            len(where) > 1
            and where[0] == "peer"
            and isinstance(where[1], int)
            and where[1] >= len(document.get("peer", ()))
        ):
            file = self.exercise_file(document)
            if file and self._add_exercise(document):
                return file.error_at(document["peer"][where[1]]["name"], where[-1], message)
        return super().error(where, message)

    def _add_exercise(self, document: dict[str, Any]) -> str:
        """Give the document the peers and the uplink that its exercise file implies. Returns that file's digest."""
        file, blocks = self.exercise_file(document), document.get("peer", [])
        if file is None or not isinstance(blocks, list) or not all(isinstance(each, dict) for each in blocks):
            return ""
        exercise, name = file.exercise(), _name_in(document["site"])
        if name not in exercise.names:
            remedy = f"Add its [[site]] block there, or use one of: {', '.join(exercise.names[:20])}."
            raise self.error(("site", "name"), f"{file.path} has no site {shown(name)}. {remedy}")
        own = exercise.member(name)
        derived = {peer.name: exercise.peer_block(own, peer) for peer in exercise.peers_of(own)}
        for index, block in enumerate(blocks):
            if "fingerprint" not in block and "name" in block and _name_in(block) not in derived:
                known = ", ".join(derived) or "none"
                message = (
                    f"it has no fingerprint, and is not among this site's peers in {file.path}, which are: {known}."
                )
                raise super().error(("peer", index, "name"), message)
            entry = derived.pop(_name_in(block), {})
            if "path" in entry and "path" not in block and (key := next(filter(block.get, ("rate", "address")), None)):
                message = f"it has several paths in {file.path}, so {key} is ambiguous. Give it [[peer.path]] blocks."
                raise super().error(("peer", index, key), message)
            replaced = ("address", "rate") if "path" in block else ()
            blocks[index] = {key: value for key, value in entry.items() if key not in replaced} | block
        document["peer"] = [*blocks, *derived.values()]
        if not own.named_paths:  # or else each of its lines has its own
            document["site"].setdefault("uplink", format_rate(own.rate_bps))
        return exercise.digest


def _name_in(table: dict[str, Any]) -> str:
    try:
        return values.name(table.get("name"))
    except ValueError:
        return str(table.get("name", ""))


def load(path: Path) -> Config:
    return ConfigFile.read(path).config()
