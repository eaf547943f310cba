"""Where a gateway's control socket is. Without `control`, both ends work it out from the config's own path."""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

SERVICES = Path("/run/longhaul")  # each instance of the systemd unit has a RuntimeDirectory in it
_MAX_ADDRESS_BYTES = 107


def default_name(config: Path) -> str:
    """The file may be a link that is pointed elsewhere while the gateway runs, so only its folder is resolved."""
    place = Path(os.path.realpath(config.parent), config.name)
    return f"{hashlib.sha256(os.fsencode(place)).hexdigest()[:16]}.sock"


def default_paths(config: Path) -> Iterator[Path]:
    """Where a gateway may put its socket, the best first. It makes the folders."""
    for folder in _runtime_folders():
        yield folder / default_name(config)
    for folder in _private_folders(os.geteuid()):
        with contextlib.suppress(OSError):
            folder.mkdir(0o700)
        if _is_private(folder, os.geteuid()):
            yield folder / default_name(config)


def likely_paths(config: Path) -> list[Path]:
    """Where to look for a gateway that was started by this user, by systemd, or by the config's owner."""
    users, services = [os.geteuid()], []
    with contextlib.suppress(OSError):
        users.append(config.stat().st_uid)
    with contextlib.suppress(OSError):
        services = sorted(each for each in SERVICES.iterdir() if each.is_dir())
    private = [folder for user in users for folder in _private_folders(user) if _is_private(folder, user)]
    names = [default_name(config), default_name(Path(os.path.realpath(config)))]
    return list(dict.fromkeys(folder / name for folder in (*_runtime_folders(), *services, *private) for name in names))


def _runtime_folders() -> list[Path]:
    return [Path(each) for each in os.environ.get("RUNTIME_DIRECTORY", "").split(":")[:1] if each]


def _private_folders(user: int) -> list[Path]:
    """/tmp comes first, since it is the same in every login, as TMPDIR is not."""
    return [Path(root, f"longhaul-{user}") for root in ("/tmp", os.environ.get("TMPDIR")) if root]


def _is_private(folder: Path, user: int) -> bool:
    """Anyone can make a folder of that name, and could then pose as the gateway."""
    try:
        found = folder.lstat()
    except OSError:
        return False
    return stat.S_ISDIR(found.st_mode) and found.st_uid == user and not found.st_mode & 0o077


@contextlib.contextmanager
def address_of(path: Path) -> Iterator[str]:
    """A socket's address is short, so a long path is reached through a descriptor of its folder."""
    if len(os.fsencode(path)) <= _MAX_ADDRESS_BYTES:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
