"""A copy of one gateway's counters and gauges. Counts run from the start of the process."""

from bisect import bisect_left
from dataclasses import dataclass, field

from gateway.base.outcomes import Fate, Intake, Level, Quality, Traffic
from gateway.base.reports import SiteReport

LATENCY_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0)


@dataclass(frozen=True, slots=True)
class Latencies:
    counts: tuple[int, ...]  # up to each of LATENCY_BOUNDS_S and above the last, not cumulative
    total_s: float


@dataclass(frozen=True, slots=True)
class QueueSnapshot:
    items: int
    oldest_s: float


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
    mtu_bytes: int = 0  # as found
    is_stale: bool = False  # its session is from before a change of key or address, and a new one has failed
    is_in_use: bool = True  # it carries the exercise now
    version_conflict: str = ""  # which end to upgrade, if the two cannot link
    paths: dict[str, "LinkSnapshot"] = field(default_factory=dict)  # by name, where the config names them


@dataclass(frozen=True, slots=True)
class PictureSnapshot:
    """How wrong the peer's picture of our entities is, by the sender's own reckoning."""

    entities: int
    unsent: int  # entities that the peer has yet to be shown
    updates: int
    step_m: float
    mean_error_m: float  # of moving entities
    worst_error_m: float
    details: dict[str, int] = field(default_factory=dict)  # our entities: near, far, aggregated, dropped, denied
    quiescent: int = 0  # shown, and not sent for a heartbeat or longer
    aggregates: int = 0
    uncounted: int = 0  # entities that wait for room in the table of groups


@dataclass(frozen=True, slots=True)
class NetSnapshot:
    """The radios that are talking on one frequency, in one quality."""

    frequency_hz: int  # 0 for an intercom, or a radio whose Transmitter has not been heard
    quality: Quality
    talkers: int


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
    queues: dict[Traffic, QueueSnapshot] = field(default_factory=dict)
    latencies: dict[Traffic, Latencies] = field(default_factory=dict)  # from the peer's LAN to ours
    level_s: dict[Level, float] = field(default_factory=dict)  # time spent at each
    saved_bytes: dict[str, int] = field(default_factory=dict)  # by suppression, relevance, coding and compression
    rule_matches: dict[str, int] = field(default_factory=dict)  # by the rule's name
    dropped_by_peer: dict[str, int] = field(default_factory=dict)  # messages that it took and then dropped, by reason
    nets: tuple[NetSnapshot, ...] = ()
    signals: dict[Quality, int] = field(default_factory=dict)  # of speech, by how each was sent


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
    pdus: dict[tuple[int, Intake], int] = field(default_factory=dict)  # by PDU type, or 0 where there is none
    translations: dict[str, int] = field(default_factory=dict)  # by outcome


@dataclass(frozen=True, slots=True)
class Snapshot:
    site: str
    entities: int
    strangers: dict[str, int]  # WAN datagrams and handshakes that were refused, by reason
    peers: tuple[PeerSnapshot, ...]
    lans: tuple[LanSnapshot, ...]
    concerns: tuple["Concern", ...] = ()
    refused_units: int = 0  # and members, for which the order of battle had no room
    exercise: tuple[SiteReport, ...] = ()  # this site's own first
    is_standby: bool = False


@dataclass(frozen=True, slots=True)
class Concern:
    """Something that is wrong now, and that only the engine can see."""

    kind: str  # one of CONCERNS
    text: str


CONCERNS = (
    "duplicate_entity",
    "loop",
    "topology",
    "inexact",
    "no_viewers",
    "unrelayed",
    "idle_hub",
    "file_differs",
    "two_hosts",
)


class Histogram:
    """Counts of durations, in fixed buckets. `counts` has one more place than there are bounds."""

    def __init__(self, bounds_s: tuple[float, ...] = LATENCY_BOUNDS_S) -> None:
        self._bounds_s = bounds_s
        self.counts, self.total_s = [0] * (len(bounds_s) + 1), 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self._bounds_s, seconds)] += 1
        self.total_s += seconds

    def snapshot(self) -> Latencies:
        return Latencies(tuple(self.counts), self.total_s)
