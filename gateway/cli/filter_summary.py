"""What a config's interest, rules and priorities would do, in plain words."""

from collections.abc import Iterable, Iterator

from gateway.base.selector import Selector, pattern_text
from gateway.config.filters import DOMAINS, FAMILIES, Area, Interest, Rule
from gateway.config.model import Config, Priority
from gateway.config.units import format_distance

_FAMILY_NAMES = {number: name for name, number in FAMILIES.items()}
_WAYS = {"out": "to", "in": "from", "both": "to and from"}


def interest(config: Config) -> Iterator[str]:
    wants = config.interest
    yield from _ranges(wants)
    for area in config.areas:
        if area.name in wants.areas:
            yield f'Asks for full detail in area "{area.name}", {_shape(area)}.'
    if lists := _terms(_lists(wants.selector, "type")):
        yield f"Asks for full detail, from any range, of entities with {', or '.join(lists)}."
    if wants.is_choosy:
        rest = "aggregates of all other entities" if wants.beyond == "aggregate" else "no other entity"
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
    return "-".join(f"{hz / 1e6:.10g}MHz" for hz in dict.fromkeys(band))
