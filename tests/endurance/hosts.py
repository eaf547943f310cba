"""The day's three simulated hosts: two of the near site, on one LAN, and one of the far. Each link has two paths."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from gateway.base.batch import Batch
from gateway.base.clock import SECOND
from gateway.config.model import Config
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.lab.simulated_lan import Datagram
from gateway.lab.simulation import Route
from gateway.link.contract import TICK_NS
from gateway.wire.sending_port import sending_port
from tests.endurance.reloads import ABSENT_PEER, INTEREST, Tables
from tests.support.exercise import Exercise, Place, dial, site_config

NEAR, FAR = 0, 1
LINES = {"main": LineSettings(96_000, 0.05, 0.01), "second": LineSettings(32_000, 0.12, 0.01)}
OTHER_HOST = 1 << 16 | sending_port("near")  # an address and a port, as in a `Batch`


def first_tables() -> tuple[Tables, Tables]:
    paths = [{"name": name, "rate": f"{line.rate_bps}bit"} for name, line in LINES.items()]
    dialled = [path | dial(FAR, number) for number, path in enumerate(paths)]
    absent = {**ABSENT_PEER, "queue_size": "100kB"}
    return (
        {"site": {"name": "near"}, "lan": [{}], "peer": [{"name": "far", "path": dialled}, absent]},
        {"site": {"name": "far"}, "lan": [{}], "peer": [{"name": "near", "path": paths}], "interest": INTEREST},
    )


def _config(tables: Tables, is_standby: bool = False) -> Config:
    rest = {name: table for name, table in tables.items() if name not in ("peer", "lan")}
    rest["site"] = tables["site"] | {"standby": is_standby}
    return site_config(tables["site"]["name"], tables["peer"], tables["lan"], **rest)


class Hosts(Exercise):
    """`near` is whichever host serves that site, and `standby` the other."""

    def __init__(self, seed: int, on_lan: Callable[[int, bytes], None]) -> None:
        """`on_lan` gets a side, and a PDU that a gateway has put on its LAN."""
        super().__init__(seed)
        self._tables, self._on_lan = list(first_tables()), on_lan
        # In the second hour, one clock passes 2**32 ticks; and the other, after 13 months, a lap of 2**32 ms.
        self.standby = self.add(_config(self._tables[NEAR], True), Clock(2**32 * TICK_NS - 5000 * SECOND))
        self.far = self.add(_config(self._tables[FAR]), Clock(8 * 2**32 * 10**6 - 6000 * SECOND, drift_ppm=60))
        self.near = self.add(_config(self._tables[NEAR]), Clock(2**32 * TICK_NS - 5500 * SECOND, drift_ppm=-20))
        self.places = self.near, self.far, self.standby
        self.routes = {name: list(self._lay(number, line)) for number, (name, line) in enumerate(LINES.items())}
        for place in self.places:
            place.node.on_lan, place.node.on_note = partial(self._say, place), lambda note: None

    def play(self, side: int, datagrams: list[Datagram]) -> None:
        for place in self._hosts_of(side):
            place.play(datagrams)

    def reload(self, side: int, tables: Tables) -> None:
        self._tables[side] = tables
        for place in self._hosts_of(side):
            place.node.reload(_config(tables, place is self.standby))

    def set_loss(self, loss: float) -> None:
        self._change(LINES, loss=loss)

    def cut(self, lines: Iterable[str], after_s: float, seconds: float) -> None:
        from_s = self.simulation.now_ns / SECOND + after_s
        self._change(lines, outages=((from_s, from_s + seconds),))

    def restart(self, side: int, after_s: float) -> None:
        """With no help from the standby."""
        self.reload(side, self._tables[side])
        self._hosts_of(side)[0].restart(after_s)

    def fail_over(self, is_planned: bool, gap_s: float) -> None:
        """The serving host is demoted, or else dies and soon returns as the standby."""
        old, new = self.near, self.standby
        self.near, self.standby = new, old
        if is_planned:
            old.node.demote()
        else:
            old.kill()
            old.node.reload(_config(self._tables[NEAR], is_standby=True))
            self.after(gap_s + 20, old.node.start)
        self.after(gap_s, new.node.promote)

    def _hosts_of(self, side: int) -> tuple[Place, ...]:
        return (self.near, self.standby) if side == NEAR else (self.far,)

    def _lay(self, path: int, line: LineSettings) -> Iterable[Route]:
        for host in self.near, self.standby:
            for one, other in (host, self.far), (self.far, host):
                route = self.simulation.connect(one.node, other.node, replace(line, duplication=0.002))
                route.paths = (path,)
                yield route

    def _change(self, lines: Iterable[str], **settings: object) -> None:
        for route in (route for name in lines for route in self.routes[name]):
            route.line.settings = replace(route.line.settings, **settings)

    def _say(self, place: Place, _time_ns: int, lan: int, payloads: list[bytes]) -> None:
        if lan != 0:
            return
        for pdu in payloads:
            self._on_lan(FAR if place is self.far else NEAR, pdu)
        other = self.standby if place is self.near else self.near
        if place is not self.far and other.node.site:
            # The other host reads them now, and deals with them at its next turn.
            batch = Batch.of(payloads, other.local_ns)
            batch.spans["source"] = OTHER_HOST
            other.node.site.receive_lan(other.local_ns, 0, batch)
