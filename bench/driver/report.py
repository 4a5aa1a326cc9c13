"""The table of everyday figures, as text or Markdown."""
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from .catalogue import Case, Idle, Loop, Way
from .measure import FLOOR, GO, H2O, NGINX, NODE, WEFT

PEERS = (GO, NGINX, H2O, NODE)
HEADINGS = ["case", "run as", "unit", WEFT, *PEERS, "ratio", FLOOR, "of floor"]
TEXT_COLUMNS = 3


class Row(NamedTuple):
    case: Case
    way: Way
    figures: dict[str, float]

    @property
    def ratio(self) -> float:
        """The best peer's figure divided by weft's."""
        best = min(self.figures[peer] for peer in PEERS if peer in self.figures)
        return best / self.figures[WEFT]


def is_behind(ratio: float) -> bool:
    return round(ratio, 2) < 1


def unit_of(case: Case) -> str:
    if isinstance(case, Idle):
        return "bytes"
    return "ns" if isinstance(case, Loop) and not case.cpu else "ns CPU"


def number(figure: float | None) -> str:
    return "" if figure is None else f"{figure:,.0f}" if figure >= 100 else f"{figure:.1f}"


def cells(row: Row, markdown: bool) -> list[str]:
    name, ratio, floor = row.case.name, f"{row.ratio:.2f}", row.figures.get(FLOOR)
    if markdown:
        name, ratio = f"`{name}`", f"**{ratio}**" if is_behind(row.ratio) else ratio
    return [name, str(row.way), unit_of(row.case),
            *(number(row.figures.get(program)) for program in (WEFT, *PEERS)), ratio,
            number(floor), f"{floor / row.figures[WEFT]:.2f}" if floor else ""]


def markdown_table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(line)} |" for line in [headings, *lines])
    return "\n".join([head, "|---" * len(headings) + "|", *body])


def table(headings: Sequence[str], lines: Sequence[Sequence[str]], markdown: bool,
          text_columns: int = TEXT_COLUMNS) -> str:
    if markdown:
        return markdown_table(headings, lines)
    widths = [max(map(len, column)) for column in zip(headings, *lines)]
    return "\n".join(
        "  ".join(cell.ljust(width) if i < text_columns else cell.rjust(width)
                  for i, (cell, width) in enumerate(zip(line, widths))).rstrip()
        for line in [headings, *lines])


def summary(rows: Sequence[Row]) -> str:
    """A case counts once, as the geometric mean of its rows, however many those are."""
    by_case: dict[str, list[Row]] = {}
    for row in rows:
        by_case.setdefault(row.case.name.partition("/")[0], []).append(row)
    means = [geometric_mean(row.ratio for row in group) for group in by_case.values()]
    return (f"The geometric mean by case is {geometric_mean(means):.2f}. weft is behind in "
            f"{sum(map(is_behind, means))} of {len(means)} cases, and in "
            f"{sum(is_behind(row.ratio) for row in rows)} of {len(rows)} rows.")


def conditions(runs: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    system = os.uname()
    return (f"{len(os.sched_getaffinity(0))} cores ({models[0] if models else system.machine}), "
            f"Linux {system.release.partition('-')[0]}; "
            + ("one run." if runs == 1 else f"medians of {runs} runs."))


def report(rows: Sequence[Row], markdown: bool) -> str:
    worst_first = sorted(rows, key=lambda row: row.ratio)
    lines = [cells(row, markdown) for row in worst_first]
    return f"{table(HEADINGS, lines, markdown)}\n\n{summary(rows)}"
