"""berth-fetch against web servers on loopback."""

import os
import pty
import re
import resource
import select
import ssl
from pathlib import Path

import client
from web import Web, make_certificates

from harness import PATIENCE, UNDER_WINE


class FetchTest(client.ClientTest):
    def setUp(self) -> None:
        super().setUp()
        self.web = self.serve()
        self.url = self.web.url

    def serve(self, tls: ssl.SSLContext | None = None) -> Web:
        return self.enterContext(Web(tls))

    def assert_fetches(self, results: list[tuple[int, int, str]], *options: str) -> None:
        ending = self.run_program(*options, *(url for _, _, url in results))
        self.assertEqual(ending, (0, lines(results), ""))

    def assert_fails(self, result: tuple[int, int, str], why: str, *options: str) -> None:
        """Transfers before and after it succeed all the same."""
        good = (200, 9, f"{self.url}/bytes/9")
        code, output, errors = self.run_program(*options, good[2], result[2], good[2])
        self.assertRegex(errors, rf"(?i)\Aberth-fetch: {re.escape(result[2])}: .*({why}).*\n\Z")
        self.assertEqual((code, output), (1, lines([good, result, good])))

    def assert_all_at_once(self, count: int, *before: str) -> None:
        results = [(200, size + 1, f"{self.url}/held/{size}") for size in range(count, 0, -1)]
        process = self.launch(*(url for _, _, url in results), before=before)
        self.eventually(lambda: len(self.web.held) == count, "every request has come")
        self.web.release.set()
        self.assertEqual(self.ending(process), (0, lines(results), ""))


def lines(results: list[tuple[int, int, str]]) -> str:
    return "".join(f"{status} {size} {url}\n" for status, size, url in results)


class Quick(FetchTest):
    def test_explains_its_command_line(self) -> None:
        self.assert_help("[--ca FILE] [--timeout SECONDS] URL...")
        self.assert_refusal(2, "missing URL")
        self.assert_refusal(2, "must be a number", "--timeout", "0", self.url)

    def test_prints_each_status_and_size_in_the_order_given(self) -> None:
        results = [(200, size, f"{self.url}/bytes/{size}") for size in (20_000_000, 0, 1)]
        self.assert_fetches([*results, (404, 3, f"{self.url}/status/404")])

    def test_runs_all_transfers_at_once(self) -> None:
        self.assert_all_at_once(20)

    def test_follows_redirects_that_open_new_connections(self) -> None:
        other = self.serve()
        self.assert_fetches([(200, 7, f"{self.url}/to/{other.url}/hops/10")] * 10)
        self.assertEqual(len(self.web.connections), 10)
        self.assertGreaterEqual(len(other.connections), 100)

    def test_says_why_a_transfer_failed(self) -> None:
        self.assert_fails((0, 0, f"http://127.0.0.1:{self.refusing_port()}/"), "connect")
        self.assert_fails((200, 5, f"{self.url}/cut/5"), "1 bytes")
        self.assert_fails((302, 0, f"{self.url}/hops/21"), "redirects")
        self.assert_fails((0, 0, "http://127.0.0.1:port/"), "URL|port number")
        Path("file").write_text("text")
        self.assert_fails((0, 0, Path("file").resolve().as_uri()), "protocol")

    def need_own_authorities(self, url: str, authority: Path) -> None:
        if UNDER_WINE and "chain engine" in self.run_program("--ca", str(authority), url)[2]:
            self.skipTest("this Wine makes no certificate chain engine for libcurl")

    def test_trusts_the_authority_in_a_file_of_any_name_and_line_ends(self) -> None:
        authority, tls = make_certificates("authority")
        secure = self.serve(tls).url
        self.need_own_authorities(f"{secure}/bytes/1", authority)
        awkward = Path("dossier privé 証明/my ça.pem")
        awkward.parent.mkdir()
        awkward.write_bytes(authority.read_bytes().replace(b"\n", b"\r\n"))
        results = [(200, 3_000_000, f"{secure}/bytes/3000000")]
        results += [(200, 7, f"{self.url}/to/{secure}/hops/2")]
        self.assert_fetches(results, "--ca", str(authority))
        self.assert_fetches(results, "--ca", str(awkward))

    def test_refuses_a_server_that_it_cannot_verify(self) -> None:
        stranger, _ = make_certificates("stranger")
        authority, tls = make_certificates("authority")
        url = f"{self.serve(tls).url}/bytes/1"
        self.need_own_authorities(url, authority)
        self.assert_fails((0, 0, url), "cert", "--ca", str(stranger))
        self.assert_fails((0, 0, url), "absent.pem", "--ca", "absent.pem")
        by_address = url.replace("localhost", "127.0.0.1")
        self.assert_fails((0, 0, by_address), "name|peer certificate", "--ca", str(authority))

    def test_refuses_an_authority_that_the_system_does_not_trust(self) -> None:
        # A probe would be a whole TLS client on Schannel, and so this test again.
        if UNDER_WINE:
            self.skipTest("Wine's Schannel accepts a certificate that it is left to verify")
        _, tls = make_certificates("authority")
        self.assert_fails((0, 0, f"{self.serve(tls).url}/bytes/1"), "cert")

    def test_ctrl_c_cancels_what_is_running(self) -> None:
        listener = self.silent_listener()
        urls = [f"http://127.0.0.1:{listener.getsockname()[1]}/{n}" for n in range(3)]
        process = self.launch(*urls)
        for _ in urls:
            self.enterContext(listener.accept()[0])
        errors = "".join(f"berth-fetch: {url}: cancelled\n" for url in urls)
        self.assertEqual(self.interrupt(process), (1, lines([(0, 0, u) for u in urls]), errors))

    def test_shows_progress_on_a_terminal_and_a_cancel_keeps_what_is_done(self) -> None:
        if UNDER_WINE:
            self.skipTest("the terminal shows how Wine draws a console, not what was written")
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        done, held = f"{self.url}/bytes/100", f"{self.url}/held/23"
        process = self.launch(done, held, errors=terminal)

        def read_until(ending: bytes) -> bytes:
            shown = b""
            while ending not in shown:
                self.assertTrue(select.select([screen], [], [], PATIENCE)[0], shown)
                shown += os.read(screen, 4096)
            return shown

        read_until(b"1 of 2 done, 123 bytes\r")
        self.assertEqual(self.interrupt(process), (1, f"200 100 {done}\n200 23 {held}\n", ""))
        self.assertIn(f"   \rberth-fetch: {held}: ".encode(), read_until(b"cancelled"))

    def test_fails_if_it_cannot_write_the_results(self) -> None:
        with Path("/dev/full").open("wb") as full:
            code, _, errors = self.ending(self.launch(f"{self.url}/bytes/1", output=full.fileno()))
        self.assertIn("cannot write the results", errors)
        self.assertEqual(code, 1)


class Slow(FetchTest):
    def test_gives_up_on_a_handshake_that_gets_no_answer(self) -> None:
        url = f"https://127.0.0.1:{self.silent_port()}/"
        self.assert_fails((0, 0, url), "timeout|timed out", "--timeout", "2")

    def test_gives_up_on_a_request_that_gets_no_answer(self) -> None:
        url = f"http://127.0.0.1:{self.silent_port()}/"
        self.assert_fails((0, 0, url), "too slow", "--timeout", "2")

    def test_gives_up_on_a_body_that_stops(self) -> None:
        self.assert_fails((200, 1, f"{self.url}/held/1"), "too slow", "--timeout", "2")

    def test_runs_1000_transfers_at_once(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if most < 4096:
            self.skipTest(f"a process may have only {most} descriptors")
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self.assert_all_at_once(1000, *([] if UNDER_WINE else ["prlimit", "--nofile=1024:"]))

    def test_queues_the_transfers_that_it_has_no_descriptors_for(self) -> None:
        if UNDER_WINE:
            self.skipTest("a Windows program has no limit on descriptors")
        results = [(200, 7, f"{self.url}/hops/{1 + n % 2}") for n in range(1000)]
        for limit in (1024, 256):
            before = ["prlimit", f"--nofile={limit}"]
            process = self.launch(*(url for _, _, url in results), before=before)
            self.assertEqual(self.ending(process), (0, lines(results), ""))


if __name__ == "__main__":
    client.main()
