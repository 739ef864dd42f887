"""berth-httpd as a real process, serving a folder that each test makes."""

import contextlib
import os
import random
import re
import select
import subprocess
import time
import unittest
from pathlib import Path

import harness
from harness import PATIENCE, UNDER_WINE, Client

ROOT = Path("my sïte")
BIG = 64 << 20  # more than the sockets' buffers hold
A_DAY_MS = "86400000"


def request(method: str, path: str, *fields: str) -> bytes:
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *fields, "", ""]).encode()


def outline(responses: bytes) -> list[str]:
    """The status codes, and the lines of the bodies."""
    text = re.sub(r"(?m)^HTTP/1\.1 (\d+) .*\r$", r"\1", responses.decode())
    return [line for line in text.removesuffix("\n").split("\n") if not line.endswith("\r")]


def without_date(response: bytes) -> bytes:
    return re.sub(rb"(?m)^Date: .*\n", b"", response)


def skip_head(client: Client) -> None:
    while client.read_line() != b"\r\n":
        pass


def random_file(name: str, size: int) -> bytes:
    content = random.Random(name).randbytes(size)
    (ROOT / name).write_bytes(content)
    return content


def sparse_file(name: str, size: int) -> None:
    with (ROOT / name).open("wb") as file:
        file.truncate(size)


class HttpdTest(harness.ExampleTest):
    def serve(self, *arguments: str) -> None:
        (ROOT / "sub").mkdir(parents=True)
        (ROOT / "index.html").write_text("home\n")
        (ROOT / "a.txt").write_text("first\n")
        (ROOT / "sub/b.txt").write_text("second\n")
        self.start_server("--root", str(ROOT), *arguments)

    def url(self, path: str) -> str:
        return f"http://{self.host}:{self.port}{path}"

    def fetch(self, path: str, *options: str) -> bytes:
        """With curl, so that a real client judges the response."""
        curl = ["curl", "--silent", "--show-error", "--noproxy", "*", "--globoff", "--path-as-is"]
        return subprocess.check_output([*curl, f"-m{PATIENCE}", *options, self.url(path)])

    def fact_of(self, path: str, variable: str) -> str:
        return self.fetch(path, "--output", "body", "--write-out", f"%{{{variable}}}").decode()

    def status_of(self, path: str) -> int:
        return int(self.fact_of(path, "http_code"))

    def holds_file(self, name: str) -> bool:
        for descriptor in Path(f"/proc/{self.server.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if descriptor.readlink().name == name:
                    return True
        return False

    def begin_download(self) -> Client:
        """Reads no more than the head of a response too big to be sent at once."""
        sparse_file("big", BIG)
        client = self.connect()
        client.send(request("GET", "/big"))
        self.assertEqual(client.read_line(), b"HTTP/1.1 200 OK\r\n")
        skip_head(client)
        return client


class CommandLine(HttpdTest):
    def test_help_shows_the_options(self) -> None:
        self.assert_help(
            "[--host ADDR] [--port N] [--threads N] [--idle-ms N] [--header-ms N] [--grace-ms N]"
            " [--cert FILE] [--key FILE] --root DIR"
        )

    def test_a_bad_root_gets_one_line(self) -> None:
        Path("file").touch()
        self.assert_refusal(2, "missing --root DIR")
        self.assert_refusal(1, "cannot open the folder nowhere: no such file", "--root", "nowhere")
        self.assert_refusal(1, "cannot open the folder file: ", "--root", "file")

    def test_refuses_a_busy_port(self) -> None:
        self.start_server("--root", ".")
        message = f"cannot listen on 127.0.0.1, port {self.port}: address already in use"
        self.assert_refusal(1, message, "--root", ".", "--port", str(self.port))
        self.stop_server()


class Files(HttpdTest):
    def test_files_of_every_size_arrive_whole(self) -> None:
        self.serve()
        for size in 0, 1, 1024, 65537, 1048576, 1048577, 5000001:
            content = random_file(str(size), size)
            self.assertEqual(self.fetch(f"/{size}"), content, size)
        self.stop_server()

    def test_head_has_the_fields_of_get_and_no_body(self) -> None:
        self.serve()
        for path in "/a.txt", "/missing", "/sub":
            fields, _ = without_date(self.talk(request("GET", path))).split(b"\r\n\r\n", 1)
            self.assertEqual(without_date(self.talk(request("HEAD", path))), fields + b"\r\n\r\n")
        sparse_file("huge", 5 << 30)
        self.assertIn(b"\nContent-Length: 5368709120\r", self.talk(request("HEAD", "/huge")))
        self.stop_server()

    def test_the_extension_gives_the_content_type(self) -> None:
        self.serve()
        self.assertEqual(self.fact_of("/", "content_type"), "text/html; charset=utf-8")
        for name, content_type in {
            "a.css": "text/css; charset=utf-8",
            "B.PNG": "image/png",
            "c.tar.gz": "application/gzip",
            "html": "application/octet-stream",
            "d.unknown": "application/octet-stream",
        }.items():
            (ROOT / name).touch()
            self.assertEqual(self.fact_of(f"/{name}", "content_type"), content_type, name)
        self.stop_server()

    def test_a_folder_gives_its_index_and_is_never_listed(self) -> None:
        self.serve()
        self.assertEqual(self.fetch("/"), b"home\n")
        self.assertEqual(self.status_of("/sub/"), 404)
        self.assertEqual(self.status_of("/a.txt/"), 404)
        (ROOT / "sub/index.html").write_text("inner\n")
        self.assertEqual(self.status_of("/sub?x=1"), 301)
        self.assertEqual(self.fact_of("/sub?x=1", "redirect_url"), self.url("/sub/?x=1"))
        self.assertIn(b"\nLocation: ./sub/\r", self.talk(request("GET", "//sub")))
        self.assertEqual(self.fetch("/sub", "--location"), b"inner\n")
        self.stop_server()

    def test_paths_are_percent_encoded_utf8(self) -> None:
        self.serve()
        (ROOT / "größe 船 100%.txt").write_text("found\n")
        self.assertEqual(
            self.fetch("/gr%C3%B6%c3%9fe%20%E8%88%B9%20100%25.txt?ignored"), b"found\n"
        )
        self.assertEqual(self.status_of("/gr%F6%DFe"), 400)
        self.assertEqual(self.status_of("/100%"), 400)
        self.assertEqual(self.status_of("/" + "0" * 300), 404)
        self.stop_server()

    def test_a_changed_file_is_served_at_once(self) -> None:
        self.serve()
        self.assertEqual(self.fetch("/a.txt"), b"first\n")
        (ROOT / "a.txt").write_text("changed\n")
        self.assertEqual(self.fetch("/a.txt"), b"changed\n")
        (ROOT / "a.txt").unlink()
        self.assertEqual(self.status_of("/a.txt"), 404)
        self.stop_server()

    def test_no_path_leads_outside_the_root(self) -> None:
        self.serve()
        Path(f"{ROOT}-sibling").mkdir()
        for secret in "secret", f"{ROOT}-sibling/secret":
            Path(secret).write_text("secret\n")
        outside = str(Path("secret").absolute()).replace(" ", "%20")
        for path in [
            "/../secret",
            "/sub/../../secret",
            "/%2e%2e/secret",
            "/.%2E%2fsecret",
            "/..\\secret",
            "/..%5csecret",
            "/%252e%252e/secret",
            "/%c0%ae%c0%ae/secret",
            "/%ef%bc%8e%ef%bc%8e/secret",
            "/..%20/secret",
            "/.../secret",
            "/..%00/secret",
            "/../my%20s%C3%AFte-sibling/secret",
            f"/{outside}",
            f"/%2f{outside}",
            f"/Z:{outside}",
            "/Z:secret",
            f"//%3f/Z:{outside}",
            f"/%3f%3f/Z:{outside}",
            "/NUL",
            "/sub/CON",
        ]:
            self.assertIn(self.status_of(path), (400, 403, 404), path)
        self.stop_server()

    def test_no_link_leads_outside_the_root(self) -> None:
        if lack := harness.lack_of("HOST_LINKS_SHOWN"):
            self.skipTest(lack)
        self.serve()
        Path("secret").write_text("secret\n")
        (ROOT / "relative").symlink_to("../secret")
        (ROOT / "absolute").symlink_to(Path("secret").absolute())
        (ROOT / "sub/up").symlink_to("../..")
        (ROOT / "sub/index.html").symlink_to("../../secret")
        for path in "/relative", "/absolute", "/sub/up/secret", "/sub/":
            self.assertEqual(self.status_of(path), 403, path)
        self.stop_server()

    @unittest.skipIf(UNDER_WINE, "Windows has no FIFO among its files")
    def test_a_fifo_is_refused_without_waiting(self) -> None:
        self.serve()
        os.mkfifo(ROOT / "fifo")
        self.assertEqual(self.status_of("/fifo"), 403)
        self.stop_server()


class Connections(HttpdTest):
    def test_a_connection_is_kept_alive_unless_the_client_says_otherwise(self) -> None:
        self.serve()
        self.assertEqual(
            self.fetch("/{a.txt,missing,sub/b.txt}", "--no-globoff", "-w", "%{num_connects}\n"),
            b"first\n1\n404 Not Found\n0\nsecond\n0\n",
        )
        client = self.connect()
        client.send(b"GET /a.txt HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n")
        self.assertEqual(
            re.findall(rb"(?m)^Connection.*\r", client.read_until_closed()),
            [b"Connection: keep-alive\r", b"Connection: close\r"],
        )
        client = self.connect()
        client.send(request("GET", "/a.txt", "Connection: close") + request("GET", "/"))
        self.assertEqual(outline(client.read_until_closed()), ["200", "first"])
        self.stop_server()

    def test_pipelined_requests_are_answered_in_order(self) -> None:
        self.serve("--threads", "4")
        requests = request("GET", "/a.txt") + request("HEAD", "/")
        requests += request("GET", "/none") + request("GET", "/sub/b.txt")
        answers = ["200", "first", "200", "404", "404 Not Found", "200", "second"]
        self.assertEqual(outline(self.talk(requests * 200)), answers * 200)
        self.stop_server()

    def test_many_clients_get_their_own_files(self) -> None:
        self.serve("--threads", "4")
        contents = {i: random_file(f"f{i}", i * 30011) for i in range(1, 41)}
        self.fetch("/f[1-40]", "--no-globoff", "--parallel", "--parallel-immediate", "-o", "got#1")
        for i, content in contents.items():
            self.assertEqual(Path(f"got{i}").read_bytes(), content, i)
        self.stop_server()

    def test_a_refusal_arrives_and_ends_the_connection(self) -> None:
        """Much follows that the server never parses, which must not cost the client its answer."""
        self.serve()
        following = request("GET", "/a.txt") * 2000
        long = "0" * 9000
        for status, refused in {
            "400 Bad Request": b"nonsense\n",
            "405 Method Not Allowed": request("POST", "/"),
            "413 Content Too Large": request("GET", "/", "Content-Length: 9"),
            "414 URI Too Long": request("GET", f"/{long}"),
            "431 Request Header Fields Too Large": request("GET", "/", f"A: {long}"),
            "505 HTTP Version Not Supported": b"GET / HTTP/2.0\n",
        }.items():
            self.assertEqual(outline(self.talk(refused + following)), [status[:3], status])
        self.stop_server()

    def test_an_idle_connection_is_closed_without_a_word(self) -> None:
        self.serve("--idle-ms", "100", "--header-ms", A_DAY_MS)
        self.assertEqual(self.connect().read_until_closed(), b"")
        self.stop_server()

    def test_a_request_that_trickles_in_gets_408(self) -> None:
        self.serve("--header-ms", "300", "--idle-ms", A_DAY_MS)
        client = self.connect()
        client.send(b"GET / HTTP/1.1\r\nA: ")
        deadline = time.monotonic() + PATIENCE
        while not select.select([client.socket], [], [], 0.05)[0]:
            self.assertLess(time.monotonic(), deadline, "no answer came")
            client.send(b"a")
        self.assertEqual(client.read_line(), b"HTTP/1.1 408 Request Timeout\r\n")
        self.stop_server()

    def test_a_client_that_stops_reading_is_dropped(self) -> None:
        self.serve("--idle-ms", "2000")
        client = self.begin_download()
        self.eventually(lambda: not self.holds_file("big"), "the server closes the file")
        with contextlib.suppress(ConnectionResetError):
            self.assertLess(len(client.read_until_closed()), BIG)
        self.stop_server()

    def test_a_client_that_leaves_frees_its_file(self) -> None:
        self.serve("--idle-ms", A_DAY_MS)
        client = self.begin_download()
        self.assertTrue(self.holds_file("big"))
        client.close()
        self.eventually(lambda: not self.holds_file("big"), "the server closes the file")
        self.assertEqual(self.fetch("/"), b"home\n")
        self.stop_server()


class Stopping(HttpdTest):
    def test_ctrl_c_closes_idle_connections_and_lets_a_response_finish(self) -> None:
        self.serve("--grace-ms", A_DAY_MS)
        idle = self.connect()
        idle.send(request("HEAD", "/"))
        skip_head(idle)
        client = self.begin_download()
        client.send(request("GET", "/a.txt"))
        self.interrupt_server()
        self.assertEqual(idle.read_until_closed(), b"")
        self.eventually(self.refuses_connections, "the server stops listening")
        self.assertEqual(len(client.read_until_closed()), BIG)
        client.close()
        self.assertEqual(self.server_ending(), (0, ""))

    def test_ctrl_c_waits_no_longer_than_the_grace(self) -> None:
        self.serve("--grace-ms", "100", "--idle-ms", A_DAY_MS)
        self.begin_download()
        self.interrupt_server()
        code, log = self.server_ending()
        self.assertRegex(log, r"\Aberth-httpd: cutting responses short: [a-z ]*\n\Z")
        self.assertEqual(code, 0)


if __name__ == "__main__":
    harness.main()
