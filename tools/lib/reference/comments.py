"""Doxygen's input filter: prints a public header with its plain comments marked as documentation.

- The first comment describes the header, which becomes a page.
- A comment describes each declaration from there to the next comment or empty line.
- A comment at the end of a line describes that line.
- A comment with an empty line after it opens a section, and describes no name.
- A member of a type needs no comment beyond the type's.

Any other name is left bare, so that Doxygen reports it. The layout is taken to be clang-format's.
"""

import re
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path

Lines = deque[str]

# The comment after which a header has nothing for its users.
PRIVATE_REST = "The rest is what the macros expand to."
# What the public awaitables inherit their methods from.
PUBLIC_DETAIL = "class awaitable_base"
# For a member that its type describes.
NO_COMMENT = "/// &nbsp;"

TRAILING = re.compile(r"\s+(?:/\* (.*?) \*/|// (.*))$")
TYPE_HEAD = re.compile(r"(template <.*>\s+)?(typedef )?(struct|class|union|enum)\b[^(]*\{$", re.S)
# Include guards, forward declarations, and conditions, so that every system's names are there.
LEFT_OUT = re.compile(r"#define \w+_H(PP)?$|(template <.*> class|struct) \w+;$|#(?!define)")
STATUS = re.compile(r'X\((BERTH_\w+), (\d+), "(.*)"\)')


def escaped(prose: str) -> str:
    """Keeps Doxygen from reading commands or markup, and leaves `code` as it is."""
    parts = prose.split("`")
    parts[::2] = [re.sub(r"([\\@#<>&%$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def marked(text: list[str]) -> Iterator[str]:
    """Indented lines are code or a table."""
    in_code = False
    for line in [*text, "."]:
        if line and line.startswith("  ") != in_code:
            in_code = not in_code
            yield "/// @code" if in_code else "/// @endcode"
        yield "/// " + (line if in_code else escaped(line))


def documentation(text: list[str]) -> list[str]:
    return list(marked(text))[:-1]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(("/*", "//"))


def take_comment(lines: Lines) -> list[str]:
    taken = [lines.popleft()]
    if taken[0].lstrip().startswith("//"):
        while lines[0].lstrip().startswith("//"):
            taken.append(lines.popleft())
    else:
        while not taken[-1].endswith("*/"):
            taken.append(lines.popleft())
    text = [re.sub(r"^\s*(/\*|//|\*) ?", "", line.removesuffix("*/")).rstrip() for line in taken]
    return [line for line in text if not line.startswith("NOLINT")]


def take_code(lines: Lines, in_enum: bool) -> tuple[str, list[str]]:
    """Takes one declaration or directive, or the head of a type, and its trailing comments."""
    code, notes = "", []
    while True:
        line = lines.popleft()
        if trailing := TRAILING.search(line):
            notes.append(trailing[1] or trailing[2])
            line = line[: trailing.start()]
        code += line
        bare = re.sub(r'"(\\.|[^"\\])*"', "", code).strip()
        depth = sum(map(bare.count, "({")) - sum(map(bare.count, ")}"))
        if bare.startswith("#"):
            whole = not bare.endswith("\\")
        else:
            whole = bool(TYPE_HEAD.match(bare)) or (
                depth == 0 and (in_enum or bare.endswith((";", "}", "public:", "private:")))
            )
        if whole or bare == "protected:":
            return code, [note for note in notes if not note.startswith("NOLINT")]
        code += "\n"


def one_name_each(code: str) -> list[str]:
    several = re.fullmatch(r"([\w ]+ )(\**\w+(?:, \**\w+)+);", code)
    return [f"{several[1]}{name};" for name in several[2].split(", ")] if several else [code]


def members(lines: Lines, in_enum: bool) -> Iterator[str]:
    """The body of a type, with its closing line. Members keep their order on the page, so a comment
    for several is shown once."""
    text: list[str] = []
    while not lines[0].lstrip().startswith("}"):
        if not lines[0]:
            lines.popleft()
        elif is_comment(lines[0]):
            text = take_comment(lines) + text  # the nearest is the summary
        else:
            code, notes = take_code(lines, in_enum)
            for member in one_name_each(code):
                if not re.match(r"\s*(\w+:$|static_assert|#)", member):
                    yield from documentation(text + notes) or [NO_COMMENT]
                yield from with_body(member, lines)
            text = []
    yield lines.popleft()


def with_body(code: str, lines: Lines) -> Iterator[str]:
    yield code
    if head := TYPE_HEAD.match(code.strip()):
        yield from members(lines, head[3] == "enum")


def wrapped_call(code: str) -> list[str]:
    """A C++ function that is the C call of its name is described by that call."""
    name = re.match(r"inline auto (\w+)\(", code)
    wraps = name and re.search(rf"\bberth_{name[1]}\b", code)
    return [f"Awaits {wraps[0]}()."] if wraps else []


def declaration(text: list[str], code: str, lines: Lines) -> list[str]:
    """Doxygen never reports an enum that has no name. So one is given a name if neither it nor each
    of its constants has a comment."""
    body = list(with_body(code, lines))
    if not text and code.startswith("enum {") and (len(body) == 1 or NO_COMMENT in body):
        first = re.findall(r"BERTH_\w+", "".join(line for line in body if "///" not in line))[0]
        body[0] = code.replace("enum", f"enum enum_of_{first}", 1)
    return documentation(text) + body


def section(text: list[str]) -> Iterator[str]:
    title, *rest = re.split(r"[.:](?:\s|$)", "\n".join(text), maxsplit=1)
    yield "/// @name " + escaped(" ".join(title.split()))
    yield from documentation("".join(rest).splitlines())
    yield from ("/// @{", "")


def detail(lines: Lines) -> Iterator[str]:
    skipped: Lines = deque()
    while not lines[0].startswith("} // namespace detail"):
        skipped.append(lines.popleft())
    lines.popleft()
    for paragraph in re.split(r"(?<=^};)\n", "\n".join(skipped), flags=re.M):
        if found := re.search(rf"^(//.*\n)*.*{PUBLIC_DETAIL}\b.*\n\{{[\s\S]*", paragraph, re.M):
            yield "/// What the public types are made of. A program does not name it."
            yield "namespace detail {"
            yield from declarations(deque([*found[0].splitlines(), ""]))
            yield "}"


def declarations(lines: Lines) -> Iterator[str]:
    text: list[str] = []
    in_section = False
    while lines and not lines[0].startswith("} // namespace"):
        if not lines[0]:
            lines.popleft()
            text = []
        elif is_comment(lines[0]):
            text = take_comment(lines)
            if text and text[0].startswith(PRIVATE_REST):
                lines.clear()
            elif text and not lines[0]:
                yield from ("/// @}", "") if in_section else ()
                yield from section(text)
                in_section = True
        elif lines[0] == "namespace detail":
            yield from detail(lines)
        elif lines[0] == "namespace berth":
            yield lines.popleft() + lines.popleft()
            yield from ("/// @addtogroup PAGE", "/// @{", "", *declarations(lines), "/// @}", "")
            yield lines.popleft()
        else:
            code, notes = take_code(lines, False)
            if not LEFT_OUT.match(code):
                yield from declaration(text + notes or wrapped_call(code), code, lines)
    yield from ("/// @}", "") if in_section else ()


def with_statuses(header: str) -> str:
    """Expands the list of statuses, with each message as the comment."""
    listed = (f"{name} = {value}, /* {says} */\n" for name, value, says in STATUS.findall(header))
    header = header.replace("BERTH_STATUS_LIST(BERTH_STATUS_ENUMERATOR)\n", "".join(listed))
    return re.sub(r"#\w+ BERTH_STATUS_ENUMERATOR.*\n", "", header)


def page(path: Path) -> Iterator[str]:
    name = path.as_posix().rpartition("include/")[2]
    group = re.sub(r"\W", "-", name.removesuffix(".h").removesuffix(".hpp"))
    lines = deque(with_statuses(path.read_text(encoding="utf-8")).splitlines())
    if not is_comment(lines[0]):
        sys.exit(f"{path}: error: the header does not open with a comment")
    yield from (f"/// @defgroup {group} {name}", *documentation(take_comment(lines)))
    yield from ("/// @{", "")
    for line in declarations(lines):
        yield f"/// @addtogroup {group}" if line == "/// @addtogroup PAGE" else line
    yield "/// @}"


if __name__ == "__main__":
    print("\n".join(page(Path(sys.argv[1]))))
