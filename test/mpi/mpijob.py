"""Starts MPI jobs in a lab, and reads what the library and the switch say about them."""

import re
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, ROOT, Result, background, run, tribctl, wait_for

CHECK = {"openmpi": "mpi-check", "mpich": "mpi-check-mpich"}
LIBRARY = {
    "openmpi": BUILD / "client/mpi/libtrib-mpi.so",
    "mpich": BUILD / "client/mpi/libtrib-mpi-mpich.so",
}
KINDS = {
    *("barrier", "bcast", "reduce", "allreduce", "reduce_scatter", "gather", "scatter", "allgather"),
    *("alltoall", "gatherv", "scatterv", "allgatherv", "alltoallv"),
}
SETTINGS = {
    "TRIB_MPI_OFFLOAD": "all",
    "TRIB_MPI_REPORT": "1",
    "OMPI_MCA_op": "^avx",  # which saturates 8- and 16-bit sums
}
ROW = re.compile(r"^trib-mpi: (\w+) +(\d+) +(\d+) *(.*)$", re.M)


def mpirun(command, options="", mpi="openmpi", status=0, **env):
    return run(f"trib-lab mpirun --mpi {mpi} {options} -- {command}", env=SETTINGS | env, status=status)


def check(scenarios, options="", mpi="openmpi", **how):
    return mpirun(f"{CHECK[mpi]} {scenarios}", options, mpi, **how)


def fortran(name, mpi, interface, folder):
    """Compiles test/mpi/NAME.F90 into the folder, and returns the program."""
    flags = f"-O0 -w -fallow-argument-mismatch -ffree-line-length-none -D{interface} -D{mpi}"
    run(f"mpifort.{mpi} {flags} {ROOT}/test/mpi/{name}.F90 -o {folder}/{name}")
    return folder / name


def offloaded(result):
    """The report's offloaded calls, by collective."""
    return {kind: int(calls) for kind, calls, _, _ in ROW.findall(result.stderr) if int(calls)}


def passed(result):
    """The report's other calls, by collective and reason."""
    calls = {}
    for kind, _, total, why in ROW.findall(result.stderr):
        reasons = {text: int(count) for text, count in re.findall(r"(\w[^;]*): (\d+)", why)}
        assert sum(reasons.values()) == int(total)
        calls |= {kind: reasons} if reasons else {}
    return calls


def warnings(result):
    lines = [line for line in result.stderr.splitlines() if line.startswith("trib-mpi: ")]
    return [line for line in lines if not ROW.match(line) and "passed on  why" not in line]


def operations(switch=None):
    return sum(group["operations"] for group in tribctl("group", switch))


def wait_until_ended():
    wait_for(lambda: all(g["state"] in ("ended", "failed") for g in tribctl("group")), "the groups to end")


def assert_switch_did(result, switch=None):
    """Every call that the report counts as offloaded was at least one operation of the switch."""
    wait_until_ended()
    assert 0 < sum(offloaded(result).values()) <= operations(switch)
    assert not warnings(result)


class Loop:
    """`mpi-check loop`, which runs in the current folder until it is told to stop."""

    def __init__(self, process):
        self.process = process

    def pid(self, rank):
        return int(Path(f"pid.{rank}").read_text())

    def wait_for_work(self):
        def done():
            return sum(group["operations"] for group in tribctl("group") if group["state"] == "active")

        before = done()
        wait_for(lambda: done() > before + 150, "more operations")

    def finish(self):
        Path("stop").touch()
        return self.wait()

    def wait(self):
        stdout, stderr = self.process.communicate(timeout=60)
        return Result(self.process.args, self.process.returncode, stdout, stderr)


@contextmanager
def loop(options="", **env):
    with background(f"exec trib-lab mpirun {options} -- mpi-check loop", SETTINGS | env) as process:
        job = Loop(process)
        job.wait_for_work()
        yield job
