#!/usr/bin/python3
"""HTTP/2, WebSocket, forms and proxies against programs that others wrote, on loopback.

usage: web_test.py HTTP_SERVER FETCH REVERSE_PROXY WEB_CHAT [unittest's arguments]

It runs on Debian's Python, which has the websockets package.
"""

import asyncio
import gzip
import os
import re
import shutil
import signal
import ssl
import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import websockets
from programs import (LARGE, NGINX, PATIENCE, Process, await_line, curl, nginx, output, run,
                      started, use_scratch_folder)

SERVER, FETCH, PROXY, CHAT = (os.path.abspath(path) for path in sys.argv[1:5])
TRAILERS = str(Path(__file__).absolute().with_name("trailers.js"))
TLS = ("--cert", "good.pem", "--key", "key.pem")
setUpModule = use_scratch_folder


@contextmanager
def listening(*command: str) -> Iterator[tuple[Process, str]]:
    where = ("--listen", "127.0.0.1:0") if command[0] != "node" else ()
    with started(*command, *where) as process:
        yield process, await_line(process, r"listening on (\S+)")


def connect(site: str, path: str, **options):
    trust = ssl.create_default_context(cafile="ca.pem") if site.startswith("https") else None
    return websockets.connect("ws" + site[4:] + path, ssl=trust, max_size=None, **options)


class Http2(unittest.TestCase):
    def test_curl_negotiates_it_or_knows_of_it_and_gets_gzip(self):
        Path("www/long.txt").write_text(text := "a line of text\n" * 20_000)
        for tls, option in [(TLS, "--http2"), ((), "--http2-prior-knowledge")]:
            with self.subTest(option), listening(SERVER, "--root", "www", *tls) as (_, origin):
                said = curl(option, "-w", "%{http_version}", f"{origin}/hello/x")
                self.assertEqual(said, b"Hello, x!\n2")
                coded = curl(option, "-H", "Accept-Encoding: gzip", f"{origin}/long.txt")
                self.assertEqual(gzip.decompress(coded).decode(), text)
                echoed = curl(option, "--compressed", "--data-binary", "@-", f"{origin}/echo",
                              stdin=LARGE)
                self.assertTrue(echoed == LARGE)

    def test_curl_gets_an_answer_that_comes_before_its_upload_ends(self):
        with listening(SERVER, *TLS) as (_, origin):
            for _ in range(5):
                said = curl("--http2", "--data-binary", "@www/large.bin", f"{origin}/hello/x")
                self.assertEqual(said, b"Method Not Allowed\n")

    def test_h2load_meets_no_error(self):
        for tls in (TLS, ()):
            with self.subTest(tls), listening(SERVER, "--root", "www", *tls) as (_, origin):
                for count, *load in [(5000, f"{origin}/hello/x"), (40, f"{origin}/large.bin"),
                                     (20, "-d", "www/large.bin", f"{origin}/echo")]:
                    said = output("h2load", f"-n{count}", "-c2", "-m200", *load).decode()
                    self.assertIn(f"{count} succeeded, 0 failed, 0 errored", said)
                    self.assertIn(f"{count} 2xx", said)

    def test_trailers_pass_both_ways_between_node_and_weft(self):
        words = b"one\ntwo\nthree\n"
        with listening(SERVER) as (_, origin):
            self.assertEqual(output("node", TRAILERS, origin), words + b"42\n")
        with listening("node", TRAILERS) as (_, node), \
                listening(PROXY, "--to", node, "--http2") as (_, by_http2), \
                listening(PROXY, "--to", by_http2) as (_, by_http1):
            for origin in (by_http2, by_http1):
                self.assertEqual(output("node", TRAILERS, origin), words + b"saw 42\n")

    @unittest.skipUnless(NGINX, "nginx is missing; .ci/run unpacks one")
    def test_the_client_outlasts_the_goaways_of_nginx_and_decodes_its_gzip(self):
        Path("www/page.html").write_bytes(page := b"<p>again" * 50_000)
        locations = """gzip on;
          location /how { return 200 "$server_protocol $ssl_session_reused\\n"; }"""
        fetch = [FETCH, "--ca", "ca.pem", "--print"]
        with nginx(locations=locations, tls="ssl http2") as (_, origin):
            self.assertTrue(output(*fetch, f"{origin}/large.bin") == LARGE)
            self.assertIn(b"gzip", curl("--compressed", "-I", f"{origin}/page.html"))
            self.assertTrue(output(*fetch, f"{origin}/page.html") == page)
            # It takes seven requests on each connection.
            answers = output(*fetch, "--parallel", "20", *[f"{origin}/how"] * 100).splitlines()
            self.assertEqual(len(answers), 100)
            self.assertEqual(set(answers), {b"HTTP/2.0 .", b"HTTP/2.0 r"})

    def test_a_certificate_is_replaced_while_serving(self):
        shutil.copy("wrong-name.pem", "current.pem")
        with listening(SERVER, "--cert", "current.pem", "--key", "key.pem") as (server, origin):
            self.assertIn(b"another name", run(FETCH, "--ca", "ca.pem", origin).stderr)
            shutil.copy("good.pem", "current.pem")
            server.send_signal(signal.SIGHUP)
            await_line(server, "(read the certificate again)")
            self.assertEqual(curl(f"{origin}/hello/x"), b"Hello, x!\n")


class Proxies(unittest.TestCase):
    def test_the_environment_names_the_proxy(self):
        with listening(SERVER) as (_, origin), listening(PROXY, "--to", origin) as (_, proxy):
            # Nothing listens on port 1, so only the proxy can answer.
            fetch = [FETCH, "--print", "http://127.0.0.1:1/hello/x"]
            self.assertEqual(run(*fetch, http_proxy=proxy).stdout, b"Hello, x!\n")
            for variables in [{"HTTP_PROXY": proxy}, {"https_proxy": proxy},
                              {"http_proxy": proxy, "NO_PROXY": "127.0.0.0/8"}]:
                self.assertIn(b"refused", run(*fetch, **variables).stderr)


class WebSocket(unittest.IsolatedAsyncioTestCase):
    async def check_echo(self, peer):
        for sent in ["", "é€😀" * 20_000, LARGE, ["in ", "", "fragments"]]:
            await peer.send(sent)
            whole = "".join(sent) if isinstance(sent, list) else sent
            self.assertTrue(await peer.recv() == whole)
        await asyncio.wait_for(await peer.ping(b"there?"), PATIENCE)

    async def test_pythons_client_is_echoed_until_the_server_drains(self):
        for tls in (TLS, ()):
            with self.subTest(tls), listening(SERVER, *tls) as (server, origin):
                with self.assertRaisesRegex(websockets.InvalidHandshake, "403"):
                    await connect(origin, "/ws", origin="https://other.test")
                async with connect(origin, "/ws", origin=origin) as peer:
                    await self.check_echo(peer)
                    server.terminate()
                    await peer.wait_closed()
                    self.assertEqual(peer.close_code, 1001)
                self.assertEqual(server.wait(PATIENCE), 0)

    async def test_our_client_talks_to_pythons_server(self):
        closed = asyncio.get_running_loop().create_future()

        async def echo(peer):
            await (await peer.ping())
            try:
                async for message in peer:
                    await peer.send([message[:1], message[1:]])
            except websockets.ConnectionClosed:
                closed.set_result((peer.close_code, peer.close_reason))

        async with websockets.serve(echo, "127.0.0.1", 0, max_size=None) as server:
            behind = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            with listening(PROXY, "--to", behind) as (_, origin):
                async with connect(origin, "/") as peer:
                    await self.check_echo(peer)
                    await peer.close(4001, "enough")
                self.assertEqual(await asyncio.wait_for(closed, PATIENCE), (4001, "enough"))

    async def test_the_proxy_passes_on_cookies_protocols_and_failures(self):
        async def tell_and_vanish(peer):
            await peer.send(f"{peer.path} {peer.request_headers['Cookie']}")
            await peer.recv()
            peer.transport.abort()

        async with websockets.serve(tell_and_vanish, "127.0.0.1", 0, subprotocols=["b"]) as server:
            behind = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/base"
            with listening(PROXY, "--to", behind) as (_, origin):
                async with connect(origin, "/x", subprotocols=["a", "b"],
                                   extra_headers={"Cookie": "k=v"}) as peer:
                    self.assertEqual((await peer.recv(), peer.subprotocol), ("/base/x k=v", "b"))
                    await peer.send("go")
                    await peer.wait_closed()
                    self.assertEqual(peer.close_code, 1011)

    async def test_the_proxy_delivers_the_last_messages_to_a_client_that_goes_on_sending(self):
        async def tell_and_close(peer):
            for i in range(1000):
                await peer.send(str(i))
            await peer.close(4002)

        async with websockets.serve(tell_and_close, "127.0.0.1", 0, max_queue=None) as server:
            behind = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            with listening(PROXY, "--to", behind) as (_, origin):
                # With so short a queue it sees the close only near the end.
                async with connect(origin, "/", max_queue=1) as peer:
                    for i in range(1000):
                        self.assertEqual(await peer.recv(), str(i))
                        if i < 990:
                            await peer.send("got it")
                    await peer.wait_closed()
                    self.assertEqual(peer.close_code, 4002)

    async def test_the_chat_keeps_rooms_apart_and_shares_what_curl_uploads(self):
        with listening(CHAT, *TLS) as (server, origin):
            async with connect(origin, "/rooms/a?name=x%0Ay") as one, \
                    connect(origin, "/rooms/b?name=z") as other:
                self.assertEqual(await one.recv(), "joined\nx%0Ay\n")
                self.assertEqual(await other.recv(), "joined\nz\n")
                await one.send("hi")
                self.assertEqual(await one.recv(), "said\nx%0Ay\nhi")
                for version in ("--http1.1", "--http2"):
                    curl(version, "-F", "note=x", "-F", "f=@www/large.bin;filename=../a b.html",
                         f"{origin}/rooms/b/files?name=z")
                    shared = re.fullmatch(r"shared\nz\n(\d+) a%20b\.html", await other.recv())
                    self.assertTrue(curl(f"{origin}/files/{shared[1]}") == LARGE)
            server.terminate()
            self.assertEqual(server.wait(PATIENCE), 0)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[5:]])
