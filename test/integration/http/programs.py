"""Starts and watches the programs of the tests in this folder, and makes their files."""

import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NGINX = shutil.which("nginx", path=os.environ.get("PATH", "") + ":/usr/sbin")
PATIENCE = 40  # seconds; only a failing test uses them up
LARGE = random.Random(1).randbytes(3_000_000)
# No proxy may come between the two ends.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}

Outcome = subprocess.CompletedProcess[bytes]
Process = subprocess.Popen[bytes]


def run(*command: str, stdin: bytes = b"", **variables: str) -> Outcome:
    return subprocess.run(
        command, input=stdin, capture_output=True, timeout=PATIENCE, env=ENVIRONMENT | variables
    )


def output(*command: str, stdin: bytes = b"") -> bytes:
    done = run(*command, stdin=stdin)
    assert done.returncode == 0, f"{command} gave {done.returncode}: {done.stderr!r}"
    return done.stdout


def curl(*arguments: str, stdin: bytes = b"") -> bytes:
    return output("curl", "-q", "-sS", "--cacert", "ca.pem", *arguments, stdin=stdin)


@contextmanager
def started(*command: str, sockets: tuple[int, ...] = (), **variables: str) -> Iterator[Process]:
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=sockets,
        env=ENVIRONMENT | variables,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def await_line(process: Process, pattern: str) -> str:
    """The first group of the first line of its output that matches."""
    assert process.stdout
    for line in process.stdout:
        if found := re.search(pattern, line.decode()):
            return found[1]
    raise AssertionError(f"{process.args!r} ended without saying {pattern}")


@contextmanager
def nginx(upstream: str = "", locations: str = "", tls: str = "ssl") -> Iterator[tuple[str, str]]:
    """Gives its plain and secure origins. It inherits sockets that are listening already."""
    any_port = ("127.0.0.1", 0)
    with socket.create_server(any_port) as plain, socket.create_server(any_port) as secure:
        here, there = (f"127.0.0.1:{each.getsockname()[1]}" for each in (plain, secure))
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        temporary = "".join(f"{kind}_temp_path temp;" for kind in kinds)
        # Otherwise root's worker becomes nobody, who cannot read the files.
        user = "user root;" if os.geteuid() == 0 else ""
        Path("nginx.conf").write_text(f"""
            daemon off; {user} pid nginx.pid; events {{}}
            http {{
              access_log off; {temporary} {upstream}
              server {{
                listen {here}; listen {there} {tls}; root www; keepalive_requests 7;
                ssl_certificate good.pem; ssl_certificate_key key.pem;
                location /connection {{ return 200 "$connection\\n"; }}
                location /moved {{ return 302 https://{there}/small.txt; }}
                location /chunked/ {{ alias www/; ssi on; ssi_types *; }}
                {locations}
              }}
            }}""")
        inherited = (plain.fileno(), secure.fileno())
        for descriptor in inherited:
            os.set_blocking(descriptor, False)
        command = [str(NGINX), "-p", os.getcwd(), "-c", "nginx.conf", "-e", "stderr"]
        with started(*command, sockets=inherited, NGINX="{};{};".format(*inherited)) as master:
            try:
                yield f"http://{here}", f"https://{there}"
            finally:
                # Killing it would leave its worker behind.
                master.terminate()
                master.wait(PATIENCE)


def make_certificates() -> None:
    for key in ("key.pem", "ca-key.pem"):
        output(*"openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out".split(), key)
    output(*"openssl req -x509 -key ca-key.pem -subj /CN=authority -out ca.pem".split())
    ours = "DNS:localhost,IP:127.0.0.1"
    by_authority = "-CA ca.pem -CAkey ca-key.pem"
    for name, names, options in [
        ("good", ours, f"{by_authority} -days 1"),
        ("expired", ours, f"{by_authority} -days 0"),
        ("wrong-name", "DNS:other.test", f"{by_authority} -days 1"),
        ("self-signed", ours, "-signkey key.pem -days 1"),
    ]:
        Path("names").write_text(f"subjectAltName={names}\n")
        asked = output(*f"openssl req -new -key key.pem -subj /CN={name}".split())
        output(*f"openssl x509 -req -extfile names {options} -out {name}.pem".split(), stdin=asked)


def use_scratch_folder() -> None:
    scratch = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
    unittest.addModuleCleanup(scratch.cleanup)
    os.chdir(scratch.name)
    Path("www").mkdir()
    Path("www/small.txt").write_text("small\n")
    Path("www/large.bin").write_bytes(LARGE)
    make_certificates()
