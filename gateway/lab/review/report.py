"""A review's verdict and figures. The fields of `document` are public; the terminal and the page are made from it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from gateway.base.clock import NEVER, SECOND
from gateway.base.journal import printable
from gateway.base.reports import Document
from gateway.lab.pages import page_template
from gateway.lab.plan import words
from gateway.lab.review.recordings import MAX_SPANS
from gateway.lab.review.reviewer import Review
from gateway.lab.review.shots import ROLES
from gateway.lab.review.sites import ReviewedSite

FATES = "delivered", "lost", "doubled", "withheld", "unknown"
HEADLINES = {
    "fair": "The fight was fair.",
    "unfair": "The fight was not wholly fair.",
    "unknown": "The recordings cannot show whether the fight was fair.",
}
SITE_COLUMNS = (
    "Site",
    "Fired",
    "Delivered",
    "Of those, late",
    "Lost",
    "Doubled",
    "Withheld",
    "Unknown",
    "Mean error",
    "Worst error",
)
SHOT_COLUMNS = "Time", "Site", "Shot", "Event", "Shooter", "Target"
MOST_GAPS_TOLD = 5


def document(review: Review) -> Document:
    """All but the shots."""
    outages, is_blind = review.outages(), len(review.sites) < 2 or review.orphans or review.doubtful
    is_blind = is_blind or any(
        not (each.recording.note or each.recording.gateways or review.tallies[each.name].fired) or each.recording.unread
        for each in review.sites
    )
    verdict = "unfair" if review.spoilt else "unknown" if is_blind else "fair"
    return {
        "verdict": verdict,
        "headline": HEADLINES[verdict],
        "reasons": list(_reasons(review, outages)),
        "unknowns": [*map(printable, _unknowns(review)), *review.warnings],
        "began": review.first_ns / SECOND,
        "duration_s": round((review.last_ns - review.first_ns) / SECOND, 1),
        "sites": [_site(review, each) for each in review.sites],
        "outages": outages,
        "speech_gaps": sorted(review.speech.gaps, key=lambda each: each["time"]),
    }


def _reasons(review: Review, outages: list[Document]) -> Iterator[str]:
    tallies, shots = review.tallies, words.counted(review.shot_count, "shot")
    if review.spoilt:
        hits = words.counted(review.spoilt_hits, "of them was a hit", "of them were hits")
        yield f"The network spoilt {review.spoilt:,} of {shots}." + f" {hits}." * bool(review.spoilt_hits)
    elif not review.shot_count:
        yield "No shot was fired."
    elif len(review.sites) > 1:
        known = "As far as the recordings show, none" if review.doubtful else "None"
        yield f"{known} of the {shots} was lost or doubled, reached its target late, or was aimed at a false picture."
    for name, tally in tallies.items():
        troubles = {
            "never arrived": tally.fates["lost"],
            "arrived twice": tally.fates["doubled"],
            "arrived late": tally.late,
        }
        if told := [f"{words.counted(count, 'shot')} {trouble}" for trouble, count in troubles.items() if count]:
            yield f'At "{name}", {" and ".join(told)}.'
    if outages:
        longest = max(outages, key=lambda each: each["duration_s"])
        lasting = f"for {words.duration(longest['duration_s'])} from {clock_time(longest['time'])} UTC"
        yield f'"{longest["site"]}" did not hear "{longest["peer"]}" {lasting}. That was the longest outage.'
    if review.speech.gap_count:
        share = sum(review.speech.missing.values()) / sum(review.speech.signals.values())
        yield f"Speech had {words.counted(review.speech.gap_count, 'gap')}, and {words.share(share)} of it was lost."
    elif any(review.speech.signals.values()):
        yield "Speech had no gaps."


def _unknowns(review: Review) -> Iterator[str]:
    if len(review.sites) < 2:
        yield "There is only one site's recording, so there is nothing to compare it with."
    if review.doubtful:
        yield f"No recording shows what became of {words.counted(review.doubtful, 'shot')} at the target's site."
    if review.orphans:
        times = words.counted(review.orphans, "time")
        yield f"Shots arrived {times} from a site or a time that is not recorded. They are not judged."
    if any(tally.fates["withheld"] for tally in review.tallies.values()):
        yield (
            "A shot is called withheld if it is missing where a rule or an interest applied, and no link was down. "
            "A recording does not show why."
        )
    for site in review.sites:
        yield from _unknowns_at(review, site)


def _unknowns_at(review: Review, site: ReviewedSite) -> Iterator[str]:
    name, gaps = f'The recording of "{site.name}"', _gaps(review, site)
    for from_ns, until_ns in gaps[:MOST_GAPS_TOLD]:
        length = words.duration((until_ns - from_ns) / SECOND)
        yield f"{name} has nothing for {length} from {clock_time(from_ns / SECOND)} UTC."
    if len(gaps) > MOST_GAPS_TOLD:
        yield f"{name} has {words.counted(len(gaps) - MOST_GAPS_TOLD, 'further gap')}."
    if len(site.recording.covered) >= MAX_SPANS:
        yield f"{name} has too many gaps to keep, so a shot that came in a later one is called lost."
    if site.recording.note is None:
        guess = (
            "Its gateway was told from its simulators by the traffic"
            if site.recording.gateways
            else "All of it is taken for its own simulators'"
        )
        yield f"{name} was not made by this release, so it shows no outages and no filters. {guess}."
    if site.recording.unread:
        unread = words.counted(site.recording.unread, "datagram")
        yield f"{name} has {unread} of another protocol than its LAN is known to speak. They are not judged."
    if site.alignment.basis == "none":
        yield f"{name} shares no traffic with those before it, so its clock is taken as it stands."
    elif site.alignment.basis == "one way" and site.alignment.offsets_ns.any():
        yield f"{name} was aligned by traffic in one direction, so its delays may leave out that of the path itself."


def _gaps(review: Review, site: ReviewedSite) -> list[tuple[int, int]]:
    spans = [(-NEVER, -NEVER), *sorted(site.covered), (NEVER, NEVER)]
    gaps = [(max(before[1], review.first_ns), min(after[0], review.last_ns)) for before, after in pairwise(spans)]
    return [(from_ns, until_ns) for from_ns, until_ns in gaps if until_ns - from_ns > SECOND]


def _site(review: Review, site: ReviewedSite) -> Document:
    tally = review.tallies[site.name]
    return {
        "site": site.name,
        "clock_ahead_s": round(float(site.alignment.offsets_ns.mean()) / SECOND, 3),
        "aligned_by": site.alignment.basis,
        "gaps": [
            {"time": from_ns / SECOND, "duration_s": round((until_ns - from_ns) / SECOND, 1)}
            for from_ns, until_ns in _gaps(review, site)
        ],
        "fired": tally.fired,
        **{fate: tally.fates[fate] for fate in FATES},
        "late": tally.late,
        "slowest_s": tally.slowest_s,
        "mean_error_m": round(tally.total_error_m / tally.looks, 3) if tally.looks else None,
        "worst_error_m": tally.worst_error_m if tally.looks else None,
        "not_drawn": tally.undrawn,
        "signals": review.speech.signals[site],
        "signals_lost": review.speech.missing[site],
    }


def clock_time(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).strftime("%H:%M:%S")


def period(figures: Document) -> str:
    began = datetime.fromtimestamp(figures["began"], UTC).strftime("%Y-%m-%d %H:%M:%S")
    sites, length = words.counted(len(figures["sites"]), "site"), words.duration(figures["duration_s"])
    return f'{sites}, for {length} from {began} UTC, by the clock of "{figures["sites"][0]["site"]}"'


def site_row(site: Document) -> list[str]:
    counts = [f"{site[name]:,}" for name in ("fired", "delivered", "late", *FATES[1:])]
    return [
        site["site"],
        *counts,
        *("-" if site[name] is None else words.distance(site[name]) for name in ("mean_error_m", "worst_error_m")),
    ]


def shot_row(shot: Document) -> list[str]:
    return [
        clock_time(shot["time"]),
        shot["site"],
        "hit" if shot["is_hit"] else shot["kind"],
        shot["event"],
        *(printable(words.party(shot, role)) for role in ROLES),
    ]


def listings(figures: Document) -> dict[str, tuple[tuple[str, ...], list[list[str]]]]:
    """The headings and rows of each further table, by its title."""

    def rows(name: str, *fields: str) -> list[list[str]]:
        return [
            [clock_time(each["time"]), words.duration(each["duration_s"]), *(each[field] for field in fields)]
            for each in figures[name]
        ]

    clocks = [[each["site"], f"{each['clock_ahead_s']:+.3f} s", each["aligned_by"]] for each in figures["sites"]]
    return {
        "Outages": (("From", "For", "Site", "Did not hear"), rows("outages", "site", "peer")),
        "Gaps in speech": (
            ("From", "For", "Speaker", "At", "Not heard at"),
            rows("speech_gaps", "speaker", "from", "site"),
        ),
        "Clocks": (("Site", "Ahead by", "Aligned by traffic"), clocks),
    }


def page(review: Review, figures: Document) -> Iterator[str]:
    return page_template("review.html").generate(
        site_row=site_row,
        shot_row=shot_row,
        words=words,
        review=review,
        figures=figures,
        period=period(figures),
        listings=listings(figures),
        site_columns=SITE_COLUMNS,
        shot_columns=SHOT_COLUMNS,
    )
