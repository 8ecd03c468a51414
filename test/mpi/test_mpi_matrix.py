"""TRIB_MPI_MATRIX, against what the ranks say that they received."""

import csv
import json
from pathlib import Path

import pytest
from mpijob import CHECK, LIBRARY, check, fortran, mpirun, offloaded

from harness import in_lab, run


def rows_of(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def assert_true_matrix(path, result, hosts):
    arrived = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    assert len(arrived) == len(hosts) ** 2
    rows = rows_of(path)
    recorded = [(int(row["source"]), int(row["destination"]), int(row["bytes"])) for row in rows]
    assert recorded == sorted(cell for cell in arrived if cell[2] or cell[0] == cell[1])
    assert [(row["source_host"], row["destination_host"]) for row in rows] == [
        (hosts[source], hosts[destination]) for source, destination, _ in recorded
    ]


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@in_lab("--hosts 2")
def test_every_counted_call_from_c(tmp_path, mpi):
    matrix = tmp_path / "a matrix.csv"
    matrix.write_text("an older and longer matrix\n" * 100)
    result = check("threads=0 traffic", "--on 1,0 --ranks-per-host 2", mpi, TRIB_MPI_MATRIX=str(matrix))
    assert_true_matrix(matrix, result, ["h1", "h1", "h0", "h0"])
    assert offloaded(result)["alltoall"] == 2


@pytest.mark.parametrize(
    ("mpi", "interface"),
    [
        ("openmpi", "HEADER"),
        ("openmpi", "F08"),
        ("mpich", "F08"),
        pytest.param("openmpi", "MODULE", marks=pytest.mark.soak),
        pytest.param("mpich", "HEADER", marks=pytest.mark.soak),
        pytest.param("mpich", "MODULE", marks=pytest.mark.soak),
    ],
)
@in_lab("--hosts 3 --bridge")
def test_every_counted_call_from_fortran_without_a_switch(tmp_path, mpi, interface):
    program = fortran("traffic", mpi, interface, tmp_path)
    result = mpirun(program, mpi=mpi, TRIB_MPI_MATRIX=f"{tmp_path}/m.csv", TRIB_SWITCH="")
    assert_true_matrix(tmp_path / "m.csv", result, ["h0", "h1", "h2"])


@in_lab("--hosts 2")
def test_one_rank_with_the_variable_is_enough_and_trouble_is_named(tmp_path):
    program = CHECK["mpich"]
    only_last = f"sh -c '[ $PMI_RANK = 0 ] || export TRIB_MPI_MATRIX={tmp_path}/m.csv; exec {program} sums=1'"
    mpirun(only_last, mpi="mpich")
    assert [(row["source_host"], row["bytes"]) for row in rows_of(tmp_path / "m.csv")] == [
        ("h0", "0"),
        ("h1", "0"),
    ]

    alone = {"LD_PRELOAD": str(LIBRARY["mpich"]), "UCX_TLS": "self", "TRIB_SWITCH": ""}
    result = run([program], env=alone | {"TRIB_MPI_MATRIX": f"{tmp_path}/no/m.csv"}, status=2)
    assert f'cannot write "{tmp_path}/no/m.csv": No such file or directory' in result.stderr
    result = run([program], env=alone | {"TRIB_MPI_MATRIX": "/dev/full"})
    assert '"/dev/full" is incomplete: No space left' in result.stderr


@in_lab("--hosts 4 --leaves 2")
def test_record_plan_and_run_again(tmp_path):
    """A line of ranks that alternates between two racks, planned from both kinds of matrix."""
    halo = "mpi-halo 4 1 500000 2"
    mpirun(halo, "--on 0,2,1,3", TRIB_MPI_MATRIX=f"{tmp_path}/before.csv")
    (plan,) = json.loads(run(f"tribctl --json plan {tmp_path}/before.csv --rankfile {tmp_path}/ranks").stdout)
    pair = plan["traffic_bytes"] // 3
    assert (plan["cost_before"], plan["cost_after"]) == (12 * pair, 8 * pair)

    for leaf in (0, 1):
        run(f"tribctl --switch leaf{leaf} matrix show --csv > {tmp_path}/{leaf}.csv")
    order = run(f"tribctl plan {tmp_path}/[01].csv --hosts h0,h2,h1,h3 --hostlist -").stdout.split()
    assert {frozenset(order[:2]), frozenset(order[2:])} == {frozenset(["h0", "h1"]), frozenset(["h2", "h3"])}

    mpirun(f"--rankfile {tmp_path}/ranks {halo}", TRIB_MPI_MATRIX=f"{tmp_path}/after.csv")
    (again,) = json.loads(run(f"tribctl --json plan {tmp_path}/after.csv").stdout)
    assert (again["cost_before"], again["moved_ranks"]) == (8 * pair, 0)
