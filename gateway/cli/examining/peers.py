"""Whether each peer answers, with what key, and how large a packet reaches it."""

import socket
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from gateway.cli.examining.findings import Finding, Grade
from gateway.cli.examining.probe import Probe, Reply
from gateway.config.addresses import numeric
from gateway.config.model import Config, Peer
from gateway.host.dtls import DtlsCipher
from gateway.lab.plan.words import duration
from gateway.observe.health import STALE

Verdict = tuple[Grade, str]


def examine(config: Config, peer: Peer, cipher: DtlsCipher, status: dict[str, Any] | None) -> list[Finding]:
    """`status` is what the running gateway says of this peer. A line that is in use is sent nothing."""
    link = status if status is not None and status["up"] else None
    verdicts: list[Verdict] = []
    if link is not None and link["stale"]:
        verdicts.append((Grade.FAULT, f"{STALE}."))
    elif link is not None:
        round_trip = duration(link["round_trip_s"])
        verdicts.append((Grade.OK, f"is linked, with a round trip of {round_trip}. Each accepts the other's key."))
    elif peer.address is None:
        grade = Grade.NOTE if status is None else Grade.FAULT
        verdicts.append(
            (grade, f"{'dials in' if status is None else 'has not dialled in'}. Run `longhaul doctor` there.")
        )
    try:
        verdicts += _at_its_address(config, peer, cipher, is_linked=link is not None)
    except ConnectionRefusedError:
        verdicts.append((Grade.FAULT, f"does not answer: nothing listens at {peer.address}, or a firewall rejects it."))
    except OSError as error:
        grade = Grade.FAULT if link is None else Grade.WARNING
        verdicts.append(
            (grade, f"cannot be reached at {peer.address}: {error.strerror}. Check the name and the routes.")
        )
    return [Finding(grade, f'Peer "{peer.name}" {text}') for grade, text in verdicts]


def _at_its_address(config: Config, peer: Peer, cipher: DtlsCipher, is_linked: bool) -> Iterator[Verdict]:
    if peer.address is None:
        return
    ours = numeric(config.site.listen.host)
    wanted = socket.AF_INET if ours is not None and ours.version == 4 else socket.AF_UNSPEC
    family, _, _, _, address = socket.getaddrinfo(*peer.address, wanted, socket.SOCK_DGRAM)[0]
    with closing(Probe(peer, family, address, cipher)) as probe:
        if is_linked:
            yield _of_mtu(peer, probe.route_mtu(), "has a route with an MTU of {} bytes (a line in use is not probed)")
            return
        reply = probe.shake_hands(peer.fingerprints)
        yield _of_reply(peer, reply, cipher.fingerprint)
        if reply.round_trip_s is not None:
            if mtu := probe.path_mtu(reply.round_trip_s):
                yield _of_mtu(peer, mtu, "has a path that carries packets of {} bytes")
            else:
                yield Grade.WARNING, "answered none of the probes of the path's MTU. The line may be losing a lot."


def _of_reply(peer: Peer, reply: Reply, ours: str) -> Verdict:
    if reply.round_trip_s is None:
        remedy = "Check that its gateway is running, and that firewalls pass UDP to that port."
        return Grade.FAULT, f"does not answer at {peer.address}. {remedy}"
    answers = f"answers at {peer.address} in {duration(reply.round_trip_s)}"
    if reply.fingerprint == ours:
        return Grade.FAULT, f"{answers}, but with this site's own key. Write the other site's address."
    if reply.fingerprint is not None and reply.fingerprint not in peer.fingerprints:
        remedy = "Confirm it with that site, and then put it in the [[peer]] block."
        return Grade.FAULT, f"{answers}, but as {reply.fingerprint}, which the config does not expect. {remedy}"
    if reply.accepts_us:
        return Grade.OK, f"{answers} as {reply.fingerprint}, and accepts this site's key."
    why = reply.failure or f"the handshake did not finish. Check the line, and that its [[peer]] block has {ours}"
    return Grade.FAULT, f"{answers}{f' as {reply.fingerprint}' * bool(reply.fingerprint)}, but {why}."


def _of_mtu(peer: Peer, mtu: int, wording: str) -> Verdict:
    if mtu >= peer.mtu - peer.overhead:
        return Grade.OK, f"{wording.format(mtu)}, which is enough for mtu = {peer.mtu}."
    return Grade.WARNING, f"{wording.format(mtu)}, which is too little. Set mtu = {mtu + peer.overhead} for it."
