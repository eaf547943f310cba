import socket

import pytest
import trio
import trio.testing

from gateway.host.resolver import Resolver
from tests.host.lans import Notes


class NameServer:
    def __init__(self):
        self.asked = []

    async def getaddrinfo(self, host, *_):
        self.asked.append(host)
        if host == b"slow":
            await trio.sleep_forever()
        if host != b"rucker":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(0, 0, 0, "", address) for address in (("2001:db8::7", 0, 0, 0), ("192.0.2.7", 0))]


@pytest.fixture
async def rig(nursery):
    trio.socket.set_custom_hostname_resolver(names := NameServer())
    answers, notes = [], Notes()
    resolver = Resolver(socket.AF_UNSPEC, notes, lambda *answer: answers.append(answer))
    nursery.start_soon(resolver.serve)

    async def ask(*hosts):
        for host in hosts:
            resolver.ask(host, host, 7400)
            await trio.testing.wait_all_tasks_blocked()
        return answers

    return ask, names, notes


async def test_each_dial_tries_the_next_address_of_a_name(rig):
    ask, _, _ = rig
    answers = await ask("rucker", "rucker", "rucker")
    assert [address for _, address in answers] == [("2001:db8::7", 7400), ("192.0.2.7", 7400), ("2001:db8::7", 7400)]


async def test_a_slow_name_is_asked_once_and_holds_up_no_other(rig):
    ask, names, _ = rig
    assert [peer for peer, _ in await ask("slow", "slow", "rucker")] == ["rucker"]
    assert names.asked == [b"slow", b"rucker"]


async def test_an_unknown_name_is_reported_and_said(rig):
    ask, _, notes = rig
    assert await ask("nowhere") == [("nowhere", None)]
    assert notes.said('cannot find an address for "nowhere"')
