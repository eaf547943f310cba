"""A stand-in for DTLS in simulated time, where OpenSSL's timers cannot follow. It hides and proves nothing.

It has DTLS's sizes and habits: 22 bytes a record, a cookie round, a handshake of about 5.5 kB whose flights are sent
again until they are answered, and records that only their own session accepts, once.
"""

import struct
from collections.abc import Collection
from zlib import crc32

from gateway.base.clock import NEVER, SECOND
from gateway.link.cipher import Address

HANDSHAKE, RECORD = 22, 47
RECORD_HEADER = struct.Struct(">BQQIx")  # type, key, sequence, checksum
FRAGMENT_HEADER = struct.Struct(">BBBBII")  # type, flight, index, count, the caller's and the answerer's nonces
# The caller sends the even flights: hello, cookie, hello again, certificate, certificate, acknowledgement.
FLIGHT_BYTES = (1460, 180, 1580, 1860, 490, 60)
HELLO, COOKIE, SECOND_HELLO, ANSWERER_PROOF, CALLER_PROOF, DONE = range(len(FLIGHT_BYTES))
OPENINGS = (HELLO, SECOND_HELLO)
FIRST_WAIT_NS = SECOND
MAX_TRIES = 12
REPLAY_WINDOW = 64


class StandInCipher:
    overhead_bytes = RECORD_HEADER.size

    def __init__(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self._sessions = 0

    def is_opening(self, datagram: bytes) -> bool:
        return len(datagram) > FRAGMENT_HEADER.size and datagram[0] == HANDSHAKE and datagram[1] in OPENINGS

    def dial(self, now_ns: int, accepted: Collection[str], max_bytes: int) -> "StandInSession":
        return StandInSession(now_ns, self.fingerprint, self._nonce(now_ns), accepted, max_bytes, calling=True)

    def answer(self, now_ns: int, caller: Address, accepted: Collection[str], max_bytes: int) -> "StandInSession":
        return StandInSession(now_ns, self.fingerprint, self._nonce(now_ns), accepted, max_bytes, calling=False)

    def _nonce(self, now_ns: int) -> int:
        self._sessions += 1
        return crc32(f"{self.fingerprint} {now_ns} {self._sessions}".encode()) or 1


class StandInSession:
    def __init__(
        self, now_ns: int, fingerprint: str, nonce: int, accepted: Collection[str], max_bytes: int, calling: bool
    ) -> None:
        self.peer_fingerprint: str | None = None
        self.failure: str | None = None
        self.deadline_ns = now_ns if calling else NEVER
        self._fingerprint, self._accepted, self._max_bytes = fingerprint, accepted, max_bytes
        self._nonces = (nonce, 0) if calling else (0, nonce)
        self._awaited = COOKIE if calling else HELLO
        self._fragments: dict[int, bytes] = {}
        self._tries = 0
        self._calling = calling
        self._sealing_key = self._opening_key = 0
        self._sealed = self._newest = self._seen = 0

    def seal(self, plaintext: bytes) -> bytes:
        self._sealed += 1
        checksum = crc32(plaintext, self._sealed)
        return RECORD_HEADER.pack(RECORD, self._sealing_key, self._sealed, checksum) + plaintext

    def receive(self, now_ns: int, datagram: bytes) -> list[bytes]:
        if self.failure is None and len(datagram) >= RECORD_HEADER.size:
            if datagram[0] == RECORD and self.peer_fingerprint is not None:
                return self._open(datagram)
            if datagram[0] == HANDSHAKE:
                self._take_fragment(now_ns, datagram)
        return []

    def handshake(self, now_ns: int) -> list[bytes]:
        if now_ns < self.deadline_ns:
            return []
        if self._tries == MAX_TRIES:
            self._fail("the handshake timed out")
            return []
        flight = self._awaited - 1
        self.deadline_ns = NEVER if flight == DONE else now_ns + min(FIRST_WAIT_NS << self._tries, 60 * SECOND)
        self._tries += flight != DONE
        return self._cut(flight)

    def _open(self, datagram: bytes) -> list[bytes]:
        _, key, sequence, checksum = RECORD_HEADER.unpack_from(datagram)
        plaintext, age = datagram[RECORD_HEADER.size :], self._newest - sequence
        if key != self._opening_key or checksum != crc32(plaintext, sequence):
            return []
        if age < 0:
            self._seen = (self._seen << min(-age, REPLAY_WINDOW) | 1) & ((1 << REPLAY_WINDOW) - 1)
            self._newest = sequence
        elif age >= REPLAY_WINDOW or self._seen >> age & 1:
            return []
        else:
            self._seen |= 1 << age
        return [plaintext]

    def _cut(self, flight: int) -> list[bytes]:
        proof = self._fingerprint.encode() if flight in (ANSWERER_PROOF, CALLER_PROOF) else b""
        body, size = proof.ljust(FLIGHT_BYTES[flight], b"\0"), self._max_bytes - FRAGMENT_HEADER.size
        count = -(-len(body) // size)
        size = -(-len(body) // count)
        return [
            FRAGMENT_HEADER.pack(HANDSHAKE, flight, index, count, *self._nonces) + body[index * size :][:size]
            for index in range(count)
        ]

    def _take_fragment(self, now_ns: int, datagram: bytes) -> None:
        _, flight, index, count, caller, answerer = FRAGMENT_HEADER.unpack_from(datagram)
        if flight == HELLO and not self._calling and self.peer_fingerprint is None and caller != self._nonces[0]:
            # The caller has dialled for the first time, or given up and dialled again from the same port.
            self._nonces, self._awaited, self._fragments = (caller, self._nonces[1]), HELLO, {}
            self.deadline_ns = NEVER
        elif flight == self._awaited == COOKIE and caller == self._nonces[0]:
            self._nonces = caller, answerer
        elif caller != self._nonces[0] or (flight != HELLO and answerer != self._nonces[1]):
            return
        if flight == CALLER_PROOF and self._awaited > DONE and not self._calling and index == 0:
            self.deadline_ns = now_ns  # the acknowledgement has no timer, so a repeat is the only sign of its loss
        elif flight == self._awaited and index < count:
            self._fragments[index] = datagram[FRAGMENT_HEADER.size :]
            if len(self._fragments) == count:
                self._take_flight(now_ns, b"".join(part for _, part in sorted(self._fragments.items())))

    def _take_flight(self, now_ns: int, body: bytes) -> None:
        flight, self._fragments, self._tries = self._awaited, {}, 0
        self._awaited += 2
        self.deadline_ns = NEVER if flight == DONE else now_ns
        if flight in (ANSWERER_PROOF, CALLER_PROOF):
            proven = body.rstrip(b"\0").decode(errors="replace")
            if proven not in self._accepted:
                self._fail(f"its fingerprint is {proven}, which is not a configured one")
                return
            self.peer_fingerprint = proven
            key = self._nonces[0] << 32 | self._nonces[1]
            self._sealing_key, self._opening_key = key ^ self._calling, key ^ (not self._calling)

    def _fail(self, reason: str) -> None:
        self.failure, self.deadline_ns = reason, NEVER
