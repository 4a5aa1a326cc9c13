#!/usr/bin/env python3
"""weft's HTTP and TLS against programs that others wrote, on loopback.

usage: interop_test.py HTTP_SERVER FETCH [unittest's arguments]

curl, wrk, nginx and openssl s_client talk to examples/http_server, and examples/fetch talks to
nginx and openssl s_server. Each program is started by the test and stopped by its process id.
"""

import os
import signal
import socket
import sys
import threading
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection

from programs import (LARGE, NGINX, PATIENCE, Process, await_line, curl, nginx, output, run,
                      started, use_scratch_folder)

SERVER, FETCH = (os.path.abspath(path) for path in sys.argv[1:3])
CLOSING_GET = b"GET /hello/tls HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
setUpModule = use_scratch_folder


@contextmanager
def weft_server(
    secure: bool = False, at: str = "127.0.0.1:0", **variables: str
) -> Iterator[tuple[Process, str]]:
    tls = ["--cert", "good.pem", "--key", "key.pem"] if secure else []
    command = [SERVER, "--listen", at, "--root", "www", *tls]
    with started(*command, sockets=(), **variables) as process:
        yield process, await_line(process, r"listening on (\S+)")


@contextmanager
def openssl_server(certificate: str, *options: str) -> Iterator[str]:
    command = ["openssl", "s_server", "-accept", "127.0.0.1:0", "-www", "-key", "key.pem"]
    with started(*command, "-cert", certificate, *options) as process:
        yield "https://" + await_line(process, r"ACCEPT (\S+)") + "/"


@contextmanager
def reserved_address() -> Iterator[str]:
    """One that nobody else is given, while servers come and go on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@contextmanager
def posting(origin: str, statuses: list[int]) -> Iterator[threading.Semaphore]:
    """Keeps clients posting to /echo. The semaphore is released for each answer."""
    over, answered = threading.Event(), threading.Semaphore(0)

    def post() -> None:
        with closing(HTTPConnection(origin.removeprefix("http://"), timeout=PATIENCE)) as proxy:
            while not over.is_set():
                proxy.request("POST", "/echo", b"order")
                response = proxy.getresponse()
                response.read()
                statuses.append(response.status)
                answered.release()

    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(post) for _ in range(16)]
        try:
            yield answered
        finally:
            over.set()
        for each in clients:
            each.result()


class OurServer(unittest.TestCase):
    def test_curl_gets_files_ranges_and_streams_and_uploads(self) -> None:
        for secure, poller in [(False, "epoll"), (True, "")]:
            variables = {"WEFT_IO": poller} if poller else {}
            with self.subTest(secure=secure), weft_server(secure, **variables) as (_, origin):
                self.assertEqual(curl(f"{origin}/hello/a%20b"), b"Hello, a b!\n")
                self.assertEqual(curl(f"{origin}/count/2"), b"1\n2\n")
                self.assertEqual(curl("--http1.0", f"{origin}/count/2"), b"1\n2\n")
                self.assertTrue(curl(f"{origin}/large.bin") == LARGE)
                self.assertTrue(curl("-r", "5-999999", f"{origin}/large.bin") == LARGE[5:1_000_000])
                self.assertIn(b"length: 3000000", curl("-I", f"{origin}/large.bin").lower())
                self.assertIn(b'href="small.txt"', curl(f"{origin}/"))

                def status(*arguments: str) -> bytes:
                    return curl("-o", "discarded", "-w", "%{http_code}", *arguments)

                self.assertEqual(status("--etag-save", "tag", f"{origin}/small.txt"), b"200")
                self.assertEqual(status("--etag-compare", "tag", f"{origin}/small.txt"), b"304")
                self.assertEqual(status("--path-as-is", f"{origin}/../key.pem"), b"400")
                self.assertEqual(status(f"{origin}/count/x"), b"400")

                # Chunked, and after 100 Continue.
                waiting = ["--expect100-timeout", str(2 * PATIENCE)]
                echoed = curl(*waiting, "-X", "POST", "-T", "-", f"{origin}/echo", stdin=LARGE)
                self.assertTrue(echoed == LARGE)
                twice = curl("-w", "%{num_connects}", *[f"{origin}/small.txt"] * 2)
                self.assertEqual(twice, b"small\n1small\n0")

    def test_wrk_meets_no_error(self) -> None:
        for secure in (False, True):
            with self.subTest(secure=secure), weft_server(secure) as (_, origin):
                curl(f"{origin}/hello/ready")
                said = output("wrk", "-t1", "-c8", "-d1s", "--timeout", "30s", f"{origin}/hello/x")
                self.assertRegex(said, rb"\b[1-9]\d* requests in")
                self.assertNotRegex(said, rb"Socket errors|Non-2xx")

    def test_s_client_verifies_resumes_and_is_refused_old_versions(self) -> None:
        with weft_server(secure=True) as (_, origin):
            command = ["openssl", "s_client", "-connect", origin.removeprefix("https://")]
            command += ["-ign_eof"]
            command += "-CAfile ca.pem -verify_return_error -verify_hostname localhost".split()
            for version in ("-tls1_2", "-tls1_3"):
                offer = [version, "-alpn", "spdy/3,http/1.1"]
                said = output(*command, *offer, "-sess_out", "session", stdin=CLOSING_GET)
                self.assertIn(b"ALPN protocol: http/1.1", said)
                # It says "closed" only after a close_notify.
                self.assertRegex(said, rb"(?s)Hello, tls!\n.*closed")
                again = output(*command, *offer, "-sess_in", "session", stdin=CLOSING_GET)
                self.assertIn(b"Reused, TLS", again)
            old = run(*command, "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0", stdin=CLOSING_GET)
            self.assertIn(b"alert protocol version", old.stderr)

    def test_a_signal_lets_the_response_finish_and_exits_cleanly(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.subTest(number), weft_server() as (server, origin):
                with started("curl", "-q", "-sSN", f"{origin}/count/3") as client:
                    await_line(client, "(1)")
                    server.send_signal(number)
                    await_line(client, "(3)")
                    self.assertEqual(client.wait(PATIENCE), 0)
                self.assertEqual(server.wait(PATIENCE), 0)

    @unittest.skipUnless(NGINX, "nginx is missing; .ci/run unpacks one")
    def test_no_post_fails_while_servers_behind_nginx_restart(self) -> None:
        location = """location /echo {
          proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection ""; }"""
        for pooling in ("", "keepalive 64; keepalive_timeout 500ms;"):
            statuses: list[int] = []
            with self.subTest(pooling), ExitStack() as stack:
                places = [stack.enter_context(reserved_address()) for _ in range(2)]
                servers = {at: stack.enter_context(weft_server(at=at))[0] for at in places}
                listed = "".join(f"server {at} max_fails=0;" for at in places)
                upstream = f"upstream service {{ {listed} {pooling} }}"
                origin, _ = stack.enter_context(nginx(upstream, location))
                with posting(origin, statuses) as answered:
                    for at in places * 3:
                        goal = len(statuses) + 100
                        while len(statuses) < goal:
                            self.assertTrue(answered.acquire(timeout=PATIENCE))
                        servers[at].terminate()
                        self.assertEqual(servers[at].wait(PATIENCE), 0)
                        servers[at] = stack.enter_context(weft_server(at=at))[0]
                self.assertEqual(set(statuses), {200})

    def test_bad_arguments_are_explained(self) -> None:
        for arguments, cause in [
            ("--root missing", b"missing"),
            ("--cert good.pem", b"--key"),
            ("--cert good.pem --key ca-key.pem", b"does not belong"),
            ("--listen", b"needs a value"),
        ]:
            done = run(SERVER, "--listen", "127.0.0.1:0", *arguments.split())
            self.assertIn(done.returncode, (1, 2))
            self.assertIn(cause, done.stderr)


class OurClient(unittest.TestCase):
    @unittest.skipUnless(NGINX, "nginx is missing; .ci/run unpacks one")
    def test_against_nginx(self) -> None:
        fetch = [FETCH, "--ca", "ca.pem"]
        with nginx() as origins:
            for origin in origins:
                self.assertTrue(output(*fetch, "--print", f"{origin}/large.bin") == LARGE)
                self.assertIn(b"chunked\r\n", curl("-i", f"{origin}/chunked/small.txt"))
                self.assertTrue(output(*fetch, "--print", f"{origin}/chunked/large.bin") == LARGE)
                self.assertEqual(output(*fetch, "--print", f"{origin}/moved"), b"small\n")
                # nginx closes each connection after seven requests.
                urls = [f"{origin}/connection"] * 21
                numbers = output(*fetch, "--print", "--parallel", "1", *urls)
                self.assertEqual(len(set(numbers.split())), 3)

            url = f"{origins[0]}/small.txt"
            saved = "\ufeff" + f"{url}\r\n\r\n" * 50 + f"{origins[0]}/missing"
            done = run(*fetch, stdin=saved.encode())
            self.assertEqual(done.stdout.decode().count(f"200 6 {url}\n"), 50)
            self.assertRegex(done.stdout, rb"(?m)^404 ")
            self.assertEqual((done.returncode, done.stderr), (1, b""))

    def test_s_server_is_trusted_by_the_given_or_the_systems_roots(self) -> None:
        for version in ("1.2", "1.3"):
            with openssl_server("good.pem", "-tls" + version.replace(".", "_")) as url:
                page = output(FETCH, "--ca", "ca.pem", "--print", url)
                self.assertIn(f"New, TLSv{version}".encode(), page)
        with openssl_server("good.pem") as url:
            self.assertIn(b"not trusted", run(FETCH, url).stderr)
            self.assertEqual(run(FETCH, url, SSL_CERT_FILE="ca.pem").returncode, 0)

    def test_s_server_gets_the_client_certificate(self) -> None:
        with openssl_server("good.pem", "-Verify", "1", "-CAfile", "ca.pem") as url:
            identity = ["--cert", "wrong-name.pem", "--key", "key.pem"]
            page = output(FETCH, "--ca", "ca.pem", *identity, "--print", url)
            self.assertIn(b"CN=wrong-name", page)
            self.assertEqual(run(FETCH, "--ca", "ca.pem", url).returncode, 1)

    def test_bad_certificates_and_old_versions_are_refused(self) -> None:
        for options, cause in [
            ("expired.pem", b"certificate has expired"),
            ("self-signed.pem", b"self-signed certificate"),
            ("wrong-name.pem", b"for another name"),
            ("good.pem -tls1_1 -cipher DEFAULT@SECLEVEL=0", b"protocol version"),
        ]:
            with self.subTest(options), openssl_server(*options.split()) as url:
                done = run(FETCH, "--ca", "ca.pem", url)
                self.assertEqual((done.returncode, done.stdout), (1, b""))
                self.assertIn(cause, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
