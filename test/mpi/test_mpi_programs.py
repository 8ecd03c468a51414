"""Programs that know nothing of the library: in Fortran, through mpi4py, and Debian's hpcc and lammps."""

import os
import re
from pathlib import Path

import pytest
from mpijob import KINDS, LIBRARY, assert_switch_did, fortran, mpirun, offloaded, operations, passed

from harness import ROOT, in_lab, run, tribctl

HERE = ROOT / "test/mpi"


@pytest.mark.parametrize("interface", ["HEADER", "MODULE", "F08"])
@pytest.mark.parametrize(("mpi", "other"), [("openmpi", "mpich"), ("mpich", "openmpi")])
@in_lab("--hosts 2")
def test_fortran(tmp_path, mpi, other, interface):
    program = fortran("collectives", mpi, interface, tmp_path)
    result = mpirun(program, mpi=mpi)
    assert offloaded(result) == dict.fromkeys(KINDS, 1) | {"reduce_scatter": 2, "alltoallv": 2}
    assert_switch_did(result)
    assert "was built for" in run([program], env={"LD_PRELOAD": str(LIBRARY[other])}, status=1).stderr


@pytest.mark.parametrize(
    ("mpi", "python", "peer"),
    [("openmpi", "/usr/bin/python3", "Open MPI 3"), ("mpich", f"{ROOT}/build-mpi4py/bin/python", "MPICH 4")],
    ids=["openmpi", "mpich"],
)
@in_lab("--hosts 2")
def test_mpi4py(tmp_path, mpi, python, peer):
    # mpi4py's own build wants MPICH by the name that Debian has changed.
    mpich = re.search(r"\S+/libmpich\.so\.12", run(["ldd", LIBRARY["mpich"]]).stdout)[0]
    (tmp_path / "libmpi.so.12").symlink_to(mpich)
    result = mpirun(f"{python} {HERE}/collectives.py", mpi=mpi, LD_LIBRARY_PATH=str(tmp_path))
    assert result.stdout == f"{peer}\n"
    assert offloaded(result) == dict.fromkeys(KINDS, 1) | {"bcast": 2}
    assert_switch_did(result)


@in_lab("--hosts 4")
def test_hpcc(tmp_path):
    os.chdir(tmp_path)
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    Path("hpccinf.txt").write_text(example.replace("1000         Ns", "200          Ns"))
    result = mpirun("hpcc", OPENBLAS_NUM_THREADS="1")

    output = Path("hpccoutf.txt").read_text()
    summary = dict(re.findall(r"^(\w+)=(\S+)$", output, re.M))
    assert summary["Success"] == "1"
    assert summary["MPIRandomAccess_Errors"] == summary["MPIRandomAccess_LCG_Errors"] == "0"
    assert float(summary["MPIFFT_maxErr"]) < 1e-12
    assert "PASSED" in output
    assert "FAILED" not in output
    assert {"allreduce", "alltoall", "barrier", "bcast", "gather", "reduce"} <= set(offloaded(result))
    assert_switch_did(result)


def thermodynamics(result):
    rows = re.search(r"^ *Step .*?\n(.*?)^Loop time", result.stdout, re.M | re.S)[1]
    return [float(number) for number in rows.split()]


@pytest.mark.parametrize(("hosts", "ranks"), [(4, ""), (2, "--ranks-per-host 2")])
@in_lab("--hosts {hosts}")
def test_lammps(hosts, ranks):
    command = f"lmp -log none -in {HERE}/melt.lammps"
    plain = thermodynamics(mpirun(command, f"{ranks} --plain", OMP_NUM_THREADS="1"))
    assert len(plain) == 11 * 5
    assert operations() == 0

    result = mpirun(command, ranks, OMP_NUM_THREADS="1")
    assert thermodynamics(result) == pytest.approx(plain, rel=1e-9)
    assert offloaded(result)["allreduce"] > 200
    assert "allreduce" not in passed(result)
    assert_switch_did(result)
    assert {group["size"] for group in tribctl("group")} == {hosts}
