"""The transaction procedure of the association protocol (report 6.5.3), for any number of simulation addresses.

A request reaches the user once however often it is retried, whether we are its respondent or only observe it. Both
tables keep insertion order and have one lifetime each, so the next entry to fall due is always the first.
"""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Generic, TypeVar

from gateway.base.clock import NEVER, SECOND
from gateway.base.recent import Recent
from gateway.wire.simnet.association import Address, Apdu, Service

RETRY_NS = 3 * SECOND
ATTEMPTS = 3
CACHE_NS = 10 * SECOND
MAX_OPEN = 4096
MAX_REMEMBERED = 65_536

Context = TypeVar("Context")
Key = tuple[Address, Address, int, int, int]


def key_of(apdu: Apdu) -> Key:
    """What a response shares with its request."""
    return apdu.originator, apdu.respondent, apdu.protocol, apdu.group, apdu.transaction


@dataclass(slots=True)
class _Open(Generic[Context]):
    request: Apdu
    context: Context
    attempts_left: int
    due_ns: int


class Originator(Generic[Context]):
    """Requests that await a response. Each carries a context of the user's, which comes back when it ends."""

    def __init__(self, attempts: int = ATTEMPTS) -> None:
        self._attempts = attempts
        self._open: OrderedDict[Key, _Open[Context]] = OrderedDict()
        self._next: Recent[Address, int] = Recent(MAX_REMEMBERED)

    @property
    def full(self) -> bool:
        return len(self._open) >= MAX_OPEN

    @property
    def deadline_ns(self) -> int:
        return next((each.due_ns for each in self._open.values()), NEVER)

    def begin(self, now_ns: int, request: Apdu, context: Context) -> Apdu:
        """The request to send, with its originator's next transaction id. While `full`, it is not retried."""
        number = self._next.get(request.originator, 0)
        self._next[request.originator] = (number + 1) % 65_536
        request = request._replace(service=Service.REQUEST, transaction=number)
        self.watch(now_ns, request, context)
        return request

    def watch(self, now_ns: int, request: Apdu, context: Context) -> None:
        """Retry a request that has its id already, and has just been sent."""
        self._open.pop(key_of(request), None)
        if not self.full:
            self._open[key_of(request)] = _Open(request, context, self._attempts - 1, now_ns + RETRY_NS)

    def confirm(self, response: Apdu) -> Context | None:
        """The context of the transaction that a response ends, if it is ours and still open."""
        ended = self._open.pop(key_of(response), None)
        return ended.context if ended else None

    def advance(self, now_ns: int) -> tuple[list[Apdu], list[Apdu]]:
        """The requests to send again, and those that have failed."""
        retries, failed = [], []
        while self.deadline_ns <= now_ns:
            key, due = self._open.popitem(last=False)
            if due.attempts_left:
                self._open[key] = _Open(due.request, due.context, due.attempts_left - 1, now_ns + RETRY_NS)
                retries.append(due.request)
            else:
                failed.append(due.request)
        return retries, failed


@dataclass(slots=True)
class _Heard:
    until_ns: int
    data: bytes
    response: Apdu | None = None


class Respondent:
    """The requests of the last ten seconds, and our responses to them."""

    def __init__(self) -> None:
        self._heard: Recent[Key, _Heard] = Recent(MAX_REMEMBERED)

    def is_new(self, now_ns: int, request: Apdu) -> bool:
        """False for a retry. Other data under a known id is new: its originator has restarted, and counts afresh."""
        while self._heard and next(iter(self._heard.values())).until_ns <= now_ns:
            self._heard.popitem(last=False)
        known = self._heard.get(key_of(request))
        if known and known.data == request.data:
            return False
        self._heard[key_of(request)] = _Heard(now_ns + CACHE_NS, request.data)
        return True

    def knows(self, response: Apdu) -> bool:
        return key_of(response) in self._heard

    def remember(self, now_ns: int, response: Apdu) -> None:
        """Cache somebody else's response, if its request was heard."""
        if known := self._heard.get(key_of(response)):
            self._heard[key_of(response)] = _Heard(now_ns + CACHE_NS, known.data, response)

    def cached(self, request: Apdu) -> Apdu | None:
        known = self._heard.get(key_of(request))
        return known.response if known else None

    def respond(self, now_ns: int, request: Apdu, data: bytes = b"", cache: bool = True) -> Apdu:
        """The response to send. If it is not cached, a retry is new again, and the user answers afresh."""
        response = request._replace(service=Service.RESPONSE, data=data)
        if cache:
            self._heard[key_of(request)] = _Heard(now_ns + CACHE_NS, request.data, response)
        else:
            self._heard.pop(key_of(request), None)
        return response
