"""The configs that a long run goes round. None of these changes may lose a message or disturb the picture."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from tests.endurance.force import headquarters

Tables = dict[str, Any]  # as in the TOML file

INTEREST = {"near": "5km", "far": "15km", "beyond": "aggregate", "viewers": ["{}:{}:{}".format(*headquarters(2))]}
ABSENT_PEER = {"name": "absent", "fingerprint": "sha256:" + "ab" * 32, "rate": "56kbit"}


def variants(tables: Tables, second_lan: Tables) -> list[Tables]:
    """Each differs from `tables` in one way."""
    changes: list[Callable[[Tables], object]] = [
        lambda new: new["peer"][0]["path"][0].update(rate="88kbit", mtu=600),
        lambda new: new["peer"][0]["path"][1].update(use="backup"),
        lambda new: new.update(rule=[{"action": "deny", "force": 3, "pdu_type": 1, "direction": "both"}]),
        lambda new: new["lan"].append(second_lan),
        lambda new: new.update(priority=[{"rank": "high", "force": 1}]),
        lambda new: new["peer"].append({**ABSENT_PEER, "name": "spare", "fingerprint": "sha256:" + "cd" * 32}),
        lambda new: new.get("interest", {}).update(near="6km", far="12km"),
        lambda new: new["site"].update(uplink="1Mbit"),
    ]
    made = [deepcopy(tables) for _ in changes]
    for change, new in zip(changes, made, strict=True):
        change(new)
    return made
