"""Cuts the config into the small records that each port takes."""

from gateway.config.model import Config, Peer
from gateway.link.contract import LinkSettings
from gateway.replica.settings import HIGH, LOW, NORMAL, EntityRank, PeerSettings
from gateway.world.messages import channel_id

_RANKS = {"high": HIGH, "normal": NORMAL, "low": LOW}


def link_settings(peer: Peer) -> LinkSettings:
    return LinkSettings(peer.name, peer.fingerprint, peer.rate_bps, peer.address, peer.mtu, peer.overhead, peer.adapt)


def peer_settings(peer: Peer, config: Config) -> PeerSettings:
    rules = config.priorities
    return PeerSettings(
        name=peer.name,
        exact=peer.fidelity == "exact",
        tolerance_m=peer.tolerance_m,
        tolerance_deg=peer.tolerance_deg,
        queue_age_s=peer.queue_age_s,
        queue_bytes=peer.queue_bytes,
        shot_expiry_s=peer.shot_expiry_s,
        voice_deadline_s=peer.voice_deadline_s,
        pdu_ranks={pdu_type: _RANKS[rule.rank] for rule in reversed(rules) for pdu_type in rule.pdu_types},
        entity_ranks=tuple(
            EntityRank(_RANKS[rule.rank], rule.force, rule.entity_type or (None,) * 7)
            for rule in rules
            if not rule.pdu_types
        ),
        sources=len(config.lans),
        channels=frozenset(channel_id(lan.channel) for lan in config.lans),
    )
