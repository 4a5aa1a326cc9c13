"""Turns the C++ blocks of Markdown pages into source files, whose errors point at the pages.

Usage: extract.py PAGE.md... --out FILE.cc...

A block labelled `cpp` is one of these:

  a program    It has a main(), or asks for doctest's. It is built alone, exactly as it is shown, in
               one of the files program_N.cc.
  a header     Its first line is a comment with its name, such as `// server.h`. Further down the
               page, `#include "server.h"` means the last block above that has that name.
  a fragment   Any other. It stands at namespace scope, and sees PRELUDE and the page's earlier
               fragments. So does `<!-- given DECLARATIONS -->`, which the reader does not see.

Headers and fragments are compiled together, in fragments.cc. A program may be named like a header.
Then PAGE_NAME.cc, if it is asked for, gets it in place of a program_N.cc, and PAGE_final_NAME.cc
gets it with the last version of each header.

A block without a label, or with one that is not known here, is an error: it might be C++. So is
one with another label that looks like C++.
"""

import argparse
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

OTHER_LABELS = {"cmake", "console", "go", "ini", "nginx", "python", "sh", "starlark", "text"}
PRELUDE = """\
#include <weft/io/http.h>
#include <weft/io/sim/doctest.h>
#include <weft/io/tls.h>
#include <weft/weft.h>
#include <fstream>
#include <iostream>
#include <ranges>
using namespace std::chrono_literals;
"""
FENCE = re.compile(r"[\s>]*(`{3,}|~{3,})\s*([^`]*?)\s*$")
LOOKS_LIKE_CPP = re.compile(
    r"\s*#include [<\"]|.*\b(co_await|co_return|co_yield|weft::|std::).*[;{]$"
)
SYSTEM_INCLUDE = re.compile(r"#include <.*>")
OWN_INCLUDE = re.compile(r'#include "(.*)"')
NAME = re.compile(r"// (\w+\.(?:h|cc))$")
MAIN = re.compile(r"int main\(|#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN")


@dataclass(frozen=True)
class Block:
    page: Path
    first_line: int
    lines: list[str]

    @property
    def name(self) -> str:
        found = NAME.match(self.lines[0]) if self.lines else None
        return found[1] if found else ""

    @property
    def is_program(self) -> bool:
        return any(map(MAIN.match, self.lines))


def refuse(page: Path, line: int, why: str) -> NoReturn:
    sys.exit(f"{page}:{line}: error: {why}")


def blocks_of(page: Path) -> Iterator[Block]:
    lines = page.read_text("utf-8-sig").splitlines()
    numbered = enumerate(lines, 1)

    def until(end: str, opened_at: int) -> list[str]:
        body: list[str] = []
        for _, line in numbered:
            if line.lstrip("> ").rstrip() == end:
                return body
            body.append(line)
        refuse(page, opened_at, f"this is never closed by {end}")

    for number, line in numbered:
        if fence := FENCE.match(line):
            body = until(fence[1], number)
            if fence[2] == "cpp":
                yield Block(page, number + 1, body)
            elif fence[2] not in OTHER_LABELS:
                labels = ", ".join(sorted(OTHER_LABELS))
                refuse(page, number, f"label this block cpp, or else one of: {labels}")
            elif any(map(LOOKS_LIKE_CPP.match, body)):
                refuse(page, number, "this looks like C++, so label it cpp")
        elif line == "<!-- given":
            yield Block(page, number + 1, until("-->", number))
        elif given := re.fullmatch(r"<!-- given (.*) -->", line):
            yield Block(page, number, [given[1]])
        elif line.lstrip().startswith("<pre") or (
            re.match(r"( {4}|\t)\s*\S", line) and not lines[number - 2].strip()
        ):
            refuse(page, number, "put this block between fences, with a label")


def source_of(block: Block, headers: dict[str, Block], seen: set[str] | None = None) -> list[str]:
    """Its lines, with those of the page's headers where it first includes them."""
    seen = set() if seen is None else seen
    source = [f'#line {block.first_line} "{block.page}"']
    for number, line in enumerate(block.lines, block.first_line):
        if own := OWN_INCLUDE.match(line):
            if own[1] not in headers:
                refuse(block.page, number, f"no block above begins with // {own[1]}")
            if own[1] not in seen:
                seen.add(own[1])
                source += source_of(headers[own[1]], headers, seen)
            source.append(f'#line {number + 1} "{block.page}"')
        else:
            source.append("" if line == "#pragma once" else line)
    return source


def in_namespace(name: str, source: list[str]) -> tuple[list[str], list[str]]:
    """Its includes, which cannot stand in a namespace, and the rest."""
    includes, rest, origin, offset = [], [], "", 0
    for line in source:
        if line.startswith("#line"):
            origin, offset = line, -1
        elif SYSTEM_INCLUDE.match(line):
            includes += [origin, *[""] * offset, line]
            line = ""
        rest.append(line)
        offset += 1
    return includes, [f"namespace {name} {{", *rest, "}"]


def extract(pages: list[Path], wanted: set[str]) -> dict[str, list[str]]:
    free_slots = sorted((name for name in wanted if name.startswith("program_")), reverse=True)
    files = {name: ["int main() {}"] for name in free_slots}
    includes, fragments = [], []
    for page in pages:
        stem = re.sub(r"\W", "_", page.stem)
        headers: dict[str, Block] = {}
        programs = []
        for block in blocks_of(page):
            source = source_of(block, headers)
            if block.is_program:
                programs.append(block)
                if f"{stem}_{block.name}" in wanted:
                    files[f"{stem}_{block.name}"] = source
                elif free_slots:
                    files[free_slots.pop()] = source
                else:
                    refuse(page, block.first_line, "raise PROGRAMS in test/docs/BUILD for this")
                continue
            if block.name:
                headers[block.name] = block
            version = block.first_line if block.name else ""
            hoisted, rest = in_namespace(f"page_{stem}{version}", source)
            includes += hoisted
            fragments += rest
        files |= {f"{stem}_final_{each.name}": source_of(each, headers) for each in programs}
    return files | {"fragments.cc": [PRELUDE, *includes, *fragments]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--out", nargs="+", type=Path, required=True)
    arguments = parser.parse_args()
    files = extract(arguments.pages, {path.name for path in arguments.out})
    for path in arguments.out:
        if path.name not in files:
            sys.exit(f"error: no page has a block for {path.name}")
        path.write_text("\n".join(files[path.name]) + "\n")


if __name__ == "__main__":
    main()
