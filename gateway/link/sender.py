"""Decides when a packet is due and what goes in it.

A packet is filled only when the pacer is free, so nothing queues here. An acknowledgement goes before anything that
the user adds, so no traffic can starve it. Bare packets, which carry nothing of the user's, have a share of their own.
"""

from gateway.base import varint
from gateway.base.clock import MILLISECOND, NEVER, SECOND
from gateway.link import layout
from gateway.link.acks import AckTracker
from gateway.link.contract import TICK_NS
from gateway.link.exchange import Exchange
from gateway.link.layout import NUMBER_SPAN, SHORT_HEADER, TICK_SPAN, WIDE_HEADER, Ack
from gateway.link.packet_builder import Chunk, Filling, PacketBuilder
from gateway.link.path import Path
from gateway.link.peer_clock import PADDING_BYTES, DelayProbes
from gateway.link.recovery import MAX_IN_FLIGHT, LossDetector, Sent, Watchdog

BARE_SHARE = 0.145
LEAST_BARE_GAP_NS = 6 * MILLISECOND  # on a fast line, what limits acknowledgements is the cost of waking
LEAST_RIDE_NS, MAX_RIDE_NS = 3 * MILLISECOND, 20 * MILLISECOND  # an acknowledgement waits this long for a data packet
ACK_ECHOES = 1  # data packets that carry an acknowledgement again, in case it was lost
UNASKED_ACK_NS = 250 * MILLISECOND  # bare packets ask for none, but their sender needs to hear of them too
KEEPALIVE_NS = SECOND
MAX_PROBES_REMEMBERED = 1024
EMPTY_FILL_REST_NS = 2 * MILLISECOND

REPEAT_BYTES = 256
REPEAT_AFTER_NS = 10 * MILLISECOND
REPEAT_OVER_LOSS = 0.002
REPEAT_OVER_ROUND_TRIP_NS = 200 * MILLISECOND


class Sender:
    """Builds one path's packets: acknowledgements, probes and repeats of its own, and what the link's user adds."""

    def __init__(self, now_ns: int, exchange: Exchange, path: Path, ack_tracker: AckTracker) -> None:
        self.loss_detector = LossDetector(path, exchange)
        self.watchdog = Watchdog(now_ns, path.round_trip)
        self.last_number = 0
        self._flags = exchange.generation & layout.GENERATION_MASK
        self._exchange, self._path, self._ack_tracker = exchange, path, ack_tracker
        self._delay_probes = DelayProbes(now_ns, path)
        self._repeats: list[Chunk] = []
        self._repeat_ns = NEVER
        self._keepalive_ns = now_ns
        self._ping_ns = NEVER
        self._bare_free_ns = self._rest_ns = self._acked_ns = self._ride_ns = 0
        self._echoes = 0

    def timer_ns(self) -> int:
        return min(self.loss_detector.loss_ns, self.watchdog.due_ns)

    def run_timers(self, now_ns: int) -> None:
        if now_ns >= self.loss_detector.loss_ns:
            self.loss_detector.find_losses(now_ns)
        if now_ns >= self.watchdog.due_ns:
            is_hoarding = self.watchdog.is_stalled and len(self.loss_detector.ahead) > MAX_PROBES_REMEMBERED
            if self.watchdog.on_timeout(now_ns) or is_hoarding:
                self.give_up(now_ns)
            # Every second probe is small, since it may be its size for which the oldest packet is lost.
            if self.watchdog.is_stalled or self.watchdog.probes % 2 == 0 or not self.loss_detector.resend_oldest():
                self._ping_ns = now_ns
        self._exchange.streams_stirred = True

    def give_up(self, now_ns: int) -> None:
        self.loss_detector.abandon(now_ns)
        self._path.interrupt(now_ns)
        self._repeats, self._repeat_ns = [], NEVER
        self._exchange.streams_stirred = True

    def hand_over(self, now_ns: int) -> None:
        self.loss_detector.hand_over(now_ns)
        self._exchange.streams_stirred = True

    def ping(self, now_ns: int) -> None:
        self._ping_ns = min(self._ping_ns, now_ns)

    def take_ack(self, now_ns: int, ack: Ack, tick: int, refusing: bool) -> None:
        loss_detector = self.loss_detector
        if self.watchdog.is_stalled and ack.newest > loss_detector.newest_answered:
            self._excuse_probes()
        if loss_detector.take_ack(now_ns, ack, tick, refusing):
            self.watchdog.note_answer(now_ns, loss_detector.awaited > 0)
            self._ping_ns = NEVER
        self._exchange.streams_stirred = True

    def resume(self, now_ns: int) -> None:
        """A new session has shown that the path works both ways."""
        if self.watchdog.is_stalled:
            self._excuse_probes()
        self.watchdog.note_answer(now_ns, self.loss_detector.awaited > 0)

    def due_ns(self) -> int:
        """When there is next something to send, if the line is free."""
        data_ns = self._data_ns()
        bare_ns = min(self._keepalive_ns, self._ping_ns, self._delay_probes.due_ns)
        wanted_ns = self._ack_tracker.wanted_ns
        if wanted_ns < bare_ns and data_ns > max(wanted_ns, self._bare_free_ns) + self._ride_ns:
            bare_ns = wanted_ns
        return min(data_ns, max(bare_ns, self._bare_free_ns), self._padding_ns())

    def packet(self, now_ns: int) -> Filling[bytes | None]:
        """The plaintext that is due. There is none if the user found nothing to send after all."""
        has_data = now_ns >= self._data_ns()
        if now_ns >= self._padding_ns() and (not has_data or now_ns >= self._path.mtu.probe_ns):
            return self._padded_packet(now_ns)
        may_be_bare = now_ns >= self._bare_free_ns
        is_delay_probe = may_be_bare and now_ns >= self._delay_probes.due_ns
        if has_data and not is_delay_probe:
            return (yield from self._data_packet(now_ns))
        if not is_delay_probe:
            return self.bare_packet(now_ns) if may_be_bare else None
        padding = bytes([layout.PADDING]).ljust(PADDING_BYTES, b"\0") if self._delay_probes.wants_padding else b""
        wants_ack = self._delay_probes.wants_ack
        self._delay_probes.note_delay_probe(now_ns)
        return self.bare_packet(now_ns, b"" if has_data else padding, wants_ack, is_delay_probe=True)

    def bare_packet(
        self, now_ns: int, padding: bytes = b"", wants_ack: bool = False, is_delay_probe: bool = False
    ) -> bytes:
        flags, ack = self._ack_tracker.report(now_ns) if self._ack_tracker.newest else (0, b"")
        flags |= self._header_flags(now_ns) | (layout.WANTS_ACK if wants_ack or self._ping_ns <= now_ns else 0)
        head = layout.header(flags, self.last_number + 1, now_ns // TICK_NS) + ack
        time_ns = self._path.time_ns(len(head) + self._path.wrapping_bytes)
        self._bare_free_ns = now_ns + max(int(time_ns / BARE_SHARE), LEAST_BARE_GAP_NS)
        self._ride_ns = min(max(2 * time_ns, LEAST_RIDE_NS), MAX_RIDE_NS)
        plaintext = head + padding[: self._path.most_bytes - len(head)]
        self._record(now_ns, flags, len(plaintext), False, [], is_delay_probe)
        return plaintext

    def _padding_ns(self) -> int:
        """When a probe of the path's MTU, or of its rate, next wants a packet."""
        probe = self._path.estimate.probe
        return NEVER if self.watchdog.is_stalled else min(self._path.mtu.probe_ns, probe.due_ns if probe else NEVER)

    def _padded_packet(self, now_ns: int) -> bytes:
        path, flags = self._path, self._header_flags(now_ns) | layout.WANTS_ACK
        is_mtu_probe = now_ns >= path.mtu.probe_ns
        if is_mtu_probe or path.estimate.probe is None:
            size_bytes, path.mtu.probe_ns = path.mtu.probe_bytes - path.wrapping_bytes, NEVER
        else:
            size_bytes = min(path.estimate.probe.packet_bytes - path.wrapping_bytes, path.most_bytes)
        head = layout.header(flags, self.last_number + 1, now_ns // TICK_NS) + bytes([layout.PADDING])
        plaintext = head.ljust(size_bytes, b"\0")
        self._record(now_ns, flags, len(plaintext), False, [], False)
        self.loss_detector.ahead[-1].is_mtu_probe = is_mtu_probe
        return plaintext

    def _data_ns(self) -> int:
        if self.watchdog.is_stalled or len(self.loss_detector.ahead) >= MAX_IN_FLIGHT:
            return NEVER
        user_ns = max(self._exchange.due_ns(), self._rest_ns)
        return min(self._repeat_ns, user_ns) if self._path.may_take(user_ns) else self._repeat_ns

    def _data_packet(self, now_ns: int) -> Filling[bytes | None]:
        ack_tracker, path = self._ack_tracker, self._path
        is_asked = ack_tracker.wanted_ns != NEVER or self._echoes
        has_ack = is_asked or (ack_tracker.has_news and now_ns >= self._acked_ns + UNASKED_ACK_NS)
        flags, ack = ack_tracker.report(now_ns) if has_ack else (0, b"")
        flags |= self._header_flags(now_ns) | layout.WANTS_ACK
        used = len(ack) + (WIDE_HEADER.size if flags & layout.WIDE else SHORT_HEADER.size)
        number, link_number, tick = self.last_number + 1, self._exchange.last_number + 1, now_ns // TICK_NS
        lead = bytes((layout.LINK_NUMBER,)) + varint.pack(link_number - number) if link_number != number else b""
        suited_bytes, most_bytes = path.suited_bytes - used - len(lead), path.most_bytes - used - len(lead)
        builder = PacketBuilder(
            path.settings.name, link_number, tick, self._exchange.outflows, suited_bytes, most_bytes
        )
        builder.lag_ns = path.lag_ns
        has_repeats = bool(self._repeats)
        repeated_to = self._add_repeats(builder) if has_repeats else 0
        if not has_repeats or (now_ns >= self._exchange.due_ns() and path.is_in_use):
            yield builder
        items = lead * builder.has_frames + builder.items()
        if not items:
            if now_ns >= self._exchange.due_ns():
                self._rest_ns = now_ns + EMPTY_FILL_REST_NS + self._ride_ns
            return self.bare_packet(now_ns) if max(ack_tracker.wanted_ns, self._bare_free_ns) <= now_ns else None
        if builder.chunks and self._is_risky():
            self._plan_repeats(now_ns, builder.chunks, repeated_to)
        self._record(now_ns, flags, used + len(items), builder.has_frames, builder.chunks, False)
        return layout.header(flags, number, tick) + ack + items

    def _header_flags(self, now_ns: int) -> int:
        """A short header will do while the peer is known to have seen a number and a tick that are close."""
        loss_detector = self.loss_detector
        is_close = (
            loss_detector.newest_answered_ns
            and self.last_number - loss_detector.newest_answered < NUMBER_SPAN // 2 - 1
            and now_ns - loss_detector.newest_answered_ns < TICK_SPAN // 4 * TICK_NS
        )
        return self._flags if is_close else self._flags | layout.WIDE

    def _record(
        self, now_ns: int, flags: int, plaintext_bytes: int, has_frames: bool, chunks: list[Chunk], is_delay_probe: bool
    ) -> None:
        size_bytes, wants_ack = plaintext_bytes + self._path.wrapping_bytes, bool(flags & layout.WANTS_ACK)
        left_ns = now_ns + int(size_bytes * self._path.pacer.ns_per_byte)
        self.last_number += 1
        self._exchange.last_number += 1
        link_number = self._exchange.last_number * has_frames
        self.loss_detector.add(Sent(self.last_number, now_ns, left_ns, size_bytes, wants_ack, link_number, chunks))
        self._path.note_sent(now_ns, size_bytes)
        self._delay_probes.note_packet(now_ns, plaintext_bytes, is_delay_probe)
        self._keepalive_ns = now_ns + KEEPALIVE_NS
        if wants_ack:
            self.watchdog.note_question(left_ns)
            self._ping_ns = NEVER
        if flags & layout.HAS_ACK:
            self._echoes = ACK_ECHOES if self._ack_tracker.wanted_ns != NEVER else max(0, self._echoes - 1)
            self._acked_ns = now_ns
            self._ack_tracker.reported(now_ns)

    def _is_risky(self) -> bool:
        """Whether urgent data is worth sending twice, rather than risk a round trip."""
        path = self._path
        if path.loss > REPEAT_OVER_LOSS:
            return True
        return path.round_trip.least_ns > REPEAT_OVER_ROUND_TRIP_NS + 3 * path.time_ns(path.wrapping_bytes)

    def _plan_repeats(self, now_ns: int, chunks: list[Chunk], repeated_to: int) -> None:
        fresh = [(0, max(start, repeated_to), end) for stream, start, end in chunks if not stream and end > repeated_to]
        size_bytes = sum(end - start for _, start, end in fresh)
        if 0 < size_bytes <= min(REPEAT_BYTES, self._path.suited_bytes // 2):
            self._repeats, self._repeat_ns = fresh, now_ns + REPEAT_AFTER_NS

    def _add_repeats(self, builder: PacketBuilder) -> int:
        """Returns the end of what was repeated. A backlog needs the room more than a second copy does."""
        outflow, repeated_to = self._exchange.outflows[0], 0
        if outflow.waiting() < builder.room:
            for _, start, end in self._repeats:
                if start >= outflow.acknowledged and end - start <= builder.room:
                    builder.add_chunk(0, start, end)
                    repeated_to = max(repeated_to, end)
        self._repeats, self._repeat_ns = [], NEVER
        return repeated_to

    def _excuse_probes(self) -> None:
        for packet in self.loss_detector.ahead:
            packet.excused = True
