"""A real gateway with no peer and no privilege, between SIMNET in UDP and DIS."""

from contextlib import ExitStack

from tests.support import bridge_rig
from tests.support.gateways import Gateway, start
from tests.support.namespaces import eventually
from tests.support.simnet_tank import UdpTank
from tests.support.sockets import free_port, take, udp


def test_a_udp_tank_and_a_dis_tank_trade_hits_through_one_gateway(tmp_path):
    with ExitStack() as stack:
        old_end, new_end = ("127.0.0.1", free_port()), ("127.0.0.1", free_port())
        abrams, t72 = UdpTank(stack, old_end), stack.enter_context(udp())
        gateway = Gateway(stack, tmp_path, "bridge", f"127.0.0.1:{free_port()}")
        gateway.lans = [
            {"protocol": "simnet", "origin": "0,0", "listen": "{}:{}".format(*old_end), "send_to": abrams.send_to},
            {"listen": "{}:{}".format(*new_end), "send_to": "{}:{}".format(*t72.getsockname())},
        ]
        start(gateway)
        abrams.appear()
        t72.sendto(bridge_rig.entity_state(), new_end)
        eventually(lambda: abrams.listen().seen, "the DIS tank to be seen")
        abrams.shoot((2, 1, 1), respondent=(2, 1))
        t72.sendto(bridge_rig.detonation(), new_end)
        eventually(lambda: abrams.listen().hits and abrams.responses, "a hit and a response")
        heard = []
        eventually(lambda: heard.extend(pdu[2] for pdu in take(t72, 1, 1)) or 3 in heard, "the Detonation")
        assert (heard[0], [kind for kind in heard if kind != 1], len(abrams.hits)) == (1, [2, 3], 1)
