"""The entity table, against a dict."""

import random

from gateway.base.arrays import as_array
from gateway.world import table
from gateway.world.table import MAX_ENTITIES, NONE, REMEMBER_NS
from gateway.world.world import World


def born(world, origin, key, descriptor, now_ns=0):
    index = world.find(origin, 0, key)
    index = table.add(world.entities, origin, 0, key, now_ns) if index == NONE else index
    assert table.describe(world.entities, index, as_array(descriptor), len(descriptor))
    table.refresh(world.entities, index, now_ns)
    return int(index)


def test_rows_and_descriptors_survive_their_neighbours_coming_and_going():
    chance, world, expected = random.Random(1), World(), {}
    for step in range(400):
        now_ns = step * REMEMBER_NS // 3
        origin, key = chance.randrange(2), chance.randrange(12) * MAX_ENTITIES << 32  # all in one hash chain
        if expected.pop((origin, key), None) and chance.random() < 0.6:
            table.end(world.entities, world.find(origin, 0, key), now_ns, table.DEACTIVATED)
        else:
            expected[origin, key] = chance.randbytes(chance.choice([144, 256, 257, 600]))
            born(world, origin, key, expected[origin, key], now_ns)
        world.end_pass(now_ns)
        assert {name: world.descriptor(world.find(name[0], 0, name[1])) for name in expected} == expected
        assert world.live == len(expected)
    assert world.used <= 24
    assert world.entities.ledger["arena_used"][0] <= 24 * (256 + 512 + 1024)


def test_a_row_that_changes_twice_in_a_pass_is_listed_once():
    world = World()
    rows = [born(world, 0, key, bytes(size)) for key, size in [(1, 144), (2, 144), (1, 160)]]
    assert world.changed.tolist() == rows[:2]
    world.end_pass(0)
    assert not world.has_changes


def test_an_ended_row_is_remembered_for_a_while():
    world = World()
    index = born(world, 0, 1, bytes(144))
    table.end(world.entities, index, 0, table.DEACTIVATED)
    world.end_pass(REMEMBER_NS // 2)
    assert world.find(0, 0, 1) == index
    world.end_pass(REMEMBER_NS + 1)
    assert world.find(0, 0, 1) == NONE


def test_a_descriptor_with_no_room_leaves_the_old_one():
    world = World()
    index = born(world, 0, 1, b"old" * 48)
    world.entities.ledger["arena_used"] = table.DESCRIPTOR_BYTES - 256
    assert not table.describe(world.entities, index, as_array(bytes(300)), 300)
    assert world.descriptor(index) == b"old" * 48
