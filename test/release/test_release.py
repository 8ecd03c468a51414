"""Holds the build to what each recorded release offered. docs/compatibility.md has the rules."""

import json
import lzma
import re
from pathlib import Path
from xml.etree import ElementTree

import abi
import pytest
import record
import surface
from abi import Facts

from harness import ROOT, run

each_release = pytest.mark.parametrize(
    "release", sorted(record.HERE.glob("[0-9]*")), ids=lambda folder: folder.name
)

# Callers allocate these and do not say how large they made them.
FIXED = {
    "trib_address",
    "trib_atomic_result",
    "trib_block",
    "trib_call_result",
    "trib_key",
    "trib_message",
    "trib_record",
    "trib_value",
}


def _sizes(facts: Facts) -> dict[str, int]:
    return {name: int(size) for name, size in (fact.split("=") for fact in facts["sizes"])}


def _struct_breaks(old: Facts, new: Facts) -> list[str]:
    found = []
    for name, size in _sizes(old).items():
        if name in FIXED:
            found += [f"{name}: its size was {size}"] if _sizes(new).get(name) != size else []
            continue
        # An old caller's padding holds anything, and its struct_size includes it.
        added = new.get(f"struct {name}", set()) - old[f"struct {name}"]
        inside = [member for member in added if int(re.split("[@ ]", member)[1]) < size]
        found += [f"{name}: {member} is within the old {size} bytes" for member in inside]
    return found


def breaks(old: Facts, new: Facts) -> list[str]:
    found = _struct_breaks(old, new)
    for subject in old.keys() - {"sizes"}:
        if subject not in new:
            found.append(f"{subject} is gone")
        else:
            found += [f"{subject}: {fact} is gone" for fact in old[subject] - new[subject]]
    functions = {subject for subject in old | new if subject.startswith("function ")}
    closed = {fact for name in functions & old.keys() for fact in old[name] if fact.startswith("TRIB_")}
    found += [f"{name} needs a new symbol version" for name in functions - old.keys() if new[name] & closed]
    return sorted(found)


@pytest.fixture(scope="module")
def today() -> Facts:
    return surface.facts()


@each_release
def test_all_that_a_release_offered_is_still_there(release: Path, today: Facts) -> None:
    found = breaks(surface.load((release / "surface.txt").read_text()), today)
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        ("--op; ", "--op; --more; ", None),
        ("b@8 int", "b@8 int; c@16 int", None),
        ("--op; ", "", "trib reduce: --op is gone"),
        ("trib barrier", "trib wait", "trib barrier is gone"),
        ("b@8 int", "b@8 int; c@12 int", "trib_x: c@12 int is within the old 16 bytes"),
        ("trib_key=16", "trib_key=24", "trib_key: its size was 16"),
        ("sizes", "function g: TRIB_0.2; int()\nsizes", None),
        ("sizes", "function g: TRIB_0.1; int()\nsizes", "function g needs a new symbol version"),
    ],
)
def test_additions_pass_and_breaks_are_named(before: str, after: str, complaint: str | None) -> None:
    old = (
        "function f: TRIB_0.1; int()\nsizes: trib_key=16; trib_x=16\nstruct trib_x: a@0 size_t; b@8 int\n"
        "trib barrier: \ntrib reduce: --op; --root\n"
    )
    found = breaks(surface.load(old), surface.load(old.replace(before, after)))
    assert found == ([complaint] if complaint else [])


@each_release
def test_a_releases_state_directory_opens_whole(release: Path, tmp_path: Path) -> None:
    tmp_path.chmod(0o700)
    (tmp_path / "data.mdb").write_bytes(lzma.decompress((release / "data.mdb.xz").read_bytes()))

    def ask(*words: str, status: int = 0) -> str:
        """Each question is a start of its own, so what this build writes back must open too."""
        result = run(["tribd", "--local", "--state", tmp_path, "--", *words], status=status)
        return result.stderr if status else result.stdout

    reads = ask("sh", "-c", 'for key; do trib atomic read "$key"; done', "sh", *record.KEYS)
    assert reads.splitlines() == list(record.KEYS.values())
    ttls = {row["name"]: row["ttl_ms"] for row in json.loads(ask("tribctl", "--json", "key", "show"))}
    assert 0 < ttls.pop(record.LEASED_KEY) < record.TTL_S * 1000
    assert ttls == dict.fromkeys(record.KEYS)
    issued = ask("sh", "-ec", "trib seq next ids; trib publish news m; trib lock door -- printenv TRIB_FENCE")
    number, stamp, token = map(int, issued.split())
    assert number > record.NUMBER and stamp > record.STAMP and token > record.TOKEN
    assert "lost its keys" in ask("trib", "atomic", "read", "k", "--space", "volatile", status=3)


def test_every_part_has_the_same_version() -> None:
    """The Python package takes meson's, as the programs do."""
    macros = abi.macros()
    versions = {
        "trib.h": ".".join(macros[f"TRIB_VERSION_{part}"] for part in ("MAJOR", "MINOR", "PATCH")),
        "debian/changelog": re.split("[()]", (ROOT / "debian/changelog").read_text())[1],
    }
    for name in "tribd", "tribctl":
        versions[name] = run([name, "--version"]).stdout.split()[1]
    for file in [ROOT / "client/jvm/pom.xml", *ROOT.glob("client/jvm/*/pom.xml")]:
        project = ElementTree.parse(file)
        versions[str(file)] = project.findtext("{*}version") or project.findtext("{*}parent/{*}version", "")
    assert versions == dict.fromkeys(versions, record.version())
