"""Entity State Update PDUs as whole Entity States, for dialects that lack them."""

from gateway.base.recent import Recent
from gateway.bridge.outcomes import Outcome, Untranslatable
from gateway.bridge.roster import MAX_VEHICLES
from gateway.wire import dis
from gateway.wire.updates import expanded


class Expander:
    def __init__(self) -> None:
        self._states: Recent[int, bytes] = Recent(MAX_VEHICLES)

    def take(self, pdu: bytes) -> bytes:
        """Any other PDU comes back as it is. Raises Untranslatable."""
        if len(pdu) >= dis.UPDATE_BYTES and pdu[dis.TYPE_AT] == dis.UPDATE_TYPE:
            if len(pdu) != dis.UPDATE_BYTES + dis.PART_BYTES * pdu[dis.PARTS_AT]:
                raise Untranslatable(Outcome.TRUNCATED)
            if dis.key_at(pdu) not in self._states:
                raise Untranslatable(Outcome.UNKNOWN_VEHICLE)
            if not (pdu := expanded(self._states[dis.key_at(pdu)], pdu)):
                raise Untranslatable(Outcome.NO_COUNTERPART)
        if dis.is_entity_state(pdu):
            self._states[dis.key_at(pdu)] = pdu[: dis.STATE_BYTES + dis.PART_BYTES * pdu[dis.PARTS_AT]]
        return pdu
