"""What `plan` is asked: the traffic, the line and its faults, and the gateways' settings."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from gateway.config.errors import shown
from gateway.config.filters import Interest
from gateway.config.lines import PeerPath
from gateway.config.model import Config, HostPort, Lan, read_rate
from gateway.config.units import format_rate, parse_duration_s
from gateway.lab.line import ANY_MTU, LineSettings
from gateway.lab.simulation import address_of, fingerprint_of
from gateway.link.path import TCP_MORE_BYTES

MAX_FAULT_TIME_S = 24 * 3600
SITES = "near", "far"


@dataclass(frozen=True, slots=True)
class Span:
    """Seconds after the first packet."""

    from_s: float
    to_s: float

    @classmethod
    def parse(cls, text: str) -> "Span":
        """From "30s-40s", or from "30s+10s"."""
        match = re.fullmatch("([^-+\u2013]+)([-+\u2013])([^-+\u2013]+)", text.strip())
        if match is None:
            raise ValueError(f'{shown(text)} is not a span of time. Write "30s-40s", or "30s+10s" for the same.')
        from_s, second_s = parse_duration_s(match[1]), parse_duration_s(match[3])
        to_s = from_s + second_s if match[2] == "+" else second_s
        if to_s <= from_s:
            raise ValueError(f'{shown(text)} does not end after it begins. Write "30s-40s", or "30s+10s" for the same.')
        if to_s > MAX_FAULT_TIME_S:
            raise ValueError(f"{shown(text)} ends more than 24 hours after the first packet. Write an earlier span.")
        return cls(from_s, to_s)


@dataclass(frozen=True, slots=True)
class Bottleneck:
    """A real rate below the one that the gateways are told."""

    rate_bps: float
    span: Span = Span(0, math.inf)

    @classmethod
    def parse(cls, text: str) -> "Bottleneck":
        """From "56kbit", or from "56kbit@30s-60s"."""
        rate, at, span = text.partition("@")
        return cls(read_rate(rate), Span.parse(span)) if at else cls(read_rate(rate))


@dataclass(frozen=True, slots=True)
class PlanQuestion:
    """All but the rate, of which there may be several. The line is the same in both directions."""

    capture: Path
    far_capture: Path | None = None
    port: int | None = None
    delay_s: float = 0.05
    jitter_s: float = 0.0
    loss: float = 0.0
    wander_s: float = 0.0
    burst_s: float = 0.0
    path_mtu: int | None = None
    buffer_s: float = 0.25
    outages: tuple[Span, ...] = ()
    bottlenecks: tuple[Bottleneck, ...] = ()
    fidelity: str = "standard"
    seed: int = 1
    judges_back: bool = True  # false if the far capture is only for its viewers and its load
    settings: Config | None = None  # a real config, cut down to the one peer and the one LAN that are planned for
    far_settings: Config | None = None  # for its interest and areas
    lans: tuple[tuple[Lan, ...], tuple[Lan, ...]] | None = None  # of each site, once their dialects are known

    @property
    def filters(self) -> bool:
        """Whether anything may be left out on purpose."""
        has_interest = self.far_settings is not None and self.far_settings.interest != Interest.model_validate({})
        return bool(self.settings and self.settings.rules) or (has_interest and self.fidelity != "exact")

    @property
    def path_sets(self) -> dict[float, tuple[PeerPath, ...]]:
        """By their total rate: the peer's paths that are in use after any one has failed, and while none has."""
        paths = self.settings.peers[0].paths if self.settings and self.settings.peers else ()
        always = tuple(each for each in paths if each.name and each.use == "always")
        backups = tuple(each for each in paths if each.use == "backup")
        sets = [*(tuple(each for each in always if each is not failed) or backups for failed in always), always]
        return {sum(path.rate_bps for path in each): each for each in sets if each}

    @property
    def last_change_s(self) -> float:
        """When the last fault has begun or ended."""
        spans = (*self.outages, *(each.span for each in self.bottlenecks))
        return max((span.to_s if span.to_s < math.inf else span.from_s for span in spans), default=0.0)

    def real_rate_bps(self, rate_bps: float, time_s: float) -> float:
        return min(
            [rate_bps, *(each.rate_bps for each in self.bottlenecks if each.span.from_s <= time_s < each.span.to_s)]
        )

    def clean_line(self, rate_bps: float) -> LineSettings:
        """The line on which the gateways meet, before the first packet."""
        return LineSettings(rate_bps, self.delay_s, self.jitter_s, mtu=self.path_mtu or ANY_MTU)

    def line(self, rate_bps: float) -> LineSettings:
        changes_s = sorted({time_s for each in self.bottlenecks for time_s in (each.span.from_s, each.span.to_s)})
        return LineSettings(
            rate_bps,
            self.delay_s,
            self.jitter_s,
            self.loss,
            buffer_s=self.buffer_s,
            wander_s=self.wander_s,
            burst_s=self.burst_s,
            mtu=self.path_mtu or ANY_MTU,
            outages=tuple((span.from_s, span.to_s) for span in self.outages),
            rates=tuple((time_s, self.real_rate_bps(rate_bps, time_s)) for time_s in changes_s if time_s < math.inf),
        )

    def config(self, index: int, rate_bps: float) -> Config:
        """Of the near site (0), which dials, or of the far site (1). They differ only in what they filter."""
        other = SITES[1 - index]
        address = None if index else "{}:{}".format(*address_of(1))
        peer = {"name": other, "address": address, "fingerprint": fingerprint_of(other), "fidelity": self.fidelity}
        plain = Config.model_validate(
            {
                "site": {"name": SITES[index], "key": "unused.pem"},
                "lan": [{"name": "lan", "listen": "127.0.0.1:3000", "send_to": "127.0.0.1:3001"}],
                "peer": [peer | {"rate": format_rate(rate_bps)}],
            }
        )
        config = plain if self.settings is None else _with_settings(plain, self.settings)
        paths = tuple(_simulated(path, number, index) for number, path in enumerate(self.path_sets.get(rate_bps, ())))
        config = config.model_copy(update={"peers": (config.peers[0].model_copy(update={"named_paths": paths}),)})
        config = config.model_copy(update={"lans": self.lans[index]}) if self.lans else config
        if index:
            wants = self.far_settings or plain
            return config.model_copy(update={"interest": wants.interest, "areas": wants.areas, "rules": ()})
        rules = tuple(rule.model_copy(update={"peers": (), "direction": "out"}) for rule in config.rules)
        return config.model_copy(update={"rules": rules})


def _simulated(path: PeerPath, number: int, site: int) -> PeerPath:
    """Of TCP, only the headers are simulated."""
    host, port = address_of(1)
    overhead = path.overhead + TCP_MORE_BYTES * (path.transport == "tcp")
    plain = {"use": "always", "transport": "udp", "interface": None, "source": None, "uplink_bps": None}
    return path.model_copy(
        update={**plain, "overhead": overhead, "address": None if site else HostPort(host, port + number)}
    )


def _with_settings(plain: Config, settings: Config) -> Config:
    """The real config, but for who and where the sites are, and the rate and fidelity that were asked about.

    A cap on a LAN is left out too, since it says nothing about the line.
    """
    peer = plain.peers[0]
    fixed = {name: getattr(peer, name) for name in {*peer.model_fields_set, "address", "spoke"}}
    return settings.model_copy(
        update={
            "site": settings.site.model_copy(update={"name": plain.site.name}),
            "lans": tuple(lan.model_copy(update={"max_entities": None}) for lan in settings.lans) or plain.lans,
            "peers": tuple(each.model_copy(update=fixed) for each in settings.peers) or plain.peers,
        }
    )
