"""What a peer port is told."""

from collections.abc import Mapping
from dataclasses import dataclass

from gateway.base.selector import Selector

HIGH, NORMAL, LOW = 1, 0, -1


@dataclass(frozen=True, slots=True)
class EntityRank:
    rank: int
    selector: Selector


@dataclass(frozen=True, slots=True)
class PeerSettings:
    name: str
    tolerance_m: float
    tolerance_deg: float
    queue_age_s: float
    queue_bytes: int
    shot_expiry_s: float
    voice_deadline_s: float
    pdu_ranks: Mapping[int, int]
    entity_ranks: tuple[EntityRank, ...]  # the first that matches decides
    net_ranks: tuple[tuple[int, int, int], ...] = ()  # likewise: a rank, and the lowest and highest frequency
    recodes: bool = True
    paces_speech: bool = True

    @property
    def event_expiry_s(self) -> float:
        """For the events that are not shots. Nothing makes up for one, so it may wait twice as long as bulk."""
        return 2 * self.queue_age_s
