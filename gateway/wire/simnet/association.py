"""Association PDUs (chapter 6): the envelopes of all other PDUs, the same in an Ethernet frame and in UDP."""

import struct
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from gateway.base.batch import Batch

VERSION = 2
UNIT_BYTES = 8
MAX_UDP_BYTES = 1472  # what one Ethernet frame holds, so it also suits both raw framings

_HEADER = struct.Struct(">BBBBHH")
_TRANSACTION = struct.Struct(">HHH2x")
HEADER = np.dtype(
    [("version_kind", "u1"), ("units", "u1"), ("group", "u1"), ("protocol", "u1"), ("originator", ">u2", 2)]
)

Address = tuple[int, int]  # site and host


class Service(IntEnum):
    """The kind of an association PDU."""

    DATAGRAM = 1
    REQUEST = 2
    RESPONSE = 3
    PADDING = 4


class Apdu(NamedTuple):
    """A response keeps the originator and respondent of its request."""

    service: Service
    group: int
    protocol: int
    originator: Address
    data: bytes
    respondent: Address = (0, 0)
    transaction: int = 0

    def encode(self) -> bytes:
        units, odd = divmod(len(self.data), UNIT_BYTES)
        if odd:
            raise ValueError("the data of an association PDU must be a multiple of 8 bytes")
        header = _HEADER.pack(VERSION << 4 | self.service, units, self.group, self.protocol, *self.originator)
        if self.service in (Service.REQUEST, Service.RESPONSE):
            header += _TRANSACTION.pack(*self.respondent, self.transaction)
        return header + self.data


# By the first byte of an APDU: the size of its header, or 0 where the version or kind is unknown.
HEADER_BYTES = np.zeros(256, np.int64)
HEADER_BYTES[[VERSION << 4 | service for service in Service]] = 8, 16, 16, 8


def decode(apdu: bytes) -> Apdu:
    """One whole APDU, as `split` or `wire.spans.split_simnet` found it."""
    first, _, group, protocol, site, host = _HEADER.unpack_from(apdu)
    service = Service(first & 15)
    if service in (Service.DATAGRAM, Service.PADDING):
        return Apdu(service, group, protocol, (site, host), apdu[8:])
    to_site, to_host, transaction = _TRANSACTION.unpack_from(apdu, 8)
    return Apdu(service, group, protocol, (site, host), apdu[16:], (to_site, to_host), transaction)


def split(datagram: bytes) -> tuple[list[Apdu], bytes]:
    """The APDUs of a datagram without its padding, and the rest from the first that is cut short or unknown."""
    apdus: list[Apdu] = []
    at = 0
    while at + _HEADER.size <= len(datagram) and HEADER_BYTES[datagram[at]]:
        end = at + int(HEADER_BYTES[datagram[at]]) + UNIT_BYTES * datagram[at + 1]
        if datagram[at] & 15 == Service.PADDING:
            return apdus, b""
        if end > len(datagram):
            break
        apdus.append(decode(datagram[at:end]))
        at = end
    # A sender may leave it to its network card to fill a short frame with zeros.
    return apdus, b"" if apdus and not any(datagram[at : at + _HEADER.size]) else datagram[at:]


def pad(datagram: bytes, least_bytes: int) -> bytes:
    """Fill a datagram out with a Padding APDU, if the network needs that."""
    if len(datagram) >= least_bytes:
        return datagram
    units = (least_bytes - len(datagram) - 1) // UNIT_BYTES
    first = decode(datagram)
    return (
        datagram
        + Apdu(Service.PADDING, first.group, first.protocol, first.originator, bytes(units * UNIT_BYTES)).encode()
    )


def block(apdus: Batch, most_bytes: int = MAX_UDP_BYTES) -> Batch:
    """Join neighbours that share a time, a group and a protocol (E.2). Their spans must have no gaps between them."""
    spans = apdus.spans
    if not len(spans):
        return apdus
    start, end = spans["start"], spans["start"] + spans["size"]
    differs = np.diff(spans["time_ns"]) | np.diff(apdus.data[start + 2]) | np.diff(apdus.data[start + 3])
    breaks = np.append(np.flatnonzero(differs) + 1, len(spans))
    index = np.arange(len(spans))
    stop = np.minimum(
        breaks[np.searchsorted(breaks, index, "right")], np.searchsorted(end, start + most_bytes, "right")
    )
    stop = np.maximum(stop, index + 1)
    firsts = [0]
    while stop[firsts[-1]] < len(spans):
        firsts.append(int(stop[firsts[-1]]))
    joined = spans[firsts]
    joined["size"] = end[stop[firsts] - 1] - joined["start"]
    return Batch(apdus.data, joined)
