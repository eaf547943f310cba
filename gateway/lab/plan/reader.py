"""How a comparer that reads only DIS gets to see a LAN of either dialect."""

from collections.abc import Iterable

from gateway.base.batch import Batch
from gateway.config.model import Lan
from gateway.lab.inlet import Datagram
from gateway.wire import dis

_PARTIES_END = dis.ID_AT + 12


class Reader:
    """One LAN's datagrams as DIS. If `is_translated`, events keep only what is the same in both dialects."""

    def __init__(self, lan: Lan, is_translated: bool) -> None:
        self._is_translated = is_translated
        self._to_dis = lan.dialect.to_dis(lan) if lan.dialect.to_dis else None

    def read(self, now_ns: int, datagrams: list[Datagram]) -> list[Datagram]:
        made: Iterable[Datagram] = datagrams
        if self._to_dis:
            made = self._to_dis(now_ns, Batch.of([data for _, data in datagrams], [at for at, _ in datagrams]))
        return [(time_ns, _gist(pdu)) for time_ns, pdu in made] if self._is_translated else datagrams


def _gist(pdu: bytes) -> bytes:
    """An event's type and its two parties. Each bridge chooses its stamp and its number for itself."""
    if len(pdu) < _PARTIES_END or pdu[dis.TYPE_AT] not in dis.EVENT_TYPES:
        return pdu
    return pdu[: dis.STAMP_AT] + bytes(4) + _PARTIES_END.to_bytes(2) + bytes(2) + pdu[dis.ID_AT : _PARTIES_END]
