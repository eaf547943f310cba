"""Inbound rules. They apply after decoding and acknowledging, so the peer goes on as if all had been taken."""

import numpy as np

from gateway.base.arrays import Table
from gateway.base.clock import NEVER
from gateway.interest import relevance
from gateway.interest.heartbeat_filter import HeartbeatFilter, Key, key_of
from gateway.interest.relevance import REVIEW_NS
from gateway.interest.rules import Rules
from gateway.world.messages import Message, MessageKind
from gateway.world.world import World


class InboundFilter:
    def __init__(self, world: World, origins: Table, rules: Rules) -> None:
        """`origins` is true for each port that speaks for the peer."""
        self._world, self._origins, self.rules = world, origins, rules
        self._heartbeats: dict[Key, Message] = {}
        self._heartbeat_filter = HeartbeatFilter(self._heartbeats)
        self._review_ns, self._is_stale = 0, False
        self.denied = 0

    @property
    def deadline_ns(self) -> int:
        return (
            min(self._review_ns, self.rules.deadline_ns)
            if self.rules and (self._world.live or self._heartbeats)
            else NEVER
        )

    def change_rules(self, rules: Rules) -> None:
        self.rules, self._is_stale = rules, True

    def admit(self, message: Message) -> Message | None:
        """What is to be posted for a message from the peer."""
        is_counted = not self._world.entities.hidden[message.origin]  # or its datagram has been counted
        is_permitted = message.kind is MessageKind.SILENCE or self.rules.permit(
            message.channel, message.data, is_counted, message.time_ns
        )
        self.denied += is_counted and not is_permitted
        if not message.subject:
            return message if is_permitted else None
        if message.repeat_ns:
            self._heartbeats[key_of(message)] = message
        else:
            self._heartbeats.pop(key_of(message), None)
        return self._heartbeat_filter.see(message.time_ns, message, is_permitted)

    def write(self, now_ns: int) -> None:
        world = self._world
        if len(inherited := self.rules.notice(now_ns)):
            relevance.deny(world.entities, self.rules.rule_masks, self._origins, inherited, False, now_ns)
        if self.rules and world.has_changes:
            relevance.deny(world.entities, self.rules.rule_masks, self._origins, world.changed.copy(), True, now_ns)
        if self._is_stale or (self.rules and now_ns >= self._review_ns):
            relevance.deny(world.entities, self.rules.rule_masks, self._origins, np.arange(world.used), False, now_ns)
            for message in self._heartbeat_filter.review(now_ns, self._is_stale, self._permits):
                world.publish(message)
            self._review_ns, self._is_stale = now_ns + REVIEW_NS * (1 + world.used // 20_000), False

    def _permits(self, now_ns: int, report: Message) -> bool:
        return self.rules.permit(report.channel, report.data, False, now_ns)
