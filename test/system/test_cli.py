"""The trib command, against a switch on loopback."""

import json
import re
import signal
import socket
from contextlib import ExitStack, contextmanager

import pytest

from harness import BUILD, ROOT, background, lab, run, tribctl, wait_for

pytestmark = pytest.mark.sanitize

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none"
NO_FILE = {"TRIB_CONFIG": "/dev/null"}


@pytest.fixture
def switch():
    """The environment that `tribd --local` gives its command."""
    with background(["tribd", "--local", "--", "sh", "-c", "env | grep ^TRIB_; echo; cat"]) as tribd:
        lines = iter(tribd.stdout.readline, "\n")
        yield NO_FILE | dict(line.rstrip("\n").split("=", 1) for line in lines)
        tribd.communicate("", 30)
        assert tribd.returncode == 0


@contextmanager
def ranks(switch, commands):
    with ExitStack() as stack:
        size = str(len(commands))
        yield [
            stack.enter_context(
                background(["trib", *words], switch | {"TRIB_RANK": str(rank), "TRIB_SIZE": size})
            )
            for rank, words in enumerate(commands)
        ]


def outcomes(switch, commands):
    """Each rank's status, stdout and stderr."""
    with ranks(switch, commands) as started:
        said = [process.communicate("", 60) for process in started]
        return [(process.returncode, *texts) for process, texts in zip(started, said, strict=True)]


def allreduce(switch, folder, inputs, options=""):
    for rank, data in enumerate(inputs):
        (folder / str(rank)).write_bytes(data.encode() if isinstance(data, str) else data)
    return outcomes(
        switch, [["allreduce", *options.split(), folder / str(rank)] for rank in range(len(inputs))]
    )


@pytest.mark.parametrize(
    ("options", "inputs", "result"),
    [
        ("", ["0.1 1 -0.0 inf", "0.2 2 -0.0 -inf"], "0.30000000000000004 3 -0 nan"),
        ("--type f32", ["0.1 16777216", "0.2 1"], "0.3 16777216"),
        ("--type=i32", ["2147483647 5", "1 -7"], "-2147483648 -2"),
        ("--type i64 --op max", ["9007199254740993 -5", "9007199254740992 -6"], "9007199254740993 -5"),
        ("--op min", ["0 nan 3", "-0 1 2", "0 1 4"], "-0 nan 2"),
        ("", ["\ufeff1\r\n\r\n2\r\n", "10\r\n20\r\n".encode("utf-16"), "100 200"], "111 222"),
        ("", ["", "\n"], ""),
    ],
)
def test_allreduce(switch, tmp_path, options, inputs, result):
    lines = "".join(f"{number}\n" for number in result.split())
    assert allreduce(switch, tmp_path, inputs, options) == [(0, lines, "")] * len(inputs)


def test_many_numbers_from_a_pipe(switch):
    numbers = "".join(f"{n * 0.37!r}\n" for n in range(1, 100_000) if n * 0.37 % 1)
    assert run("trib allreduce --size 1", stdin=numbers, env=switch).stdout == numbers


def test_bad_input_fails_every_rank_long_before_the_join_timeout(switch, tmp_path):
    good, bad = allreduce(switch | {"TRIB_JOIN_TIMEOUT": "3600"}, tmp_path, ["1\n2\n", "1\n\n1,5\n"])
    assert bad[:2] == good[:2] == (1, "")
    assert 'line 3: "1,5" is ambiguous' in bad[2]
    assert "rank 1" in good[2]


def test_counts_that_differ_fail_every_rank(switch, tmp_path):
    for status, stdout, stderr in allreduce(switch, tmp_path, ["1 2", "1 2 3"]):
        assert (status, stdout) == (1, "")
        assert "rank" in stderr


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_lost_output_is_a_failure(switch, redirection):
    done = run(f"trib allreduce --size 1 {redirection}", stdin="1", env=switch, status=1)
    assert "cannot write to standard output" in done.stderr


def group_is_known(switch):
    return tribctl("group", socket=switch["TRIB_CONTROL"])


def test_barrier_waits_for_the_last_rank(switch):
    with background("trib barrier --rank 0 --size 2", switch) as first:
        wait_for(lambda: group_is_known(switch), "rank 0 to join")
        assert first.poll() is None
        run("trib barrier --rank 1 --size 2", env=switch)
        assert first.wait(30) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_rank_and_the_other_is_told(switch, number):
    endless = ["perf", "allreduce", "--sizes", "8,64K", "--iterations", "3000", "--timeout", "2"]
    with ranks(switch, [endless, endless]) as (first, second):
        wait_for(lambda: first.stdout.readline().split()[0] == "8", "the first size to be measured")
        second.send_signal(number)
        assert second.wait(30) == -number
        assert first.wait(30) == 1
        assert "rank 1" in first.stderr.read()


@pytest.mark.parametrize("options", ["", "--in-place --type i64 --op min", "--type f64 --op max"])
def test_perf_json(switch, options):
    words = f"perf allreduce --sizes 0,8,1K,1000008 --iterations 3 --json {options}".split()
    (status, stdout, _), *others = outcomes(switch, [words] * 3)
    assert (status, others) == (0, [(0, "", "")] * 2)
    rows = json.loads(stdout)
    assert [row["bytes"] for row in rows] == [0, 8, 1024, 1000008]
    for row in rows:
        assert (row["collective"], row["ranks"], row["iterations"], row["checked"]) == (
            "allreduce",
            3,
            3,
            True,
        )
        assert row["gbps"] == pytest.approx(row["bytes"] * 8 / row["p50_us"] / 1000, rel=0.01)
        assert row["p50_us"] <= row["p99_us"]


def test_perf_table(switch):
    table = run("trib perf allreduce --size 1 --min 16 --max 100 --iterations 2", env=switch).stdout
    assert re.findall(r"^ +(\d+) .* checked$", table, re.M) == ["16", "32", "64", "100"]
    assert "barrier, 1 rank" in run("trib perf barrier --size 1 --iterations 2", env=switch).stdout


def test_perf_refuses_a_size_past_the_memory(switch):
    assert (
        "too little memory"
        in run("trib perf allreduce --size 1 --sizes 900000G", env=switch, status=1).stderr
    )


def test_mpi_peer_prints_the_same_json(switch):
    options = "allreduce --sizes 8,64K --iterations 2 --json"
    ours = json.loads(run(f"{MPIRUN} -n 2 trib perf {options}", env=switch).stdout)
    leaks_allowed = {"ASAN_OPTIONS": "detect_leaks=0"}  # Open MPI's own
    peers = json.loads(run(f"{MPIRUN} -n 2 {BUILD}/test/bench/mpi-perf {options}", env=leaks_allowed).stdout)
    timed = dict.fromkeys(["p50_us", "p99_us", "mean_us", "gbps"])
    assert [row | timed for row in ours] == [row | timed for row in peers]
    assert [list(row) for row in ours] == [list(row) for row in peers]


@pytest.mark.parametrize(
    ("launcher", "rank"), [(MPIRUN, "OMPI_COMM_WORLD_RANK"), ("mpiexec.hydra -launcher fork", "PMI_RANK")]
)
@pytest.mark.parametrize("around", [{"TRIB_JOB": ""}, {}, {"TRIB_RANK": "0", "TRIB_SIZE": "1"}])
def test_two_identical_jobs_stay_apart(switch, tmp_path, launcher, rank, around):
    """Both jobs' rank 0 are in the switch at once, before either rank 1 starts."""
    gate = tmp_path / "gate"
    script = f"while [ ${rank} = 1 -a ! -e {gate} ]; do sleep 0.02; done; echo $VALUE | trib allreduce"
    command = [*launcher.split(), "-n", "2", "sh", "-c", script]
    with ExitStack() as stack:
        jobs = []
        for value in "1", "10":
            jobs.append(stack.enter_context(background(command, switch | around | {"VALUE": value})))
            wait_for(lambda: len(group_is_known(switch)) == len(jobs), "a group for each job")
        gate.touch()
        assert [job.communicate(None, 60)[0] for job in jobs] == ["2\n2\n", "20\n20\n"]


def test_rank_set_inside_a_launcher_wins(switch):
    inner = "echo 5 | TRIB_JOB=own$OMPI_COMM_WORLD_RANK TRIB_RANK=0 TRIB_SIZE=1 trib allreduce"
    assert run(f"{MPIRUN} -n 2 sh -c '{inner}'", env=switch).stdout == "5\n5\n"


def test_switch_from_the_client_file(switch, tmp_path):
    file = tmp_path / "client.conf"
    file.write_text(f"switch = {switch['TRIB_SWITCH'].replace('127.0.0.1', 'localhost')}\r\n", "utf-8-sig")
    assert run("trib allreduce --group g --size 1", stdin="4", env={"TRIB_CONFIG": str(file)}).stdout == "4\n"


def test_doctor_names_what_slows_a_host(switch):
    report = run("trib doctor", env=switch | {"TRIB_OFFLOAD": "0", "TRIB_SOCKET_BUFFER": "212992"}).stdout
    assert re.search(r"^ok +switch ", report, re.M)
    assert re.search(r"^slow +buffers .*\n +fix: +unset TRIB_SOCKET_BUFFER", report, re.M)
    assert re.search(r"^slow +bursts .*\n +fix: +unset TRIB_OFFLOAD", report, re.M)
    assert "1048576 bytes came back exact" in report


def test_doctor_reads_a_real_interface():
    report = lab("ip link set eth0 mtu 1400; ethtool -K eth0 gso off; trib doctor", "--hosts 1").stdout
    assert "1400 bytes crossed" in report
    assert "ip link set eth0 mtu 1500" in report
    assert "ethtool -K eth0 gso on" in report


def test_a_silent_switch_is_named():
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        env = NO_FILE | {"TRIB_SWITCH": address, "TRIB_TIMEOUT": "0.5"}
        assert address in run("trib barrier --group g --size 1", env=env, status=1).stderr
        assert re.search(
            f"^FAILED +switch .*{address}.*\n +fix:", run("trib doctor", env=env, status=1).stdout
        )


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "usage: trib VERB"),
        ("reduce", 'unknown verb "reduce"'),
        ("--size 1 barrier", "the verb must come before"),
        ("barrier", "no switch is named"),
        ("barrier extra", 'unexpected argument "extra"'),
        ("barrier --op sum", 'unknown option "--op"'),
        ("barrier --rank", "--rank needs a value"),
        ("barrier --rank -1", '--rank: "-1" must be a whole number'),
        ("barrier --timeout 0", "--timeout"),
        ("barrier --timeout 0.1", "from 0.5 to 86400 seconds"),
        ("barrier --switch ::1", "IPv6"),
        ("allreduce --type f16", "one of i32, i64, f32, f64"),
        ("allreduce --op \x1b[2J", '"\\x1b[2J" must be one of sum, min, max'),
        ("perf", "allreduce or barrier"),
        ("perf allreduce --sizes 6", "no whole number of f32"),
        ("perf allreduce --sizes 8,", "a list of up to 64 sizes"),
        ("perf allreduce --sizes 99999999999999999999", "a list of up to 64 sizes"),
        ("perf allreduce --sizes 8 --max 1M", "either --sizes"),
        ("perf allreduce --min 1M --max 1K", "is above --max"),
        ("perf allreduce --iterations 0", "from 1 to"),
    ],
)
def test_wrong_usage(words, said):
    done = run(["trib", *words.split()], env=NO_FILE, status=2)
    assert said in done.stderr
    assert done.stdout == ""


def test_manual_has_every_option_and_a_working_example():
    manual = (ROOT / "docs/client.md").read_text()
    both_pages = manual + (ROOT / "docs/coordination.md").read_text()
    for verb in re.findall(r"^  (\w+) ", run("trib --help").stdout, re.M):
        for option in re.findall(r"^  (--[\w-]+)", run(f"trib {verb} --help").stdout, re.M):
            assert option in both_pages
    command, output = re.search(r"```console\n\$ (.*?)\n(.*?)```", manual, re.S).groups()
    assert run(command, env=NO_FILE).stdout == output
