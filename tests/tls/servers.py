"""berth-tls as a client, against openssl s_server and nginx. The program is cat.c."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from unittest import mock

import harness
import pki
from harness import COMMAND, PATIENCE, text_of

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log log; events {{}}
http {{
  access_log off; client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
  uwsgi_temp_path temp; scgi_temp_path temp; ssl_protocols {version}; root .;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate "{first}"; ssl_certificate_key "{first}";
  }}
  server {{
    listen 127.0.0.1:{port} ssl; server_name b.test; return 200 "site b";
    ssl_certificate "{second}"; ssl_certificate_key "{second}";
  }}
}}
"""


class Servers(harness.ExampleTest):
    def setUp(self) -> None:
        super().setUp()
        pki.make_ca()
        self.own = pki.make("server")
        self.host = "127.0.0.1"

    def launch(self, *command: str) -> None:
        with Path("banner").open("wb") as output:
            server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output)
        self.enterContext(server)
        self.addCleanup(server.kill)

    def s_server(self, *arguments: str) -> None:
        self.launch("openssl", "s_server", "-accept", "127.0.0.1:0", "-www", *arguments)
        self.eventually(lambda: re.search(r"ACCEPT .*\n", text_of("banner")), "s_server listens")
        self.port = int(re.findall(r"ACCEPT .*:(\d+)", text_of("banner"))[0])

    def nginx(self, version: str) -> None:
        """It cannot choose a port, but it can listen on one that is only bound here."""
        if not shutil.which("nginx"):
            self.skipTest("nginx is not on the path")
        holder = self.enterContext(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((self.host, 0))
        self.port = holder.getsockname()[1]
        second = pki.make("b", names="DNS:b.test")
        settings = NGINX.format(version=version, port=self.port, first=self.own, second=second)
        Path("nginx.conf").write_text(settings)
        self.launch("nginx", "-e", "stderr", "-p", str(Path.cwd()), "-c", "nginx.conf")
        self.eventually(lambda: not self.refuses_connections(), "nginx listens")

    def fetch(self, *arguments: str, path: str = "page") -> tuple[str, list[str]]:
        """Into files, since the processes that Wine starts on the side would hold a pipe open."""
        command = [*COMMAND, "--port", str(self.port), *arguments, path]
        with Path("output").open("wb") as output, Path("errors").open("wb") as errors:
            code = subprocess.call(command, stdout=output, stderr=errors, timeout=PATIENCE)
        self.assertEqual(code, 0, text_of("errors"))
        return text_of("output"), text_of("errors").splitlines()

    def assert_whole(self, lines: list[str], version: str, protocol: str = "") -> None:
        start = f"BERTH_END_OF_STREAM|{version}|{protocol}"
        self.assertEqual(lines, [f"{start}|full|", f"{start}|resumed|"])

    def assert_refused(self, status: str, words: str, *arguments: str) -> None:
        output, lines = self.fetch(*arguments)
        self.assertEqual((output, len(lines)), ("", 2))
        for line in lines:
            self.assertRegex(line, rf"\A{status}\|.*{words}")

    def test_s_server_agrees_on_a_protocol_and_resumes(self) -> None:
        for option, version in (("-tls1_2", "TLSv1.2"), ("-tls1_3", "TLSv1.3")):
            self.s_server("-cert", self.own, option, "-alpn", "b,c")
            output, lines = self.fetch("--ca", pki.CA, "--protocols", "a,b")
            self.assert_whole(lines, version, "b")
            self.assertEqual(re.findall(r"^(New|Reused), ", output, re.M), ["New", "Reused"])

    def test_s_server_is_refused_for_its_name_issuer_or_version(self) -> None:
        self.s_server("-cert", self.own)
        self.assert_refused(
            "BERTH_CERTIFICATE_WRONG_NAME", "mismatch", "--ca", pki.CA, "--name", "b"
        )
        self.assert_refused("BERTH_CERTIFICATE_UNTRUSTED", "issuer")
        self.s_server("-cert", self.own, "-tls1_1", "-cipher", "DEFAULT@SECLEVEL=0")
        self.assert_refused("BERTH_HANDSHAKE_REFUSED", "protocol", "--ca", pki.CA)

    def test_s_server_gets_a_client_certificate(self) -> None:
        self.s_server("-cert", self.own, "-Verify", "1", "-CAfile", pki.CA, "-verify_return_error")
        output, lines = self.fetch("--ca", pki.CA, "--cert", pki.make("visitor"))
        self.assert_whole(lines, "TLSv1.3")
        self.assertIn("CN=visitor", output)

    def test_default_roots_are_the_systems(self) -> None:
        if harness.UNDER_WINE:
            self.skipTest("Windows's store cannot have a root for one process alone")
        self.s_server("-cert", self.own)
        with mock.patch.dict(os.environ, SSL_CERT_FILE=pki.CA):
            self.assert_whole(self.fetch()[1], "TLSv1.3")

    def test_nginx_sends_a_large_file_and_chooses_a_site_by_name(self) -> None:
        page = os.urandom(1_000_000).hex()
        Path("page").write_text(page)
        for version in ("TLSv1.2", "TLSv1.3"):
            self.nginx(version)
            output, lines = self.fetch("--ca", pki.CA, "--protocols", "http/1.1")
            self.assert_whole(lines, version, "http/1.1")
            self.assertEqual(output.count(f"\r\n\r\n{page}"), 2)
            self.assertEqual(self.fetch("--ca", pki.CA, "--name", "b.test")[0].count("site b"), 2)


harness.main()
