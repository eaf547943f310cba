"""A peer that has the right key and a fault. The near site is a real one, which is made to say what each step holds.

The seeds are what a sound site says, so they follow the protocol as it changes.
"""

from contextlib import ExitStack
from enum import IntEnum
from functools import cache
from unittest.mock import patch

from gateway.base.clock import MILLISECOND
from gateway.base.outcomes import Traffic
from gateway.lab.cipher import StandInSession
from gateway.link.contract import FRAME_KINDS, STREAMS
from gateway.link.layout import CONTROL, GOODBYE, LINK_NUMBER, MAX_GREETING_BYTES, NOTICE, Notice
from gateway.link.link import Link
from gateway.replica.coding import body
from gateway.replica.coding.state import checked
from gateway.replica.messages.records import RecordKind, RecordWriter
from gateway.replica.messages.run_coder import RunEncoder
from gateway.replica.replicator import Replicator
from gateway.world.world import World
from tests.fuzz import forms, pairs, samples
from tests.fuzz.steps import MAX_STEPS, pack, step
from tests.support import pdus, radios
from tests.support.watching import VIEWER

PAIRS = (pairs.HUB, pairs.EVERYTHING, pairs.FILTERING_HUB, pairs.HUB_THAT_RECODES, pairs.REDUNDANT)
TRUSTS_CHECKSUMS = 0x80  # in the set-up
LEADS_MS = (0, 0, 1, -900, 59_000, -60_000, 10**7, -(2**42) + 10**7, 2**42 - 10**7)
MAX_FRAME_BYTES = 1000
RECODING_RATES = ("6kbit", "12kbit", "19kbit", "34kbit")  # one for each codec


class Way(IntEnum):
    RECORD = 0  # a kind, a stream and a lead, and a payload, in sound zstd
    FRAME = 1  # a kind, and a payload
    RECORD_BYTES = 2  # in sound zstd
    STREAM_BYTES = 3  # a stream, and its next bytes
    PACKET_MASK = 4  # bits to flip in the next data packet, and bytes to add
    HELLO_MASK = 5  # the same for the next hello, which it provokes
    PACKET = 6  # in place of the next
    GREETING = 7  # in the hellos that it provokes
    NEAR_LAN = 8  # sound traffic, so that the lies have something to refer to
    FAR_LAN = 9
    UPSET = 10  # an `Upset`


class Upset(IntEnum):
    """What befalls a sound site. The spare host is the near site's standby, or else the last site."""

    CUT_FIRST_PATH = 0
    MEND_FIRST_PATH = 1
    PROMOTE_NEAR = 2
    DEMOTE_NEAR = 3
    PROMOTE_SPARE = 4
    DEMOTE_SPARE = 5
    REPLACE_FAR = 6  # by a host that is promoted


def _overheard(pair, lan, story):
    """The records and frames of a site whose LAN hears a story."""
    said, add, take_frame = [], RecordWriter.add, Replicator._take_frame

    def note_record(writer, record, time_ns, payload, *rest, **keys):
        add(writer, record, time_ns, payload, *rest, **keys)
        if writer._link._path.settings.name == "far":
            said.append(step(bytes((record, 0)) + payload, Way.RECORD, 0))

    def note_frame(port, arrival, kind, payload):
        if port.link._path.settings.name == "near":
            said.append(step(bytes((kind,)) + payload, Way.FRAME))
        return take_frame(port, arrival, kind, payload)

    with patch.object(RecordWriter, "add", note_record), patch.object(Replicator, "_take_frame", note_frame):
        exercise = pairs.start(pair)
        exercise.far.send(pdus.tank(VIEWER))
        exercise.near.send(pdus.tank(1), after_s=0.3)
        exercise.run(seconds=0.5)
        for each in story:
            exercise.near.send(each.data, lan=lan)
            exercise.run(each.wait_s)
        exercise.run(seconds=1)
    return [step(pdus.tank(VIEWER), Way.FAR_LAN), *said[: MAX_STEPS - 1]]


@cache
def seeds():
    stories = [_overheard(pairs.EVERYTHING, 0, samples.DIS[number]) for number in (0, 1, 2, 3, 4, 6)]
    stories += [_overheard(pairs.SIMNETS, 1, samples.SIMNET[number]) for number in (0, 1, 4)]
    stories.append(_overheard(pairs.EXACT, 0, samples.DIS[0]))
    speech = [step(pdu) for _, pdu in radios.talk(1, 0.5)]
    stories += [_overheard(pairs.thin(rate), 0, speech) for rate in RECODING_RATES]
    busy = [step(pdus.tank(1, speed_mps=9), Way.NEAR_LAN), step(pdus.tank(VIEWER), Way.FAR_LAN)]
    shots = [step(pdus.fire(1), Way.NEAR_LAN, 0), step(pdus.fire(VIEWER), Way.FAR_LAN, 0.3)]
    header = b"\x58" + (99).to_bytes(8) + (10**7).to_bytes(8)
    lies = [
        (
            Way.RECORD,
            bytes((RecordKind.RUN, 1))
            + RunEncoder().encode(pdus.tank(1) * 2 + pdus.tank(2, records=[pdus.joint(1)] * 9)),
        ),
        (Way.RECORD, bytes((RecordKind.SAID, 0))),
        (Way.RECORD, bytes((RecordKind.COMPLETE, 0))),
        (Way.RECORD, bytes((RecordKind.REPAIR, 0, 20))),
        (Way.RECORD, bytes((RecordKind.DROPPED, 0, 1, 2, 3, 4))),
        (Way.RECORD_BYTES, b"\2\2\3abc"),
        (Way.STREAM_BYTES, b"\2\x28\xb5\x2f\xfd\0\x50\x32\0\x10\0"),
        (Way.PACKET_MASK, bytes(24)),
        (Way.HELLO_MASK, bytes(68)),  # as far as the path's name
        (Way.PACKET, header + b"\0\1\0\2\x81\3abc\x08" + bytes(4) + b"abc"),
        (Way.PACKET, header + bytes((0, 1, 0, 2, LINK_NUMBER, 5, 1)) + b"abcdef"),
        (Way.PACKET, bytes((GOODBYE,))),
        *((Way.PACKET, bytes((NOTICE, reason))) for reason in Notice),
        (Way.GREETING, b"\1" + bytes(4) + b"\x13"),
        (Way.GREETING, b"\1\xbf\x28\xcd\x64\x61" + (10**6).to_bytes(6) + (2 * 10**7).to_bytes(6)),  # after a takeover
    ]
    stories += [[*busy, step(data, way, 0), *shots] for way, data in lies]
    takeovers = (
        (Upset.CUT_FIRST_PATH, Upset.PROMOTE_SPARE, Upset.MEND_FIRST_PATH, Upset.PROMOTE_NEAR),
        (Upset.DEMOTE_NEAR, Upset.PROMOTE_SPARE, Upset.DEMOTE_SPARE, Upset.PROMOTE_NEAR),
        (Upset.REPLACE_FAR, Upset.CUT_FIRST_PATH),
    )
    for upsets in takeovers:
        masks = step(bytes(68), Way.HELLO_MASK, 0), step(bytes(24), Way.PACKET_MASK, 0)
        stories.append([*busy, *(s for each in upsets for s in (*masks, step(bytes((each,)), Way.UPSET), *shots))])
    return [pack(TRUSTS_CHECKSUMS + n, story) for story in stories for n in range(len(PAIRS))]


def mended(lie):
    """An entity's descriptor, or a message, gets lengths that agree."""
    start = lie.data.find(b"\7\1", 2, 8)
    if lie.way % len(Way) != Way.RECORD or start < 0:
        return lie
    return lie._replace(data=lie.data[:start] + forms.mended_dis(lie.data[start:]))


class _Liar:
    def __init__(self, exercise, patches):
        self._exercise, self._port, self._patches = exercise, exercise.near.replicator, patches
        self._waiting, self._changes = [], {0: [], CONTROL: []}
        self._fill, self._ask, self._seal = self._port.fill, self._port._ask_for_packet, StandInSession.seal
        patches.enter_context(patch.object(self._port, "fill", self._fill_wrongly))
        patches.enter_context(patch.object(self._port, "_ask_for_packet", self._ask_for_packet))
        patches.enter_context(patch.object(StandInSession, "seal", lambda *both: self._seal_wrongly(*both)))

    def tell(self, way, data):
        node = self._exercise.near.node
        if way in (Way.NEAR_LAN, Way.FAR_LAN):
            (node if way is Way.NEAR_LAN else self._exercise.far.node).hear(data, 0)
            return
        if way is Way.UPSET:
            self._upset(Upset(sum(data[:1]) % len(Upset)))
        elif way is Way.GREETING:
            link = self._port.link
            Link.set_greeting(link, data[:MAX_GREETING_BYTES])
            self._patches.enter_context(patch.object(link, "set_greeting", lambda greeting: None))
        elif way is Way.PACKET:
            self._changes[0].append(lambda packet: data)
        elif way in (Way.PACKET_MASK, Way.HELLO_MASK):
            self._changes[CONTROL * (way is Way.HELLO_MASK)].append(lambda packet: _flipped(packet, data))
        else:
            self._waiting.append((way, data))
        if way in (Way.GREETING, Way.HELLO_MASK):
            self._port.link.reset(node.clock.local_ns(self._exercise.simulation.now_ns), "it is told to")
        node.step_clock(0)  # which wakes it

    def _upset(self, upset):
        exercise = self._exercise
        near, far, spare = exercise.near.node, exercise.far.node, exercise.places[-1].node
        match upset:
            case Upset.CUT_FIRST_PATH | Upset.MEND_FIRST_PATH:
                exercise.outward.paths = range(upset is Upset.CUT_FIRST_PATH, 2)
            case Upset.PROMOTE_NEAR | Upset.PROMOTE_SPARE:
                (near if upset is Upset.PROMOTE_NEAR else spare).promote()
            case Upset.DEMOTE_NEAR | Upset.DEMOTE_SPARE:
                (near if upset is Upset.DEMOTE_NEAR else spare).demote()
            case Upset.REPLACE_FAR:
                far.start()
                far.promote()

    def _ask_for_packet(self, now_ns):
        self._ask(now_ns)
        if self._waiting and self._port._outbound:
            self._port.link.ask_for_packet(0)

    def _fill_wrongly(self, now_ns, packet):
        outbound = self._port._outbound
        while self._waiting and outbound:
            way, data = self._waiting.pop(0)
            first, second = data.ljust(2, b"\0")[:2]
            writer = outbound._bulk if second & 0x80 else outbound._urgent
            if way is Way.FRAME:
                packet.add_frame(first % FRAME_KINDS, data[1 : min(MAX_FRAME_BYTES, packet.limit)])
                return
            if way is Way.STREAM_BYTES:
                self._port.link.write(first % STREAMS, data[1:])
                packet.add_stream(first % STREAMS, packet.room)
                return
            if way is Way.RECORD:
                writer.add(first, now_ns + LEADS_MS[second % len(LEADS_MS)] * MILLISECOND, data[2:])
            else:
                writer._records += data
            writer.flush(Traffic.CONTROL)
            if self._waiting and self._waiting[0][0] is Way.FRAME:
                break
        self._fill(now_ns, packet)

    def _seal_wrongly(self, session, packet):
        changes = self._changes[packet[0] & CONTROL]
        is_near = session._fingerprint == self._exercise.near.node.fingerprint
        return self._seal(session, changes.pop(0)(packet) if is_near and changes else packet)


def _flipped(packet, mask):
    return bytes(
        one ^ other for one, other in zip(packet.ljust(len(mask), b"\0"), mask.ljust(len(packet), b"\0"), strict=True)
    )


def _with_true_checksum(coder, frame_body, baselines, size, decoding, code_body=body.code_body):
    """Decodes as if the peer had worked out the checksum of whatever its frame says."""
    if (is_sound := code_body(coder, frame_body, baselines, size, decoding)) or not decoding:
        return is_sound
    checksum, count = 0, int(frame_body.frame["count"][0])
    for slot, state in zip(frame_body.slots[:count].tolist(), frame_body.states, strict=False):
        checksum = checked(checksum, slot, state)
    frame_body.frame["checksum"] = (checksum ^ checksum >> 16) & 0xFFFF
    return code_body(coder, frame_body, baselines, size, decoding)


def _put_right(exercise):
    """The liar is replaced, and every line and host goes back to its part."""
    exercise.outward.paths = exercise.back.paths
    exercise.near.restart()
    if (spare := exercise.places[-1].node).config.site.standby:
        spare.start()
    else:
        spare.promote()


def check(setup, steps):
    exercise, posted, post = pairs.start(PAIRS[setup % len(PAIRS)]), [], World.post

    def note(world, message):
        posted.append(message.data)
        post(world, message)

    with patch.object(World, "post", note):
        with ExitStack() as patches:
            liar = _Liar(exercise, patches)
            if setup & TRUSTS_CHECKSUMS:
                patches.enter_context(patch.object(body, "code_body", _with_true_checksum))
            for each in steps:
                liar.tell(Way(each.way % len(Way)), each.data)
                if each.wait_s:
                    exercise.run(each.wait_s)
            exercise.run(seconds=0.3)
        pairs.assert_counted(exercise.far)
        _put_right(exercise)
        exercise.run_until(exercise.simulation.links_are_up, within_s=20)
        pairs.assert_carries_on(exercise, steps)
    said = b"".join(posted)
    lengths = {each.data[8:10] for each in steps}

    def is_passed_on(payload):
        """An entity that leaves its length at 0 is shown so too, as behind a relay."""
        return payload[20:100] in said or not 4 <= payload[0] <= 7 or payload[8:10] in lengths & {bytes(2)}

    pairs.assert_well_formed(exercise.far, is_passed_on)
