"""A copy of one gateway's counters and gauges. Counts run from the start of the process."""

from dataclasses import dataclass

from gateway.base.outcomes import Fate, Intake, Level, Traffic


@dataclass(frozen=True, slots=True)
class LinkSnapshot:
    up: bool
    round_trip_s: float
    jitter_s: float
    loss: float  # the recent share of our datagrams that were lost
    rate_bps: float  # as configured
    estimated_rate_bps: float
    sent_bytes: int  # all that the line carried: IP, UDP, DTLS, handshakes and `overhead` included
    received_bytes: int
    sent_datagrams: int
    lost_datagrams: int
    sessions: int  # handshakes completed
    malformed: int  # datagrams from the peer that decrypted but did not parse


@dataclass(frozen=True, slots=True)
class PictureSnapshot:
    """How wrong the peer's picture of our entities is, by the sender's own reckoning."""

    entities: int
    unsent: int  # entities that the peer has yet to be shown
    updates: int
    step_m: float
    mean_error_m: float
    worst_error_m: float


@dataclass(frozen=True, slots=True)
class PeerSnapshot:
    name: str
    link: LinkSnapshot
    sent_bytes: dict[Traffic, int]  # adds up to link.sent_bytes
    offered: int  # messages given to this port: the sum of `fates` and `waiting`
    fates: dict[Fate, int]
    waiting: int  # messages queued or not yet acknowledged
    refused: dict[str, int]  # what came from the peer and was dropped here, by reason
    level: Level
    picture: PictureSnapshot


@dataclass(frozen=True, slots=True)
class LanSnapshot:
    name: str
    heard_datagrams: int
    heard_bytes: int  # UDP payload
    heard_pdus: int  # the sum of `intake`
    intake: dict[Intake, int]
    sent_datagrams: int
    offered: int  # messages given to this port: the sum of `fates` and `waiting`
    fates: dict[Fate, int]
    waiting: int


@dataclass(frozen=True, slots=True)
class Snapshot:
    site: str
    entities: int
    strangers: dict[str, int]  # WAN datagrams and handshakes that were refused, by reason
    peers: tuple[PeerSnapshot, ...]
    lans: tuple[LanSnapshot, ...]
