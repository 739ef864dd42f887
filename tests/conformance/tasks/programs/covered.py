"""Fails if a starting call takes the program's memory, and is not in the list of locals.c.

Usage: covered.py LOCALS_C INCLUDE_FOLDER...
"""

import re
import sys
from pathlib import Path

STARTING_CALL = re.compile(r"BERTH_API berth_status (\w+)\(([^,;]+, berth_ticket \*[^;]*)\);")
# What berth itself allocates, and a key, which it only hands back.
NOT_THE_PROGRAMS = re.compile(r"berth_(port|handle|ticket|buffer_pool) \*|void \*key\b")
# Its function has run, with the argument, before the call returns.
KEEPS_NOTHING = {"berth_win32_call"}


def main(listing: str, *folders: str) -> str | None:
    headers = [path for folder in folders for path in Path(folder).rglob("*.h")]
    text = " ".join(" ".join(path.read_text(encoding="utf-8") for path in headers).split())
    with_memory = {
        name
        for name, parameters in STARTING_CALL.findall(text)
        if "*" in NOT_THE_PROGRAMS.sub("", parameters)
    }
    table = Path(listing).read_text(encoding="utf-8")
    listed = set(re.findall(r"\b(?:COPIES|REFUSES)\(\s*(berth_\w+)", table))
    if missing := with_memory - listed - KEEPS_NOTHING:
        return f"{listing} needs a line for {', '.join(sorted(missing))}"
    if unknown := listed - with_memory:
        return f"no header seems to declare {', '.join(sorted(unknown))}"
    return None


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
