from gateway.base.outcomes import Fate, Intake, Level, Traffic
from gateway.base.snapshot import LanSnapshot, LinkSnapshot, PeerSnapshot, PictureSnapshot, Snapshot
from gateway.observe.counters import HostCounters, Lag, LanCounters, WanCounters


def snapshot(peer: str = "rucker", up: bool = True) -> Snapshot:
    fates = {fate: 10 + fate for fate in Fate}
    link = LinkSnapshot(up, 0.1, 0.002, 0.05, 56_000, 48_000, 500, 400, 30, 2, 1, 0)
    picture = PictureSnapshot(20, 1, 300, 0.02, 0.03, 0.4)
    sent_bytes = dict.fromkeys(Traffic, 100)
    far = PeerSnapshot(peer, link, sent_bytes, 99, fates, 8, {"no_channel": 1}, Level.THINNED, picture)
    lan = LanSnapshot("eth1", 50, 7200, 50, dict.fromkeys(Intake, 10), 40, 91, fates, 0)
    return Snapshot("knox", 25, {"unknown": 3}, (far,), (lan,))


def host(lan_up: bool = True) -> HostCounters:
    return HostCounters((LanCounters("eth1", lan_up, kernel_drops=7),), WanCounters(kernel_drops=4), Lag())
