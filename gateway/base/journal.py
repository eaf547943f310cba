"""What an operator should be told, at a limited rate. The engine takes notes here, and its driver shows them."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from gateway.base.clock import SECOND

QUIET_NS = 10 * SECOND
MAX_TOPICS = 256

Tell = Callable[[str], object]  # shows one line of text to the user of a command


@dataclass(frozen=True, slots=True)
class Note:
    time_ns: int
    level: int  # as in `logging`
    text: str
    kind: str = ""  # the same for notes that tell of one thing, whatever their figures


def printable(text: str) -> str:
    """Text from outside, with control characters spelled out so that it stays one harmless line."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def log(note: Note) -> None:
    logging.getLogger("longhaul").log(note.level, "%s", note.text)


class Journal:
    """Notes that share a topic are passed on once in ten seconds, with a count of those held back."""

    def __init__(self, sink: Callable[[Note], None] = log) -> None:
        self._sink = sink
        self._topics: dict[str, tuple[int, int]] = {}

    def info(self, now_ns: int, text: str, topic: str | None = None) -> None:
        self._note(now_ns, logging.INFO, text, topic)

    def warn(self, now_ns: int, text: str, topic: str | None = None, kind: str = "") -> None:
        """A note with no topic is never held back. `kind` then groups it with notes about the same thing."""
        self._note(now_ns, logging.WARNING, text, topic, kind)

    def warn_of_peer(self, now_ns: int, peer: str, text: str, topic: str) -> None:
        self.warn(now_ns, f'peer "{peer}": {text}', f"{peer} {topic}")

    def _note(self, now_ns: int, level: int, text: str, topic: str | None, kind: str = "") -> None:
        kind = kind or topic or text
        if topic is not None:
            if topic not in self._topics and len(self._topics) >= MAX_TOPICS:
                self._topics = {name: entry for name, entry in self._topics.items() if now_ns < entry[0]}
                topic = topic if len(self._topics) < MAX_TOPICS else "everything else"
            quiet_until_ns, held = self._topics.get(topic, (now_ns, 0))
            if now_ns < quiet_until_ns:
                self._topics[topic] = quiet_until_ns, held + 1
                return
            self._topics[topic] = now_ns + QUIET_NS, 0
            text += f" (and {held} more like it)" if held else ""
        self._sink(Note(now_ns, level, printable(text), kind))
