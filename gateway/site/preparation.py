"""Compiles every kernel, or loads it from the cache, so that none is compiled while traffic waits."""

from functools import cache

import numpy as np

from gateway.base.arrays import as_array
from gateway.base.batch import Batch
from gateway.base.memory import map_tables_on_demand
from gateway.interest import preparation as interest
from gateway.lan import copies, intake, lifetimes, showing
from gateway.lan.hearing import new_hearing
from gateway.lan.settings import LanSettings
from gateway.replica.coding.frames import Codec, Header, Scales
from gateway.replica.picture import audit, mirror, shadow
from gateway.site import duplicates
from gateway.wire import dis
from gateway.world import table
from gateway.world.reckoning import reckon_states
from gateway.world.world import World


@cache
def prepare() -> None:
    """Each kernel is called once, on empty tables, with the types that it always gets."""
    map_tables_on_demand()
    world = World()
    entities = world.entities
    world.find_anywhere(0, 0)
    world.stir(0)
    table.look_up(entities, 0, 0, 0)
    table.clear_changes(entities)
    table.forget_ended(entities, 0)
    reckon_states(np.zeros(0, dis.ENTITY_STATE), 0.0)
    _prepare_lan(entities)
    _prepare_replica(entities)
    copies.prepare(entities)
    duplicates.prepare(entities)
    interest.prepare(world)


def _prepare_lan(entities: table.Entities) -> None:
    settings = LanSettings("", 0)
    heard, shown, nothing = new_hearing(0, settings), showing.new_showing(0, settings), Batch.of([])
    intake.take_in(entities, heard, nothing.data, nothing.spans, 0)
    lifetimes.time_out(entities, heard, 0)
    lifetimes.command(entities, heard, 0, lifetimes.RESUME, 0, 0)
    showing.queue_changes(entities, shown)
    showing.queue_heartbeats(entities, shown, 0)
    showing.show_queued(entities, shown, 0, 0, True)
    showing.admit(shown, nothing.spans["start"].copy(), True)
    showing.show_named(entities, shown, 0, 0, 0)


def _prepare_replica(entities: table.Entities) -> None:
    codec, ours, theirs, none = (
        Codec(),
        shadow.new_shadow(np.zeros(1, np.int8)),
        mirror.new_mirror(0),
        np.zeros(0, np.int64),
    )
    codec.encode(1, 0, Header(0, Scales(0, 0, False), 0, []), 0, 0)
    frame = codec.last_frame()
    codec.commit(frame)
    codec.revert(frame)
    shadow.notice(entities, ours, none, True, 0)
    shadow.take_unseen(entities, ours, none, 0)
    shadow.occupy(entities, ours, none, none, none, 0, 0)
    shadow.hurry(entities, ours, 0, 0)
    shadow.next_appearance(entities, ours, 0)
    shadow.sweep(entities, ours, 0, 0)
    shadow.prioritise(ours, 0)
    shadow.want_current(entities, ours, codec.body, codec.baselines, 0, 0)
    shadow.want_alone(ours, entities.motion, codec.body, 0)
    shadow.believe(entities, ours, codec.body, 0)
    shadow.doubt(entities, ours, none, 0, codec.baselines, 0)
    audit.prepare(entities, ours, codec.baselines)
    mirror.show(entities, theirs, none, frame.states, 0, 0, 0)
    mirror.describe(entities, theirs, np.zeros((4, 0), np.int64), 0, as_array(b""), 0)
    mirror.end(entities, theirs, 0, 0, 0, 0)
    mirror.treat(entities, theirs, mirror.DISOWN, False, 0)
