"""Checks that Markdown pages point only at files and headings that exist.

That covers links, and the paths that a page names in backticks, such as `examples/fetch.cc` or
`<weft/io/tls.h>`. Links to other sites are not followed.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})[^`]*$")
CODE = re.compile(r"`([^`]*)`")
LINK = re.compile(r"(?:\]\(|^\[[^\]]+\]: *)<?([^\s)>]+)")
TOP_FOLDERS = "bench|core|docs|examples|io|sched|test|tools"
# Capitals stand for what the reader fills in, as in `examples/NAME.cc`.
NAMED_PATH = re.compile(rf"<weft/([a-z\d_/.]+)>$|((?:{TOP_FOLDERS})/[a-z\d_/.]*(?:BUILD)?)(?: |$)")


def prose_of(page: Path) -> Iterator[tuple[int, str]]:
    """Its lines outside fenced blocks, with their numbers."""
    open_fence = ""
    for number, line in enumerate(page.read_text("utf-8-sig").splitlines(), 1):
        if fence := FENCE.match(line):
            open_fence = "" if fence[1] == open_fence else open_fence or fence[1]
        elif not open_fence:
            yield number, line


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them from headings."""
    counts = Counter(
        re.sub(r"[^\w\- ]", "", heading[1].strip().lower()).replace(" ", "-")
        for _, line in prose_of(page)
        if (heading := re.match(r"#{1,6} (.*)", line))
    )
    return {f"{name}-{i}" if i else name for name, count in counts.items() for i in range(count)}


def fault_in_link(page: Path, link: str) -> str:
    if re.match(r"[a-z]+:", link):
        return ""
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return f"there is no file {path}"
    if anchor and target.suffix == ".md" and anchor not in anchors_of(target):
        return f"{target.name} has no heading #{anchor}"
    return ""


def broken_links(root: Path, page: str) -> list[str]:
    """A message for each. `page` is relative to `root`, the top of the repository."""
    messages = []
    for number, line in prose_of(root / page):
        faults = [fault_in_link(root / page, link) for link in LINK.findall(CODE.sub("", line))]
        paths = [it[1] or it[2] for it in map(NAMED_PATH.match, CODE.findall(line)) if it]
        faults += [f"there is no file {path}" for path in paths if not (root / path).exists()]
        messages += [f"{page}:{number}: error: {fault}\n" for fault in faults if fault]
    return messages
