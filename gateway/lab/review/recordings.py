"""One LAN's recording, as slices of DIS in everybody's ids, and what its recorder's notes tell."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

from gateway.base.batch import Batch
from gateway.base.clock import NEVER, SECOND, to_ns
from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.config.model import Lan
from gateway.lab.simulated_lan import Datagram
from gateway.lan.loop_filter import LoopProbe
from gateway.translation.port import remap_of
from gateway.wire import dis, recording
from gateway.wire.capture.folders import ring_frames, rings_in
from gateway.wire.formats import CapturedPacket, PacketFinder, WireFormat
from gateway.wire.recording import RecorderNote

MAX_RECORDINGS = 256
MAX_SNIFFED_FRAMES = 500_000
GAP_NS = 15 * SECOND  # longer than a recorder goes without a note
SHORTEST_OUTAGE_NS = 3 * SECOND
MAX_SPANS = 10_000  # of gaps, and of outages

Sender = tuple[str, int]


@dataclass(eq=False)
class Recording:
    name: str
    files: list[Path]
    note: RecorderNote | None  # its first. Release 0.1 wrote none, and other programs write none
    lan: Lan
    gateways: set[Sender] = field(default_factory=set)  # the senders that are taken for its gateway, if it has no notes
    # The rest is filled in by the first reading, which is `TrafficSurvey`, on the recording's own clock.
    covered: list[list[int]] = field(default_factory=list)  # the spans in which nothing is left out
    outages: dict[str, list[list[int]]] = field(default_factory=dict)  # by peer
    has_interest: bool = False
    has_rules: bool = False
    unread: int = 0  # SIMNET datagrams, which cannot be placed without a note
    _noted_ns: int = -NEVER
    _silent: set[str] = field(default_factory=set)  # the peers that the last note named

    @property
    def is_translated(self) -> bool:
        return not self.lan.dialect.is_dis or bool(self.lan.map_site or self.lan.map_exercise)

    def packets(self, warn: Tell, is_survey: bool = False) -> Iterator[CapturedPacket]:
        """In the order of the files, which is that of time unless a clock was set. A step that is noted is undone."""
        finder, last_ns, stepped_ns = PacketFinder(None), -NEVER, 0
        for frame in ring_frames(self.files, warn):
            if note := recording.note_in(frame[2]):
                stepped_ns += to_ns(min(max(note.step_s, 0), (frame[0] - stepped_ns) / SECOND))
            time_ns = frame[0] - stepped_ns
            frame = time_ns, *frame[1:]
            if is_survey:
                self._cover(last_ns, time_ns, note)
                last_ns = time_ns
            if (packet := finder.find(frame)) and not LoopProbe.is_one(packet.payload):
                yield packet._replace(is_said=True) if self.gateways and packet.source in self.gateways else packet

    def _cover(self, last_ns: int, time_ns: int, note: RecorderNote | None) -> None:
        if abs(time_ns - last_ns) > GAP_NS and len(self.covered) < MAX_SPANS:
            self.covered.append([time_ns, time_ns])
        span = self.covered[-1]
        span[1] = max(span[1], time_ns)
        if note is None:
            return
        self.has_interest, self.has_rules = self.has_interest or note.has_interest, self.has_rules or note.has_rules
        unbroken_ns = time_ns - to_ns(min(max(note.unbroken_s, 0), 1e9))
        if span[0] <= self._noted_ns < unbroken_ns and len(self.covered) < MAX_SPANS:  # a restart, or a full disk
            span[1] = self._noted_ns
            self.covered.append([unbroken_ns, time_ns])
        for peer in [*note.silent_s, *self._silent]:
            spans = self.outages.setdefault(peer, []) if len(self.outages) < MAX_SPANS else []
            if peer in self._silent and spans:
                spans[-1][1] = time_ns
            elif len(spans) < MAX_SPANS:
                spans.append([time_ns - to_ns(min(max(note.silent_s.get(peer) or 0, 0), 1e9)), time_ns])
        self._noted_ns, self._silent = time_ns, set(note.silent_s)


class AsDis:
    """Turns one side of a recording, what was heard or what was said, into DIS in the ids of everywhere else."""

    def __init__(self, recorded: Recording) -> None:
        lan, self._recording = recorded.lan, recorded
        self._to_dis = lan.dialect.to_dis(lan) if lan.dialect.to_dis else None
        self._remap = remap_of(lan)

    def read(self, packets: list[CapturedPacket]) -> list[Datagram]:
        wanted = WireFormat.SIMNET if self._to_dis else WireFormat.DIS
        datagrams = [(each.time_ns, each.payload) for each in packets if each.dialect is wanted]
        self._recording.unread += len(packets) - len(datagrams)
        if self._to_dis and datagrams:
            times_ns, payloads = zip(*datagrams, strict=True)
            datagrams = list(self._to_dis(max(times_ns), Batch.of(payloads, times_ns)))
        if self._remap:
            datagrams = [
                (time_ns, self._remap.dis(pdu) if dis.is_framed(pdu) else pdu)
                for time_ns, payload in datagrams
                for pdu in dis.split(payload)
            ]
        return datagrams


def open_recordings(paths: list[Path], warn: Tell) -> list[Recording]:
    """A recording has its site's name, or else its folder's. With several at one site, each has its LAN's too."""
    found: dict[Path, Recording] = {}
    for path in paths:
        path.stat()
        if not (path.is_file() or path.is_dir()):
            raise UserError(f"{path} can be read only once, and a review reads it twice. Save it to a file first.")
        rings = rings_in(path, warn)
        for ring, files in rings.items():
            frames = islice(ring_frames(files, lambda text: None), MAX_SNIFFED_FRAMES)
            note = (
                next(filter(None, (recording.note_in(frame[2]) for frame in frames)), None)
                if ring or path.is_file()
                else None
            )
            name = note.site if note else ring.rpartition("-")[0] or path.resolve().stem
            found.setdefault(files[0].resolve(), Recording(name, files, note, _lan_of(note, path)))
    recordings = list(found.values())
    if len(recordings) > MAX_RECORDINGS:
        raise UserError(f"That is {len(recordings)} recordings. Review at most {MAX_RECORDINGS} at a time.")
    for _, group in groupby(sorted(recordings, key=lambda each: each.name), lambda each: each.name):
        alike = list(group)
        lans = {each.lan.name for each in alike}
        for number, each in enumerate(alike if len(alike) > 1 else (), 1):
            each.name += f"/{each.lan.name if len(lans) == len(alike) else number}"
    return recordings


def _lan_of(note: RecorderNote | None, path: Path) -> Lan:
    try:
        return Lan.model_validate({**(note.lan if note else {}), "listen": "127.0.0.1:1", "send_to": "127.0.0.1:2"})
    except ValueError:
        raise UserError(f"{path}: the notes in this recording are damaged, or come from a later release.") from None
