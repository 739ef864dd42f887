"""berth-httpd as a service: of Wine's manager, or started by systemd-socket-activate."""

import os
import re
import shutil
import socket
import subprocess
import unittest
from pathlib import Path

import harness
from harness import PATIENCE, PROGRAM, UNDER_WINE, Client, text_of

BIG = 64 << 20  # more than the sockets' buffers hold
GRACE = ("--grace-ms", "86400000")


class ServiceTest(harness.ExampleTest):
    def setUp(self) -> None:
        super().setUp()
        Path("site").mkdir()
        with Path("site/big").open("wb") as file:
            file.truncate(BIG)

    def begin_download(self) -> Client:
        client = self.connect()
        client.send(b"GET /big HTTP/1.1\r\nHost: localhost\r\n\r\n")
        self.assertEqual(client.read_line(), b"HTTP/1.1 200 OK\r\n")
        while client.read_line() != b"\r\n":
            pass
        return client

    def finish_download(self, client: Client) -> None:
        self.assertEqual(len(client.read_until_closed()), BIG)
        client.close()


@unittest.skipIf(UNDER_WINE, "systemd is for Linux")
class Systemd(ServiceTest):
    def test_it_serves_the_passed_listener_and_reports_a_slow_stop(self) -> None:
        if not shutil.which("systemd-socket-activate"):
            self.skipTest("systemd-socket-activate is not on the path")
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind("manager")
        manager.settimeout(PATIENCE)
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.host, self.port = listener.getsockname()

        # The program takes no port 0, but passes on a listener that it is given as systemd would.
        give = 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null'
        variables = ["-E", f"NOTIFY_SOCKET={Path('manager').resolve()}", "-E", "BERTH_BACKEND"]
        command = ["systemd-socket-activate", *variables, str(PROGRAM), "--root", "site", *GRACE]
        with Path("banner").open("wb") as output, Path("log").open("wb") as log:
            self.server = subprocess.Popen(
                ["sh", "-c", give, "sh", *command], stdin=listener, stdout=output, stderr=log
            )
        self.addCleanup(self.end_server)

        client = self.begin_download()
        self.assertEqual(manager.recv(100), b"READY=1")
        self.assertIn(f"listening on 127.0.0.1:{self.port}\n", text_of("banner"))
        self.server.terminate()
        self.assertEqual(manager.recv(100), b"STOPPING=1\nEXTEND_TIMEOUT_USEC=86430000000")
        self.finish_download(client)
        self.assertEqual(self.server_ending()[0], 0)
        self.assertNotIn("berth-httpd:", text_of("log"))

        # The manager's listener outlives the service, for the next one.
        self.assertFalse(self.refuses_connections())


def windows_path(path: Path | str) -> str:
    return "Z:" + str(Path(path).resolve()).replace("/", "\\")


@unittest.skipUnless(UNDER_WINE, "this manager is Windows's")
class Windows(ServiceTest):
    name = f"berth-httpd-test-{os.getpid()}"

    def wine(self, *command: str) -> str:
        """Into a file, since the processes that Wine starts on the side would hold a pipe open."""
        with Path("said").open("wb") as said:
            subprocess.run(
                ["wine", *command],
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                timeout=PATIENCE,
            )
        return text_of("said")

    def install(self, root: str) -> None:
        """A service does not get the caller's path, so its DLLs lie beside a copy of it."""
        processes = self.wine("wmic", "process", "get", "name").replace("\0", "")
        if processes.count("services.exe") > 1:
            self.skipTest("this prefix has two service managers, as after wineboot --init")
        shutil.copy(PROGRAM, ".")
        for folder in os.environ.get("WINEPATH", "").split(";"):
            for pattern in ("libssl*.dll", "libcrypto*.dll"):
                for dll in Path(folder.removeprefix("Z:").replace("\\", "/")).glob(pattern):
                    shutil.copy(dll, ".")
        # Nobody sees a service's banner. No other test takes a port on this loopback address.
        with socket.create_server(("127.0.0.25", 0)) as probe:
            self.host, self.port = probe.getsockname()
        address = f"--host {self.host} --port {self.port}"
        arguments = f'--root "{windows_path(root)}" {address} {" ".join(GRACE)}'
        self.addCleanup(self.uninstall)
        command = f'"{windows_path(PROGRAM.name)}" {arguments}'
        self.wine("sc", "create", self.name, "binpath=", command)
        self.assertIn("STOPPED", self.query("STATE"))

    def uninstall(self) -> None:
        self.wine("sc", "stop", self.name)
        self.eventually(lambda: "PENDING" not in self.query("STATE"), "the service stops")
        self.wine("sc", "delete", self.name)
        self.eventually(lambda: not self.query("STATE"), "the service is removed")

    def query(self, field: str) -> str:
        found = re.search(rf"{field} *: *(.*\S)", self.wine("sc", "query", self.name))
        return found[1] if found else ""

    def test_net_starts_it_and_stops_it_after_a_response(self) -> None:
        self.install("site")
        self.wine("net", "start", self.name)
        self.eventually(lambda: "RUNNING" in self.query("STATE"), "the service is ready")
        client = self.begin_download()
        self.wine("net", "stop", self.name)
        self.eventually(self.refuses_connections, "the service stops listening")
        self.assertIn("STOP_PENDING", self.query("STATE"))
        self.finish_download(client)
        self.eventually(lambda: "STOPPED" in self.query("STATE"), "the service stops")
        self.assertRegex(self.query("WIN32_EXIT_CODE"), r"^0 ")

    def test_a_failure_to_start_is_reported_with_its_exit_code(self) -> None:
        self.install("missing")
        self.wine("net", "start", self.name)
        self.eventually(lambda: "STOPPED" in self.query("STATE"), "the service stops")
        self.assertRegex(self.query("WIN32_EXIT_CODE"), r"^1066 ")
        self.assertRegex(self.query("SERVICE_EXIT_CODE"), r"^1 ")


if __name__ == "__main__":
    harness.main()
