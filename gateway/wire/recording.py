"""What makes a gateway's recording more than a capture: which frames it sent, and the notes that it adds.

Both are told by the source address of the Ethernet frame, so the file stays a classic pcap.
"""

import re
from typing import Any, NamedTuple

from pydantic import ConfigDict, TypeAdapter
from pydantic_core import to_json

GATEWAY_MAC = b"\x02Longh"  # locally administered. It is the source of whatever the gateway said or noted
NOTE_ETHERTYPE = b"\x88\xb5"  # IEEE 802's first for local use
FILE_NAME = re.compile(r"(?P<ring>.+)-(?P<number>[0-9]{8,})-[0-9]{8}T[0-9]{6}Z\.pcap(\.gz)?")
_NOTE_HEADER = b"\xff" * 6 + GATEWAY_MAC + NOTE_ETHERTYPE


class RecorderNote(NamedTuple):
    """Written each second while there is traffic, and otherwise every ten."""

    site: str
    lan: dict[str, Any]  # the keys of its [[lan]] that say how to read it
    unbroken_s: float  # for how long nothing has been left out of the recording
    silent_s: dict[str, float | None]  # the peers that are not being heard, and since when. None if they never were
    has_interest: bool
    has_rules: bool
    step_s: float = 0.0  # by how much the times jump forward here, since the clock was set


_JSON = TypeAdapter(RecorderNote, config=ConfigDict(str_max_length=400, allow_inf_nan=False))


def is_said(frame: bytes) -> bool:
    return frame[6:12] == GATEWAY_MAC


def note_frame(note: RecorderNote) -> bytes:
    return _NOTE_HEADER + to_json(note._asdict())


def note_in(frame: bytes) -> RecorderNote | None:
    try:
        return _JSON.validate_json(frame[len(_NOTE_HEADER) :]) if frame.startswith(_NOTE_HEADER) else None
    except ValueError:
        return None
