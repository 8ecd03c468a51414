"""`./run bench allreduce`: one switch against Open MPI, and one lcore against a bare loop."""

from collections.abc import Callable
from dataclasses import replace

from .case import Case, Probe, Ratio, Readings
from .probes import MIB, SMALL_BYTES, Workload, ceiling_gbps, json_from, open_mpi, tributary

RUNS = 5
SWITCH_OPTIONS = "--mode poll"
RATE_MBIT = 500

Ours = Callable[[Workload, str, str], Probe]  # the way to the switch: `tributary` or `through_mpi`


def versus_mpi(
    name: str, title: str, work: Workload, switch_options: str, ratios: list[Ratio], ours: Ours = tributary
) -> Case:
    notes = {"lab": f"{work.fabric} {switch_options}".strip()}
    return Case(name, title, [ours(work, switch_options, "Tributary"), open_mpi(work, notes)], ratios, notes)


def over_mpi(at_least: float | None, aim: float | None = None) -> Ratio:
    return Ratio("Tributary / Open MPI", "Tributary Gb/s", "Open MPI Gb/s", at_least, aim=aim)


def sooner_than_mpi(at_least: float | None, aim: float | None = None) -> Ratio:
    return Ratio("Open MPI / Tributary", "Open MPI us", "Tributary us", at_least, aim=aim)


def over_ceiling(rate_mbit: int, mtu: int, at_least: float | None) -> Ratio:
    ceiling = ceiling_gbps(rate_mbit, mtu)
    return Ratio(f"Tributary / ceiling of {ceiling:.4g} Gb/s", "Tributary Gb/s", ceiling, at_least)


def _shaped_work(mtu: int) -> Workload:
    return Workload(f"--hosts 8 --mtu {mtu} --rate {RATE_MBIT}mbit", 16 * MIB, iterations=4)


def _against_peer(port: str, mtu: int, switch_options: str, ours: Ours) -> list[Case]:
    """The floors and aims are for the default port kind; the other is only reported."""
    held = port == "linux"
    prefix = "" if held else f"{port}-"
    # Whole bursts would reach tribd through a side socket, and leave the PMD unmeasured.
    options = switch_options if held else f"--port {port} --segment {switch_options}"

    def floor(value: float) -> float | None:
        return value if held else None

    def case(name: str, title: str, work: Workload, *ratios: Ratio) -> Case:
        title += "" if held else f"; {port} ports, MTU {mtu}"
        return versus_mpi(prefix + name, title, work, options, list(ratios), ours)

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
                over_mpi(floor(1.5), floor(aim)),
            )
            for hosts, aim in ((4, 2), (8, 2.2))
        ),
        case(
            "latency",
            "8 hosts, 8 bytes",
            Workload(f"--hosts 8 --mtu {mtu}", SMALL_BYTES, iterations=900, warmup=100),
            sooner_than_mpi(floor(2), floor(3)),
        ),
    ]


def _loss(switch_options: str, ours: Ours) -> Case:
    work = _shaped_work(1500)
    lossy = f"--loss 0.1 {switch_options}"
    return Case(
        "loss",
        f"8 hosts, {RATE_MBIT} Mb/s links that lose 0.1% each way, 16 MiB",
        [ours(work, lossy, "with loss"), ours(work, switch_options, "loss-free")],
        [Ratio("with loss / loss-free", "with loss Gb/s", "loss-free Gb/s", at_least=0.8)],
        {"lab": f"{work.fabric} {lossy}"},
    )


def _engine(options: str) -> Readings:
    result = json_from(f"engine-bench --json {options}")
    return {
        "engine Gb/s": result["engine_gbps"],
        "bare loop Gb/s": result["bare_gbps"],
        "a datagram cycles": result["engine_cycles"],
        "a datagram, ranks reversed cycles": result["reversed_cycles"],
        "TSC GHz": result["tsc_ghz"],
    }


def _two_lcores() -> Readings:
    result = json_from("engine-bench --two-lcores")
    return {"two lcores Gb/s": result["two_gbps"], "one lcore Gb/s": result["one_gbps"]}


def _from_memory() -> list[Case]:
    share = Ratio("engine / bare loop", "engine Gb/s", "bare loop Gb/s")
    scaling = Ratio("two lcores / one", "two lcores Gb/s", "one lcore Gb/s")
    title = "One lcore fed from memory, 8 ranks"
    return [
        Case("lcore", f"{title}, MTU 1500", [lambda: _engine("")], [replace(share, at_least=0.5, aim=0.7)]),
        Case("lcore-jumbo", f"{title}, MTU 9000", [lambda: _engine("--jumbo")], [share]),
        Case("two-lcores", "One group with a lane on each of two lcores, MTU 1500", [_two_lcores], [scaling]),
    ]


def _many_hosts(switch_options: str) -> list[Case]:
    def case(hosts: int, iterations: int, aim: float | None) -> Case:
        work = Workload(f"--hosts {hosts}", SMALL_BYTES, iterations, warmup=iterations // 9)
        title = f"{hosts} hosts, {SMALL_BYTES} bytes"
        return versus_mpi(f"latency-{hosts}", title, work, switch_options, [sooner_than_mpi(None, aim)])

    return [case(16, 450, aim=4), replace(case(64, 180, aim=None), runs=3)]


def cases_with_floors(switch_options: str, ours: Ours) -> list[Case]:
    shaped, *others = _against_peer("linux", 1500, switch_options, ours)
    return [shaped, _loss(switch_options, ours), *others]


def cases(switch_options: str) -> list[Case]:
    return [
        *cases_with_floors(switch_options, tributary),
        *_many_hosts(switch_options),
        *_from_memory(),
        *(replace(case, runs=3) for case in _against_peer("af_packet", 9000, switch_options, tributary)),
    ]
