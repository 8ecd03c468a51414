"""tribd and tribctl as their users run them: starting, refusing, stopping and showing."""

import json
import os
import re
import select
import shutil
import signal
import socket
import stat
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import ROOT, background, in_lab, program, run, tribctl, wait_for

# A network and mounts of the test's own, so that default ports and paths touch nothing else.
isolated = in_lab("--bridge --hosts 1")
UDP = (
    'address = "127.0.0.1"; mode = "adaptive"; control_socket = "s.sock";\n'
    'ports = ( { name = "net"; kind = "udp"; } );\n'
)
LINUX = (
    'address = "10.9.0.1"; mode = "adaptive"; control_socket = "s.sock";\n'
    'ports = ( { name = "p0"; kind = "linux"; device = "eth1"; } );\n'
)
SOCKET = Path("s.sock")
NOUNS = [
    "switch",
    "config",
    "port",
    "link",
    "vlan",
    "lldp",
    "fdb",
    "lcore",
    "counter",
    "group",
    "tree",
    "pool",
    "connection",
]
NO_CAPABILITIES = "setpriv --bounding-set=-all --inh-caps=-all"


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """The current, temporary and runtime folder. pytest's own are too long for a socket's path."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        monkeypatch.chdir(name)
        monkeypatch.setenv("TMPDIR", name)
        monkeypatch.setenv("XDG_RUNTIME_DIR", name)
        yield Path(name)


def write(text, name="t.conf"):
    Path(name).write_text(text)
    return name


def add_interfaces(*names):
    for name in names:
        run(f"ip link add {name} up type veth peer name far-{name}; ip link set far-{name} up")


def empty_the_default_socket_folder():
    """A lab shows the machine's /run/tributary, where a real switch may listen."""
    assert "TRIB_LAB" in os.environ
    run("mkdir -p /run/tributary; mount -t tmpfs tmpfs /run/tributary")


def next_line(stream):
    assert select.select([stream], [], [], 60)[0], "no output for 60 s"
    return stream.readline()


@contextmanager
def running(*arguments, stop=signal.SIGTERM):
    """A tribd that is ready, and that must stop quietly with status 0."""
    with background(["tribd", *arguments]) as process:
        assert (line := next_line(process.stderr)).startswith("tribd: ready"), line
        yield process
        process.send_signal(stop)
        status = process.wait(60)
        assert (status, process.stderr.read()) == (-stop if stop == signal.SIGKILL else 0, "")


def refusal(command, status=1):
    """The one line that a refused command prints."""
    result = run(command, status=status)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize("name", ["tribd", "tribctl"])
def test_help_and_version(name):
    assert run([name, "--help"]).stdout == run([name], status=2).stderr
    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", run([name, "--version"]).stdout)
    assert "cannot write the output" in refusal(f"{name} --help >/dev/full")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tribd --lcoal", "did you mean --local?"),
        ("tribd -x", "unknown option -x"),
        ("tribd -c", "-c needs a value"),
        ("tribd t.conf", "a file follows -c"),
        ("tribd --check", "either -c FILE or --local"),
        ("tribd -c t.conf --local", "either -c FILE or --local"),
        ("tribd -c t.conf --pool 1G", "--pool goes with --local"),
        ("tribd --local --", "a command is missing"),
        ("tribd --local --workers 17 -- true", "from 1 to 16"),
        ("tribd --local --port 4294974936 -- true", "from 1 to 65519"),
        ("tribd --local --pool lots -- true", "such as 256M"),
        ("tribctl prot show", 'did you mean "port"?'),
        ("tribctl show port", "tribctl port show"),
        ("tribctl port", "a verb is missing"),
        ("tribctl port list", 'unknown verb "list"'),
        ("tribctl reload", "tribctl config reload"),
        ("tribctl config relaod", "or tribctl config reload"),
        ("tribd --init -c t.conf", "--init stands alone"),
        ("tribctl port show p0", "takes no arguments"),
        ("tribctl state restore a", "DIRECTORY is missing; usage: tribctl state restore FILE DIRECTORY"),
        ("tribctl state backup a b", 'unexpected "b"; usage'),
        ("tribctl state backup ''", "FILE must not be empty"),
        ("tribctl --top 0 matrix show", '--top "0": give a whole number from 1 to'),
        ("tribctl matrix show --top 1 --top 2", "--top is given twice"),
        ("tribctl matrix show --top", "--top needs a value"),
        ("tribctl matrix show --cvs", "did you mean --csv?"),
        ("tribctl matrix show --csv --json", "either --csv or --json"),
        ("tribctl port show --csv", "unknown option --csv"),
        ("tribd --local --http 65536", "from 1 to 65535"),
        ("tribctl --json=1 port show", "--json takes no value"),
        ("tribctl $'\\e[2J' show", '"\\x1b[2J"'),
    ],
)
def test_wrong_usage(command, message):
    assert message in refusal(command, status=2)


@pytest.mark.sanitize
@isolated
def test_a_refused_start_gives_the_line_the_cause_and_the_way_out():
    add_interfaces("eth1")
    Path("notes").write_text("keep")
    cases = [
        ("", UDP + "worker = [0];", r':3: unknown setting "worker"; did you mean "workers"\?'),
        ("", UDP + "udp_port = 4294974936;", ":3: udp_port is 4294974936; it must be from 1 to 65519"),
        ("", UDP + "workers = [1023];", r":3: workers: CPU 1023 is missing.*choose from: \d"),
        ("", UDP + 'pool = "256G";\nhugepages = true;', r":4: .* of hugepages .* add \d+ pages"),
        ("ulimit -f 65536;", UDP + 'pool = "1G";', ":3: .*ulimit -f allows 64 MiB; lower pool"),
        ("ulimit -n 20;", UDP, r": .* open files, but ulimit -n allows 20; raise it"),
        ("", LINUX.replace("eth1", "eth9"), r':2: port "p0": no such interface "eth9" \(found: .*eth1'),
        (NO_CAPABILITIES, LINUX, ':2: port "p0": .*CAP_NET_RAW.* as root'),
        ("", UDP.replace("127.0.0.1", "192.0.2.1"), ':2: port "net": .*192.0.2.1'),
        ("", UDP.replace("s.sock", "notes"), ":1: control socket notes: it exists and is not a socket"),
        ("", UDP.replace("s.sock", "a/b/s.sock"), ":1: control socket a/b/s.sock: .*set control_socket"),
    ]
    for prefix, text, pattern in cases:
        for check in ("", "--check"):
            assert re.match(f"tribd: t.conf{pattern}", refusal(f"{prefix} tribd -c {write(text)} {check}"))
            assert not SOCKET.exists()
    assert Path("notes").read_text() == "keep"


@isolated
def test_the_examples_pass_the_check():
    empty_the_default_socket_folder()
    add_interfaces("eth1", "eth2", "eth3", "eth4")
    first_cpu = min(os.sched_getaffinity(0))
    examples = sorted((ROOT / "conf").glob("*.conf"))
    assert len(examples) >= 5
    run("for name in training default fabric; do trib keygen $name.key; done")
    for example in examples:
        text = example.read_text().replace("workers = [1]", f"workers = [{first_cpu}]")
        command = ["tribd", "--check", "-c", write(text.replace("0000:3b", "fffe:3b"))]
        if example.name == "pci.conf":
            assert "no PCI device fffe:3b:00.0" in refusal(command)
        else:
            assert run(command).stdout == "t.conf: ok\n"
    with running("-c", ROOT / "conf/udp.conf"):
        assert tribctl("port", socket=Path("tribd.sock"))[0]["kind"] == "udp"


@pytest.mark.sanitize
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
@isolated
def test_a_signal_stops_it_cleanly(stop):
    add_interfaces("eth1")
    with socket.socket(socket.AF_UNIX) as idle, running("-c", write(LINUX), stop=stop):
        assert stat.S_IMODE(SOCKET.stat().st_mode) == 0o600
        idle.connect(str(SOCKET))
        assert tribctl("port", socket=SOCKET)[0]["device"] == "eth1"
    assert not SOCKET.exists()


@isolated
def test_a_live_socket_is_refused_and_a_stale_one_replaced():
    with running("-c", write(UDP), stop=signal.SIGKILL) as first:
        assert "a running switch is using it" in refusal("tribd -c t.conf")
        assert run("tribd -c t.conf --check").stdout == "t.conf: ok\n"
        other = write(UDP.replace("s.sock", "other.sock"), "other.conf")
        assert "Address already in use" in refusal(["tribd", "-c", other])
        assert tribctl("switch", socket=SOCKET)[0]["pid"] == first.pid
    assert "nothing listens there" in refusal("tribctl --socket s.sock port show")
    with running("-c", "t.conf") as second:
        assert tribctl("switch", socket=SOCKET)[0]["pid"] == second.pid


@isolated
def test_a_restart_need_not_wait_for_the_killed_switch():
    with ExitStack() as stack:
        for _ in range(4):
            process = stack.enter_context(background(["tribd", "-c", write(UDP)]))
            assert next_line(process.stderr).startswith("tribd: ready")
            process.kill()


@isolated
def test_the_control_thread_keeps_off_a_polling_workers_cpu():
    cpus = os.sched_getaffinity(0)
    with background(["tribd", "-c", write(UDP.replace("adaptive", "poll"))]) as process:
        while not (line := next_line(process.stderr)).startswith("tribd: ready"):
            assert "warning" in line
        threads = [os.sched_getaffinity(int(task)) for task in os.listdir(f"/proc/{process.pid}/task")]
        control = os.sched_getaffinity(process.pid)
    assert {max(cpus)} in threads
    assert max(cpus) not in control or os.cpu_count() == 1


@pytest.mark.sanitize
@isolated
def test_tribctl_shows_every_noun_as_text_and_json():
    run("trib keygen a.key")
    tenants = 'tenants = ({ name = "a"; key_file = "a.key"; });'
    with running("-c", write(UDP + 'name = "交换机"; pool = "64M"; ' + tenants)):
        for noun in NOUNS[1:]:
            rows = tribctl(noun, socket=SOCKET)
            lines = run(["tribctl", noun, "show"], env={"TRIB_CONTROL": "s.sock"}).stdout.splitlines()
            assert len(lines) == (len(rows) + 1 if rows else 0)
            assert not rows or lines[0].split() == [key.upper() for key in rows[0]]
        [switch] = tribctl("switch", socket=Path("absent.sock"), switch="s")
        assert (switch["name"], switch["pool_bytes"], switch["mode"]) == ("交换机", 64 << 20, "adaptive")
        text = run("tribctl switch show --socket s.sock", env={"LC_ALL": "C"}).stdout
        assert re.search(r"^name +交换机$.*^pool_bytes +64 MiB$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.sanitize
@isolated
def test_drops_of_the_control_thread_and_the_workers_add_up():
    def short():
        return [row["count"] for row in tribctl("drop", socket=SOCKET) if row["reason"] == "short-datagram"]

    with running("-c", write(UDP)), socket.socket(type=socket.SOCK_DGRAM) as sender:
        assert short() == [0]
        for port in (7640, 7640, 7641):
            sender.sendto(b"x", ("127.0.0.1", port))
        wait_for(lambda: short() == [3], "three short datagrams")


@isolated
def test_tribctl_explains_a_missing_or_forbidden_switch():
    empty_the_default_socket_folder()
    assert "no switch is running at /run/tributary/tribd.sock" in refusal("tribctl port show")
    assert "no switch is running at x/b.sock" in refusal("tribctl --socket x/a.sock --switch b port show")
    with running("-c", write(UDP)):
        SOCKET.chmod(0)
        assert "permission denied; run" in refusal(f"{NO_CAPABILITIES} tribctl --socket s.sock port show")


def test_tribctl_needs_no_dpdk():
    assert "librte" not in run(["ldd", program("tribctl")]).stdout


@isolated
def test_plain_local_switches_are_found_and_run_side_by_side():
    empty_the_default_socket_folder()
    with running("--local") as first, running("--local", "--port", 9000, "--workers", 3) as second:
        assert tribctl("switch")[0]["pid"] == first.pid
        assert first.stdout.readline() == "export TRIB_SWITCH=127.0.0.1:7640\n"
        exports = second.stdout.readline() + second.stdout.readline()
        [shown] = json.loads(run(exports + "tribctl --json switch show").stdout)
        assert (shown["udp_port"], shown["workers"]) == (9000, 3)
        assert "choose another --port" in refusal("tribd --local --port 9000")
    assert not Path("tributary").exists()


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -9 $$"], 137),
        (["./no"], 127),
        (["/"], 126),
    ],
)
def test_local_returns_the_commands_status_and_leaves_nothing(command, status, folder):
    result = run(["tribd", "--local", "--", *command], status=status)
    assert ("cannot run" in result.stderr) == (status in (126, 127))
    assert list(folder.iterdir()) == []


def test_a_local_command_inherits_nothing_from_the_switch():
    probe = "grep -E 'Sig(Blk|Ign)|Cpus_allowed:' /proc/self/status; ls /proc/self/fd; env | sort; cat"
    script = f'exec 7</dev/null; trap "" USR1; "$@" sh -c "{probe}"'
    plain, local = (
        set(run(["bash", "-c", script, "-", *prefix], stdin="typed\n").stdout.splitlines())
        for prefix in (["env"], ["env", "tribd", "--local", "--"])
    )
    assert {"7", "typed"} <= plain <= local
    assert sorted(line.split("=")[0] for line in local - plain) == ["TRIB_CONTROL", "TRIB_JOB", "TRIB_SWITCH"]


def test_local_copes_with_closed_streams_and_a_low_soft_limit():
    command = "(ulimit -n; echo $TRIB_SWITCH; tribctl --json switch show) >out"
    run(f"ulimit -Sn 16; tribd --local -- sh -c '{command}' >&- 2>&-")
    limit, address, shown = Path("out").read_text().split("\n", 2)
    assert (limit, address) == ("16", f"127.0.0.1:{json.loads(shown)[0]['udp_port']}")


def test_nested_local_switches_share_nothing():
    show = "echo $TRIB_SWITCH $TRIB_JOB $TRIB_CONTROL"
    words = run(
        ["tribd", "--local", "--", "sh", "-c", f"{show}; tribd --local -- sh -c '{show}'"]
    ).stdout.split()
    assert len(set(words)) == 6


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_local_passes_signals_on_and_serves_until_the_command_ends(number):
    script = (
        "import os, signal, sys\n"
        f"signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])\n"
        "print('waiting', flush=True)\n"
        f"signal.sigtimedwait([{number:d}], 60)\n"
        "sys.exit(os.system('tribctl switch show') or 42)"
    )
    with background(["tribd", "--local", "--", sys.executable, "-c", script]) as process:
        assert next_line(process.stdout) == "waiting\n"
        process.send_signal(number)
        assert process.wait(30) == 42


def test_a_local_command_ends_when_its_switch_is_killed():
    with background(["tribd", "--local", "--", "sh", "-c", "echo waiting; exec sleep 100"]) as process:
        assert next_line(process.stdout) == "waiting\n"
        process.kill()
        assert next_line(process.stdout) == ""


def test_a_local_command_does_not_run_without_its_switch(folder):
    assert "lower --pool" in refusal("ulimit -f 65536; tribd --local -- touch ran")
    assert list(folder.iterdir()) == []


def test_local_works_for_an_ordinary_user_away_from_the_checkout(folder):
    for name in ("tribd", "tribctl"):
        shutil.copy(program(name), folder)
    user = []
    if os.geteuid() == 0:
        os.chown(folder, 65534, 65534)
        user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    result = run([*user, "./tribd", "--local", "--pool", "8M", "--", "./tribctl", "--json", "switch", "show"])
    assert json.loads(result.stdout)[0]["pool_bytes"] == 8 << 20
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.sanitize
def test_local_reduces():
    ranks = "for r in 0 1; do echo 2$r | TRIB_RANK=$r TRIB_SIZE=2 trib allreduce --type i32 & done; wait"
    assert run(["tribd", "--local", "--workers", 2, "--", "sh", "-c", ranks]).stdout == "41\n41\n"
