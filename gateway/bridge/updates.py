"""Entity State Update PDUs as whole Entity States, for dialects that lack them."""

from gateway.base.recent import Recent
from gateway.bridge.outcomes import Outcome, Untranslatable
from gateway.bridge.roster import MAX_VEHICLES
from gateway.wire import dis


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
            pdu = _expanded(pdu, self._states[dis.key_at(pdu)])
        if dis.is_entity_state(pdu):
            self._states[dis.key_at(pdu)] = pdu[: dis.STATE_BYTES + dis.PART_BYTES * pdu[dis.PARTS_AT]]
        return pdu


def _expanded(update: bytes, state: bytes) -> bytes:
    """The Entity State that an update implies, given the entity's last one. Both have their proper lengths."""
    parts = {
        _part_key(state, at): state[at : at + dis.PART_BYTES]
        for at in range(dis.STATE_BYTES, len(state), dis.PART_BYTES)
    }
    parts |= {
        _part_key(update, at): update[at : at + dis.PART_BYTES]
        for at in range(dis.UPDATE_BYTES, len(update), dis.PART_BYTES)
    }
    whole = bytearray(state[: dis.STATE_BYTES] + b"".join(list(parts.values())[:255]))
    whole[dis.VELOCITY_AT : dis.ALGORITHM_AT] = update[dis.UPDATE_MOTION_AT : dis.UPDATE_BYTES]
    whole[dis.STAMP_AT : dis.HEADER_BYTES] = update[dis.STAMP_AT : dis.LENGTH_AT] + len(whole).to_bytes(2) + bytes(2)
    whole[dis.PARTS_AT] = min(len(parts), 255)
    return bytes(whole)


def _part_key(pdu: bytes, at: int) -> bytes:
    return pdu[at : at + 1] + pdu[at + 2 : at + 8]
