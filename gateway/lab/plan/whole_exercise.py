"""A plan for every link of an exercise file, in both directions.

Each direction is one trial. What crosses it is the traffic of every site on its sending side, played together.
"""

import heapq
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from gateway.base.batch import Batch
from gateway.base.clock import SECOND
from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.config.exercise import Exercise
from gateway.config.model import Config
from gateway.lab.plan import planner
from gateway.lab.plan.dialects import with_dialects
from gateway.lab.plan.question import PlanQuestion
from gateway.lab.plan.verdict import Fit, Verdict
from gateway.wire.capture import CaptureWriter, read_datagrams
from gateway.wire.formats import holds_simnet, read_simnet

TRANSLATION_NS = SECOND // 50
LEAST_RATE_BPS = 4800


@dataclass(frozen=True, slots=True)
class Way:
    """One direction of one link."""

    sender: str
    receiver: str
    rate_bps: float
    sources: tuple[str, ...]  # the sites whose traffic it carries
    verdict: Verdict | None = None  # None if it carries nothing
    is_shared: bool = False  # the sender's uplink cannot give it all of its rate

    @property
    def grade(self) -> Fit:
        return self.verdict.grade if self.verdict else Fit.FITS

    @property
    def mean_bps(self) -> float:
        return self.verdict.result.mean_bps if self.verdict else 0.0


@dataclass(frozen=True, slots=True)
class ExercisePlan:
    exercise: Exercise
    configs: Mapping[str, Config]
    captures: Mapping[str, Path]
    question: PlanQuestion  # its line, faults and seed are those of every link
    terrain: dict[str, Any]
    show: Tell
    say: Tell

    def ways(self) -> list[Way]:
        judged = []
        for name, config in self.configs.items():
            peers = [each for each in config.peers if each.name in self.configs]
            ways = [self._judged(Way(name, each.name, each.rate_bps, self._behind(name, each.name))) for each in peers]
            share_bps = _fair_share_bps(config.site.uplink_bps, [each.mean_bps for each in ways])
            judged += [
                self._judged(replace(each, rate_bps=share_bps, is_shared=True)) if each.mean_bps > share_bps else each
                for each in ways
            ]
        return judged

    def _behind(self, sender: str, receiver: str) -> tuple[str, ...]:
        """The sites with a capture whose traffic the sender has for the receiver."""
        sites = [sender, *(each for peer in self._relayed(sender, receiver) for each in self._behind(peer, sender))]
        return tuple(each for each in sites if each in self.captures)

    def _relayed(self, site: str, peer: str) -> list[str]:
        """The site's other peers, between which and that one it relays."""
        is_spoke = self.exercise.member(peer).hub == site
        others = [each for each in self.exercise.peers_of(self.exercise.member(site)) if each.name != peer]
        return [each.name for each in others if is_spoke or each.hub == site]

    def _judged(self, way: Way) -> Way:
        if not way.sources:
            return way
        config, far = self.configs[way.sender], self.configs[way.receiver]
        (peer,) = (each for each in config.peers if each.name == way.receiver)
        rules = tuple(rule for rule in config.rules if rule.applies(peer.name, "out"))
        # A hub asks for all that its peers want, which is taken to be everything.
        is_choosy = far.interest.is_choosy and not self._relayed(way.receiver, way.sender)
        with tempfile.TemporaryDirectory(prefix="longhaul-plan-") as folder:
            is_alone = way.sources == (way.sender,) and not is_choosy
            question = replace(
                self.question,
                capture=self.captures[way.sender] if is_alone else self._merged(way.sources, Path(folder, "near.pcap")),
                far_capture=self._merged((way.receiver,), Path(folder, "far.pcap"))
                if is_choosy and way.receiver in self.captures
                else None,
                port=self.question.port if is_alone else None,
                fidelity=peer.fidelity,
                settings=config.model_copy(update={"peers": (peer,), "lans": config.lans[:is_alone], "rules": rules}),
                far_settings=None if self._relayed(way.receiver, way.sender) else far.model_copy(update={"lans": ()}),
                judges_back=False,
            )
            title = f"{way.sender} to {way.receiver}: "
            answer = planner.answer(
                with_dialects(question, self.terrain),
                [way.rate_bps],
                show=lambda text: self.show(title + text),
                say=self.say,
            )
        return replace(way, verdict=answer.featured)

    def _merged(self, sites: tuple[str, ...], path: Path) -> Path:
        with CaptureWriter(path) as writer:
            for time_ns, payload in heapq.merge(*map(self._as_dis, sites), key=itemgetter(0)):
                writer.write(time_ns, payload)
        return path

    def _as_dis(self, site: str) -> Iterator[tuple[int, bytes]]:
        """Each capture begins at zero, so they need not have been made together."""
        path, port = self.captures[site], self.question.port
        is_simnet, first_ns = holds_simnet(path, port), None

        def timed() -> Iterator[tuple[int, bytes]]:
            nonlocal first_ns
            for each in (read_simnet if is_simnet else read_datagrams)(
                path, port, lambda text: self.say(f"Warning: {text}")
            ):
                first_ns = each.time_ns if first_ns is None else first_ns
                yield each.time_ns - first_ns, each.payload

        if not is_simnet:
            yield from timed()
            return
        alone = replace(
            self.question,
            capture=path,
            settings=self.configs[site].model_copy(update={"peers": (), "lans": self.configs[site].lans[:1]}),
        )
        if "origin" not in self.terrain and not any(lan.origin for lan in self.configs[site].lans[:1]):
            raise UserError(
                f'The capture of "{site}" is SIMNET, which needs a place on the earth. '
                "Add --origin, or its --site-config."
            )
        lan = with_dialects(alone, self.terrain).config(0, LEAST_RATE_BPS).lans[0]
        assert lan.dialect.to_dis
        to_dis = lan.dialect.to_dis(lan)
        for turn, datagrams in groupby(timed(), lambda each: each[0] // TRANSLATION_NS):
            times_ns, payloads = zip(*datagrams, strict=True)
            yield from to_dis((turn + 1) * TRANSLATION_NS, Batch.of(payloads, times_ns))


def _fair_share_bps(uplink_bps: float | None, demands_bps: list[float]) -> float:
    """The most that one link gets, when the lighter ones have what they need and the rest share equally."""
    left_bps = uplink_bps or float("inf")
    for place, demand_bps in enumerate(sorted(demands_bps)):
        if demand_bps > (share_bps := left_bps / (len(demands_bps) - place)):
            return max(LEAST_RATE_BPS, round(share_bps))
        left_bps -= demand_bps
    return float("inf")
