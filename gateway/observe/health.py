"""Health, defined once: a gateway is healthy when all of its LANs and peers are up."""

from gateway.base.journal import printable
from gateway.base.snapshot import Snapshot
from gateway.observe.counters import HostCounters


def problems(snapshot: Snapshot, host: HostCounters) -> list[str]:
    """One line for each thing that is wrong. Overload is not among them, since the gateway is then doing its job."""
    lans = [f'LAN "{lan.name}" is down' for lan in host.lans if not lan.up]
    peers = [f'peer "{peer.name}" is down' for peer in snapshot.peers if not peer.link.up]
    return [printable(line) for line in lans + peers]
