#!/usr/bin/env python3
"""Runs the manual's programs as its pages do, and checks that no block can escape extraction."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

HERE = Path("test/docs")
NGINX = shutil.which("nginx", path=os.environ.get("PATH", "") + ":/usr/sbin")
PATIENCE = 30


def run(*command: str | Path, **environment: str) -> subprocess.CompletedProcess[str]:
    inherited = {name: value for name, value in os.environ.items() if name != "WEFT_SEED"}
    return subprocess.run(command, env=inherited | environment, capture_output=True, text=True)


@contextmanager
def serving(program: str) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """The server and its port."""
    with subprocess.Popen([HERE / program, "127.0.0.1:0"], stderr=subprocess.PIPE, text=True) as it:
        try:
            assert it.stderr
            yield it, int(re.findall(r"^listening on [\d.]+:(\d+)", it.stderr.readline())[0])
        finally:
            it.kill()


class Tutorial(unittest.TestCase):
    def test_the_office_answers_and_says_goodbye_on_a_signal(self) -> None:
        with (
            serving("tutorial_final_main") as (server, port),
            socket.create_connection(("127.0.0.1", port), PATIENCE) as peer,
            peer.makefile() as replies,
        ):
            peer.sendall(b"book 7\nbook 7\r\nbook 500\nhello\n")
            for expected in ["booked\n", "taken\n", "no such seat\n", "say: book SEAT\n"]:
                self.assertEqual(replies.readline(), expected)
            server.send_signal(signal.SIGINT)
            self.assertEqual(replies.read(), "bye\n")
            self.assertEqual(server.wait(PATIENCE), 0)

    def test_the_simulator_finds_the_race_and_its_seed_replays_it(self) -> None:
        found = run(HERE / "tutorial_office_test").stdout
        self.assertEqual(re.findall(r"TEST CASE: +(.*)", found), ["a seat is sold once"])
        seed = re.findall(r"Replay it with WEFT_SEED=(\d+)", found)[0]
        replayed = run(HERE / "tutorial_office_test", WEFT_SEED=seed).stdout
        self.assertIn("values: CHECK( 2 == 1 )", replayed)
        self.assertIn(f"seed {seed} failed", replayed)

    def test_the_mended_office_passes(self) -> None:
        mended = run(HERE / "tutorial_final_office_test")
        self.assertRegex(mended.stdout, r"test cases: +3 \| +3 passed")


class Production(unittest.TestCase):
    def test_the_service_has_metrics_and_finishes_a_request_while_it_drains(self) -> None:
        with (
            serving("production_service") as (server, port),
            socket.create_connection(("127.0.0.1", port), PATIENCE) as busy,
            busy.makefile() as replies,
        ):
            idle = HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
            self.addCleanup(idle.close)
            idle.request("GET", "/metrics")
            self.assertIn(b"\nweft_handoffs_total ", idle.getresponse().read())
            busy.sendall(
                b"POST /work HTTP/1.1\r\nHost: a\r\n"
                b"Content-Length: 1\r\nExpect: 100-continue\r\n\r\n"
            )
            self.assertIn("100 Continue", replies.readline())

            server.terminate()
            self.assertEqual(idle.sock.recv(1), b"")
            busy.sendall(b"x")
            self.assertRegex(replies.read(), r"(?s)200 OK.*Connection: close.*done")
            busy.shutdown(socket.SHUT_WR)
            self.assertEqual(server.wait(PATIENCE), 0)

    @unittest.skipUnless(NGINX, "nginx is not installed")
    def test_nginx_accepts_the_configuration(self) -> None:
        shown = re.findall(r"(?s)```nginx\n(.*?)```", Path("docs/production.md").read_text())[0]
        # Checking a configuration binds its addresses and makes its folders.
        shown = re.sub(r"listen .*;", "listen unix:socket;", shown)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path temp;" for kind in kinds)
        with tempfile.TemporaryDirectory() as folder:
            whole = f"pid pid; events {{}} http {{ access_log off; {paths} {shown} }}"
            Path(folder, "nginx.conf").write_text(whole)
            command = [str(NGINX), "-t", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)


class Extraction(unittest.TestCase):
    def extract(self, text: str) -> str:
        """What it makes of the page's fragments, or else its complaint."""
        with tempfile.TemporaryDirectory() as folder:
            page, out = Path(folder, "page.md"), Path(folder, "fragments.cc")
            page.write_bytes(text.encode())
            done = run(sys.executable, HERE / "extract.py", page, "--out", out)
            return (done.stderr if done.returncode else out.read_text()).replace(f"{folder}/", "")

    def test_a_block_keeps_its_place_on_the_page(self) -> None:
        for page in ["# A\n\n```cpp\nint a;\n```\n", "\ufeff# A\r\n\r\n~~~ cpp\r\nint a;\r\n~~~"]:
            self.assertIn('#line 4 "page.md"\nint a;\n', self.extract(page))

    def test_a_block_that_would_go_unchecked_is_refused(self) -> None:
        for block in [
            "```\nint a;\n```",
            "```c++\nint a;\n```",
            "> ```\n> int a;\n> ```",
            "```text\nco_await a;\n```",
            "    int a;",
            "<pre>int a;</pre>",
            "```cpp\nint a;",
            "```cpp\nint main() {}\n```",
        ]:
            with self.subTest(block):
                self.assertRegex(self.extract(f"# A\n\n{block}\n"), r"^page.md:[34]: error: ")


if __name__ == "__main__":
    unittest.main()
