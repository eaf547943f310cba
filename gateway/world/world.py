"""The one place where ports meet. They write to it as input comes, and all read it in each pass."""

from gateway.base.arrays import Ints
from gateway.base.clock import SECOND
from gateway.world import table
from gateway.world.messages import Kind, Message

FORGET_INTERVAL_NS = 2 * SECOND


class World:
    def __init__(self) -> None:
        self.entities = table.new_entities()
        self.messages: list[Message] = []  # of this pass
        self.heartbeats: dict[tuple[int, int, bytes], Message] = {}  # being regenerated, by origin, channel and subject
        self._changed = self.entities.ledger["changed"]
        self._forget_ns = 0

    @property
    def live(self) -> int:
        return int(self.entities.ledger["live"][0])

    @property
    def used(self) -> int:
        return int(self.entities.ledger["used"][0])

    @property
    def has_changes(self) -> bool:
        return bool(self._changed[0])

    @property
    def changed(self) -> Ints:
        return self.entities.changed[: self._changed[0]]

    def post(self, message: Message) -> None:
        self.messages.append(message)
        if message.repeat_ns:
            self.heartbeats[message.origin, message.channel, message.subject] = message
        elif message.subject:
            self.heartbeats.pop((message.origin, message.channel, message.subject), None)

    def silence(self, now_ns: int, origin: int, channel: int, subject: bytes) -> None:
        """Stop the regeneration of a heartbeat, if there is any."""
        if (origin, channel, subject) in self.heartbeats:
            self.post(Message(origin, channel, Kind.SILENCE, now_ns, b"", subject))

    def find(self, origin: int, channel: int, key: int) -> int:
        return int(table.look_up(self.entities, origin, channel, key))

    def descriptor(self, index: int) -> bytes:
        row = self.entities.rows[index]
        start = int(row["start"])
        return self.entities.arena[start : start + int(row["size"])].tobytes()

    def end_pass(self, now_ns: int) -> None:
        self.messages.clear()
        if self._changed[0]:
            table.clear_changes(self.entities)
        if now_ns >= self._forget_ns:
            self._forget_ns = now_ns + FORGET_INTERVAL_NS
            table.forget_ended(self.entities, now_ns)
