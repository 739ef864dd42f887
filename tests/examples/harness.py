"""An example as a real process, for tests in Python. Each test runs in an empty folder.

A script's arguments are PROGRAM PEER [TEST...]. To run some of its tests:

    meson test -C build httpd-epoll --verbose --test-args pipelined
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable
from pathlib import Path

import tap_runner

PATIENCE = 60  # seconds, after which something that has not happened is a failure

PROGRAM, PEER = (Path(path).resolve() for path in sys.argv[1:3])
NAME = PROGRAM.name.removesuffix(".exe")
# For what Windows lacks, and what a script cannot do to a Windows program. What only some Wine
# lacks goes by lack_of.
UNDER_WINE = PROGRAM.suffix == ".exe"

# The program would otherwise ignore Ctrl-C if the tests run in the background.
COMMAND = ["env", "--default-signal=INT", *(["wine"] if UNDER_WINE else []), str(PROGRAM)]


def programs_own(text: str) -> str:
    """Wine adds this line when a process exits while one of its threads is starting."""
    return re.sub(r"wine client error:.*sendmsg: .*\n", "", text)


def text_of(file: str) -> str:
    """With its line ends as they are, which read_text would change."""
    return programs_own(Path(file).read_bytes().decode(errors="replace"))


def run_to_files(command: list[str]) -> tuple[int, bytes, bytes]:
    """Not to pipes, which the processes that Wine starts on the side would hold open."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        code = subprocess.call(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, timeout=PATIENCE
        )
        output.seek(0)
        errors.seek(0)
        outcome = code, output.read(), errors.read()
    show_run(command, *outcome)
    return outcome


def lack_of(behaviour: str) -> str | None:
    """A reason to skip, if this Wine lacks one of the behaviours in tests/support/probes.h."""
    if not UNDER_WINE:
        return None
    answer = run_to_files(["wine", str(PEER.with_name("probe.exe")), behaviour])[1].decode()
    assert answer == "present" or answer.startswith("this Wine"), answer
    return None if answer == "present" else answer


def show_run(command: object, code: int | None, output: bytes, errors: bytes) -> None:
    """The runner passes this on only if the test fails."""
    print(f"{command!r:.300}: exit code {code}")
    print(f"  output: {output[-2000:]!r}\n  errors: {errors[-2000:]!r}")


class Client:
    """A connection to the server. No call waits for longer than PATIENCE."""

    def __init__(self, host: str, port: int) -> None:
        self.socket = socket.create_connection((host, port), PATIENCE)
        self.reader = self.socket.makefile("rb")

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read_line(self) -> bytes:
        line = self.reader.readline()
        if not line.endswith(b"\n"):
            raise AssertionError(f"no line came, only {line!r}")
        return line

    def read_until_closed(self) -> bytes:
        return self.reader.read()

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


class ExampleTest(unittest.TestCase):
    server: subprocess.Popen[bytes]
    server_output = "banner"  # the file of its standard output
    host: str
    port: int

    def setUp(self) -> None:
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def eventually(self, condition: Callable[[], object], what: str) -> None:
        """For conditions that have no event to wait on."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, f"never true: {what}")
            time.sleep(0.02)

    def run_program(self, *arguments: str) -> tuple[int, str, str]:
        """Gives the exit code, the standard output and the standard error."""
        code, output, errors = run_to_files([*COMMAND, *arguments])
        return code, output.decode(), programs_own(errors.decode())

    def assert_help(self, usage: str) -> None:
        code, output, errors = self.run_program("--help")
        self.assertEqual((code, output.split("\n")[0], errors), (0, f"usage: {NAME} {usage}", ""))

    def assert_refusal(self, code: int, message: str, *arguments: str) -> None:
        """The program says one line on the standard error, and nothing else."""
        exit_code, output, errors = self.run_program(*arguments)
        self.assertRegex(errors, rf"\A{NAME}: .*{re.escape(message)}.*\n\Z")
        self.assertEqual((exit_code, output), (code, ""))

    def start_server(self, *arguments: str) -> None:
        with Path("banner").open("wb") as output, Path("log").open("wb") as log:
            self.server = subprocess.Popen(
                [*COMMAND, *arguments], stdin=subprocess.DEVNULL, stdout=output, stderr=log
            )
        self.addCleanup(self.end_server)
        self.eventually(
            lambda: text_of("banner").count("\n") >= 2 or self.server.poll() is not None,
            "the server prints two lines",
        )
        backend = os.environ.get("BERTH_BACKEND", "")
        pattern = rf"listening on \[?([^]\n]*)\]?:([1-9][0-9]*)\nbackend: {backend}"
        found = re.match(pattern, text_of("banner"))
        if not found:
            self.fail(f"the banner is {text_of('banner')!r}")
        self.host, self.port = found[1], int(found[2])

    def end_server(self) -> None:
        code = self.server.poll()
        self.server.kill()
        self.server.wait()
        output, errors = Path(self.server_output).read_bytes(), Path("log").read_bytes()
        show_run(self.server.args, code, output, errors)

    def interrupt_server(self) -> None:
        self.server.send_signal(signal.SIGINT)

    def server_ending(self) -> tuple[int, str]:
        """Waits for the exit code, and gives it with the standard error."""
        return self.server.wait(PATIENCE), text_of("log")

    def stop_server(self) -> None:
        """Wine may hide a crash in the exit code, but not on the standard error."""
        self.interrupt_server()
        self.assertEqual(self.server_ending(), (0, ""))

    def connect(self) -> Client:
        client = Client(self.host, self.port)
        self.addCleanup(client.close)
        return client

    def refuses_connections(self) -> bool:
        try:
            Client(self.host, self.port).close()
        except ConnectionError:
            return True
        return False

    def talk(self, data: bytes) -> bytes:
        """Sends `data` and a half-close, and returns all that the server sends."""
        command = [str(PEER), "talk", self.host, str(self.port)]
        return subprocess.check_output(command, input=data, timeout=PATIENCE)


def main() -> None:
    os.environ["LC_ALL"] = "C.UTF-8"
    os.environ.setdefault("WINEDEBUG", "-all")
    if os.environ.get("BERTH_BACKEND") == "io_uring" and subprocess.call([PEER, "has-io-uring"]):
        print("1..0 # SKIP this machine forbids io_uring")
    else:
        tap_runner.main(sys.argv[3:])
