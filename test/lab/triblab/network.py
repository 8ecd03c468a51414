"""Builds a topology out of namespaces, veth pairs, qdiscs and nftables rules, and changes its links."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from . import kernel
from .common import LAB_DIR, LabError
from .options import Options
from .topology import Host, Link, Switch, Topology

PACKAGES = {"ip": "iproute2", "tc": "iproute2", "bridge": "iproute2", "nft": "nftables", "ethtool": "ethtool"}
WIRE = "wire"  # the namespace that lossy links pass through
BURST_DATAGRAMS = 44  # full datagrams in one 64 KiB burst at MTU 1500
ODDS = 10**9
SINGLE_FRAMES = "gso_max_segs 1"

HOST_SYSCTLS = {"ipv6/conf/default/accept_dad": 0, "ipv6/conf/default/router_solicitations": 0}
# The kernel under a switch must neither speak on the switch's ports nor filter what a bridge forwards.
SILENT_SYSCTLS = {
    "ipv6/conf/default/disable_ipv6": 1,
    "ipv4/conf/all/arp_ignore": 1,
    "ipv4/ip_forward": 0,
    "bridge/bridge-nf-call-iptables": 0,
    "bridge/bridge-nf-call-ip6tables": 0,
    "bridge/bridge-nf-call-arptables": 0,
}


def _find(tool: str) -> str:
    program = shutil.which(tool, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not program:
        raise LabError(f"{tool} is not installed: install the package {PACKAGES[tool]}")
    return program


class Batch:
    """Commands for one tool, run by one process in each namespace, all at once."""

    def __init__(self, tool: str) -> None:
        self.tool = tool
        self.lines: dict[str, list[str]] = defaultdict(list)

    def add(self, namespace: str, *lines: str) -> "Batch":
        self.lines[namespace] += lines
        return self

    def run(self) -> None:
        running = [(name, self._start(name, lines)) for name, lines in self.lines.items()]
        for name, process in running:
            complaint = process.communicate()[0].strip()
            if process.returncode != 0:
                raise LabError(
                    f"{self.tool} could not set up {name}: {complaint}\n"
                    "A lab needs veth and bridge in the kernel, sch_tbf for --rate, "
                    "and nft_fwd_netdev and nft_numgen for --loss and tap ports."
                )

    def _start(self, namespace: str, lines: list[str]) -> "subprocess.Popen[str]":
        script = LAB_DIR / f"batch.{os.getpid()}.{namespace}"
        script.write_text("\n".join(lines) + "\n")
        with script.open() as source, kernel.visiting(namespace):
            script.unlink()
            command = [_find(self.tool), "-f" if self.tool == "nft" else "-batch", "-"]
            return subprocess.Popen(
                command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
            )


def build(topology: Topology) -> None:
    options = topology.options
    for host in topology.hosts:
        kernel.create_network(host.name, HOST_SYSCTLS)
    for name in [WIRE, *(switch.name for switch in topology.switches)]:
        kernel.create_network(name, SILENT_SYSCTLS)

    cables, interfaces, tables, shapers, rules = (Batch(tool) for tool in ("ip", "ip", "bridge", "tc", "nft"))
    for link in topology.links:
        _lay_cable(link, options, cables, interfaces)
        if options.wired:
            rules.add(WIRE, *(_loss_rules(link, side, options.loss / 100) for side in (0, 1)))
        if link.rate:
            _shape(link.ends(), link.rate, shapers)
    for host in topology.hosts:
        _address_host(host, interfaces)
    for switch in topology.switches:
        interfaces.add(switch.name, "link set lo up")
        if options.bridge:
            _bridge(topology, switch, interfaces, tables)
        elif served := [link.lower.name for link in topology.downlinks(switch) if link.kind == "udp"]:
            _kernel_bridge(switch, served, [], interfaces)
    for batch in (cables, interfaces, tables, shapers, rules):
        batch.run()
    if not options.bridge:
        _limit_offloads(topology)
    _publish_names(topology)


def _packet_sockets_take_udp_bursts() -> bool:
    return [int(part) for part in re.findall(r"[0-9]+", os.uname().release)[:2]] >= [6, 2]


def _limit_offloads(topology: Topology) -> None:
    """XDP sees neither bursts nor that a checksum is unfinished, so its hosts must send finished frames."""
    features = {"af_xdp": ["tx", "gso", "txvlan"]}
    if not _packet_sockets_take_udp_bursts():
        features |= {kind: ["tx-udp-segmentation"] for kind in ("linux", "af_packet")}
    for link in topology.links:
        if isinstance(link.lower, Host) and link.kind in features:
            command = [_find("ethtool"), "-K", "eth0"]
            command += [word for feature in features[link.kind] for word in (feature, "off")]
            with kernel.visiting(link.lower.name):
                result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                raise LabError(f"ethtool could not set up {link.lower.name}: {result.stderr.strip()}")


def _wire_ends(link: Link) -> list[tuple[str, str]]:
    return [(WIRE, f"end{link.number}-{side}") for side in (0, 1)]


def _lay_cable(link: Link, options: Options, cables: Batch, interfaces: Batch) -> None:
    batching = SINGLE_FRAMES if options.segment else ""
    pairs = [(link.ends(), batching)]
    if options.wired:
        pairs = [(list(ends), batching) for ends in zip(link.ends(), _wire_ends(link), strict=True)]
        for path, extra in (("whole", ""), ("split", SINGLE_FRAMES)):
            pairs.append(([(WIRE, f"{path}{link.number}-{side}") for side in (0, 1)], extra))
    for ends, extra in pairs:
        # The kernel takes up to a second to notice carrier on a veth whose peer has the same index.
        index = 100 + 2 * len(cables.lines[WIRE])
        one, other = (
            f"name {device} index {index + side} netns {namespace} mtu {link.mtu} {extra}"
            for side, (namespace, device) in enumerate(ends)
        )
        cables.add(WIRE, f"link add {one} type veth peer {other}")
        for namespace, device in ends:
            interfaces.add(namespace, f"link set dev {device} up")


def _address_host(host: Host, interfaces: Batch) -> None:
    interfaces.lines[host.name].insert(0, f"link set eth0 address {host.mac}")
    interfaces.add(host.name, "link set lo up", f"address add {host.address}/16 dev eth0")
    if Path("/proc/sys/net/ipv6").exists():
        interfaces.add(host.name, f"address add {host.address6}/64 dev eth0 nodad")


def _ingress(device: str, *rules: str) -> str:
    hook = f'type filter hook ingress device "{device}" priority 0'
    return f"chain {device} {{ {'; '.join([hook, *rules])}; }}\n"


def _loss_rules(link: Link, side: int, loss: float) -> str:
    """Loses single wire packets from one end, although the kernel carries them in bursts of up to 64 KiB.

    Splitting every burst costs too much, so only a sample is split, and loses that much more. The rest
    take a parallel veth: with as many hops on both paths, neither overtakes the other.
    """
    sample = min(1.0, loss * BURST_DATAGRAMS)
    table = f"table netdev loss{link.number}-{side}"

    def chance(share: float) -> str:
        return f"numgen random mod {ODDS} <= {round(share * ODDS) - 1}"

    paths = ("end", "whole", "split")
    end, whole, split = (f"{path}{link.number}-{side}" for path in paths)
    far_end, far_whole, far_split = (f"{path}{link.number}-{1 - side}" for path in paths)
    sampling = [f'meta protocol != arp {chance(sample)} fwd to "{split}"'] if loss else []
    dropping = [f"{chance(loss / sample)} counter drop"] if loss else []
    chains = _ingress(end, *sampling, f'fwd to "{whole}"')
    chains += _ingress(far_whole, f'fwd to "{far_end}"')
    chains += _ingress(far_split, *dropping, f'fwd to "{far_end}"')
    return _replacement(table, chains)


def _replacement(table: str, chains: str) -> str:
    return f"add {table}\ndelete {table}\n{table} {{\n{chains}}}"


def _shape(ends: list[tuple[str, str]], rate: int | None, shapers: Batch) -> None:
    # A bucket smaller than a burst would make tbf split it.
    qdisc = f"tbf rate {rate}bit burst 128k latency 50ms" if rate else "noqueue"
    for namespace, device in ends:
        shapers.add(namespace, f"qdisc replace dev {device} root {qdisc}")


def _kernel_bridge(switch: Switch, down: list[str], up: list[str], interfaces: Batch) -> None:
    """Never forwards between uplinks and floods on one only, from the moment that it comes up."""
    interfaces.add(switch.name, "link add br0 type bridge mcast_snooping 0")
    interfaces.add(switch.name, *(f"link set dev {device} master br0" for device in down + up))
    for index, device in enumerate(up):
        flood = "off" if index else "on"
        flags = f"isolated on flood {flood} mcast_flood {flood} bcast_flood {flood}"
        interfaces.add(switch.name, f"link set dev {device} type bridge_slave {flags}")
    interfaces.add(switch.name, f"address add {switch.address}/16 dev br0", "link set br0 up")


def _bridge(topology: Topology, switch: Switch, interfaces: Batch, tables: Batch) -> None:
    """A Linux bridge in a switch's place, which spreads unicast over its uplinks by destination."""
    down = topology.downlinks(switch)
    up = [link.upper.name for link in topology.uplinks(switch)]
    _kernel_bridge(switch, [link.lower.name for link in down], up, interfaces)
    below = {host: link.lower.name for link in down for host in topology.hosts_below(link.lower)}
    for index, host in enumerate(topology.hosts):
        device = below.get(host) or up[index % len(up)]
        tables.add(switch.name, f"fdb replace {host.mac} dev {device} master static sticky")


def _publish_names(topology: Topology) -> None:
    system = Path("/etc/hosts")
    if system.exists():
        nodes: list[Host | Switch] = [*topology.hosts, *topology.switches]
        names = "".join(f"{node.address} {node.name}\n" for node in nodes)
        (LAB_DIR / "hosts").write_bytes(names.encode() + system.read_bytes())
        kernel.mount(LAB_DIR / "hosts", system, flags=kernel.MS_BIND)


def tap_device(link: Link) -> str:
    return f"tap-{link.lower.name}"


def plug_taps(topology: Topology, switch: Switch) -> None:
    """Patches a started switch's new TAP devices to the hosts' cables, which outlive the switch."""
    chains = ""
    for link in topology.downlinks(switch):
        if link.kind == "tap":
            cable, tap = link.lower.name, tap_device(link)
            chains += _ingress(cable, f'fwd to "{tap}"') + _ingress(tap, f'fwd to "{cable}"')
    if chains:
        Batch("nft").add(switch.name, _replacement("table netdev taps", chains)).run()


def set_state(topology: Topology, link: Link, state: str) -> None:
    """Leaves the lower end configured, so that it sees only a loss of carrier and keeps its addresses."""
    batch = Batch("ip")
    for namespace, device in _wire_ends(link) if topology.options.wired else link.ends()[1:]:
        batch.add(namespace, f"link set dev {device} {state}")
    batch.run()
    _state_file(link).write_text(state)


def _state_file(link: Link) -> Path:
    return LAB_DIR / f"link{link.number}.state"


def keep_links_down(topology: Topology, switch: Switch) -> None:
    """A starting switch brings its interfaces up, which must not mend a link that was taken down."""
    for link in topology.downlinks(switch):
        if _state_file(link).exists() and _state_file(link).read_text() == "down":
            set_state(topology, link, "down")


def set_rate(link: Link, sides: list[int], rate: int | None) -> None:
    """`sides` are the ends whose sending it limits: 0 for the lower, 1 for the upper."""
    batch = Batch("tc")
    _shape([link.ends()[side] for side in sides], rate, batch)
    batch.run()


def set_loss(link: Link, sides: list[int], percent: float) -> None:
    Batch("nft").add(WIRE, *(_loss_rules(link, side, percent / 100) for side in sides)).run()
