"""Questions to the whole exercise, for `explain` and `top`.

A question goes wherever traffic does. Each site adds its own finding to those of the sites behind it, takes out what
the asker must not know, and replies once. So no site is trusted to apply another's rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol
from weakref import WeakKeyDictionary

from gateway.base.allowance import Allowance
from gateway.base.clock import NEVER, to_ns
from gateway.base.errors import UserError
from gateway.base.reports import Finding
from gateway.management import messages
from gateway.management.messages import Question, Reply
from gateway.management.neighbour import Neighbour, Purpose

WAIT_S = 6.0  # for the answers to an operator's question
HOP_S = 1.2  # each site waits this much less than the one that asked it
MAX_OPEN = 32  # questions that await answers, beyond which a peer's is refused. The operator may open twice as many
MAX_FINDINGS = 512  # in the answer to one question
MAX_KEYS = 20  # entities that one question names
MOST_A_SECOND, MOST_AT_ONCE = 2, 8  # from one peer. Each costs a search of the entity table


class Informant(Protocol):
    """What this site knows, and may tell. An asker of None is its own operator."""

    def answer(self, now_ns: int, question: Question, asker: str | None) -> tuple[Finding, dict[str, Question]]:
        """This site's finding, and the question to pass on to each peer that should be asked."""

    def disclose(self, now_ns: int, finding: Finding, source: str, asker: str) -> Finding:
        """What the asker may know of a finding that came from another peer."""


@dataclass(slots=True)
class Inquiry:
    """One question, and the findings that have come so far."""

    findings: list[Finding]
    asker: Neighbour | None
    number: int  # the asker's number for the question
    until_ns: int
    awaited: set[Neighbour] = field(default_factory=set)
    is_done: bool = False


class Inquiries:
    """The open questions: those of this site's operator, and those that peers have asked."""

    def __init__(self, informant: Informant) -> None:
        self._informant, self._numbers = informant, count()
        self._open: dict[int, Inquiry] = {}
        self._question_limits: WeakKeyDictionary[Neighbour, Allowance] = WeakKeyDictionary()
        self.neighbours: Sequence[Neighbour] = ()

    @property
    def deadline_ns(self) -> int:
        return min([each.until_ns for each in self._open.values()], default=NEVER)

    def ask(self, now_ns: int, question: Question) -> Inquiry:
        if len(self._open) >= 2 * MAX_OPEN:
            raise UserError("The gateway is waiting for the answers to many other questions. Ask again in a moment.")
        return self._begin(now_ns, question, None)

    def take_question(self, now_ns: int, asker: Neighbour, question: Question) -> None:
        limit = self._question_limits.setdefault(asker, Allowance(now_ns, MOST_A_SECOND, MOST_AT_ONCE))
        if len(question.keys) > MAX_KEYS or not all(0 <= key < 2**56 for key in question.keys):
            asker.refused["malformed"] += 1
        elif len(self._open) < MAX_OPEN and asker.has_credit(now_ns, Purpose.QUESTIONS) and limit.take(now_ns, 1):
            self._begin(now_ns, question, asker)
        else:
            asker.refused["management_limit"] += 1

    def take_reply(self, now_ns: int, source: Neighbour, reply: Reply) -> None:
        if (inquiry := self._open.get(reply.number)) is None or source not in inquiry.awaited:
            return
        inquiry.awaited.remove(source)
        room = MAX_FINDINGS - len(inquiry.findings)
        if len(reply.findings) > room:
            source.refused["management_limit"] += 1
        for finding in reply.findings[:room]:
            if not source.may_speak_for(finding.route, detours=1):
                source.refused["malformed"] += 1
                continue
            finding = finding._replace(route=(source.name, *finding.route))
            if inquiry.asker:
                finding = self._informant.disclose(now_ns, finding, source.name, inquiry.asker.name)
            inquiry.findings.append(finding)
        if not inquiry.awaited:
            self._finish(now_ns, reply.number)

    def expire(self, now_ns: int) -> None:
        for number in [number for number, each in self._open.items() if now_ns >= each.until_ns]:
            self._finish(now_ns, number)

    def _begin(self, now_ns: int, question: Question, asker: Neighbour | None) -> Inquiry:
        own, onward = self._informant.answer(now_ns, question, asker.name if asker else None)
        number, wait_s = next(self._numbers), min(max(question.wait_s, 0), WAIT_S)
        inquiry = self._open[number] = Inquiry([own], asker, question.number, now_ns + to_ns(wait_s))
        for target in self.neighbours if wait_s > HOP_S else ():
            if target.name in onward and target.has_credit(now_ns, Purpose.QUESTIONS):
                target.send(
                    now_ns, Purpose.QUESTIONS, onward[target.name]._replace(number=number, wait_s=wait_s - HOP_S)
                )
                inquiry.awaited.add(target)
        if not inquiry.awaited:
            self._finish(now_ns, number)
        return inquiry

    def _finish(self, now_ns: int, number: int) -> None:
        inquiry = self._open.pop(number)
        inquiry.is_done = True
        if inquiry.asker in self.neighbours and inquiry.asker and inquiry.asker.is_up:
            inquiry.asker.send(now_ns, Purpose.QUESTIONS, Reply("a", inquiry.number, _fitting(inquiry.findings)))


def _fitting(findings: list[Finding]) -> tuple[Finding, ...]:
    """The findings that fit in one record. A long one loses its later entities and lines, to leave room for others."""
    kept, room_bytes = [], messages.MAX_RECORD_BYTES
    for finding in findings:
        while (size_bytes := len(messages.pack(Reply("a", 0, (finding,))))) > room_bytes / 2 and any(finding[1:]):
            finding = Finding(finding.route, *(part[: len(part) // 2] for part in finding[1:]))  # type: ignore[arg-type]
        if size_bytes <= room_bytes:
            kept.append(finding)
            room_bytes -= size_bytes
    return tuple(kept)
