"""The everyday cases: what one operation is, the right answer, and the ways in which each is run.

A name is CASE or CASE/VARIANT. bench/cases has them for weft, and bench/peers for the others.
"""
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

KB, MB, BLOCK, MESSAGE = 1024, 1024 * 1024, 64 * 1024, 64
LINE, LINES_IN_FILE = b"x" * 59, 20_000
HELLO = b"Hello, World!"


class Way(NamedTuple):
    form: str = "task"
    procs: int = 1
    epoll: bool = False

    def __str__(self) -> str:
        words = [self.form] * (self.form != "task") + ["2 Ps"] * (self.procs == 2)
        return ", ".join(words + ["epoll"] * self.epoll)


TASK, FIBER, THREAD = Way(), Way("fiber"), Way("thread")
TWO, EPOLL = Way(procs=2), Way(epoll=True)
FORMS = (TASK, FIBER, THREAD)
PROCS = (TASK, TWO)
POLLERS = (TASK, EPOLL)
IO = (TASK, EPOLL, TWO)

Answer = Callable[[int], int]


def times(each: int) -> Answer:
    return lambda count: each * count


def series(count: int) -> int:
    return count * (count - 1) // 2


def even_triples(count: int) -> int:
    return 6 * series(count // 2)


@dataclass(frozen=True)
class Case:
    name: str
    operation: str
    ways: tuple[Way, ...] = (TASK,)


@dataclass(frozen=True)
class Loop(Case):
    """A program repeats the operation, a multiple of `step` times."""
    answer: Answer = times(1)
    step: int = 1000
    floor: bool = False
    # Where most of the time is spent waiting, its CPU time counts in place of the time that passed.
    cpu: bool = False
    # What nginx is to be for it: "http" or "http2".
    server: str | None = None


@dataclass(frozen=True)
class Load(Case):
    """wrk repeats a request, and the server's CPU time counts."""
    path: str = "/"
    answer: bytes = HELLO
    body: bytes | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    connections: int = 64
    seconds: int = 1
    server: str = "http"
    nginx: bool = True
    floor: bool = False


@dataclass(frozen=True)
class Streams(Load):
    """The same by h2load, with so many requests at once on a connection. h2o runs if nginx does."""
    connections: int = 16
    streams: int = 32
    server: str = "http2"


@dataclass(frozen=True)
class Messages(Case):
    """A WebSocket's text is echoed on 64 connections. The floor is weft's own echo over TCP."""
    size: int = MESSAGE
    floor: bool = False


@dataclass(frozen=True)
class Idle(Case):
    """Resident bytes for each open connection."""
    server: str = "http"
    nginx: bool = True
    websocket: bool = False


def content(size: int) -> bytes:
    """What the files and the uploads hold."""
    return (bytes(range(33, 126)) * (size // 93 + 1))[:size]


RECORDS = json.dumps([{"id": i, "name": f"user{i * 7919 % 1000}", "score": i * i % 977}
                      for i in range(300)]).encode()
FORM = (b'--boundary\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'
        + content(MB) + b"\r\n--boundary--\r\n")

BROWSER = {
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
                  "Chrome/126.0.0.0 Safari/537.36",
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8",
    "Accept-Language": "en-GB,en;q=0.9",
    "Accept-Encoding": "gzip, deflate, br, zstd",
    "Referer": "http://127.0.0.1/catalogue/page/2",
    "Cookie": "session=" + "5f3a" * 16 + "; theme=dark; consent=yes",
    "Connection": "keep-alive",
    "Upgrade-Insecure-Requests": "1",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Site": "same-origin",
}

SYNC = [
    Loop("mutex", "lock and unlock, alone", FORMS),
    Loop("mutex_contended/brief", "four Gs lock and add 1", (TWO,)),
    Loop("mutex_contended/yielding", "four Gs lock, and yield before they unlock", PROCS),
    Loop("shared_mutex/alone", "a read lock", (TASK, FIBER)),
    Loop("shared_mutex/contended", "four Gs lock; one lock in 100 is to write", (TWO,)),
    Loop("semaphore/alone", "take a permit and give it back"),
    Loop("semaphore/contended", "20 Gs share four permits, and yield with one", PROCS),
    Loop("wait_group/alone", "add, done and wait"),
    Loop("wait_group/ten", "one of ten Gs that are started and waited for", PROCS),
    Loop("event/set", "a wait for an event that is set"),
    Loop("event/turns", "a round trip over two events", PROCS),
    Loop("condition_variable", "a turn of two Gs that alternate", PROCS),
    Loop("channel_round_trip", "there and back on unbuffered channels", (*FORMS, TWO)),
    Loop("channel_buffered/numbers", "a number through a channel of 64", (*FORMS, TWO), series),
    Loop("channel_buffered/strings", "a new string of 100 bytes, likewise", PROCS, times(100)),
    Loop("channel_buffered/try", "try_send and try_recv", answer=series),
    Loop("channel_new", "a new channel of 16, and one number through it", answer=series),
    Loop("worker_pool", "a job for four workers from 20 Gs, with a channel for its reply", PROCS),
    Loop("select", "a select of two busy channels and a stop signal", (TASK, FIBER, TWO), series),
]

TASKS = [
    Loop("call", "awaiting a task that does not wait; in Go, a call"),
    Loop("go_join", "start a G and await it", (*FORMS, TWO)),
    Loop("fiber_burst", "one of 1,000 fibers that wait for each other, and end", PROCS),
    Loop("when_all", "three children that each yield once", (TASK, FIBER, TWO), times(3)),
    Loop("when_any", "one child ends, and one that waits is cancelled", (TASK, FIBER, TWO)),
    Loop("scope", "one of 100 children that each yield once", PROCS),
    Loop("cancel", "one of 1,000 Gs that start, wait and are cancelled", PROCS),
    Loop("error/caught", "an error from three tasks down; in Go it is returned"),
    Loop("error/in_group", "one child of a when_all fails, and two are cancelled"),
    Loop("task_local/get", "reading it; in Go, a context's value"),
    Loop("task_local/inherit", "setting it, and starting a G that reads it", answer=series),
    Loop("sleep/alone", "a sleep of 1 ms", (*FORMS, EPOLL), step=10, cpu=True),
    Loop("sleep/crowd", "the same in each of 1,000 Gs", PROCS, cpu=True),
    Loop("ticker", "a tick of one of 1,000 tickers of 1 ms", cpu=True),
    Loop("timeout_fires", "1 ms around a wait three tasks down, in 1,000 Gs", PROCS, cpu=True),
    Loop("timeout_unused/ready", "a timeout around a task that does not wait"),
    Loop("timeout_unused/waits", "a channel round trip under a timeout", (TASK, FIBER, TWO)),
    Loop("blocking_short/alone", "getppid, as a blocking call", (TASK, FIBER, TWO)),
    Loop("blocking_short/listener", "the same while a listener waits", IO),
    Loop("blocking_long", "20 Gs make calls that block for 1 ms", step=20, cpu=True),
]

PIPELINES = [
    Loop("generator/loop", "an item of a for loop; in Go, range over a function", answer=series),
    Loop("generator/next", "an item from next(); in Go, iter.Pull", answer=series),
    Loop("generator/short", "an item of a new generator of four", answer=series),
    Loop("generator/recursive", "one of 1,000 leaves of a tree of yield_from", answer=series),
    Loop("greenlet_generator", "an item from next(); in Go, iter.Pull", answer=series),
    Loop("async_generator", "an item; in Go, range over a function", (TASK, FIBER), series),
    Loop("stages/pure", "an item through map, filter and reduce", answer=even_triples),
    Loop("stages/async", "the same from an async generator", answer=even_triples),
    Loop("stages/chunk", "an item through chunk(100)", answer=series),
    Loop("buffer", "an item through buffer(64)", PROCS, series),
    Loop("batch", "an item through batch(100, 50ms)", PROCS, series),
    Loop("merge", "an item from one of two sources", PROCS, series),
    Loop("parallel_map/cheap", "an item, eight at once, in order", PROCS, series),
    Loop("parallel_map/costly", "the same with 10,000 multiplications", (TWO,), series, 100),
]

FILES = [
    Loop("file_append/direct", "appending 100 bytes", (*FORMS, EPOLL), times(100), floor=True),
    Loop("file_append/buffered", "the same through a buffer", answer=times(100)),
    Loop("file_read_4k", "reading 4 KB at an offset", (*FORMS, TWO), times(4 * KB), floor=True),
    Loop("file_whole/1k", "open, stat, read 1 KB, close", answer=times(KB), floor=True),
    Loop("file_whole/1m", "the same with 1 MB", answer=times(MB), step=10, floor=True),
    Loop("file_whole/chunks", "1 MB in pieces of 64 KB", answer=times(MB), step=10),
    Loop("file_create", "create, write 1 KB, close, remove", step=100, floor=True),
    Loop("file_copy", "copying 1 MB to a new file", answer=times(MB), step=10),
    Loop("file_open/present", "open and close", PROCS, floor=True),
    Loop("file_open/missing", "an attempt to open no file", answer=times(0), floor=True),
    Loop("file_stat", "stat by path", answer=times(KB), floor=True),
    Loop("file_lines/owned", "a line of 60 bytes, as a string", FORMS, times(len(LINE)),
         LINES_IN_FILE),
    Loop("file_lines/views", "the same as a view", answer=times(len(LINE)), step=LINES_IN_FILE),
    Loop("subprocess", "running echo for its output", IO, times(6), 5, floor=True),
]

STREAMS = [
    Loop("tcp_round_trip/one", "64 bytes there and back",
         (*IO, FIBER, THREAD, Way(procs=2, epoll=True)), times(MESSAGE), 100, floor=True),
    Loop("tcp_round_trip/timeout", "with a timeout on one side's reads", POLLERS, times(MESSAGE)),
    Loop("tcp_round_trip/readable", "with readable() before them", POLLERS, times(MESSAGE)),
    Loop("tcp_round_trip/select", "with a select of readable() and a stop signal", PROCS,
         times(MESSAGE)),
    Loop("tcp_round_trip/fifty", "on 50 connections at once", IO, times(MESSAGE)),
    Loop("tcp_bulk", "64 KB one way", IO, times(BLOCK), 100, floor=True),
    Loop("tcp_small_writes", "64 bytes one way, with no buffer", PROCS, times(MESSAGE)),
    Loop("tcp_connect", "connect, accept, a greeting, close", IO, times(6), 100, floor=True),
    Loop("tcp_copy", "64 KB through a relay that calls copy", IO, times(BLOCK), 100, floor=True),
    Loop("tcp_lines/owned", "a buffered write of 60 bytes, and read_line", (TASK, FIBER, TWO),
         times(len(LINE))),
    Loop("tcp_lines/views", "the same with read_line_view", answer=times(len(LINE))),
    Loop("udp_round_trip", "64 bytes there and back", IO, times(MESSAGE), floor=True),
    Loop("unix/round_trip", "64 bytes there and back", POLLERS, times(MESSAGE), floor=True),
    Loop("unix/bulk", "64 KB one way", answer=times(BLOCK), step=100, floor=True),
    Loop("pipe/round_trip", "64 bytes there and back", POLLERS, times(MESSAGE), floor=True),
    Loop("pipe/bulk", "64 KB one way", answer=times(BLOCK), step=100, floor=True),
    Loop("memory_stream", "64 bytes there and back; in Go, net.Pipe", answer=times(MESSAGE)),
    Loop("tls_handshake", "connect, both sides' handshakes, a round trip, close",
         answer=times(MESSAGE), step=5),
    Loop("tls_round_trip", "64 bytes there and back", PROCS, times(MESSAGE)),
    Loop("tls_bulk", "64 KB one way", PROCS, times(BLOCK), 100),
]

HTTP = [
    Load("http_hello/1", "GET / on one connection", IO, connections=1, floor=True),
    Load("http_hello/64", "on 64, as in the cases below", IO, floor=True),
    Load("http_many/1000", "on 1,000", connections=1000, floor=True),
    Load("http_many/5000", "on 5,000", connections=5000, seconds=2, floor=True),
    Load("http_many/10000", "on 10,000", connections=10_000, seconds=3, server="http_crowd",
         floor=True),
    Load("http_connect", "on a new connection each time", POLLERS,
         headers={"Connection": "close"}, floor=True),
    Load("http_browser", "with a browser's eleven headers", headers=BROWSER),
    Load("http_route", "two parameters and a query, given back as JSON",
         path="/users/42/posts/7?sort=new", answer=b'{"user":"42","post":"7","sort":"new"}'),
    Load("http_wait", "a handler that sleeps for 1 ms", path="/wait", nginx=False),
    Load("http_post/1k", "1 KB, echoed", path="/echo", body=content(KB), answer=content(KB),
         nginx=False),
    Load("http_post/1m", "1 MB, echoed, on 8 connections", path="/echo", body=content(MB),
         answer=content(MB), connections=8, nginx=False),
    Load("http_stream", "a body of 16 chunks of 1 KB", path="/stream", answer=b"x" * 16 * KB,
         nginx=False),
    Load("http_file/1k", "a static file", path="/www/1k.bin", answer=content(KB), floor=True),
    Load("http_file/100k", "a larger one", path="/www/100k.bin", answer=content(100 * KB)),
    Load("http_file/1m", "on 8 connections", POLLERS, path="/www/1m.bin", answer=content(MB),
         connections=8, floor=True),
    Load("https/hello", "GET / over TLS", server="https"),
    Load("https/connect", "on a new connection each time", headers={"Connection": "close"},
         server="https"),
    Load("https/1m", "a static file over TLS, on 8 connections", path="/www/1m.bin",
         answer=content(MB), connections=8, server="https"),
    Loop("http_client/one", "GET / from nginx", POLLERS, times(len(HELLO)), 100, cpu=True,
         server="http"),
    Loop("http_client/fifty", "from 50 Gs at once", PROCS, times(len(HELLO)), 500, cpu=True,
         server="http"),
    Loop("http_client/1m", "a body of 1 MB, as a string", answer=times(MB), step=10, cpu=True,
         server="http"),
    Idle("idle_http", "one of 5,000 connections between requests"),
    Idle("idle_tcp", "one of 5,000 that await readable(); in Go, a read of 1 KB",
         server="echo_readable", nginx=False),
]

WEB = [
    Streams("http2/hello", "GET /, 32 at once on each of 16 connections", IO),
    Streams("http2/one_at_a_time", "one at a time on each of 64", connections=64, streams=1),
    Streams("http2/browser", "32 at once, with a browser's headers",
            headers={name: value for name, value in BROWSER.items() if name != "Connection"}),
    Streams("http2/tls", "GET / over TLS", server="https2"),
    Streams("http2_body/file", "a static file of 100 KB over TLS", path="/www/100k.bin",
            answer=content(100 * KB), streams=8, server="https2"),
    Streams("http2_body/post", "1 KB, echoed", path="/echo", body=content(KB), answer=content(KB),
            nginx=False),
    Streams("http2_body/stream", "16 chunks of 1 KB", path="/stream", answer=b"x" * 16 * KB,
            nginx=False),
    Loop("http2_client/one", "GET / from nginx", POLLERS, times(len(HELLO)), 100, cpu=True,
         server="http2"),
    Loop("http2_client/fifty", "from 50 Gs at once", PROCS, times(len(HELLO)), 500, cpu=True,
         server="http2"),
    Loop("http2_client/1m", "a body of 1 MB, as a string", answer=times(MB), step=10, cpu=True,
         server="http2"),
    Messages("websocket/small", "64 bytes there and back", IO, floor=True),
    Messages("websocket/large", "16 KB there and back", size=16 * KB),
    Idle("idle_websocket", "one of 5,000 that await receive()", websocket=True),
    Load("http_gzip", "a file of 14 KB of JSON, compressed at level 4", path="/gzip/records.json",
         answer=RECORDS, headers={"Accept-Encoding": "gzip"}),
    Load("http_upload", "a multipart form of 1 MB, on 8 connections", path="/upload", body=FORM,
         answer=str(MB).encode(), connections=8, nginx=False,
         headers={"Content-Type": "multipart/form-data; boundary=boundary"}),
    Load("http_events", "a response of 16 server-sent events", path="/events",
         answer=(b"data: " + b"x" * 100 + b"\n\n") * 16, nginx=False),
]

CASES: list[Case] = [*SYNC, *TASKS, *PIPELINES, *FILES, *STREAMS, *HTTP, *WEB]
