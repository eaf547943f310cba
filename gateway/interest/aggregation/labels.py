"""The ids and markings under which a peer's groups appear on this site's LANs."""

import zlib
from itertools import chain

from gateway.base.clock import SECOND
from gateway.interest.aggregation.summary import GroupIdentity
from gateway.wire import aggregate, dis
from gateway.world.table import LIVE
from gateway.world.world import World

FIRST_SITE, SITES = 65_500, 34  # the highest that have no special meaning
PORTS = 4096  # application numbers go in blocks of this many, with one for each port
BLOCKS = SITES * 15
SCAN_NS = 10 * SECOND

_FORCES = {0: "Other", 1: "Friendly", 2: "Opposing", 3: "Neutral"}
_DOMAINS = {0: "other", 1: "land", 2: "air", 3: "surface", 4: "subsurface", 5: "space"}
_KINDS = {2: "munitions", 4: "environment", 5: "features", 6: "supplies", 7: "radios", 8: "expendables", 9: "sensors"}


def marking_of(identity: GroupIdentity) -> bytes:
    force = _FORCES.get(identity.force, f"Force {identity.force}")
    what = _DOMAINS.get(identity.domain, f"domain {identity.domain}")
    if identity.kind:
        what = _KINDS.get(identity.kind, f"kind {identity.kind}")
    suffix = b" wrecks" if identity.wrecked else b""
    return (identity.name or f"{force} {what}".encode())[: aggregate.MARKING_BYTES - len(suffix)] + suffix


class GroupAddress:
    """A simulation address for one peer's groups, which gives way to anyone else who is heard to use it."""

    def __init__(self, world: World, origin: int, site_name: str) -> None:
        self._world, self._origin = world, origin
        self._seed = zlib.crc32(site_name.encode())
        self._scan_ns = 0

    @property
    def value(self) -> int:
        block, site = divmod(self._seed % BLOCKS, SITES)
        return FIRST_SITE + site << 16 | block * PORTS + self._origin % PORTS + 1

    def rivals(self, now_ns: int) -> set[int]:
        """The numbers that others use at this address: in this pass's aggregates and, now and then, as entities."""
        prefix, numbers = self.value.to_bytes(4), set()
        # A regular heartbeat is in no pass's messages, so those are looked through once for each address.
        heartbeats = () if self._scan_ns else self._world.heartbeats.values()
        for message in chain(self._world.messages, heartbeats):
            subject = message.subject
            if subject[2:6] == prefix and subject[1] == dis.AGGREGATE_TYPE and message.origin != self._origin:
                numbers.add(int.from_bytes(subject[6:8]))
        if now_ns >= self._scan_ns:
            self._scan_ns = now_ns + SCAN_NS
            rows = self._world.entities.rows[: self._world.used]
            taken = rows[(rows["key"] >> 16 & 0xFFFF_FFFF == self.value) & (rows["origin"] != self._origin)]
            numbers.update((taken["key"][taken["life"] == LIVE] & 0xFFFF).tolist())
        return numbers

    def give_way(self, now_ns: int) -> None:
        """Move to another address. The time chooses it, so that two gateways that give way to each other part."""
        self._seed += 1 + zlib.crc32(now_ns.to_bytes(8)) % (BLOCKS - 1)
        self._scan_ns = 0
