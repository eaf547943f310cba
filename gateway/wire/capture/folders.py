"""A capture that is a folder of rotated files, and the frames in it that a gateway made."""

import heapq
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from pathlib import Path

from gateway.base.errors import UserError
from gateway.base.journal import Tell
from gateway.wire import recording
from gateway.wire.capture.files import AnyPath, Frame, file_frames, log_warning, name_of


def rings_in(path: AnyPath, warn: Tell) -> dict[str, list[Path]]:
    """A gateway's files, by site and LAN, in the order of their numbers. Any others have no name, and go by time."""
    if not (folder := Path(path)).is_dir():
        found = recording.FILE_NAME.fullmatch(folder.name)
        return {found["ring"] if found else "": [folder]}
    rings: dict[str, list[tuple[int, Path]]] = {}
    for file in sorted(each for each in folder.iterdir() if each.is_file() and not each.name.startswith(".")):
        if not (first := _first_frame(file)):
            warn(f"{name_of(file)} holds no packets of a capture, and is left out.")
        elif found := recording.FILE_NAME.fullmatch(file.name):
            rings.setdefault(found["ring"], []).append((int(found["number"]), file))
        else:
            rings.setdefault("", []).append((first[0], file))
    if len(rings) > 1 and (others := rings.pop("", None)):
        warn(
            f"{name_of(path)}: took the gateway's own files, and left out others, such as {name_of(others[0][1].name)}."
        )
    if not rings:
        raise UserError(f"{name_of(path)} is a folder with no capture in it. Name the one that `record` is set to.")
    return {name: [file for _, file in sorted(files)] for name, files in rings.items()}


def _first_frame(file: Path) -> Frame | None:
    file.open("rb").close()  # a file that may not be read is an error, and not one to leave out
    try:
        return next(file_frames(file, lambda text: None), None)
    except UserError:
        return None


def ring_frames(files: list[Path], warn: Tell) -> Iterator[Frame]:
    return chain.from_iterable(file_frames(each, warn) for each in files)


def read_frames(path: AnyPath, warn: Tell = log_warning) -> Iterator[Frame]:
    """Every whole frame of a file, in its order and with its times; or of a folder's files, in turn."""
    if not Path(path).is_dir():
        return file_frames(path, warn)
    if len(rings := rings_in(path, warn)) > 1:
        warn(
            f"{name_of(path)} has the recordings of several LANs, which are taken together: "
            f"{name_of(', '.join(rings))}."
        )
    return heapq.merge(*(ring_frames(files, warn) for files in rings.values()), key=itemgetter(0))


def heard_frames(path: AnyPath, warn: Tell = log_warning) -> Iterator[Frame]:
    """As `read_frames`, but of a gateway's recording, only what its LAN's simulators sent."""
    heard = said = 0
    for frame in read_frames(path, warn):
        if recording.is_said(frame[2]):
            said += 1
        else:
            heard += 1
            yield frame
    if said and not heard:
        raise UserError(f"{name_of(path)} has only what the gateway said, since no simulator spoke on its LAN.")
    if heard and not said and any(rings_in(path, lambda text: None)):
        warn(
            f"{name_of(path)} does not tell what the gateway said from what it heard, as recordings of release 0.1 do "
            "not. So other sites' traffic counts as this one's. `longhaul review --write` can take it out."
        )
