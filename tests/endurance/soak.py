"""Twenty minutes of real gateways and a console on loopback, with speech, loss, outages, takeovers and reloads."""

import argparse
import math
import re
import select
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from gateway.lab.demo.line import EmulatedLine
from gateway.lab.line import Line, LineSettings
from tests.endurance.force import Force
from tests.endurance.judge import BULK, SHOT, Judge
from tests.endurance.live_sites import Host, Lan, spelled
from tests.endurance.memory import PAGING_IN_MB, Footprint
from tests.endurance.nets import Nets
from tests.endurance.reloads import INTEREST
from tests.endurance.verdict import Verdict
from tests.endurance.watchers import Browser
from tests.support.gateways import start, wait_until_linked

LINES = {"main": LineSettings(256_000, 0.05, 0.01), "second": LineSettings(128_000, 0.12, 0.01)}
LOSS, LOSSY_FROM_S, LOSSY_S = 0.05, 35, 60  # of every 100 s
# Each second of the first 1,200 at which lines are cut, with which and for how long.
CUTS = {200: (LINES, 3), 500: (LINES, 20), 800: (LINES, 70)}
CUTS |= {20: (["main"], 15), 320: (["second"], 30), 650: (["main"], 60)}
HANDOVERS_S = 50, 1100
DEATH_S, PROMOTION_S, RETURN_S = 120, 122, 130
MOST_LINES_A_MINUTE = 30
JITTER_S = 2
LATEST_S = 0.25  # a simulator that is later than this seems to stray, and its speech is too late to play


class Soak:
    def __init__(self, stack: ExitStack, folder: Path, seed: int) -> None:
        self._start_s, self.verdict = math.inf, Verdict(self._now_s)
        self.hosts = self._serving, self._standby, far = [
            Host(stack, folder / place, name) for place, name in (("first", "near"), ("spare", "near"), ("far", "far"))
        ]
        self._lines: dict[str, list[Line]] = {name: [] for name in LINES}
        self._connect(stack, far, seed)
        self._lans = Lan(stack, self._serving, self._standby), Lan(stack, far)
        self._forces = Force(1, 100, seed), Force(2, 10, seed)
        self._nets = Nets(1, talkers=(1, 6, 2, 12, 1)), Nets(2, talkers=(1, 5))
        self.judges = {name: Judge(partial(self._complain, name), 5, JITTER_S) for name in ("near", "far")}
        self._coming: list[tuple[float, int, bytes]] = []  # PDUs, each with its time and its side. The soonest is last
        self._operator, self._orders = stack.enter_context(ThreadPoolExecutor(1)), list[Future[object]]()
        start(*self.hosts)
        wait_until_linked(self._serving, far)
        for host in self.hosts:
            host.plan_reloads()
        self.browser = Browser(self.verdict.complain, lambda: self.judges["near"].is_calm(self._now_s()))
        self.console = Footprint()
        self.browser.open(stack, far.config, "near")
        far.tell("status")  # the first use imports much, which would make the simulators late
        self._start_s = time.monotonic()
        self._upset(0, 0, (SHOT,))  # until the far site has said where its viewers are

    def run(self, seconds: int) -> None:
        for time_s in range(seconds):
            self._play_and_listen(until_s=time_s)
            self._trouble(time_s)
            for side, judge in enumerate(self.judges.values()):
                if time_s % 10 == 4:
                    judge.audit(self._now_s())
                sent = [(time_s, pdu) for pdu in self._forces[side].second(time_s)]
                sent += self._nets[side].conversation(time_s) if time_s % 10 == 9 else ()
                self._coming[:0] = [(at_s, side, pdu) for at_s, pdu in reversed(sent)]
            self._coming.sort(key=lambda each: -each[0])
            self._operate(time_s, may_reload=time_s < seconds - 5)
        self.browser.close()
        for order in self._orders:
            order.result()

    def judge_host(self, host: Host, minutes: int) -> None:
        require, name = self.verdict.require, f"the {host.folder.name} host"
        print(f"{name}: {host.metric('process_cpu_seconds_total'):.0f} CPU s, reloads {dict(host.reloads)}")
        for outcome, count in host.reloads.items():
            require(host.metric("config_reloads_total", outcome=outcome) == count, f"{name} has missed a reload")
        for counter in ("peer_malformed_datagrams", "lan_kernel_dropped_datagrams", "lan_unsent_datagrams"):
            require(not host.metric(f"{counter}_total"), f"{name} has counted {counter}")
        self.judge_footprint(name, host.footprint, PAGING_IN_MB)
        require(host.stop() == 0, f"{name} did not stop in good order")
        errors, lines = re.findall(r"(?m)^\S+ (?:ERROR|CRITICAL) .*", host.log), host.log.count("\n")
        print(f"{name}: {lines} lines of log, of which {len(errors)} are errors")
        require(all(host.config.name in each or "reload" in each for each in errors), f"{name} has logged an error")
        require("Traceback" not in host.log and lines < 20 + MOST_LINES_A_MINUTE * minutes, f"{name}'s log is not calm")

    def judge_footprint(self, name: str, footprint: Footprint, most_resident_mb: float) -> None:
        self.verdict.require_flat(f"{name}'s resident MB", footprint.residents_mb, most_resident_mb)
        self.verdict.require_flat(f"{name}'s heap MB", footprint.heaps_mb, 5)
        self.verdict.require_flat(f"{name}'s open files", footprint.files, 2)  # a second LAN comes and goes

    def _connect(self, stack: ExitStack, far: Host, seed: int) -> None:
        """Each host of the near site has two lines of its own."""
        paths = [{"name": name, "rate": f"{line.rate_bps}bit"} for name, line in LINES.items()]
        for host in self._serving, self._standby:
            dialled = []
            for path in paths:
                relay = EmulatedLine(replace(LINES[path["name"]], duplication=0.002), seed := seed + 100)
                stack.callback(relay.close)
                relay.join(host.wan, far.wan)
                self._lines[path["name"]] += relay.lines
                dialled.append(path | {"address": spelled(relay.address)})
            host.knows(far, rate=None, path=dialled)
        far.knows(self._serving, rate=None, path=paths)
        far.tables = {"interest": INTEREST}
        self._standby.stand_by_for(self._serving)

    def _operate(self, time_s: int, may_reload: bool) -> None:
        """Whatever waits for a gateway is done in another thread, so that the simulators keep time."""
        for number, host in enumerate(self.hosts):
            host.is_ready = host.is_ready or (host.process is not None and "is ready" in host.log)
            if host.is_ready and may_reload and time_s % 20 == (7, 12, 17)[number]:
                host.reload()
            if host.is_ready and time_s % 10 == 3:
                self._order(host.footprint.sample, host.process.pid)
                self._order(host.get, "/metrics")
        if time_s % 10 == 3:
            self._order(self.console.sample, self.browser.process.pid)

    def _order(self, action: Callable[..., object], *arguments: object) -> None:
        self._orders.append(self._operator.submit(action, *arguments))

    def _trouble(self, time_s: int) -> None:
        if time_s % 100 == LOSSY_FROM_S:
            self._change(LINES, loss=LOSS)
            for judge in self.judges.values():
                judge.line_loses(time_s, LOSSY_S)
        elif time_s % 100 == LOSSY_FROM_S + LOSSY_S:
            self._change(LINES, loss=0)
        if time_s % 1200 in CUTS:
            self._cut(time_s, *CUTS[time_s % 1200])
        if time_s % 1200 in HANDOVERS_S:
            self._order(self._serving.tell, "demote")
            self._promote(time_s)
        elif time_s == DEATH_S:
            self._serving.die()
            self._upset(time_s, PROMOTION_S - DEATH_S, (BULK,))
        elif time_s == PROMOTION_S:
            self._promote(time_s)
        elif time_s == RETURN_S:
            self._standby.start()

    def _promote(self, time_s: int) -> None:
        self._serving, self._standby = self._standby, self._serving
        self._order(self._serving.tell, "promote")
        self.judges["far"].forget_manners(time_s)
        self._upset(time_s, 3, (BULK,))

    def _cut(self, time_s: int, lines: Iterable[str], seconds: int) -> None:
        for line in (line for name in lines for line in self._lines[name]):
            line.start_ns = time.monotonic_ns()
        self._change(lines, outages=((0, seconds),))
        for judge in self.judges.values():
            if lines is LINES:
                judge.outage(time_s, seconds)
            else:
                judge.path_is_cut(time_s)

    def _change(self, lines: Iterable[str], **settings: object) -> None:
        for line in (line for name in lines for line in self._lines[name]):
            line.settings = replace(line.settings, **settings)

    def _upset(self, time_s: float, seconds: float, may_lose: tuple[str, ...]) -> None:
        for judge in self.judges.values():
            judge.upset(time_s, seconds, may_lose)

    def _complain(self, source: str, text: str) -> None:
        self.verdict.complain(f"from {source}: {text}")

    def _now_s(self) -> float:
        return time.monotonic() - self._start_s

    def _play_and_listen(self, until_s: float) -> None:
        judges, coming = list(self.judges.values()), self._coming
        outputs = {host.output: (side, host) for side, lan in enumerate(self._lans) for host in lan.hosts}
        while True:
            while coming and coming[-1][0] <= self._now_s():
                at_s, side, pdu = coming.pop()
                if self._now_s() > at_s + LATEST_S:
                    self.verdict.void("this host is too busy to judge by")
                judges[side].sent(at_s, pdu)
                self._lans[side].say(pdu)
            wait_s = min(until_s, coming[-1][0] if coming else until_s) - self._now_s()
            if not (ready := select.select(outputs, [], [], max(0, wait_s))[0]) and self._now_s() >= until_s:
                return
            for side, host in (outputs[each] for each in ready):
                judges[1 - side].heard(self._now_s(), self._lans[side].take_output(host))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        soak = Soak(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.seed)
        soak.run(60 * options.minutes)
        for name, judge in soak.judges.items():
            print(f"from {name}: {judge.summary}")
            judge.require_both_kinds_of_speech()
        print(f"the console: {soak.browser.summary}")
        soak.judge_footprint("the console", soak.console, 5)
        for host in soak.hosts:
            soak.judge_host(host, options.minutes)
    soak.verdict.exit()


if __name__ == "__main__":
    main()
