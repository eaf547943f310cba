"""Fires and Detonations, as the shot ledger and the review follow them from site to site."""

from typing import NamedTuple

from gateway.base.reports import Document
from gateway.base.selector import id_text
from gateway.wire import dis, dis_messages, mentions

FIRE_BYTES, DETONATION_BYTES = 96, 104
KINDS = {dis.FIRE_TYPE: "fire", dis.DETONATION_TYPE: "detonation"}
(_RESULT_AT,) = dis_messages.offsets(dis.DETONATION_TYPE, "result")


class ShotFacts(NamedTuple):
    kind: str
    event: str
    shooter: int  # entity keys
    target: int | None
    is_hit: bool  # a Detonation on or near an entity

    def document(self, shooter_marking: str, target_marking: str) -> Document:
        """The fields that `shots --json` and `review --json` have in common."""
        return {
            "event": self.event,
            "kind": self.kind,
            "shooter": id_text(self.shooter),
            "shooter_marking": shooter_marking,
            "target": None if self.target is None else id_text(self.target),
            "target_marking": target_marking,
            "is_hit": self.is_hit,
        }


def is_fire_or_detonation(pdu: bytes) -> bool:
    return len(pdu) >= FIRE_BYTES and pdu[dis.TYPE_AT] in KINDS and dis.is_framed(pdu)


def shots_in(payload: bytes) -> list[bytes]:
    """Those of a datagram, or of a message."""
    return [pdu for pdu in dis.split(payload) if is_fire_or_detonation(pdu)]


def identity(shot: bytes) -> bytes:
    """What stays the same when PDUs are coupled to a shot, or taken from it."""
    return shot[: dis.LENGTH_AT] + shot[dis.HEADER_BYTES : FIRE_BYTES]


def facts_of(shot: bytes) -> ShotFacts:
    target, hits = dis.key_at(shot, mentions.TARGET_AT), dis_messages.Result
    has_result = shot[dis.TYPE_AT] == dis.DETONATION_TYPE and len(shot) >= DETONATION_BYTES
    return ShotFacts(
        KINDS[shot[dis.TYPE_AT]],
        id_text(dis.key_at(shot, mentions.EVENT_AT)),
        dis.key_at(shot),
        target if mentions.is_entity(target) else None,
        has_result and shot[_RESULT_AT] in (hits.ENTITY_IMPACT, hits.ENTITY_PROXIMATE),
    )
