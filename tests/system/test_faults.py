"""A WAN that slows, recovers and fails, in network namespaces."""

import random
import threading

from tests.support.gateways import start, wait_until_linked
from tests.support.namespaces import eventually
from tests.support.sockets import take, waiting
from tests.system.pdus import fire
from tests.system.topology import Site, TwoSites

RATE_BPS = 512_000


class Battle(threading.Thread):
    """Twenty shots a second, and more bulk data than the line can ever carry."""

    def __init__(self, site: Site) -> None:
        super().__init__()
        self.shots: list[bytes] = []
        self._site, self._over = site, threading.Event()

    def run(self) -> None:
        chance = random.Random(1)
        while not self._over.wait(0.05):
            self.shots.append(fire(1, len(self.shots)))
            self._site.broadcast(self.shots[-1])
            for _ in range(4):
                private_pdu = bytes([7, 1, 200, 0, 0, 0, 0, 0]) + (1000).to_bytes(2) + chance.randbytes(990)
                self._site.broadcast(private_pdu)

    def end(self) -> None:
        self._over.set()
        self.join()


def test_every_shot_arrives_once_and_in_order_while_the_line_slows_and_fails(stack, tmp_path):
    net = TwoSites(stack, tmp_path, RATE_BPS, shot_expiry="2min", queue_age="1s")
    knox = net.knox.gateway
    start(*net.gateways)
    wait_until_linked(*net.gateways)
    battle = Battle(net.knox)
    battle.start()
    stack.callback(battle.end)

    def estimate_bps() -> float:
        return 8 * knox.metric("peer_estimated_rate_bytes_per_second")

    net.set_line(RATE_BPS // 4)
    eventually(lambda: RATE_BPS / 8 < estimate_bps() < RATE_BPS / 3, "the estimate to fall to the bottleneck")
    net.set_line(RATE_BPS)
    eventually(lambda: estimate_bps() > 0.75 * RATE_BPS, "the estimate to climb back", within_s=60)
    net.knox.host.set("wan0", state="down")
    eventually(lambda: knox.metric("peer_up") == 0, "the link to be seen down")
    net.knox.host.set("wan0", state="up")
    net.knox.add_route()
    wait_until_linked(*net.gateways)
    battle.end()

    heard: list[bytes] = []
    while battle.shots[-1] not in heard and (more := take(net.rucker.receiver, 1)):
        heard += more
    assert [pdu for pdu in heard + waiting(net.rucker.receiver) if len(pdu) == len(battle.shots[0])] == battle.shots
    assert knox.metric("wan_unsent_datagrams_total", reason="unreachable") > 0
