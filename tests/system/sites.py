"""Real gateways on loopback, each with one simulator, as an operator would use them."""

import json
import shlex

from tests.cli.in_process import Result, longhaul
from tests.support.gateways import Gateway
from tests.support.namespaces import eventually
from tests.support.sockets import free_port, udp, waiting


class Site(Gateway):
    def __init__(self, stack, folder, name):
        self.address, self.lan_port, self.simulator = (
            f"127.0.0.1:{free_port()}",
            free_port(),
            stack.enter_context(udp()),
        )
        super().__init__(stack, folder, name, self.address)
        send_to = f"127.0.0.1:{self.simulator.getsockname()[1]}"
        self.lans = [{"name": "sim", "listen": f"127.0.0.1:{self.lan_port}", "send_to": send_to}]

    def say(self, *payloads):
        for payload in payloads:
            self.simulator.sendto(payload, ("127.0.0.1", self.lan_port))

    def verb(self, verb, *arguments) -> Result:
        return longhaul(shlex.join([verb, str(self.config), *arguments]))

    def status(self):
        return json.loads(self.verb("status", "--json").out)

    def reload(self) -> Result:
        self.write_config()
        return self.verb("reload")

    def shots(self, count):
        """The Fire PDUs that reach the simulator, once there are that many."""
        return shots_at(self.simulator, count)


def shots_at(sock, count):
    heard = []
    eventually(lambda: heard.extend(each for each in waiting(sock) if each[2] == 2) or len(heard) >= count, "the shots")
    return heard


def pair(stack, folder):
    knox, rucker = Site(stack, folder, "knox"), Site(stack, folder, "rucker")
    knox.knows(rucker, address=rucker.address)
    rucker.knows(knox)
    return knox, rucker
