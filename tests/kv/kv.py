"""berth-kv as a real process, with Redis's own clients and with raw connections."""

import shutil
import socket
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path

import harness
from harness import PATIENCE, Client

MARK = b"berth-kv log 1\n"
LOG = Path("my däta")
MIB = 1 << 20

Reply = bytes | int | list["Reply"] | None


def encode(*words: str | bytes) -> bytes:
    strings = [word.encode() if isinstance(word, str) else word for word in words]
    return b"*%d\r\n" % len(strings) + b"".join(b"$%d\r\n%b\r\n" % (len(s), s) for s in strings)


def read_reply(client: Client) -> Reply:
    """A simple string or an error keeps its mark."""
    line = client.read_line().removesuffix(b"\r\n")
    if line[:1] in b"+-":
        return line
    number = int(line[1:])
    if line[:1] == b":":
        return number
    if number < 0:
        return None
    if line[:1] == b"$":
        return client.reader.read(number + 2)[:-2]
    return [read_reply(client) for _ in range(number)]


def ask(client: Client, *words: str | bytes) -> Reply:
    client.send(encode(*words))
    return read_reply(client)


def record(body: bytes) -> bytes:
    """As docs/examples.md describes it."""
    head = struct.pack("<QI", len(body), zlib.crc32(body))
    return head + struct.pack("<I", zlib.crc32(head)) + body


class KvTest(harness.ExampleTest):
    def redis_tool(self, name: str, *arguments: str) -> list[str]:
        if not shutil.which(name):
            self.skipTest(f"{name} is not installed")
        return [name, "-h", self.host, "-p", str(self.port), *arguments]

    def cli(self, *words: str) -> str:
        command = self.redis_tool("redis-cli", *words)
        return subprocess.check_output(command, timeout=PATIENCE, text=True).strip()

    def block(self, *keys: str) -> Client:
        """The PING's answer is sent only when the BLPOP behind it has begun to wait."""
        client = self.connect()
        client.send(encode("PING") + encode("BLPOP", *keys, "0"))
        self.assertEqual(read_reply(client), b"+PONG")
        return client

    def subscriber(self, channel: str) -> Client:
        client = self.connect()
        self.assertEqual(ask(client, "SUBSCRIBE", channel), [b"subscribe", channel.encode(), 1])
        return client

    def kill_server(self) -> None:
        self.server.kill()
        self.server.wait(PATIENCE)
        self.server.returncode = 0

    def test_command_line(self) -> None:
        self.assert_help("[--port N] [--threads N] [--log FILE]")
        self.assert_refusal(2, "--port N must be a number", "--port", "65536")
        self.assert_refusal(1, "cannot open missing/data", "--log", "missing/data")

    def test_redis_cli_runs_every_command(self) -> None:
        self.start_server()
        for command, answer in [
            ("PING", "PONG"),
            ("ping hello", "hello"),
            ("GET k", ""),
            ("SET k 41", "OK"),
            ("INCR k", "42"),
            ("GeT k", "42"),
            ("RPUSH l a b", "2"),
            ("BLPOP none l 0", "l\na"),
            ("BLPOP none 0.01", ""),
            ("PUBLISH c m", "0"),
            ("DEL k l none", "2"),
            ("FLUSHALL", "ERR unknown command"),
        ]:
            self.assertEqual(self.cli(*command.split()), answer, command)
        command = self.redis_tool("redis-cli", "SUBSCRIBE", "c")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as listener:
            try:
                assert listener.stdout
                heard = [listener.stdout.readline() for _ in range(3)]
                self.assertEqual(self.cli("PUBLISH", "c", "news"), "1")
                heard += [listener.stdout.readline() for _ in range(3)]
            finally:
                listener.kill()
        self.assertEqual("".join(heard).split(), ["subscribe", "c", "1", "message", "c", "news"])
        self.stop_server()

    def test_redis_benchmark_loses_no_increment(self) -> None:
        self.start_server("--threads", "4", "--log", str(LOG))
        for pipeline, count in ("1", "400"), ("16", "3200"):
            options = ["-c", "20", "-n", count, "-P", pipeline, "-t", "ping,set,get,incr,rpush"]
            command = self.redis_tool("redis-benchmark", "--csv", *options)
            done = subprocess.run(command, capture_output=True, timeout=PATIENCE, check=True)
            self.assertEqual(len(done.stdout.splitlines()), 7)
        self.assertEqual(self.cli("GET", "counter:__rand_int__"), "3600")
        self.assertEqual(self.cli("RPUSH", "mylist", "last"), "3601")
        self.stop_server()

    def test_wrong_use_gets_an_error_and_changes_nothing(self) -> None:
        self.start_server()
        client = self.connect()
        ask(client, "RPUSH", "list", "a")
        ask(client, "SET", "text", "007")
        ask(client, "SET", "top", str(2**63 - 1))
        for command, error in [
            ("GET list", "-WRONGTYPE"),
            ("INCR list", "-WRONGTYPE"),
            ("RPUSH text a", "-WRONGTYPE"),
            ("BLPOP text 0", "-WRONGTYPE"),
            ("INCR text", "-ERR value is not an integer"),
            ("INCR top", "-ERR increment or decrement would overflow"),
            ("BLPOP list -1", "-ERR timeout"),
            ("BLPOP list nan", "-ERR timeout"),
            ("BLPOP " + "k " * 1025 + "0", "-ERR too many"),
            ("SET text", "-ERR wrong number"),
            ("SET text v EX 1", "-ERR wrong number"),
            ("GE text", "-ERR unknown"),
        ]:
            self.assertIn(error, str(ask(client, *command.split())), command)
        self.assertEqual(ask(client, "GET", "text"), b"007")
        self.assertEqual(ask(client, "RPUSH", "list", "b"), 2)
        ask(client, "SET", "list", str(-(2**63)))
        self.assertEqual(ask(client, "INCR", "list"), 1 - 2**63)
        self.stop_server()

    def test_pipelined_requests_are_answered_in_order_however_they_are_cut(self) -> None:
        self.start_server()
        value = b"\0\r\n$*\xff"
        requests = encode("SET", "", value) + b"\r\n*0\r\nINCR  n\r\nincr n\n" + encode("GET", "")
        self.assertEqual(self.talk(requests), b"+OK\r\n:1\r\n:2\r\n$6\r\n" + value + b"\r\n")
        client = self.connect()
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in requests:
            client.send(bytes([byte]))
            time.sleep(0.001)
        self.assertEqual([read_reply(client) for _ in range(4)], [b"+OK", 3, 4, value])
        self.stop_server()

    def test_replies_beyond_the_output_limit_wait_for_the_client(self) -> None:
        self.start_server()
        client = self.connect()
        value = bytes(range(256)) * (15 * MIB // 256)
        client.send(encode("SET", "k", value) + encode("GET", "k") * 3)
        self.assertTrue([read_reply(client) for _ in range(4)] == [b"+OK", value, value, value])
        self.stop_server()

    def test_malformed_or_oversized_input_gets_an_error_and_a_close(self) -> None:
        self.start_server()
        for data, error in [
            (b"*x", "invalid length"),
            (b"*-1\r\n", "invalid length"),
            (b"*1\r\n$99999999999999999999", "invalid length"),
            (b"*1\r\n:1\r\n", "expected '$'"),
            (b"*1\r\n$1\r\nab\r\n", "a word is longer than its length"),
            (b"*1048577\r\n", "too many words"),
            (b"*1\r\n$16777216\r\n" + b"x" * MIB, "the request is too large"),
            (b"x" * 65537, "the line is too long"),
            (b'SET k "a b"\r\n', "a typed line takes no quotes"),
        ]:
            client = self.connect()
            client.send(b"PING\r\n" + data)
            expected = f"+PONG\r\n-ERR Protocol error: {error}\r\n"
            self.assertEqual(client.read_until_closed().decode(), expected)
            client.close()
        self.stop_server()

    def test_blpop_serves_the_oldest_waiter_and_then_its_next_request(self) -> None:
        self.start_server()
        first, second, third = self.block("a", "q"), self.block("q", "q"), self.block("q")
        first.send(encode("PING"))
        pusher = self.connect()
        self.assertEqual(ask(pusher, "RPUSH", "q", "1", "2"), 2)
        self.assertEqual([read_reply(first), read_reply(first)], [[b"q", b"1"], b"+PONG"])
        self.assertEqual(read_reply(second), [b"q", b"2"])
        self.assertEqual(ask(pusher, "RPUSH", "q", "3", "4"), 2)
        self.assertEqual(read_reply(third), [b"q", b"3"])
        self.assertEqual(ask(pusher, "BLPOP", "q", "0"), [b"q", b"4"])
        self.block("never")
        self.stop_server()

    def test_blpop_that_timed_out_or_left_takes_nothing(self) -> None:
        self.start_server()
        client = self.connect()
        began = time.monotonic()
        self.assertIsNone(ask(client, "BLPOP", "q", "0.05"))
        self.assertGreaterEqual(time.monotonic() - began, 0.05)
        leaver = self.block("q")
        leaver.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(leaver.read_until_closed(), b"")
        self.assertEqual([ask(client, "RPUSH", "q", item) for item in "ab"], [1, 2])
        self.stop_server()

    def test_timeouts_that_race_with_pushes_lose_no_item(self) -> None:
        self.start_server("--threads", "4")
        poppers, pusher = [self.connect() for _ in range(4)], self.connect()
        got: list[Reply] = []
        for number in range(100):
            for popper in poppers:
                popper.send(encode("BLPOP", "q", "0.0002"))
            ask(pusher, "RPUSH", "q", str(number))
            got += filter(None, map(read_reply, poppers))
        while last := ask(pusher, "BLPOP", "q", "0.001"):
            got.append(last)
        self.assertCountEqual(got, [[b"q", b"%d" % number] for number in range(100)])
        self.stop_server()

    def test_every_subscriber_gets_every_message_in_order(self) -> None:
        self.start_server("--threads", "4")
        subscribers, publisher = [self.subscriber("c") for _ in range(10)], self.connect()
        publisher.send(b"".join(encode("PUBLISH", "c", str(number)) for number in range(500)))
        self.assertEqual([read_reply(publisher) for _ in range(500)], [10] * 500)
        for client in subscribers:
            messages = [[b"message", b"c", b"%d" % number] for number in range(500)]
            self.assertEqual([read_reply(client) for _ in messages], messages)
        self.assertEqual(ask(subscribers[0], "SUBSCRIBE", "c"), [b"subscribe", b"c", 1])
        self.assertEqual(ask(subscribers[0], "PING"), [b"pong", b""])
        self.assertEqual(ask(subscribers[0], "GET", "k"), b"-ERR a subscriber cannot use get")
        subscribers.pop().close()
        self.eventually(lambda: ask(publisher, "PUBLISH", "c", "") == 9, "one has left")
        self.stop_server()

    def test_subscriber_that_never_reads_is_dropped_at_32_mib(self) -> None:
        self.start_server()
        deaf, keen, publisher = self.subscriber("c"), self.subscriber("c"), self.connect()
        message, reached = bytes(MIB), []
        while 1 not in reached:
            self.assertLess(len(reached), 64)
            reached.append(ask(publisher, "PUBLISH", "c", message))
            self.assertTrue(read_reply(keen) == [b"message", b"c", message])
        self.assertGreaterEqual(len(reached), 32)
        with self.assertRaises(ConnectionResetError):
            deaf.read_until_closed()
        self.stop_server()

    def test_restart_after_sigkill_has_every_answered_write(self) -> None:
        self.start_server("--threads", "4", "--log", str(LOG))
        client, waiter = self.connect(), self.block("q")
        for command in "SET a 1", "SET b 2", "DEL b", "RPUSH q w x y z", "BLPOP q 0":
            ask(client, *command.split())
        self.assertEqual(read_reply(waiter), [b"q", b"w"])
        answered = [0] * 4

        def count(number: int, counter: Client) -> None:
            try:
                while isinstance(reply := ask(counter, "INCR", str(number)), int):
                    answered[number] = reply
            except (AssertionError, OSError):
                pass  # the server has gone

        threads = [threading.Thread(target=count, args=(n, self.connect())) for n in range(4)]
        for thread in threads:
            thread.start()
        self.eventually(lambda: min(answered) >= 20, "every client has had answers")
        self.kill_server()
        for thread in threads:
            thread.join()

        self.start_server("--log", str(LOG))
        client = self.connect()
        for number, last in enumerate(answered):
            self.assertIn(ask(client, "GET", str(number)), [b"%d" % last, b"%d" % (last + 1)])
        self.assertEqual([ask(client, "GET", key) for key in "ab"], [b"1", None])
        self.assertEqual(ask(client, "BLPOP", "q", "0"), [b"q", b"y"])
        self.stop_server()

    def test_write_is_in_the_documented_format_before_it_is_answered(self) -> None:
        self.start_server("--log", str(LOG))
        client, expected = self.connect(), MARK
        for number in range(20):
            ask(client, "GET", "k")
            ask(client, "SET", "k", str(number))
            expected += record(encode("SET", "k", str(number)))
            self.assertEqual(LOG.read_bytes(), expected)
        self.stop_server()

    def test_torn_last_record_is_cut_off(self) -> None:
        good, last = MARK + record(encode("INCR", "n") * 2), record(encode("INCR", "n"))
        for tail in last[:7], last[:16], last[:-1], last[:-3] + b"\0\0\0", bytes(100):
            LOG.write_bytes(good + tail)
            self.start_server("--log", str(LOG))
            self.assertEqual(ask(self.connect(), "INCR", "n"), 3)
            self.stop_server()
            self.assertEqual(LOG.read_bytes(), good + last)
        LOG.write_bytes(MARK[:5])
        self.start_server("--log", str(LOG))
        self.stop_server()
        self.assertEqual(LOG.read_bytes(), MARK)

    def test_second_server_is_refused_and_leaves_the_log_as_it_is(self) -> None:
        self.start_server("--log", str(LOG))
        client = self.connect()
        self.assertEqual(ask(client, "INCR", "n"), 1)
        with LOG.open("ab") as log:  # as in the middle of a write, which a second would cut off
            log.write(record(encode("INCR", "n"))[:7])
        before = LOG.read_bytes()
        self.assert_refusal(1, "is the log of another berth-kv", "--log", str(LOG))
        self.assertEqual(LOG.read_bytes(), before)
        self.assertEqual(ask(client, "INCR", "n"), 2)
        self.stop_server()
        self.start_server("--log", str(LOG))
        self.assertEqual(ask(self.connect(), "INCR", "n"), 3)
        self.stop_server()

    def test_other_file_or_damaged_log_is_refused_and_left_as_it_is(self) -> None:
        good = record(encode("INCR", "n"))
        for content, message in [
            (b"notes\n", "is not a berth-kv log of version 1"),
            (b"berth-kv log 2\n" + good, "is not a berth-kv log of version 1"),
            (MARK + good[:-1] + b"x" + good, "has a damaged record at byte 15"),
            (MARK + b"\xff" + good[1:] + good, "has a damaged record at byte 15"),
            (MARK + record(b"*1\r\n"), "has a damaged record at byte 15"),
        ]:
            LOG.write_bytes(content)
            self.assert_refusal(1, message, "--log", str(LOG))
            self.assertEqual(LOG.read_bytes(), content)


if __name__ == "__main__":
    harness.main()
