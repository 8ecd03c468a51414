"""Settings, starting without a switch, and preloading where the library does not belong."""

import pytest
from mpijob import CHECK, LIBRARY, assert_switch_did, check, mpirun, offloaded, operations, passed, warnings

from harness import background, in_lab, run

NO_SWITCH = "10.77.0.1:9"  # a host of the lab, on which nothing listens


def on_rank(rank, setting, command):
    return f"sh -c '[ $OMPI_COMM_WORLD_RANK != {rank} ] || export {setting}; exec {command}'"


@in_lab("--hosts 2")
def test_calls_stay_on_the_host_by_collective_and_size():
    result = check("sizes=4096", TRIB_MPI_OFFLOAD="all=off, bcast=16-1K")
    assert offloaded(result) == {"bcast": 7}
    assert passed(result) == {
        "bcast": {"size set to stay on the host": 6},
        "allreduce": {"set to stay on the host": 13},
    }
    assert_switch_did(result)

    young = check("churn=4 sums=5", TRIB_MPI_JOIN_AFTER="1")
    assert passed(young) == {"allreduce": {"before TRIB_MPI_JOIN_AFTER": 4}}
    assert offloaded(young) == {"allreduce": 5}


@in_lab("--hosts 4")
def test_nothing_needs_setting_and_nothing_is_printed():
    result = check("sizes=512", TRIB_MPI_OFFLOAD="", TRIB_MPI_REPORT="")
    assert (result.stdout, result.stderr) == ("", "")
    assert operations() == 10  # the allreduces, and none of the small broadcasts


@in_lab("--hosts 3")
def test_ranks_with_different_settings_agree():
    command = on_rank(1, "TRIB_MPI_OFFLOAD=all,bcast=-64 TRIB_MPI_REPORT=1", "mpi-check sizes=256")
    result = mpirun(command, TRIB_MPI_OFFLOAD="allreduce=off,bcast=8-", TRIB_MPI_REPORT="")
    assert offloaded(result) == {"bcast": 4}
    [warning] = warnings(result)
    assert "differs between ranks" in warning


@in_lab("--hosts 3")
def test_a_wrong_setting_ends_the_job():
    result = mpirun(on_rank(2, "TRIB_MPI_OFFLOAD=broadcast", "mpi-check sums=1"), status=2)
    [error] = warnings(result)
    assert 'rank 2: TRIB_MPI_OFFLOAD: there is no collective "broadcast" (known: all, barrier, bcast' in error


MISSING = {
    "none named": (None, "TRIB_SWITCH=", "no switch is named"),
    "none answers": (None, f"TRIB_SWITCH={NO_SWITCH} TRIB_MPI_DEBUGGER=1", NO_SWITCH),
    "one rank reaches none": (2, f"TRIB_SWITCH={NO_SWITCH}", "rank 2 has no switch"),
    "ranks do not meet": (2, "TRIB_TENANT=other", "rank 0 has no switch"),
}


@pytest.mark.parametrize(("rank", "setting", "cause"), MISSING.values(), ids=MISSING)
@in_lab("--hosts 3 --tenant default --tenant other")
def test_without_a_switch_everything_is_passed_on(rank, setting, cause):
    program = "mpi-check sums=3 churn=2"
    command = on_rank(rank, setting, program) if rank else f"env {setting} {program}"
    quick = {"TRIB_TIMEOUT": "2", "TRIB_JOIN_TIMEOUT": "1", "TRIB_CONFIG": "/dev/null"}
    result = mpirun(command, **quick)
    [warning] = warnings(result)
    assert "all collectives go to the host's MPI" in warning
    assert cause in warning
    assert passed(result) == {"allreduce": {"no switch": 5}}
    assert operations() == 0

    if "TRIB_SWITCH" in setting:
        [error] = warnings(mpirun(command, status=1, TRIB_MPI_REQUIRE="1", **quick))
        assert "TRIB_MPI_REQUIRE is set" in error
        assert cause in error


@in_lab("--hosts 2")
def test_ranks_that_cannot_share_memory():
    # A /proc without the leader in it, as a container of its own would give the rank.
    hide = "mount --bind $TRIB_LAB/empty /proc/$(cat $TRIB_LAB/leader)/fd"
    script = f"""
        case $OMPI_COMM_WORLD_RANK in
        0) echo $$ >$TRIB_LAB/new; mv $TRIB_LAB/new $TRIB_LAB/leader ;;
        1) until [ -f $TRIB_LAB/leader ]; do sleep 0.05; done
           exec unshare -m sh -c '{hide}; exec mpi-check sums=2' ;;
        esac
        exec mpi-check sums=2"""
    run("mkdir $TRIB_LAB/empty; cat >$TRIB_LAB/rank.sh", stdin=script)
    result = mpirun("sh $TRIB_LAB/rank.sh", "--ranks-per-host 2")
    assert passed(result) == {"allreduce": {"no shared memory": 2}}
    [warning] = warnings(result)
    assert "rank 1: cannot share memory" in warning


@pytest.mark.parametrize("mpi", LIBRARY)
def test_preloading_into_other_programs_is_harmless(mpi):
    result = run("echo 1 2 | tr 1 3; /usr/bin/python3 -c 'print(4)'", env={"LD_PRELOAD": str(LIBRARY[mpi])})
    assert (result.stdout, result.stderr) == ("3 2\n4\n", "")


@pytest.mark.parametrize(
    ("library", "command"),
    [
        ("mpich", [CHECK["openmpi"]]),
        ("openmpi", [CHECK["mpich"]]),
        ("mpich", ["/usr/bin/python3", "-c", "from mpi4py import MPI"]),
    ],
)
def test_the_wrong_mpi_is_a_clear_error(library, command):
    [error] = run(command, env={"LD_PRELOAD": str(LIBRARY[library])}, status=1).stderr.splitlines()
    assert f"{LIBRARY[library]} was built for " in error
    assert "libmpi.so" in error
    assert "libmpich.so" in error
    assert "-Dmpicc=" in error


@pytest.mark.soak
@in_lab("--hosts 2")
def test_a_rank_without_the_library_is_explained():
    with background(f"exec trib-lab mpirun -- {on_rank(1, 'LD_PRELOAD=', 'mpi-check sums=1')}") as job:
        assert "Is the library preloaded into every rank" in job.stderr.readline()
