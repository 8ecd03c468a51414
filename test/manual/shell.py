"""Runs blocks of the manual as a reader would: in order, in one shell, at the top of a built checkout.

The shell has namespaces of its own, so an example can use any port, reaches no network, and leaves no
process behind. It has the interfaces eth0 to eth3, and an empty /run and /var/lib.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, ROOT, run
from manual.pages import Block, blocks

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
MACHINE = """
mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/lib
ip -batch - <<END
link set lo up
link add eth0 up type veth peer name eth1
link add eth2 up type veth peer name eth3
link set eth1 up
link set eth3 up
END
sudo() { "$@"; }; export -f sudo
"""
PKG_CONFIG = f"""libdir={BUILD}/client/lib
Name: trib
Description: The build under test, as if it were installed
Version: 0
Cflags: -I{ROOT}/client/include -Wall -Wextra -Werror
Libs: -L${{libdir}} -ltrib -Wl,-rpath,${{libdir}}
"""
ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
BASH = "bash -e -o pipefail"
READY = "tribd: ready: "  # every `tribd --local` says it, so pages may leave it out


@dataclass
class Step:
    block: Block
    command: str
    shown: str | None  # the output on the page, if it shows any
    output: Path

    def script(self) -> str:
        """A command may fail only where the page shows what it then says."""
        return f"{{ {self.command}\n}} >{self.output} 2>&1{' || true' if self.shown else ''}\n"


def matches(shown: str, printed: str, numbers_vary: bool = False) -> bool:
    def squeezed(text: str) -> str:
        text = re.sub(r"\d+(\.\d+)?", "0", text) if numbers_vary else text
        return "".join(" ".join(line.split()) + "\n" for line in text.strip().splitlines())

    pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\[\.\.\.\]|\.\.\.", squeezed(shown))))
    return re.fullmatch(pattern, squeezed(printed), re.S) is not None


def _whole_configuration(part: str) -> str:
    needed = {"address": '"10.77.255.1"', "ports": '( { name = "p0"; kind = "linux"; device = "eth1"; } )'}
    lacking = (name for name in needed if not re.search(rf"(?m)^{name} *=", part))
    return part + "".join(f"{name} = {needed[name]};\n" for name in lacking)


def _write(name: str, text: str) -> str:
    return f"printf %s {shlex.quote(text)} >{name}"


def _commands(block: Block) -> list[tuple[str, str | None]]:
    """Each with the output that it must give."""
    clauses = block.clauses
    commands: list[tuple[str, str | None]] = [(clauses["given"], None)] if "given" in clauses else []
    if "file" in clauses:
        commands.append((_write(clauses["file"], block.text), None))
    if not block.runs:
        return commands
    if block.language == "sh":
        return [*commands, (block.text, None)]
    if block.language == "conf":
        write = _write("example.conf", _whole_configuration(block.text))
        return [*commands, (f"{write}; tribd -c example.conf --check", None)]
    assert block.language == "console", f"{block}: only sh, console and conf blocks can run"
    assert block.text.startswith("$ "), f"{block}: a console block starts with '$ '"
    return commands + re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text)


def follow(chosen: Sequence[Block], folder: Path, env: Mapping[str, str] | None = None) -> None:
    """Runs the blocks in an empty folder, and asserts that they do what they show."""
    top, scratch = folder / "tributary", folder / "scratch"
    top.mkdir()
    scratch.mkdir()
    for name in "build-jvm", "client", "conf", "examples", "programs", "test":
        (top / name).symlink_to(ROOT / name)
    (top / "build").symlink_to(BUILD)
    (scratch / "trib.pc").write_text(PKG_CONFIG)

    script, steps = f"{MACHINE}cd {top}\n", []
    for block in chosen:
        own = [
            Step(block, command, shown, scratch / f"{block.line}.{index}")
            for index, (command, shown) in enumerate(_commands(block))
        ]
        part = "".join(step.script() for step in own)
        inside = block.clauses.get("run in")
        script += f"{inside} -- {BASH} -c {shlex.quote(part)}\n" if inside else part
        steps += own

    home = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder / ".config"), "PKG_CONFIG_PATH": str(scratch)}
    done = run(
        [*UNSHARE, *BASH.split(), "-c", script], status=None, env={**ENVIRONMENT, **home, **(env or {})}
    )
    report = ""
    for step in (step for step in steps if step.output.exists()):
        printed = step.output.read_text(errors="replace")
        if READY not in (step.shown or ""):
            printed = re.sub(f"(?m)^{READY}.*\n", "", printed)
        report = f"{step.block}: $ {step.command}\n{printed}"
        if step.shown is not None and not matches(step.shown, printed, "numbers vary" in step.block.clauses):
            raise AssertionError(f"{report}\nbut the page shows:\n{step.shown}")
    assert done.returncode == 0, f"status {done.returncode} at or after {report}{done.stderr}"
    assert all(step.output.exists() for step in steps), f"the shell ended early, at {report}"


def follow_test(page: str, test: str, folder: Path, env: Mapping[str, str] | None = None) -> None:
    """For a test of another suite: follows the page's blocks that are marked as run by it."""
    own = [block for block in blocks(page) if block.clauses.get("by", "").endswith(f"::{test}")]
    assert any(block.runs for block in own), f"{page} has nothing for {test} to run"
    follow(own, folder, env)
