"""`./run bench placement`: a halo exchange on scattered hosts, before and after `tribctl plan`."""

import random
import shlex
import tempfile

from .case import BenchError, Case, Ratio, Readings
from .probes import json_from

RUNS = 3
SWITCH_OPTIONS = "--mode adaptive"
HOSTS = 16
FABRIC = f"--hosts {HOSTS} --leaves 4 --spines 1 --uplink-rate 100mbit"
HALO = "mpi-halo 4 4 262144 10"
# A user's three steps. Their outputs make one JSON list.
STEPS = """
cd "$1"
echo [; TRIB_MPI_MATRIX=matrix.csv trib-lab mpirun --on "$2" -- {halo}
echo ,; tribctl --json plan matrix.csv --rankfile ranks
echo ,; trib-lab mpirun -- --rankfile ranks {halo}
echo ]
"""


def cases(switch_options: str) -> list[Case]:
    scattered = ",".join(map(str, random.Random(1).sample(range(HOSTS), HOSTS)))
    notes = {"lab": f"{FABRIC} {switch_options}", "hosts before": scattered}

    def probe() -> Readings:
        with tempfile.TemporaryDirectory(prefix="trib-bench-") as folder:
            steps = shlex.join(["sh", "-ec", STEPS.format(halo=HALO), "sh", folder, scattered])
            before, (plan,), after = json_from(f"trib-lab {notes['lab']} -- {steps}")
        if not (before["checked"] and after["checked"]):
            raise BenchError("the halos were wrong")
        notes["bytes between racks"] = f"{plan['uplink_before_bytes']}, then {plan['uplink_after_bytes']}"
        notes["cost"] = f"{plan['cost_before']}, then {plan['cost_after']}"
        return {"scattered ms": before["step_ms"], "planned ms": after["step_ms"]}

    title = "A step of a 4 x 4 halo exchange with faces of 256 KiB, in 4 racks with 100 Mb/s uplinks"
    ratio = Ratio("scattered / planned", "scattered ms", "planned ms", at_least=1.5)
    return [Case("halo", title, [probe], [ratio], notes)]
