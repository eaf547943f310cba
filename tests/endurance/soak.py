"""Twenty minutes of two real gateways on loopback, with loss, outages and a reload every ten seconds."""

import argparse
import re
import select
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle
from pathlib import Path

from gateway.lab.demo.line import EmulatedLine
from gateway.lab.line import LineSettings
from tests.endurance.force import Force
from tests.endurance.judge import BULK, SHOT, Judge
from tests.endurance.memory import PAGING_IN_MB, descriptors, heap_mb, resident_mb
from tests.endurance.reloads import INTEREST, Tables, variants
from tests.endurance.verdict import Verdict
from tests.support.gateways import Gateway, start, wait_until_linked
from tests.support.sockets import free_port, udp

RATE_BPS, LOSS = 256_000, 0.05
OUTAGES = ((200, 3), (500, 20), (800, 70))  # when, and for how long
MOST_LINES_A_MINUTE = 30
JITTER_S = 2


def _address(port: int) -> str:
    return f"127.0.0.1:{port}"


class Site(Gateway):
    """A gateway, its simulators, and the judge of what the other site makes of them."""

    def __init__(self, stack: ExitStack, folder: Path, name: str, force: Force, verdict: Verdict) -> None:
        self.wan, self._lan = ("127.0.0.1", free_port()), ("127.0.0.1", free_port())
        super().__init__(stack, folder, name, _address(self.wan[1]))
        self.simulator, self._unheard = stack.enter_context(udp()), stack.enter_context(udp())
        self.lans = [{"listen": _address(self._lan[1]), "send_to": _address(self.simulator.getsockname()[1])}]
        self.force, self.judge = force, Judge(lambda text: verdict.complain(f"from {name}: {text}"), 5, JITTER_S)
        self.reloads: Counter[str] = Counter()
        self.samples: list[tuple[float, float, int]] = []  # resident MB, heap MB and open files

    def plan_reloads(self) -> None:
        """Each variant is followed by the first config, and each round by a file that does not parse."""
        first = {"site": self.site, "lan": self.lans, "peer": self.peers, **self.tables}
        second_lan = {"listen": _address(free_port()), "send_to": _address(self._unheard.getsockname()[1])}
        self._configs = cycle([*(step for each in variants(first, second_lan) for step in (each, first)), None])

    def reload(self) -> None:
        if (tables := next(self._configs)) is None:
            self.config.write_text("[site\n")
        else:
            self._adopt(dict(tables))
        self.reloads["failed" if tables is None else "applied"] += 1
        self.process.send_signal(signal.SIGHUP)

    def play(self, time_s: int) -> None:
        for pdu in self.force.second(time_s):
            self.judge.sent(time_s, pdu)
            self.simulator.sendto(pdu, self._lan)

    def sample(self) -> None:
        pid = self.process.pid
        self.samples.append((resident_mb(pid), heap_mb(pid), descriptors(pid)))
        self.get("/metrics")

    def _adopt(self, tables: Tables) -> None:
        self.site, self.lans, self.peers, self.tables = (
            tables.pop("site"),
            tables.pop("lan"),
            tables.pop("peer"),
            tables,
        )
        self.write_config()


class Soak:
    def __init__(self, stack: ExitStack, folder: Path, seed: int) -> None:
        self.verdict = Verdict(self._now_s)
        self.sites = near, far = [
            Site(stack, folder, name, Force(number, size, seed), self.verdict)
            for name, number, size in (("near", 1, 100), ("far", 2, 10))
        ]
        relay = EmulatedLine(LineSettings(RATE_BPS, 0.05, 0.01, LOSS, duplication=0.002), seed)
        self._lines = relay.lines
        stack.callback(relay.close)
        near.knows(far, address=_address(relay.address[1]), rate=f"{RATE_BPS}bit")
        far.knows(near, rate=f"{RATE_BPS}bit")
        far.tables = {"interest": INTEREST}
        relay.join(near.wan, far.wan)
        start(near, far)
        wait_until_linked(near, far)
        for site in self.sites:
            site.plan_reloads()
        self._start_s = time.monotonic()
        self._upset(0, 0, (SHOT,))  # until the far site has said where its viewers are

    def run(self, seconds: int) -> None:
        for time_s in range(seconds):
            self._listen(until_s=time_s)
            self.verdict.require(self._now_s() < time_s + JITTER_S, "this host is too busy to judge by")
            for side, site in enumerate(self.sites):
                if time_s % 10 == 4:
                    site.judge.audit(self._now_s())
                site.play(time_s)
                if time_s % 20 == 7 + 10 * side and time_s < seconds - 5:
                    site.reload()
                if time_s % 10 == 2:
                    site.sample()
            for outage_s in (length_s for from_s, length_s in OUTAGES if from_s == time_s % 1200):
                self._cut(time_s, outage_s)

    def judge_site(self, site: Site, minutes: int) -> None:
        require, name = self.verdict.require, site.name
        print(f"from {name}: {site.judge.summary}")
        print(f"{name}: {site.metric('process_cpu_seconds_total'):.0f} CPU s, reloads {dict(site.reloads)}")
        for outcome, count in site.reloads.items():
            require(site.metric("config_reloads_total", outcome=outcome) == count, f"{name} has missed a reload")
        for counter in ("peer_malformed_datagrams", "lan_kernel_dropped_datagrams", "lan_unsent_datagrams"):
            require(not site.metric(f"{counter}_total"), f"{name} has counted {counter}")
        residents, heaps, files = zip(*site.samples, strict=True)
        self.verdict.require_flat(f"{name}'s resident MB", residents, PAGING_IN_MB)
        self.verdict.require_flat(f"{name}'s heap MB", heaps, 5)
        self.verdict.require_flat(f"{name}'s open files", files, 2)  # a second LAN comes and goes
        require(site.stop() == 0, f"{name} did not stop in good order")
        errors, lines = re.findall(r"(?m)^\S+ (?:ERROR|CRITICAL) .*", site.log), site.log.count("\n")
        print(f"{name}: {lines} lines of log, of which {len(errors)} are errors")
        require(all(site.config.name in each or "reload" in each for each in errors), f"{name} has logged an error")
        require("Traceback" not in site.log and lines < 20 + MOST_LINES_A_MINUTE * minutes, f"{name}'s log is not calm")

    def _cut(self, time_s: int, seconds: int) -> None:
        for line in self._lines:
            line.start_ns, line.settings = time.monotonic_ns(), replace(line.settings, outages=((0, seconds),))
        self._upset(time_s, seconds + 1, (SHOT, BULK) if seconds > 10 else ())

    def _upset(self, time_s: float, seconds: float, may_lose: tuple[str, ...]) -> None:
        for site in self.sites:
            site.judge.upset(time_s, seconds, may_lose)

    def _now_s(self) -> float:
        return time.monotonic() - self._start_s

    def _listen(self, until_s: float) -> None:
        judges = {site.simulator: other.judge for site, other in zip(self.sites, self.sites[::-1], strict=True)}
        while (ready := select.select(judges, [], [], max(0, until_s - self._now_s()))[0]) or self._now_s() < until_s:
            for simulator in ready:
                judges[simulator].heard(self._now_s(), simulator.recv(65_535))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        soak = Soak(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())), options.seed)
        soak.run(60 * options.minutes)
        for site in soak.sites:
            soak.judge_site(site, options.minutes)
    soak.verdict.exit()


if __name__ == "__main__":
    main()
