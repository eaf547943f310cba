"""LAN ports on one world, with no peer."""

from gateway.base.batch import Batch
from gateway.base.clock import to_ns
from gateway.base.journal import Journal
from gateway.base.timers import Timers
from gateway.config.model import Lan
from gateway.lan.interface import LanInterface
from gateway.site.settings import lan_settings
from gateway.world.world import World


class Bench:
    """What is sent goes to the `inner` LAN, and what the `outer` one puts out is kept in `heard`."""

    def __init__(self, inner=None, outer=None):
        self.world, self.notes, self.heard, self.now_ns = World(), [], [], 0
        journal = Journal(lambda note: self.notes.append(note.text))
        sockets = {"protocol": "dis", "name": "test", "listen": "127.0.0.1:3000", "send_to": "127.0.0.1:3001"}
        self.inner, self.outer = (
            LanInterface(self.world, origin, lan_settings(Lan.model_validate(sockets | (keys or {}))), journal)
            for origin, keys in enumerate((inner, outer))
        )
        self.keeps = True

    def send(self, *payloads):
        self.inner.hear(self.now_ns, Batch.of(payloads, self.now_ns))
        self._pass()

    def run(self, seconds):
        end_ns = self.now_ns + to_ns(seconds)
        while self.now_ns < end_ns:
            timers = Timers()
            self.inner.set_timers(timers)
            self.outer.set_timers(timers)
            self.now_ns = min(end_ns, max(self.now_ns + 1000, timers.deadline_ns))
            self._pass()

    def payloads(self):
        return [payload for _, payload in self.heard]

    def _pass(self):
        for lan in (self.inner, self.outer):
            lan.expire(self.now_ns)
        assert not self.inner.take_output(self.now_ns)
        for batch in self.outer.take_output(self.now_ns):
            self.heard += batch if self.keeps else ()
        self.world.end_pass(self.now_ns)
