"""How long a LAN may go unread. Waking costs as much CPU as a hundred PDUs, so a busy LAN is read in batches.

`host/read_scheduler.py` applies this to real sockets, and `lab/plan/trial.py` in simulated time. An event ends any
wait.
"""

from gateway.base.clock import MILLISECOND, NEVER, SECOND

READ_INTERVAL_NS = 4 * MILLISECOND  # no LAN is drained more often than this
COALESCING_NS = 40 * MILLISECOND  # twice the time for which state is bundled for a peer anyway
GATHERING_NS = 20 * MILLISECOND  # at most, for which exact datagrams are read and not yet worked on
TALKING_NS = 2 * SECOND  # after any speech, during which nothing is coalesced
BUSY_RATE = 5000  # datagrams a second. With fewer, waking costs too little to be worth any delay
CROWDED_RATE, MAX_STRETCH = 10_000, 2  # with more, the delay grows in proportion


class ReadPolicy:
    """What a site allows. Speech may not wait, nor state at frame rate, nor what is bound for another LAN."""

    def __init__(self) -> None:
        self._talking_until_ns = -NEVER

    def note_speech(self, now_ns: int) -> None:
        self._talking_until_ns = now_ns + TALKING_NS

    def coalescing_ns(self, now_ns: int, has_one_dis_lan: bool, is_rapid: bool) -> int:
        return COALESCING_NS if has_one_dis_lan and not is_rapid and now_ns >= self._talking_until_ns else 0


def socket_delay_ns(allowed_ns: int, rate: int, room: int) -> int:
    """For a socket that gets `rate` datagrams a second, and has room for `room`. None may be lost by waiting."""
    if rate < BUSY_RATE:
        return 0
    lasting_ns, stretch = room * SECOND // rate, min(max(rate / CROWDED_RATE, 1), MAX_STRETCH)
    return min(round(stretch * allowed_ns), lasting_ns) if allowed_ns <= lasting_ns else 0


def simulated_delay_ns(allowed_ns: int, until_event_ns: int) -> int:
    """Until a real host would next have read."""
    wait_ns = min(allowed_ns, until_event_ns)
    return wait_ns + -wait_ns % READ_INTERVAL_NS
