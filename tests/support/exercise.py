"""Two real gateways and a line between them, in simulated time, for tests that read as small stories.

    exercise = two_sites(rate="56kbit", loss="5%")
    exercise.near.send(shot)
    exercise.run(seconds=1)
    assert exercise.far.payloads() == [shot]

Every time that a story gives or gets counts from the moment at which `two_sites` returned.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from gateway.base.clock import SECOND, to_ns
from gateway.base.journal import Note
from gateway.base.snapshot import PeerSnapshot, Snapshot
from gateway.config.model import Config
from gateway.config.units import parse_duration_s, parse_rate_bps, parse_share
from gateway.lab.clock import Clock
from gateway.lab.line import LineSettings
from gateway.lab.node import Node
from gateway.lab.simulated_lan import Datagram
from gateway.lab.simulation import Simulation, address_of, fingerprint_of
from gateway.observe import findings
from gateway.observe.exercise import document

Keys = dict[str, Any]  # as in the TOML file

# LAN settings under which a parked entity of simulator 1:1 gets heartbeats and an ending from its first report on.
KNOWN = {"timeouts": {"1:1": "12s"}}


def site_config(name: str, peers: Sequence[Keys], lans: Keys | Sequence[Keys] | None = None, **tables: Any) -> Config:
    """A config with all that is required filled in. Each peer needs a name and a rate."""
    lans = [lans or {}] if lans is None or isinstance(lans, dict) else lans
    sockets = [{"listen": f"127.0.0.1:{3000 + n}", "send_to": f"127.0.0.1:{4000 + n}"} for n in range(len(lans))]
    return Config.model_validate(
        {
            **tables,
            "site": {"name": name, "key": f"{name}.pem", **tables.get("site", {})},
            "lan": [{"protocol": "dis", **ends, **lan} for ends, lan in zip(sockets, lans, strict=True)],
            "peer": [{"fingerprint": fingerprint_of(peer["name"]), **peer} for peer in peers],
        }
    )


def dial(index: int, path: int = 0) -> Keys:
    """The key that makes a peer, or one of its paths, dial the site that was added at that index."""
    host, port = address_of(index)
    return {"address": f"{host}:{port + path}"}


class Place:
    """One site of an exercise: its simulators, its gateway, and what its LANs heard from the gateway."""

    def __init__(self, exercise: "Exercise", node: Node) -> None:
        self.node = node
        self.heard_on: list[list[Datagram]] = [[] for _ in node.config.lans]
        self.heard = self.heard_on[0] if self.heard_on else []
        self.notes: list[Note] = []
        self._exercise = exercise
        node.on_lan = self._hear
        node.on_note = lambda note: self.notes.append(replace(note, time_ns=exercise.now_ns))

    @property
    def replicator(self):
        """That of the first peer, for tests that must reach inside."""
        return next(iter(self.node.site._ports.peers.values())).replicator

    def send(self, payload: bytes, after_s: float = 0, lan: int = 0) -> None:
        self.play([(0, payload)], lan, after_s)

    def play(self, datagrams: Iterable[Datagram], lan: int = 0, after_s: float = 0) -> None:
        """Put (time_ns, payload) pairs on a LAN. Their times count from now, and they may go on for ever."""
        start_ns = self._exercise.simulation.now_ns + to_ns(after_s)
        self.node.play(((start_ns + time_ns, payload) for time_ns, payload in datagrams), lan)

    def payloads(self, lan: int = 0) -> list[bytes]:
        return [payload for _, payload in self.heard_on[lan]]

    def said(self, words: str) -> list[str]:
        """The notes in the journal that hold these words."""
        return [note.text for note in self.notes if words in note.text]

    def snapshot(self) -> Snapshot:
        return self.node.snapshot()

    def peer(self, index: int = 0) -> PeerSnapshot:
        return self.snapshot().peers[index]

    @property
    def local_ns(self) -> int:
        return self.node.clock.local_ns(self._exercise.simulation.now_ns)

    def sites(self) -> dict[str, Keys]:
        """As `status --all` lists them."""
        snapshot = self.snapshot()
        return {each["site"]: each for each in document(snapshot.exercise, snapshot.site, ())["sites"]}

    def shots(self, party: str = "*", only_lost: bool = False) -> list[Keys]:
        return list(filter(None, self.node.site.management.listed_shots(self.local_ns, party, only_lost, 10**6)))[::-1]

    def explain(self, pattern: str) -> Keys:
        return findings.explanation(*self._ask("entities", pattern))

    def top(self) -> Keys:
        return findings.talkers(*self._ask("lines"))

    def _ask(self, *question):
        inquiry = self.node.site.ask(self.local_ns, *question)
        self.node.step_clock(0)
        self._exercise.run_until(lambda: inquiry.is_done, 7)
        return inquiry.findings, self.snapshot().exercise, self.node.config.site.name

    def kill(self) -> None:
        self.node.kill()

    def close(self) -> None:
        self.node.close()

    def restart(self, after_s: float = 0) -> None:
        """Kill the gateway, and start a new one after a while."""
        self.node.kill()
        if after_s:
            self._exercise.after(after_s, self.node.start)
        else:
            self.node.start()

    def step_clock(self, seconds: float) -> None:
        self.node.step_clock(to_ns(seconds))

    def _hear(self, time_ns: int, lan: int, payloads: list[bytes]) -> None:
        self.heard_on[lan].extend((time_ns - self._exercise.start_ns, payload) for payload in payloads)


class Exercise:
    """Any number of sites. Call `add` and `simulation.connect` for each, and then `begin`."""

    def __init__(self, seed: int = 1) -> None:
        self.simulation = Simulation(seed)
        self.start_ns = 0

    @property
    def now_ns(self) -> int:
        return self.simulation.now_ns - self.start_ns

    def add(self, config: Config, clock: Clock | None = None) -> Place:
        return Place(self, self.simulation.add(config, clock))

    def begin(self, connected: bool = True) -> None:
        for node in self.simulation.nodes:
            node.start()
        if connected:
            assert self.simulation.run_until(self.simulation.links_are_up, 300 * SECOND), "no link came up"
            self.run(seconds=1)
        self.start_ns = self.simulation.now_ns

    def run(self, seconds: float) -> None:
        self.simulation.run(self.simulation.now_ns + to_ns(seconds))

    def run_until(self, holds: Callable[[], object], within_s: float = 60) -> None:
        assert self.simulation.run_until(lambda: bool(holds()), to_ns(within_s)), f"not so after {within_s} s"

    def settle(self, within_s: float = 60) -> None:
        """Run until all that was sent has been heard and no queue holds anything."""
        self.run_until(self.simulation.is_idle, within_s)

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        self.simulation.at(self.simulation.now_ns + to_ns(seconds), action)


class TwoSites(Exercise):
    """`outward` is the route from near to far, and `back` the other one."""

    def __init__(self, seed: int, configs: Sequence[Config], clocks: Sequence[Clock], line: LineSettings) -> None:
        super().__init__(seed)
        self.near, self.far = map(self.add, configs, clocks)
        self.outward = self.simulation.connect(self.near.node, self.far.node, line, configs[0].peers[0].overhead)
        self.back = self.simulation.connect(self.far.node, self.near.node, line, configs[1].peers[0].overhead)

    def change_line(self, **settings: Any) -> None:
        """From now on, in both directions. The names are those of `LineSettings`, such as `rate_bps` and `loss`."""
        for route in self.outward, self.back:
            route.line.settings = replace(route.line.settings, **settings)

    def cut(self, seconds: float, after_s: float = 0) -> None:
        """An outage in both directions."""
        from_s = (self.simulation.now_ns - self.outward.line.start_ns) / SECOND + after_s
        self.change_line(outages=(*self.outward.line.settings.outages, (from_s, from_s + seconds)))


def two_sites(
    rate: str = "1544kbit",
    delay: str = "50ms",
    jitter: str = "0ms",
    loss: str = "0%",
    seed: int = 1,
    *,
    peer: Keys | None = None,
    near_peer: Keys | None = None,
    far_peer: Keys | None = None,
    near_lan: Keys | Sequence[Keys] | None = None,
    far_lan: Keys | Sequence[Keys] | None = None,
    priority: Sequence[Keys] = (),
    line: Keys | None = None,
    near_clock: Clock | None = None,
    far_clock: Clock | None = None,
    connected: bool = True,
) -> TwoSites:
    """The near site dials the far one, and the link is up on return. The two clocks are hours apart.

    `peer` holds config keys for both ends, `near_peer` for the near site's [[peer]] table only, and `far_peer` for
    the far site's. `line` overrides `LineSettings`, for a line that is not what the configs say.
    """
    shared = {"rate": rate, **(peer or {})}
    configs = (
        site_config("near", [{"name": "far", **dial(1), **shared, **(near_peer or {})}], near_lan, priority=priority),
        site_config("far", [{"name": "near", **shared, **(far_peer or {})}], far_lan, priority=priority),
    )
    clocks = near_clock or Clock(1_000 * SECOND + 137), far_clock or Clock(20_000 * SECOND + 123_456_789)
    settings = LineSettings(parse_rate_bps(rate), parse_duration_s(delay), parse_duration_s(jitter), parse_share(loss))
    sites = TwoSites(seed, configs, clocks, replace(settings, **(line or {})))
    sites.begin(connected)
    for route in sites.outward, sites.back:
        route.line.start_ns = sites.start_ns
        route.sent_bytes = route.sent_datagrams = 0
    return sites
