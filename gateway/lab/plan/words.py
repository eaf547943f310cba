"""Figures as people read them: three digits and a unit."""

import math

from gateway.base.outcomes import Level, Quality, Traffic
from gateway.base.reports import Document

TRAFFIC = {
    Traffic.CONTROL: "headers and control",
    Traffic.EVENT: "events",
    Traffic.VOICE: "voice",
    Traffic.STATE: "entity state",
    Traffic.BULK: "other PDUs",
}
QUALITIES = {
    Quality.REFUSED: "refused",
    Quality.CODEC2_1600: "Codec 2, 1.6k",
    Quality.CODEC2_3200: "Codec 2, 3.2k",
    Quality.OPUS_8K: "Opus, 8k",
    Quality.OPUS_12K: "Opus, 12k",
    Quality.EXACT: "exact",
}
LEVELS = {
    Level.CLEAR: "everything crosses at the finest tolerance",
    Level.COARSE: "every report crosses, in coarser steps",
    Level.THINNED: "fewer reports cross, the least important entities' first",
    Level.SHEDDING: "messages are dropped, or thinning is not enough",
}
DETAILS = {
    "near": "in full detail",
    "far": "at wider tolerances",
    "aggregated": "counted in aggregates",
    "dropped": "outside the far site's interest",
    "denied": "denied by a rule",
}
DROPS = {
    "expired": "too old to be of use",
    "queue_full": "a queue was full",
    "shed": "voice that had no room",
    "lost": "voice that the line lost",
    "restart": "on their way at a restart",
    "no_channel": "no LAN on their channel",
    "superseded": "status reports that a newer one replaced",
    "denied": "denied by a rule",
    "irrelevant": "outside the far site's interest",
    "flood": "over the LAN's flood limit",
    "refused": "refused by the far gateway",
    "still_waiting": "still queued at the end",
}


def number(value: float) -> str:
    if value == 0:
        return "0"
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 6)
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _scaled(value: float, units: dict[str, float]) -> str:
    unit = next((name for name, scale in units.items() if value >= scale * 0.9995), list(units)[-1])
    return f"{number(value / units[unit])} {unit}"


def rate(rate_bps: float) -> str:
    return _scaled(rate_bps, {"Gbit/s": 1e9, "Mbit/s": 1e6, "kbit/s": 1e3, "bit/s": 1})


def line_rate(rate_bps: float) -> str:
    """A rate that the user gave, with all its digits: a T1 is 1.544 Mbit/s."""
    scale, unit = (1e9, "Gbit/s") if rate_bps >= 1e9 else (1e6, "Mbit/s") if rate_bps >= 1e6 else (1e3, "kbit/s")
    return f"{rate_bps / scale:.6g} {unit}"


def size(size_bytes: float) -> str:
    return _scaled(size_bytes, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def duration(seconds: float) -> str:
    if seconds >= 600:
        return _scaled(seconds, {"days": 86_400, "h": 3600, "min": 60})
    return _scaled(round(seconds, 4), {"s": 1, "ms": 1e-3})


def distance(metres: float) -> str:
    return _scaled(round(metres, 4), {"km": 1e3, "m": 1, "cm": 1e-2, "mm": 1e-3})


def angle(degrees: float) -> str:
    return f"{number(round(degrees, 3))} deg"


def share(part: float) -> str:
    return f"{number(round(100 * part, 2))}%" if part == 0 or part >= 1e-4 else "under 0.01%"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def party(shot: Document, role: str) -> str:
    """A shot's "shooter" or "target", by its marking and its id."""
    return " ".join(filter(None, (shot[f"{role}_marking"], shot[role]))) or "-"
