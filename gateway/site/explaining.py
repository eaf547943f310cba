"""Answers "why can't they see my tank?"."""

import math
import re
from collections.abc import Mapping

import numpy as np

from gateway.base.clock import SECOND
from gateway.base.selector import id_text
from gateway.base.snapshot import Explanation, PeerView
from gateway.interest import detail
from gateway.site.peer import Peer
from gateway.wire.mentions import MARKING, marking_of
from gateway.world.geodesy import to_geodetic
from gateway.world.table import FREE, LIVE
from gateway.world.world import World

MAX_ANSWERS = 20
_REASONS = {
    detail.DROPPED: "outside its interest, and it asks for nothing beyond that",
    detail.AGGREGATED: "outside its interest, so counted in an aggregate",
    detail.FAR: "at far detail",
    detail.NEAR: "in full detail",
}


def explain(world: World, ports: Mapping[int, str], peers: list[Peer], query: str, now_ns: int) -> list[Explanation]:
    answers = []
    for index in _find(world, query)[:MAX_ANSWERS]:
        row = world.entities.rows[index]
        key, origin = int(row["key"]), int(row["origin"])
        latitude, longitude, height_m = to_geodetic(world.location(index))
        answers.append(
            Explanation(
                entity=id_text(key),
                exercise=key >> 48,
                marking=marking_of(world.descriptor(index)),
                heard_on=ports.get(origin, "a port that has been removed")
                + (", but denied by an inbound rule" if row["barred"] else ""),
                heard_ago_s=max(0.0, (now_ns - int(row["heard_ns"])) / SECOND),
                has_ended=bool(row["life"] != LIVE),
                position=(math.degrees(latitude), math.degrees(longitude), height_m),
                peers=tuple(_view(world, peer, index, now_ns) for peer in peers if origin not in peer.arrivals.origins),
            )
        )
    return answers


def _find(world: World, query: str) -> list[int]:
    """By id, or else by marking, whatever its case. Live entities come first."""
    rows = world.entities.rows[: world.used]
    known = np.flatnonzero((rows["life"] != FREE) & (rows["size"] > 0))
    found = known[:0]
    if match := re.fullmatch(r"\s*(\d{1,5})[:.](\d{1,5})[:.](\d{1,5})\s*", query, re.ASCII):
        site, application, entity = (min(0x10000, int(each)) for each in match.groups())
        keys = rows["key"][known]
        found = known[(keys >> 32 & 0xFFFF == site) & (keys >> 16 & 0xFFFF == application) & (keys & 0xFFFF == entity)]
    marking = query.strip()
    if not len(found) and marking and all(0 < ord(each) < 256 for each in marking):
        fields = world.entities.arena[rows["start"][known, None] + np.arange(MARKING.start, MARKING.stop)]
        fields[np.cumsum(fields == 0, axis=1) > 0] = 0
        markings = np.char.strip(np.char.lower(fields.view(f"S{fields.shape[1]}")[:, 0]))
        found = known[markings == marking.encode("latin-1").lower()]
    return sorted(found.tolist(), key=lambda index: rows[index]["life"] != LIVE)


def _view(world: World, peer: Peer, index: int, now_ns: int) -> PeerView:
    row, relevance = world.entities.rows[index], peer.view.relevance
    level, sent_ns = relevance.detail_of(index), peer.port.sent_ns(index)
    is_sent = False
    if row["life"] != LIVE:
        reason = "it has ended"
    elif peer.refusal:
        reason = f"the link is refused: {peer.refusal}"
    elif not peer.port.link.up:
        reason = "the link is down"
    elif row["barred"]:
        reason = "denied by an inbound rule of this site"
    elif not peer.wants_channel(int(row["channel"])):
        reason = "it has no LAN on this entity's channel"
    elif not len(peer.rules.permitted(np.array([index]), now_ns)):
        reason = peer.rules.reason(index, world.location(index))
    elif level == detail.ABSENT:
        is_sent = bool(peer.is_exact and peer.exact_sources[row["origin"]])
        reason = (
            "in exact fidelity, every datagram"
            if is_sent
            else "this site does not relay between the two, since neither is its spoke"
        )
    elif level == detail.DROPPED and relevance.wish.is_waiting:
        reason = "it has not yet said where its viewers are"
    else:
        is_sent, reason = sent_ns is not None, _REASONS.get(level, "denied by a rule")
        if relevance.is_pinned(now_ns, index) and level == detail.NEAR:
            reason += ", since it engages one of that site's entities"
        if level >= detail.FAR and not is_sent:
            reason += ", but it waits for room on the line"
    return PeerView(peer.name, is_sent, reason, None if sent_ns is None else max(0.0, (now_ns - sent_ns) / SECOND))
