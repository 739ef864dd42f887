"""Fails if a starting call has no named awaitable, or no test that uses that.

Usage: covered.py TOP_FOLDER
"""

import re
import sys
from pathlib import Path

STARTING_CALL = re.compile(r"BERTH_API berth_status berth_(\w+)\([^,;]+, berth_ticket \*")
OTHER_NAMES = {"timer": "delay", "timer_at": "delay_until", "post": "yield"}


def text_of(top: Path, *patterns: str) -> str:
    paths = [path for pattern in patterns for path in top.glob(pattern)]
    return " ".join(" ".join(path.read_text(encoding="utf-8") for path in paths).split())


def main(top: Path) -> str | None:
    calls = STARTING_CALL.findall(text_of(top, "include/berth/*.h", "src/tls/include/berth/*.h"))
    if "recv" not in calls:
        return "the headers seem to declare no starting calls"
    headers = text_of(top, "include/berth/coroutine/*.hpp")
    tests = text_of(top, "tests/coroutine/*.cpp")
    problems = []
    for call in calls:
        name = OTHER_NAMES.get(call, call)
        if f"auto {name}(" not in headers or not re.search(rf"\bberth_{call}\b", headers):
            problems.append(f"berth_{call} needs the awaitable berth::{name}")
        elif f"berth::{name}(" not in tests:
            problems.append(f"no test uses berth::{name}")
    return "\n".join(problems) or None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
