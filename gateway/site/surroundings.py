"""What the console's map shows besides entities: aggregates, shots, areas and interest ranges."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

from gateway.base.clock import SECOND
from gateway.base.recent import Recent
from gateway.base.selector import id_text
from gateway.interest.zones import ZONE, is_of_bystanders
from gateway.management.shot_ledger import Shot
from gateway.site.port_table import PortTable
from gateway.wire import aggregate, dis, mentions, shots
from gateway.world.messages import Message

MAX_AGGREGATES, MAX_ZONES = 4096, 256
AGGREGATE_TIMEOUT_NS, SHOT_SHOWN_NS = 15 * SECOND, 20 * SECOND


class Surroundings:
    def __init__(self, ports: PortTable) -> None:
        self._ports = ports
        self._aggregates: Recent[tuple[int, int], Message] = Recent(MAX_AGGREGATES)

    def hear(self, message: Message) -> None:
        """Keep a message if it is an Aggregate State."""
        if len(message.data) > aggregate.COUNTS_AT and message.data[dis.TYPE_AT] == dis.AGGREGATE_TYPE:
            self._aggregates[message.channel, dis.key_at(message.data)] = message

    def document(
        self, now_ns: int, peer: str | None, latest_shots: Iterable[Shot], heartbeats: Iterable[Message]
    ) -> dict[str, Any]:
        """Places are geocentric. With a peer, the areas and ranges are those that it has stated."""
        ports = self._ports
        if peer in ports.peers:
            stated = ports.peers[peer].interest.outbound.relevance.heard.statement
            areas = [("", area.points, area.radius_m) for area in stated.subscription.areas]
        else:
            stated = ports.routing.own_statement
            areas = [
                (each.name, (each.centre,) if each.centre else each.polygon, each.radius_m or 0)
                for each in ports.config.areas
            ]
        return {
            "ports": ports.names,
            "areas": [{"name": name, "points": points, "radius_m": radius_m} for name, points, radius_m in areas],
            "zones": [ZONE.unpack(zone)[:5] for zone in islice(stated.zones, MAX_ZONES) if not is_of_bystanders(zone)],
            "aggregates": self._outlines(now_ns, set(map(id, heartbeats))),
            "bursts": [_burst(now_ns, each) for each in latest_shots if now_ns - each.heard_ns < SHOT_SHOWN_NS],
        }

    def _outlines(self, now_ns: int, repeated: set[int]) -> list[dict[str, Any]]:
        outlines = []
        for name, message in list(self._aggregates.items()):
            outline = aggregate.outline_of(message.data)
            is_current = now_ns - message.time_ns < AGGREGATE_TIMEOUT_NS or id(message) in repeated
            if (
                is_current
                and outline
                and outline.members
                and all(map(math.isfinite, (*outline.centre, outline.diameter_m)))
            ):
                outlines.append({"id": id_text(name[1]), **outline._asdict()})
            else:
                del self._aggregates[name]
        return outlines


def _burst(now_ns: int, shot: Shot) -> dict[str, Any]:
    facts, place = shots.facts_of(shot.pdu), mentions.location_of(shot.pdu)
    return {
        "kind": facts.kind,
        "ago_s": (now_ns - shot.heard_ns) / SECOND,
        "place": place if place and all(map(math.isfinite, place)) else None,
        "event": facts.event,
        "is_lost": shot.is_lost,
    }
