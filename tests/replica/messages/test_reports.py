import random

import pytest

from gateway.base.clock import SECOND
from gateway.base.journal import Journal
from gateway.base.outcomes import Fate
from gateway.replica.messages.fifo import ENTRY_BYTES
from gateway.replica.messages.ledger import Ledger
from gateway.replica.messages.reports import ReportQueue
from gateway.site.settings import peer_settings
from gateway.world.messages import Message, MessageKind
from tests.support.exercise import site_config

MOST_BYTES = 100_000


def new_queue() -> tuple[ReportQueue, Ledger]:
    config = site_config("near", [{"name": "far", "rate": "56kbit", "queue_size": "100kB", "queue_age": "5s"}])
    ledger = Ledger("far", Journal(lambda _: None))
    return ReportQueue(peer_settings(config.peers[0], config), ledger), ledger


def report(subject: bytes, data: bytes, time_s: float = 0, repeat_ns: int = 0) -> Message:
    subject = subject.ljust(8, b"\0") if subject else subject
    return Message(
        0, 0, MessageKind.STATUS if data else MessageKind.SILENCE, round(time_s * SECOND), data, subject, repeat_ns
    )


def drained(queue: ReportQueue, *reports: Message, at_s: float) -> list[bytes]:
    for each in reports:
        queue.offer(each.time_ns, each)
    queue.expire(round(at_s * SECOND))
    return [each.data for each in iter(lambda: queue.take(round(at_s * SECOND)), None)]


def test_while_the_line_keeps_up_every_report_goes():
    assert drained(new_queue()[0], report(b"a", b"1"), report(b"a", b"2", 0.5), at_s=0.9) == [b"1", b"2"]


def test_once_the_line_is_long_a_report_takes_its_predecessors_place():
    queue, ledger = new_queue()
    assert drained(queue, report(b"a", b"1"), report(b"b", b"2"), report(b"a", b"3", 2), at_s=2) == [b"3", b"2"]
    assert ledger.fates[Fate.SUPERSEDED] == 1


def test_a_report_on_which_something_depends_is_not_replaced():
    queue, _ = new_queue()
    queue.offer(0, report(b"a", b"1"))
    queue.pin(0, report(b"a", b"1").subject)
    assert drained(queue, report(b"a", b"2", 2), at_s=2) == [b"1", b"2"]


def test_an_expired_report_leaves_a_silence_and_a_heartbeat_does_not_expire():
    queue, ledger = new_queue()
    assert drained(queue, report(b"a", b"1"), report(b"b", b"2", repeat_ns=SECOND), at_s=6) == [b"", b"2"]
    assert ledger.fates[Fate.EXPIRED] == 1


@pytest.mark.parametrize("seed", range(10))
def test_whatever_is_offered_is_counted_once_and_the_queue_keeps_to_its_size(seed):
    (queue, ledger), dice, offered, taken = new_queue(), random.Random(seed), 0, 0
    for step in range(1000):
        message = report(bytes([dice.randrange(50)]), bytes(dice.choice([0, 10, 10, 10, 30_000])), step / 20)
        queue.offer(message.time_ns, message)
        queue.expire(message.time_ns)
        offered += bool(message.data)
        if dice.random() < 0.1 and (head := queue.take(message.time_ns)):
            taken += bool(head.data)
        assert offered == taken + queue.waiting + sum(ledger.fates.values())
        assert queue.bytes <= MOST_BYTES + 50 * ENTRY_BYTES  # a subject's silence is always let in
