"""The one place where ports meet. They write to it as input comes, and all read it in each pass."""

from collections import deque

import numpy as np

from gateway.base.arrays import Ints, Table, fields_of
from gateway.base.clock import SECOND
from gateway.world import ownership, table
from gateway.world.messages import Message, MessageKind
from gateway.world.rotation import Vector, vector

FORGET_INTERVAL_NS = 2 * SECOND


class World:
    """The entity table, the messages of the present pass, and the status reports that are being regenerated."""

    def __init__(self) -> None:
        self.entities = table.new_entities()
        self.messages: list[Message] = []  # of this pass
        self.heartbeats: dict[tuple[int, int, bytes], Message] = {}  # being regenerated, by origin, channel and subject
        self.stand_in_simulators: dict[int, int] = {}  # by port: the site and application of its made-up entities
        self._ledger = fields_of(self.entities.ledger)
        self._forget_ns = self._ports = 0
        self._inboxes: dict[int, list[Message]] = {}  # by origin, for the ports whose messages are filtered
        self._closed: deque[tuple[int, int]] = deque()  # when, and which port

    @property
    def live(self) -> int:
        return int(self._ledger.live)

    @property
    def used(self) -> int:
        return int(self._ledger.used)

    @property
    def has_changes(self) -> bool:
        return bool(self._ledger.changed)

    @property
    def has_endings(self) -> bool:
        return bool(self._ledger.ended)

    def is_rapid(self, now_ns: int) -> bool:
        """Whether some entity reports at frame rate, so that state which waits for a bundle would be overwritten."""
        return bool(self._ledger.rapid_ns and now_ns - self._ledger.rapid_ns < SECOND)

    @property
    def changed(self) -> Ints:
        return self.entities.changed[: self._ledger.changed]

    def changed_by(self, changes: int) -> Ints:
        changed = self.changed
        return np.compress(self.entities.rows["changes"][changed] & changes != 0, changed)

    def live_rows(self) -> Ints:
        return np.flatnonzero(self.entities.rows["life"][: self.used] == table.LIVE)

    def has_changes_beyond(self, origin: int) -> bool:
        """Whether any row has changed that is not that port's own."""
        return bool(self._ledger.changed and self._ledger.changer != origin)

    def has_changes_among(self, ports: Table) -> bool:
        """False only if no row has changed of the ports that are true there."""
        return bool(self._ledger.changed and (self._ledger.changer == table.NONE or ports[self._ledger.changer]))

    def open_port(self, now_ns: int, is_hidden: bool = False, is_filtered: bool = False) -> int:
        """A number for a new port. What a filtered one posts waits in its inbox, until its owner publishes that."""
        is_old_enough = self._closed and now_ns - self._closed[0][0] > 2 * table.REMEMBER_NS
        if is_old_enough or self._ports == table.MAX_PORTS:
            origin = self._closed.popleft()[1]
        else:
            origin, self._ports = self._ports, self._ports + 1
        self.entities.hidden[origin] = is_hidden
        if is_filtered:
            self._inboxes[origin] = []
        return origin

    def close_port(self, now_ns: int, origin: int) -> None:
        """Its entities end, and its heartbeats stop."""
        self._inboxes.pop(origin, None)
        self.stand_in_simulators.pop(origin, None)
        self.silence_port(now_ns, origin)
        table.stir(self.entities, origin, table.DEACTIVATED, now_ns)
        self._closed.append((now_ns, origin))

    def stir(self, now_ns: int) -> None:
        """Have every live entity read again, for a port that is new."""
        table.stir(self.entities, table.NONE, table.LIVE, now_ns)

    def post(self, message: Message) -> None:
        if (inbox := self._inboxes.get(message.origin)) is None:
            self.publish(message)
        else:
            inbox.append(message)

    def inbox(self, origin: int) -> list[Message]:
        """What a filtered port has posted. Its owner empties the list in each pass."""
        return self._inboxes[origin]

    def publish(self, message: Message) -> None:
        """Let every port see a message in this pass."""
        self.messages.append(message)
        if message.repeat_ns:
            self.heartbeats[message.origin, message.channel, message.subject] = message
        elif message.subject:
            self.heartbeats.pop((message.origin, message.channel, message.subject), None)

    def silence(self, now_ns: int, origin: int, channel: int, subject: bytes) -> None:
        """Stop the regeneration of a heartbeat, if there is any."""
        if (origin, channel, subject) in self.heartbeats or origin in self._inboxes:
            self.post(Message(origin, channel, MessageKind.SILENCE, now_ns, b"", subject))

    def silence_port(self, now_ns: int, origin: int) -> None:
        for key in [key for key in self.heartbeats if key[0] == origin]:
            self.silence(now_ns, *key)

    def find_anywhere(self, channel: int, key: int) -> int:
        return int(ownership.look_up_anywhere(self.entities, channel, key))

    def location(self, index: int) -> Vector:
        """Where an entity last reported."""
        return vector(self.entities.motion[index]["location"])

    def find(self, origin: int, channel: int, key: int) -> int:
        return int(table.look_up(self.entities, origin, channel, key))

    def descriptor(self, index: int) -> bytes:
        row = self.entities.rows[index]
        start = int(row["start"])
        return self.entities.arena[start : start + int(row["size"])].tobytes()

    def descriptors(self, rows: Ints) -> list[bytes]:
        arena, starts, sizes = (
            self.entities.arena.data,
            self.entities.rows["start"][rows],
            self.entities.rows["size"][rows],
        )
        return [bytes(arena[start : start + size]) for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)]

    def end_pass(self, now_ns: int) -> None:
        self.messages.clear()
        if self._ledger.changed:
            table.clear_changes(self.entities)
        if now_ns >= self._forget_ns:
            self._forget_ns = now_ns + FORGET_INTERVAL_NS
            table.forget_ended(self.entities, now_ns)
