"""Builds, starts and watches the programs under measurement."""
import os
import re
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
HOME = Path(os.environ.get("YARDSTICK", Path.home() / ".cache/weft/yardstick"))
EVERYDAY_PEERS = ROOT / "build/peers"
NOT_IMPLEMENTED = 3
ON_SERVER_CORE = ["taskset", "-c", "0"]
ON_CLIENT_CORE = ["taskset", "-c", "1"]
GET = b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
UPGRADE = (b"GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
           b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n")


class Server(NamedTuple):
    pid: int
    port: int


def build_ours(target: str) -> Path:
    subprocess.run([ROOT / "tools/install", "build", "clang"], check=True)
    subprocess.run(["bazel", "build", f"//bench:{target}"], cwd=ROOT, check=True,
                   env={"CC": "clang-19", **os.environ})
    return ROOT / "bazel-bin/bench" / target


def build_peers(suite: str) -> None:
    subprocess.run([ROOT / "bench/peers/build", suite], check=True, stdout=sys.stderr)


def raise_descriptor_limit() -> int:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return most


def environment(procs: int) -> dict[str, str]:
    # A system's settings may choose another key exchange than X25519, which the Go side uses.
    return {**os.environ, "PROCS": str(procs), "GOMAXPROCS": str(procs), "OPENSSL_CONF": os.devnull,
            "NODE_PATH": "/usr/share/nodejs"}


def client(*command: object) -> str:
    return subprocess.check_output([*ON_CLIENT_CORE, *map(str, command)], text=True,
                                   env=environment(1))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(command_for: Callable[[int], Sequence[object]], env: Mapping[str, str],
            folder: Path | None = None) -> Iterator[Server | None]:
    """Runs the command for a free port. Gives nothing if the program lacks that server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(word) for word in command_for(port)]
    process = subprocess.Popen(command, env=env, cwd=folder)
    try:
        deadline = time.monotonic() + 30
        while process.poll() is None and not is_listening(port):
            if time.monotonic() > deadline:
                sys.exit(f"{' '.join(command)}: it does not listen")
            time.sleep(0.01)
        if process.returncode not in (None, NOT_IMPLEMENTED):
            sys.exit(f"{' '.join(command)}: exit {process.returncode}")
        yield Server(process.pid, port) if process.returncode is None else None
    finally:
        process.terminate()
        process.wait()


def with_children(pid: int) -> list[int]:
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def cpu_seconds(pid: int) -> float:
    """User and kernel time of a process and its children, from clock_getcpuclockid's clocks."""
    return sum(time.clock_gettime(~each << 3 | 2) for each in with_children(pid))


def resident_bytes(pid: int) -> int:
    summaries = (Path(f"/proc/{each}/smaps_rollup").read_text() for each in with_children(pid))
    return sum(int(re.findall(r"Rss: +(\d+) kB", text)[0]) * 1024 for text in summaries)


def idle_bytes(server: Server, connections: int, request: bytes = GET) -> float:
    """The server's resident bytes per connection that has had one answer and is left open."""
    with ExitStack() as still_open:
        def visit() -> None:
            peer = socket.create_connection(("127.0.0.1", server.port), timeout=10)
            still_open.enter_context(peer)
            peer.sendall(request)
            if not peer.recv(1024):
                sys.exit("the server closed a connection that was to stay idle")

        visit()
        before = resident_bytes(server.pid)
        for _ in range(connections):
            visit()
        grown = resident_bytes(server.pid) - before
    return grown / connections
