"""Packets that an earlier release sent, which this one must decode. What it would send itself is its own affair."""

import math
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gateway.base.clock import MILLISECOND, SECOND
from gateway.base.snapshot import PeerSnapshot
from gateway.replica.coding.codec import Decoder
from gateway.replica.messages.records import RecordKind
from gateway.wire import dis
from gateway.world.dead_reckoning import reckon_states
from tests.replica.coding.bench import assert_same_integers
from tests.site.make_golden import GOLDEN, is_modelled
from tests.site.second_reader import Listener
from tests.support import pdus
from tests.support.ghost import Ghost, lines

FILES = sorted(GOLDEN.glob("*.txt"))
every_file = pytest.mark.parametrize("path", FILES, ids=[path.stem for path in FILES])


@cache
def replayed(path: Path) -> tuple[list[tuple[int, bytes]], PeerSnapshot]:
    ghost = Ghost()
    ghost.run(SECOND)
    for time_ns, packet in lines(path, "packet"):
        ghost.run(SECOND + time_ns)
        ghost.say(packet)
    ghost.run(ghost.now_ns + 100 * MILLISECOND)
    return [(time_ns - SECOND, payload) for time_ns, payload in ghost.heard], ghost.node.snapshot().peers[0]


@cache
def read_by_the_page(path: Path) -> Listener:
    listener = Listener()
    for _, packet in lines(path, "packet"):
        listener.take(packet)
    return listener


def without_motion(payload: bytes) -> bytes:
    """Less what is advanced on the way out, and the receiver's own change indicators."""
    data = bytearray(b"".join(map(pdus.unstamped, pdus.split(payload))))
    data[36:84], data[104:116] = bytes(48), bytes(12)
    data[145 : 144 + 16 * data[19] : 16] = bytes(data[19])
    return bytes(data)


def is_same_state(stated: bytes, got: bytes) -> bool:
    """A release may emit a moment earlier or later, but on the same track and by the same clock."""
    apart_s = pdus.seconds_between(pdus.stamp_of(got), pdus.stamp_of(stated))
    both = np.frombuffer(stated[:144] + got[:144], dis.ENTITY_STATE)
    locations, attitudes = reckon_states(both, np.array([0, apart_s]))
    return (
        without_motion(stated) == without_motion(got)
        and abs(apart_s) < 0.1
        and math.dist(*locations) < 1e-3
        and abs(attitudes[0] @ attitudes[1]) > 1 - 1e-6
        and math.dist(*both["velocity"]) < 1e-4 + 20 * abs(apart_s)
        and math.dist(*both["acceleration"]) < 1e-4 + abs(apart_s)
    )


def distinct(messages: list[bytes]) -> list[bytes]:
    """By PDU type, and in order within each. A regenerated heartbeat differs from the last only in its stamp."""
    ordered = sorted(messages, key=lambda message: message[2])
    befores = [b"", *ordered]
    return [each for before, each in zip(befores, ordered, strict=False) if before[8:] != each[8:] or each[2] == 26]


@every_file
def test_a_site_puts_the_stated_pdus_on_its_lan(path):
    heard, peer = replayed(path)
    messages = [payload for _, payload in heard if "exact" in path.stem or not is_modelled(payload)]
    assert distinct(messages) == distinct([payload for _, payload in lines(path, "message")])
    for time_ns, stated in lines(path, "state"):
        near_in_time = [got for at_ns, got in heard if abs(at_ns - time_ns) < SECOND // 10 and got[2] == 1]
        assert any(is_same_state(stated, got) for got in near_in_time), pdus.read_state(stated, time_ns)
    assert not peer.link.malformed
    assert set(peer.refused) <= {"state_mismatch", "late_state"}  # the story has spoilt frames, and repairs


@every_file
def test_a_decoder_written_from_the_page_gets_the_same_integers(path):
    decoder = Decoder()
    for number, tick, payload, second in read_by_the_page(path).frames:
        _, frame = decoder.decode(number, tick, payload)
        assert (frame is None) == (second is None)
        if frame is not None:
            assert_same_integers(frame, second.states)


@every_file
def test_a_reader_written_from_the_page_gets_the_stated_pdus(path):
    listener = read_by_the_page(path)
    assert distinct(listener.messages + listener.signals()) == distinct([data for _, data in lines(path, "message")])
    for _, payload in lines(path, "state"):
        stated = pdus.read_state(payload)
        slots = [slot for slot, each in listener.descriptors.items() if any(payload[12:36] == d[12:36] for d in each)]
        assert any(
            (state.algorithm, state.appearance) == (stated.algorithm, stated.appearance & ~pdus.DEACTIVATED)
            and np.allclose(np.divide(state.spin, 65536), stated.spin, atol=1e-6)
            and math.dist(np.divide(state.location, 4096), stated.location)
            < 0.001 + 30 * abs(pdus.seconds_between(state.timestamp(), stated.stamp))
            for slot in slots
            for state in listener.states[slot]
        ), stated


def test_the_golden_packets_hold_all_that_the_protocol_has():
    """After adding a record kind, put it in the story in make_golden.py, and record that."""
    listeners = [read_by_the_page(path) for path in FILES]
    assert set(RecordKind) <= set().union(*(listener.kinds for listener in listeners))
    frames = [frame for listener in listeners for *_, frame in listener.frames if frame]
    updates = {(state.algorithm, slot in frame.wholes) for frame in frames for slot, state in frame.states.items()}
    assert updates == {(algorithm, whole) for algorithm in range(1, 10) for whole in (False, True)}
    assert any(frame.voids for frame in frames)
    assert any(frame.generation for frame in frames)
    assert any(listener.signals() for listener in listeners)
