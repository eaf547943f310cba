"""A shot ledger, in plain words."""

from collections.abc import Callable, Sequence

from gateway.base.reports import Document
from gateway.cli.text_table import sections, table
from gateway.lab.plan import words

MOST_NAMED = 4  # sites with one fate


def report(shots: Sequence[Document], when: Callable[[Document], str]) -> str:
    rows = [
        [
            when(each),
            each["kind"] + " (hit)" * each["is_hit"],
            each["event"],
            words.party(each, "shooter"),
            words.party(each, "target"),
            _fates(each),
        ]
        for each in shots
    ]
    reasons = {(each["sites"][site], reason): None for each in shots for site, reason in each["reasons"].items()}
    return sections(
        table(("When", "Shot", "Event", "Shooter", "Target", "Fate"), rows),
        [f"{fate.replace('_', ' ').capitalize()}: {reason}." for fate, reason in reasons],
    )


def _fates(shot: Document) -> str:
    sites: dict[str, list[str]] = {}
    for site, fate in sorted(shot["sites"].items(), key=lambda each: each[1] == "delivered"):
        sites.setdefault(fate.replace("_", " "), []).append(site)
    fates = [
        f"{fate} at {', '.join(names) if len(names) <= MOST_NAMED else f'{len(names)} sites'}"
        for fate, names in sites.items()
    ]
    return ("LOST: " if shot["is_lost"] else "") + "; ".join(fates)
