"""Which entity a later datagram of a batch is about, so that its rows can be fetched in time."""

from gateway.base.arrays import Bytes, Table, wide
from gateway.base.kernel import helper
from gateway.wire import dis


@helper
def key_ahead(data: Bytes, spans: Table, index: int) -> int:
    """Only a guess, since nothing is validated. It is 0 past the end, and for a datagram too short to hold state."""
    if index >= len(spans) or spans[index]["size"] < dis.UPDATE_BYTES:
        return 0
    return dis.entity_key(data, wide(spans[index]["start"]))
