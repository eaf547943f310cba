"""Who fills one peer's line: bytes as they are sent, after coding and compression, by simulator and kind of PDU."""

from collections import Counter
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from gateway.base.arrays import Ints, Table, layout, real, wide
from gateway.base.clock import SECOND
from gateway.base.kernel import helper, kernel
from gateway.base.reports import Talker
from gateway.replica.coding.body import Body
from gateway.replica.state.shadow import Shadow
from gateway.wire import dis
from gateway.world.table import Entities

PERIOD_NS = 5 * SECOND  # rates are over the last whole period and the present one
MAX_SIMULATORS, MAX_TALKERS = 1024, 4096  # in a period. Further ones are counted together, with no name
PROBES = 8
NOBODY = -1

SIMULATOR_BYTES = layout(("address", "i8"), ("size_bytes", "f8"))  # the address is plus one
Source = tuple[int, int, int]  # a simulation address, a PDU type and a frequency


def source_of(pdu: bytes, frequency_hz: int = 0) -> Source:
    if len(pdu) < dis.ID_AT + 4 or pdu[0] not in dis.VERSIONS:
        return NOBODY, 0, 0
    return int.from_bytes(pdu[dis.ID_AT : dis.ID_AT + 4]), pdu[dis.TYPE_AT], frequency_hz


@helper
def _charge(totals: Table, key: int, size_bytes: float) -> None:
    """Add to the total of an entity's simulator. The last row takes those that find none."""
    address, at = (key >> 16 & 0xFFFFFFFF) + 1, MAX_SIMULATORS
    for probe in range(PROBES):
        trial = (address + (address >> 16) * 37 + probe * 101) % MAX_SIMULATORS
        if totals[trial]["address"] == address or totals[trial]["address"] == 0:
            at, totals[trial]["address"] = trial, address
            break
    totals[at]["size_bytes"] += size_bytes


@kernel
def charge_descriptors(
    keys: Ints, sizes: NDArray[np.int32], share: float, totals: Annotated[Table, SIMULATOR_BYTES]
) -> None:
    """`share` is what compression has left of each."""
    for place in range(len(keys)):
        _charge(totals, keys[place], share * sizes[place])


@kernel
def charge_frame(entities: Entities, shadow: Shadow, body: Body, totals: Annotated[Table, SIMULATOR_BYTES]) -> None:
    """Each update of the frame in the body."""
    for place in range(body.frame[0]["count"]):
        _charge(totals, wide(entities.rows[shadow.slots[body.slots[place]]["row"]]["key"]), real(body.sizes[place]))


class Usage:
    def __init__(self, now_ns: int) -> None:
        self.states = np.zeros(MAX_SIMULATORS + 1, SIMULATOR_BYTES)
        self._present: dict[Source, float] = {}
        self._last: Counter[Source] = Counter()
        self._began = self._last_began = now_ns, 0  # a time, and all that the line had carried by then

    def charge(self, source: Source, size_bytes: float) -> None:
        if (before := self._present.get(source)) is None and len(self._present) >= MAX_TALKERS:
            source = NOBODY, source[1], 0
            before = self._present.get(source)
        self._present[source] = (before or 0) + size_bytes

    def turn(self, now_ns: int, sent_bytes: int) -> None:
        """Call about once a second."""
        if now_ns - self._began[0] >= PERIOD_NS:
            self._last, self._present = self._totals(), {}
            self._last_began, self._began = self._began, (now_ns, sent_bytes)
            self.states[:] = 0

    def rates(self, now_ns: int, sent_bytes: int) -> tuple[float, list[Talker]]:
        """All that the line carries, in bit/s, and each talker's part, the heaviest first."""
        scale = 8 * SECOND / max(SECOND, now_ns - self._last_began[0])
        return scale * (sent_bytes - self._last_began[1]), [
            Talker(
                "" if address == NOBODY else dis.simulator_name(address), pdu_type, frequency_hz, round(scale * size)
            )
            for (address, pdu_type, frequency_hz), size in (self._last + self._totals()).most_common()
        ]

    def _totals(self) -> Counter[Source]:
        totals = Counter({source: round(size) for source, size in self._present.items()})
        for address, size_bytes in self.states[self.states["size_bytes"] > 0].tolist():
            totals[address - 1, dis.ENTITY_STATE_TYPE, 0] += round(size_bytes)
        return totals
