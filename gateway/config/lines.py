"""The keys that say how a site is reached. A [[peer]] block shares them with an entry of the exercise file."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator
from pydantic import PlainValidator as Read

from gateway.config import addresses, units
from gateway.config.addresses import HostPort, parse_fingerprint
from gateway.config.errors import Conflict, shown
from gateway.config.table import ConfigTable, Name, Switch
from gateway.config.values import one_of, one_or_more, whole, within

OWN_NAME = "Give each its own name."


def refuse_repeats(table: str, key: str, blocks: Iterable[Iterable[str]], remedy: str = OWN_NAME) -> None:
    """Each block is the values that it gives for `key`."""
    seen: set[str] = set()
    for index, block in enumerate(blocks):
        for value in block:
            if value in seen:
                raise Conflict(f"{key} = {shown(value)} is in an earlier [[{table}]] too. {remedy}", table, index, key)
            seen.add(value)


MAX_PATHS = 4
LEAST_PACKET_BYTES = 400  # what `mtu` must leave after `overhead`, for headers, a handshake fragment or a hello
PACKET_KEYS = "mtu", "overhead", "adapt"

read_rate = within(units.parse_rate_bps, "4.8kbit", "100Gbit")
Rate = Annotated[float, Read(read_rate)]
PeerAddress = Annotated[HostPort | None, Read(addresses.peer_address)]
Mtu = Annotated[int, Read(whole(LEAST_PACKET_BYTES, 9000))]
Overhead = Annotated[int, Read(whole(0, 1000))]


class PeerPath(ConfigTable):
    name: Name
    address: PeerAddress = None
    rate_bps: Rate = Field(alias="rate")
    use: Annotated[Literal["always", "backup"], Read(one_of("always", "backup"))] = "always"
    transport: Annotated[Literal["udp", "tcp"], Read(one_of("udp", "tcp"))] = "udp"
    interface: Annotated[str | None, Read(addresses.interface)] = None
    source: Annotated[str | None, Read(addresses.source_address)] = None
    mtu: Mtu = 1228
    overhead: Overhead = 0
    adapt: Switch = True
    uplink_bps: Annotated[float | None, Read(read_rate)] = Field(None, alias="uplink")

    @property
    def is_bound(self) -> bool:
        return bool(self.interface or self.source)

    @property
    def route(self) -> object:
        """Two paths that are alike in this would use one line."""
        return self.address, self.transport, self.interface, self.source


class LineKeys(ConfigTable):
    name: Name
    address: PeerAddress = None
    fingerprints: Annotated[tuple[str, ...], Read(one_or_more(parse_fingerprint, 4))] = Field(alias="fingerprint")
    rate_bps: Rate = Field(alias="rate")  # with paths, the sum of those that are always used
    mtu: Mtu = 1228
    overhead: Overhead = 0
    adapt: Switch = True
    named_paths: tuple[PeerPath, ...] = Field((), alias="path", max_length=MAX_PATHS)

    @property
    def fingerprint(self) -> str:
        return self.fingerprints[0]

    @property
    def paths(self) -> tuple[PeerPath, ...]:
        """Without any of its own, `address` and `rate` are one path, which has no name."""
        own = {key: getattr(self, key) for key in PACKET_KEYS if key in self.model_fields_set}
        plain = PeerPath.model_construct(name="", address=self.address, rate_bps=self.rate_bps)
        return tuple(
            path.model_copy(update={key: value for key, value in own.items() if key not in path.model_fields_set})
            for path in self.named_paths or [plain]
        )

    @model_validator(mode="before")
    @classmethod
    def _paths_stand_for_address_and_rate(cls, keys: Any) -> Any:
        if not (isinstance(keys, dict) and keys.get("path")):
            return keys
        for key in {"address", "rate"} & {key for key, value in keys.items() if value is not None}:
            raise Conflict(f"{key} cannot go with paths. Move it into each path's block.", key)
        return keys | {"rate": "4.8kbit"}  # until the paths have been read

    @model_validator(mode="after")
    def _paths_are_sound(self) -> Self:
        refuse_repeats("path", "name", ([path.name] for path in self.named_paths))
        for index, path in enumerate(self.paths):
            where = ("path", index) if self.named_paths else ()
            if path.mtu - path.overhead < LEAST_PACKET_BYTES:
                fault = f"overhead = {path.overhead} leaves less than {LEAST_PACKET_BYTES} bytes of mtu = {path.mtu}."
                raise Conflict(f"{fault} Raise mtu or lower overhead.", *where, "overhead")
            if path.address and path.route in [each.route for each in self.paths[:index]]:
                remedy = "Give each its own address, or the interface or source by which it leaves."
                raise Conflict(f'path "{path.name}" would use the same line as an earlier one. {remedy}', *where)
        if self.named_paths:
            if not (rates_bps := [path.rate_bps for path in self.named_paths if path.use == "always"]):
                raise Conflict('every path is a backup. Give one of them use = "always".', "path", 0, "use")
            object.__setattr__(self, "rate_bps", sum(rates_bps))
        return self
