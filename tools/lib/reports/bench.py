"""Reports on rows that tools/bench has measured. Each has left ROW.title, .lines and .samples."""

import argparse
from pathlib import Path

from . import tables
from .statistics import Row, Samples, answer_all, read_samples

FORMATS = {"text": tables.text, "markdown": tables.markdown}


def load_samples(results: Path, name: str) -> Samples:
    return read_samples((results / f"{name}.samples").read_text())


def load_row(results: Path, name: str) -> Row:
    lines = answer_all((results / f"{name}.lines").read_text(), load_samples(results, name))
    return Row(name, (results / f"{name}.title").read_text().strip(), lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machine", default="", help="a description of it")
    parser.add_argument("format", choices=["details", *FORMATS])
    parser.add_argument("results", type=Path, help="the folder")
    parser.add_argument("rows", nargs="*")
    given = parser.parse_args()
    if given.format == "details":
        lines = [x for row in given.rows for x in tables.details(load_samples(given.results, row))]
    else:
        rows = [load_row(given.results, row) for row in given.rows]
        lines = FORMATS[given.format](rows, given.machine)
    for line in lines:
        print(line)


if __name__ == "__main__":
    main()
