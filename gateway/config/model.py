"""Every key of a config, with its default and its limits. A field's alias, where it has one, is its TOML key."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator
from pydantic import PlainValidator as Read

from gateway.base.selector import Pattern
from gateway.config import addresses, dialect_keys, selectors, units, values
from gateway.config.addresses import HostPort
from gateway.config.errors import Conflict, shown
from gateway.config.filters import MAX_AREAS, MAX_RULES, Area, Bands, Interest, Rule
from gateway.config.lines import LineKeys, PeerPath, read_rate, refuse_repeats
from gateway.config.order_of_battle import UnitEntry, load_order_of_battle
from gateway.config.table import ByteValues, ConfigTable, Name, Selecting, Switch
from gateway.config.values import one_of, one_or_more, whole, within
from gateway.translation.dialect import Dialect
from gateway.translation.registry import DIALECTS


def refuse_unknown(table: str, names: Iterable[str], known: Sequence[str], *where: str | int) -> None:
    for name in names:
        if name not in known:
            remedy = f"Write one of: {', '.join(known)}." if known else f"Add a [[{table}]] with that name."
            raise Conflict(f"{table} = {shown(name)} is not the name of any [[{table}]]. {remedy}", *where, table)


__all__ = ["Config", "ConfigTable", "HostPort", "Lan", "Metrics", "Peer", "Priority", "SiteConfig", "read_rate"]

MAX_LANS = 16
MAX_PEERS = 64
MAX_PRIORITIES = 256
MAX_TIMEOUTS = 1024

read_timeout = within(units.parse_duration_s, "1s", "24h")


def read_path(value: object, info: ValidationInfo) -> Path:
    text = str(value) if isinstance(value, str | Path) else ""
    if not text.strip() or not text.isprintable():
        raise ValueError(f'{shown(value)} is not a file name. Write one in quotes, with forward slashes: "knox.pem".')
    return Path((info.context or {}).get("folder", ""), os.path.expanduser(text))


def _read_units(value: object, info: ValidationInfo) -> tuple[UnitEntry, ...]:
    return load_order_of_battle(read_path(value, info))


def _read_timeouts(value: object) -> dict[tuple[int, int], float]:
    if not isinstance(value, dict) or len(value) > MAX_TIMEOUTS:
        raise ValueError(f'{shown(value)} is not a table of up to {MAX_TIMEOUTS} simulators. Write {{"1:3" = "150s"}}.')
    timeouts_s: dict[tuple[int, int], float] = {}
    for key, timeout in value.items():
        try:
            simulator = values.simulation_address(key)
            if simulator in timeouts_s:
                raise ValueError(f"{shown(key)} is listed twice. Give each simulator one timeout.")
            timeouts_s[simulator] = read_timeout(timeout)
        except ValueError as error:
            raise Conflict(f"timeouts: {error}", key) from None
    return timeouts_s


OptionalPath = Annotated[Path | None, Read(read_path)]
Age = Annotated[float, Read(within(units.parse_duration_s, "100ms", "24h"))]


class SiteConfig(ConfigTable):
    name: Name
    key: Annotated[Path, Read(read_path)]
    listen: Annotated[HostPort, Read(addresses.listen_address(addresses.WAN_PORT))] = HostPort(
        "0.0.0.0", addresses.WAN_PORT
    )
    uplink_bps: Annotated[float | None, Read(read_rate)] = Field(None, alias="uplink")
    units: Annotated[tuple[UnitEntry, ...], Read(_read_units)] = Field((), alias="order_of_battle")
    control: OptionalPath = None
    share_status: Switch = True
    exercise_file: OptionalPath = None
    listen_tcp: Annotated[HostPort | None, Read(addresses.listen_address(addresses.WAN_PORT))] = None
    standby: Switch = False


class Lan(ConfigTable):
    name: Name = ""  # Config names a LAN that has none
    protocol: Annotated[str, Read(dialect_keys.read_protocol)] = "dis"
    channel: Name = "main"
    interface: Annotated[str | None, Read(addresses.interface)] = None
    port: Annotated[int, Read(whole(1, 65535))] = addresses.DIS_PORT
    multicast: Annotated[str | None, Read(addresses.multicast_group)] = None
    ttl: Annotated[int, Read(whole(1, 255))] = 1
    listen: Annotated[HostPort | None, Read(addresses.lan_address)] = None
    send_to: Annotated[tuple[HostPort, ...], Read(addresses.lan_destinations)] = ()
    ending: Annotated[Literal["deactivate", "silent"], Read(one_of("deactivate", "silent"))] = "deactivate"
    timeout_s: Annotated[float, Read(read_timeout)] = Field(12.0, alias="timeout")
    timeouts_s: Annotated[dict[tuple[int, int], float], Read(_read_timeouts)] = Field({}, alias="timeouts")
    forward_reckoning: Switch = False
    derive_motion: Annotated[tuple[Pattern, ...], Read(one_or_more(selectors.simulator, selectors.MAX_ITEMS))] = ()
    smooth_s: Annotated[float, Read(within(units.parse_duration_s, "0s", "4s"))] = Field(0.0, alias="smooth")
    flood_limit: Annotated[int, Read(whole(10, 10_000_000))] = 50_000
    output_limit: Annotated[int | None, Read(whole(10, 10_000_000))] = None
    max_entities: Annotated[int | None, Read(whole(1, 250_000))] = None
    record: OptionalPath = None
    record_file_bytes: Annotated[int, Read(within(units.parse_size_bytes, "1MB", "100GB"))] = Field(
        100_000_000, alias="record_file_size"
    )
    record_files: Annotated[int, Read(whole(2, 10_000))] = 10
    framing: Annotated[dialect_keys.Framing, Read(dialect_keys.read_framing)] = "ethernet"
    gateway_macs: Annotated[tuple[bytes, ...], Read(one_or_more(addresses.mac, 8))] = ()
    origin: Annotated[dialect_keys.Origin | None, Read(dialect_keys.read_origin)] = None
    projection: Annotated[dialect_keys.Projection, Read(dialect_keys.read_projection)] = "utm"
    extent: Annotated[dialect_keys.Extent | None, Read(dialect_keys.read_extent)] = None
    types: OptionalPath = None
    dis_version: Annotated[int | None, Read(whole(4, 7))] = None
    map_exercise: Annotated[dict[int, int], Read(dialect_keys.read_exercises)] = Field({})
    map_site: Annotated[dict[int, int], Read(dialect_keys.read_sites)] = Field({})
    map_type: Annotated[dict[dialect_keys.EntityType, dialect_keys.EntityType], Read(dialect_keys.read_types)] = Field(
        {}
    )

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.protocol]

    @property
    def is_raw(self) -> bool:
        return dialect_keys.is_raw(self.protocol, self.interface, self.framing)

    @model_validator(mode="after")
    def _keys_suit_the_protocol(self) -> Self:
        dialect_keys.refuse_misfits(self.protocol, self.model_fields_set, self.framing, self.origin, self.projection)
        return self

    @model_validator(mode="after")
    def _is_attached_in_one_way(self) -> Self:
        given = self.model_fields_set
        if self.interface is not None:
            for key in sorted(given & {"listen", "send_to"}):
                raise Conflict(f"{key} cannot go with interface. Keep either interface, or listen and send_to.", key)
        elif "multicast" in given:
            raise Conflict("multicast needs an interface. Add one, and leave out listen and send_to.", "multicast")
        elif not given & {"listen", "send_to"}:
            raise Conflict('nothing says where this LAN is. Add interface = "eth1", or listen and send_to.')
        elif self.listen is None:
            raise Conflict("send_to needs listen. Add the address that the simulators send to.", "send_to")
        elif not self.send_to:
            raise Conflict("listen needs send_to. Add the address that the simulators listen on.", "listen")
        elif "port" in given:
            raise Conflict("port goes only with interface. Put the ports in listen and send_to.", "port")
        if "ttl" in given and self.multicast is None:
            raise Conflict("ttl applies only to multicast. Add multicast, or leave ttl out.", "ttl")
        return self


class Peer(LineKeys):
    fidelity: Annotated[Literal["standard", "exact"], Read(one_of("standard", "exact"))] = "standard"
    spoke: Switch = False
    dscp: Annotated[int, Read(values.dscp)] = 0
    tolerance_m: Annotated[float, Read(within(units.parse_distance_m, "1mm", "10m"))] = Field(0.02, alias="tolerance")
    tolerance_deg: Annotated[float, Read(within(units.parse_angle_deg, "0.01deg", "10deg"))] = Field(
        0.1, alias="angle_tolerance"
    )
    queue_age_s: Age = Field(30.0, alias="queue_age")
    queue_bytes: Annotated[int, Read(within(units.parse_size_bytes, "100kB", "4GB"))] = Field(
        16_000_000, alias="queue_size"
    )
    shot_expiry_s: Age = Field(15.0, alias="shot_expiry")
    recode: Switch = True
    voice_deadline_s: Annotated[float, Read(within(units.parse_duration_s, "10ms", "60s"))] = Field(
        0.25, alias="voice_deadline"
    )


class Priority(Selecting):
    rank: Annotated[Literal["high", "normal", "low"], Read(one_of("high", "normal", "low"))]
    pdu_types: ByteValues = Field((), alias="pdu_type")
    bands: Bands = Field((), alias="frequency")

    @model_validator(mode="after")
    def _ranks_one_kind_of_thing(self) -> Self:
        ranks_entities = bool(self.selector)
        if self.pdu_types and ranks_entities:
            raise Conflict(
                "pdu_type cannot go with keys that choose entities. Give it its own [[priority]].", "pdu_type"
            )
        if self.bands and (self.pdu_types or ranks_entities):
            raise Conflict(
                "frequency ranks a net's speech, and nothing else. Give it its own [[priority]].", "frequency"
            )
        if not (self.pdu_types or ranks_entities or self.bands):
            raise Conflict(
                "nothing says what to rank. Add pdu_type or frequency, or a key such as entity_type or force."
            )
        return self


class Metrics(ConfigTable):
    listen: Annotated[HostPort, Read(addresses.listen_address(addresses.METRICS_PORT))] = HostPort(
        "127.0.0.1", addresses.METRICS_PORT
    )


class Config(ConfigTable):
    site: SiteConfig
    lans: tuple[Lan, ...] = Field((), alias="lan", max_length=MAX_LANS)
    peers: tuple[Peer, ...] = Field((), alias="peer", max_length=MAX_PEERS)
    priorities: tuple[Priority, ...] = Field((), alias="priority", max_length=MAX_PRIORITIES)
    interest: Interest = Field(default_factory=lambda: Interest.model_validate({}))
    areas: tuple[Area, ...] = Field((), alias="area", max_length=MAX_AREAS)
    rules: tuple[Rule, ...] = Field((), alias="rule", max_length=MAX_RULES)
    metrics: Metrics = Field(default_factory=Metrics)
    _exercise_digest: str = ""

    @property
    def exercise_digest(self) -> str:
        """Of the exercise file, if there is one."""
        return self._exercise_digest

    @property
    def paths(self) -> list[tuple[Peer, PeerPath]]:
        return [(peer, path) for peer in self.peers for path in peer.paths]

    def note_exercise(self, digest: str) -> None:
        self._exercise_digest = digest

    @field_validator("lans")
    @classmethod
    def _name_the_nameless(cls, lans: tuple[Lan, ...]) -> tuple[Lan, ...]:
        named: list[Lan] = []
        for number, lan in enumerate(lans, 1):
            taken = {other.name for other in (*lans, *named)}
            name = lan.name or (lan.interface if lan.interface and lan.interface not in taken else f"lan{number}")
            named.append(lan.model_copy(update={"name": name}))
        return tuple(named)

    @field_validator("rules")
    @classmethod
    def _number_the_nameless(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return tuple(rule.model_copy(update={"name": rule.name or f"rule {n}"}) for n, rule in enumerate(rules, 1))

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        areas, peers = [area.name for area in self.areas], [peer.name for peer in self.peers]
        refuse_repeats("area", "name", ([name] for name in areas))
        refuse_repeats("rule", "name", ([rule.name] for rule in self.rules))
        refuse_unknown("area", self.interest.areas, areas, "interest")
        for index, rule in enumerate(self.rules):
            refuse_unknown("area", rule.areas, areas, "rule", index)
            refuse_unknown("peer", rule.peers, peers, "rule", index)
        return self

    @model_validator(mode="after")
    def _exact_peers_get_exact_traffic(self) -> Self:
        lans = [(lan.name, lan.protocol, lan.model_fields_set) for lan in self.lans]
        dialect_keys.refuse_inexact(lans, [peer.fidelity for peer in self.peers])
        return self

    @model_validator(mode="after")
    def _a_standby_can_tell_the_other_host(self) -> Self:
        for index, lan in enumerate(self.lans):
            if self.site.standby and lan.is_raw and not lan.gateway_macs:
                remedy = "Add gateway_macs, with the Ethernet address of each of this site's hosts on that LAN."
                raise Conflict(f"a standby would take the other host for a simulator. {remedy}", "lan", index)
        return self

    @model_validator(mode="after")
    def _ports_are_distinct(self) -> Self:
        names, keys = ([peer.name] for peer in self.peers), (peer.fingerprints for peer in self.peers)
        refuse_repeats("lan", "name", ([lan.name] for lan in self.lans))
        refuse_repeats("peer", "name", names, "Remove the older block, or give each its own name.")
        refuse_repeats("peer", "fingerprint", keys, "Each site needs its own key, and one [[peer]] block.")
        return self
