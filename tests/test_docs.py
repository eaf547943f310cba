import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "grafana/README.md", *ROOT.glob("docs/*.md")]


def anchors(page: Path) -> set[str]:
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page: Path, link: str) -> bool:
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return not target.exists() or (bool(anchor) and anchor not in anchors(target))


def test_every_link_in_the_manual_leads_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([\w./#-]+)\)", page.read_text("utf-8"))]
    assert links and [(page.name, link) for page, link in links if is_broken(page, link)] == []


def test_every_file_that_the_architecture_page_names_is_real():
    names = re.findall(r"`([\w/]+/(?:\w+\.py)?)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(names) > 50
    assert [name for name in names if not ((ROOT / name).exists() or (ROOT / "gateway" / name).exists())] == []
