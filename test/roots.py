"""Clean Debian 12 roots, into which the package and vm tests install what `./run package` built."""

import hashlib
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from harness import ROOT, Result, run

CACHE = ROOT / "build-root"
SLOW = 1800


def _pristine(packages: Sequence[str]) -> Path:
    """A root with apt and these packages. It is made once, and then only copied."""
    root = CACHE / hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    if not root.exists():
        unfinished = root.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        CACHE.mkdir(exist_ok=True)
        options = ["--variant=apt", "--skip=cleanup/apt/lists", *(f"--include={name}" for name in packages)]
        run(["unshare", "--mount", "mmdebstrap", *options, "bookworm", unfinished], timeout=SLOW)
        unfinished.rename(root)
    return root


class Root:
    def __init__(self, path: Path, packages: Sequence[str] = ("mount",)) -> None:
        self.path = path
        run(["cp", "-a", _pristine(packages), path], timeout=SLOW)
        (path / "debs").mkdir()
        for package in (ROOT / "build-package").glob("*.deb"):
            shutil.copy(package, path / "debs")
        for name in "resolv.conf", "hosts":
            shutil.copy(Path("/etc") / name, path / "etc")

    def run(self, script: str, *, online: bool = False, status: int | None = 0) -> Result:
        """Runs a script in the root, which has only its own loopback unless `online`."""
        root = shlex.quote(str(self.path))
        enter = f"""
            mount --bind {root} {root}; cd {root}
            mount -t proc proc proc; mount --rbind /dev dev
            {"mount --rbind /sys sys" if online else "mount -t sysfs sysfs sys; ip link set lo up"}
            mkdir -p old; pivot_root . old; cd /; umount -l old; exec bash -euo pipefail -c "$1"
        """
        namespaces = ["--mount", "--pid", "--fork", "--kill-child", *([] if online else ["--net"])]
        bare = [
            "env",
            "-i",
            "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME=/root",
            "DEBIAN_FRONTEND=noninteractive",
        ]
        return run(
            [*bare, "unshare", *namespaces, "sh", "-ec", enter, "-", script], status=status, timeout=SLOW
        )

    def install(self, ours: Sequence[str], debians: Sequence[str] = ()) -> None:
        names = " ".join([*(f"/debs/{name}_*.deb" for name in ours), *debians])
        apt = "apt-get -qq -o Dpkg::Options::=--force-unsafe-io"
        self.run(f"{apt} update; {apt} install --no-install-recommends {names}", online=True)

    def installed(self) -> set[str]:
        return set(self.run("dpkg-query -W -f '${Package}\\n'").stdout.split())
