"""All of the checks, in the order in which an operator would mend things."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from gateway.base.errors import UserError
from gateway.cli import this_host
from gateway.cli.asking import NotRunning, ask
from gateway.cli.checks import host, lans, peers
from gateway.cli.checks.diagnosis import Diagnosis, Grade
from gateway.cli.checks.lans import take_census
from gateway.config.model import Config
from gateway.host.dtls import DtlsCipher
from gateway.host.interfaces import read_interfaces
from gateway.host.keys import Identity

PEERS_AT_ONCE = 8


def examine(
    path: Path, config: Config, identity: Identity, seconds: float
) -> Iterator[tuple[str, Iterable[Diagnosis]]]:
    """Each section's title, and its diagnoses."""
    interfaces, (status, running) = read_interfaces(), _find_gateway(path)
    tunnel, is_port_held = host.port("[site]", config.site.listen, "UDP")
    ports = [] if status else [tunnel, host.port("[metrics]", config.metrics.listen, "TCP")[0]]
    if config.site.listen_tcp and not status:
        ports.append(host.port("[site]", config.site.listen_tcp, "TCP", "listen_tcp")[0])
    ports += [] if status or is_port_held else [each for lan in config.lans for each in host.lan_port(lan)]
    key = host.key(config, identity, status["fingerprint"] if status else None)
    yield "This host", [*running, *ports, *key, *host.buffers()]
    if config.lans:
        misplaced = [Diagnosis(Grade.WARNING, text) for text in this_host.wan_warnings(config, interfaces)]
        yield "LANs", [*(each for lan in config.lans for each in host.lan(lan, interfaces)), *misplaced]
        census = take_census(config.lans, interfaces, seconds)
        yield "DIS traffic", lans.judge(census, config.lans, interfaces, seconds)
    if config.peers and is_port_held and status is None:
        text = "The peers were not asked, since a gateway that cannot be reached from here may be using their lines."
        yield "Peers", [Diagnosis(Grade.NOTE, text)]
    elif config.peers:
        yield "Peers", _examine_peers(config, identity, status)


def _find_gateway(path: Path) -> tuple[dict[str, Any] | None, list[Diagnosis]]:
    try:
        status = ask(path, "status")
    except NotRunning:
        return None, [Diagnosis(Grade.NOTE, "No gateway is running with this config.")]
    except UserError as error:
        return None, [Diagnosis(Grade.WARNING, str(error))]
    # A LAN or a peer in trouble is found afresh below, with the cause.
    warnings = [
        Diagnosis(Grade.FAULT if each["is_fault"] else Grade.WARNING, f"It says: {each['text']}")
        for each in status["problems"]
        if each["kind"] not in ("lan_down", "peer_down", "stale_session")
    ]
    return status, [Diagnosis(Grade.OK, "A gateway is running with this config."), *warnings]


def _examine_peers(config: Config, identity: Identity, status: dict[str, Any] | None) -> Iterator[Diagnosis]:
    """Peers that share an uplink are asked one at a time, so that the probes do not add up."""
    cipher, links = DtlsCipher(identity), {each["name"]: each for each in status["peers"]} if status else {}
    with ThreadPoolExecutor(1 if config.site.uplink_bps else PEERS_AT_ONCE) as threads:
        for found in threads.map(lambda peer: peers.examine(config, peer, cipher, links.get(peer.name)), config.peers):
            yield from found
