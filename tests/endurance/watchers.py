"""An operator who keeps the console open: at a simulated gateway, and at a real one."""

import http.client
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import count, cycle, takewhile
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any
from urllib.parse import urlencode, urlsplit

from gateway.console import scene
from gateway.host.admin.answers import ROWS_A_SLICE, SHOTS_IN_A_SCENE
from gateway.observe import findings
from tests.endurance.force import headquarters
from tests.support.exercise import Place

Document = dict[str, Any]
WATCHED = "{}:{}:{}".format(*headquarters(1))
SCENES_A_QUESTION = 10
RETRY_S = 1


class Watcher:
    """Holds the answers to what is sure to be true while the link is calm."""

    def __init__(self, complain: Callable[[str], None], is_calm: Callable[[], bool]) -> None:
        self.counts: Counter[str] = Counter()
        self._complain, self._is_calm = complain, is_calm
        self._questions = cycle(("explain", "top"))

    @property
    def summary(self) -> str:
        return ", ".join(f"{number:,} of {what}" for what, number in sorted(self.counts.items()))

    def _judge(self, what: str, answer: Document) -> None:
        self.counts[what] += 1
        if "error" in answer:
            self._complain(f"the console's {what} says: {answer['error']}")
        elif self._is_calm() and not _IS_RIGHT[what](answer):
            self._complain(f"the console's {what} lacks something: {str(answer)[:600]}")


def _reporting_sites(document: Document) -> set[str]:
    return {each["site"] for each in document["sites"] if each["standing"] == "reporting"}


_IS_RIGHT: dict[str, Callable[[Document], object]] = {
    "scene": lambda answer: answer["entities"] and _reporting_sites(answer) == {"near", "far"},
    "explain": lambda answer: (
        [each["is_shown"] for one in answer["entities"] for each in one["sites"][:2]] == [True, True]
    ),
    "top": lambda answer: (
        {(each["from"], each["to"]) for each in answer["lines"]} >= {("near", "far"), ("far", "near")}
    ),
}


class SimulatedWatcher(Watcher):
    """Puts to the engine what the console's process would put to it."""

    def look(self, place: Place, peer: str) -> None:
        """At what a site has, or at what it sends to a peer."""
        site, now_ns = place.node.site, place.local_ns
        slices = (site.query.marks(now_ns, first, ROWS_A_SLICE, peer) for first in count(0, ROWS_A_SLICE))
        answer = {
            "sites": list(place.sites().values()),
            **findings.talkers([site.management.disclosure.lines(now_ns)], (), place.node.config.site.name),
            **site.surroundings(now_ns, peer),
            "shots": list(site.management.listed_shots(now_ns, "*", False, SHOTS_IN_A_SCENE)),
            "lost_shots": site.management.lost_shots(now_ns, SHOTS_IN_A_SCENE),
            "attached": b"".join(each.tobytes() for each in takewhile(lambda each: each is not None, slices)),
        }
        self._judge("scene", scene.for_browser(answer)[0])

    def ask(self, place: Place) -> None:
        what = next(self._questions)
        question = ("entities", WATCHED) if what == "explain" else ("lines",)
        self._asked = what, place, place.node.site.ask(place.local_ns, *question)
        place.node.step_clock(0)  # which wakes it

    def read_answer(self) -> None:
        what, place, inquiry = self._asked
        known = inquiry.findings, place.snapshot().exercise, place.node.config.site.name
        answer = (findings.explanation if what == "explain" else findings.talkers)(*known)
        self._judge(what, answer if inquiry.is_done else {"error": "it is still waiting"})


class Browser(Watcher):
    """Runs `longhaul console`, and asks it for scene after scene, as its page does."""

    def open(self, stack: ExitStack, config: Path, peer: str) -> None:
        command = [sys.executable, "-m", "gateway", "console", str(config)]
        self.process = stack.enter_context(Popen(command, stdout=PIPE, text=True))
        stack.callback(self.process.terminate)
        self._address, self._closing = urlsplit(self.process.stdout.readline().split()[-1]), threading.Event()
        self._get("")
        self._thread = threading.Thread(target=self._follow, args=(peer,))
        self._thread.start()
        stack.callback(self.close)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _follow(self, peer: str) -> None:
        version, views = "", cycle(("", "", peer))
        while not self._closing.is_set():
            try:
                view = next(views)
                for _ in range(SCENES_A_QUESTION):
                    self._judge("scene", answer := self._get("scene", peer=view, after=version))
                    version = answer.get("version", "")
                    if self._closing.wait(0 if version else RETRY_S):
                        return
                self._judge(what := next(self._questions), self._get(what, entity=WATCHED))
            except (OSError, LookupError, ValueError, http.client.HTTPException) as error:
                self._complain(f"the console has not answered in good form: {error!r}")
                time.sleep(RETRY_S)

    def _get(self, page: str, **query: str) -> Document:
        with closing(http.client.HTTPConnection(self._address.netloc, timeout=30)) as client:
            client.request("GET", f"{self._address.path}{page}?{urlencode(query)}")
            response = client.getresponse()
            body, kind = response.read(), response.getheader("Content-Type")
        if kind == "application/octet-stream":
            body = body[8 : 8 + int.from_bytes(body[:8], "little")]
        return json.loads(body) if page else {}
