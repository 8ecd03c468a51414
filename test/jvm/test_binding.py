"""The Java binding: its JUnit tests against a switch on loopback, the jar itself, and docs/java.md."""

import re
import zipfile

from jvms import CHEAP, classpath, jar, programs

from harness import BUILD, ROOT, assert_self_contained, in_lab, run
from manual.shell import follow_test

SOURCES = ROOT / "client/jvm/binding/src/main/java/tributary"


def test_junit(tmp_path):
    classes = [
        f"tributary.{file.stem}" for file in sorted(ROOT.glob("test/jvm/binding/tributary/*Test.java"))
    ]
    path = ":".join([jar("tributary"), programs("tributary"), *classpath("tributary")])
    java = ["java", *CHEAP, "-Xmx128m", "-Xcheck:jni", f"-Djava.io.tmpdir={tmp_path}", "-cp", path]
    then_read_back = '"$@" && trib seq next "wave 🌊" && trib atomic read "wave 🌊"'
    result = run(
        [
            "tribd",
            "--local",
            "--program",
            "ratelimit rate=3 period=86400",
            "--program",
            "exactsum",
            "--",
            "sh",
            "-c",
            then_read_back,
            "sh",
            *java,
            "org.junit.runner.JUnitCore",
            *classes,
        ],
        env={"TRIB_PROGRAM_PATH": str(BUILD / "programs")},
        timeout=240,
    )
    assert re.search(r"OK \([1-9]\d+ tests\)\s+42\ngröße\n$", result.stdout), result.stdout
    assert "WARNING" not in result.stdout + result.stderr, "from -Xcheck:jni"
    assert not list(tmp_path.iterdir()), "a copy of the library was left behind"


def test_the_jar_needs_only_java_8_libc_and_libsodium(tmp_path):
    for artifact in ("tributary", "tributary-hadoop"):
        with zipfile.ZipFile(jar(artifact)) as archive:
            archive.extractall(tmp_path)
    assert {int.from_bytes(file.read_bytes()[6:8]) for file in tmp_path.rglob("*.class")} == {52}
    (library,) = tmp_path.rglob("*.so")
    assert_self_contained(library, "JNI_OnLoad")


def test_the_enums_follow_the_header():
    def names(text):
        return re.findall(r"\b[A-Z][A-Z0-9_]+\b", re.sub(r"/\*.*?\*/", "", text, flags=re.S))

    header = (ROOT / "client/include/trib.h").read_text()
    for java, c, prefix in [
        ("Type", "type", "TRIB_"),
        ("Op", "op", "TRIB_"),
        ("Field", "field", "TRIB_FIELD_"),
    ]:
        body = re.search(rf"enum trib_{c} {{(.*?)}}", header, re.S)[1]
        numbers = {name: int(number) for name, number in re.findall(rf"{prefix}(\w+) = (\d+)", body)}
        numbers = {name: number for name, number in numbers.items() if not name.endswith("_LOADED")}
        assert numbers == {name: i for i, name in enumerate(names((SOURCES / f"{java}.java").read_text()), 1)}


def test_the_kinds_of_collective_follow_the_wire():
    wire = re.findall(r"X\((\w+), (\d+), ", (ROOT / "proto/call.h").read_text())
    kinds = re.search(r"enum Kind {(.*?)}", (SOURCES / "Collective.java").read_text(), re.S)[1]
    assert [(int(number), name) for name, number in wire] == list(enumerate(re.findall(r"\w+", kinds), 1))


@in_lab("--hosts 1")
def test_a_client_uses_the_interface_that_it_is_told():
    """In a lab, since a switch on loopback is reached whatever the setting says."""
    path = f"{jar('tributary')}:{programs('tributary')}"
    through = ["java", *CHEAP, "-cp", path, "tributary.Through"]
    assert run([*through, "eth0"], env={"TRIB_INTERFACE": "wrong"}).stdout == "1\n"
    assert '"wrong" is no interface' in run([*through, "wrong"], status=1).stderr


def test_the_example_in_the_docs(tmp_path):
    follow_test("java.md", "test_the_example_in_the_docs", tmp_path)


def test_a_folder_that_cannot_hold_the_library_is_named(tmp_path):
    path = ":".join([jar("tributary"), programs("tributary"), *classpath("tributary")])
    java = ["java", *CHEAP, f"-Dtributary.tmpdir={tmp_path}/missing", "-cp", path]
    result = run([*java, "org.junit.runner.JUnitCore", "tributary.SpaceTest"], status=1)
    assert f"SystemError: cannot load libtribjni.so from a copy in {tmp_path}/missing" in result.stdout
