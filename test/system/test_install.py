"""What `meson install` gives a user, with and without the switch."""

import re
import shutil
from pathlib import Path

import pytest

from authoring import build, tutorial
from harness import BUILD, ROOT, run
from manual.pages import examples, saved

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"

pytestmark = pytest.mark.xdist_group("install")  # so that `prefix` is built once


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The client alone, installed where pkg-config knows no DPDK. Its sources and build are gone."""
    home, known = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("pkgconfig")
    run(f"cp $(pkgconf --path libsodium libxxhash) {known}")
    source, local = home / "source", home / ".local"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build*", ".*", "__pycache__"))
    (commands,) = (text for text in examples("install.md", "sh") if "-Dswitch=false" in text)
    run(
        f"cd {source}; {commands}",
        env={"HOME": str(home), "PKG_CONFIG_LIBDIR": str(known), "PKG_CONFIG_PATH": ""},
        timeout=600,
    )
    shutil.rmtree(source)
    return local


def test_client_needs_only_libc_and_libsodium(prefix):
    assert [path.name for path in (prefix / "bin").iterdir()] == ["trib"]
    assert sorted(path.name for path in (prefix / "include").iterdir()) == ["trib", "trib.h"]
    for file in "bin/trib", "lib/libtrib.so":
        needed = re.findall(r"NEEDED +(lib\w+)", run(["objdump", "-p", prefix / file]).stdout)
        assert "libc" in needed
        assert set(needed) <= {"libc", "libm", "libpthread", "libsodium", "libtrib"}
    assert run(f"tribd --local -- {prefix}/bin/trib allreduce --size 1", stdin="7").stdout == "7\n"


def test_library_has_a_soname_and_exports_just_its_header(prefix):
    library = prefix / "lib/libtrib.so"
    soname = re.search(r"SONAME +(libtrib\.so\.\d+)$", run(["objdump", "-p", library]).stdout, re.M)[1]
    assert (prefix / "lib" / soname).exists()
    symbols = run(["nm", "-D", "--defined-only", library]).stdout
    exported = re.findall(r" [^A] ([^@\s]+)", symbols)  # A: the name of a version
    declared = re.findall(r"^TRIB_API [^(]*\b(trib_\w+)\(", (prefix / "include/trib.h").read_text(), re.M)
    assert sorted(exported) == sorted(declared)


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -std=c++11 -x c++"])
def test_example_in_the_manual(prefix, tmp_path, compiler):
    (tmp_path / "sum.c").write_text(saved("getting-started.md", "sum.c"))
    arguments = re.search(r"`cc (sum\.c .*?)`", (ROOT / "docs/client.md").read_text())[1]
    run(
        f"cd {tmp_path}; {compiler} -Wall -Wextra -Wpedantic -Werror {arguments}",
        env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")},
    )
    assert run(f"tribd --local -- {MPIRUN} -n 2 {tmp_path}/sum").stdout == "2 ranks, sum 2\n" * 2


def test_a_program_built_against_the_installed_header_loads(prefix, tmp_path):
    pong = build(tmp_path / "pong.so", tutorial(), prefix / "include")
    loaded = run(f"tribd --local --program '{pong} server=127.0.0.1:7000' -- tribctl program show").stdout
    assert "Answers pings" in loaded
    for compiler in "cc -std=c99", "c++ -std=c++11 -x c++":
        run(f"{compiler} -Wall -Wextra -Wpedantic -Werror -fsyntax-only {prefix}/include/trib/program.h")


def test_the_shipped_programs_are_installed(prefix):
    assert {path.stem for path in prefix.glob("lib/tributary/programs/*.so")} == {
        "exactsum",
        "ratelimit",
        "statsd",
    }


def test_the_replicated_store_builds_on_the_installed_library(prefix, tmp_path):
    flags = f"-Wall -Wextra -Werror -pthread $(pkg-config --cflags --libs trib) -Wl,-rpath,{prefix}/lib"
    run(
        f"cc {ROOT}/examples/replicated_kv.c -o {tmp_path}/kv {flags}",
        env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")},
    )
    assert run(f"tribd --local -- {tmp_path}/kv topic", stdin="set a b c\nget a\n").stdout == "ok\nb c\n"


@pytest.mark.parametrize("compiler", ["cc -std=c99 -x c", "c++ -std=c++11 -x c++"])
def test_initialisers_compile_without_warnings(prefix, compiler):
    structs = re.findall(r"#define (TRIB_\w+)_INIT", (prefix / "include/trib.h").read_text())
    assert structs
    source = "#include <trib.h>\n" + "".join(f"{name.lower()} a_{name} = {name}_INIT;\n" for name in structs)
    run(f"{compiler} -Wall -Wextra -Wpedantic -Werror -fsyntax-only -I {prefix}/include -", stdin=source)


def test_full_installation_works_away_from_the_checkout(tmp_path):
    run(["meson", "install", "--no-rebuild", "-C", BUILD, "--destdir", tmp_path])
    programs = next(tmp_path.rglob("bin/tribd")).parent
    assert {"trib", "trib-lab", "tribctl", "tribd"} <= {path.name for path in programs.iterdir()}
    assert str(ROOT) not in (programs / "trib-lab").read_text()
    library = re.search(r"libtrib\S* => (\S+)", run(["ldd", programs / "trib"]).stdout)[1]
    assert Path(library).resolve().is_relative_to(tmp_path)

    job = "trib-lab each -- sh -c 'echo 21 | trib allreduce'; tribctl port show >&2"
    done = run(f'cd /; trib-lab --hosts 2 -- sh -ec "{job}"', env={"PATH": f"{programs}:/usr/bin:/bin"})
    assert done.stdout == "42\n42\n"
    assert "h1" in done.stderr
