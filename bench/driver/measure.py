"""Takes one figure of one case from one program, and checks its answer."""
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .catalogue import Case, Idle, Load, Loop, Messages, Streams, Way
from .programs import (EVERYDAY_PEERS, GET, ON_CLIENT_CORE, ON_SERVER_CORE, ROOT, UPGRADE, Server,
                       client, cpu_seconds, environment, idle_bytes, serving)
from .site import h2o_command, nginx_command

WEFT, GO, NGINX, H2O, NODE, FLOOR = "weft", "Go", "nginx", "h2o", "Node", "floor"
IDLE_CONNECTIONS = 5000
WRK_SUMMARY = """
function done(summary)
  local errors = summary.errors
  print(summary.requests, summary.bytes,
        errors.connect + errors.read + errors.write + errors.status + errors.timeout)
end
"""


class Entrant(NamedTuple):
    """A program, and how it is run. Rows that need the same one share its figures."""
    program: str
    way: Way


def entrants(case: Case, way: Way) -> list[Entrant]:
    if isinstance(case, Messages):
        return [Entrant(WEFT, way), Entrant(NODE, Way()), *[Entrant(FLOOR, way)] * case.floor]
    if isinstance(case, Idle) and case.websocket:
        return [Entrant(WEFT, way), Entrant(NODE, Way())]
    go_form = "thread" if way.form == "thread" else "task"
    found = [Entrant(WEFT, way), Entrant(GO, Way(go_form, way.procs))]
    if isinstance(case, (Load, Idle)) and case.nginx:
        found.append(Entrant(NGINX, Way(procs=way.procs)))
    if isinstance(case, Streams) and case.nginx:
        found.append(Entrant(H2O, Way(procs=way.procs)))
    if isinstance(case, (Loop, Load)) and case.floor and way.procs == 1:
        found.append(Entrant(FLOOR, Way()))
    return found


def url_of(case: Load, port: int) -> str:
    return f"{case.server.removesuffix('2').partition('_')[0]}://127.0.0.1:{port}{case.path}"


def request_options(case: Load, folder: Path, data_option: str) -> list[str]:
    """For curl or h2load."""
    options = [word for field in case.headers.items() for word in ("-H", ": ".join(field))]
    if case.body is not None:
        (folder / "body").write_bytes(case.body)
        options += [data_option + str(folder / "body")]
    return options


def check_response(case: Load, port: int, folder: Path) -> None:
    version = "--http2-prior-knowledge" if case.server == "http2" else (
        "--http2" if case.server == "https2" else "--http1.1")
    options = request_options(case, folder, "@")
    if case.body is not None:
        options.insert(-1, "--data-binary")
    body = subprocess.check_output(
        ["curl", "-qsSf", "--noproxy", "*", "--cacert", folder / "cert.pem", version, *options,
         *["--compressed"] * ("Accept-Encoding" in case.headers), url_of(case, port)])
    if body != case.answer:
        sys.exit(f"{case.name}: a wrong answer, {body[:80]!r}")


def wrk_script(case: Load, body: Path) -> str:
    lines = [f"wrk.headers[ [[{name}]] ] = [[{value}]]" for name, value in case.headers.items()]
    if case.body is not None:
        lines += ['wrk.method = "POST"', f'wrk.body = io.open("{body}"):read("*a")']
    return "\n".join([*lines, WRK_SUMMARY])


@dataclass
class Bench:
    ours: Path
    folder: Path
    loop_seconds: float
    counts: dict[tuple[str, Entrant], int] = field(default_factory=dict)

    def figure(self, case: Case, who: Entrant) -> float:
        """Nanoseconds per operation, or bytes."""
        if isinstance(case, Loop):
            return self.time_loop(case, who)
        if isinstance(case, Messages):
            return self.time_messages(case, who)
        assert isinstance(case, (Load, Idle))
        with self.server(case.server, who) as server:
            if isinstance(case, Load):
                return self.time_requests(case, who, server)
            return idle_bytes(server, IDLE_CONNECTIONS, UPGRADE if case.websocket else GET)

    def path_of(self, program: str) -> Path:
        return self.ours if program == WEFT else EVERYDAY_PEERS / f"everyday_{program.lower()}"

    @staticmethod
    def environment_of(who: Entrant) -> dict[str, str]:
        env = environment(who.way.procs)
        env.pop("WEFT_IO", None)
        return {**env, "WEFT_IO": "epoll"} if who.way.epoll else env

    @contextmanager
    def server(self, name: str, who: Entrant, cores: list[str] | None = None) -> Iterator[Server]:
        """With one P it has a core to itself. With two it shares them with the load."""
        def command(port: int) -> list[object]:
            pinned = cores or ON_SERVER_CORE * (who.way.procs == 1)
            if who.program in (NGINX, H2O):
                make = nginx_command if who.program == NGINX else h2o_command
                return [*pinned, *make(self.folder, port, who.way.procs, name)]
            if who.program == NODE:
                return [*pinned, "node", ROOT / "bench/peers/websocket_echo.js", port]
            return [*pinned, self.path_of(who.program), name, "server", port]

        with serving(command, self.environment_of(who), self.folder) as started:
            yield started or sys.exit(f"{who.program} has no server {name}")

    def time_requests(self, case: Load, who: Entrant, server: Server) -> float:
        check_response(case, server.port, self.folder)
        before = cpu_seconds(server.pid)
        if isinstance(case, Streams):
            report, requests, received, errors = self.run_h2load(case, server.port)
        else:
            report, requests, received, errors = self.run_wrk(case, server.port)
        used = cpu_seconds(server.pid) - before
        least = 1 if case.headers.get("Accept-Encoding") == "gzip" else len(case.answer)
        if errors or not requests or received < requests * least:
            sys.exit(f"{case.name} on {who.program}:\n{report}")
        return used * 1e9 / requests

    def run_wrk(self, case: Load, port: int) -> tuple[str, int, int, int]:
        """Its report, and how many requests, bytes and errors there were."""
        script = self.folder / "request.lua"
        script.write_text(wrk_script(case, self.folder / "body"))
        report = client("wrk", "-t1", f"-c{case.connections}", f"-d{case.seconds}s", "-T30s",
                        f"-s{script}", url_of(case, port))
        requests, received, errors = map(int, report.splitlines()[-1].split())
        return report, requests, received, errors

    def run_h2load(self, case: Streams, port: int) -> tuple[str, int, int, int]:
        report = client("h2load", f"-c{case.connections}", f"-m{case.streams}", f"-D{case.seconds}",
                        *request_options(case, self.folder, "--data="), url_of(case, port))
        requests, errors = map(int, re.findall(r"(\d+) succeeded, (\d+) failed", report)[0])
        return report, requests, int(re.findall(r"\((\d+)\) data", report)[0]), errors

    def time_messages(self, case: Messages, who: Entrant) -> float:
        is_floor = who.program == FLOOR
        name, runner = ("echo", Entrant(WEFT, who.way)) if is_floor else ("http", who)
        with self.server(name, runner) as server:
            load = [EVERYDAY_PEERS / "echo_load", server.port, 64, case.size]
            client(*load, 0.3, *["websocket"] * (not is_floor))  # Node compiles as it goes.
            before = cpu_seconds(server.pid)
            each_second = float(client(*load, 1, *["websocket"] * (not is_floor)).split()[0])
            return (cpu_seconds(server.pid) - before) * 1e9 / each_second

    def time_loop(self, case: Loop, who: Entrant) -> float:
        command = [str(self.path_of(who.program)), case.name, who.way.form]
        env = self.environment_of(who)
        if case.server is None:
            return self.time_command(case, who, command, env)
        with self.server(case.server, Entrant(NGINX, Way()), ON_CLIENT_CORE) as server:
            return self.time_command(case, who, ON_SERVER_CORE * (who.way.procs == 1) + command,
                                     {**env, "PORT": str(server.port)})

    def time_command(self, case: Loop, who: Entrant, command: list[str],
                     env: dict[str, str]) -> float:
        """The first time, it finds the count that takes about `loop_seconds`."""
        if (case.name, who) not in self.counts:
            count = case.step
            while (took := self.run_loop(case, command, env, count)[0]) < self.loop_seconds / 8:
                count *= max(2, min(100, int(self.loop_seconds / 4 / took)))
            steps = round(count * self.loop_seconds / took / case.step)
            self.counts[case.name, who] = max(1, steps) * case.step
        count = self.counts[case.name, who]
        passed, cpu = self.run_loop(case, command, env, count)
        return (cpu if case.cpu else passed) * 1e9 / count

    def run_loop(self, case: Loop, command: list[str], env: dict[str, str],
                 count: int) -> tuple[float, float]:
        """The seconds that passed, and those of CPU."""
        done = subprocess.run(["timeout", "60", *command, str(count)], env=env, cwd=self.folder,
                              stdout=subprocess.PIPE, text=True)
        (self.folder / "output").unlink(missing_ok=True)
        words = done.stdout.split()
        if done.returncode != 0 or len(words) != 3 or int(words[0]) != case.answer(count):
            sys.exit(f"{' '.join(command)} {count}: exit {done.returncode}, printed {words}, "
                     f"the answer is {case.answer(count)}")
        return float(words[1]), float(words[2])
