"""berth-httpd --cert, against curl, openssl s_client and Python's client."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import harness
import pki
from harness import PATIENCE, text_of

REQUEST = b"GET /small HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"


class Https(harness.ExampleTest):
    def setUp(self) -> None:
        super().setUp()
        pki.make_ca()
        self.own = pki.make("first", names="DNS:localhost,IP:127.0.0.1")
        Path("root").mkdir()
        Path("root/small").write_bytes(b"hello\n")

    def serve(self, *arguments: str) -> None:
        self.start_server("--root", "root", "--cert", self.own, "--key", self.own, *arguments)

    def s_client(self, *arguments: str) -> tuple[int, str]:
        command = ["openssl", "s_client", "-connect", f"127.0.0.1:{self.port}", "-ign_eof"]
        command += ["-CAfile", pki.CA, "-verify_return_error", *arguments]
        done = subprocess.run(command, input=REQUEST, capture_output=True, timeout=PATIENCE)
        return done.returncode, (done.stdout + done.stderr).decode(errors="replace")

    def secure(self) -> ssl.SSLSocket:
        plain = socket.create_connection((self.host, self.port), PATIENCE)
        context = ssl.create_default_context(cafile=pki.CA)
        stream = context.wrap_socket(plain, server_hostname="localhost", suppress_ragged_eofs=False)
        return self.enterContext(stream)

    def subject(self) -> str:
        with self.secure() as stream:
            return str((stream.getpeercert() or {})["subject"])

    def assert_answers(self, stream: ssl.SSLSocket) -> None:
        stream.sendall(REQUEST)
        self.assertRegex(stream.makefile("rb").read(), rb"(?s)\AHTTP/1.1 200 .*\r\n\r\nhello\n\Z")

    def test_curl_gets_files_over_one_connection(self) -> None:
        large = os.urandom(3_000_001)
        Path("root/large").write_bytes(large)
        self.serve()
        for version in (["--tlsv1.3"], ["--tls-max", "1.2"]):
            urls = [f"https://127.0.0.1:{self.port}/{name}" for name in ("small", "large", "small")]
            command = ["curl", "-q", "-sS", "--noproxy", "*", "--cacert", pki.CA, *version]
            command += ["-w", "%{num_connects}", *urls]
            got = subprocess.check_output(command, timeout=PATIENCE)
            self.assertTrue(got == b"hello\n1" + large + b"0hello\n0")
        self.stop_server()

    def test_s_client_resumes_and_sees_a_clean_end(self) -> None:
        self.serve()
        for version in ("-tls1_2", "-tls1_3"):
            for session, word in (("-sess_out", "New"), ("-sess_in", "Reused")):
                code, output = self.s_client(version, session, "session", "-alpn", "h2,http/1.1")
                self.assertEqual(code, 0, output)
                for words in (f"\n{word}, TLS", "ALPN protocol: http/1.1", "hello\n", "closed\n"):
                    self.assertIn(words, output)
        self.stop_server()

    def test_bad_clients_are_turned_away_and_others_served(self) -> None:
        self.serve()
        code, output = self.s_client("-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0")
        self.assertEqual((code, "alert protocol version" in output), (1, True), output)
        code, output = self.s_client("-alpn", "imap")
        self.assertEqual((code, "no application protocol" in output), (1, True), output)
        self.secure().close()
        plain = self.connect()
        plain.send(REQUEST)
        self.assertNotIn(b"hello", plain.read_until_closed())
        self.assert_answers(self.secure())
        self.stop_server()

    def test_client_that_stalls_in_its_handshake_is_dropped(self) -> None:
        self.serve("--header-ms", "200", "--idle-ms", "86400000")
        stalled = self.connect()
        stalled.send(b"\x16\x03\x01")
        self.assertEqual(stalled.read_until_closed(), b"")
        self.stop_server()

    def test_sighup_reloads_and_a_bad_file_keeps_the_old_certificate(self) -> None:
        if harness.UNDER_WINE:
            self.skipTest("Windows has no SIGHUP to send")
        self.serve()
        early = self.secure()
        self.assertIn("first", self.subject())
        shutil.copy(pki.make("second"), self.own)
        self.server.send_signal(signal.SIGHUP)
        self.eventually(lambda: "second" in self.subject(), "the new certificate is served")
        Path(self.own).write_text("half a renewal")
        self.server.send_signal(signal.SIGHUP)
        self.eventually(lambda: text_of("log").endswith("\n"), "the server complains")
        self.assertIn(f"keeping the old certificate ({self.own}: not a chain", text_of("log"))
        self.assertIn("second", self.subject())
        self.assert_answers(early)
        self.interrupt_server()
        self.assertEqual(self.server_ending()[0], 0)

    def test_bad_files_are_refused_at_the_start(self) -> None:
        root = ("--root", "root", "--cert")
        self.assert_refusal(2, "--cert and --key go together", *root, self.own)
        self.assert_refusal(1, "absent: no such file", *root, "absent", "--key", self.own)
        self.assert_refusal(1, f"{pki.CA}: not the key", *root, self.own, "--key", pki.CA)


harness.main()
