"""The two public headers as the compiler sees them, and the functions that libtrib exports."""

import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from harness import BUILD, ROOT, run

Facts = dict[str, set[str]]

HEADERS = "#include <trib.h>\n#include <trib/program.h>\n"
CC = ["cc", "-I", ROOT / "client/include", "-x", "c", "-"]
KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}


@dataclass
class Entry:
    """One of DWARF's debugging information entries."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: "Entry | None" = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


def _compile(source: str) -> list[Entry]:
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.o")
        run([*CC, "-g", "-fno-eliminate-unused-debug-types", "-c", "-o", probe], stdin=source)
        dump = run(["readelf", "--debug-dump=info", probe], env={"LC_ALL": "C"}).stdout
    entries: dict[int, Entry] = {}
    path: list[Entry] = []
    for line in dump.splitlines():
        if found := re.match(r" *<(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            entry = entries[int(found[2], 16)] = Entry(found[3])
            del path[int(found[1]) :]
            if path:
                path[-1].children.append(entry)
            path.append(entry)
        elif found := re.match(r" *<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)", line):
            path[-1].attributes[found[1]] = found[2].strip()
    for entry in entries.values():
        if "type" in entry.attributes:
            entry.type = entries[int(entry.attributes["type"].strip("<>"), 16)]
    return path[0].children


def _spell(entry: Entry | None) -> str:
    if entry is None:
        return "void"
    if entry.name:
        return entry.name
    inner = _spell(entry.type)
    if entry.tag == "array_type":
        return f"{inner}[{entry.children[0].number('upper_bound') + 1}]"
    if entry.tag == "subroutine_type":
        return f"{inner}({','.join(_spell(parameter.type) for parameter in entry.children)})"
    return inner + {"pointer_type": "*", "const_type": " const"}[entry.tag]


def _members(entry: Entry) -> set[str]:
    if entry.tag == "enumeration_type":
        return {f"{value.name}={value.number('const_value')}" for value in entry.children}
    return {
        f"{member.name}@{member.number('data_member_location')} {_spell(member.type)}"
        for member in entry.children
        if member.name != "reserved"
    }


def preprocess(option: str) -> str:
    return run([*CC, "-E", option], stdin=HEADERS).stdout


def macros() -> dict[str, str]:
    return dict(re.findall(r"^#define (TRIB_\w+)\S* (.+)", preprocess("-dM"), re.M))


def facts() -> Facts:
    symbols = run(["nm", "-D", "--defined-only", BUILD / "client/lib/libtrib.so"]).stdout
    versions = dict(re.findall(r" T (\w+)@@(\S+)", symbols))
    inline = re.findall(
        r"^static inline [^(]*?(\w+)\(", (ROOT / "client/include/trib/program.h").read_text(), re.M
    )
    pointers = "".join(f"__typeof__({name}) *type_of_{name};\n" for name in [*versions, *inline])
    found: Facts = {
        "macros": {
            f"{name}={value}" if re.fullmatch(r"\(?(-?\d|UINT).*", value) else name
            for name, value in macros().items()
            if not name.startswith("TRIB_VERSION_")
        },
        "constants": set(),
        "sizes": set(),
    }
    for entry in _compile(HEADERS + pointers):
        if entry.name.startswith("type_of_") and entry.type:
            name = entry.name.removeprefix("type_of_")
            found[f"function {name}"] = {_spell(entry.type.type), versions.get(name, "inline")}
        elif entry.tag == "typedef" and entry.name.startswith("trib_") and _spell(entry.type) != entry.name:
            found[f"typedef {entry.name}"] = {_spell(entry.type)}
        elif entry.tag in KEYWORDS and entry.children and entry.children[0].name.startswith("TRIB_"):
            found.setdefault(f"enum {entry.name}" if entry.name else "constants", set()).update(
                _members(entry)
            )
        elif entry.tag in KEYWORDS and entry.children and entry.name.startswith("trib_"):
            found[f"{KEYWORDS[entry.tag]} {entry.name}"] = _members(entry)
            found["sizes"].add(f"{entry.name}={entry.number('byte_size')}")
    return found
