"""Each rule fails on a small library that breaks it. LAYERS_CC is the compiler's command."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path, PurePosixPath

from library import object_stem, read_library, run_tool
from rules import RULES

import tap_runner


def function(name: str, *callees: str) -> str:
    declarations = "".join(f"void {callee}(void);\n" for callee in callees)
    calls = "".join(f"{callee}();" for callee in callees)
    return f"{declarations}void {name}(void) {{ {calls} }}\n"


# It keeps every rule, and uses each allowance.
SOUND = {
    "common/base/sys.h": '#include "sys_types.h"\nvoid brt_nap(void);\n',
    "common/objects/op.h": "extern struct brt_provider brt_no_provider;\n",
    "common/core/step.c": "/* Not brt_system_send. */\n" + function("brt_run", "brt_enqueue"),
    "common/io/send.h": "",
    "common/io/send.c": function("berth_send", "brt_run", "brt_system_start"),
    "common/task/task.c": '#include "base/sys.h"\n' + function("go", "berth_send", "brt_nap"),
    "os/sys_types.h": "",
    "os/os.c": function("brt_enqueue") + function("brt_nap") + function("brt_system_start"),
}


def offences(added: dict[str, str]) -> list[str]:
    compiler = shlex.split(os.environ["LAYERS_CC"])
    with tempfile.TemporaryDirectory() as folder:
        src, archive = Path(folder, "src"), Path(folder, "library.a")
        objects = []
        for name, text in (SOUND | added).items():
            (src / name).parent.mkdir(parents=True, exist_ok=True)
            (src / name).write_text(text)
        for source in src.rglob("*.c"):
            objects.append(Path(folder, object_stem(PurePosixPath(source.relative_to(src))) + ".o"))
            paths = [f"-I{src}/common", f"-I{src}/os", "-o", str(objects[-1]), str(source)]
            subprocess.run([*compiler, "-c", *paths], check=True)
        run_tool(compiler, "ar", "rc", archive, *objects)
        library = read_library(src, "os", archive, compiler)
    return [offence for rule in RULES for offence in rule(library)]


def circle(size: int) -> dict[str, str]:
    """Its files are in the common layer and in the system by turns."""
    return {
        f"{'os' if i % 2 else 'common/io'}/f{i}.c": function(f"f{i}", f"f{(i + 1) % size}")
        for i in range(size)
    }


class Rules(unittest.TestCase):
    def expect(self, added: dict[str, str], *expected: str) -> None:
        self.assertEqual(offences(added), list(expected))

    def test_a_sound_library_passes_at_the_limits(self) -> None:
        self.expect(circle(10) | {f"os/full/{i}.h": "" for i in range(15)})

    def test_a_call_upward(self) -> None:
        self.expect(
            {"common/core/up.c": function("up", "berth_send")},
            "common/core/up.c uses berth_send of common/io/send.c: io is above core",
        )

    def test_an_include_upward_or_of_a_system(self) -> None:
        self.expect(
            {
                "common/core/a.h": '#include "io/send.h"\n#include "../io/send.h"\n',
                "common/core/b.h": "#include <own.h>\n",
                "os/own.h": "",
            },
            *["common/core/a.h includes common/io/send.h: io is above core"] * 2,
            "common/core/b.h includes os/own.h: that is one system's header",
        )

    def test_a_file_in_no_layer(self) -> None:
        self.expect({"common/stray/a.h": ""}, "common/stray/a.h is in no layer")

    def test_a_task_that_uses_what_is_private(self) -> None:
        text = '#include "objects/op.h"\n' + function("pry", "brt_enqueue", "brt_run")
        self.expect(
            {"common/task/pry.c": text},
            "common/task/pry.c uses brt_enqueue of os/os.c: that is not public",
            "common/task/pry.c uses brt_run of common/core/step.c: that is not public",
            "common/task/pry.c includes common/objects/op.h: that is not public",
        )

    def test_a_core_that_names_a_kind(self) -> None:
        self.expect(
            {
                "common/core/a.h": "#define IS_CALL(p) ((p) == &brt_call)\n",
                "common/objects/b.h": "static const brt_provider timer = {0};\n",
                "common/threads/c.h": "extern const struct brt_system_op brt_system_send;\n",
                "os/call.h": "extern const brt_provider brt_call;\n",
            },
            "common/core/a.h names brt_call",
            "common/objects/b.h names timer",
            "common/threads/c.h names brt_system_send",
        )

    def test_a_large_circle(self) -> None:
        (offence,) = offences(circle(11))
        heading, *edges = offence.splitlines()
        self.assertEqual((heading, len(edges)), ("a circle of 11 files:", 11))
        self.assertIn("    os/f1.c uses f2 of common/io/f2.c", edges)


if __name__ == "__main__":
    tap_runner.main()
