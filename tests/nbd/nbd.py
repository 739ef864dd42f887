"""berth-nbd as a real process, with QEMU's clients and with raw connections."""

import contextlib
import os
import random
import re
import shutil
import socket
import struct
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import harness
from harness import PATIENCE, Client

DISK = Path("my dïsk")
KIB, MIB = 1 << 10, 1 << 20
MODES: list[list[str]] = [[], ["--unbuffered"]]

READ, WRITE, DISCONNECT, FLUSH, TRIM, WRITE_ZEROES = 0, 1, 2, 3, 4, 6
FUA, NO_HOLE = 1, 2
EIO, EINVAL, ENOSPC = 5, 22, 28
EXPORT_NAME, ABORT, LIST, INFO, GO = 1, 2, 3, 6, 7
ACK, UNSUPPORTED, INVALID, TOO_BIG = 1, 0x80000001, 0x80000003, 0x80000009


def option(number: int, data: bytes = b"") -> bytes:
    return b"IHAVEOPT" + struct.pack(">II", number, len(data)) + data


def read_answer(client: Client) -> tuple[int, int, bytes]:
    """The option, the answer's type and its data."""
    magic, number, kind, size = struct.unpack(">QIII", client.reader.read(20))
    assert magic == 0x3E889045565A9
    return number, kind, client.reader.read(size)


def request(command: int, offset: int = 0, size: int = 0, flags: int = 0, cookie: int = 7) -> bytes:
    return struct.pack(">IHHQQI", 0x25609513, flags, command, cookie, offset, size)


def write(offset: int, data: bytes, flags: int = 0) -> bytes:
    return request(WRITE, offset, len(data), flags) + data


def read_reply(client: Client) -> tuple[int, int]:
    """The error and the cookie."""
    magic, error, cookie = struct.unpack(">IIQ", client.reader.read(16))
    assert magic == 0x67446698
    return error, cookie


def error_of(client: Client, message: bytes) -> int:
    client.send(message)
    return read_reply(client)[0]


def read(client: Client, offset: int, size: int) -> bytes:
    assert error_of(client, request(READ, offset, size)) == 0
    return client.reader.read(size)


def make_disk(size: int) -> bytearray:
    content = bytearray(random.Random(size).randbytes(size))
    DISK.write_bytes(content)
    return content


def changes_for(content: bytearray, start: int, chance: random.Random) -> list[bytes]:
    """Requests in no order that share blocks but no bytes. `content` gets their effect."""
    changes = []
    while start < len(content):
        size = chance.choice([1, 7, 300, 512, 4096, 9000, -start % 4096 or 4096])
        size = min(size, len(content) - start)
        if chance.random() < 0.8:
            content[start : start + size] = chance.randbytes(size)
            changes.append(write(start, content[start : start + size]))
        elif chance.random() < 0.8:
            content[start : start + size] = bytes(size)
            changes.append(request(WRITE_ZEROES, start, size, chance.choice([0, NO_HOLE])))
        start += size
    chance.shuffle(changes)
    return changes


class NbdTest(harness.ExampleTest):
    def greeted(self, flags: int = 3) -> Client:
        client = self.connect()
        self.assertEqual(client.reader.read(18), b"NBDMAGICIHAVEOPT\0\3")
        client.send(struct.pack(">I", flags))
        return client

    def attach(self) -> Client:
        client = self.greeted()
        client.send(option(EXPORT_NAME))
        self.assertEqual(len(client.reader.read(10)), 10)
        return client

    def all_succeed(self, clients: list[Client], requests: list[bytes]) -> None:
        """The requests are dealt among the clients, and are all in flight together."""
        hands = [(client, requests[i :: len(clients)]) for i, client in enumerate(clients)]
        for client, hand in hands:
            client.send(b"".join(hand))
        for client, hand in hands:
            self.assertEqual([read_reply(client)[0] for _ in hand], [0] * len(hand))

    def assert_same(self, found: bytes, expected: bytes) -> None:
        self.assertEqual(len(found), len(expected))
        if found != expected:
            self.fail(f"byte {len(os.path.commonprefix([found, bytes(expected)]))} differs")

    def tool(self, name: str, *arguments: str) -> str:
        """NBD among the arguments stands for the server."""
        if not shutil.which(name):
            self.skipTest(f"{name} is not installed")
        url = f"nbd://{self.host}:{self.port}" if "NBD" in arguments else ""
        command = [name, *(url if word == "NBD" else word for word in arguments)]
        return subprocess.check_output(command, timeout=PATIENCE, text=True)

    def need_loop_devices(self) -> None:
        if harness.UNDER_WINE:
            self.skipTest("a loop device is Linux's, and no disk to a Windows program")
        if not os.access("/dev/loop-control", os.W_OK) or not shutil.which("losetup"):
            self.skipTest("it takes a loop device, which this user cannot make")

    @contextlib.contextmanager
    def launched_by(self, *launcher: str) -> Iterator[None]:
        with mock.patch.object(harness, "COMMAND", [*launcher, *harness.COMMAND]):
            yield

    def test_command_line(self) -> None:
        self.assert_help("[--port N] [--threads N] [--unbuffered] FILE")
        self.assert_refusal(2, "missing FILE")
        self.assert_refusal(2, "--unbuffered takes no value", "--unbuffered=0", "disk")
        self.assert_refusal(1, "cannot open disk", "disk")
        self.assertFalse(Path("disk").exists())
        self.assert_refusal(1, "cannot open .", ".")

    def test_qemu_img_copies_a_disk_in_and_out(self) -> None:
        for mode in MODES:
            make_disk(8 * MIB)
            source = os.urandom(3 * MIB) + bytes(4 * MIB) + os.urandom(MIB)
            Path("source").write_bytes(source)
            self.start_server(*mode, str(DISK))
            self.assertEqual(self.host, "127.0.0.1")
            self.assertIn("8388608 bytes", self.tool("qemu-img", "info", "NBD"))
            self.tool("qemu-img", "convert", "-n", "-W", "-m16", "-fraw", "-Oraw", "source", "NBD")
            self.tool("qemu-img", "convert", "-fraw", "-Oraw", "NBD", "copy")
            self.stop_server()
            self.assert_same(DISK.read_bytes(), source)
            self.assert_same(Path("copy").read_bytes(), source)

    def test_qemu_keeps_a_qcow2_image_whole_with_many_requests_in_flight(self) -> None:
        for mode in MODES:
            make_disk(16 * MIB)
            self.start_server(*mode, str(DISK))
            self.tool("qemu-img", "create", "-fqcow2", "NBD", "8M")
            writes = ["-w", "-d64", "-c2048", "-s4096", "--pattern=90", "--flush-interval=256"]
            self.tool("qemu-img", "bench", "-fqcow2", *writes, "NBD")
            self.assertIn("No errors", self.tool("qemu-img", "check", "-fqcow2", "NBD"))
            self.tool("qemu-img", "convert", "-fqcow2", "-Oraw", "NBD", "copy")
            self.stop_server()
            self.assert_same(Path("copy").read_bytes(), b"Z" * 8 * MIB)

    def test_qemu_io_runs_every_command_at_odd_offsets(self) -> None:
        for mode in MODES:
            content = make_disk(MIB)
            self.start_server(*mode, str(DISK))
            commands = ["write -P65 3 10000", "write -f -P66 511 2", "write -z 20001 30000"]
            commands += ["write -z -u 70001 200000", "discard 512k 128k", "write -P67 512k 128k"]
            commands += ["flush", "read -P65 513 9490"]
            arguments = [word for command in commands for word in ("-c", command)]
            output = self.tool("qemu-io", "-fraw", "--discard=unmap", *arguments, "NBD")
            self.assertNotIn("fail", output)
            self.stop_server()
            content[3:10003] = b"A" * 10000
            content[511:513] = b"BB"
            content[20001:50001], content[70001:270001] = bytes(30000), bytes(200000)
            content[512 * KIB : 640 * KIB] = b"C" * 128 * KIB
            self.assert_same(DISK.read_bytes(), content)

    def check_changes_that_share_blocks(self, content: bytearray) -> None:
        clients, chance = [self.attach() for _ in range(3)], random.Random(len(content))
        for _ in range(4):
            self.all_succeed(clients, changes_for(content, max(len(content) - MIB // 4, 0), chance))
            self.assert_same(read(clients[0], 0, len(content)), content)
            start = chance.randrange(len(content))
            self.assert_same(read(clients[1], start, len(content) - start), content[start:])

    def test_changes_that_share_blocks_all_last_and_the_size_stays(self) -> None:
        for mode in MODES:
            for size in MIB, MIB + 70001, MIB + 1, 100:
                content = make_disk(size)
                self.start_server("--threads", "4", *mode, str(DISK))
                self.check_changes_that_share_blocks(content)
                self.assertEqual(DISK.stat().st_size, size)
                self.stop_server()
                self.assert_same(DISK.read_bytes(), content)

    def test_write_of_a_byte_does_not_undo_a_write_of_its_block(self) -> None:
        make_disk(MIB)
        self.start_server("--unbuffered", str(DISK))
        client = self.attach()
        pairs = (write(at + 4095, b"x") + write(at, b"x" * 4096) for at in range(0, MIB, 4096))
        client.send(b"".join(pairs))
        self.assertEqual({read_reply(client)[0] for _ in range(512)}, {0})
        self.assert_same(read(client, 0, MIB), b"x" * MIB)
        self.stop_server()

    def test_block_device_is_served_with_its_own_size_and_alignment(self) -> None:
        self.need_loop_devices()
        content = make_disk(MIB)
        device = self.tool("losetup", "--find", "--show", "--sector-size=4096", str(DISK)).strip()
        self.addCleanup(self.tool, "losetup", "--detach", device)
        self.start_server(device)
        self.check_changes_that_share_blocks(content)
        self.assertEqual(error_of(self.attach(), request(READ, MIB, 1)), EINVAL)
        self.stop_server()
        self.assert_same(DISK.read_bytes(), content)

    def test_trim_frees_space_and_leaves_its_neighbours(self) -> None:
        for mode in MODES:
            content = make_disk(4 * MIB)
            self.start_server(*mode, str(DISK))
            client = self.attach()
            self.assertEqual(error_of(client, request(TRIM, 1001, 3 * MIB, FUA)), 0)
            self.assertEqual(read(client, 0, 1001), content[:1001])
            self.assert_same(read(client, 3 * MIB + 1001, 9000), content[3 * MIB + 1001 :][:9000])
            self.stop_server()
            if not harness.lack_of("SPARSE_FILES"):
                self.assertLess(DISK.stat().st_blocks * 512, 2 * MIB)

    def test_options_are_answered_and_bad_ones_get_errors(self) -> None:
        content = make_disk(5000)
        self.start_server(str(DISK))
        client, export = self.greeted(), struct.pack(">QH", 5000, 0x16D)
        for number, data, kind in [
            (99, b"anything", UNSUPPORTED),
            (LIST, b"x", INVALID),
            (GO, b"", INVALID),
            (GO, b"\xff\xff\xff\xff\0\0", INVALID),
            (INFO, b"\0\0\0\0\0\1", INVALID),
        ]:
            client.send(option(number, data))
            self.assertEqual(read_answer(client), (number, kind, b""))
        client.send(option(LIST))
        self.assertEqual([read_answer(client)[1:] for _ in range(2)], [(2, bytes(4)), (ACK, b"")])
        for number in INFO, GO:
            client.send(option(number, b"\0\0\0\3any\0\1\0\3"))
            sizes = struct.pack(">HIII", 3, 1, 4096, 32 * MIB)
            answers = [read_answer(client)[1:] for _ in range(3)]
            self.assertEqual(answers, [(3, b"\0\0" + export), (3, sizes), (ACK, b"")])
        self.assertEqual(read(client, 0, 5000), content)

        old = self.greeted(flags=0)
        old.send(option(EXPORT_NAME, b"any"))
        self.assertEqual(old.reader.read(134), export + bytes(124))
        self.assertEqual(read(old, 4999, 1), content[-1:])

        for message, kind in [
            (option(ABORT), ACK),
            (b"GET / HTTP/1.1\r\n\r\n", INVALID),
            (option(GO, bytes(8193)), TOO_BIG),
        ]:
            client = self.greeted()
            client.send(message)
            self.assertEqual((read_answer(client)[1], client.read_until_closed()), (kind, b""))
        self.assertEqual(self.greeted(flags=4).read_until_closed(), b"")
        self.stop_server()

    def test_bad_request_gets_an_error_and_changes_nothing(self) -> None:
        size = 33 * MIB
        content = make_disk(size)
        self.start_server(str(DISK))
        client = self.attach()
        for message, error in [
            (request(READ, size - 1, 2), EINVAL),
            (request(READ, 2**64 - 1, 2), EINVAL),
            (request(READ, 0, 32 * MIB + 1), EINVAL),
            (request(READ, 0, 1, flags=4), EINVAL),
            (write(size - 1, bytes(MIB)), ENOSPC),
            (write(0, b"data", flags=NO_HOLE), EINVAL),
            (request(WRITE_ZEROES, 1, 2**32 - 1), ENOSPC),
            (request(TRIM, 2**63, 1), EINVAL),
            (request(FLUSH, 0, 1), EINVAL),
            (request(5), EINVAL),
            (request(READ, size, 0), 0),
            (write(size, b""), 0),
        ]:
            self.assertEqual(error_of(client, message), error, message[:28])
        self.assert_same(read(client, 1, 32 * MIB), content[1:][: 32 * MIB])

        for message in b"????" + write(0, b"data")[4:], request(WRITE, 0, 32 * MIB + 1):
            client = self.attach()
            client.send(message + write(0, b"more"))
            self.assertEqual((read_reply(client), client.read_until_closed()), ((EINVAL, 7), b""))
        client = self.attach()
        client.send(write(0, b"cut short")[:-1])
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.read_until_closed(), b"")
        self.stop_server()
        self.assert_same(DISK.read_bytes(), content)

    def test_requests_before_a_disconnect_are_answered(self) -> None:
        content = make_disk(MIB)
        self.start_server("--unbuffered", str(DISK))
        for ending in request(DISCONNECT), b"":
            client = self.attach()
            client.send(b"".join(request(READ, i, 1000, cookie=i) for i in range(600)) + ending)
            if not ending:
                client.socket.shutdown(socket.SHUT_WR)
            replies = {read_reply(client): client.reader.read(1000) for _ in range(600)}
            self.assertEqual(replies, {(0, i): content[i : i + 1000] for i in range(600)})
            self.assertEqual(client.read_until_closed(), b"")
        self.stop_server()

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(re.findall(r"VmPeak:\s*(\d+)", status)[0]) * KIB

    def test_client_that_floods_and_stalls_holds_bounded_memory_and_nobody_up(self) -> None:
        content = make_disk(8 * MIB)
        # meson has malloc fill its memory, which would slow a flood down.
        with self.launched_by("env", "-u", "MALLOC_PERTURB_"):
            self.start_server(str(DISK))
        flooder, other, before = self.attach(), self.attach(), self.peak_memory()
        for client in flooder, other:
            client.send(request(READ, 0, 8 * MIB) * 256)
            client.reader.peek(1)
        for _ in range(20):
            self.assertEqual(read_reply(flooder), (0, 7))
            self.assert_same(flooder.reader.read(8 * MIB), content)
        # Half of what was asked for. This is address space, of which each new thread takes much.
        self.assertLess(self.peak_memory() - before, 2048 * MIB)
        other.close()
        self.assertEqual(read(self.attach(), 0, 10), content[:10])
        self.stop_server()

    def test_stop_in_the_middle_of_writes_keeps_every_answered_one(self) -> None:
        make_disk(MIB)
        self.start_server("--unbuffered", str(DISK))
        client, answered = self.attach(), []

        def send_writes() -> None:
            with contextlib.suppress(OSError):
                for at in range(0, MIB, 100):
                    client.send(request(WRITE, at, 50, cookie=at) + b"x" * 50)

        sender = threading.Thread(target=send_writes)
        sender.start()
        with contextlib.suppress(ConnectionError, struct.error):
            while True:
                answered.append(read_reply(client))
                if len(answered) == 500:
                    self.interrupt_server()
        sender.join()
        self.assertEqual(self.server_ending(), (0, ""))
        content = DISK.read_bytes()
        self.assertEqual({(e, content[at : at + 50]) for e, at in answered}, {(0, b"x" * 50)})

    def test_file_that_another_program_cut_gives_errors_and_no_stale_memory(self) -> None:
        for mode in MODES:
            make_disk(MIB)
            self.start_server(*mode, str(DISK))
            os.truncate(DISK, 4100)
            client = self.attach()
            for offset, size in (0, 8192), (4097, 10), (8192, 4096):
                self.assertEqual(error_of(client, request(READ, offset, size)), EIO)
            self.interrupt_server()
            code, errors = self.server_ending()
            self.assertEqual((code, errors.count("a request failed")), (0, 3))

    def test_data_that_the_disk_loses_fails_flushes_and_the_stop(self) -> None:
        """The file is on a thin volume that cannot hold it, in a namespace of the server's own."""
        self.need_loop_devices()
        script = """mount -t tmpfs -o size=8m none thin && truncate -s 64M thin/image &&
            mkfs.ext4 -q -O ^has_journal thin/image && mount -o loop thin/image thin &&
            truncate -s 32M thin/disk && exec "$@" """
        Path("thin").mkdir()
        if subprocess.call(["unshare", "--mount", "sh", "-c", script, "-", "true"]):
            self.skipTest("a volume cannot be mounted here")
        for last in request(FLUSH), write(0, b"x", FUA), b"":
            with self.launched_by("unshare", "--mount", "sh", "-c", script, "-"):
                self.start_server("thin/disk")
            client = self.attach()
            self.assertEqual(error_of(client, write(0, b"x" * 16 * MIB)), 0)
            if last:
                self.assertIn(error_of(client, last), (EIO, ENOSPC))
            self.interrupt_server()
            code, errors = self.server_ending()
            self.server.returncode = 0
            self.assertEqual(code, 1)
            self.assertIn("cannot flush thin/disk", errors)


if __name__ == "__main__":
    harness.main()
