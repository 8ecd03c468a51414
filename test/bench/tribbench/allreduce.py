"""`./run bench allreduce`: one switch against Open MPI, and one lcore against a bare loop."""

from collections.abc import Callable

from .case import Case, Probe, Ratio, Readings
from .probes import MIB, OpenMpi, Workload, ceiling_gbps, json_from, tributary

RUNS = 5
SWITCH_OPTIONS = "--mode poll"
RATE_MBIT = 500

Ours = Callable[[Workload, str, str], Probe]  # the way to the switch: `tributary` or `through_mpi`


def versus_mpi(
    name: str, title: str, work: Workload, switch_options: str, ratios: list[Ratio], ours: Ours = tributary
) -> Case:
    notes = {"lab": f"{work.fabric} {switch_options}".strip()}
    return Case(name, title, [ours(work, switch_options, "Tributary"), OpenMpi(work, notes)], ratios, notes)


def over_mpi(at_least: float | None) -> Ratio:
    return Ratio("Tributary / Open MPI", "Tributary Gb/s", "Open MPI Gb/s", at_least)


def over_ceiling(rate_mbit: int, mtu: int, at_least: float | None) -> Ratio:
    ceiling = ceiling_gbps(rate_mbit, mtu)
    return Ratio(f"Tributary / ceiling of {ceiling:.4g} Gb/s", "Tributary Gb/s", ceiling, at_least)


def _shaped_work(mtu: int) -> Workload:
    return Workload(f"--hosts 8 --mtu {mtu} --rate {RATE_MBIT}mbit", 16 * MIB, iterations=4)


def _against_peer(port: str, mtu: int, switch_options: str, ours: Ours) -> list[Case]:
    """The floors are for the default port kind; the other is only reported."""
    held = port == "linux"
    prefix = "" if held else f"{port}-"
    # Whole bursts would reach tribd through a side socket, and leave the PMD unmeasured.
    options = switch_options if held else f"--port {port} --segment {switch_options}"

    def floor(value: float) -> float | None:
        return value if held else None

    def case(name: str, title: str, work: Workload, *ratios: Ratio) -> Case:
        return versus_mpi(
            prefix + name, f"{title}; {port} ports, MTU {mtu}", work, options, list(ratios), ours
        )

    return [
        case(
            "shaped",
            f"8 hosts, {RATE_MBIT} Mb/s links, 16 MiB",
            _shaped_work(mtu),
            over_ceiling(RATE_MBIT, mtu, floor(0.95)),
            over_mpi(floor(1.6)),
        ),
        *(
            case(
                f"unshaped-{hosts}",
                f"{hosts} hosts, unshaped, 16 MiB",
                Workload(f"--hosts {hosts} --mtu {mtu}", 16 * MIB, iterations=7),
                over_mpi(floor(1.5)),
            )
            for hosts in (4, 8)
        ),
        case(
            "latency",
            "8 hosts, 8 bytes",
            Workload(f"--hosts 8 --mtu {mtu}", 8, iterations=900, warmup=100),
            Ratio("Tributary / Open MPI", "Tributary us", "Open MPI us", at_most=floor(0.5)),
        ),
    ]


def _loss(switch_options: str, ours: Ours) -> Case:
    work = _shaped_work(1500)
    lossy = f"--loss 0.1 {switch_options}"
    return Case(
        "loss",
        f"8 hosts, {RATE_MBIT} Mb/s links that lose 0.1% each way, 16 MiB; linux ports, MTU 1500",
        [ours(work, lossy, "with loss"), ours(work, switch_options, "loss-free")],
        [Ratio("with loss / loss-free", "with loss Gb/s", "loss-free Gb/s", at_least=0.8)],
        {"lab": f"{work.fabric} {lossy}"},
    )


def _engine() -> Readings:
    result = json_from("engine-bench --json")
    return {
        "engine Gb/s": result["engine_gbps"],
        "engine Mpps": result["engine_mpps"],
        "bare loop Gb/s": result["bare_gbps"],
    }


def cases_with_floors(switch_options: str, ours: Ours) -> list[Case]:
    shaped, *others = _against_peer("linux", 1500, switch_options, ours)
    return [shaped, _loss(switch_options, ours), *others]


def cases(switch_options: str) -> list[Case]:
    lcore = Case(
        "lcore",
        "One lcore fed from memory through a ring port, 8 ranks, full datagrams",
        [_engine],
        [Ratio("engine / bare loop", "engine Gb/s", "bare loop Gb/s", at_least=0.5)],
    )
    return [
        *cases_with_floors(switch_options, tributary),
        lcore,
        *_against_peer("af_packet", 9000, switch_options, tributary),
    ]
