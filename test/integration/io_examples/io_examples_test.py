#!/usr/bin/env python3
"""Runs chat_server, tcp_proxy and log_stats as a user would, on loopback."""

import contextlib
import socket
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator

LOG = [
    b'10.0.0.1 - - [10/Oct/2024:13:55:36 +0000] "GET / HTTP/1.1" 200 1000',
    b'::1 - ann [10/Oct/2024:13:55:37 +0000] "GET /\\" 500 9 HTTP/1.1" 404 24 "-" "curl/8"',
    b'10.0.0.1 - - [10/Oct/2024:13:55:38 +0000] "HEAD / HTTP/1.1" 200 -',
]
TOTALS = b"requests    3\nbytes       1024\nstatus 200  2\nstatus 404  1\nunreadable  %d\n"


@contextlib.contextmanager
def server(name: str, *arguments: str) -> Iterator[tuple[str, int]]:
    """Gives its address. At the end it must exit cleanly on SIGTERM."""
    command = [f"examples/{name}", "--listen", "127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield "127.0.0.1", int(process.stdout.readline().rsplit(b":", 1)[1])
        finally:
            process.terminate()
    assert process.returncode == 0, process.returncode


def log_stats(text: bytes, *arguments: str) -> subprocess.CompletedProcess:
    command = ["examples/log_stats", *arguments]
    return subprocess.run(command, input=text, capture_output=True, check=False)


class Examples(unittest.TestCase):
    def test_a_slow_chat_client_holds_nobody_up(self) -> None:
        with server("chat_server") as address, contextlib.ExitStack() as stack:
            clients = []
            for _ in range(3):
                connection = stack.enter_context(socket.create_connection(address))
                clients.append(stack.enter_context(connection.makefile("rwb")))
                self.assertIn(b"you are", clients[-1].readline())
            _, talker, hearer = clients
            dropped = False
            for turn in range(10_000):
                text = b"%d %s\n" % (turn, b"x" * 4000)
                talker.write(b"\x1b" + text)
                talker.flush()
                while (heard := hearer.readline()).startswith(b"*"):
                    dropped = dropped or b"too slow" in heard
                self.assertTrue(heard.endswith(b":  " + text))
                if dropped:
                    break
            self.assertTrue(dropped)

    def test_the_proxy_passes_a_half_close_on(self) -> None:
        def answer_after_the_end(listener: socket.socket) -> None:
            with listener.accept()[0] as peer, peer.makefile("rb") as question:
                peer.sendall(question.read()[::-1])

        sent = bytes(range(256)) * 4096
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=answer_after_the_end, args=[listener], daemon=True).start()
            with server("tcp_proxy", "--to", "%s:%d" % listener.getsockname()) as address:
                with socket.create_connection(address) as client, client.makefile("rb") as reply:
                    client.sendall(sent)
                    client.shutdown(socket.SHUT_WR)
                    self.assertTrue(reply.read() == sent[::-1])

    def test_a_target_that_refuses_is_not_passed_on_as_an_empty_reply(self) -> None:
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            with server("tcp_proxy", "--to", "%s:%d" % deaf.getsockname()) as address:
                with self.assertRaises(ConnectionResetError):
                    with socket.create_connection(address) as client:
                        client.recv(1)

    def test_log_totals_do_not_depend_on_how_the_file_was_saved(self) -> None:
        windows = b"\xef\xbb\xbf\r\n" + b"\r\n \r\n".join(LOG) + b"\r\n\r\n"
        for text in (b"\n".join(LOG) + b"\n", b"\n".join(LOG), windows):
            self.assertEqual(log_stats(text).stdout, TOTALS % 0)
            with tempfile.NamedTemporaryFile() as file:
                file.write(text)
                file.flush()
                self.assertEqual(log_stats(b"", file.name).stdout, TOTALS % 0)

    def test_unreadable_log_lines_are_counted_and_named(self) -> None:
        done = log_stats(b"\n".join([LOG[0], b"x" * 2_000_000, b"", b"noise", *LOG[1:]]))
        self.assertEqual(done.stdout, TOTALS % 2)
        self.assertRegex(done.stderr, b"line 2: it is longer.*\nline 4: it is not")
        self.assertEqual(log_stats(b"noise\n").returncode, 1)
        self.assertIn(b"LF or CRLF", log_stats(b"\r".join(LOG[1:])).stderr)
        self.assertIn(b'open "absent.log"', log_stats(b"", "absent.log").stderr)


if __name__ == "__main__":
    unittest.main()
