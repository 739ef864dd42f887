"""What the tests of berth-fetch and berth-query share."""

import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

import harness
from harness import COMMAND, PATIENCE, text_of


class ClientTest(harness.ExampleTest):
    def assertTupleEqual(self, first: object, second: object, msg: object = None) -> None:
        """For assertEqual, which would take many minutes to describe how long outputs differ."""
        if first != second:
            self.fail(f"{first!r:.2000} != {second!r:.2000}")

    def launch(
        self,
        *arguments: str,
        before: Sequence[str] = (),
        output: int | None = None,
        errors: int | None = None,
    ) -> subprocess.Popen[bytes]:
        """Into files, since the processes that Wine starts on the side would hold a pipe open."""
        with Path("output").open("wb") as output_file, Path("errors").open("wb") as errors_file:
            process = subprocess.Popen(
                [*before, *COMMAND, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output or output_file,
                stderr=errors or errors_file,
            )
        self.enterContext(process)
        self.addCleanup(process.kill)
        self.addCleanup(self.show_unless_ended, process)
        return process

    def show(self, process: subprocess.Popen[bytes]) -> None:
        output, errors = Path("output").read_bytes(), Path("errors").read_bytes()
        harness.show_run(process.args, process.poll(), output, errors)

    def show_unless_ended(self, process: subprocess.Popen[bytes]) -> None:
        if process.returncode is None:
            self.show(process)

    def ending(self, process: subprocess.Popen[bytes]) -> tuple[int, str, str]:
        process.wait(PATIENCE)
        self.show(process)
        return process.returncode, text_of("output"), text_of("errors")

    def run_program(self, *arguments: str) -> tuple[int, str, str]:
        return self.ending(self.launch(*arguments))

    def interrupt(self, process: subprocess.Popen[bytes]) -> tuple[int, str, str]:
        process.send_signal(signal.SIGINT)
        return self.ending(process)

    def silent_listener(self) -> socket.socket:
        """The system completes each connection, and nothing answers it."""
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(PATIENCE)
        return listener

    def silent_port(self) -> int:
        return int(self.silent_listener().getsockname()[1])

    def refusing_port(self) -> int:
        return int(self.enterContext(reserve_port()).getsockname()[1])


def reserve_port() -> socket.socket:
    """Refuses connections, and keeps the port for a server that also sets SO_REUSEADDR."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


def main() -> None:
    # The libraries' own variables could lead them to other hosts.
    for name in list(os.environ):
        if name.startswith("PG") or name.lower().endswith("_proxy"):
            del os.environ[name]
    if harness.UNDER_WINE:
        dlls = Path(os.environ.get("CLIENT_DLLS", "")).resolve()
        os.environ["WINEPATH"] = f"{os.environ.get('WINEPATH', '')};Z:{dlls}".lstrip(";")
    harness.main()
