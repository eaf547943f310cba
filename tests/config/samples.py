"""A small valid config, and a way to load it with one thing changed."""

from pathlib import Path

import pytest

from gateway.config.errors import ConfigError
from gateway.config.load import load
from gateway.config.model import Config

FINGERPRINT = "sha256:" + "ab" * 32
KNOX = f"""\
[site]
name = "knox"
key = "knox.pem"

[[lan]]
interface = "lo"

[[peer]]
name = "rucker"
address = "203.0.113.7"
fingerprint = "{FINGERPRINT}"
rate = "56kbit"
"""


def changed(old: str, new: str) -> str:
    assert old in KNOX
    return KNOX.replace(old, new, 1)


def with_lan(keys: str) -> str:
    """The LAN's keys begin on line 6."""
    return changed('interface = "lo"', keys)


def loaded(folder: Path, content: str | bytes) -> Config:
    path = folder / "knox.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(path)


def refusal(folder: Path, content: str | bytes) -> str:
    with pytest.raises(ConfigError) as caught:
        loaded(folder, content)
    return str(caught.value).removeprefix(f"{folder}/")
