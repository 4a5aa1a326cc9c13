"""Checks that each header or source file compiles when it is the only thing included.

Parsing the standard library afresh for each would take minutes. So a few headers are precompiled,
and each of the rest starts from the largest of those that it includes anyway, which gives it
nothing that it did not ask for. That does put the base ahead of its other includes, so those are
all checked too. Bases do not build on each other: clang-19 crashes on long chains of them.
"""

import re
import subprocess
import tempfile
from concurrent.futures import Executor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILER = ["clang++-19", "-std=c++20", "-w", "-xc++"]
BASES = 10


@cache
def includes_of(header: str) -> frozenset[str]:
    """All that it reaches outside any #if: weft's headers by their path, the others as <name>."""
    found: set[str] = set()
    depth = 0
    for line in (ROOT / header).read_text("utf-8-sig").splitlines():
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth == 0 and (named := re.match(r"#include (<weft/(.+?)>|<.+?>)", line)):
            ours = named[2] and (ROOT / named[2]).exists()
            found |= {named[2], *includes_of(named[2])} if ours else {named[1]}
    return frozenset(found)


def own_includes(header: str) -> list[str]:
    return sorted(name for name in includes_of(header) if not name.startswith("<"))


def cost_of(header: str) -> int:
    """Roughly, of parsing it."""
    return sum(4 if name.startswith("<") else 1 for name in includes_of(header))


def choose_bases(headers: list[str]) -> dict[str, str]:
    """The base of each header that gets one. Bases are picked greedily, by what they save."""
    costs = {each: cost_of(each) for each in headers}
    users = {base: [each for each in headers if base in includes_of(each)] for base in headers}
    base_of: dict[str, str] = {}

    def gains(base: str) -> dict[str, int]:
        return {each: costs[base] - costs.get(base_of.get(each, ""), 0) for each in users[base]}

    for _ in range(min(BASES, len(headers))):
        best = max(headers, key=lambda base: sum(max(gain, 0) for gain in gains(base).values()))
        base_of |= {each: best for each, gain in gains(best).items() if gain > 0}
    return base_of


def errors_alone(headers: list[str], pool: Executor) -> list[str]:
    """The compiler's messages for each of them, or of those that they include, that fails."""
    headers = sorted({*headers}.union(*map(own_includes, headers)))
    base_of = choose_bases(headers)
    bases = sorted({*base_of.values()})

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "weft").symlink_to(ROOT)

        def stem(header: str) -> str:
            return f"{scratch}/{header.replace('/', '-')}"

        def errors(header: str, *flags: str) -> str:
            Path(stem(header)).write_text(f"#include <weft/{header}>\n")
            command = [*COMPILER, f"-I{scratch}", *flags, stem(header)]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            messages = done.stderr.replace(f"{scratch}/weft/", "")
            return f"{header}: error: does not compile alone\n{messages}" if done.returncode else ""

        def precompile(base: str) -> str:
            flags = ["-xc++-header", "-fpch-instantiate-templates", "-o", f"{stem(base)}.pch"]
            return errors(base, *flags)

        def check(header: str) -> str:
            base = base_of.get(header)
            if base and not errors(header, "-fsyntax-only", "-include-pch", f"{stem(base)}.pch"):
                return ""
            return errors(header, "-fsyntax-only")

        found = list(pool.map(precompile, bases))
        found += pool.map(check, [each for each in headers if each not in bases])
    return sorted(filter(None, found))
