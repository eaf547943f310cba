"""The PDUs of a packet in any dialect, as lines for people or as JSON for programs."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gateway.base.selector import Pattern, fits, fits_marking
from gateway.wire import dis, dis1991, dis_messages
from gateway.wire.capture.packets import NO_SOURCE
from gateway.wire.capture.writer import SOURCE
from gateway.wire.formats import CapturedPacket, WireFormat
from gateway.wire.records import Fields, Malformed
from gateway.wire.simnet import association, object_types, pdus
from gateway.wire.simnet.association import Service

_IDS = {
    "vehicle", "entity", "attacker", "target", "targets", "event", "projectile_id", "munition_id",
    "receiver", "supplier", "agent", "lane", "minefield", "simulator", "originator",
    "respondent", "addressee", "requester", "responder",
}  # fmt: skip
_TYPES = {
    "type", "alt_type", "munition", "projectile", "detonator", "ammo_selected", "vehicle_type", "mine_type",
    "distinguished_guise", "other_guise",
}  # fmt: skip
_ENCODINGS = {
    1: "mu-law", 2: "cvsd", 3: "adpcm", 4: "pcm16", 5: "pcm8", 6: "vq", 8: "gsm", 9: "gsm-half", 10: "speex",
    11: "opus", 100: "pcm16-little-endian",
}  # fmt: skip
_MASKS = {"appearance", "capabilities"}
_TEXTS = {"marking", "terrain", "text"}
# An Acknowledge-R has fields too, but its `body` is public.
_WITHOUT_BODY = dis_messages.DECODED_TYPES - {dis_messages.PduType.ACKNOWLEDGE_R}


def entries(packet: CapturedPacket) -> Iterator[Fields]:
    """One for each PDU. One that does not decode has an `error` and its `bytes` in place of `fields`."""
    head: Fields = {"time": packet.time_ns / 1e9, "dialect": packet.dialect.value}
    has_source = packet.source not in (NO_SOURCE, SOURCE)
    head |= {"source": "{}:{}".format(*packet.source) if has_source else None, "is_said": packet.is_said}
    if packet.dialect is WireFormat.SIMNET:
        yield from ({**head, **each} for each in _simnet_entries(packet.payload))
    elif packet.dialect is WireFormat.DRAFT:
        yield {**head, **_entry(dis1991.name(packet.payload), packet.payload, dis1991.decode)}
    else:
        for pdu in dis.split(packet.payload) or [b""]:
            yield {**head, **_entry(dis_messages.name(pdu), pdu, _decode_dis)}


def _decode_dis(pdu: bytes) -> Fields:
    fields = dis_messages.decode(pdu)
    fields |= dis_messages.radio_fields(pdu)
    if "encoding" in fields and fields["encoding"] in _ENCODINGS:
        fields["audio"] = _ENCODINGS[fields["encoding"]]
    return fields if fields["kind"] in _WITHOUT_BODY else {**fields, "body": pdu[dis.HEADER_BYTES :]}


def _simnet_entries(datagram: bytes) -> Iterator[Fields]:
    apdus, rest = association.split(datagram)
    for apdu in apdus:
        envelope = {
            "service": apdu.service.name.lower(),
            "group": apdu.group,
            "protocol": apdu.protocol,
            "originator": apdu.originator,
        }
        if apdu.service is not Service.DATAGRAM:
            envelope |= {"respondent": apdu.respondent, "transaction": apdu.transaction}
        decoded = (
            _entry(pdus.name(apdu.protocol, apdu.data), apdu.data, partial(pdus.decode, apdu.protocol))
            if apdu.data
            else {"pdu": "empty", "fields": {}}
        )
        yield {"pdu": decoded.pop("pdu"), "association": _plain("", envelope), **decoded}
    if rest or not datagram:
        yield {"pdu": "association", "error": "it is cut short, or of an unknown version or kind", "bytes": rest.hex()}


def _entry(name: str, pdu: bytes, decode: Callable[[bytes], Fields]) -> Fields:
    try:
        return {"pdu": name, "fields": _plain("", decode(pdu))}
    except Malformed as error:
        return {"pdu": name, "error": str(error), "bytes": pdu.hex()}


def _plain(name: str, value: Any) -> Any:
    """Ids and types as they are usually written, and nothing that JSON lacks."""
    if isinstance(value, dict):
        # The draft's part parameters have a `type` that is only a number.
        return {
            key: each if key == "type" and isinstance(each, int) else _plain(key, each) for key, each in value.items()
        }
    if name in _IDS and isinstance(value, tuple):
        return ":".join(map(str, value))
    if name in _TYPES:
        return object_types.dotted(value) if isinstance(value, int) else ".".join(map(str, value))
    if isinstance(value, list | tuple):
        return [_plain(name, each) for each in value]
    if isinstance(value, bytes):
        return value.hex()
    return None if isinstance(value, float) and not math.isfinite(value) else value


class EntityFilter:
    """Passes the entries that name an entity. A marking's id is learnt from the first entry that has both."""

    def __init__(self, ids: Pattern | None, marking: str) -> None:
        self._ids, self._marking, self._marked = ids, marking, set[str]()

    def passes(self, entry: Fields) -> bool:
        fields = entry.get("fields", {})
        named = [each for name, value in fields.items() if name in _IDS - {"event"} for each in _ids_in(value)]
        if len(body := fields.get("body", "")) >= 12:  # a PDU that is not decoded begins with its sender
            named.append(":".join(str(int(body[at : at + 4], 16)) for at in (0, 4, 8)))
        if (
            named
            and isinstance(fields.get("marking"), str)
            and fits_marking(fields["marking"].strip(), [self._marking])
        ):
            self._marked.add(named[0])
        return any(
            each in self._marked or (self._ids and fits(tuple(map(int, each.split(":"))), [self._ids]))
            for each in named
        )


def _ids_in(value: Any) -> list[str]:
    return [
        each
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, str) and each.count(":") == 2
    ]


def as_json(entry: Fields) -> str:
    return json.dumps(entry, separators=(",", ":"))


def as_line(entry: Fields) -> str:
    """Fields that are zero or empty are left out. Text is quoted, with anything unprintable escaped."""
    origin = " ".join(filter(None, [entry["source"], "(gateway)" * entry["is_said"]]))
    words = [f"{entry['time']:.6f}", origin, entry["dialect"], entry["pdu"]]
    if "error" in entry:
        return " ".join(filter(None, [*words, f"MALFORMED: {entry['error']}: {entry['bytes']}"]))
    fields = {name: value for name, value in entry["fields"].items() if name not in ("kind", "family", "length")}
    if "radio" in fields:  # whose body is its audio, or is shown as fields
        del fields["body"]
    envelope = entry.get("association", {})
    words.append(envelope.get("service", ""))
    route = {name: envelope[name] for name in ("originator", "respondent", "transaction") if name in envelope}
    return " ".join(filter(None, [*words, _words(route), _words(fields)]))


def _is_blank(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_blank, value.values() if isinstance(value, dict) else value))
    return not value.strip("0.:") if isinstance(value, str) else value == 0


def _words(fields: Fields) -> str:
    return " ".join(
        f"{name}={_word(name, value)}"
        for name, value in fields.items()
        if not _is_blank(value) or (name in _TEXTS and value)
    )


def _word(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{_words(value)}}}"
    if isinstance(value, list):
        return f"[{','.join(_word(name, each) for each in value)}]"
    if name in _TEXTS:
        return json.dumps(value).replace("\x7f", "\\u007f")
    if isinstance(value, float):
        return f"{value:.3f}" if 1000 <= abs(value) < 1e12 else f"{value:.6g}"
    return f"0x{value:08x}" if name in _MASKS else "nan" if value is None else str(value)
