"""The options that describe a lab, and the parsers of their values."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from . import programs

T = TypeVar("T")
PORT_KINDS = ("linux", "af_packet", "af_xdp", "tap", "udp")
SETTING = r"(?:(\w+):)?(\w+) *=(.+)"
PORT_SETTING = r"(?:(\w+):)?(\w+):(\w+) *=(.+)"
ADDED_PORT = r"(?:(\w+):)? *(\w+ *=.+)"
RATE_UNITS = {"kbit": 10**3, "mbit": 10**6, "gbit": 10**9}


@dataclass
class Options:
    hosts: int = 4
    leaves: int = 1
    spines: int | None = None
    pods: int | None = None
    port: list[str] = field(default_factory=lambda: ["linux"])
    mtu: list[int] = field(default_factory=lambda: [1500])
    rate: int | None = None
    uplink_rate: int | None = None
    loss: float = 0
    wire: bool = False
    segment: bool = False
    bridge: bool = False
    workers: list[int] = field(default_factory=lambda: [1])
    mode: str = "adaptive"
    pin: bool = False
    pool: str | None = None
    state: str | None = None
    tenant: list[str] = field(default_factory=list)
    encrypt: bool = False
    program: list[programs.Program] = field(default_factory=list)
    setting: list[str] = field(default_factory=list)
    port_setting: list[str] = field(default_factory=list)
    add_port: list[str] = field(default_factory=list)

    @property
    def wired(self) -> bool:
        """Whether links pass through the namespace in which packets can be lost."""
        return self.wire or self.loss > 0


def whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {low} to {high}")
        return int(text)

    return parse


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")
        return text

    return parse


def list_of(item: Callable[[str], T]) -> Callable[[str], list[T]]:
    return lambda text: [item(part.strip()) for part in text.split(",")]


def rate(text: str) -> int | None:
    """Bits per second, or None for an unshaped link."""
    if text == "none":
        return None
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?)([kmg]bit)", text.lower())
    bits = round(float(found[1]) * RATE_UNITS[found[2]]) if found else 0
    if not 10**4 <= bits <= 10**11:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a rate from 10kbit to 100gbit, such as 500mbit, or 'none'"
        )
    return bits


def percent(text: str) -> float:
    found = re.fullmatch(r"([0-9]*\.?[0-9]+)%?", text)
    if not found or not (float(found[1]) == 0 or 0.0001 <= float(found[1]) <= 100):
        raise argparse.ArgumentTypeError(f"{text!r} is not 0 or a percentage from 0.0001 to 100")
    return float(found[1])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    size = r"[0-9]+[A-Za-z]{0,3}"
    kind = matching("|".join(PORT_KINDS), f"a port kind ({', '.join(PORT_KINDS)})")
    tenant = matching(rf"[\w.-]+(:({size})?(:[0-9]+)?)?", "NAME[:QUOTA[:PRIORITY]], such as a:64M:1")

    add = parser.add_argument_group("fabric").add_argument
    add("--hosts", type=whole(1, 1000), metavar="N", help="hosts in all, in blocks over the leaves (4)")
    add("--leaves", type=whole(1, 100), metavar="L", help="leaf switches, in each pod if there are pods (1)")
    add("--spines", type=whole(0, 50), metavar="S", help="spine switches, likewise (1 if any is needed)")
    add("--pods", type=whole(1, 100), metavar="P", help="three levels: P pods under S top switches")
    add("--mtu", type=list_of(whole(1280, 9000)), metavar="M", help="a comma list cycles over leaves (1500)")
    add("--rate", type=rate, help="shape every link in both directions, such as 500mbit")
    add("--uplink-rate", type=rate, metavar="RATE", help="another rate for the links between switches")
    add("--loss", type=percent, metavar="PERCENT", help="wire packets lost on every link, each way")
    add("--wire", action="store_true", help="links on which `link A B loss` works; --loss implies it")
    add("--segment", action="store_true", help="split bursts into single frames, as a real wire does")
    add("--bridge", action="store_true", help="put Linux bridges where the switches would be")

    add = parser.add_argument_group("switches").add_argument
    add(
        "--port",
        type=list_of(kind),
        metavar="KIND",
        help=f"{', '.join(PORT_KINDS)}; a comma list cycles over hosts (linux)",
    )
    add("--workers", type=list_of(whole(1, 16)), metavar="N", help="a comma list cycles over switches (1)")
    add("--mode", choices=("adaptive", "poll"), help="poll implies --pin (adaptive)")
    add("--pin", action="store_true", help="switches on the last CPU, hosts on the others")
    add("--pool", type=matching(size, "a size such as 64M"), metavar="SIZE", help="engine memory of each")
    add("--state", metavar="DIR", help="keep each one's state in DIR/NAME (in memory, until the lab ends)")
    add(
        "--tenant",
        type=tenant,
        action="append",
        metavar="NAME[:QUOTA[:PRIORITY]]",
        help="with a new key; repeatable",
    )
    add("--encrypt", action="store_true", help="every tenant requires encryption (alone: --tenant default)")
    add(
        "--program",
        type=programs.parse,
        action="append",
        metavar=programs.FORM,
        help="load a program, by its path or installed name, on all switches or one; repeatable",
    )
    add(
        "--setting",
        type=matching(SETTING, "[SWITCH:]KEY=VALUE, such as ageing=2"),
        action="append",
        metavar="[SWITCH:]KEY=VALUE",
        help="any other line of tribd's configuration, for all switches or one; repeatable",
    )
    add(
        "--port-setting",
        type=matching(PORT_SETTING, "[SWITCH:]PORT:KEY=VALUE, such as h0:vlan=10"),
        action="append",
        metavar="[SWITCH:]PORT:KEY=VALUE",
        help="a setting of the ports of that name, or of `all`; repeatable",
    )
    add(
        "--add-port",
        type=matching(ADDED_PORT, '[SWITCH:]SETTINGS, such as \'name="x"; kind="tap"; device="x";\''),
        action="append",
        metavar="[SWITCH:]SETTINGS",
        help="one more port, with no cable, on leaf0 or that switch; repeatable",
    )
