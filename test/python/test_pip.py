"""The wheel that scripts/python.sh built from the checkout, pip with a git URL, and docs/python.md."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from harness import ROOT, assert_self_contained, run
from manual.shell import follow_test


def test_the_wheel_needs_only_libc_and_libsodium(tmp_path):
    (wheel,) = ROOT.glob("build-python/trib-*-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert {path.name.partition("-")[0] for path in tmp_path.iterdir()} == {"trib"}
    assert (tmp_path / "trib/py.typed").exists() and not list(tmp_path.rglob("*.pyc"))
    (library,) = tmp_path.rglob("*.so")
    assert_self_contained(library, "PyInit__libtrib")


def test_pip_installs_from_a_git_url_without_dpdk(tmp_path, switch, unique):
    """Unoptimised, to save time. pkg-config is shown only what the client needs."""
    source, known = tmp_path / "source", tmp_path / "pkgconfig"
    shutil.copytree(
        ROOT,
        source,
        ignore=lambda folder, names: [
            name for name in names if folder == str(ROOT) and name.startswith(("build", ".git"))
        ],
    )
    known.mkdir()
    for file in run("pkg-config --path libxxhash libsodium").stdout.split():
        shutil.copy(file, known)
    run(f"cd {source}; git init -q; git add .; git -c user.name=test -c user.email= commit -qm test")
    pip = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--target", tmp_path / "site"]
    pip += ["--config-settings", "setup-args=-Doptimization=0", f"git+file://{source}"]
    run(pip, env={"PKG_CONFIG_LIBDIR": str(known)}, timeout=280)
    script = f"import trib; print(trib.__version__, trib.Client('{switch}').space().next('{unique}'))"
    result = run([sys.executable, "-S", "-c", script], env={"PYTHONPATH": str(tmp_path / "site")})
    assert result.stdout.split() == [run("trib --version").stdout.split()[-1], "1"]


@pytest.mark.parametrize("page", ["getting-started.md", "python.md"])
def test_the_examples_in_the_docs(page, tmp_path):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    follow_test(page, "test_the_examples_in_the_docs", tmp_path, {"PATH": path})
