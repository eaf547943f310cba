"""A first-in, first-out line of messages that knows its size."""

from collections import deque
from collections.abc import Callable

from gateway.world.messages import Message

ENTRY_BYTES = 100  # charged for each message besides its data, so that empty ones fill a queue too


def weight(message: Message) -> int:
    return len(message.data) + ENTRY_BYTES * message.count


class Fifo:
    def __init__(self) -> None:
        self._messages: deque[Message] = deque()
        self.bytes = 0

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def head(self) -> Message:
        return self._messages[0]

    def waited_ns(self, now_ns: int) -> int:
        return now_ns - self.head.time_ns if self._messages else 0

    def append(self, message: Message) -> None:
        self._messages.append(message)
        self.bytes += weight(message)

    def pop(self) -> Message:
        message = self._messages.popleft()
        self.bytes -= weight(message)
        return message

    def remove(self, is_doomed: Callable[[Message], bool]) -> list[Message]:
        doomed = [message for message in self._messages if is_doomed(message)]
        if doomed:
            self._messages = deque(message for message in self._messages if not is_doomed(message))
            self.bytes -= sum(map(weight, doomed))
        return doomed
