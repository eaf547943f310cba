"""What a gateway would do with a config, in plain words."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gateway.base.journal import printable
from gateway.base.selector import Selector, pattern_text
from gateway.cli import this_host
from gateway.cli.text_table import sections, table
from gateway.config.addresses import numeric
from gateway.config.clashes import WILDCARDS
from gateway.config.exercise import ExerciseFile
from gateway.config.filters import DOMAINS, FAMILIES, Area, Interest, Rule
from gateway.config.lines import PeerPath
from gateway.config.model import Config, Lan, Peer, Priority
from gateway.config.units import format_distance, format_duration, format_frequency, format_rate, format_size
from gateway.host.interfaces import Interface
from gateway.host.keys import exposure

_FAMILY_NAMES = {number: name for name, number in FAMILIES.items()}
_WAYS = {"out": "to", "in": "from", "both": "to and from"}

_BEYOND = {
    "aggregate": "aggregates of all other entities",
    "stand_ins": "stand-ins for all other entities",
    "drop": "no other entity",
}


def interest(config: Config) -> Iterator[str]:
    wants = config.interest
    yield from _ranges(wants)
    for area in config.areas:
        if area.name in wants.areas:
            yield f'Asks for full detail in area "{area.name}", {_shape(area)}.'
    if lists := _terms(_lists(wants.selector, "type")):
        yield f"Asks for full detail, from any range, of entities with {', or '.join(lists)}."
    if wants.is_choosy:
        rest = _BEYOND[wants.beyond]
        yield f"Gets {rest}, but whatever engages one of its own comes in full."
    if wants.bands:
        yield f"Asks only for radios on {_either(map(_band, wants.bands))}."
    if not wants.intercom:
        yield "Leaves other sites' intercoms at home."
    for lan in config.lans:
        if lan.max_entities:
            yield f'Shows LAN "{lan.name}" at most {lan.max_entities:,} entities, the most relevant.'


def rules(config: Config) -> Iterator[str]:
    for rule in config.rules:
        peers = _either(f'"{name}"' for name in rule.peers) or "every peer"
        verb = "denies" if rule.action == "deny" else "allows"
        yield f'"{rule.name}" {verb} {_what(rule)}, {_WAYS[rule.direction]} {peers}.'
    for peer in config.peers:
        for direction in "out", "in":
            if any(rule.action == "allow" and rule.applies(peer.name, direction) for rule in config.rules):
                yield f'Nothing crosses {_WAYS[direction]} "{peer.name}" unless a rule allows it.'
    if any(rule.action == "deny" for rule in config.rules):
        yield "A deny outranks every allow, and also drops what it cannot evaluate."
    if config.rules:
        yield "Rules are not a cross-domain guard."


def priority(block: Priority) -> str:
    if block.pdu_types:
        return f"PDUs of type {', '.join(map(str, block.pdu_types))} rank {block.rank}."
    if block.bands:
        return f"Speech on {_either(map(_band, block.bands))} ranks {block.rank}."
    lists = _lists(block.selector, "type")
    words = _terms({"of type": lists.pop("type"), "in force": lists.pop("force")})
    words += [f"with {each}" for each in _terms(lists)]
    return f"Entities {' '.join(words)} rank {block.rank}."


def warnings(config: Config) -> Iterator[str]:
    wants = config.interest
    if wants != Interest.model_validate({}) and not config.lans:
        yield "[interest] has no effect, because this site has no LAN. A hub asks for what its peers want."
    used = {*wants.areas, *(name for rule in config.rules for name in rule.areas)}
    for area in config.areas:
        if area.name not in used:
            yield f'Area "{area.name}" has no effect. Name it in [interest] or in a rule, as area = "{area.name}".'
    selectors = [wants.viewers, wants.selector, *(block.selector for block in (*config.rules, *config.priorities))]
    for marking in (each for selector in selectors for each in selector.markings):
        if max(marking, default="") > "\xff":
            yield f'The marking "{marking}" matches nothing, since DIS cannot spell it. Write it in ASCII.'
    for rule in config.rules:
        if rule.bands and (
            (rule.pdu_types and not {25, 26, 27} & {*rule.pdu_types})
            or (rule.families and FAMILIES["radio"] not in rule.families)
        ):
            yield f'Rule "{rule.name}" matches nothing: only radio PDUs have a frequency. Split it into two rules.'


def _ranges(wants: Interest) -> Iterator[str]:
    if not (wants.near_m and wants.far_m):
        return
    lists = _lists(wants.viewers, "type")
    named = _either([*lists.pop("id"), *lists.pop("marking"), *_terms(lists)])
    yield f"Its viewers are its own entities that match {named}." if named else "All its own entities are viewers."
    yield f"Asks for {_reach(wants.near_m, wants.far_m, wants.emitters_m)}."
    for domain, (near_m, far_m, emitters_m) in wants.domains.items():
        yield f"For {DOMAINS[domain]} viewers: {_reach(near_m, far_m, emitters_m or wants.emitters_m)}."


def _reach(near_m: float, far_m: float, emitters_m: float | None) -> str:
    near, far = map(format_distance, (near_m, far_m))
    emitters = format_distance(max(far_m, emitters_m)) if emitters_m else "the radio horizon"
    return f"full detail within {near} of a viewer, less out to {far}, and emitters out to {emitters}"


def _what(rule: Rule) -> str:
    terms = _terms(
        {
            "exercise": rule.exercises,
            "PDU type": rule.pdu_types,
            "family": (_FAMILY_NAMES.get(each, each) for each in rule.families),
            **_lists(rule.selector, "entity type"),
            "area": (f'"{each}"' for each in rule.areas),
            "frequency": map(_band, rule.bands),
        }
    )
    return f"what has {' and '.join(terms)}" if terms else "everything"


def _terms(lists: dict[str, Iterable[object]]) -> list[str]:
    return [f"{name} {listed}" for name, each in lists.items() if (listed := _either(each))]


def _either(values: Iterable[object]) -> str:
    return " or ".join(map(str, values))


def _shape(area: Area) -> str:
    if area.centre and area.radius_m:
        return f"within {format_distance(area.radius_m)} of latitude {area.centre[0]}, longitude {area.centre[1]}"
    return f"a polygon of {len(area.polygon)} corners"


def _lists(selector: Selector, type_name: str) -> dict[str, Iterable[object]]:
    return {
        "simulator": map(pattern_text, selector.simulators),
        type_name: (pattern_text(each, ".") for each in selector.entity_types),
        "force": selector.forces,
        "id": map(pattern_text, selector.entities),
        "marking": (f'"{each}"' for each in selector.markings),
    }


def _band(band: tuple[int, int]) -> str:
    return "-".join(map(format_frequency, dict.fromkeys(band)))


WIDTH = 100


def report(path: Path, config: Config, interfaces: Mapping[str, Interface], closing: str) -> str:
    parts = [
        _section(f'Site "{config.site.name}"', _site(config)),
        *(_section(f'LAN "{lan.name}"', _lan(lan, interfaces)) for lan in config.lans),
        *(_section(f'Peer "{peer.name}"', _peer(peer)) for peer in config.peers),
        _section("Interest", interest(config)),
        _section("Rules", rules(config)),
        _section("Priorities", map(priority, config.priorities)),
        _section("Warnings", _warnings(config, interfaces)),
    ]
    return "\n\n".join([printable(f"{path} is valid."), *filter(None, parts), closing])


def _section(title: str, sentences: Iterator[str]) -> str:
    wrapper = textwrap.TextWrapper(WIDTH, "  ", "    ", break_long_words=False, break_on_hyphens=False)
    lines = [wrapper.fill(printable(sentence)) for sentence in sentences]
    return "\n".join([title, *lines]) if lines else ""


def of_exercise(file: ExerciseFile, excused: set[frozenset[str]]) -> str:
    """Raises ConfigError for a shape that cannot work."""
    exercise = file.exercise()
    file.refuse_unreachable(exercise, excused)
    spokes = Counter(each.hub for each in exercise.sites)
    rows = [
        [
            each.name,
            f"spoke of {each.hub}" if each.hub else "hub" if spokes[each.name] else "meshed",
            ", ".join(str(path.address or "dials out") for path in each.paths),
            ", ".join(f"{path.name} {format_rate(path.rate_bps)}/s".strip() for path in each.paths),
        ]
        for each in exercise.sites
    ]
    heading = f"In {file.path}, every site can reach every other. Its digest is {exercise.digest}."
    return sections([heading], table(("Site", "Place", "Address", "Line"), rows))


def _site(config: Config) -> Iterator[str]:
    yield f"Listens for peers on UDP {config.site.listen}, and lets in only those named here."
    if config.site.listen_tcp is not None:
        yield f"Also accepts their paths on TCP {config.site.listen_tcp}."
    if config.site.uplink_bps is not None:
        yield f"Sends at most {format_rate(config.site.uplink_bps)}/s to all peers together."
    if config.site.control is not None:
        yield f"Answers status, explain and reload at {config.site.control}"
    yield f"Serves metrics at http://{config.metrics.listen}/metrics"


def _lan(lan: Lan, interfaces: Mapping[str, Interface]) -> Iterator[str]:
    speech = lan.dialect.title
    if lan.is_raw:
        kind = "802.3 SNAP" if lan.framing == "snap" else "Ethernet II"
        yield f"Hears raw SIMNET on {lan.interface}, and sends it in {kind} frames. That needs CAP_NET_RAW."
    elif lan.interface is None:
        yield f"Hears {speech} on {lan.listen}, and sends to {', '.join(map(str, lan.send_to))}."
    elif lan.multicast:
        group = f"{lan.multicast}:{lan.port}"
        yield f"Hears and sends {speech} in group {group} on {lan.interface}, with a TTL of {lan.ttl}."
    else:
        broadcast = interfaces[lan.interface].broadcast
        yield f"Hears {speech} on {lan.interface}, port {lan.port}, and broadcasts to {broadcast}:{lan.port}."
    yield from _dialect(lan)
    yield f'Trades traffic with the other LANs on channel "{lan.channel}", here and at peers.'
    yield f"Takes an entity as ended after {format_duration(lan.timeout_s)} of silence."
    for (site, application), timeout_s in lan.timeouts_s.items():
        yield f"Waits {format_duration(timeout_s)} instead for those of simulator {site}:{application}."
    if lan.ending == "silent":
        yield "Only stops the heartbeats of a far entity that ends, and sends no deactivation."
    if lan.forward_reckoning:
        yield "Advances far entities over the path delay."
    yield f"Takes at most {lan.flood_limit:,} PDUs a second from any one simulator."
    if lan.output_limit is not None:
        yield f"Puts at most {lan.output_limit:,} datagrams a second on the LAN."
    if lan.record is not None:
        yield f"Records to {lan.record}, and keeps {lan.record_files} files of {format_size(lan.record_file_bytes)}."


def _dialect(lan: Lan) -> Iterator[str]:
    if lan.origin is not None:
        grid = "along the UTM grid" if lan.projection == "utm" else "as a tangent plane"
        yield "Places the terrain {}, with its 0,0,0 at latitude {}, longitude {} and {:g} m.".format(grid, *lan.origin)
    if lan.extent is not None:
        yield "Shows only what is from {:g},{:g} to {:g},{:g} on it.".format(*lan.extent)
    if lan.types is not None:
        yield f"Looks for types in {lan.types} before the shipped table."
    if lan.dis_version is not None:
        yield f"Puts all DIS on the LAN in version {lan.dis_version}."
    for what, mapping in ("exercise", lan.map_exercise), ("site", lan.map_site):
        for here, elsewhere in mapping.items():
            yield f"Its {what} {here} is {what} {elsewhere} everywhere else."
    for types in lan.map_type.items():
        yield "Its type {} is {} everywhere else.".format(*(".".join(map(str, each)) for each in types))


def _path(path: PeerPath, dscp: int) -> Iterator[str]:
    how = " over TCP" * (path.transport == "tcp") + f" from {path.interface or path.source}" * path.is_bound
    yield f"Dials {path.address}{how}, and answers if dialled." if path.address else f"Waits for it to dial in{how}."
    if path.use == "backup":
        yield "Carries only probes, until no other path can be relied on."
    pace = "and less if the line turns out slower" if path.adapt else "and trusts the line to carry that"
    yield f"Sends at most {format_rate(path.rate_bps)}/s with all headers, {pace}."
    overhead = f", of which an encryptor adds {path.overhead}" if path.overhead else ""
    yield f"Keeps packets within {path.mtu} bytes{overhead}" + (f", marked DSCP {dscp}." if dscp else ".")


def _peer(peer: Peer) -> Iterator[str]:
    yield f"Accepts only the key {' or '.join(peer.fingerprints)}"
    if peer.spoke:
        yield "Is its hub, and relays between it and all other peers."
    for path in peer.paths:
        yield from (f'Path "{path.name}": {each}' if path.name else each for each in _path(path, peer.dscp))
    queue = f"{format_duration(peer.queue_age_s)} or {format_size(peer.queue_bytes)}"
    if peer.fidelity == "exact":
        yield f"Carries every datagram byte for byte and in order, and drops the oldest past a queue of {queue}."
        return
    tolerance = f"{format_distance(peer.tolerance_m)} and {peer.tolerance_deg:.3g} degrees"
    yield f"Replicates entities to within {tolerance} when there is room, and as well as fits when there is not."
    yield (
        f"Carries events unchanged. Gives up on a shot after {format_duration(peer.shot_expiry_s)}, on voice after "
        f"{format_duration(peer.voice_deadline_s)}, and on bulk data past a queue of {queue}."
    )
    if not peer.recode:
        yield "Never recodes speech, and refuses the transmissions that do not fit."


def _warnings(config: Config, interfaces: Mapping[str, Interface]) -> Iterator[str]:
    if len(config.lans) + len(config.peers) < 2:
        wanted = "Add a [[lan]], or a second [[peer]]." if config.peers else "Paste in another site's [[peer]] block."
        wanted = "Add the other sites to the exercise file." if config.site.exercise_file else wanted
        wanted = wanted if config.lans or config.peers else "Add a [[lan]] and a [[peer]]."
        yield f"Nothing would be carried yet: a gateway joins at least two LANs or peers. {wanted}"
    elif not config.peers:
        channels = Counter(lan.channel for lan in config.lans)
        for lan in config.lans:
            if channels[lan.channel] == 1:
                yield f'LAN "{lan.name}" is alone on channel "{lan.channel}", so nothing would reach it or leave it.'
    for name in dict.fromkeys(lan.interface for lan in config.lans if lan.interface):
        needs_address = any(lan.interface == name and not lan.is_raw for lan in config.lans)
        if not interfaces[name].up or (needs_address and not interfaces[name].address):
            yield f"{name} {'has no IPv4 address' if interfaces[name].up else 'is down'} just now."
    if not config.lans and len(config.peers) > 1 and not any(peer.spoke for peer in config.peers):
        yield "Nothing would be carried: a site with no LAN relays only for peers that have spoke = true."
    yield from this_host.wan_warnings(config, interfaces)
    own = {(each.address, config.site.listen.port) for each in interfaces.values()}
    for peer, path in config.paths:
        if path.address in own and config.site.listen.host in WILDCARDS:
            yield f'Peer "{peer.name}" is at {path.address}, which is this gateway. Write the other site\'s address.'
        if path.interface and path.interface not in interfaces:
            yield f'Path "{path.name}" to "{peer.name}" leaves by {path.interface}, which this host lacks just now.'
    if config.site.standby:
        yield "This host starts as a standby, and carries nothing until `longhaul promote`."
    if config.priorities and config.peers and all(peer.fidelity == "exact" for peer in config.peers):
        yield 'The priorities have no effect, because every peer has fidelity = "exact".'
    yield from warnings(config)
    if warning := exposure(config.site.key):
        yield warning
    if (address := numeric(config.metrics.listen.host)) and not address.is_loopback:
        yield "Other hosts can read the metrics, which have no password and no encryption."
