"""layers.py LIBRARY...: includes point one way, and the protocol logic reaches no DPDK, socket or clock.

It runs in the source root. The libraries are the built protocol logic.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Programs are compiled against this alone, so it is public. It includes nothing of the project.
PROGRAM_ABI = "client/include/trib/program.h"

# What each folder may include besides itself. The first that holds a file counts.
LAYERS = {
    "proto/": (PROGRAM_ABI,),
    "dataplane/engine/": ("proto/",),
    "dataplane/": ("proto/",),
    "control/manager/": ("proto/", "dataplane/engine/", "control/common/row.h", "control/common/text.h"),
    "control/common/": ("proto/",),
    "control/plan/": ("proto/", "control/common/"),
    "control/store/": ("proto/", "dataplane/engine/", "dataplane/clocks.h", "control/common/"),
    "control/": ("proto/", "dataplane/"),
    "client/include/": (),
    "client/": ("proto/",),
    "programs/": (),
}
TOPS = ("proto/", "dataplane/", "control/", "client/", "programs/")
WITH_DPDK = ("dataplane/", "control/")

# The names may be glibc's fortified ones, such as __recv_chk.
OUTSIDE_WORLD = re.compile(
    r"_*(rte_\w+|socket|connect|bind|send(to|m?msg)?|recv(from|m?msg)?|p?poll|epoll_\w+|select"
    r"|clock_gettime|gettimeofday|time|u?sleep|nanosleep)(_chk)?"
)


def wrong_includes() -> Iterator[str]:
    sources = [path for top in TOPS for path in Path(top).rglob("*.[ch]")]
    if not sources:
        yield "there are no sources here; run it in the source root"
    for path in sources:
        layer = next(folder for folder in LAYERS if str(path).startswith(folder))
        for name in re.findall(
            r'^\s*#\s*include ["<]([^">]+)', path.read_text(encoding="utf-8"), re.MULTILINE
        ):
            crosses = name.startswith((*TOPS, "test/", "../")) and not name.startswith(
                (layer, *LAYERS[layer])
            )
            if crosses or (name.startswith("rte_") and layer not in WITH_DPDK):
                yield f"{path}: {layer} may not include {name}"


def wrong_calls(library: str) -> Iterator[str]:
    command = ["nm", "--undefined-only", "--print-file-name", library]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    if not lines:
        yield f"{library}: nm found no symbols"
    for place, *_, symbol in (line.split() for line in lines if line):
        if OUTSIDE_WORLD.fullmatch(symbol):
            yield f"{place} calls {symbol}, so the simulator could not run it"


def main() -> int:
    faults = [*wrong_includes(), *(fault for library in sys.argv[1:] for fault in wrong_calls(library))]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
