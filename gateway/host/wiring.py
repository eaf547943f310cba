"""All the sockets and files that one config needs.

A wiring is planned beside the one that is running: it shares what has not changed, and opens the rest. Planning changes
nothing that is shared, so if it fails, the old wiring is as it was. Nothing after planning can fail.
"""

import socket
import time
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, TypeVar

from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.filters import Interest
from gateway.config.model import Config, Lan
from gateway.host import tcp
from gateway.host.admin import web
from gateway.host.admin.control import ControlSocket, open_control
from gateway.host.capture_files import Ring
from gateway.host.lan.opening import open_lan_socket
from gateway.host.lan.sockets import LanSockets
from gateway.host.recorder import Recorder
from gateway.host.wan import WanSocket
from gateway.wire.recording import RecorderNote
from gateway.wire.sending_port import sending_port


class Part(Protocol):
    def close(self) -> None: ...


Opened = TypeVar("Opened", bound=Part | None)


class Wiring:
    """Raises UserError, having closed whatever it had opened."""

    def __init__(self, path: Path, config: Config, journal: Journal, old: "Wiring | None" = None) -> None:
        self.config, self._journal, self._old = config, journal, old
        self.fresh: list[Part] = []  # what it does not share
        with ExitStack() as on_error:
            on_error.callback(self.abandon)
            self.wan: WanSocket = self._plan_wan()
            self.tcp_listener: socket.socket | None = self._plan_tcp()
            self.listener: socket.socket = self._plan_listener()
            self.lans: list[LanSockets] = [self._plan_lan(lan) for lan in config.lans]
            self.recorders: list[Recorder | None] = list(map(self._plan_recorder, config.lans, self.lans))
            self.control: ControlSocket | None = self._plan_control(path)
            on_error.pop_all()
        self._old = None  # or each reload would keep all the earlier ones alive

    def _new(self, part: Opened) -> Opened:
        if part is not None:
            self.fresh.append(part)
        return part

    def _plan_wan(self) -> WanSocket:
        listen = self.config.site.listen
        if self._old is not None:
            if self._old.config.site.listen == listen:
                return self._old.wan
            _refuse_same_port("[site]", self._old.config.site.listen.port, listen.port)
        wan = self._new(WanSocket(listen, self._journal))
        wan.counters = self._old.wan.counters if self._old else wan.counters
        return wan

    def _plan_tcp(self) -> socket.socket | None:
        listen, before = self.config.site.listen_tcp, self._old and self._old.config.site.listen_tcp
        if self._old and before == listen:
            return self._old.tcp_listener
        if before and listen:
            _refuse_same_port("[site]", before.port, listen.port, "listen_tcp")
        return self._new(tcp.open_listener(listen)) if listen else None

    def _plan_listener(self) -> socket.socket:
        listen = self.config.metrics.listen
        if self._old is not None:
            if self._old.config.metrics.listen == listen:
                return self._old.listener
            _refuse_same_port("[metrics]", self._old.config.metrics.listen.port, listen.port)
        return self._new(web.open_listener(listen))

    def _plan_lan(self, lan: Lan) -> LanSockets:
        kept = [end for end in (self._old.lans if self._old else ()) if end.suits(lan)]
        return (
            kept[0]
            if kept
            else self._new(
                open_lan_socket(lan, self._journal, event_sockets=True, own_port=sending_port(self.config.site.name))
            )
        )

    def _plan_recorder(self, lan: Lan, end: LanSockets) -> Recorder | None:
        if lan.record is None:
            return None
        ring = Ring(lan.record, f"{self.config.site.name}-{lan.name}", lan.record_file_bytes, lan.record_files)
        for recorder in self._old.recorders if self._old else ():
            if recorder is not None and recorder.ring == ring and recorder.counters is end.counters:
                return recorder
        return self._new(Recorder(ring, end.counters, self._journal, lan.name))

    def _plan_control(self, path: Path) -> ControlSocket | None:
        if self._old and self._old.control and self._old.config.site.control == self.config.site.control:
            return self._old.control
        return self._new(open_control(self.config.site.control, path, self._journal))

    def abandon(self) -> None:
        for part in self.fresh:
            part.close()

    def take_over(self, event_types: Collection[int]) -> None:
        """Exact fidelity promises the order of arrival, which only a single socket makes certain."""
        is_exact = any(peer.fidelity == "exact" for peer in self.config.peers)
        for lan, end, recorder in zip(self.config.lans, self.lans, self.recorders, strict=True):
            end.retune(lan)
            end.protect(() if is_exact else event_types)
            if recorder:
                recorder.note = _note_of(self.config, lan)
            if recorder is None or recorder in self.fresh:
                end.counters.recording = None if recorder is None else True
            if end in self.fresh:
                end.discard()  # it is stale, or the socket before this one has heard it too
                self._journal.info(time.monotonic_ns(), f'LAN "{lan.name}": {end}')

    @property
    def parts(self) -> list[Part]:
        return [
            part
            for part in (self.wan, self.tcp_listener, self.listener, *self.lans, *self.recorders, self.control)
            if part
        ]

    def close(self, successor: "Wiring | None" = None) -> None:
        for part in self.parts:
            if successor is None or part not in successor.parts:
                part.close()
        if successor is None:
            for recorder in filter(None, self.recorders):
                recorder.wait_until_written()


def _note_of(config: Config, lan: Lan) -> RecorderNote:
    keys = {"name", "protocol", "channel", "origin", "projection", "extent", "map_exercise", "map_site"}
    is_choosy = config.interest != Interest.model_validate({}) or lan.max_entities is not None
    return RecorderNote(
        config.site.name, lan.model_dump(include=keys, exclude_defaults=True), 0, {}, is_choosy, bool(config.rules)
    )


def _refuse_same_port(table: str, before: int, after: int, setting: str = "listen") -> None:
    """The new socket would have to open while the old one holds the port."""
    if before == after:
        raise UserError(f"{table}: `{setting}` cannot move to another address on the same port. Restart the gateway.")
