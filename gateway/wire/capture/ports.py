"""Which UDP ports of a capture carry DIS.

The choice is made for a destination port, never for a datagram, so that malformed and private PDUs come through with
the rest. One PDU whose length adds up settles it. Failing that, most of a port's datagrams must begin like DIS.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator

from gateway.wire.capture.packets import Captured

USUAL_PORT = 3000
LOOK_AHEAD = 2048  # datagrams that wait, in order, for an earlier one's port to prove itself

_HEADER_BYTES = 12
_LAST_STANDARD_TYPE = 72
_LAST_FAMILY = 13
_LEAST_LIKENESSES = 3
# One DNS query in 64 begins exactly like an Entity State PDU whose length field is zero.
_NAME_SERVICE_PORTS = frozenset({53, 137, 5353, 5355})


def _has_standard_header(payload: bytes) -> bool:
    return (
        len(payload) >= _HEADER_BYTES
        and 1 <= payload[0] <= 7
        and 1 <= payload[2] <= _LAST_STANDARD_TYPE
        and payload[3] <= _LAST_FAMILY
    )


def is_surely_dis(payload: bytes) -> bool:
    """A standard PDU that fills the datagram, or is followed by another. Random bytes pass about once in 10^7."""
    length = int.from_bytes(payload[8:10])
    if not _has_standard_header(payload) or length < _HEADER_BYTES:
        return False
    return any(
        end == len(payload) or (payload[end : end + 2] == payload[:2] and _has_standard_header(payload[end:]))
        for end in (length, length + -length % 8)
    )


def _is_like_dis(datagram: Captured) -> bool:
    payload = datagram.payload
    if len(payload) < _HEADER_BYTES or not 4 <= payload[0] <= 7:
        return False
    if datagram.source[1] in _NAME_SERVICE_PORTS or datagram.destination[1] in _NAME_SERVICE_PORTS:
        return False
    return _has_standard_header(payload) or int.from_bytes(payload[8:10]) == len(payload)


class PortChooser:
    """Passes on the datagrams to one given port, or to every port that turns out to carry DIS."""

    def __init__(self, port: int | None, is_sure: Callable[[bytes], bool], on_choice: Callable[[int], object]) -> None:
        self.chosen: set[int] = set() if port is None else {port}
        self.left_out: Counter[int] = Counter()
        self._is_searching = port is None
        self._is_sure = is_sure
        self._on_choice = on_choice
        self._seen: Counter[int] = Counter()
        self._likenesses: Counter[int] = Counter()

    def select(self, datagrams: Iterable[Captured]) -> Iterator[Captured]:
        chosen = self.chosen
        waiting: deque[Captured] = deque()
        for datagram in datagrams:
            if datagram[3][1] not in chosen:
                self._weigh(datagram)
            elif not waiting:
                yield datagram
                continue
            waiting.append(datagram)
            while waiting and (waiting[0][3][1] in chosen or len(waiting) > LOOK_AHEAD):
                if self._admits(first := waiting.popleft()):
                    yield first
        yield from filter(self._admits, waiting)

    def _weigh(self, datagram: Captured) -> None:
        if not self._is_searching:
            return
        port = datagram.destination[1]
        self._seen[port] += 1
        self._likenesses[port] += _is_like_dis(datagram)
        likenesses = self._likenesses[port]
        if port == USUAL_PORT:
            is_likely = likenesses > 0
        else:
            is_likely = likenesses >= _LEAST_LIKENESSES and 2 * likenesses > self._seen[port]
        if is_likely or self._is_sure(datagram.payload):
            self.chosen.add(port)
            self._on_choice(port)

    def _admits(self, datagram: Captured) -> bool:
        port = datagram.destination[1]
        if port not in self.chosen:
            self.left_out[port] += 1
        return port in self.chosen
