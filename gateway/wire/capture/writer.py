"""A capture file that is written a packet at a time. `wire/pcap.py` has the format."""

import ipaddress
from functools import lru_cache
from typing import Self

import numpy as np

from gateway.base.batch import IP_UDP_BYTES, MAX_DATAGRAM_BYTES
from gateway.base.clock import MICROSECOND
from gateway.base.errors import UserError
from gateway.wire import pcap
from gateway.wire.capture.files import AnyPath, name_of
from gateway.wire.capture.loggers import MAX_TIME_NS

SOURCE = ("192.0.2.1", 3000)  # from the range that is reserved for documentation
DESTINATION = ("192.0.2.255", 3000)

_FLUSH_BYTES = 1 << 18


def _ipv4(host: str) -> bytes:
    """An IPv6 host keeps its last three bytes, under 239 if it is a group and otherwise under 10."""
    address = ipaddress.ip_address(host)
    if address.version == 4:
        return address.packed
    return bytes([239 if address.is_multicast else 10]) + address.packed[-3:]


@lru_cache(maxsize=8192)
def _headers(source: tuple[str, int], destination: tuple[str, int], payload_bytes: int) -> bytes:
    if payload_bytes > MAX_DATAGRAM_BYTES:
        raise ValueError(f"a UDP datagram cannot hold {payload_bytes} bytes")
    headers = np.zeros(pcap.ETHERNET_BYTES + IP_UDP_BYTES, np.uint8)
    pcap.put_headers(
        headers, 0, payload_bytes, *(int.from_bytes(_ipv4(host)) << 16 | port for host, port in (source, destination))
    )
    return headers.tobytes()


class CaptureWriter:
    """Only whole records are ever handed to the file, so an interrupted run leaves a capture that can be read."""

    def __init__(self, path: AnyPath) -> None:
        self._name = name_of(path)
        self._pending = bytearray(pcap.FILE_HEADER)
        try:
            self._file = open(path, "wb")  # noqa: SIM115 (closed by `close`)
        except OSError as error:
            raise self._explained(error) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(
        self, time_ns: int, payload: bytes, source: tuple[str, int] = SOURCE, destination: tuple[str, int] = DESTINATION
    ) -> None:
        self.write_frame(time_ns, _headers(source, destination, len(payload)) + payload)

    def write_frame(self, time_ns: int, frame: bytes) -> None:
        if not 0 <= time_ns < MAX_TIME_NS:
            raise UserError(f"{self._name}: pcap holds only times from 1970 to 2106. Move the input with `editcap -t`.")
        seconds, microseconds = divmod(time_ns // MICROSECOND, 1_000_000)
        self._pending += pcap.RECORD.pack(seconds, microseconds, len(frame), len(frame)) + frame
        if len(self._pending) >= _FLUSH_BYTES:
            self.flush()

    def flush(self) -> None:
        records, self._pending = self._pending, bytearray()
        try:
            self._file.write(records)
            self._file.flush()
        except OSError as error:
            raise self._explained(error) from None

    def close(self) -> None:
        try:
            with self._file:
                self.flush()
        except OSError as error:
            raise self._explained(error) from None

    def _explained(self, error: OSError) -> UserError:
        return UserError(f"{self._name}: cannot write the capture: {error.strerror}. Choose another place for it.")
