import time
from contextlib import closing

from gateway.lab.demo.line import EmulatedLine
from gateway.lab.line import LineSettings
from tests.support.sockets import take, udp, waiting


def test_the_emulated_line_holds_datagrams_back_and_counts_only_the_near_end():
    with (
        udp() as near,
        udp() as far,
        udp() as other,
        closing(EmulatedLine(LineSettings(80_000, 0.05), seed=1)) as relay,
    ):
        relay.join(near.getsockname(), far.getsockname())
        began_s = time.monotonic()
        other.sendto(b"from neither gateway", relay.address)
        near.sendto(bytes(972), relay.address)
        assert take(far, 1) == [bytes(972)]
        assert time.monotonic() - began_s >= 0.15  # 1,000 bytes take 0.1 s at this rate
        far.sendto(b"reply", relay.address)
        assert take(near, 1) == [b"reply"]
        assert relay.outward_bytes == 1000
        assert not waiting(far, 0.01)
