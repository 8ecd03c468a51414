"""The README's commands in a clean Debian 12 root: as root, and then as a user who has no sudo."""

import re
import shlex

import pytest

from harness import ROOT, run
from manual.pages import blocks
from roots import Root

HOMES = {"root": "/root", "newcomer": "/home/newcomer"}
PATHS = {"root": "/usr/sbin:/usr/bin:/sbin:/bin", "newcomer": "/usr/local/bin:/usr/bin:/bin"}


def readme_commands():
    """The demo, the tests, and all the other lines."""
    lines = "".join(block.text for block in blocks(ROOT / "README.md") if block.language == "sh").splitlines()
    (demo,) = [line for line in lines if line.startswith("./run demo")]
    (tests,) = [line for line in lines if line.startswith("./run test")]
    return demo, tests, "\n".join(line for line in lines if line not in (demo, tests))


DEMO, TESTS, OTHERS = readme_commands()


def shell(root, user, script, **how):
    """Runs a script in the user's own copy of the tree."""
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
    login = ["env", "-i", f"HOME={HOMES[user]}", f"PATH={PATHS[user]}", "bash", "-eo", "pipefail", "-c"]
    done = root.run(shlex.join([*become, *login, f"cd ~/tributary\n{script}"]), **how)
    print(f"{user}$ {script}\n{done.stderr[-2000:]}{done.stdout}")
    return done


def named_packages(message):
    (names,) = re.findall(r"(?m)^run: .*As root, run: .*apt-get install (.*)", message)
    return {name for name in names.split() if not name.startswith("-")}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """The root, and what the user is told in it before anything is installed."""
    root = Root(tmp_path_factory.mktemp("readme") / "root")
    root.run("echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/quick; useradd --create-home newcomer")
    for home in HOMES.values():
        tree = shlex.quote(f"{root.path}{home}/tributary")
        pack = f"tar -c -C {shlex.quote(str(ROOT))} --anchored --exclude='./build*' --exclude='./.*' ."
        run(f"mkdir {tree}; {pack} | tar -x -C {tree}")
    root.run("chown -R newcomer: ~newcomer")
    return root, shell(root, "newcomer", DEMO, status=None)


@pytest.fixture(scope="module")
def demos(clean):
    """Root goes first, and so installs the packages. The user needs no network."""
    root, _ = clean
    return {user: shell(root, user, DEMO, online=user == "root") for user in HOMES}


def test_a_user_is_told_what_root_must_install(clean, demos):
    _, refused = clean
    (installed,) = re.findall(r"(?m)^run: installing (.*)", demos["root"].stderr)
    assert refused.returncode == 1
    assert named_packages(refused.stderr) == set(installed.split())


@pytest.mark.parametrize("user", HOMES)
def test_the_demo_runs_in_a_lab(demos, user):
    assert demos[user].stdout.count("and got 10 60 1\n") == 4
    assert re.search(r"(?m)^h3 .*forwarding", demos[user].stdout)


@pytest.mark.parametrize("user", HOMES)
@pytest.mark.usefixtures("demos")
def test_the_other_commands(clean, user):
    root, _ = clean
    printed = shell(root, user, OTHERS).stdout.split()
    assert [printed.count(total) for total in ("4", "8", "12")] == [4, 4, 4]
    assert "ports = (" in (root.path / f".{HOMES[user]}/tributary/tor.conf").read_text()


@pytest.mark.usefixtures("demos")
def test_a_user_can_build_and_is_told_what_the_tests_need(clean):
    root, _ = clean
    assert "/home/newcomer/tributary/build/bin" in shell(root, "newcomer", "./run build").stderr
    told = shell(root, "newcomer", TESTS, status=1).stderr
    assert "some tests need root" in told
    assert "python3-pytest" in named_packages(told)
