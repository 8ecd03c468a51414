"""The plan of a lab: its hosts, switches, links and CPUs. Nothing here touches the kernel."""

import re
from dataclasses import dataclass, field
from itertools import cycle

from .common import UsageError
from .options import ADDED_PORT, PORT_SETTING, SETTING, Options

CONTROL_PORT = 7640
# The last byte of each level's first address, and how many switches fit before the next level's.
LEVELS = {"leaf": (1, 100), "spine": (101, 100), "top": (201, 50)}


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    address6: str
    mac: str


@dataclass
class Switch:
    name: str
    address: str
    worker_cpus: list[int] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    added_ports: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Link:
    """A cable from a host or switch up to a switch. A switch names each port after its far end."""

    number: int
    lower: Host | Switch
    upper: Switch
    kind: str
    mtu: int
    rate: int | None

    def ends(self) -> list[tuple[str, str]]:
        """The namespace and interface of the lower end, then of the upper end."""
        device = "eth0" if isinstance(self.lower, Host) else self.upper.name
        return [(self.lower.name, device), (self.upper.name, self.lower.name)]


class Topology:
    def __init__(self, options: Options, cpus: list[int]) -> None:
        self.options = options
        self.cpus = cpus
        self.links: list[Link] = []
        pods = options.pods or 1
        needs_spine = options.leaves > 1 or options.pods is not None
        spines = int(needs_spine) if options.spines is None else options.spines
        if needs_spine and spines == 0:
            raise UsageError("--spines 0 leaves the racks unconnected: ask for at least one spine")

        self.hosts = [_host(index) for index in range(options.hosts)]
        self.leaves = _level("leaf", pods * options.leaves)
        self.spines = _level("spine", pods * spines)
        self.tops = _level("top", spines if options.pods else 0)
        self.switches = self.leaves + self.spines + self.tops
        if "udp" in options.port and len(self.switches) > 1 and not options.bridge:
            raise UsageError("udp ports bridge nothing, so they need a lab with one switch: use --port linux")
        self._wire(spines)
        self.host_cpus = self._place()
        self.port_settings: dict[tuple[str, str], dict[str, str]] = {}
        for text in options.port_setting:
            self._set_ports(*re.findall(PORT_SETTING, text)[0])
        for program in options.program:
            if program["switch"]:
                self.switch(program["switch"])
        for text in options.setting:
            name, key, value = re.findall(SETTING, text)[0]
            for switch in [self.switch(name)] if name else self.switches:
                switch.settings[key] = value.strip().rstrip(";")
        for text in options.add_port:
            name, settings = re.findall(ADDED_PORT, text)[0]
            self.switch(name or "leaf0").added_ports.append(settings)

    def _set_ports(self, switch_name: str, port: str, key: str, value: str) -> None:
        switches = [self.switch(switch_name)] if switch_name else self.switches
        ports = [(switch.name, name) for switch in switches for name in self.ports(switch)]
        chosen = [place for place in ports if port in ("all", place[1])]
        if not chosen:
            names = ", ".join(dict.fromkeys(name for _, name in ports))
            raise UsageError(f"--port-setting: no port {port!r}: choose from all, {names}")
        for place in chosen:
            self.port_settings.setdefault(place, {})[key] = value.strip().rstrip(";")

    def _wire(self, spines_per_pod: int) -> None:
        options = self.options
        mtus = [mtu for _, mtu in zip(self.leaves, cycle(options.mtu))]
        for index, (host, kind) in enumerate(zip(self.hosts, cycle(options.port))):
            rack = index * len(self.leaves) // len(self.hosts)
            self.links.append(Link(index, host, self.leaves[rack], kind, mtus[rack], options.rate))

        def uplink(lower: Switch, upper: Switch, mtu: int) -> None:
            kind = "af_packet" if set(options.port) == {"af_packet"} else "linux"
            rate = options.uplink_rate or options.rate
            self.links.append(Link(len(self.links), lower, upper, kind, mtu, rate))

        for rack, leaf in enumerate(self.leaves):
            first = rack // options.leaves * spines_per_pod
            for spine in self.spines[first : first + spines_per_pod]:
                uplink(leaf, spine, mtus[rack])
        for spine, top in zip(self.spines, cycle(self.tops)):
            uplink(spine, top, max(mtus))

    def _place(self) -> list[int]:
        """Gives every worker a CPU, from the last one down, and returns the CPUs that hosts may use."""
        options = self.options
        counts = [count for _, count in zip(self.switches, cycle(options.workers))]
        polls = options.mode == "poll"
        switch_cpus = host_cpus = self.cpus
        if (options.pin or polls) and not options.bridge:
            if len(self.cpus) < 2:
                raise UsageError("--pin and --mode poll need two CPUs, and only one is allowed: drop them")
            reserved = min(sum(counts), len(self.cpus) - 1) if polls else 1
            host_cpus, switch_cpus = self.cpus[:-reserved], self.cpus[-reserved:]
        turn = cycle(reversed(switch_cpus))
        for switch, count in zip(self.switches, counts, strict=True):
            switch.worker_cpus = [next(turn) for _ in range(count)]
        return host_cpus

    def entry(self) -> str:
        """The one value of TRIB_SWITCH that serves every host."""
        switch = self.spines[0] if self.spines and not self.tops else self.leaves[0]
        return f"{switch.address}:{CONTROL_PORT}"

    def uplinks(self, node: Host | Switch) -> list[Link]:
        return [link for link in self.links if link.lower is node]

    def downlinks(self, switch: Switch) -> list[Link]:
        return [link for link in self.links if link.upper is switch]

    def ports(self, switch: Switch) -> dict[str, Link]:
        """The links of a switch by their ports' names. All udp hosts share one port."""
        down = {"udp" if link.kind == "udp" else link.lower.name: link for link in self.downlinks(switch)}
        return down | {link.upper.name: link for link in self.uplinks(switch)}

    def hosts_below(self, node: Host | Switch) -> list[Host]:
        if isinstance(node, Host):
            return [node]
        return [host for link in self.downlinks(node) for host in self.hosts_below(link.lower)]

    def host(self, text: str) -> Host:
        """Finds a host by its name or its number."""
        for host in self.hosts:
            if host.name in (text, f"h{text}"):
                return host
        raise UsageError(f"no host {text!r}: this lab has 0 to {len(self.hosts) - 1}")

    def switch(self, name: str) -> Switch:
        for switch in self.switches:
            if switch.name == name:
                return switch
        raise UsageError(f"no switch {name!r}: this lab has {', '.join(s.name for s in self.switches)}")

    def link(self, one: str, other: str) -> Link:
        for link in self.links:
            if {link.lower.name, link.upper.name} == {one, other}:
                return link
        raise UsageError(f"no link between {one!r} and {other!r}: `trib-lab show` lists the links")


def _host(index: int) -> Host:
    high, low = index // 250, index % 250 + 1
    return Host(f"h{index}", f"10.77.{high}.{low}", f"fd77::{index + 1}", f"02:48:0a:4d:{high:02x}:{low:02x}")


def _level(level: str, count: int) -> list[Switch]:
    first, limit = LEVELS[level]
    if count > limit:
        raise UsageError(f"{count} {level} switches are too many: a lab has addresses for {limit}")
    return [Switch(f"{level}{index}", f"10.77.255.{first + index}") for index in range(count)]
