"""Recordings such as the gateways of a simulated exercise would have made."""

from pathlib import Path

import numpy as np

from gateway.base.batch import Batch
from gateway.base.clock import SECOND, to_ns
from gateway.host.capture_files import CaptureFiles, Ring
from gateway.host.mmsg import source_number
from gateway.wire.pcap import RECORD, append_records
from gateway.wire.recording import GATEWAY_MAC, RecorderNote, note_frame

EPOCH_NS = 1_900_000_000 * SECOND
SIMULATOR, GATEWAY, LAN = (source_number(f"10.1.0.{host}", 3000) for host in (2, 1, 255))


def save(folder: Path, heard, said, seconds, ahead_s=0.0, is_marked=True, gap_s=(0, 0), **noted) -> Path:
    """Without marks, it is as release 0.1 wrote it. Nothing is recorded during the gap."""
    epoch_ns, room, records = EPOCH_NS + to_ns(ahead_s), np.empty(70_000, np.uint8), []
    step_at_s, step_s = noted.get("step", (0, 0.0))

    def epoch_at(time_ns):
        return epoch_ns + to_ns(step_s) * (time_ns > step_at_s * SECOND)

    for time_ns, payload, is_said in [*((*each, False) for each in heard), *((*each, True) for each in said)]:
        batch = Batch.of([payload], time_ns)
        batch.spans["source"] = SIMULATOR
        _, size = append_records(
            batch.data, batch.spans, 0, epoch_at(time_ns), time_ns * is_said, GATEWAY * is_said, LAN, room
        )
        records.append((time_ns, room[:size].tobytes().replace(GATEWAY_MAC, GATEWAY_MAC if is_marked else bytes(6))))
    for second in range(seconds + 1) if is_marked else ():
        since_s = gap_s[1] if second >= gap_s[1] else 0
        note = RecorderNote(folder.name, {}, second - since_s, noted.get("silent", {}).get(second, {}), False, False)
        frame = note_frame(
            note._replace(has_rules=noted.get("has_rules", False), step_s=step_s * (second == step_at_s))
        )
        head = RECORD.pack(
            *divmod((epoch_at(second * SECOND + 1) + second * SECOND) // 1000, 10**6), len(frame), len(frame)
        )
        records.append((second * SECOND, head + frame))
    folder.mkdir()
    files = CaptureFiles(Ring(folder, f"{folder.name}-sim", 50_000, 10_000))
    for time_ns, record in sorted(records, key=lambda each: each[0]):
        if not gap_s[0] < time_ns / SECOND < gap_s[1]:
            files.append(memoryview(record))
    files.close()
    return folder
