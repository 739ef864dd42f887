"""berth-query against PostgreSQL on loopback."""

import contextlib
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import client
import postgres
from postgres import Postgres

from harness import PATIENCE

PORT = "select current_setting('port')"
SLEEP = "select pg_sleep(600)"


class QueryTest(client.ClientTest):
    def setUp(self) -> None:
        super().setUp()
        self.db = postgres.shared()

    def hosts(self, *ports: int, more: str = "", key: str = "host") -> str:
        addresses = ",".join("127.0.0.1" for _ in ports)
        return f"{key}={addresses} port={','.join(map(str, ports))} {postgres.login()} {more}"

    def assert_rows(self, sql: str, rows: str) -> None:
        self.assertEqual(self.run_program(self.db.conninfo, sql), (0, rows, ""))

    def assert_failure(self, ending: tuple[int, str, str], why: str, rows: str = "") -> None:
        self.assertRegex(ending[2], rf"(?s)berth-query: .*{why}.*\n\Z")
        self.assertEqual(ending[:2], (1, rows))

    def start_sleeping(self, db: Postgres, sql: str = SLEEP) -> tuple[subprocess.Popen[bytes], int]:
        """Gives the program, and the id of the server's process that runs its query."""
        process = self.launch(db.conninfo, sql)
        self.eventually(db.sleeper, "the query runs")
        return process, int(db.sleeper())

    def relay(self, near: socket.socket, until: bytes | None = None) -> None:
        """To the server and back, until either side ends or these bytes have passed."""
        far = self.enterContext(socket.create_connection(("127.0.0.1", self.db.port)))
        while ready := select.select([near, far], [], [], PATIENCE)[0]:
            data = ready[0].recv(65536)
            (far if ready[0] is near else near).sendall(data)
            if not data or (until and until in data):
                break


class Quick(QueryTest):
    def test_explains_its_command_line(self) -> None:
        self.assert_help("CONNINFO SQL")
        self.assert_refusal(2, "missing SQL", self.db.conninfo)
        self.assert_refusal(1, "invalid connection option", "colour=red", PORT)
        self.assert_refusal(1, "connect_timeout", f"{self.db.conninfo} connect_timeout=x", PORT)

    def test_prints_the_rows_of_each_statement(self) -> None:
        self.assert_rows(
            "values (1, 'é'), (2, ''); select 3 where false; select 4", "1\té\n2\t\n4\n"
        )
        self.assert_rows(r"select null, '\N', E'a\tb\nc'", "\\N\t\\\\N\ta\\tb\\nc\n")
        self.assert_rows("", "")

    def test_sends_a_statement_that_overfills_the_socket(self) -> None:
        """Through a relay whose small segments and window keep the sender's buffer small."""
        listener = self.silent_listener()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        sql = f"select length('{'x' * 130_000}')"
        process = self.launch(self.hosts(listener.getsockname()[1]), sql)
        self.relay(self.enterContext(listener.accept()[0]))
        self.assertEqual(self.ending(process), (0, "130000\n", ""))

    def test_prints_a_long_result(self) -> None:
        rows = "".join(f"{n}\n" for n in range(1, 200_001))
        self.assert_rows("select generate_series(1, 200000)", rows)

    def test_reports_an_sql_error_after_the_rows_before_it(self) -> None:
        ending = self.run_program(self.db.conninfo, "select 1; select 1 / 0; select 2")
        self.assertEqual(ending, (1, "1\n", "berth-query: ERROR:  division by zero\n"))

    def test_refuses_copy_to_and_from_the_client(self) -> None:
        for sql in ("copy (select 1) to stdout", "create temp table t (a int); copy t from stdin"):
            self.assert_refusal(1, "not supported", self.db.conninfo, sql)

    def test_says_why_it_cannot_connect(self) -> None:
        ports = self.refusing_port(), self.refusing_port()
        why = f"{ports[0]} failed: Connection refused.*{ports[1]} failed: Connection refused"
        self.assert_failure(self.run_program(self.hosts(*ports), PORT), why)
        ending = self.run_program(f"{self.db.conninfo} password=wrong", PORT)
        self.assert_failure(ending, "password authentication failed")

    def test_fails_over_from_a_host_that_refuses(self) -> None:
        ending = self.run_program(self.hosts(self.refusing_port(), self.db.port), PORT)
        self.assertEqual(ending, (0, f"{self.db.port}\n", ""))

    def test_fails_over_from_a_silent_host(self) -> None:
        silent = self.silent_port()
        conninfo = self.hosts(silent, self.db.port, more="connect_timeout=2")
        warning = f"berth-query: no answer from 127.0.0.1, port {silent}: timed out\n"
        self.assertEqual(self.run_program(conninfo, PORT), (0, f"{self.db.port}\n", warning))

    def test_reports_a_server_that_dies_during_the_query(self) -> None:
        db = Postgres()
        process, _ = self.start_sleeping(db)
        db.stop()
        self.assert_failure(self.ending(process), "server closed the connection unexpectedly")

    def test_ctrl_c_stops_the_query_on_the_server(self) -> None:
        process, _ = self.start_sleeping(self.db)
        self.assert_failure(self.interrupt(process), "due to user request.*cancelled")
        self.assertEqual(self.db.sleeper(), "")

    def test_ctrl_c_asks_again_if_the_query_goes_on(self) -> None:
        """It survives two, since one request can signal the server's process twice."""
        survive = "begin perform pg_sleep(600); exception when query_canceled then end;"
        sql = f"do $$ begin {survive} {survive} perform pg_sleep(600); end $$"
        process, _ = self.start_sleeping(self.db, sql)
        self.assert_failure(self.interrupt(process), "due to user request.*cancelled")
        self.assertEqual(self.db.sleeper(), "")

    def test_cancel_asks_for_tls_as_the_connection_does(self) -> None:
        if int(os.environ["CLIENT_VERSION"].split(".")[0]) < 17:
            self.skipTest("libpq encrypts a cancel from version 17 on")
        listener = self.silent_listener()
        process = self.launch(
            self.hosts(listener.getsockname()[1], more="gssencmode=disable"), SLEEP
        )
        near = self.enterContext(listener.accept()[0])
        request_for_tls = near.recv(8, socket.MSG_PEEK | socket.MSG_WAITALL)
        self.relay(near, until=SLEEP.encode())
        self.eventually(self.db.sleeper, "the query runs")
        self.addCleanup(self.db.ask, f"select pg_terminate_backend({self.db.sleeper()}, 60000)")
        process.send_signal(signal.SIGINT)
        cancel = self.enterContext(listener.accept()[0])
        self.assertEqual(cancel.recv(8, socket.MSG_WAITALL), request_for_tls)

    def test_ctrl_c_stops_connecting(self) -> None:
        listener = self.silent_listener()
        conninfo = self.hosts(listener.getsockname()[1], self.db.port, more="connect_timeout=0")
        process = self.launch(conninfo, PORT)
        self.enterContext(listener.accept()[0])
        self.assertEqual(
            self.interrupt(process), (1, "", "berth-query: cannot connect: cancelled\n")
        )

    def test_libpq_blocks_only_on_a_work_thread(self) -> None:
        """Pipes stand in for slow files: one that the start reads, and one that a poll reads."""
        os.mkfifo("slow")
        for before, more in (
            (["env", "PGSERVICEFILE=slow"], "service=s"),
            ([], "sslmode=verify-ca sslrootcert=slow"),
        ):
            listener = self.silent_listener()
            process = self.launch(
                self.hosts(listener.getsockname()[1], more=more), PORT, before=before
            )
            if not before:
                connection = self.enterContext(listener.accept()[0])
                connection.recv(8)
                connection.sendall(b"S")  # agrees to TLS
            self.eventually(lambda p=process: threads_opening_a_pipe(p.pid), "libpq blocks")
            self.assertEqual(threads_opening_a_pipe(process.pid), ["berth-work"])
            process.kill()


def threads_opening_a_pipe(pid: int) -> list[str]:
    names = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if (thread / "wchan").read_text() in ("wait_for_partner", "fifo_open"):
                names.append((thread / "comm").read_text().strip())
    return names


class Slow(QueryTest):
    def test_fail_over_keeps_the_other_options(self) -> None:
        reader = Postgres("default_transaction_read_only=on")
        ports = reader.port, self.silent_port(), self.refusing_port(), self.db.port
        more = "connect_timeout=2 target_session_attrs=read-write"
        for key in ("host", "hostaddr"):
            code, rows, errors = self.run_program(self.hosts(*ports, more=more, key=key), PORT)
            self.assertEqual((code, rows, errors.count("no answer")), (0, f"{self.db.port}\n", 1))

    def test_gives_up_when_every_host_is_silent(self) -> None:
        ports = self.silent_port(), self.silent_port()
        ending = self.run_program(self.hosts(*ports, more="connect_timeout=1"), PORT)
        self.assert_failure(ending, f"{ports[0]}.*{ports[1]}.*cannot connect: timed out")

    def test_fails_over_from_a_silent_host_by_default(self) -> None:
        ending = self.run_program(self.hosts(self.silent_port(), self.db.port), PORT)
        self.assertEqual(ending[:2], (0, f"{self.db.port}\n"))

    def test_reports_a_server_process_that_is_killed(self) -> None:
        process, pid = self.start_sleeping(Postgres())
        os.kill(pid, signal.SIGKILL)
        self.assert_failure(self.ending(process), "server closed the connection unexpectedly")

    def test_ctrl_c_ends_the_program_even_if_the_server_is_frozen(self) -> None:
        db = Postgres()
        process, _ = self.start_sleeping(db)
        db.process.send_signal(signal.SIGSTOP)
        self.addCleanup(db.process.send_signal, signal.SIGCONT)
        self.assert_failure(self.interrupt(process), "the query may still be running")


if __name__ == "__main__":
    client.main()
