"""Runs each whole program in the manual. The tests of tutorial-2 are named test_tutorial_2_*.

PROGRAM is any one of them; the others are beside it.
"""

import os
import random
import re
import select
import shlex
import socket
import ssl
import subprocess
import time
from pathlib import Path

from programs import ROOT, find_programs

import harness
from harness import PATIENCE, PROGRAM, Client, text_of


def path_of(name: str) -> str:
    return str(PROGRAM.with_stem(name))


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n") if harness.UNDER_WINE else text


class Manual(harness.ExampleTest):
    def command(self, *arguments: str, program: str = "") -> list[str]:
        """By default, for the program that this test is named after."""
        name = "-".join(self._testMethodName.split("_")[1:3])
        if name in os.environ["LEFT_OUT"].split():
            self.skipTest("this build lacks OpenSSL 3, or a compiler with C++20 coroutines")
        return [*harness.COMMAND[:-1], path_of(program or name), *arguments]

    def outcome(self, *arguments: str, **variables: str) -> tuple[int, str, str]:
        """Gives the exit code, the standard output and the standard error."""
        done = subprocess.run(
            self.command(*arguments),
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
        )
        harness.show_run(done.args, done.returncode, done.stdout, done.stderr)
        output, errors = (with_plain_line_ends(t.decode()) for t in (done.stdout, done.stderr))
        return done.returncode, output, harness.programs_own(errors)

    def start_server(self, *arguments: str, program: str = "") -> None:
        with Path("banner").open("wb") as output, Path("log").open("wb") as log:
            command = self.command(*arguments, program=program)
            self.server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=log
            )
        self.addCleanup(self.end_server)
        self.eventually(
            lambda: "\n" in text_of("banner") or self.server.poll() is not None, "it listens"
        )
        asked, _, port = text_of("banner").partition(" is at ")
        self.assertEqual(asked, "127.0.0.1:7000")
        self.host, self.port = "127.0.0.1", int(port)

    def check_echo_server(self) -> None:
        self.start_server()
        clients = [self.connect() for _ in range(8)]
        for number, client in enumerate(clients):
            client.send(b"client %d\n" % number)
        for number, client in enumerate(clients):
            self.assertEqual(client.read_line(), b"client %d\n" % number)
        data = random.Random(1).randbytes(300_000)
        self.assertEqual(self.talk(data), data)
        self.stop_server()
        for client in clients:
            self.assertEqual(client.read_until_closed(), b"")

    def check_busy_port(self, prefix: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as holder:
            outcome = self.outcome(TEST_PORT=str(holder.getsockname()[1]))
        self.assertEqual(outcome, (1, "", f"{prefix}: address already in use\n"))

    def make_certificate(self) -> None:
        """With the tutorial's own command."""
        page = (ROOT / "docs/tutorial.md").read_text().replace("\\\n", "")
        (command,) = re.findall(r"^openssl req .*", page, re.MULTILINE)
        subprocess.run(shlex.split(command), capture_output=True, check=True)

    def connect_securely(self) -> Client:
        """An end without close_notify is an error for this client."""
        context = ssl.create_default_context(cafile="chain.pem")
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        client = self.connect()
        client.reader.close()
        client.socket = context.wrap_socket(
            client.socket, server_hostname="localhost", suppress_ragged_eofs=False
        )
        client.reader = client.socket.makefile("rb")
        return client

    def test_every_program_has_a_test(self) -> None:
        found = (re.match(r"test_([a-z]+)_([0-9]+)_", name) for name in dir(self))
        self.assertEqual(set(find_programs()), {f"{f[1]}-{f[2]}" for f in found if f})

    def test_readme_1_echoes_and_stops(self) -> None:
        self.check_echo_server()

    def test_readme_1_reports_a_busy_port(self) -> None:
        self.check_busy_port("echo")

    def test_tutorial_1_cancels_the_slow_timer(self) -> None:
        self.assertEqual(self.outcome(), (0, "quick: success\nslow: cancelled\n", ""))

    def test_tutorial_2_echoes_and_stops(self) -> None:
        self.check_echo_server()

    def test_tutorial_3_answers_one_client_while_another_leaves(self) -> None:
        self.start_server()
        silent, leaving, staying = self.connect(), self.connect(), self.connect()
        leaving.send(b"\n")
        staying.send(b"\n")
        self.assertEqual(leaving.reader.read(1), b".")
        leaving.close()
        self.assertRegex(staying.read_until_closed(), rb"\A\.+348513 primes\n\Z")
        self.stop_server()
        self.assertEqual(silent.read_until_closed(), b"")

    def test_tutorial_4_greets_and_stops_with_close_notify(self) -> None:
        self.make_certificate()
        self.start_server()
        self.connect()  # It never begins its handshake.
        leaving, staying = self.connect_securely(), self.connect_securely()
        leaving.send(b"one\r\ntwo\nthr")
        staying.send(b"four\n")
        self.assertEqual(leaving.read_line() + leaving.read_line(), b"hello, one\nhello, two\n")
        leaving.send(b"ee\n")
        self.assertEqual(leaving.read_line(), b"hello, three\n")
        assert isinstance(leaving.socket, ssl.SSLSocket)
        leaving.socket.unwrap()
        self.assertEqual(staying.read_line(), b"hello, four\n")
        self.interrupt_server()
        self.assertEqual(staying.read_until_closed(), b"")
        code, log = self.server_ending()
        # On a machine that is slow enough, the handshake that never began has timed out.
        self.assertIn((code, with_plain_line_ends(log)), [(0, ""), (0, "greet: timed out\n")])

    def test_tutorial_4_reports_bad_clients(self) -> None:
        self.make_certificate()
        self.start_server()
        self.talk(b"this is not TLS\n")
        wordy = self.connect_securely()
        wordy.send(b"x" * 1001 + b"\n")
        self.assertEqual(wordy.read_until_closed(), b"")
        wordy.close()
        self.interrupt_server()
        code, log = self.server_ending()
        reasons = ["the message or file is too large", "the peer's bytes break the protocol"]
        self.assertEqual((code, sorted(log.splitlines())), (0, [f"greet: {r}" for r in reasons]))

    def test_tutorial_4_reports_a_missing_certificate_and_a_busy_port(self) -> None:
        code, output, errors = self.outcome()
        self.assertEqual((code, output), (1, ""))
        self.assertRegex(errors, r"\Achain\.pem: .+\n\Z")
        self.make_certificate()
        self.check_busy_port("serve")

    def test_tls_1_is_greeted_by_the_tutorials_server(self) -> None:
        self.make_certificate()
        self.start_server(program="tutorial-4")
        self.assertEqual(self.outcome(str(self.port)), (0, "hello, world\n", ""))
        self.stop_server()

    def test_tls_1_refuses_a_server_that_it_does_not_trust(self) -> None:
        self.make_certificate()
        self.start_server(program="tutorial-4")
        self.make_certificate()
        reason = "the certificate is missing, or not from a trusted issuer"
        self.assertEqual(self.outcome(str(self.port)), (1, "", f"greet: {reason}\n"))
        self.interrupt_server()
        self.assertEqual(self.server_ending()[0], 0)

    def join_chat(self) -> Client:
        """Its own line comes back once it is a member."""
        client = self.connect()
        client.send(b"joined\n")
        self.assertEqual(client.read_line(), b"joined\n")
        return client

    def test_recipes_1_gives_every_member_the_same_lines(self) -> None:
        self.start_server()
        first, second = self.join_chat(), self.join_chat()
        self.assertEqual(first.read_line(), b"joined\n")
        for number in range(100):
            first.send(b"first %d\n" % number)
            second.send(b"second %d\n" % number)
        heard = [first.read_line() for _ in range(200)]
        self.assertEqual(len(set(heard)), 200)
        self.assertEqual([second.read_line() for _ in range(200)], heard)
        second.close()
        first.send(b"alone\n")
        self.assertEqual(first.read_line(), b"alone\n")
        self.stop_server()

    def test_recipes_1_drops_only_the_member_that_does_not_read(self) -> None:
        self.start_server()
        stalled, talker = self.join_chat(), self.join_chat()
        resets = select.poll()
        resets.register(stalled.socket, select.POLLERR)
        talker.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        lines = (b"x" * 999 + b"\n") * 50
        for _ in range(2000):
            dropped = resets.poll(0)
            talker.send(lines)
            self.assertEqual(talker.reader.read(len(lines)), lines)
            if dropped:
                break
        self.assertTrue(dropped, "100 MB were kept for a member that does not read")
        self.stop_server()

    def await_state(self, player: Client, state: bytes) -> None:
        deadline = time.monotonic() + PATIENCE
        while (line := player.read_line()) != state:
            self.assertLess(time.monotonic(), deadline, f"{line!r} never became {state!r}")

    def test_recipes_2_ticks_as_players_enter_change_and_leave_rooms(self) -> None:
        self.start_server()
        staying, moving = self.connect(), self.connect()
        staying.send(b"x1\n")
        self.assertEqual(staying.read_line() + staying.read_line(), b"room 1 has 1\n" * 2)
        moving.send(b"1")
        self.await_state(staying, b"room 1 has 2\n")
        moving.send(b"0123456789" * 20 + b"7")
        self.await_state(moving, b"room 7 has 1\n")
        self.await_state(staying, b"room 1 has 1\n")
        staying.send(b"7")
        self.await_state(staying, b"room 7 has 2\n")
        moving.close()
        self.await_state(staying, b"room 7 has 1\n")
        self.stop_server()

    def test_recipes_2_reports_a_busy_port(self) -> None:
        self.check_busy_port("rooms")

    def enter_first_phase(self) -> Client:
        """Gives a client that is in the middle of a request."""
        self.start_server()
        idle, busy = self.connect(), self.connect()
        idle.send(b"one\n")
        busy.send(b"two\nthr")
        self.assertEqual(idle.read_line() + busy.read_line(), b"one\ntwo\n")
        self.interrupt_server()
        self.assertEqual(idle.read_until_closed(), b"")
        idle.close()
        self.eventually(self.refuses_connections, "the listener closes")
        return busy

    def test_recipes_3_finishes_a_request_after_one_stop(self) -> None:
        busy = self.enter_first_phase()
        busy.send(b"ee\n")
        self.assertEqual(busy.read_until_closed(), b"three\n")
        busy.close()
        self.assertEqual(self.server_ending(), (0, ""))

    def test_recipes_3_cancels_a_request_at_the_second(self) -> None:
        busy = self.enter_first_phase()
        self.stop_server()
        self.assertEqual(busy.read_until_closed(), b"")

    def test_recipes_3_reports_a_busy_port(self) -> None:
        self.check_busy_port("serve")

    def test_recipes_4_greets_on_a_console(self) -> None:
        self.start_server()
        self.assertEqual(self.connect().read_until_closed(), b"hello\n")
        self.stop_server()

    def test_recipes_4_takes_systemds_listener_and_reports_to_it(self) -> None:
        if harness.UNDER_WINE:
            self.skipTest("Windows has no systemd")
        manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind("")
        manager.settimeout(PATIENCE)
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.host, self.port = listener.getsockname()
        with Path("banner").open("wb") as output, Path("log").open("wb") as log:
            self.server = subprocess.Popen(
                ["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0', "sh", *self.command()],
                env=os.environ | {"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()},
                stdin=listener.fileno(),
                stdout=output,
                stderr=log,
            )
        self.addCleanup(self.end_server)
        self.assertIn(b"READY=1", manager.recv(100))
        self.assertEqual(self.connect().read_until_closed(), b"hello\n")
        self.server.terminate()
        self.assertIn(b"STOPPING=1", manager.recv(100))
        self.assertEqual(self.server_ending(), (0, ""))

    def test_recipes_5_replays_what_it_committed(self) -> None:
        longest = "x" * 60
        self.assertEqual(self.outcome("a", "b"), (0, "committed a\ncommitted b\n", ""))
        self.assertEqual(
            self.outcome(longest, longest + "x"),
            (
                1,
                f"replayed a\nreplayed b\ncommitted {longest}\n",
                "journal: the message or file is too large\n",
            ),
        )
        self.assertEqual(self.outcome(), (0, f"replayed a\nreplayed b\nreplayed {longest}\n", ""))

    def test_recipes_5_writes_over_a_torn_end_and_refuses_other_damage(self) -> None:
        journal = Path("journal")
        self.outcome("a", "b")
        whole = journal.read_bytes()
        for torn in (whole[:-1], whole[:64] + bytes(64)):
            journal.write_bytes(torn)
            self.assertEqual(self.outcome("b"), (0, "replayed a\ncommitted b\n", ""))
            self.assertEqual(journal.read_bytes(), whole)
        journal.write_bytes(b"z" + whole[1:])
        self.assertEqual(self.outcome("c"), (1, "", "journal: input/output error\n"))
        self.assertEqual(journal.read_bytes(), b"z" + whole[1:])

    def test_recipes_6_draws_until_it_has_counted_the_lines(self) -> None:
        Path("text").write_bytes(b"a line\n" * 30_000 + b"no end")
        code, output, errors = self.outcome("text")
        self.assertEqual((code, errors), (0, ""))
        self.assertRegex(output, r"\A([0-9]+ lines\n)*30000 lines\n\Z")
        code, _, errors = self.outcome("absent")
        self.assertEqual((code, errors), (1, "load: no such file or directory\n"))

    def test_streams_1_copies_its_input(self) -> None:
        data = random.Random(2).randbytes(200_000)
        Path("input").write_bytes(data)
        with Path("input").open("rb") as source:
            copy = subprocess.check_output(self.command(), stdin=source, timeout=PATIENCE)
        self.assertEqual(copy, data)

    def test_files_1_lists_a_directory(self) -> None:
        Path("folder").mkdir()
        for size in range(300):
            Path(f"folder/file-{size}").write_bytes(bytes(size))
        code, output, errors = self.outcome("folder")
        self.assertEqual((code, errors), (0, ""))
        self.assertCountEqual(output.splitlines(), [f"{n:12} file-{n}" for n in range(300)])
        self.assertEqual(self.outcome("absent"), (1, "", "absent: no such file or directory\n"))

    def test_processes_1_passes_on_a_childs_output_and_exit_code(self) -> None:
        Path("text").write_text("four")
        code, output, errors = self.outcome(path_of("files-1"), ".")
        self.assertEqual((code, output.split(), errors), (0, ["4", "text"], ""))
        failure = self.outcome(path_of("files-1"), "absent")
        self.assertEqual(failure, (1, "", "absent: no such file or directory\n"))
        self.assertEqual(self.outcome("./absent"), (1, "", "run: no such file or directory\n"))

    def test_layers_1_decodes_what_it_encoded(self) -> None:
        self.assertEqual(self.outcome(), (0, "aaaaaaab\n", ""))

    def test_tasks_1_counts_down(self) -> None:
        self.assertEqual(self.outcome(), (0, "3\n2\n1\nended: success\n", ""))

    def test_tasks_2_shows_the_result_of_its_job(self) -> None:
        self.assertEqual(self.outcome(), (0, "42\n", ""))

    def test_tasks_3_receives_every_number_in_order(self) -> None:
        self.assertEqual(self.outcome(), (0, "".join(f"{n}\n" for n in range(1, 101)), ""))

    def test_coroutines_1_multiplies(self) -> None:
        self.assertEqual(self.outcome(), (0, "the answer is 42\n", ""))

    def test_diagnosis_1_names_the_hog(self) -> None:
        code, output, errors = self.outcome()
        self.assertEqual((code, output), (0, ""))
        self.assertRegex(errors, r"\Ahog has been computing for [0-9]+ ms, with 1 waiting\n\Z")


if __name__ == "__main__":
    harness.main()
