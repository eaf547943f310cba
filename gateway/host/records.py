"""The outer framing of DTLS 1.3 records (RFC 9147, section 4). OpenSSL's memory buffers keep no datagram boundaries."""

ALERT, HANDSHAKE = 21, 22
CLIENT_HELLO, SERVER_HELLO = 1, 2

_CLEAR_HEADER_BYTES = 13
_FRAGMENT_HEADER_BYTES = 12
_LEAST_CIPHERTEXT_BYTES = 17  # a content type and a tag
_HAS_CONNECTION_ID, _LONG_SEQUENCE, _HAS_LENGTH = 0x10, 0x08, 0x04


def is_encrypted(record: bytes) -> bool:
    return record[0] & 0xE0 == 0x20


def cut(data: bytes, most: int) -> list[bytes]:
    """Up to `most` whole records from the front of some bytes."""
    records: list[bytes] = []
    while len(records) < most and (size := _first_size(data)):
        records.append(data[:size])
        data = data[size:]
    return records


def _first_size(data: bytes) -> int:
    """The size of the first record, or 0 if there is no whole one."""
    if len(data) <= _CLEAR_HEADER_BYTES:
        return 0
    if not is_encrypted(data):
        header, least, body = _CLEAR_HEADER_BYTES, 1, int.from_bytes(data[11:13])
    elif data[0] & (_HAS_CONNECTION_ID | _HAS_LENGTH) == _HAS_LENGTH:
        header, least = 5 if data[0] & _LONG_SEQUENCE else 4, _LEAST_CIPHERTEXT_BYTES
        body = int.from_bytes(data[header - 2 : header])
    else:
        return 0
    return header + body if least <= body <= len(data) - header else 0


def pack(records: list[bytes], max_bytes: int) -> list[bytes]:
    """Records in order, in as few datagrams as will hold them."""
    datagrams: list[bytes] = []
    for record in records:
        if datagrams and len(datagrams[-1]) + len(record) <= max_bytes:
            datagrams[-1] += record
        else:
            datagrams.append(record)
    return datagrams


def clear_type(record: bytes) -> int | None:
    """The content type of a clear-text DTLS record of the first epoch."""
    return record[0] if record[1] == 0xFE and record[3:5] == b"\0\0" else None


def hello_type(record: bytes) -> int | None:
    """The type of the clear-text handshake message of which a record holds a fragment."""
    if len(record) > _CLEAR_HEADER_BYTES + _FRAGMENT_HEADER_BYTES and clear_type(record) == HANDSHAKE:
        return record[_CLEAR_HEADER_BYTES]
    return None


def caller_random(record: bytes) -> bytes | None:
    """The random value that tells one call from another, if this fragment of a ClientHello is the very first."""
    fragment = record[_CLEAR_HEADER_BYTES:]
    message_number, offset, body = fragment[4:6], fragment[6:9], fragment[_FRAGMENT_HEADER_BYTES:]
    return body[2:34] if not any(message_number + offset) else None
