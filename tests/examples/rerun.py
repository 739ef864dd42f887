"""berth-rerun, with berth-puppet or a shell script as its command."""

import os
import signal
import subprocess
import unittest
from pathlib import Path

import harness
from harness import COMMAND, PATIENCE, UNDER_WINE, text_of

PUPPET = str(Path(os.environ["PUPPET"]).resolve())

needs_shell = unittest.skipIf(UNDER_WINE, "the command is a shell script")


def is_running(pid: str) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Rerun(harness.ExampleTest):
    server_output = "output"

    def start(self, *command: str, options: tuple[str, ...] = ()) -> None:
        Path("trée").mkdir()
        with Path("output").open("wb") as output, Path("log").open("wb") as log:
            self.server = subprocess.Popen(
                [*COMMAND, *options, "trée", "--", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )
        self.addCleanup(self.end_server)

    def await_lines(self, count: int) -> list[str]:
        self.eventually(lambda: text_of("output").count("\n") >= count, f"{count} lines of output")
        return text_of("output").splitlines()

    def assert_gone(self, pids: list[str]) -> None:
        self.eventually(lambda: not any(map(is_running, pids)), f"{pids} have ended")

    def test_command_line(self) -> None:
        self.assert_help("[--quiet-ms N] [--grace-ms N] DIR -- COMMAND [ARG...]")
        self.assert_refusal(2, "missing DIR")
        self.assert_refusal(2, "missing -- COMMAND", ".", "--")

    def test_missing_directory_or_command_is_a_failure(self) -> None:
        self.assert_refusal(1, "cannot watch 'nowhere': no such", "nowhere", "--", PUPPET)
        self.assert_refusal(1, "cannot run 'no-such-thing': no such", ".", "--", "no-such-thing")

    def test_arguments_arrive_as_given_at_each_run(self) -> None:
        self.start(PUPPET, "arguments", "", "--help", "--", 'a "ü"\\', "\n")
        self.await_lines(1)
        Path("trée/file").touch()
        self.await_lines(2)
        self.stop_server()
        self.assertTrue(text_of("output").startswith('[][--help][--][a "ü"\\][\n]' * 2))

    def test_output_comes_while_the_command_runs_and_a_new_folder_is_watched(self) -> None:
        self.start(PUPPET, "parent")
        self.await_lines(2)
        Path("trée/new").mkdir()
        self.await_lines(4)
        Path("trée/new/file").touch()
        self.await_lines(6)
        self.stop_server()

    def test_failing_command_is_reported_and_the_watch_goes_on(self) -> None:
        self.start(PUPPET, "exit", "3")
        message = "berth-rerun: the command exited with 3\n"
        self.eventually(lambda: text_of("log") == message, "one report")
        Path("trée/file").touch()
        self.eventually(lambda: text_of("log").startswith(message * 2), "two reports")
        self.interrupt_server()
        self.assertEqual(self.server_ending()[0], 0)

    @needs_shell
    def test_burst_of_changes_gives_one_run_after_the_last(self) -> None:
        self.start("sh", "-c", "ls trée | wc -l", options=("--quiet-ms", "1000"))
        self.await_lines(1)
        for number in range(200):
            Path(f"trée/{number}").touch()
        self.await_lines(2)
        self.stop_server()
        self.assertEqual(text_of("output"), "0\n200\n")

    @needs_shell
    def test_descendants_that_will_not_stop_are_killed_before_the_next_run(self) -> None:
        script = "trap '' TERM; sleep 120 & echo $$ $!; wait"
        self.start("sh", "-c", script, options=("--grace-ms", "50"))
        first = self.await_lines(1)[0].split()
        self.assertTrue(all(map(is_running, first)))
        Path("trée/file").touch()
        second = self.await_lines(2)[1].split()
        self.assert_gone(first)
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual(self.server_ending(), (0, ""))
        self.assert_gone(second)

    @needs_shell
    def test_last_words_are_passed_on(self) -> None:
        script = "trap 'echo bye >&2; exit' TERM; sh -c 'echo $$; exec sleep 120' & wait"
        self.start("sh", "-c", script, options=("--grace-ms", "60000"))
        pids = self.await_lines(1)
        self.server.send_signal(signal.SIGHUP)
        self.assertEqual(self.server_ending(), (0, "bye\n"))
        self.assert_gone(pids)

    @needs_shell
    def test_reader_that_stalls_or_leaves_does_not_keep_it_alive(self) -> None:
        for leaves in (False, True):
            command = [*COMMAND, "--grace-ms", "0", ".", "--", "yes"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as it:
                self.addCleanup(it.kill)
                assert it.stdout
                self.assertEqual(it.stdout.read(2), b"y\n")
                if leaves:
                    it.stdout.close()
                else:
                    it.terminate()
                self.assertEqual(it.wait(PATIENCE), int(leaves))


if __name__ == "__main__":
    harness.main()
