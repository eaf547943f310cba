"""Quantities as people write them, in configs and on the command line.

Every refusal is a ValueError that begins with the value and ends with the remedy. A spelling that two readers could
take differently is refused, never guessed.
"""

import math
import re
from collections.abc import Mapping
from decimal import Decimal

from gateway.base.text import as_typed
from gateway.config.errors import shown

QUANTITY = re.compile(r"([+-]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(\D*)", re.ASCII)
SEPARATED = re.compile(r"([+-]?\d[\d.]*(?:[,' \u2019]\d[\d.]*)+)\s*(\D*)", re.ASCII)
MAX_CHARACTERS = 64

DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "kilo": 10**3, "mega": 10**6, "giga": 10**9}
PREFIXES = DECIMAL | {"ki": 2**10, "mi": 2**20, "gi": 2**30}


def _spellings(table: Mapping[str, float]) -> dict[str, float]:
    return {name: scale for names, scale in table.items() for name in names.split()}


def _prefixed(units: str) -> dict[str, float]:
    return {prefix + unit: scale for prefix, scale in PREFIXES.items() for unit in units.split()}


RATES = _prefixed("bit bits bps b/s b/sec bit/s bits/s bit/sec bits/sec bitps")
SIZES = _prefixed("b byte bytes")
DURATIONS = _spellings(
    {
        "us \u03bcs usec microsecond microseconds": 1e-6,
        "ms msec msecs millisecond milliseconds": 1e-3,
        "s sec secs second seconds": 1,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
    }
)
DISTANCES = _spellings(
    {
        "mm millimetre millimetres millimeter millimeters": 1e-3,
        "cm centimetre centimetres centimeter centimeters": 1e-2,
        "m metre metres meter meters": 1,
        "km kilometre kilometres kilometer kilometers": 1e3,
        "ft foot feet": 0.3048,
        "nmi": 1852,
    }
)
ANGLES = _spellings({"deg degree degrees \u00b0": 1, "rad radian radians": 180 / math.pi, "mrad": 0.18 / math.pi})
FREQUENCIES = _prefixed("hz hertz")
SHARES = _spellings({"% percent": 0.01})


def parse_rate_bps(value: object) -> float:
    """Bits a second, from "56kbit", "56 kbps" or "1.5Mbit/s". Always above zero."""
    examples = ("kbit", "Mbit")
    number, unit = _split(value, "rate", examples)
    if re.search(r"B(?![Ii][Tt])|(?i:byte)", unit):
        raise ValueError(
            f"{shown(value)} looks like bytes a second, and rates are in bits. "
            'Spell out "bit", as in "56kbit", and multiply by 8 if you did mean bytes.'
        )
    rate_bps = _scale(value, number, unit, RATES, ("bit", "kbit") if not unit and float(number) >= 4800 else examples)
    if rate_bps < 1:
        raise ValueError(f'{shown(value)} would carry nothing. Write the line\'s rate, such as "56kbit".')
    return rate_bps


def parse_size_bytes(value: object) -> int:
    """Bytes, from "16MB" (16,000,000) or "16MiB"."""
    examples = ("kB", "MB")
    number, unit = _split(value, "size", examples)
    if re.fullmatch(r"[KMG]i?b|(?i:.*bits?)", unit):
        raise ValueError(f'{shown(value)} looks like bits, and sizes are in bytes. Write a capital B, as in "16MB".')
    return round(_scale(value, number, unit, SIZES, ("B",) if not unit and float(number) >= 1e5 else examples))


def parse_duration_s(value: object) -> float:
    """Seconds, from "250ms", "12 s" or "2min"."""
    examples = ("ms", "s", "min")
    return _scale(value, *_split(value, "time", examples), DURATIONS, examples)


def parse_distance_m(value: object) -> float:
    """Metres, from "2cm" or "5 km"."""
    examples = ("cm", "m", "km")
    return _scale(value, *_split(value, "distance", examples), DISTANCES, examples)


def parse_angle_deg(value: object) -> float:
    """Degrees, from "0.1deg" or "2mrad"."""
    examples = ("deg", "mrad")
    return _scale(value, *_split(value, "angle", examples), ANGLES, examples)


def parse_frequency_hz(value: object) -> float:
    examples = ("MHz", "kHz", "Hz")
    return _scale(value, *_split(value, "frequency", examples), FREQUENCIES, examples)


def parse_share(value: object) -> float:
    """A share from 0 to 1, from "5%"."""
    share = _scale(value, *_split(value, "percentage", ("%",)), SHARES, ("%",))
    if share > 1:
        raise ValueError(f'{shown(value)} is more than the whole. Write a share from "0%" to "100%".')
    return share


def _split(value: object, kind: str, examples: tuple[str, ...]) -> tuple[str, str]:
    text = as_typed(value).strip() if isinstance(value, str) else shown(value)
    if isinstance(value, str | int | float) and len(text) <= MAX_CHARACTERS:
        if match := QUANTITY.fullmatch(text):
            return match[1], match[2].replace(" per ", "/").replace("/second", "/s").replace(" ", "")
        if match := SEPARATED.fullmatch(text):
            raise ValueError(_separator_advice(value, match[1], match[2] or examples[0]))
    article = "an" if kind[0] in "aeiou" else "a"
    unit = examples[len(examples) // 2]  # ten of the middle unit is within the range of most keys
    raise ValueError(f'{shown(value)} is not {article} {kind}. Write a number and a unit, such as "10{unit}".')


def _separator_advice(value: object, number: str, unit: str) -> str:
    readings = []
    if re.fullmatch(r"[1-9]\d{0,2}([^\d.]\d{3})+(\.\d+)?", number):
        readings.append(re.sub(r"[^\d.]", "", number))
    if re.fullmatch(r"\d+,\d+", number):
        readings.append(number.replace(",", "."))
    remedy = " or ".join(f'"{each}{unit}"' for each in readings) or "plain digits, with a point for decimals"
    return f"{shown(value)} has a separator in its number, which countries read differently. Write {remedy}."


def _scale(value: object, number: str, unit: str, units: Mapping[str, float], examples: tuple[str, ...]) -> float:
    amount = Decimal(number)
    if amount < 0:
        raise ValueError(f"{shown(value)} is negative. Write an amount without the minus sign.")
    if not unit and amount == 0:
        return 0.0  # the same in every unit
    if unit.lower() not in units:
        fault = "has a unit that is not known here" if unit else "has no unit"
        raise ValueError(f"{shown(value)} {fault}. Write " + " or ".join(f'"{number}{u}"' for u in examples) + ".")
    scaled = abs(float(amount * Decimal(str(units[unit.lower()]))))  # in decimal, so that "4.8kbit" is exactly 4800
    if scaled > 1e15:
        raise ValueError(f"{shown(value)} is too large to be meant. Check the number and its unit.")
    return scaled


def format_rate(rate_bps: float) -> str:
    return _format(rate_bps, {"Gbit": 1e9, "Mbit": 1e6, "kbit": 1e3, "bit": 1})


def format_size(size_bytes: float) -> str:
    return _format(size_bytes, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def format_duration(duration_s: float) -> str:
    return _format(duration_s, {"h": 3600, "s": 1, "ms": 1e-3})


def format_distance(distance_m: float) -> str:
    return _format(distance_m, {"km": 1e3, "m": 1, "cm": 1e-2, "mm": 1e-3})


def _format(amount: float, units: Mapping[str, float]) -> str:
    """In the largest unit that fits, spelled so that it can be read back."""
    unit = next((name for name, scale in units.items() if amount >= scale), list(units)[-1])
    return f"{amount / units[unit]:.9g}{unit}"


def format_frequency(hertz: float) -> str:
    return f"{hertz / 1e6:.10g}MHz"
