import re
from pathlib import Path

from tests.cli.in_process import succeeds

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "grafana/README.md", *ROOT.glob("docs/*.md")]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_on(page: Path) -> list[str]:
    return re.findall(r"\]\(([\w./#-]+)\)", page.read_text("utf-8"))


def is_broken(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or (bool(anchor) and anchor not in anchors(target))


def test_every_link_in_the_manual_leads_somewhere():
    links = [(page, link) for page in PAGES for link in links_on(page)]
    assert links and [(page.name, link) for page, link in links if is_broken(page, link)] == []


def test_every_file_that_the_architecture_page_names_is_real():
    names = re.findall(r"`([\w/]+/(?:\w+\.py)?)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(names) > 50
    assert [name for name in names if not ((ROOT / name).exists() or (ROOT / "gateway" / name).exists())] == []


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), {ROOT / "README.md"}
    while waiting:
        reached.add(page := waiting.pop())
        linked = {(page.parent / link.partition("#")[0]).resolve() for link in links_on(page)}
        waiting |= (linked & set(PAGES)) - reached
    assert set(PAGES) - reached == set()


def test_every_command_in_the_manual_has_a_real_verb_and_real_flags():
    shown = [
        (page.name, verb, flag)
        for page in PAGES
        for verb, rest in re.findall(r"(?m)(?:^ *|`|\$ +)longhaul ([a-z]+)([^`#>\n]*)", page.read_text("utf-8"))
        for flag in ["--help", *re.findall(r"--[\w-]+", rest)]
    ]
    flags = {verb: re.findall(r"--[\w-]+", succeeds(f"{verb} --help")) for verb in {verb for _, verb, _ in shown}}
    assert len(shown) > 100
    assert [(page, verb, flag) for page, verb, flag in shown if flag not in flags[verb]] == []
