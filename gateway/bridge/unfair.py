"""Warnings about PDUs whose loss in translation changes the outcome of a fight."""

from gateway.base.journal import Journal

# What has no counterpart and yet decides who wins.
UNFAIR = {
    ("simnet", "minefield"): "DIS entities will not see these mines",
    ("simnet", "breached_lane"): "DIS entities will not see this lane",
    ("dis", "minefield_state"): "SIMNET vehicles will not see these mines",
    ("dis", "point_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "linear_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "areal_object_state"): "SIMNET vehicles will not see this obstacle",
    ("dis", "environmental_process"): "SIMNET crews will see through this smoke or weather",
    ("dis", "directed_energy_fire"): "it cannot harm SIMNET vehicles",
    ("dis", "stop_freeze"): "SIMNET simulators will carry on",
    ("dis", "stop_freeze_r"): "SIMNET simulators will carry on",
}


class Fairness:
    """Tells of each kind once. Two LANs of a gateway may notice the same loss, so they share a topic."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._untold = set(UNFAIR)

    def note_loss(self, now_ns: int, dialect: str, name: str) -> None:
        if (dialect, name) in self._untold:
            self._untold.remove((dialect, name))
            what = f"{dialect.upper()} {name.replace('_', ' ')}"
            text = f"The fight may not be fair: {what} has no counterpart, so {UNFAIR[dialect, name]}."
            self._journal.warn(now_ns, text, what)
