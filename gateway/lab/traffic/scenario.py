"""What a synthetic battle is made of: the kinds of entity, their mixes, and the choices that a user has."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

MAX_ENTITIES = 250_000
MAX_NETS = 100


class Gait(Enum):
    DRIVES = "drives"
    WALKS = "walks"
    FLIES = "flies"


class Weapon(NamedTuple):
    munitions: tuple[str, str]  # for each force
    speed_mps: float
    pause_s: float  # the mean time between shots in action
    warhead: int
    lethality: float  # the chance that a hit does damage


class EntityKind(NamedTuple):
    types: tuple[str, str]  # for each force, from SISO-REF-010
    gait: Gait
    speed_mps: float
    acceleration_mps2: float
    turn_dps: float
    weapon: Weapon | None = None
    has_turret: bool = False
    has_radar: bool = False
    height_m: float = 0.0  # above the ground


_TANK_GUN = Weapon(("2.2.225.2.13.1.0", "2.2.222.2.11.1.0"), 1600, 50, 5000, 0.5)
_CANNON = Weapon(("2.2.225.2.3.2.0", "2.2.222.2.2.1.0"), 1100, 35, 5000, 0.15)
_RIFLE = Weapon(("2.8.225.2.1.5.0", "2.8.222.2.2.3.0"), 850, 25, 5000, 0.02)
_MISSILE = Weapon(("2.2.225.1.3.0.0", "2.2.222.1.8.0.0"), 400, 60, 1600, 0.8)

KINDS = {
    "tank": EntityKind(("1.1.225.1.1.2.0", "1.1.222.1.2.2.0"), Gait.DRIVES, 11, 1.6, 25, _TANK_GUN, has_turret=True),
    "carrier": EntityKind(("1.1.225.2.1.1.0", "1.1.222.2.2.1.0"), Gait.DRIVES, 11, 1.5, 28, _CANNON, has_turret=True),
    "truck": EntityKind(("1.1.225.7.19.1.0", "1.1.222.7.9.0.0"), Gait.DRIVES, 9, 0.9, 14),
    "radar": EntityKind(("1.1.225.28.5.4.0", "1.1.222.28.12.1.0"), Gait.DRIVES, 8, 1.1, 18, has_radar=True),
    "infantry": EntityKind(("3.1.225.1.32.1.0", "3.1.222.1.205.1.0"), Gait.WALKS, 2.2, 2.0, 70, _RIFLE),
    "helicopter": EntityKind(("1.2.225.20.1.1.0", "1.2.222.20.2.4.0"), Gait.FLIES, 55, 2.5, 9, _MISSILE, height_m=90),
    "jet": EntityKind(("1.2.225.1.3.3.0", "1.2.222.1.2.1.0"), Gait.FLIES, 240, 5, 6, has_radar=True, height_m=3000),
}

MIXES = {
    "ground": {"tank": 5, "carrier": 2, "truck": 3},
    "tanks": {"tank": 1},
    "infantry": {"infantry": 1},
    "air": {"helicopter": 1, "jet": 1},
    "combined": {"tank": 6, "carrier": 3, "truck": 3, "radar": 1, "infantry": 4, "helicopter": 2, "jet": 1},
}


@dataclass(frozen=True, slots=True)
class Scenario:
    entities: int
    mix: str = "ground"
    parked: float = 0.2  # the share of units that never move; aircraft are parked on the ground
    action: float = 0.3  # the share of the other units that are in contact: they weave, traverse and shoot
    fire: bool = True
    nets: int = 0  # radio nets, each with up to four radios of which one speaks at a time
    speech: bytes = b""  # what the radios say, in mu-law at 8 kHz, in place of a synthetic voice
    site: int = 1
    exercise: int = 1
    version: int = 7
    origin: tuple[float, float] = (37.9, -85.9)  # latitude and longitude in degrees
    clock_s: float = 0.0  # added to every simulator's clock, so that a second run's stamps follow on from the first
