#!/usr/bin/env python3
"""Runs the examples as a user would, on loopback. ../http has http_server and fetch."""

import contextlib
import signal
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
Address = tuple[str, int]


@contextlib.contextmanager
def server(name: str, *arguments: str, drains: bool = False) -> Iterator[Address]:
    """Gives its address. It ends on SIGTERM: cleanly if it drains, or else by the signal."""
    command = [f"examples/{name}", "--listen", "127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            yield "127.0.0.1", int(process.stdout.readline().rsplit(b":", 1)[1])
        finally:
            process.terminate()
    assert process.returncode == (0 if drains else -signal.SIGTERM), process.returncode


def run(name: str, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess:
    command = [f"examples/{name}", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, check=False)


def ask(peer: socket.socket, line: bytes) -> bytes:
    peer.sendall(line)
    with peer.makefile("rb") as reply:
        return reply.readline()


def log_stats(text: bytes, *arguments: str) -> subprocess.CompletedProcess:
    return run("log_stats", *arguments, stdin=text)


def check_echo(test: unittest.TestCase, name: str) -> None:
    with server(name) as address:
        with socket.create_connection(address) as idle, socket.create_connection(address) as other:
            test.assertEqual(ask(other, b"second\n"), b"second\n")
            test.assertEqual(ask(idle, b"first\n"), b"first\n")


class Streams(unittest.TestCase):
    def test_a_slow_chat_client_holds_nobody_up(self) -> None:
        with server("chat_server", drains=True) as address, contextlib.ExitStack() as stack:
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
            target = "%s:%d" % listener.getsockname()
            with server("tcp_proxy", "--to", target, drains=True) as address:
                with socket.create_connection(address) as client, client.makefile("rb") as reply:
                    client.sendall(sent)
                    client.shutdown(socket.SHUT_WR)
                    self.assertTrue(reply.read() == sent[::-1])

    def test_a_target_that_refuses_is_not_passed_on_as_an_empty_reply(self) -> None:
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            target = "%s:%d" % deaf.getsockname()
            with server("tcp_proxy", "--to", target, drains=True) as address:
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


class Stackful(unittest.TestCase):
    def test_quit_asks_first_however_the_input_was_saved(self) -> None:
        dialogue = b"command: hello\nare you sure?\ncommand: ls\nare you sure?\nbye\n"
        for typed in (
            b"hello\nquit\nn\nls\nquit\ny\nnever\n",
            b"\xef\xbb\xbfhello\r\n\r\nquit\r\nn\r\nls\r\nquit\r\ny\r\n",
        ):
            self.assertEqual(run("command_loop", stdin=typed).stdout, dialogue)

    def test_the_last_command_needs_no_line_end(self) -> None:
        self.assertEqual(run("command_loop", stdin=b"ls").stdout, b"command: ls\nbye\n")

    def test_an_idle_connection_holds_up_no_other_fiber(self) -> None:
        check_echo(self, "fiber_echo_server")


class Others(unittest.TestCase):
    def test_an_idle_connection_holds_up_no_other_task(self) -> None:
        check_echo(self, "echo_server")

    def test_generators_take_turns_and_pipelines_keep_order(self) -> None:
        done = run("generators")
        self.assertEqual(done.returncode, 0)
        for part in (
            b"1\na\n2\nb\n###\n",
            b"add up to 165.\n",
            b"begins: A>B A>C B>C A>B\n",
            b"   1   4   9  16\n  25  36  49  64\n  81 100 121 144\n",
        ):
            self.assertIn(part, done.stdout)

    def test_the_sieve_gives_the_primes(self) -> None:
        primes = [n for n in range(2, 542) if all(n % d for d in range(2, n))]
        printed = run("prime_sieve", "--count=100").stdout
        self.assertEqual([int(word) for word in printed.split()], primes)

    def test_bad_arguments_are_explained(self) -> None:
        for arguments, cause in [
            ("--count", b"--count needs a value"),
            ("--count 3x", b"takes 0 to 100000, not 3x"),
            ("--count -1", b"not -1"),
            ("--cuont 3", b"unknown option --cuont"),
            ("3", b"cannot use 3"),
        ]:
            done = run("prime_sieve", *arguments.split())
            self.assertEqual((done.returncode, done.stdout), (2, b""))
            self.assertIn(cause, done.stderr)
        self.assertIn(b"usage: prime_sieve", run("prime_sieve", "--count", "x", "--help").stdout)

    def test_sqlite_keeps_text_as_it_is_over_a_restart(self) -> None:
        text = b"'); DROP TABLE pairs; --"
        with tempfile.TemporaryDirectory() as folder:
            command = ["sqlite_server", "--database", f"{folder}/pairs"]
            with server(*command) as address, socket.create_connection(address) as client:
                self.assertEqual(ask(client, b"get key\n"), b"not found\n")
                self.assertEqual(ask(client, b"\r\nset key %s\r\n" % text), b"ok\n")
                self.assertIn(b"error", ask(client, b"frobnicate\n"))
            with server(*command) as address, socket.create_connection(address) as client:
                self.assertEqual(ask(client, b"get key\n"), b"value %s\n" % text)

    def test_a_majority_of_replicas_keeps_a_value_over_a_restart(self) -> None:
        with tempfile.TemporaryDirectory() as folder, socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))

            def with_two_of_three(*arguments: str) -> subprocess.CompletedProcess:
                with server("replicated_kv", "--log", f"{folder}/a") as a:
                    with server("replicated_kv", "--log", f"{folder}/b") as b:
                        replicas = ",".join("%s:%d" % each for each in (deaf.getsockname(), a, b))
                        return run("replicated_kv", "--replicas", replicas, *arguments)

            self.assertIn(b"no such key", with_two_of_three("--key", "colour").stderr)
            self.assertEqual(with_two_of_three("--key", "colour", "--value", "--log").returncode, 0)
            self.assertEqual(with_two_of_three("--key", "colour").stdout, b"--log\n")


if __name__ == "__main__":
    unittest.main()
