"""What a server does when requests arrive at twice the rate that it can answer."""
from statistics import median
from typing import NamedTuple

from .catalogue import Load, Way
from .measure import GO, WEFT, Bench, Entrant
from .programs import EVERYDAY_PEERS, client
from .report import table

NAME = "overload"
COMPUTE = Load(NAME, "a handler that computes for 1 ms", path="/compute", answer=b"done",
               connections=8)
SECONDS = 3
# More than the requests that pile up in that time, so that none waits in the client.
CONNECTIONS = 4000


class Contender(NamedTuple):
    label: str
    program: str
    server: str


CONTENDERS = [
    Contender("weft", WEFT, "http"),
    Contender("weft, max_queue_time of 50 ms", WEFT, "http_shedding"),
    Contender("Go", GO, "http"),
]


def overload(bench: Bench, contender: Contender) -> list[float]:
    """The rate offered, and then what open_load prints."""
    who = Entrant(contender.program, Way())
    rate = 2 * 1e9 / bench.figure(COMPUTE, who)
    with bench.server(contender.server, who) as server:
        printed = client(EVERYDAY_PEERS / "open_load", server.port, COMPUTE.path,
                         COMPUTE.answer.decode(), CONNECTIONS, rate, SECONDS)
    return [rate, *map(float, printed.split())]


def overload_report(bench: Bench, runs: int, markdown: bool) -> str:
    rounds = [[overload(bench, each) for each in CONTENDERS] for _ in range(runs)]
    lines = []
    for contender, samples in zip(CONTENDERS, zip(*rounds)):
        rate, p50, p99, goodput, refused = map(median, zip(*samples))
        lines.append([contender.label, f"{rate:,.0f}", f"{goodput:,.0f}", f"{refused:.0%}",
                      f"{p50:,.0f}", f"{p99:,.0f}"])
    headings = ["at twice its capacity", "offered a second", "answered a second", "refused",
                "p50, ms", "p99, ms"]
    return table(headings, lines, markdown, text_columns=1)
