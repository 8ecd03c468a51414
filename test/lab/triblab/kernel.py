"""Namespaces and mounts: the system calls that Python 3.11 lacks, and the lab's uses of them."""

import ctypes
import os
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .common import LAB_DIR

NETNS_DIR = Path("/run/netns")  # where `ip netns` looks
NEWNS, NEWUTS, NEWUSER, NEWPID, NEWNET = 0x20000, 0x4000000, 0x10000000, 0x20000000, 0x40000000
MS_NOSUID_NODEV_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = 0xE, 0x1000, 0x4000, 0x40000
PR_SET_PDEATHSIG = 1

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc, name)(*arguments) != 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), None)


def die_with_parent() -> None:
    _call("prctl", PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def allow_many_files() -> None:
    """Raises the usual limit of 1,024 open files, which a job of 256 ranks would pass."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def isolate() -> None:
    """Leaves the machine's network and mounts. The next child becomes process 1 of a PID namespace."""
    flags = NEWNS | NEWPID | NEWNET
    uid, gid = os.geteuid(), os.getegid()
    if uid == 0:
        with suppress(PermissionError):
            _call("unshare", flags)
            return
    _call("unshare", flags | NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
    Path("/proc/self/gid_map").write_text(f"0 {gid} 1")


def mount_private_folders() -> None:
    """Gives the lab its own /proc, and a /run that it can write to, with the machine's folders in it."""
    mount("none", "/", flags=MS_REC | MS_PRIVATE)
    mount("proc", "/proc", "proc", MS_NOSUID_NODEV_NOEXEC)
    outer = os.open("/run", os.O_RDONLY)
    mount("tmpfs", "/run", "tmpfs")
    for entry in Path(f"/proc/self/fd/{outer}").iterdir():
        inner = Path("/run", entry.name)
        if inner in (LAB_DIR, NETNS_DIR):
            continue
        # What this user may not reach outside is not missed inside.
        with suppress(OSError):
            if entry.is_symlink():
                inner.symlink_to(entry.readlink())
            elif entry.is_dir():
                inner.mkdir()
                mount(entry, inner, flags=MS_BIND | MS_REC)
    os.close(outer)
    LAB_DIR.mkdir()
    NETNS_DIR.mkdir()


def _join(path: str | Path) -> None:
    with open(path, "rb") as namespace:
        _call("setns", namespace.fileno(), NEWNET)


@contextmanager
def _returning() -> Iterator[None]:
    with open("/proc/self/ns/net", "rb") as home:
        try:
            yield
        finally:
            _call("setns", home.fileno(), NEWNET)


def create_network(name: str, sysctls: dict[str, int]) -> None:
    """Makes a named network namespace. Settings of features that this kernel lacks are passed over."""
    with _returning():
        _call("unshare", NEWNET)
        (NETNS_DIR / name).touch()
        mount("/proc/self/ns/net", NETNS_DIR / name, flags=MS_BIND)
        for key, value in sysctls.items():
            with suppress(FileNotFoundError):
                Path("/proc/sys/net", key).write_text(str(value))


@contextmanager
def visiting(name: str) -> Iterator[None]:
    """Processes started in this block live in the named network namespace."""
    with _returning():
        _join(NETNS_DIR / name)
        yield


def become(name: str, cpus: list[int] | None = None) -> None:
    """Moves this process to a host or switch for good: its network, its host name and its /sys."""
    _join(NETNS_DIR / name)
    _call("unshare", NEWUTS | NEWNS)
    socket.sethostname(name)
    # Refused if /sys is this network's already, or is masked by a container. Only /sys/class/net cares.
    with suppress(OSError):
        mount("sysfs", "/sys", "sysfs", MS_NOSUID_NODEV_NOEXEC)
    if cpus:
        os.sched_setaffinity(0, cpus)
