"""The tables that a LAN's intake kernels share."""

from typing import NamedTuple

import numpy as np

from gateway.base.arrays import Bytes, Ints, Table, layout
from gateway.base.batch import MAX_DATAGRAM_BYTES, SPAN
from gateway.base.clock import to_ns
from gateway.base.outcomes import Intake
from gateway.lan.settings import LanSettings
from gateway.lan.simulators import MAX_SIMULATORS, SIMULATOR, TIMEOUT
from gateway.world.table import MAX_ENTITIES

RUNNING, JUST_PAUSED, STILL_PAUSED = range(3)

REPORT = layout(  # beside each row of the world that this LAN owns
    ("heard_ns", "i8"),
    ("paused_ns", "i8"),
    ("stamp", "u4"),  # as the simulator wrote it
    ("joint_signature", "u4"),
    ("pause", "u1"),
    ("timed_out", "?"),
)
_PORT = layout(
    ("origin", "i8"),
    ("channel", "i8"),
    ("flood_limit", "f8"),
    ("timeout_ns", "i8"),
    ("shortest_timeout_ns", "i8"),
    ("listening_ns", "i8"),  # silence from before this time proves nothing
    ("pdus", "i8"),
    ("payload_bytes", "i8"),
    ("found", "i8"),
    ("news", "i8"),
    ("table_full", "i8"),
)


class Hearing(NamedTuple):
    port: Table  # one row
    reports: Table
    simulators: Table
    timeouts: Table
    outcomes: Ints  # by PDU type and outcome
    pdu: Bytes  # room to take one apart
    found: Table  # the spans of the messages in a batch


def new_hearing(origin: int, settings: LanSettings) -> Hearing:
    timeouts = [(site << 16 | application, to_ns(each)) for (site, application), each in settings.timeouts_s.items()]
    port = np.zeros(1, _PORT)
    port["origin"], port["channel"], port["flood_limit"] = origin, settings.channel, settings.flood_limit
    port["timeout_ns"] = to_ns(settings.timeout_s)
    port["shortest_timeout_ns"] = to_ns(min([settings.timeout_s, *settings.timeouts_s.values()]))
    return Hearing(
        port,
        np.zeros(MAX_ENTITIES, REPORT),
        np.zeros(MAX_SIMULATORS, SIMULATOR),
        np.array(timeouts, TIMEOUT),
        np.zeros((256, len(Intake)), np.int64),
        np.zeros(MAX_DATAGRAM_BYTES + 4096, np.uint8),
        np.zeros(2**14, SPAN),
    )
