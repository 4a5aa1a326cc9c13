"""Takes one figure of one case from one program, and checks its answer."""
import http.client
import ssl
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .catalogue import Case, Idle, Load, Loop, Way
from .programs import (EVERYDAY_PEERS, ON_CLIENT_CORE, ON_SERVER_CORE, Server, client, cpu_seconds,
                       environment, idle_bytes, serving)
from .site import nginx_command

WEFT, GO, NGINX, FLOOR = "weft", "Go", "nginx", "floor"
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
    go_form = "thread" if way.form == "thread" else "task"
    found = [Entrant(WEFT, way), Entrant(GO, Way(go_form, way.procs))]
    if isinstance(case, (Load, Idle)) and case.nginx:
        found.append(Entrant(NGINX, Way(procs=way.procs)))
    if isinstance(case, (Loop, Load)) and case.floor and way.procs == 1:
        found.append(Entrant(FLOOR, Way()))
    return found


def check_response(case: Load, port: int, certificate: Path) -> None:
    if case.server == "https":
        trust = ssl.create_default_context(cafile=certificate)
        peer: http.client.HTTPConnection = http.client.HTTPSConnection(
            "127.0.0.1", port, timeout=30, context=trust)
    else:
        peer = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    with closing(peer):
        peer.request("GET" if case.body is None else "POST", case.path, case.body, case.headers)
        response = peer.getresponse()
        if (body := response.read()) != case.answer or response.status != 200:
            sys.exit(f"{case.name}: a wrong answer, {response.status} {body[:80]!r}")


def wrk_script(case: Load) -> str:
    lines = [f"wrk.headers[ [[{name}]] ] = [[{value}]]" for name, value in case.headers.items()]
    if case.body is not None:
        lines += ['wrk.method = "POST"', f"wrk.body = [==[{case.body.decode()}]==]"]
    return "\n".join([*lines, WRK_SUMMARY])


@dataclass
class Bench:
    ours: Path
    nginx: Path
    folder: Path
    loop_seconds: float
    counts: dict[tuple[str, Entrant], int] = field(default_factory=dict)

    def figure(self, case: Case, who: Entrant) -> float:
        """Nanoseconds per operation, or bytes."""
        if isinstance(case, Loop):
            return self.time_loop(case, who)
        assert isinstance(case, (Load, Idle))
        with self.server(case.server, who) as server:
            if isinstance(case, Load):
                return self.time_requests(case, who, server)
            return idle_bytes(server, IDLE_CONNECTIONS)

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
            if who.program == NGINX:
                return [*pinned, *nginx_command(self.nginx, self.folder, port, who.way.procs,
                                                name == "https")]
            return [*pinned, self.path_of(who.program), name, "server", port]

        with serving(command, self.environment_of(who), self.folder) as started:
            yield started or sys.exit(f"{who.program} has no server {name}")

    def time_requests(self, case: Load, who: Entrant, server: Server) -> float:
        check_response(case, server.port, self.folder / "cert.pem")
        script = self.folder / "request.lua"
        script.write_text(wrk_script(case))
        scheme = "https" if case.server == "https" else "http"
        before = cpu_seconds(server.pid)
        report = client("wrk", "-t1", f"-c{case.connections}", f"-d{case.seconds}s", "-T30s",
                        f"-s{script}", f"{scheme}://127.0.0.1:{server.port}{case.path}")
        used = cpu_seconds(server.pid) - before
        requests, received, errors = map(int, report.splitlines()[-1].split())
        if errors or not requests or received < requests * len(case.answer):
            sys.exit(f"{case.name} on {who.program}:\n{report}")
        return used * 1e9 / requests

    def time_loop(self, case: Loop, who: Entrant) -> float:
        command = [str(self.path_of(who.program)), case.name, who.way.form]
        env = self.environment_of(who)
        if not case.needs_server:
            return self.time_command(case, who, command, env)
        with self.server("http", Entrant(NGINX, Way()), ON_CLIENT_CORE) as server:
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
