"""How `trib-lab mpirun` makes Open MPI and MPICH treat the lab's hosts as machines of their own."""

import os
import shutil
from pathlib import Path

from .common import IDENTITY, LAB_DIR, LabError

FLAVOURS = ("openmpi", "mpich")
AGENT = LAB_DIR / "remote-shell"
REMOTE_SHELL = """#!/bin/sh
host=$1
shift
export OMPI_MCA_orte_tmpdir_base="$TRIB_LAB/mpi-$host"
exec trib-lab on "$host" -- env -u TRIB_JOB -u TRIB_RANK -u TRIB_SIZE sh -c "$*"
"""
# Defaults only: the caller's variables win.
OPEN_MPI_SETTINGS = {
    "pml": "ob1",
    "btl": "tcp,vader,self",
    "btl_vader_backing_directory": str(LAB_DIR),
    "btl_tcp_if_include": "eth0",
    "oob_tcp_if_include": "eth0",
    "mpi_yield_when_idle": "1",
    "plm": "rsh",
    "plm_rsh_agent": str(AGENT),
    "plm_rsh_no_tree_spawn": "1",
    "hwloc_base_binding_policy": "none",
    "rtc_hwloc_vmhole": "none",
    # A daemon with a session of its own is a scheduling group, and ranks in different groups yield badly.
    "orte_leave_session_attached": "1",
    "orte_tmpdir_base": str(LAB_DIR),  # session folders are named by pid, which labs have in common
}
# Over UCX's TCP, MPICH 4.0 often hangs in MPI_Finalize: a rank that waits in the launcher's barrier no longer
# answers a peer's flush. So MPICH's own messages go through shared memory, past the lab's links.
MPICH_SETTINGS = {"UCX_TLS": "posix,self"}

library_folder = Path()  # set by the launcher script, which knows where it was built or installed


def _launcher(names: list[str], package: str) -> str:
    for name in names:
        if shutil.which(name):
            return name
    raise LabError(f"{names[-1]} is not installed: install the package {package}")


def _preload(flavour: str) -> str:
    for name in (f"libtrib-mpi-{flavour}.so", "libtrib-mpi.so"):
        if (library := library_folder / name).exists():
            if set(str(library)) & set(" :"):
                # LD_PRELOAD splits at both, and has no way to quote them.
                link = LAB_DIR / f"libraries.{os.getpid()}"
                link.symlink_to(library_folder)
                library = link / name
            return ":".join(filter(None, [os.environ.get("LD_PRELOAD"), str(library)]))
    raise LabError(
        f"{library_folder} has no libtrib-mpi.so: build again with MPI's development files installed "
        "(libopenmpi-dev), or give --plain"
    )


def _open_mpi(hosts: list[str], each: int, preload: str | None) -> list[str]:
    for name, value in OPEN_MPI_SETTINGS.items():
        os.environ.setdefault(f"OMPI_MCA_{name}", value)
    slots = ",".join(f"{host}:{each}" for host in hosts)
    words = [_launcher(["mpirun.openmpi", "mpirun"], "openmpi-bin"), "--allow-run-as-root", "--host", slots]
    return words + (["-x", f"LD_PRELOAD={preload}"] if preload else [])


def _mpich(hosts: list[str], each: int, preload: str | None) -> list[str]:
    for name, value in MPICH_SETTINGS.items():
        os.environ.setdefault(name, value)
    words = [_launcher(["mpiexec.hydra"], "mpich"), "-launcher", "rsh", "-launcher-exec", str(AGENT)]
    words += ["-iface", "eth0", "-hosts", ",".join(hosts), "-ppn", str(each)]
    return words + (["-genv", "LD_PRELOAD", preload] if preload else [])


def prepare(flavour: str, hosts: list[str], each: int, plain: bool) -> list[str]:
    """Sets this process's environment, and returns the launcher's words up to the program."""
    agent = AGENT.with_suffix(f".{os.getpid()}")
    agent.write_text(REMOTE_SHELL)
    agent.chmod(0o755)
    agent.replace(AGENT)
    for name in IDENTITY:
        os.environ.pop(name, None)
    launch = _open_mpi if flavour == "openmpi" else _mpich
    return [*launch(hosts, each, None if plain else _preload(flavour)), "-np", str(len(hosts) * each)]
