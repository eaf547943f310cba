"""The tables that a LAN's intake kernels share."""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table, layout, wide
from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN
from gateway.base.clock import to_ns
from gateway.base.kernel import example, helper
from gateway.base.outcomes import Intake
from gateway.lan.derived_motion import TRACK, tracker_table
from gateway.lan.settings import LanSettings
from gateway.lan.simulators import MAX_SIMULATORS, SIMULATOR, TIMEOUT
from gateway.wire import dis
from gateway.world.dead_reckoning import MOTION
from gateway.world.table import MAX_ENTITIES

REPORT = layout(  # beside each row of the world that this LAN owns
    ("heard_ns", "i8"),
    ("stopped_ns", "i8"),  # from when its reports can show that it goes on through a Stop/Freeze
    ("stamp", "u4"),  # as the simulator wrote it
    ("joint_signature", "u4"),
    ("heartbeat_ms", "i4", 2),  # moving and stationary; or 0 until it has been seen
    ("long_gap_ms", "i4", 2),  # a silence that may have been a slow heartbeat, or only a hiccup
    ("repeat_gap_ms", "i4"),  # before its last report, if that held no news
    ("repeating_ms", "i4"),  # since its last news
    ("drift_m", "f4", 3),  # from its dead reckoning, summed over reports that come too close together to judge
    ("drift_ms", "i2"),
    ("is_proven", "?"),  # its own last report kept to its dead reckoning, and to its velocity
    ("is_lapsed", "?"),  # it has missed a heartbeat
    ("repeats", "u1"),  # even gaps in that time
    ("is_stopped", "?"),
    ("has_strayed", "?"),  # from its dead reckoning, and has not kept to it since
    ("timed_out", "?"),
)
_PORT = layout(
    ("origin", "i8"),
    ("channel", "i8"),
    ("flood_limit", "f8"),
    ("timeout_ns", "i8"),
    ("shortest_timeout_ns", "i8"),
    ("has_fixed_heartbeat", "?"),
    ("listening_ns", "i8"),  # silence from before this time proves nothing
    ("pdus", "i8"),
    ("payload_bytes", "i8"),
    ("found", "i8"),
    ("news", "i8"),
    ("table_full", "i8"),
)


@helper
def key_ahead(data: Bytes, spans: Table, index: int) -> int:
    """Which entity a later datagram of a batch is about, so that its rows can be fetched in time.

    Only a guess, since nothing is validated. It is 0 past the end, and for a datagram too short to hold state.
    """
    if index >= len(spans) or spans[index]["size"] < dis.UPDATE_BYTES:
        return 0
    return dis.entity_key(data, wide(spans[index]["start"]))


class IntakeTables(NamedTuple):
    port: Table  # one row
    reports: Table
    simulators: Table
    timeouts: Table
    outcomes: Ints  # by PDU type and outcome
    pdu: Bytes  # room to take one apart
    expected: Table  # room to advance one entity's last motion
    found: Table  # the spans of the messages in a batch
    trackers: Table
    tracks: Table  # beside each row of the world


def new_tables(origin: int, settings: LanSettings) -> IntakeTables:
    timeouts = [(site << 16 | application, to_ns(each)) for (site, application), each in settings.timeouts_s.items()]
    port = np.zeros(1, _PORT)
    port["origin"], port["channel"], port["flood_limit"] = origin, settings.channel, settings.flood_limit
    port["timeout_ns"], port["has_fixed_heartbeat"] = to_ns(settings.timeout_s), settings.has_fixed_heartbeat
    port["shortest_timeout_ns"] = to_ns(min([settings.timeout_s, *settings.timeouts_s.values()]))
    return IntakeTables(
        port,
        np.zeros(MAX_ENTITIES, REPORT),
        np.zeros(MAX_SIMULATORS, SIMULATOR),
        np.array(timeouts, TIMEOUT),
        np.zeros((256, len(Intake)), np.int64),
        np.zeros(MAX_DATAGRAM_BYTES + 4096, np.uint8),
        np.zeros(1, MOTION),
        np.zeros(2**14, SPAN),
        tracker_table(settings.trackers),
        np.zeros(MAX_ENTITIES, TRACK),
    )


example(IntakeTables, lambda: new_tables(0, LanSettings("", 0)))
