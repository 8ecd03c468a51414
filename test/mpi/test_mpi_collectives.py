"""Results: every collective, datatype and operator, from C, on every way of placing ranks."""

import pytest
from mpijob import KINDS, assert_switch_did, check, offloaded, operations, passed, wait_until_ended

from harness import in_lab, tribctl

# 50,000 units fill more than one piece of a reduction through shared memory.
PLACEMENTS = {
    "a rank on each host": ("--hosts 3", "", 3000),
    "hosts with several ranks": ("--hosts 2", "--ranks-per-host 2", 50000),
}


def assert_all_offloaded(result):
    assert set(offloaded(result)) == KINDS
    assert not passed(result)
    assert_switch_did(result)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize(("hosts", "ranks", "units"), PLACEMENTS.values(), ids=PLACEMENTS)
@in_lab("{hosts}")
def test_every_collective(mpi, hosts, ranks, units):
    units = units if mpi == "openmpi" else 3000
    assert_all_offloaded(check(f"collectives={units} progress", ranks, mpi))
    # One rank of each host is the switch's peer.
    assert {group["size"] for group in tribctl("group") if group["name"] == "world"} == {int(hosts[-1])}


@in_lab("--hosts 3 --bridge")
def test_the_host_mpi_gives_what_the_checks_expect():
    assert check("collectives=300 progress floats passed", "--plain").stderr == ""


@in_lab("--hosts 3 --leaves 2 --loss 0.5")
def test_across_racks_with_loss():
    assert_all_offloaded(check("collectives=3000", "--ranks-per-host 2"))
    assert operations("spine0") > 0


@in_lab("--hosts 1")
def test_ranks_of_one_host():
    alone = check("sums=5", "--ranks-per-host 3", TRIB_MPI_OFFLOAD="")
    assert passed(alone) == {"allreduce": {"all ranks on one host": 5}}
    assert operations() == 0
    assert_all_offloaded(check("collectives=300", "--ranks-per-host 3"))

    check("sums=5", "--ranks-per-host 3", TRIB_MPI_SHARED_MEMORY="0")
    wait_until_ended()
    assert [group["operations"] for group in tribctl("group") if group["size"] == 3] == [5]


@in_lab("--hosts 3")
def test_floats_repeat_bit_for_bit():
    runs = [check("floats floats", "--ranks-per-host 2") for _ in range(2)]
    hashes = (runs[0].stdout + runs[1].stdout).split()
    assert len(hashes) == 24
    assert len(set(hashes)) == 1
    assert operations() == 4


@pytest.mark.parametrize(
    ("mpi", "ranks", "rounds"), [("openmpi", "--ranks-per-host 2", 4), ("openmpi", "", 4), ("mpich", "", 2)]
)
@in_lab("--hosts 2")
def test_threads(mpi, ranks, rounds):
    result = check(f"threads={rounds}", ranks, mpi)
    assert not passed(result)
    assert_switch_did(result)


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@in_lab("--hosts 2")
def test_what_the_switch_cannot_do_is_passed_on(mpi):
    result = check("passed", mpi=mpi)
    assert passed(result) == {
        "allreduce": {
            "user-defined operator": 1,
            "type not offloaded with this operator": 3,
            "one rank": 2,
            "intercommunicator": 2,
            "communicator being freed": 2,
        },
        "bcast": {"no data": 1, "invalid arguments": 2},
    }
    assert offloaded(result) == {"allreduce": 1, "barrier": 1}
    assert_switch_did(result)


@pytest.mark.soak
@pytest.mark.parametrize(
    ("mpi", "ranks"), [("openmpi", ""), ("mpich", ""), ("openmpi", "--on 0 --ranks-per-host 2")]
)
@in_lab("--hosts 2")
def test_an_element_of_more_than_2_gib(mpi, ranks):
    result = check("giant", ranks, mpi)
    assert offloaded(result) == {"bcast": 1}
    assert_switch_did(result)
