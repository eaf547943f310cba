"""The DIS side of one LAN: datagrams in and out, entities and messages to and from the world."""

from gateway.base.arrays import Ints
from gateway.base.batch import Batch
from gateway.base.journal import Journal
from gateway.base.snapshot import LanSnapshot
from gateway.base.timers import Timer, Timers
from gateway.lan.receiver import LanReceiver
from gateway.lan.sender import LanSender
from gateway.lan.settings import LanSettings
from gateway.wire import dis
from gateway.world.messages import Message, MessageKind
from gateway.world.world import World


class LanInterface:
    """A receiver and a sender. The receiver also hears other ports' events, since they may stop its entities."""

    def __init__(self, world: World, origin: int, settings: LanSettings, journal: Journal) -> None:
        self._world, self._origin, self.settings = world, origin, settings
        self._receiver = LanReceiver(world, origin, settings, journal)
        self._sender = LanSender(world, origin, settings, journal)
        self.invalid, self.lost = self._receiver.invalid, self._sender.lost

    @property
    def is_idle(self) -> bool:
        return self._sender.is_idle

    @property
    def unsaid(self) -> list[Message]:
        """The messages that wait to be put on the LAN."""
        return self._sender.unsaid

    def hear(self, now_ns: int, batch: Batch) -> None:
        self._receiver.hear(now_ns, batch)

    def expire(self, now_ns: int) -> None:
        """Take this pass's messages, and make the changes to the world that they and the time call for."""
        for message in self._world.messages:
            self.offer(now_ns, message)
        self._receiver.expire(now_ns)

    def set_timers(self, timers: Timers) -> None:
        timers.set(Timer.LAN_TIMEOUTS, self._receiver.deadline_ns)
        timers.set(Timer.LAN_OUTPUT, self._sender.deadline_ns)

    def offer(self, now_ns: int, message: Message) -> None:
        is_foreign = message.origin != self._origin and not self._world.entities.hidden[message.origin]
        if is_foreign and message.channel == self.settings.channel and not message.was_said_here:
            self._sender.offer(now_ns, message)
            if message.kind is MessageKind.EVENT:
                self._receiver.obey(now_ns, message.time_ns, message.data)
            elif message.kind is MessageKind.DATAGRAM:
                for pdu in filter(dis.is_framed, dis.split(message.data)):
                    self._receiver.obey(now_ns, message.time_ns, pdu)

    def admit(self, leaving: Ints, joining: Ints) -> None:
        """For a LAN with a cap: the rows that it is no longer shown, and those that it now is."""
        self._sender.admit(leaving, joining)

    def take_output(self, now_ns: int) -> list[Batch]:
        """The datagrams to put on the LAN."""
        return self._sender.speak(now_ns)

    def snapshot(self) -> LanSnapshot:
        receiver, sender = self._receiver, self._sender
        return LanSnapshot(
            name=self.settings.name,
            heard_datagrams=receiver.datagrams,
            heard_bytes=receiver.payload_bytes,
            heard_pdus=receiver.pdus,
            intake=receiver.outcomes,
            sent_datagrams=sender.datagrams,
            offered=sender.offered,
            fates=dict(sender.fates),
            waiting=sender.waiting,
            pdus=receiver.outcomes_by_type,
        )
