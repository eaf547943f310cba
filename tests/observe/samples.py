from dataclasses import replace

from gateway.base.outcomes import Fate, Intake, Level, Quality, Traffic
from gateway.base.reports import LinkSummary, SiteReport, SiteSummary
from gateway.base.snapshot import (
    LATENCY_BOUNDS_S,
    Histogram,
    LanSnapshot,
    Latencies,
    LinkSnapshot,
    NetSnapshot,
    PeerSnapshot,
    PictureSnapshot,
    QueueSnapshot,
    Snapshot,
)
from gateway.observe.counters import LAG_BOUNDS_S, HostCounters, InterfaceCounters, LanCounters, WanCounters

FATES = {fate: 10 + fate for fate in Fate}


def snapshot(peer: str = "rucker", up: bool = True) -> Snapshot:
    link = LinkSnapshot(up, 0.1, 0.002, 0.05, 56_000, 48_000, 500, 400, 30, 2, 1, 0)
    link = replace(link, paths={"satcom": link})
    picture = PictureSnapshot(20, 1, 300, 0.02, 0.03, 0.4, {"near": 15, "far": 5}, 6, 2)
    far = PeerSnapshot(
        *(peer, link, dict.fromkeys(Traffic, 100), 99, FATES, 8, {"no_channel": 1}, Level.THINNED, picture),
        queues={Traffic.EVENT: QueueSnapshot(3, 0.25)},
        latencies={Traffic.EVENT: Latencies((2,) * (len(LATENCY_BOUNDS_S) + 1), 70.5)},
        level_s=dict.fromkeys(Level, 1.5),
        saved_bytes={"coding": 9000},
        rule_matches={"no comments": 4},
        dropped_by_peer={"late_voice": 2},
        nets=(NetSnapshot(30_000_000, Quality.OPUS_8K, 2),),
        signals={Quality.EXACT: 50, Quality.OPUS_8K: 7},
    )
    lan = LanSnapshot(
        *("eth1", 50, 7200, 50, dict.fromkeys(Intake, 10), 40, 91, FATES, 0),
        pdus={(1, Intake.STATE): 10, (2, Intake.MESSAGE): 10},
        translations={"translated": 5},
    )
    view = LinkSummary("knox", "", True, "thinned", 50_000, 900, 56_000, 0.1, 0.02)
    report = SiteReport((peer,), "reporting", 2, SiteSummary(peer, True, (("overload", "knox"),), (view,)))
    return Snapshot("knox", 25, {"unknown": 3}, (far,), (lan,), exercise=(report,))


def host(lan_up: bool = True) -> HostCounters:
    lans = (LanCounters("eth1", lan_up, kernel_drops=7),)
    return HostCounters(
        lans, WanCounters(kernel_drops=4), Histogram(LAG_BOUNDS_S), interfaces=(InterfaceCounters("eth1"),)
    )
