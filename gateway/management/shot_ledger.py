"""The fate of each recent shot at each site.

Both ends of a link number the shots on it in the order in which they cross. A receipt gives their fates by number, a
letter for each, and a hub passes the receipts of the sites behind it back towards the shooter.
"""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from weakref import WeakKeyDictionary

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.outcomes import ShotFate
from gateway.base.recent import Recent
from gateway.base.reports import SiteRoute
from gateway.management.messages import MAX_TEXT_CHARACTERS, Receipt, Receipts
from gateway.management.neighbour import Neighbour, Purpose
from gateway.wire import shots

MAX_SHOTS = 16_384  # in each table: this site's own shots, those of all sites, and those sent on one stream
MAX_ROUTES = 512  # sites at which the fate of one shot is kept
MAX_OWED = 65_536  # fates that wait to be told to one peer. Beyond that, only losses are kept, up to twice as many
REPEAT_NS = 30 * SECOND  # the same bytes within this time are the same shot
GATHER_NS = 500 * MILLISECOND  # by when a LAN has put a shot out, or has dropped it
RECEIPTS_A_RECORD = 64
LONGEST_GAP = 16  # shots in a row with no news, after which a new receipt begins
NO_NEWS = "."
_FATES = {fate.value: fate for fate in ShotFate}


@dataclass(slots=True, eq=False)
class Shot:
    pdu: bytes
    channel: int
    heard_ns: int
    is_own: bool
    fates: dict[SiteRoute, ShotFate] = field(default_factory=dict)
    sources: list[tuple["_Account", int, int]] = field(default_factory=list)  # each with a stream and a number
    markings: tuple[str, str] = ("", "")  # of its shooter and its target

    @property
    def is_lost(self) -> bool:
        return any(fate.is_loss for fate in self.fates.values())

    def fate_at(self, route: SiteRoute) -> tuple[ShotFate | None, SiteRoute]:
        """Its fate at a site, and the route to where it met that fate, which may be a site on the way."""
        for end in range(1, len(route) + 1):
            fate = self.fates.get(route[:end])
            if fate and (end == len(route) or fate.is_on_the_way):
                return fate, route[:end]
        return None, route


@dataclass(slots=True)
class _Account:
    """The shots on the link to one process of a peer."""

    refused: Counter[str]  # the peer's counts, as in `Neighbour`
    sent: dict[int, deque[Shot]] = field(default_factory=dict)  # by stream: the latest
    sent_counts: dict[int, int] = field(default_factory=dict)
    received_counts: dict[int, int] = field(default_factory=dict)
    owed: dict[tuple[SiteRoute, int], dict[int, ShotFate]] = field(
        default_factory=dict
    )  # by route and stream, and number
    owed_count: int = 0
    owed_ns: int = 0  # since when any fate has been owed


class ShotLedger:
    """The recent shots of all sites, and the receipts that this site owes its peers."""

    def __init__(self) -> None:
        self.own: deque[Shot] = deque(maxlen=MAX_SHOTS)
        self.recent: Recent[tuple[int, bytes], Shot] = Recent(MAX_SHOTS)  # by channel and identity
        self.losses: list[tuple[Shot, SiteRoute, ShotFate]] = []  # of this site's own shots, until they are logged
        self._accounts: WeakKeyDictionary[Neighbour, _Account] = WeakKeyDictionary()

    def find(self, channel: int, pdu: bytes) -> Shot | None:
        return self.recent.get((channel, shots.identity(pdu)))

    def enter(self, now_ns: int, channel: int, pdu: bytes, is_own: bool) -> tuple[Shot, bool]:
        """The ledger's entry for a shot, and whether that is new."""
        key = channel, shots.identity(pdu)
        if (shot := self.recent.get(key)) and now_ns - shot.heard_ns < REPEAT_NS:
            return shot, False
        shot = self.recent[key] = Shot(pdu[: shots.DETONATION_BYTES], channel, now_ns, is_own)
        if is_own:
            self.own.append(shot)
        return shot, True

    def note_sent(self, now_ns: int, neighbour: Neighbour, stream: int, channel: int, pdu: bytes) -> None:
        account = self._account(neighbour)
        if stream not in account.sent:
            account.sent[stream], account.sent_counts[stream] = deque(maxlen=MAX_SHOTS), 0
        account.sent[stream].append(self.find(channel, pdu) or Shot(pdu, channel, now_ns, False))
        account.sent_counts[stream] += 1
        if (fates := account.sent[stream][-1].fates).get((neighbour.name,)) is ShotFate.UNCONFIRMED:
            del fates[neighbour.name,]  # it is being sent again, to a new host

    def note_received(self, now_ns: int, neighbour: Neighbour, stream: int, shot: Shot) -> None:
        account = self._account(neighbour)
        number = account.received_counts.get(stream, 0)
        account.received_counts[stream] = number + 1
        shot.sources[:] = [*shot.sources[-3:], (account, stream, number)]
        for route, fate in shot.fates.items():
            _owe(now_ns, account, route, stream, number, fate)

    def settle(self, now_ns: int, shot: Shot, route: SiteRoute, fate: ShotFate) -> None:
        """Record a shot's fate at one site, and owe a receipt to each peer that the shot came from."""
        if shot.fates.get(route) is fate:
            return
        shot.fates[route] = fate
        for account, stream, number in shot.sources:
            _owe(now_ns, account, route, stream, number, fate)
        if shot.is_own and fate.is_loss and len(self.losses) < MAX_SHOTS:
            self.losses.append((shot, route, fate))

    def give_up(self, now_ns: int, neighbour: Neighbour) -> None:
        """The peer's process has gone, so the shots for which it sent no receipt stay unconfirmed."""
        for sent in self._account(neighbour).sent.values():
            for shot in sent:
                if (neighbour.name,) not in shot.fates:
                    self.settle(now_ns, shot, (neighbour.name,), ShotFate.UNCONFIRMED)

    def take(self, now_ns: int, neighbour: Neighbour, record: Receipts) -> None:
        account = self._account(neighbour)
        for behind, stream, first, fates in record.receipts:
            sent, count = account.sent.get(stream, ()), account.sent_counts.get(stream, 0)
            if not (neighbour.may_speak_for(behind) and 0 <= first <= count - len(fates)):
                neighbour.refused["malformed"] += 1
                continue
            route = neighbour.name, *behind
            for back, letter in zip(range(count - first, 0, -1), fates, strict=False):
                if back > len(sent) or (fate := _FATES.get(letter)) is None:
                    continue
                if route not in sent[-back].fates and len(sent[-back].fates) >= MAX_ROUTES:
                    neighbour.refused["management_limit"] += 1
                else:
                    self.settle(now_ns, sent[-back], route, fate)

    def send(self, now_ns: int, neighbour: Neighbour) -> None:
        """Send the receipts that are owed to a neighbour that is clear."""
        account = self._account(neighbour)
        if account.owed and now_ns - account.owed_ns >= GATHER_NS:
            while account.owed and neighbour.has_credit(now_ns, Purpose.RECEIPTS):
                receipts = tuple(islice(_receipts(account), RECEIPTS_A_RECORD))
                neighbour.send(now_ns, Purpose.RECEIPTS, Receipts("r", receipts))

    def _account(self, neighbour: Neighbour) -> _Account:
        return self._accounts.get(neighbour) or self._accounts.setdefault(neighbour, _Account(neighbour.refused))


def _owe(now_ns: int, account: _Account, route: SiteRoute, stream: int, number: int, fate: ShotFate) -> None:
    if account.owed_count < MAX_OWED * (1 + fate.is_loss):
        account.owed_ns = account.owed_ns if account.owed else now_ns
        owed = account.owed.setdefault((route, stream), {})
        account.owed_count += number not in owed
        owed[number] = fate
    else:
        account.refused["management_limit"] += 1


def _receipts(account: _Account) -> Iterator[Receipt]:
    """Turn the owed fates into receipts, taking each out of the account as it is yielded. Routes take turns."""
    while account.owed:
        route, stream = key = next(iter(account.owed))
        owed = account.owed.pop(key)
        first = last = min(owed)
        letters = ""
        for number in range(first, first + MAX_TEXT_CHARACTERS):
            if fate := owed.pop(number, None):
                letters, last = letters + NO_NEWS * (number - last - 1) + fate.value, number
                account.owed_count -= 1
            elif not owed or number - last > LONGEST_GAP:
                break
        if owed:
            account.owed[key] = owed
        yield Receipt(route, stream, first, letters)
