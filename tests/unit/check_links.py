"""Each link in the manual leads to a file and a heading, and the README leads to each page."""

import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = [*TOP.glob("*.md"), *TOP.glob("docs/*.md")]


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    found = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


broken = [
    f"{page.name}: {target.name}#{anchor}"
    for page in PAGES
    for target, anchor in links(page)
    if not target.exists() or (anchor and anchor not in anchors(target))
]
assert not broken, broken
unlisted = set(TOP.glob("docs/*.md")) - {target for target, _ in links(TOP / "README.md")}
assert not unlisted, unlisted
