"""The trib command, against a switch on loopback."""

import itertools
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


def with_inputs(switch, folder, commands, inputs):
    """`commands` is one for each rank, or one for all. A rank whose input is None has no such file."""
    for rank, data in enumerate(inputs):
        if data is not None:
            (folder / str(rank)).write_bytes(data.encode() if isinstance(data, str) else data)
    commands = [commands] * len(inputs) if isinstance(commands, str) else commands
    return outcomes(switch, [[*words.split(), folder / str(rank)] for rank, words in enumerate(commands)])


def allreduce(switch, folder, inputs, options=""):
    return with_inputs(switch, folder, f"allreduce {options}", inputs)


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


def test_the_other_verbs_types_and_operators(switch, tmp_path):
    examples = [  # the command, each rank's input, and what each prints
        ("broadcast --root 1", [None, "1 2.5", None], ["1 2.5"] * 3),
        ("broadcast --type u8", ["", None], ["", ""]),
        ("reduce --root 2 --op prod --type i8", ["2 -3", "4 5", "16 1"], ["", "", "-128 -15"]),
        ("gather --type u64", ["1", "", "18446744073709551615 3"], ["1 18446744073709551615 3", "", ""]),
        ("allgather --type f16", ["0.1", "2049 -inf"], ["0.1 2048 -inf"] * 2),
        ("scatter --root 1", [None, "1 2 3 4"], ["1 2", "3 4"]),
        ("scatter --counts 1,0,3 --type i16", ["1 2 3 4", None, None], ["1", "", "2 3 4"]),
        ("reduce-scatter --op avg", ["1 2 3 4", "2 2 5 0"], ["1.5 2", "4 2"]),
        ("reduce-scatter --counts 0,2 --op bxor --type u16", ["1 6", "3 3"], ["", "2 5"]),
        ("alltoall", ["1 2 3 4", "5 6"], ["1 2 5", "3 4 6"]),
        (["alltoall --counts 0,3", "alltoall --counts 1,0"], ["1 2 3", "4"], ["4", "1 2 3"]),
        ("allreduce --op minloc --type bf16", ["3 1 0", "2 1 nan"], ["2\t1 1\t0 nan\t1"] * 2),
        ("reduce-scatter --op maxloc --type i64", ["3 1", "2 7"], ["3\t0", "7\t1"]),
        ("allreduce --op land --type i32", ["7 0"], ["1 0"]),
        ("allreduce --op avg --type f16", ["60000", "60000"], ["60000"] * 2),
        ("allreduce --type f32-as-bf16", ["257", "0.1"], ["256"] * 2),
    ]
    for number, (commands, inputs, printed) in enumerate(examples):
        (folder := tmp_path / str(number)).mkdir()
        expected = [(0, text and text.replace(" ", "\n") + "\n", "") for text in printed]
        assert with_inputs(switch | {"TRIB_JOB": str(number)}, folder, commands, inputs) == expected, commands


def test_ranks_that_cannot_agree_say_why_and_print_nothing(switch, tmp_path):
    examples = [  # the command, each rank's input, and rank 0's status and message
        ("scatter", ["1 2 3", None], 1, "3 numbers do not divide evenly among 2 ranks"),
        ("scatter --counts 1,1", ["1 2 3", None], 1, "adds up to 2, but the input has 3"),
        ("alltoall --counts 3", ["1 2 3", "1 2 3"], 2, "1 entries, but the group has 2 ranks"),
        ("broadcast --root 2", ["1", "1"], 2, "--root is 2, but the group has ranks 0 to 1"),
        ("broadcast", [None, "1"], 1, "cannot open"),
        (["gather --type i64", "gather"], ["1", "1"], 1, "rank 1 runs gather --type f64"),
        (["broadcast", "broadcast --root 1"], ["1", "2"], 1, "--root 1"),
    ]
    for number, (commands, inputs, status, said) in enumerate(examples):
        (folder := tmp_path / str(number)).mkdir()
        first, second = with_inputs(switch | {"TRIB_JOB": str(number)}, folder, commands, inputs)
        assert first[:2] == (status, ""), commands
        assert said in first[2]
        assert (second[0] > 0, second[1]) == (True, "")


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
    endless = ["perf", "allreduce", "--sizes", "8,8M,16M,32M", "--iterations", "300", "--timeout", "2"]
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
        fitted_us = row["fit_latency_us"] + row["bytes"] * row["fit_ns_per_byte"] / 1000
        assert fitted_us == pytest.approx(row["p50_us"], rel=row["fit_error"] + 0.01)


def test_perf_checks_every_collective(switch):
    names = re.search(r"\S+\|\S+", run("trib perf --help").stdout)[0].split("|")
    variations = ["--type u8 --op lxor --root 2", "--in-place --type f32-as-f16 --op avg --root 1"]
    assert len(names) == 14
    for name, options in itertools.product(names[1:], variations):
        words = f"perf {name} --group {name}{len(options)} --sizes 16,20000 --iterations 2 --json {options}"
        (status, stdout, stderr), *others = outcomes(switch, [words.split()] * 3)
        assert (status, stderr, others) == (0, "", [(0, "", "")] * 2), words
        assert [(row["collective"], row["checked"]) for row in json.loads(stdout)] == [(name, True)] * 2


def test_perf_table(switch):
    table = run("trib perf allreduce --size 1 --min 16 --max 100 --iterations 2", env=switch).stdout
    assert re.findall(r"^ +(\d+) .* checked$", table, re.M) == ["16", "32", "64", "100"]
    assert re.search(r"^fit: [\d.]+ us latency \+ \S+ ns per byte, within \d+% of every p50$", table, re.M)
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
    timed = dict.fromkeys(
        ["p50_us", "p99_us", "mean_us", "gbps", "fit_latency_us", "fit_ns_per_byte", "fit_error"]
    )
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
    report = run("trib doctor", env=switch | {"TRIB_UDP_OFFLOAD": "0", "TRIB_SOCKET_BUFFER": "212992"}).stdout
    assert re.search(r"^ok +switch ", report, re.M)
    assert re.search(r"^slow +buffers .*\n +fix: +unset TRIB_SOCKET_BUFFER", report, re.M)
    assert re.search(r"^slow +bursts .*\n +fix: +unset TRIB_UDP_OFFLOAD", report, re.M)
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
        ("scan", 'unknown verb "scan"'),
        ("--size 1 barrier", "the verb must come before"),
        ("barrier", "no switch is named"),
        ("barrier extra", 'unexpected argument "extra"'),
        ("barrier --op sum", 'unknown option "--op"'),
        ("barrier --rank", "--rank needs a value"),
        ("barrier --rank -1", '--rank: "-1" must be a whole number'),
        ("barrier --timeout 0", "--timeout"),
        ("barrier --timeout 0.1", "from 0.5 to 86400 seconds"),
        ("barrier --switch ::1", "IPv6"),
        ("allreduce --type f8", "one of i32, i64, f32, f64"),
        ("reduce --op band", "--op band does not take --type f64; use an integer type"),
        ("perf reduce --op avg --type u8", "use a floating-point type"),
        ("gather --op sum", 'unknown option "--op"'),
        ("allgather --root 1", 'unknown option "--root"'),
        ("scatter --counts 1,,2", "a whole number for each rank"),
        ("scatter --counts 1,-2", "a whole number for each rank"),
        ("alltoall --counts 99999999999999999999", "a whole number for each rank"),
        ("allreduce --op \x1b[2J", '"\\x1b[2J" must be one of sum, min, max'),
        ("perf", "barrier|broadcast|reduce"),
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


def test_help_names_each_verbs_own_default_group():
    for verb, group in {"allreduce": "world", "combine": "combine"}.items():
        assert re.findall(r'--group NAME +the group \("(\w+)"', run(f"trib {verb} --help").stdout) == [group]


def test_manual_has_every_option():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for verb in re.findall(r"^  ([\w-]+) ", run("trib --help").stdout, re.M):
        for option in re.findall(r"^  (--[\w-]+)", run(f"trib {verb} --help").stdout, re.M):
            assert option in pages
