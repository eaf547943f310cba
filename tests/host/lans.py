"""LAN sockets under test."""

import time
from contextlib import ExitStack

from gateway.base.journal import Journal, Note
from gateway.config.model import Lan
from gateway.host.lan.udp import UdpLanSocket


class Notes(Journal):
    def __init__(self) -> None:
        self.notes: list[Note] = []
        super().__init__(self.notes.append)

    def said(self, words: str) -> bool:
        return any(words in note.text for note in self.notes)


def open_lan(stack: ExitStack, journal: Journal | None = None, **keys: object) -> UdpLanSocket:
    return stack.enter_context(UdpLanSocket(Lan.model_validate({"name": "sim", **keys}), journal or Notes()))


def heard(lan: UdpLanSocket, count: int = 0, within_s: float = 10) -> list[bytes]:
    """At least `count` datagrams if they come in time, and any that follow closely."""
    payloads: list[bytes] = []
    until_s = time.monotonic() + within_s
    while lan.wait(until_s - time.monotonic() if len(payloads) < count else 0.05):
        payloads += [payload for _, payload in lan.receive()]
    return payloads
