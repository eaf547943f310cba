"""Every reason for which a site asks to be woken, in one table."""

from collections.abc import Iterable
from enum import IntEnum

from gateway.base.clock import NEVER


class Timer(IntEnum):
    LAN_OUTPUT = 0  # paced PDUs, and the heartbeats that a LAN is due. It alone needs no full pass
    LAN_TIMEOUTS = 1  # a LAN's own entities and status reports may have fallen silent
    LOOP_GUARD = 2  # the probe for a second gateway on a LAN
    ENTITY_CAP = 3  # choosing again which entities a LAN with `max_entities` is shown
    TRANSLATION = 4  # a translator's next batch, transaction or heartbeat
    EXACT_TIMEOUTS = 5  # as LAN_TIMEOUTS, for the entities in a peer's exact datagrams
    PEER_PLAYOUT = 6  # a peer's speech is due on the LANs, or the hold on its entities runs out
    PEER_LOST = 7  # a peer has been silent for too long
    PEER_AGGREGATES = 8  # a peer's aggregates are due on the LANs
    INBOUND_RULES = 9  # judging again what a peer sends, since its entities move
    RELEVANCE = 10  # judging again what a peer is sent, and its aggregates
    STATE_SWEEP = 11  # looking for entities that a peer now has wrong, although nothing was heard of them
    QUEUE_EXPIRY = 12  # a message has waited too long for a peer
    OVERLOAD_REVIEW = 13  # naming a peer's overload level
    SUBSCRIPTIONS = 14  # telling the peers what this site wants
    OWNERSHIP = 15  # settling which port speaks for an id that two hold
    LINK = 16  # a pacer, an acknowledgement, a loss, a keepalive or a handshake
    FLUSH = 17  # a site that is closing has waited long enough for its queues
    MANAGEMENT = 18  # a site report, a receipt, or the end of the wait for an answer
    INPUT = 19  # something has come, or the config has changed, since the last pass


_COUNT = len(Timer)


class Timers:
    """When each is next due. Many ports may set one timer, and the earliest time stands."""

    def __init__(self) -> None:
        self._due_ns = [NEVER] * _COUNT

    @property
    def deadline_ns(self) -> int:
        return min(self._due_ns)

    @property
    def full_pass_ns(self) -> int:
        """When any is due but LAN_OUTPUT."""
        return min(self._due_ns[1:])

    @property
    def earliest(self) -> Timer:
        return Timer(self._due_ns.index(self.deadline_ns))

    def due_ns(self, timer: Timer) -> int:
        return self._due_ns[timer]

    def set(self, timer: Timer, at_ns: int) -> None:
        if at_ns < self._due_ns[timer]:
            self._due_ns[timer] = at_ns

    def clear(self, timers: Iterable[Timer]) -> None:
        for timer in timers:
            self._due_ns[timer] = NEVER
