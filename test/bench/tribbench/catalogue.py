"""The benchmarks, in the order in which `./run bench` takes them: the most important first."""

import importlib

# Each is a module of this package that has cases(), RUNS and SWITCH_OPTIONS.
_NAMES = (
    *("allreduce", "growth", "encryption", "programs", "telemetry", "combine", "coordination", "forward"),
    *("mpi", "fabric", "torch", "shuffle", "placement"),
)
BENCHMARKS = {name: importlib.import_module(f".{name}", __package__) for name in _NAMES}
