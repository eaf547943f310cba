"""What the verbs share for turning an operator's mistake into one message."""

import os
from pathlib import Path

from gateway.base.errors import UserError
from gateway.config.text import without_suffix

MISTAKE = 2
UNWELL = 3  # the verb did its work, and the answer is bad news
INTERRUPTED = 130

REMEDIES: dict[type[OSError], str] = {
    FileNotFoundError: "Check the name, and that its folder exists.",
    NotADirectoryError: "Check the folders in the name.",
    IsADirectoryError: "Name a file, not a folder.",
    PermissionError: "Check its owner and mode, or choose another place.",
    FileExistsError: "Choose another name.",
}


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    """Stop if writing `output` would destroy one of `inputs`, under any name or link. None stands for no file."""
    for source in inputs:
        if output is not None and source is not None and _is_same_file(output, source):
            raise UserError(f"Writing {output} would overwrite {source}, which is also in use. Choose another name.")


def _is_same_file(one: Path, other: Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return os.path.realpath(one) == os.path.realpath(other)


def explain(error: OSError) -> str:
    """A refusal by the system, such as a missing folder or a full disk."""
    where = f"{error.filename}: " if error.filename is not None else ""
    guess = without_suffix(str(error.filename)) if isinstance(error, FileNotFoundError) else None
    return f"{where}{error.strerror or error}. {guess or REMEDIES.get(type(error), '')}".rstrip()
