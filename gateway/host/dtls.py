"""DTLS 1.3 from OpenSSL, driven through memory buffers, with both certificates pinned by fingerprint.

Anyone can forge a clear-text record, and OpenSSL ends a session over an unexpected one. So a session lets through only
the clear-text records that its role needs, and none once it is established. OpenSSL ignores encrypted records that
fail their check.
"""

import hmac
import secrets
from collections.abc import Collection

from OpenSSL import SSL, crypto

from gateway.base.clock import MILLISECOND, NEVER, to_ns
from gateway.base.errors import UserError
from gateway.host.keys import Identity, fingerprint_of
from gateway.link.cipher import Address

# The outer framing of DTLS 1.3 records (RFC 9147, section 4). OpenSSL's memory buffers keep no datagram boundaries.
ALERT, HANDSHAKE = 21, 22
CLIENT_HELLO, SERVER_HELLO = 1, 2

_CLEAR_HEADER_BYTES = 13
_FRAGMENT_HEADER_BYTES = 12
_LEAST_CIPHERTEXT_BYTES = 17  # a content type and a tag
_HAS_CONNECTION_ID, _LONG_SEQUENCE, _HAS_LENGTH = 0x10, 0x08, 0x04

DTLS_1_3 = 0xFEFC
OVERHEAD_BYTES = 22  # a header of 5, a content type, and a tag of 16
MAX_PLAINTEXT_BYTES = 16_384
MAX_RECORDS = 16  # read from one datagram: twice the longest flight, yet a stranger cannot buy much work with it
_LEAST_MTU_BYTES = 256  # OpenSSL refuses less
_FLIGHT_BYTES = 65_536
_CERTIFICATE_ALERTS = ("alert unknown ca", "alert bad certificate", "alert certificate", "alert handshake failure")


def is_encrypted(record: bytes) -> bool:
    return record[0] & 0xE0 == 0x20


def cut(data: bytes, most: int) -> list[bytes]:
    """Up to `most` whole records from the front of some bytes."""
    records: list[bytes] = []
    while len(records) < most and (size := _first_size(data)):
        records.append(data[:size])
        if size == len(data):
            break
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


class DtlsCipher:
    """A site's identity, from which it dials and answers."""

    overhead_bytes = OVERHEAD_BYTES

    def __init__(self, identity: Identity) -> None:
        self.fingerprint = identity.fingerprint
        self.context = _context(identity)
        self._cookie_secret = secrets.token_bytes(32)

    def is_opening(self, datagram: bytes) -> bool:
        return hello_type(datagram) == CLIENT_HELLO and bool(cut(datagram, 1))

    def dial(self, now_ns: int, accepted: Collection[str], max_bytes: int) -> "DtlsSession":
        return DtlsSession(self, now_ns, accepted, max_bytes, cookie=None)

    def answer(self, now_ns: int, caller: Address, accepted: Collection[str], max_bytes: int) -> "DtlsSession":
        cookie = hmac.digest(self._cookie_secret, repr(caller).encode(), "sha256")[:16]
        return DtlsSession(self, now_ns, accepted, max_bytes, cookie)


def _context(identity: Identity) -> SSL.Context:
    context = SSL.Context(SSL.DTLS_METHOD)
    try:
        context.set_min_proto_version(DTLS_1_3)
    except (SSL.Error, crypto.Error) as error:
        version = SSL.OpenSSL_version(SSL.OPENSSL_VERSION).decode()
        raise UserError(f"{version} has no DTLS 1.3. Install the wheel of cryptography 51 or later.") from error
    context.use_certificate(identity.certificate)
    context.use_privatekey(identity.key)
    assert SSL.OP_COOKIE_EXCHANGE is not None  # it is missing only from libraries without DTLS 1.3
    # Without tickets or a cache, every session proves both keys afresh.
    context.set_options(SSL.OP_NO_QUERY_MTU | SSL.OP_NO_TICKET | SSL.OP_COOKIE_EXCHANGE)
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    context.set_verify(SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT, _is_pinned)
    context.set_cookie_generate_callback(lambda connection: connection.get_app_data().cookie)
    context.set_cookie_verify_callback(
        lambda connection, cookie: hmac.compare_digest(cookie, connection.get_app_data().cookie)
    )
    return context


class _Terms:
    """What OpenSSL's callbacks need of a session. It is apart, so that a dropped session is freed at once."""

    def __init__(self, accepted: Collection[str], cookie: bytes | None) -> None:
        self.accepted = accepted
        self.cookie = cookie
        self.shown: str | None = None


def _is_pinned(connection: SSL.Connection, certificate: crypto.X509, _error: int, depth: int, _ok: int) -> bool:
    """Only the fingerprint counts. Issuers and dates do not, since field clocks are often wrong."""
    if depth > 0:
        return True
    terms: _Terms = connection.get_app_data()
    try:
        terms.shown = fingerprint_of(certificate.to_cryptography())
    except Exception:  # a stranger's certificate can be wrong in more ways than the parser documents
        return False
    return terms.shown in terms.accepted


class DtlsSession:
    """One handshake and its keys. A session with a cookie answers, and one without dials."""

    def __init__(
        self, cipher: DtlsCipher, now_ns: int, accepted: Collection[str], max_bytes: int, cookie: bytes | None
    ) -> None:
        self.peer_fingerprint: str | None = None
        self.failure: str | None = None
        self.deadline_ns = now_ns if cookie is None else NEVER
        self._cipher = cipher
        self._terms = _Terms(accepted, cookie)
        self._max_bytes = max(max_bytes, _LEAST_MTU_BYTES)
        self._wanted_hello = SERVER_HELLO if cookie is None else CLIENT_HELLO
        self._caller_random: bytes | None = None
        self._unsent: list[bytes] = []
        self._connection = self._connect()
        if cookie is None:
            self._read()

    @property
    def shown_fingerprint(self) -> str | None:
        """Of the certificate that the other side sent, whether or not it was accepted."""
        return self._terms.shown

    def _connect(self) -> SSL.Connection:
        connection = SSL.Connection(self._cipher.context)
        connection.set_app_data(self._terms)
        connection.set_ciphertext_mtu(self._max_bytes)
        if self._terms.cookie is None:
            connection.set_connect_state()
        else:
            connection.set_accept_state()
        return connection

    def receive(self, now_ns: int, datagram: bytes) -> list[bytes]:
        plaintexts = []
        for record in cut(datagram, MAX_RECORDS):
            if self.failure is None and len(record) <= MAX_PLAINTEXT_BYTES + OVERHEAD_BYTES and self._admit(record):
                self._connection.bio_write(record)
                opened = self._read()
                plaintexts += opened
                if not opened or self._unsent:
                    self._collect()
        if self._unsent:
            self.deadline_ns = now_ns
        return plaintexts

    def _admit(self, record: bytes) -> bool:
        if is_encrypted(record):
            return True
        if self.peer_fingerprint is not None:
            return False
        if hello_type(record) != self._wanted_hello:
            # Only an answer to a dial can be a clear-text alert worth hearing, such as "no version in common".
            return self._terms.cookie is None and clear_type(record) == ALERT
        if self._wanted_hello == CLIENT_HELLO and (random := caller_random(record)):
            if self._caller_random not in (None, random):
                # The caller gave up and dialled again from the same port.
                self._connection, self._unsent = self._connect(), []
            self._caller_random = random
        return True

    def _read(self) -> list[bytes]:
        """Let OpenSSL work on the one record that it was given."""
        plaintexts = []
        try:
            if self.peer_fingerprint is not None:
                return [self._connection.recv(MAX_PLAINTEXT_BYTES)]
            self._connection.do_handshake()
            self._establish()
            while self.failure is None:  # records that overtook the end of the handshake
                plaintexts.append(self._connection.recv(MAX_PLAINTEXT_BYTES))
        except SSL.WantReadError:
            pass
        except SSL.Error as error:
            self._fail(error)
        return plaintexts

    def _establish(self) -> None:
        if self._terms.shown is not None and self._terms.shown in self._terms.accepted:
            self.peer_fingerprint, self.deadline_ns = self._terms.shown, NEVER
            self._collect()
        else:
            self.failure = "it showed no certificate"

    def _fail(self, error: SSL.Error) -> None:
        shown, details = self._terms.shown, error.args[0] if error.args else None
        reason = ", ".join(str(each[-1]) for each in details) if isinstance(details, list) else "the session was closed"
        if shown is not None and shown not in self._terms.accepted:
            self.failure = (
                f"its fingerprint is {shown}, which this site does not expect. "
                "If that is the right site, put it in the [[peer]] block"
            )
        elif any(alert in reason for alert in _CERTIFICATE_ALERTS):
            self.failure = (
                f"it refused this site's fingerprint. Its [[peer]] block must have {self._cipher.fingerprint}"
            )
        else:
            self.failure = f"DTLS failed: {reason or 'no reason was given'}"

    def _collect(self) -> None:
        try:
            while True:
                self._unsent += cut(self._connection.bio_read(_FLIGHT_BYTES), _FLIGHT_BYTES)
        except SSL.WantReadError:
            pass

    def handshake(self, now_ns: int) -> list[bytes]:
        if self.peer_fingerprint is not None and now_ns < self.deadline_ns and not self._unsent:
            return []
        self.deadline_ns = NEVER
        if self.failure is None:
            self._run_timer(now_ns)
        self._collect()
        datagrams, self._unsent = pack(self._unsent, self._max_bytes), []
        return datagrams

    def _run_timer(self, now_ns: int) -> None:
        try:
            self._connection.DTLSv1_handle_timeout()
        except SSL.Error as error:
            self._fail(error)
            return
        wait_s = self._connection.DTLSv1_get_timeout()
        if wait_s is not None:
            self.deadline_ns = now_ns + to_ns(wait_s) + MILLISECOND

    def seal(self, plaintext: bytes) -> bytes:
        """One datagram; or, from a session that has failed, no bytes."""
        if self.peer_fingerprint is None or self.failure is not None:
            return b""
        try:
            self._connection.send(plaintext)
            return self._connection.bio_read(_FLIGHT_BYTES)
        except SSL.Error as error:
            self._fail(error)
            return b""
