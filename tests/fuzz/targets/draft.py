"""The 1991 draft, through `dump` and `translate`, and back again from what that made."""

from functools import cache

from gateway.wire import dis1991
from gateway.wire.formats import WireFormat
from gateway.wire.records import Cursor, Malformed
from tests.fuzz import offline
from tests.fuzz.steps import pack, step
from tests.support.draft_pdus import EVERY_KIND, state


@cache
def seeds():
    stories = [[EVERY_KIND[1], pdu] for pdu in EVERY_KIND.values()] + [[state(4010, 4212), state(1001, 3002)]]
    return [pack(number, list(map(step, story))) for number, story in enumerate(stories * 2)]


def mended(pdu):
    """Cut or filled to the size that its counts call for."""
    padded = pdu.data + bytes(2000)
    try:
        size = len(dis1991.LAYOUTS[padded[2]].write(dis1991.LAYOUTS[padded[2]].read(Cursor(padded))))
    except (KeyError, Malformed):
        return pdu
    return pdu._replace(data=padded[:size])


def check(setup, steps):
    packets = offline.timed(steps, lambda each: WireFormat.DRAFT)
    offline.dump(packets)
    made = offline.translate(packets, setup)
    offline.dump(made)
    offline.translate(made, offline.OUTPUTS.index((WireFormat.DRAFT, 7)))
