"""One end of a relay that only compresses: `zstd_relay.py ROLE FROM_PORT TO_PORT COUNTER`, on loopback.

It recovers no loss and encrypts nothing. A sending end keeps the IP bytes that it has sent in the file COUNTER.
"""

import mmap
import socket
import sys
import time
from collections.abc import Callable

import zstandard

HOST = "127.0.0.1"
IP_UDP_BYTES = 28
MAX_PAYLOAD_BYTES = 1472
BUNDLING_S = 0.004  # as long as a gateway leaves a busy LAN between reads
READ_BYTES = 65_535

Send = Callable[[bytes], object]


def pack_each(source: socket.socket, send: Send) -> None:
    compress = zstandard.ZstdCompressor().compress
    while True:
        send(compress(source.recv(READ_BYTES)))


def unpack_each(source: socket.socket, send: Send) -> None:
    decompress = zstandard.ZstdDecompressor().decompress
    while True:
        send(decompress(source.recv(READ_BYTES)))


def pack_stream(source: socket.socket, send: Send) -> None:
    stream = zstandard.ZstdCompressor().compressobj()
    while True:
        bundle = [source.recv(READ_BYTES)]
        try:
            while True:
                bundle.append(source.recv(READ_BYTES, socket.MSG_DONTWAIT))
        except BlockingIOError:
            block = stream.compress(b"".join(len(each).to_bytes(2) + each for each in bundle))
        block += stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        for at in range(0, len(block), MAX_PAYLOAD_BYTES):
            send(block[at : at + MAX_PAYLOAD_BYTES])
        time.sleep(BUNDLING_S)


def unpack_stream(source: socket.socket, send: Send) -> None:
    stream, text = zstandard.ZstdDecompressor().decompressobj(), b""
    while True:
        text, at = text + stream.decompress(source.recv(READ_BYTES)), 0
        while (end := at + 2 + int.from_bytes(text[at : at + 2])) <= len(text):
            send(text[at + 2 : end])
            at = end
        text = text[at:]


def main(role: str, from_port: str, to_port: str, counter: str | None = None) -> None:
    source, sink = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    source.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32 << 20)
    source.bind((HOST, int(from_port)))
    sink.connect((HOST, int(to_port)))
    relay = {each.__name__: each for each in (pack_each, unpack_each, pack_stream, unpack_stream)}[role]
    if counter is None:
        return relay(source, sink.send)
    with open(counter, "r+b") as file:
        sent_bytes = memoryview(mmap.mmap(file.fileno(), 8)).cast("q")

    def send(datagram: bytes) -> None:
        sent_bytes[0] += IP_UDP_BYTES + sink.send(datagram)

    return relay(source, send)


if __name__ == "__main__":
    main(*sys.argv[1:])
