"""Cuts the config into the small records that each port takes."""

from zlib import crc32

from gateway.config.lines import PeerPath
from gateway.config.model import Config, Lan, Peer
from gateway.interest.aggregation.order_of_battle import Unit
from gateway.interest.settings import LIFE_FORM, AreaShape, InterestSettings, RuleSettings, Subscription, ViewerRanges
from gateway.lan.settings import LanSettings
from gateway.link.contract import PathSettings
from gateway.replica.settings import HIGH, LOW, NORMAL, EntityRank, PeerSettings
from gateway.site.hello import Greeting
from gateway.world.messages import channel_id

_RANKS = {"high": HIGH, "normal": NORMAL, "low": LOW}


def lan_settings(lan: Lan) -> LanSettings:
    return LanSettings(
        name=lan.name,
        channel=channel_id(lan.channel),
        deactivates=lan.ending == "deactivate",
        timeout_s=lan.timeout_s,
        timeouts_s=lan.timeouts_s,
        forward_reckoning=lan.forward_reckoning,
        flood_limit=lan.flood_limit,
        output_limit=lan.output_limit,
        trackers=lan.derive_motion,
        smooth_s=lan.smooth_s,
    )


def way_of(peer: Peer, path: PeerPath) -> str:
    """The name of a path's own socket or connection, as an `Address` has it. Empty for the site's UDP socket."""
    if path.transport == "udp" and not path.is_bound:
        return ""
    return f"{path.transport}/{peer.name}/{path.name}/{crc32(repr((path.interface, path.source)).encode())}"


def path_settings(peer: Peer) -> list[PathSettings]:
    return [
        PathSettings(
            name=peer.name,
            fingerprint=peer.fingerprint,
            other_fingerprints=peer.fingerprints[1:],
            path=path.name,
            is_backup=path.use == "backup",
            way=way_of(peer, path),
            **{key: getattr(path, key) for key in ("rate_bps", "address", "mtu", "overhead", "adapt", "uplink_bps")},
        )
        for path in peer.paths
    ]


def peer_settings(peer: Peer, config: Config) -> PeerSettings:
    rules = config.priorities
    return PeerSettings(
        name=peer.name,
        tolerance_m=peer.tolerance_m,
        tolerance_deg=peer.tolerance_deg,
        queue_age_s=peer.queue_age_s,
        queue_bytes=peer.queue_bytes,
        shot_expiry_s=peer.shot_expiry_s,
        voice_deadline_s=peer.voice_deadline_s,
        pdu_ranks={pdu_type: _RANKS[rule.rank] for rule in reversed(rules) for pdu_type in rule.pdu_types},
        entity_ranks=tuple(EntityRank(_RANKS[rule.rank], rule.selector) for rule in rules if rule.selector),
        net_ranks=tuple((_RANKS[rule.rank], *band) for rule in rules for band in rule.bands),
        recodes=peer.recode,
        paces_speech=bool(config.lans),
    )


def longest_timeout_s(config: Config) -> float:
    """The longest timeout of any LAN. By then, a new gateway has heard every live entity."""
    return max((each for lan in config.lans for each in (lan.timeout_s, *lan.timeouts_s.values())), default=0)


def greeting(peer: Peer, config: Config) -> Greeting:
    is_hub = any(each.spoke for each in config.peers)
    is_choosy = config.interest.is_choosy and bool(config.lans)
    return Greeting(
        _channels(config), is_hub, is_choosy, peer.spoke, len(config.peers) > 1, peer.fidelity == "exact", False, False
    )


def interest_settings(config: Config) -> InterestSettings:
    interest, ranges = config.interest, {}
    if interest.near_m and interest.far_m:
        for domain in range(LIFE_FORM + 1):
            near_m, far_m, emitters_m = interest.domains.get(domain, (interest.near_m, interest.far_m, None))
            ranges[domain] = ViewerRanges(near_m, far_m, emitters_m or interest.emitters_m or 0)
    subscription = Subscription(
        channels=_channels(config),
        is_choosy=interest.is_choosy,
        aggregates=interest.is_choosy and interest.beyond != "drop",
        stand_ins=interest.beyond == "stand_ins",
        areas=_areas(config, interest.areas),
        listed=interest.selector,
        bands=interest.bands or None,
        intercom=interest.intercom,
        pdu_types=_used_pdu_types(config),
        hears_to_horizon=any(not each.emitters_m for each in ranges.values()),
    )
    return InterestSettings(subscription, ranges, interest.viewers)


def rules(config: Config, peer: str, direction: str) -> tuple[RuleSettings, ...]:
    lists = "exercises", "pdu_types", "families", "bands", "selector"
    return tuple(
        RuleSettings(
            rule.name,
            rule.action == "deny",
            areas=_areas(config, rule.areas),
            **{name: getattr(rule, name) for name in lists},
        )
        for rule in config.rules
        if rule.applies(peer, direction)
    )


def units(config: Config) -> list[Unit]:
    return [Unit(unit.name, unit.parent, unit.selector) for unit in config.site.units]


def _used_pdu_types(config: Config) -> tuple[int, ...] | None:
    """None if the site may have a use for any."""
    limits = [lan.dialect.used_pdu_types for lan in config.lans]
    if not (limits and all(limits)):
        return None
    return tuple(dict.fromkeys(each for limit in limits if limit for each in limit()))


def _channels(config: Config) -> tuple[int, ...]:
    return tuple(sorted({channel_id(lan.channel) for lan in config.lans}))


def _areas(config: Config, names: tuple[str, ...]) -> tuple[AreaShape, ...]:
    named = [area for area in config.areas if area.name in names]
    return tuple(
        AreaShape((area.centre,), area.radius_m or 0) if area.centre else AreaShape(area.polygon) for area in named
    )
