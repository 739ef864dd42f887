"""The rules of the library's structure. Each gives a line for every place that breaks it."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from library import Edge, Library

LAYERS = ("base", "process", "objects", "core", "threads", "io", "port", "task")
OPEN_TO_TASKS = ("base", "process", "task")
WITHOUT_KINDS = ("objects", "core", "threads")
CIRCLE_MAX = 10

# The one header of a system's that the common layer includes.
SYSTEM_TYPES = "sys_types.h"
# Stands for "no kind", so it is none itself.
NO_PROVIDER = "brt_no_provider"


def layer_of(file: PurePosixPath) -> str | None:
    """None for a file of a system's."""
    return file.parts[1] if file.parts[0] == "common" else None


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def layers_point_down(library: Library) -> Iterator[str]:
    for file in library.texts:
        if layer_of(file) not in (*LAYERS, None):
            yield f"{file} is in no layer"
    for edge in library.uses + library.includes:
        user, used = layer_of(edge.user), layer_of(edge.used)
        if user in LAYERS and used in LAYERS and LAYERS.index(used) > LAYERS.index(user):
            yield f"{edge}: {used} is above {user}"
    for edge in library.includes:
        if layer_of(edge.user) and not layer_of(edge.used) and edge.used.name != SYSTEM_TYPES:
            yield f"{edge}: that is one system's header"


def tasks_use_the_public_api(library: Library) -> Iterator[str]:
    """What base/ and process/ declare counts as theirs, though a system may define it."""
    declared: set[str] = set()
    for file, text in library.texts.items():
        if file.name == SYSTEM_TYPES or layer_of(file) in ("base", "process"):
            declared |= words(text)
    for edge in library.uses + library.includes:
        used = layer_of(edge.used)
        if layer_of(edge.user) != "task" or used in OPEN_TO_TASKS:
            continue
        if not edge.symbol.startswith("berth_") and (used or edge.symbol not in declared):
            yield f"{edge}: that is not public"


def core_names_no_kind(library: Library) -> Iterator[str]:
    providers = {
        file: set(re.findall(r"\bbrt_provider\s+(?:const\s+)?(\w+)\s*[=;,]", text)) - {NO_PROVIDER}
        for file, text in library.texts.items()
    }
    shared = {name for names in providers.values() for name in names if name.startswith("brt_")}
    for file, text in library.texts.items():
        if layer_of(file) in WITHOUT_KINDS:
            entries = set(re.findall(r"\bbrt_system_(?!op\b)\w+", text))
            for name in sorted(entries | providers[file] | (shared & words(text))):
                yield f"{file} names {name}"


def reachable(start: PurePosixPath, edges: list[Edge]) -> set[PurePosixPath]:
    reached = {start}
    while more := {edge.used for edge in edges if edge.user in reached} - reached:
        reached |= more
    return reached


def circles_are_small(library: Library) -> Iterator[str]:
    """A circle is a set of files that all lead to one another."""
    edges = list({(edge.user, edge.used): edge for edge in library.uses}.values())
    reach = {file: reachable(file, edges) for file in library.texts}
    circles = {frozenset(other for other in reach[file] if file in reach[other]) for file in reach}
    for circle in sorted(circles, key=min):
        if len(circle) > CIRCLE_MAX:
            inside = sorted(str(edge) for edge in edges if {edge.user, edge.used} <= circle)
            yield "\n    ".join([f"a circle of {len(circle)} files:", *inside])


RULES: tuple[Callable[[Library], Iterator[str]], ...] = (
    layers_point_down,
    tasks_use_the_public_api,
    core_names_no_kind,
    circles_are_small,
)
