"""What the link needs of encryption. `host` supplies DTLS 1.3, and `lab` a stand-in with the same sizes."""

from collections.abc import Collection
from typing import Protocol

# A numeric IPv4 or IPv6 host, and a port. Unless the way there is the site's own UDP socket, the host is followed by a
# slash and the name of that way, which the driver understands.
Address = tuple[str, int]
TCP = "tcp"  # the name of any way over TCP begins with this


def by_way(address: Address, way: str) -> Address:
    return (f"{address[0]}/{way}", address[1]) if way else address


def is_tcp(address: Address) -> bool:
    return address[0].partition("/")[2].startswith(TCP)


def spell(address: Address) -> str:
    host, port = address[0].partition("/")[0], address[1]
    return (f"[{host}]:{port}" if ":" in host else f"{host}:{port}") + " over TCP" * is_tcp(address)


class CipherSession(Protocol):
    """One handshake and the keys that it yields. No input makes it raise."""

    @property
    def peer_fingerprint(self) -> str | None:
        """The accepted fingerprint that the other side proved, once the handshake is complete."""

    @property
    def failure(self) -> str | None:
        """Why the session is of no further use, in words for the log, such as the fingerprint that was refused."""

    @property
    def deadline_ns(self) -> int:
        """When `handshake` may next have something to send again."""

    def receive(self, now_ns: int, datagram: bytes) -> list[bytes]:
        """The plaintexts in a datagram. Replays, forgeries and other sessions' records give none and harm nothing."""

    def handshake(self, now_ns: int) -> list[bytes]:
        """The handshake datagrams that are due. Ask after `receive`, and at the deadline."""

    def seal(self, plaintext: bytes) -> bytes:
        """One datagram, `Cipher.overhead_bytes` longer than the plaintext."""


class Cipher(Protocol):
    """A site's identity. `max_bytes` limits the UDP payload of handshake datagrams."""

    @property
    def fingerprint(self) -> str: ...

    @property
    def overhead_bytes(self) -> int: ...

    def is_opening(self, datagram: bytes) -> bool:
        """Whether a datagram could be part of a caller's first flight."""

    def dial(self, now_ns: int, accepted: Collection[str], max_bytes: int) -> CipherSession: ...

    def answer(self, now_ns: int, caller: Address, accepted: Collection[str], max_bytes: int) -> CipherSession: ...
