"""A site together with its sockets, and the change from one config to the next."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import trio

from gateway.base.errors import UserError
from gateway.base.journal import Journal
from gateway.config.model import Config, Lan, Peer
from gateway.config.table import ConfigTable
from gateway.host import process
from gateway.host.dtls import DtlsCipher
from gateway.host.keys import Identity, exposure
from gateway.host.pump import Pump
from gateway.host.resolver import Resolver
from gateway.host.wiring import Wiring
from gateway.observe.counters import HostCounters, InterfaceCounters, Reloads
from gateway.site.settings import way_of
from gateway.site.site import Site

# What a reload changed, in a few words for each thing.


def changes(old: Config, new: Config) -> Iterator[str]:
    if old.exercise_digest != new.exercise_digest and new.exercise_digest:
        yield f"the exercise file's digest is now {new.exercise_digest}"
    for name, field in Config.model_fields.items():
        before, after, table = getattr(old, name), getattr(new, name), field.alias or name
        if name in ("lans", "peers"):
            yield from _of_ports("LAN" if name == "lans" else "peer", before, after)
        elif before != after:
            is_single = isinstance(before, ConfigTable) and isinstance(after, ConfigTable)
            yield f"[{table}] changed: {_keys(before, after)}" if is_single else f"the {table} settings changed"


def _of_ports(kind: str, old: Sequence[Lan | Peer], new: Sequence[Lan | Peer]) -> Iterator[str]:
    before = {port.name: port for port in old}
    for port in new:
        if (former := before.pop(port.name, None)) is None:
            yield f'{kind} "{port.name}" was added'
        elif keys := _keys(former, port):
            yield f'{kind} "{port.name}" changed: {keys}'
    yield from (f'{kind} "{name}" was removed' for name in before)


def _keys(old: ConfigTable, new: ConfigTable) -> str:
    fields = type(new).model_fields.items()
    return ", ".join(field.alias or name for name, field in fields if getattr(old, name) != getattr(new, name))


READING_S = 10


@dataclass(frozen=True, slots=True)
class ConfigSource:
    """What the command line gives a gateway."""

    path: Path
    read: Callable[[], tuple[Config, Identity]]  # the config as it is on disk now, and its key
    event_types: Collection[int]


class Gateway:
    def __init__(self, source: ConfigSource, wiring: Wiring, cipher: DtlsCipher, journal: Journal) -> None:
        self.wiring, self.cipher, self.journal = wiring, cipher, journal
        self.started_ns = time.monotonic_ns()
        self.is_stopping = False
        self.on_rewired: Callable[[Wiring | None, Wiring], None] = lambda old, new: None
        self.site = Site(wiring.config, cipher, journal, self.started_ns, secrets.randbits(63))
        self._source, self._reloads, self._reloading = source, Reloads(), trio.Lock()
        wiring.wan.discard()
        wiring.take_over(source.event_types)
        self.pump = Pump(self.site, wiring.wan, wiring.lans, _dscps(wiring.config), wiring.recorders)
        self._lay_paths(wiring)
        self.resolver = Resolver(wiring.wan.family, journal, self.pump.resolved)
        self.pump.look_up, self.site.query.host = self.resolver.ask, self.counters()

    def counters(self, interfaces: tuple[InterfaceCounters, ...] = ()) -> HostCounters:
        lans = tuple(lan.counters for lan in self.wiring.lans)
        return HostCounters(lans, self.wiring.wan.counters, self.pump.lag, self._reloads, interfaces)

    async def reload(self) -> list[str]:
        """Says what changed. If it raises UserError, nothing has."""
        async with self._reloading:
            if self.is_stopping:
                raise UserError("The gateway is stopping, so it was not reloaded.")
            process.notify_reloading()
            try:
                changed = self._apply(*await self._read())
            except (UserError, OSError) as error:
                self._reloads.failed += 1
                self._reloads.error = str(error)
                self.journal.warn(time.monotonic_ns(), f"Reload failed, so the old config still runs: {error}")
                raise UserError(f"{error} The gateway still runs its old config.") from None
            finally:
                if not self.is_stopping:
                    process.notify("READY=1")
            self._reloads.applied += 1
            self._reloads.error = None
            self.journal.info(time.monotonic_ns(), f"Reloaded: {'; '.join(changed) or 'nothing has changed'}.")
            return changed

    def _lay_paths(self, wiring: Wiring) -> None:
        self.pump.tcp.listen_on(wiring.tcp_listener)
        ways = {way_of(peer, path): path for peer, path in wiring.config.paths}
        self.pump.ways = {way: path for way, path in ways.items() if way}

    async def _read(self) -> tuple[Config, Identity]:
        with trio.move_on_after(READING_S):
            return await trio.to_thread.run_sync(self._source.read, abandon_on_cancel=True)
        raise UserError(f"{self._source.path} or its key could not be read in {READING_S} s. Check the disk.")

    def _apply(self, config: Config, identity: Identity) -> list[str]:
        """There is no checkpoint in here, so forwarding sees the old config or the new, and never a part of each."""
        if self.is_stopping:
            raise UserError("The gateway is stopping.")
        old, is_same_key = self.wiring, identity.fingerprint == self.cipher.fingerprint
        cipher = self.cipher if is_same_key else DtlsCipher(identity)
        new = Wiring(self._source.path, config, self.journal, old)
        try:
            self.pump.catch_up([lan for lan in old.lans if lan not in new.lans])
            self.site.reconfigure(time.monotonic_ns(), config, cipher)
        except BaseException:
            new.abandon()
            raise
        self.wiring, self.cipher, self.resolver.family = new, cipher, new.wan.family
        new.take_over(self._source.event_types)
        self.pump.rewire(new.wan, new.lans, _dscps(config), new.recorders)
        self._lay_paths(new)
        self.site.query.host = self.counters()
        self.on_rewired(old, new)
        old.close(successor=new)
        warn_if_exposed(config.site.key, self.journal)
        return [*changes(old.config, config), *([] if is_same_key else [f"the key is now {cipher.fingerprint}"])]


def warn_if_exposed(key: Path, journal: Journal) -> None:
    if text := exposure(key):
        journal.warn(time.monotonic_ns(), text)


def _dscps(config: Config) -> dict[str, int]:
    return {peer.name: peer.dscp for peer in config.peers}
