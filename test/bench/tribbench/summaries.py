"""The parts of the manual that draw on several cases. Each gives None while it lacks results."""

import math
import statistics
from collections import defaultdict

from .bar_plot import PEERS
from .mpi import HOSTS
from .mpi_sweep import FLOOR, Cell
from .probes import CHUNK_BYTES, HEADER_BYTES
from .results import Published
from .tables import markdown, number, split

COSTS = ("us", "ms", "s", "MB")  # the units in which less is better
PORTS_BPS = 8 * 100e9
FRAMING_BYTES = 24  # the preamble, the frame check and the gap
DRIVER_CYCLES = 100  # assumed, to receive one frame from a NIC and send another
# What was compared, the case, and for each of its ratios by name the words that follow the value.
HEADLINES = [
    ("16 MiB allreduce, 8 hosts on 500 Mb/s links", "allreduce shaped", {"Tributary / Open MPI": "Open MPI"}),
    ("The same without a rate limit", "allreduce unshaped-8", {"Tributary / Open MPI": "Open MPI"}),
    ("The same on 4 racks of 4 hosts, 100 Mb/s links", "fabric tree", {"Tributary / Open MPI": "Open MPI"}),
    ("8-byte allreduce, 8 hosts", "allreduce latency", {"Open MPI / Tributary": "as fast as Open MPI"}),
    ("A PyTorch DDP step, 8 hosts on 500 Mb/s links", "torch torch", {"step: Tributary over Gloo": "Gloo"}),
    (
        "Spark `GROUP BY` on Zipf keys, one reducer on a 25 Mb/s link",
        "shuffle zipf",
        {
            "stock / Tributary, inbound": "fewer inbound bytes",
            "stock / Tributary, reduce stage": "as fast a reduce stage",
        },
    ),
    (
        "A badly placed halo exchange, after `tribctl plan`",
        "placement halo",
        {"scattered / planned": "as fast"},
    ),
    ("Next number, one client", "coordination one-client", {"next / Redis": "Redis `INCR`"}),
    ("Hand-overs of a contended lock", "coordination lock", {"Tributary / Redis": "a Redis lock"}),
]


def headlines(published: Published) -> str | None:
    rows = []
    for what, key, words in HEADLINES:
        if key not in published.results:
            return None
        values = {r.name: published.results[key].verdict(r).value for r in published.cases[key].ratios}
        rows.append([what, ", ".join(f"{values[name]:.1f}x {text}" for name, text in words.items())])
    return markdown(["Case", "Against"], rows)


def machines(published: Published) -> str | None:
    """Names a benchmark where all of its cases were measured together, and otherwise its cases."""
    sittings: dict[tuple[str, str], list[str]] = defaultdict(list)
    for key, _, result in published:
        sittings[result.date, result.machine].append(key)
    rows = []
    for (date, machine), keys in sorted(sittings.items(), reverse=True):
        parts = []
        for name in dict.fromkeys(key.split()[0] for key in keys):
            measured = [key for key in published.results if key.split()[0] == name]
            here = [key.split()[1] for key in measured if key in keys]
            parts.append(f"`{name}`" + ("" if len(here) == len(measured) else f" ({', '.join(here)})"))
        rows.append([machine, date, ", ".join(parts) if len(sittings) > 1 else "All"])
    return markdown(["Machine", "Measured on", "Benchmarks"], rows) if rows else None


def peer_wins(published: Published) -> str | None:
    rows = []
    for key, case, result in published:
        for ratio in case.ratios:
            if not isinstance(ratio.denominator, str):
                continue
            ours, theirs = sorted((ratio.numerator, ratio.denominator), key=lambda f: f.startswith(PEERS))
            if not theirs.startswith(PEERS):
                continue
            low, high = (theirs, ours) if split(theirs)[1] in COSTS else (ours, theirs)
            lead = result.median(high) / result.median(low)
            if round(lead, 2) > 1:
                overlap = result.figures[low][2] >= result.figures[high][1]
                names = [f"`{key}`", split(theirs)[0], split(ours)[0]]
                rows.append([*names, f"{number(lead)}x", "Yes" if overlap else "No"])
    if not published.results:
        return None
    return (
        markdown(["Case", "Ahead", "Behind", "By", "Ranges overlap"], rows)
        if rows
        else "No median is a peer's."
    )


def sweep_cells(published: Published) -> list[Cell]:
    sweeps = [published.results.get(f"mpi mpi-sweep-{hosts}") for hosts in HOSTS]
    return [Cell(**row) for sweep in sweeps if sweep for row in sweep.table] if all(sweeps) else []


def sweep(cells: list[Cell]) -> str:
    rows = []
    for name, offloaded in (("Offloaded", True), ("Passed on", False)):
        if speedups := [cell.speedup for cell in cells if cell.offloaded == offloaded]:
            spread = f"{number(min(speedups))} to {number(max(speedups))}"
            slower, short = (sum(speedup < bound for speedup in speedups) for bound in (1, FLOOR))
            verdict = f"{short}: **missed**" if short else "None"
            rows.append(
                [name, str(len(speedups)), number(statistics.median(speedups)), spread, str(slower), verdict]
            )
    return markdown(
        ["Cells", "How many", "Median speed-up", "Range", "Below 1", f"Below the floor of {FLOOR}"], rows
    )


def projection(published: Published) -> str | None:
    keys = ("allreduce lcore", "allreduce lcore-jumbo", "allreduce two-lcores", "forward forward-memif")
    if not all(key in published.results for key in keys):
        return None
    usual, jumbo, two, bridging = (published.results[key] for key in keys)
    if "TSC GHz" not in usual.figures:
        return None
    hertz = usual.median("TSC GHz") * 1e9
    efficiency = min(1, two.median("two lcores Gb/s") / two.median("one lcore Gb/s") / 2)
    loads = [
        (f"Allreduce, {order}", mtu, result.median(figure))
        for mtu, result in ((1500, usual), (9000, jumbo))
        for order, figure in (
            ("ranks in order", "a datagram cycles"),
            ("ranks reversed", "a datagram, ranks reversed cycles"),
        )
    ]
    loads.append(("Bridging", 1500, hertz / (bridging.median("Tributary Mpps") * 1e6)))
    rows = []
    for name, mtu, cycles in loads:
        rate = PORTS_BPS / (8 * (CHUNK_BYTES[mtu] + HEADER_BYTES + FRAMING_BYTES))
        lcores = [rate * cycles / hertz, rate * cycles / hertz / efficiency]
        lcores.append(rate * (cycles + DRIVER_CYCLES) / hertz / efficiency)
        rows.append([name, str(mtu), number(rate / 1e6), *(str(math.ceil(count)) for count in lcores)])
    heading = ["Traffic", "MTU", "Mpps that arrive", "Lcores, if they scale perfectly"]
    heading += ["If they scale as two did", f"And with {DRIVER_CYCLES} cycles for a NIC's driver"]
    return markdown(heading, rows)
