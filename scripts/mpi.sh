# shellcheck shell=bash
# Part of ./run: the suite and the benchmark of libtrib-mpi.so.

TOOL_PACKAGES+=(libmpich-dev mpich)
TEST_PACKAGES+=(gfortran hpcc lammps python3-mpi4py python3-matplotlib python3-venv)
DEFAULT_SUITES+=(mpi)

# Debian's mpi4py is built for Open MPI 4, which lacks the calls with large counts. This one also takes MPICH.
MPI4PY=mpi4py==4.1.2
MPI4PY_VENV=build-mpi4py

suite_mpi() {
    VENV=$MPI4PY_VENV need_wheels $MPI4PY
    python_tests build test/mpi "${SIDE_BY_SIDE[@]}" "$@"
}

bench_needs_report() {
    need_packages python3-matplotlib
}
