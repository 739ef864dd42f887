"""An exit while a worker does TLS. The program is leaver.c."""

import os
from unittest import mock

import harness
import pki


class Exit(harness.ExampleTest):
    def assert_leaves(self, early: int, words: str) -> None:
        code, output, errors = self.run_program("--early", str(early), pki.make("own", issuer=None))
        self.assertEqual((code, output.splitlines(), errors), (0, [words, "BERTH_OK"], ""))

    def test_tls_works_to_the_end(self) -> None:
        self.assert_leaves(0, "kept, connected")

    def test_openssl_that_was_used_before_waits_for_the_worker(self) -> None:
        if harness.UNDER_WINE:
            self.skipTest("OpenSSL's DLL frees itself after the other threads have ended")
        # What is released after OpenSSL has gone cannot be freed.
        with mock.patch.dict(os.environ, ASAN_OPTIONS="detect_leaks=0"):
            self.assert_leaves(1, "waited, not connected")

    def test_copies_go_before_openssl_is_freed(self) -> None:
        with mock.patch.dict(os.environ, ASAN_OPTIONS="detect_leaks=0"):
            result = self.run_program("--early", "1", "--copy", "1", pki.make("own", issuer=None))
        code, output, errors = result
        words = ["kept, connected", "gone, BERTH_OK", "BERTH_OK"]
        self.assertEqual((code, output.splitlines(), errors), (0, words, ""))


harness.main()
