"""Runs the unittest cases of the main module, and reports in TAP."""

import contextlib
import io
import sys
import unittest
from collections.abc import Sequence


def find_tests(chosen: Sequence[str]) -> list[unittest.TestCase]:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{name}*" for name in chosen] or None
    return [test for case in loader.loadTestsFromModule(sys.modules["__main__"]) for test in case]


def run_test(number: int, test: unittest.TestCase) -> bool:
    """What a test prints is shown only if it fails."""
    result = unittest.TestResult()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        test.run(result)
    name = test.id().rpartition(".")[2].removeprefix("test_")
    if not result.wasSuccessful():
        print(f"not ok {number} {name}")
        traces = "".join(f"{case}\n{trace}" for case, trace in result.failures + result.errors)
        for line in (traces + printed.getvalue()).splitlines():
            print(f"# {line}")
    elif result.skipped:
        print(f"ok {number} {name} # SKIP {result.skipped[0][1]}")
    else:
        print(f"ok {number} {name}")
    sys.stdout.flush()
    return result.wasSuccessful()


def main(chosen: Sequence[str] = ()) -> None:
    """Runs the tests whose names contain one of `chosen`, or all of them, and exits."""
    tests = find_tests(chosen)
    if not tests:
        sys.exit("no test has such a name")
    print(f"1..{len(tests)}")
    passes = [run_test(number, test) for number, test in enumerate(tests, 1)]
    sys.exit(0 if all(passes) else 1)
