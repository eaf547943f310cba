"""The receiving end of aggregation: keeps a peer's summaries, and posts them as Aggregate State PDUs."""

import heapq
import math
from collections.abc import Callable, Container, Mapping

from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.interest.aggregation.hierarchy import Hierarchy
from gateway.interest.aggregation.labels import GroupAddress, marking_of
from gateway.interest.aggregation.stand_ins import StandIns
from gateway.interest.aggregation.summary import (
    AFRESH,
    CURVE_S,
    MAX_TYPES,
    Change,
    Fix,
    GroupTrack,
    Summary,
    SummaryDecoder,
    added,
)
from gateway.wire import aggregate, status
from gateway.wire.aggregate import AggregateState
from gateway.wire.stamps import HOUR_NS, HOUR_TICKS
from gateway.world.geodesy import is_near_earth, level_attitude
from gateway.world.messages import Message, MessageKind
from gateway.world.rotation import ZERO, length, to_euler
from gateway.world.table import MAX_ENTITIES
from gateway.world.world import World

HEARTBEAT_NS = 10 * SECOND  # at the longest
STAND_NS = 60 * SECOND  # for which a lost peer's groups are kept on the LANs, as its entities are
BEATS_A_WRITE = 32
BEAT_GRID_NS = SECOND // 20  # heartbeats go in small bunches, so that each does not cost a pass of its own
MAX_MEMBERS = 2 * MAX_ENTITIES  # one that has left a group may be counted there for a while after its row is reused
BEND = 0.03  # how far the track may curve away from the line that receivers draw, in radii
_GOLDEN = 0.618034

Admits = Callable[[int, int, bytes], bool]  # takes the time, a channel and a PDU


class AggregateReceiver:
    """Each of the peer's groups becomes an Aggregate State PDU, with a heartbeat, from a port of its own."""

    def __init__(self, world: World, origin: int, site_name: str = "", admits: Admits = lambda *_: True) -> None:
        """`site_name` keeps our ids apart from those of other gateways, whose aggregates a hub may pass on.

        A group has stand-ins only if the inbound rules admit its Aggregate State.
        """
        self._world, self._origin, self._admits = world, origin, admits
        self._address, self._decoder = GroupAddress(world, origin, site_name), SummaryDecoder()
        self.summaries: dict[int, Summary] = {}  # by number; for others to read only
        self.members = 0
        self._newest_position = ZERO
        self._shown: dict[int, Summary] = {}  # what the LANs take to exist
        self._changed: dict[int, None] = {}
        self._changed_ns = self._held_ns = NEVER
        self._is_hidden = False
        self._beats: list[tuple[int, int]] = []
        self._beat_ns: dict[int, int] = {}
        self._ticks = 0
        self._hierarchy = Hierarchy(self._publish)
        self.stand_ins: StandIns | None = None

    @property
    def groups(self) -> int:
        return len(self._shown)

    @property
    def deadline_ns(self) -> int:
        if not self._beats:
            return self._changed_ns
        return min(self._changed_ns, self._beats[0][0], self._held_ns + STAND_NS)

    def take(self, now_ns: int, time_ns: int, channel: int, payload: bytes) -> None:
        """Raises ValueError for what no gateway sends. The changes reach the LANs together, at the next `write`."""
        if payload.startswith(AFRESH):
            self._touch_all(now_ns)
            self._forget()
        for change in self._decoder.decode(payload.removeprefix(AFRESH)):
            self._apply(time_ns, channel, change)
            self._changed[change.number], self._changed_ns = None, min(self._changed_ns, now_ns)

    def write(self, now_ns: int) -> None:
        """Call in every pass, after the LANs have been heard."""
        if now_ns - self._held_ns >= STAND_NS:
            self._is_hidden = True
            self._end_shown(now_ns, ())
        if (self._shown or self._changed) and (rivals := self._address.rivals(now_ns)):
            self._end_shown(now_ns, rivals)
            self._address.give_way(now_ns)
            self._touch_all(now_ns)
        for number in self._changed:
            self._show(now_ns, number)
        self._changed, self._changed_ns = {}, NEVER
        for _ in range(BEATS_A_WRITE):
            if not self._beats or self._beats[0][0] > now_ns:
                break
            beat_ns, number = heapq.heappop(self._beats)
            if self._beat_ns.get(number) == beat_ns:
                self._show(now_ns, number)
        self._finish(now_ns)

    def show_by(self, now_ns: int, stand_ins: StandIns | None) -> None:
        """Give the groups stand-ins from now on; or, with None, take those away."""
        if stand_ins is not self.stand_ins:
            self._end_shown(now_ns, ())
            self.stand_ins = stand_ins
        self._touch_all(now_ns)  # the rules may have changed too

    def hold(self, now_ns: int) -> None:
        """The peer is lost: its groups stand where they are, and after a while leave the LANs."""
        if self._held_ns == NEVER:
            self._held_ns = now_ns
            self._touch_moving(now_ns)

    def carry_on(self, now_ns: int) -> None:
        """The same process of the peer is back, and takes all that it has said to be known."""
        if self._is_hidden:
            self._touch_all(now_ns)
        elif self._held_ns != NEVER:
            self._touch_moving(now_ns)
        self._held_ns, self._is_hidden = NEVER, False

    def end_all(self, now_ns: int) -> None:
        """The peer has restarted, or is gone for good. The endings are posted at once."""
        self._end_shown(now_ns, ())
        self._forget()

    def _forget(self) -> None:
        self.summaries.clear()
        self._decoder, self._newest_position, self.members = SummaryDecoder(), ZERO, 0
        self._held_ns, self._is_hidden = NEVER, False

    def _apply(self, time_ns: int, channel: int, change: Change) -> None:
        summary = self.summaries.get(change.number)
        if change.identity and summary is None and change.counts and change.place and not change.place.interval_ms:
            summary = Summary(channel, change.identity, GroupTrack(Fix(time_ns, self._newest_position)))
        elif change.identity or summary is None or summary.channel != channel:
            raise ValueError("a summary does not follow from those before it")
        counts, members = added(summary.counts, change.counts), self.members + sum(change.counts.values())
        if len(counts) > MAX_TYPES or members > MAX_MEMBERS or min(counts.values(), default=0) < 0:
            raise ValueError("a summary's counts are out of range")
        summary.counts, self.members, self.summaries[change.number] = counts, members, summary
        if change.place:
            summary.move(time_ns, change.place)
        if change.identity:
            self._newest_position = summary.track.position
        if not counts:
            del self.summaries[change.number]

    def _touch_all(self, now_ns: int) -> None:
        self._changed |= dict.fromkeys(self.summaries)
        self._changed_ns = min(self._changed_ns, now_ns)

    def _touch_moving(self, now_ns: int) -> None:
        self._changed |= {number: None for number, each in self.summaries.items() if any(each.track.velocity)}
        self._changed_ns = min(self._changed_ns, now_ns)

    def _end_shown(self, now_ns: int, spared: Container[int]) -> None:
        """End every group on the LANs. No PDU is posted for the `spared` numbers, which a simulator now uses."""
        for number, summary in self._shown.items():
            if number not in spared:
                self._post(now_ns, number, summary, {}, 0.0)
            else:
                ended = self._state(now_ns, number, summary, {}, 0.0)
                self._update_superiors(now_ns, summary, ended)
                if self.stand_ins:
                    self.stand_ins.order(number, summary, {}, ended.centre, ended.velocity, 0.0)
        self._shown, self._beats, self._beat_ns = {}, [], {}
        self._finish(now_ns)

    def _finish(self, now_ns: int) -> None:
        self._hierarchy.write(now_ns)
        if self.stand_ins:
            self.stand_ins.write(now_ns)

    def _show(self, now_ns: int, number: int) -> None:
        summary, before = None if self._is_hidden else self.summaries.get(number), self._shown.pop(number, None)
        if before and (summary is None or (summary.channel, summary.identity) != (before.channel, before.identity)):
            self._post(now_ns, number, before, {}, 0.0)
        if summary is None:
            self._beat_ns.pop(number, None)
            return
        self._shown[number] = summary
        lasting_s, bend_m = self._lifetime(now_ns, number, summary)
        self._post(now_ns, number, summary, summary.counts, 2 * (summary.radius_m + bend_m), lasting_s)
        self._beat_ns[number] = (now_ns + to_ns(lasting_s)) // BEAT_GRID_NS * BEAT_GRID_NS
        heapq.heappush(self._beats, (self._beat_ns[number], number))
        if len(self._beats) > 2 * len(self._beat_ns) + 1024:
            self._beats = sorted((beat_ns, each) for each, beat_ns in self._beat_ns.items())

    def _lifetime(self, now_ns: int, number: int, summary: Summary) -> tuple[float, float]:
        """How long a PDU is to last, and how far the track will bend by then. Groups differ, which spreads them."""
        lasting_s, track = HEARTBEAT_NS / SECOND * (1 - number * _GOLDEN % 1 / 4), summary.track
        is_curving = self._held_ns == NEVER and now_ns - track.time_ns < to_ns(CURVE_S)
        if not (acceleration := length(track.acceleration) if is_curving else 0.0):
            return lasting_s, 0.0
        lasting_s = min(lasting_s, max(1.0, math.sqrt(2 * BEND * summary.radius_m / acceleration)))
        return lasting_s, acceleration * lasting_s**2 / 2

    def _post(
        self, now_ns: int, number: int, summary: Summary, counts: Mapping[bytes, int], size_m: float, for_s: float = 0.0
    ) -> None:
        state = self._state(now_ns, number, summary, counts, size_m)
        pdu = self._publish(now_ns, summary.channel, state)
        self._update_superiors(now_ns, summary, state)
        if self.stand_ins:
            shown = counts if self._admits(now_ns, summary.channel, pdu) else {}
            self.stand_ins.order(number, summary, shown, state.centre, state.velocity, for_s)

    def _update_superiors(self, now_ns: int, summary: Summary, state: AggregateState) -> None:
        if summary.identity.superiors:
            self._hierarchy.note(now_ns, summary, state)

    def _state(
        self, now_ns: int, number: int, summary: Summary, counts: Mapping[bytes, int], diameter_m: float
    ) -> AggregateState:
        identity, centre = summary.identity, summary.track.position_at(min(now_ns, self._held_ns))
        return AggregateState(
            version=identity.version,
            exercise=identity.exercise,
            stamp=0,
            id=self._address.value << 16 | number,
            force=identity.force,
            domain=0 if identity.kind else identity.domain,
            marking=marking_of(identity),
            diameter_m=diameter_m,
            euler=to_euler(level_attitude(centre)) if is_near_earth(centre) else ZERO,
            centre=centre,
            velocity=summary.track.velocity_at(now_ns) if counts and self._held_ns == NEVER else ZERO,
            members=counts,
            destroyed=bool(identity.wrecked),
        )

    def _publish(self, now_ns: int, channel: int, state: AggregateState) -> bytes:
        """Post a state as a PDU with a fresh stamp, and return that PDU."""
        self._ticks = max(self._ticks + 1, now_ns * HOUR_TICKS // HOUR_NS)
        pdu = aggregate.pack(state._replace(stamp=self._ticks % HOUR_TICKS << 1))
        self._world.post(Message(self._origin, channel, MessageKind.STATUS, now_ns, pdu, status.subject_of(pdu) or b""))
        return pdu
