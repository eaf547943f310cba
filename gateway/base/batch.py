"""Many datagrams in one buffer, so that kernels and system calls take them all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address

import numpy as np

from gateway.base.arrays import Bytes, Table, as_array, layout

MAX_DATAGRAM_BYTES = 65_507
IP_UDP_BYTES = 28
# From this many datagrams, neighbours of one size go to the kernel together. A smaller batch would gain little, and a
# capture on this host would show its PDUs joined.
GROUPING_FROM = 32

# `source` is the sender's IPv4 address shifted left by 16 bits, plus its port; or 0 where unknown.
SPAN = layout(("start", "i8"), ("size", "i8"), ("time_ns", "i8"), ("source", "i8"))


@dataclass(frozen=True, slots=True)
class Batch:
    """Datagrams in order. Both arrays are writable and contiguous, and `data` may have gaps between spans.

    A batch is only lent: its maker may reuse the arrays for its next batch, so whoever keeps a datagram copies it.
    """

    data: Bytes
    spans: Table

    @classmethod
    def of(cls, payloads: Sequence[bytes], times_ns: Sequence[int] | int = 0) -> "Batch":
        return cls.cut(b"".join(payloads), list(map(len, payloads)), times_ns)

    @classmethod
    def cut(cls, data: bytes, sizes: Sequence[int], times_ns: Sequence[int] | int) -> "Batch":
        spans = np.zeros(len(sizes), SPAN)
        spans["size"], spans["time_ns"] = sizes, times_ns
        spans["start"][1:] = spans["size"][:-1].cumsum()
        return cls(as_array(data), spans)

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """The time of each datagram, and a copy of its payload."""
        view = self.data.data
        for start, size, time_ns, _ in self.spans.tolist():
            yield time_ns, bytes(view[start : start + size])


def source_text(source: int) -> str:
    return f"{IPv4Address(source >> 16)}:{source & 0xFFFF}"
