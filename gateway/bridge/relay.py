"""Transactions between the SIMNET simulators of different LANs.

A request and its response each cross once, since the WAN loses nothing. Retries stay on their own LAN: there, a
response from afar is cached, and a request from afar is retried until some LAN answers it.
"""

from gateway.base.clock import NEVER, SECOND
from gateway.bridge.outbox import Outbox
from gateway.bridge.transactions import ATTEMPTS, RETRY_NS, Originator, Respondent
from gateway.wire.simnet import pdus
from gateway.wire.simnet.association import Apdu, Service

# Appendix F: how long a PDU's receiver would go by it, or its sender wait for the answer.
_LIFETIMES_S = {"status_query": 5, "vehicle_appearance": 12, "marker": 12, "service_request": 12, "resupply_offer": 12}


def lifetime_ns(apdu: Apdu) -> int:
    """A transaction that is older has been given up by its originator, who may have begun another in its place."""
    if apdu.service is not Service.DATAGRAM:
        return ATTEMPTS * RETRY_NS
    seconds = _LIFETIMES_S.get(pdus.name(apdu.protocol, apdu.data))
    return seconds * SECOND if seconds else NEVER


class Relay:
    def __init__(self, simnet: Outbox) -> None:
        self._simnet = simnet
        self._requests, self._responses = Respondent(), Respondent()
        self._unanswered: Originator[None] = Originator()

    @property
    def deadline_ns(self) -> int:
        return self._unanswered.deadline_ns

    def hear(self, now_ns: int, order: int, apdu: Apdu) -> bool:
        """Whether it is news to the other SIMNET LANs. The response to a request that we made for DIS is not."""
        if apdu.service is Service.RESPONSE:
            self._unanswered.confirm(apdu)
            return self._requests.knows(apdu) and self._responses.is_new(now_ns, apdu)
        if apdu.service is Service.REQUEST and not self._requests.is_new(now_ns, apdu):
            if cached := self._requests.cached(apdu):
                self._simnet.add(now_ns, order, cached.encode())
            return False
        return True

    def repeat(self, now_ns: int, order: int, apdu: Apdu, may_be_ours: bool) -> None:
        """Say on this LAN what was heard on another. `may_be_ours` is false if the respondent is known to be afar."""
        self._simnet.add(now_ns, order, apdu.encode())
        if apdu.service is Service.RESPONSE:
            self._unanswered.confirm(apdu)
            self._requests.remember(now_ns, apdu)
        elif apdu.service is Service.REQUEST:
            self._requests.is_new(now_ns, apdu)
            if may_be_ours:
                self._unanswered.watch(now_ns, apdu, None)

    def advance(self, now_ns: int) -> None:
        """A request that fails is its originator's to notice."""
        for request in self._unanswered.advance(now_ns)[0]:
            self._simnet.add(now_ns, NEVER, request.encode())
