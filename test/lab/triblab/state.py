"""How commands inside a lab learn its plan and reach its supervisor."""

import json
import os
import socket
from dataclasses import asdict, dataclass

from .common import LAB_DIR, LabError, UsageError
from .options import Options
from .topology import Topology

PLAN = LAB_DIR / "plan.json"
SUPERVISOR = LAB_DIR / "supervisor"


@dataclass
class Lab:
    topology: Topology
    job: str


def fresh_job() -> str:
    return f"lab-{os.urandom(6).hex()}"


def save(topology: Topology) -> None:
    plan = {"options": asdict(topology.options), "cpus": topology.cpus, "job": fresh_job()}
    PLAN.write_text(json.dumps(plan))


def load(verb: str) -> Lab:
    if not PLAN.exists():
        raise UsageError(f"`{verb}` works only inside a lab: try `trib-lab -- trib-lab {verb} ...`")
    plan = json.loads(PLAN.read_text())
    return Lab(Topology(Options(**plan["options"]), plan["cpus"]), plan["job"])


def ask(action: str, switch: str) -> int:
    """Has the supervisor act on a switch. Returns the switch's pid, or 0 if it is not running."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(SUPERVISOR))
        connection.sendall(f"{action} {switch}\n".encode())
        with connection.makefile() as stream:
            answer = json.loads(stream.read() or '{"error": "the lab is shutting down"}')
    if "error" in answer:
        raise LabError(answer["error"])
    return int(answer["pid"])
