"""What the rest of the gateway must know of a LAN protocol. It imports nothing heavy, since configs need it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gateway.base.batch import Batch
    from gateway.config.model import Lan
    from gateway.translation.port import PortMaker

ToDis = Callable[[int, "Batch"], Iterable[tuple[int, bytes]]]  # given the time, and what has been heard until then


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str  # the value of `protocol` in a [[lan]]
    title: str
    keys: tuple[str, ...]  # of a [[lan]], which no other dialect takes
    # Its datagrams are DIS as they stand. Only then can a LAN have the loop guard, sockets for events, coalesced reads
    # and exact fidelity, and only then does `doctor` count its senders.
    is_dis: bool
    # All that can fail, such as reading a file of types, is done by this call, and not by the maker that it returns.
    port_maker: Callable[["Lan"], "PortMaker"]
    has_flat_terrain: bool = False  # which `origin` must place on the earth
    has_ethernet_framing: bool = False  # as well as UDP
    used_pdu_types: Callable[[], tuple[int, ...]] | None = None  # if it has no use for the other DIS messages
    to_dis: Callable[["Lan"], ToDis] | None = None  # for `plan`'s judge, which reads only DIS
