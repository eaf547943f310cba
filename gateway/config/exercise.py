"""The exercise file, which is the same at every site, and the peers that each gateway derives from it."""

import hashlib
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from gateway.config.addresses import numeric
from gateway.config.errors import ConfigError, Conflict, shown
from gateway.config.lines import MAX_PATHS, LineKeys, PeerAddress, PeerPath, refuse_repeats
from gateway.config.model import MAX_PEERS
from gateway.config.table import ConfigTable, Name, first_complaint
from gateway.config.toml_file import TomlFile, parse
from gateway.config.units import format_rate
from gateway.config.values import nearest, unknown_key

MAX_SITES = 512
DIGEST_CHARACTERS = 8
REQUIRED = {
    "site": "An exercise file is a list of [[site]] blocks, as `longhaul init --exercise` writes them.",
    "name": 'Add one, such as name = "knox".',
    "fingerprint": 'Add fingerprint = "sha256:...", as `longhaul init` printed it at that site.',
    "rate": 'Add the rate of that site\'s own line, such as rate = "56kbit".',
}


class Member(LineKeys):
    """One site of the exercise, and its own line."""

    hub: Name | None = None
    tcp_address: PeerAddress = None  # where it accepts other sites' TCP paths

    @property
    def meaning(self) -> object:
        """What the entry says, in a form that does not depend on its spelling or order."""
        return sorted((self.model_dump() | {"fingerprints": sorted(self.fingerprints)}).items())


class Exercise(ConfigTable):
    sites: tuple[Member, ...] = Field(alias="site", max_length=MAX_SITES)

    @property
    def digest(self) -> str:
        """A short hash of what the file says, however that is spelt or ordered."""
        meanings = sorted(repr(each.meaning) for each in self.sites)
        return hashlib.sha256(repr(meanings).encode()).hexdigest()[:DIGEST_CHARACTERS]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.sites]

    def member(self, name: str) -> Member:
        return self.sites[self.names.index(name)]

    def peers_of(self, site: Member) -> list[Member]:
        return [each for each in self.sites if _are_linked(site, each)]

    def peer_block(self, site: Member, peer: Member) -> dict[str, Any]:
        """The [[peer]] block that `site` would write for `peer`."""
        block = {"name": peer.name, "fingerprint": list(peer.fingerprints), "spoke": peer.hub == site.name}
        paths = _path_blocks(site, peer)
        if site.named_paths or peer.named_paths:
            return block | {"path": paths}
        return block | {key: paths[0][key] for key in ("address", "rate", "mtu", "overhead", "adapt")}

    def unreachable(self) -> Iterator[tuple[Member, Member, str]]:
        """The pairs that should have a link, and cannot make one from this file alone."""
        for one, other in combinations(self.sites, 2):
            if _are_linked(one, other) and (why := _why_apart(one, other)):
                yield one, other, why

    @model_validator(mode="after")
    def _sites_are_distinct(self) -> Self:
        refuse_repeats("site", "name", ([name] for name in self.names), "Remove the older block, or rename one.")
        refuse_repeats(
            "site", "fingerprint", (each.fingerprints for each in self.sites), "Each site needs its own key."
        )
        addresses = ([str(each.address)] if each.address else [] for each in self.sites)
        refuse_repeats("site", "address", addresses, "Give each site its own host or port.")
        return self

    @model_validator(mode="after")
    def _hubs_are_sound(self) -> Self:
        for index, site in enumerate(self.sites):
            if site.hub is not None and (fault := self._fault_of_hub(site, site.hub)):
                raise Conflict(f"hub = {shown(site.hub)} {fault}", "site", index, "hub")
            if (count := len(self.peers_of(site))) > MAX_PEERS:
                remedy = "Make some sites spokes, or share them among more hubs."
                raise Conflict(
                    f"it would have {count} peers, and a site has at most {MAX_PEERS}. {remedy}", "site", index, "name"
                )
        return self

    def _fault_of_hub(self, site: Member, hub: str) -> str | None:
        if hub == site.name:
            return "is this site itself. Leave `hub` out at a hub."
        if hub not in self.names:
            meant = nearest(hub, self.names)
            remedy = f'Did you mean "{meant}"?' if meant else "Add its [[site]] block."
            return f"is not in this file, so this spoke has no hub. {remedy}"
        if (above := self.member(hub).hub) is not None:
            fault = "so the two make a loop" if above == site.name else "and a spoke relays for nobody"
            return (
                f'is itself a spoke of "{above}", {fault}. Leave `hub` out at a hub: hubs are meshed with each other.'
            )
        return None


def _are_linked(one: Member, other: Member) -> bool:
    return one is not other and (one.name == other.hub or other.name == one.hub or one.hub is other.hub is None)


def _paired(site: Member, peer: Member) -> list[tuple[PeerPath, PeerPath]]:
    """The two ends of each path of their link. Where both have several lines, those with one name go together."""
    return [
        (ours, theirs)
        for ours in site.paths
        for theirs in peer.paths
        if ours.name in (theirs.name, "") or not theirs.name
    ]


def _path_blocks(site: Member, peer: Member) -> list[dict[str, Any]]:
    blocks, routes = [], []
    for ours, theirs in _paired(site, peer):
        transport = "tcp" if "tcp" in (ours.transport, theirs.transport) else "udp"
        address = theirs.address if theirs.transport == transport else peer.tcp_address
        route = address, transport, ours.interface, ours.source
        blocks.append(
            {
                "name": ours.name or theirs.name,
                "address": str(address) if address and route not in routes else None,  # or else the peer must dial
                "rate": format_rate(min(ours.rate_bps, theirs.rate_bps)),
                "use": "backup" if "backup" in (ours.use, theirs.use) else "always",
                "transport": transport,
                "interface": ours.interface,
                "source": ours.source,
                "mtu": min([each.mtu for each in (ours, theirs) if "mtu" in each.model_fields_set], default=None),
                "overhead": max(ours.overhead, theirs.overhead),
                "adapt": ours.adapt and theirs.adapt,
                "uplink": format_rate(ours.rate_bps) if ours.name else None,
            }
        )
        routes.append(route)
    return blocks


def _why_apart(one: Member, other: Member) -> str | None:
    if not _paired(one, other):
        return "both have paths, and no name is common to the two. Give one name to the lines that lead to each other"
    for here, there in zip(_path_blocks(one, other), _path_blocks(other, one), strict=True):
        if here["address"] or there["address"]:
            continue
        if here["transport"] == "tcp":
            return f'path "{here["name"]}" is TCP, and neither accepts that. Give one a tcp_address'
        if here["name"]:
            return f'neither can dial path "{here["name"]}". Give it an address, or the interface by which it leaves'
        spoke_of_other = "the hub an address" if one.hub or other.hub else "one an address, or both a hub that has one"
        return f"neither has an address, as if both were behind NATs. Give {spoke_of_other}"
    if one.address and other.address and one.address.is_loopback != other.address.is_loopback:
        return "one has a loopback address, which only its own host can reach. Write the address that the others use"
    versions = {address.version for each in (one, other) if each.address and (address := numeric(each.address.host))}
    return "one has an IPv4 address and the other IPv6. Use one kind, or leave one out" if len(versions) > 1 else None


class ExerciseFile(TomlFile):
    def document(self) -> dict[str, Any]:
        return parse(self.path, self.text, lists=("site",))

    def exercise(self) -> Exercise:
        try:
            return Exercise.model_validate(self.document())
        except ValidationError as error:
            raise self.error(*first_complaint(error, _misshapen)) from None

    def refuse_unreachable(self, exercise: Exercise, excused: set[frozenset[str]]) -> None:
        """`excused` has the pairs for which a config gives an address."""
        for one, other, why in exercise.unreachable():
            if {one.name, other.name} not in excused:
                raise self.error_at(other.name, "address", f'it and "{one.name}" cannot reach each other: {why}.')

    def error_at(self, name: str, key: str | int, message: str) -> ConfigError:
        return self.error(("site", self.exercise().names.index(name), key), message)


def is_exercise_file(file: TomlFile) -> bool:
    return re.search(r"(?m)^\s*\[\[\s*site\s*\]\]", file.text) is not None and not re.search(
        r"(?m)^\s*key\s*=", file.text
    )


def _misshapen(error: ValidationError, problem: ErrorDetails) -> str:
    key = str(problem["loc"][-1])
    if "path" in problem["loc"][1:] and (complaint := misshapen_path(problem, "site")):
        return complaint
    if problem["type"] == "extra_forbidden" and len(problem["loc"]) > 1:
        return unknown_key(key, Member.written_keys(), "hub" if key == "spoke" else None)
    if problem["type"] == "missing":
        return f"{'[[site]]' if key == 'site' else key} is missing. {REQUIRED[key]}"
    if problem["type"] == "too_long":
        return f"there are too many [[site]] blocks. Keep to {MAX_SITES}."
    if problem["type"] == "extra_forbidden":
        return f"{shown(key)} does not belong here. {REQUIRED['site']}"
    return "each site needs double brackets. Write [[site]] above every one."


def misshapen_path(problem: ErrorDetails, table: str) -> str | None:
    key = str(problem["loc"][-1])
    if problem["type"] == "extra_forbidden":
        return (
            f"{unknown_key(key, PeerPath.written_keys(), None)} Keys of the whole [[{table}]] go above its first path."
        )
    if problem["type"] == "too_long":
        return f"there are too many paths. Keep to {MAX_PATHS}."
    return (
        None if problem["type"] == "missing" else f"each path needs a header. Write [[{table}.path]] above every one."
    )
