"""trib-lab itself. Linux bridges stand in for the switches wherever the switch is not the subject."""

import json
import os
import pty
import re
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, background, in_lab, lab, program, run, wait_for

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []


def lines(command, **how):
    return sorted(run(command, **how).stdout.splitlines())


def reaches(address):
    return run(["ping", "-c", 1, "-W", 0.3, address], status=None).returncode == 0


def packets(host, direction):
    return int(run(f"trib-lab on {host} -- cat /sys/class/net/eth0/statistics/{direction}_packets").stdout)


@in_lab("--bridge --hosts 3")
def test_each_gives_ranks_their_places_and_a_fresh_job():
    where = "sh -c 'echo $TRIB_RANK/$TRIB_SIZE $(hostname)'"
    assert lines(f"trib-lab each -- {where}") == ["0/3 h0", "1/3 h1", "2/3 h2"]
    chosen = lines(f"trib-lab each --on h2,0-0 --ranks-per-host 2 -- {where}")
    assert chosen == ["0/4 h2", "1/4 h2", "2/4 h0", "3/4 h0"]
    assert lines(f"trib-lab on 1 -- {where}") == ["1/3 h1"]

    first, second = (set(lines("trib-lab each -- printenv TRIB_JOB")) for _ in range(2))
    assert len(first) == len(second) == 1
    assert first != second
    assert lines("trib-lab on 0 -- printenv TRIB_JOB") == lines("trib-lab on 2 -- printenv TRIB_JOB")


@in_lab("--bridge --hosts 3")
def test_each_keeps_lines_whole():
    talker = (
        "import os\nfor byte in (os.environb[b'TRIB_RANK'] * 5000 + b'\\n') * 4: os.write(1, bytes([byte]))"
    )
    expected = [rank * 5000 for rank in "012" for _ in range(4)]
    assert lines(["trib-lab", "each", "--", sys.executable, "-c", talker]) == expected
    assert lines("trib-lab each --label -- printf 'a\\nb'") == [f"[{r}] {x}" for r in range(3) for x in "ab"]


@in_lab("--bridge --hosts 3")
def test_each_copies_its_input_to_the_ranks_that_want_it():
    assert lines("trib-lab each -- wc -c", stdin="x" * 1_000_000) == ["1000000"] * 3
    assert lines("trib-lab each -n -- wc -c; cat", stdin="kept") == ["0", "0", "0", "kept"]
    assert lines("trib-lab each -- head -1 < <(yes)") == ["y"] * 3


@in_lab("--bridge --hosts 3")
def test_each_fails_but_lets_the_others_speak(tmp_path):
    script = f"""case $TRIB_RANK in
        0) echo $$ > {tmp_path}/pid; exit 7;;
        1) until [ -s {tmp_path}/pid ] && [ ! -e /proc/$(cat {tmp_path}/pid) ]; do :; done
           echo mine; exit 1;;
        2) exec sleep 600;;
    esac"""
    result = run(["trib-lab", "each", "--grace", 2, "--", "sh", "-c", script], status=7)
    assert result.stdout == "mine\n"
    assert "rank 0 on h0 failed with status 7" in result.stderr
    assert "killing 1 more" in result.stderr


def test_a_script_on_stdin_is_not_eaten_by_each():
    script = "trib-lab each -- true\npwd\nexit 5\n"
    result = run([program("trib-lab"), "--bridge"], stdin=script, status=5, env={"SHELL": "/bin/sh"})
    assert result.stdout == f"{Path.cwd()}\n"


@pytest.mark.parametrize("shape", ["", "--leaves 3 --spines 2", "--pods 2 --leaves 2 --spines 2"])
@in_lab("--bridge --hosts 6 {shape}")
def test_bridged_fabrics_connect_all_hosts_without_a_loop(shape):
    run("trib-lab each -- sh -ec 'for n in 1 2 3 4 5 6; do ping -c 1 10.77.0.$n; ping -c 1 fd77::$n; done'")
    assert packets("h5", "rx") < 500


def test_pods_are_wired_by_plane():
    shown = json.loads(
        lab("trib-lab show --json", "--bridge --hosts 8 --pods 2 --leaves 2 --spines 2").stdout
    )
    uplinks = {node["name"]: " ".join(node["uplinks"]) for node in shown}
    assert [uplinks[f"h{n}"] for n in range(8)] == [f"leaf{n}" for n in (0, 0, 1, 1, 2, 2, 3, 3)]
    assert [uplinks[f"leaf{n}"] for n in range(4)] == ["spine0 spine1"] * 2 + ["spine2 spine3"] * 2
    assert [uplinks[f"spine{n}"] for n in range(4)] == ["top0", "top1", "top0", "top1"]


@pytest.mark.parametrize("loss", [0, 0.001])
@in_lab("--bridge --hosts 2 --leaves 2 --mtu 9000,1500 --rate 100mbit --uplink-rate 1gbit --loss {loss}")
def test_links_have_their_mtu_and_rate_and_can_be_changed(loss):
    def rate(node, device):
        qdisc = json.loads(run(f"tc -n {node} -j qdisc show dev {device}").stdout)[0]
        return qdisc["options"].get("rate", 0) * 8

    assert lines("trib-lab each --label -- cat /sys/class/net/eth0/mtu") == ["[0] 9000", "[1] 1500"]
    assert (rate("h0", "eth0"), rate("leaf0", "h0")) == (10**8, 10**8)
    assert (rate("leaf1", "spine0"), rate("spine0", "leaf1")) == (10**9, 10**9)
    run("trib-lab link leaf0 h0 rate 20mbit; trib-lab link leaf1 spine0 rate none")
    assert (rate("h0", "eth0"), rate("leaf0", "h0"), rate("leaf1", "spine0")) == (2 * 10**7, 2 * 10**7, 0)

    for link in ("h1 leaf1", "spine0 leaf0"):
        run(f"trib-lab link {link} down")
        assert not reaches("h1")
        run(f"trib-lab link {link} up")
        wait_for(lambda: reaches("h1") and reaches("fd77::2"), "the link to carry packets again")


# Sends numbered datagrams to a socket on another host, a burst at a time, and prints which arrived.
LOSS_PROBE = """
import ctypes, json, socket, sys
def open_on(host):
    with open(f"/run/netns/{host}") as namespace:
        ctypes.CDLL(None).setns(namespace.fileno(), 0)
    return socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
source, target, size, burst, count = *sys.argv[1:3], *map(int, sys.argv[3:])
sender, receiver = open_on(source), open_on(target)
receiver.bind((target, 9))
receiver.setblocking(False)
sender.connect((target, 9))
sender.setsockopt(socket.SOL_UDP, 103, size)  # UDP_SEGMENT
arrived = []
for first in range(0, count, burst):
    sender.send(b"".join(n.to_bytes(8, "big").ljust(size) for n in range(first, first + burst)))
    try:
        while True:
            arrived.append(int.from_bytes(receiver.recv(8), "big"))
    except BlockingIOError:
        pass
print(json.dumps(arrived))
"""


@pytest.mark.parametrize(("source", "target", "size", "burst"), [("h0", "h1", 1472, 40), ("h1", "h0", 64, 1)])
@in_lab("--bridge --hosts 2 --loss 0.5")
def test_loss_takes_single_datagrams_at_the_stated_rate(source, target, size, burst):
    count = 200_000
    wait_for(lambda: reaches("h1"), "ARP")
    arrived = json.loads(run([sys.executable, "-c", LOSS_PROBE, source, target, size, burst, count]).stdout)
    lost = set(range(count)) - set(arrived)
    # Two links lose 0.5% each: 1,995 datagrams, with a standard deviation of about 60.
    assert 1600 < len(lost) < 2400
    assert sum(number + 1 in lost for number in lost) < len(lost) / 10


@pytest.mark.parametrize(("option", "frames"), [("", 100), ("--segment", 4000)])
@in_lab("--bridge --hosts 2 {option}")
def test_bursts_cross_whole_unless_segmented(option, frames):
    run("ping -c 1 h1")
    run([sys.executable, "-c", LOSS_PROBE, "h0", "h1", 1472, 40, 4000])
    assert frames <= packets("h1", "rx") < frames + 50


def test_hosts_keep_their_offloads_where_the_kernel_allows():
    ask = [program("trib-lab"), "--hosts", 1, "--", "ethtool", "-k", "eth0"]
    old_kernel = run(["setarch", "--uname-2.6", *ask]).stdout
    assert "tx-udp-segmentation: off" in old_kernel
    for features in (old_kernel, run(ask).stdout):
        assert "tx-checksumming: on" in features
        assert "tcp-segmentation-offload: on" in features


@in_lab("--bridge --hosts 3")
def test_mpirun_starts_ranks_on_the_hosts():
    where = "sh -c 'echo $OMPI_COMM_WORLD_RANK $(hostname) ${TRIB_RANK-unset}'"
    assert lines(f"trib-lab mpirun --plain -- {where}") == ["0 h0 unset", "1 h1 unset", "2 h2 unset"]
    assert run("trib-lab mpirun --on 1 -- printenv LD_PRELOAD").stdout.endswith("/libtrib-mpi.so\n")
    assert lines("trib-lab mpirun --plain --mpi mpich --on 1-2 -- hostname") == ["h1", "h2"]


def test_pin_keeps_hosts_off_the_last_cpu():
    cpus = sorted(os.sched_getaffinity(0))
    ask = [
        "trib-lab",
        "on",
        1,
        "--",
        sys.executable,
        "-c",
        "import os; print(sorted(os.sched_getaffinity(0)))",
    ]
    assert lab(ask, "--pin").stdout == f"{cpus[:-1]}\n"


def processes_in(pid_namespace):
    found = run("readlink /proc/[0-9]*/ns/pid", status=None).stdout.split()
    return found.count(pid_namespace)


LINGER = "setsid sleep 600 & trib-lab each -- sh -c 'readlink /proc/self/ns/pid; exec sleep 600'"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_lab(ending):
    before = run("ip -brief link; ip netns").stdout
    with background([program("trib-lab"), "--hosts", 1, "--", "sh", "-c", LINGER]) as process:
        namespace = process.stdout.readline().strip()
        assert processes_in(namespace) >= 4
        process.send_signal(ending)
        assert process.wait(30) in (128 + ending, -signal.SIGKILL)
        wait_for(lambda: processes_in(namespace) <= (ending == signal.SIGKILL), "the lab's processes to end")
    assert run("ip -brief link; ip netns").stdout == before
    assert not Path("/run/trib-lab").exists()


def test_a_lab_ends_when_sigterm_and_the_end_of_its_command_come_together():
    def child(pid):
        return run(["ps", "-o", "pid=,stat=", "--ppid", pid]).stdout.split()

    with background(["trib-lab", "--bridge", "--hosts", 1, "--", "sh", "-c", "echo; read x"]) as process:
        process.stdout.readline()
        wait_for(lambda: child(process.pid)[1][0] == "S", "the supervisor to wait")
        supervisor = int(child(process.pid)[0])
        os.kill(supervisor, signal.SIGSTOP)
        wait_for(lambda: child(process.pid)[1][0] == "T", "the supervisor to stop")
        print(file=process.stdin, flush=True)
        wait_for(lambda: child(supervisor)[1][0] == "Z", "the command to end")
        os.kill(supervisor, signal.SIGTERM)
        os.kill(supervisor, signal.SIGCONT)
        assert process.wait(10) == 0


def test_ctrl_c_at_a_terminal_ends_the_lab():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(program("trib-lab"), ["trib-lab", "--bridge", "--hosts", "1", "--", "sh", "-c", LINGER])
    with open(terminal, "r+b", buffering=0) as screen:
        namespace = screen.readline().decode().strip()
        screen.write(b"\x03")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert namespace.startswith("pid:")
    assert processes_in(namespace) == 0


def test_two_labs_run_side_by_side():
    script = "trib-lab link h1 leaf0 down; echo up; read -r _; ping -c 1 leaf0; ! ping -c 1 -W 0.3 h1"
    with background([program("trib-lab"), "--", "sh", "-ec", script]) as first:
        assert first.stdout.readline() == "up\n"
        lab("ping -c 1 h1; trib-lab kill")
        first.communicate("\n", 60)
        assert first.returncode == 0


@pytest.mark.sanitize
@pytest.mark.parametrize("kinds", ["linux", "af_packet", "af_xdp", "tap", "udp", "tap,af_packet,linux"])
@in_lab("--hosts 3 --port {kinds}")
def test_ports_come_back_after_kill_and_start(kinds):
    pings = "trib-lab each -- sh -ec 'ping -c 1 -w 20 leaf0; ping -c 1 -w 20 h2'"
    run(pings)
    pid = run("trib-lab pid").stdout.strip()
    assert "already running" in run("trib-lab start", status=1).stderr
    run("trib-lab kill")
    assert not Path("/proc", pid).exists()
    assert "leaf0 is not running" in run("trib-lab kill leaf0", status=1).stderr
    assert reaches("h1") == (kinds == "udp")
    run("trib-lab start")
    run(pings)
    assert run("trib-lab log").stdout.count("tribd: ready") == 2


@in_lab("--hosts 3")
def test_a_link_stays_down_over_a_restart():
    run("trib-lab link h1 leaf0 down; trib-lab restart; ping -c 1 -w 20 h2")
    assert not reaches("h1")
    run("trib-lab link h1 leaf0 up")
    wait_for(lambda: reaches("h1"), "the link to carry packets again")


@in_lab("--leaves 2 --workers 2,1 --pool 32M --tenant a:8M:2 --tenant b --setting ageing=7")
def test_options_reach_the_switches():
    files = [Path(f"/run/trib-lab/{name}.conf").read_text() for name in ("leaf0", "leaf1", "spine0")]
    assert [len(json.loads(re.search("workers = (.*);", text)[1])) for text in files] == [2, 1, 2]
    tenants = (
        r'\{ name = "a"; key_file = "[^"]+"; quota = "8M"; priority = 2; \}',
        r'\{ name = "b"; key_file = "[^"]+"; \}',
    )
    for wanted in ('pool = "32M"', *tenants, "ageing = 7;"):
        assert all(re.search(wanted, text) for text in files)
    assert os.environ["TRIB_SWITCH"] == "10.77.255.101:7640"


def test_a_switch_that_cannot_start_shows_its_log():
    result = lab("echo ran", "--setting no_such_setting=1", status=1)
    assert result.stdout == ""
    assert "leaf0 failed to start" in result.stderr
    assert "no_such_setting" in result.stderr


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("ulimit -c 0; kill -ABRT $(trib-lab pid); while trib-lab pid; do :; done", "leaf0 died of signal 6"),
        ("echo '==9==ERROR: LeakSanitizer: leaks' >> $TRIB_LAB/leaf0.log", "printed a sanitizer report"),
        ("echo 'a.c:1:2: runtime error: shift' >> $TRIB_LAB/leaf0.log; trib-lab kill", "a.c:1:2"),
    ],
)
def test_a_sick_switch_fails_the_lab(script, complaint):
    assert complaint in lab(script, "--hosts 1", status=1).stderr


def test_an_installed_lab_needs_neither_root_nor_the_checkout():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder])
        launcher = next(Path(folder).rglob("bin/trib-lab"))
        assert str(ROOT) not in launcher.read_text()
        command = [launcher, "--rate", "1gbit", "--loss", 0.001, "--", "ping", "-c", 1, "-w", 20, "h3"]
        run([*NOBODY, "env", "-C", folder, "-i", "PATH=/usr/bin:/bin", *command])


def test_refused_namespaces_are_explained():
    # In a user namespace that maps nobody, the kernel lets no further one be made.
    result = run([shutil.which("unshare"), "--user", program("trib-lab"), "--", "true"], status=1)
    assert "refuses the namespaces" in result.stderr
    assert "tribd --local" in result.stderr


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--hosts 0", "from 1 to 1000"),
        ("--port linux,vfio", "'vfio' is not a port kind"),
        ("--rate 500", "such as 500mbit"),
        ("--loss nan", "percentage"),
        ("--mtu 1500,", "'' is not a whole number"),
        ("--tenant 'a\"b'", "NAME[:QUOTA[:PRIORITY]]"),
        ("--port-setting vlan=10", "such as h0:vlan=10"),
        ("--hosts 2 --port-setting h2:vlan=10", "choose from all, h0, h1"),
        ("--add-port leaf1:mtu=1", "no switch 'leaf1'"),
        ("--leaves 2 --spines 0", "at least one spine"),
        ("--leaves 2 --port udp", "one switch"),
        ("--pods 20 --leaves 20", "400 leaf switches are too many"),
        ("hostname", "goes after `--`"),
        ("each -- true", "only inside a lab"),
        ("--bridge -- trib-lab each true", "must follow `--`"),
        ("--bridge -- trib-lab on 4 -- true", "0 to 3"),
        ("--bridge -- trib-lab each --on 3-1 -- true", "runs backwards"),
        ("--bridge -- trib-lab link h0 h1 down", "no link between"),
        ("--bridge -- trib-lab link h0 leaf0 loss 1", "start it with --wire"),
        ("--setting leaf1:ageing=2", "no switch 'leaf1'"),
        ("--bridge -- trib-lab kill", "Linux bridges"),
    ],
)
def test_wrong_usage_is_explained(words, complaint):
    assert complaint in run(f"trib-lab {words}", status=2).stderr
