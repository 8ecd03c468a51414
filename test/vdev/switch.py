"""Runs a real tribd on virtual devices, and builds the frames that the tests feed it."""

import os
import signal
import socket
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import ARP, Ether

from harness import background, program, tribctl, wait_for

SWITCH_IP, SWITCH_MAC = "10.9.0.1", "02:54:0a:09:00:01"
BROADCAST = "ff:ff:ff:ff:ff:ff"
EXPERIMENTAL = 0x88B5  # an EtherType that no kernel sends or answers


class Switch:
    def __init__(self, process, control):
        self.process = process
        self.control = control

    @contextmanager
    def paused(self):
        """So that frames pile up in the kernel."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def show(self, noun):
        return tribctl(noun, socket=self.control)

    def port(self, name):
        return next(port for port in self.show("port") if port["name"] == name)

    def drops(self):
        counts = Counter()
        for row in self.show("drop"):
            counts[row["reason"]] += row["count"]
        return dict(+counts)

    def fdb(self):
        return {row["mac"]: row["port"] for row in self.show("fdb")}

    def await_count(self, port, counter, count):
        wait_for(lambda: self.port(port)[counter] >= count, f"{count} {counter} on {port}")


def configuration(folder, ports, settings=""):
    """`ports` maps each name to the rest of its entry. A port sends LLDP and probes only if that says so."""

    def quiet(entry):
        return "".join(f" {key} = false;" for key in ("lldp", "loop_detection") if key not in entry)

    entries = ", ".join(f'{{ name = "{name}"; {entry}{quiet(entry)} }}' for name, entry in ports.items())
    path = Path(folder, "tribd.conf")
    path.write_text(
        f'address = "{SWITCH_IP}"; mode = "adaptive"; pool = "16M"; control_socket = "{folder}/control";\n'
        f"{settings}\nports = ( {entries} );\n"
    )
    return path


@contextmanager
def running(ports, settings="", env=None):
    """tribd must also stop cleanly, which it does only if every mbuf came back."""
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        background([program("tribd"), "-c", configuration(folder, ports, settings)], env) as process,
    ):
        line = process.stderr.readline()
        assert line.startswith("tribd: ready"), line
        yield Switch(process, Path(folder, "control"))
        process.terminate()
        assert process.wait(30) == 0, process.stderr.read()


def mac(host):
    return f"02:00:00:00:00:{host:02x}"


def plain(source, destination, text=b"", size=60):
    return bytes(Ether(src=source, dst=destination, type=EXPERIMENTAL) / text).ljust(size, b".")


def to_switch(**ip_fields):
    return Ether(src=mac(1), dst=SWITCH_MAC) / IP(**{"src": "10.9.0.2", "dst": SWITCH_IP, **ip_fields})


def who_has(address, host=1):
    return Ether(src=mac(host), dst=BROADCAST) / ARP(hwsrc=mac(host), psrc="10.9.0.2", pdst=address)


def is_at(address, found, host=1):
    return bytes(
        Ether(src=SWITCH_MAC, dst=mac(host))
        / ARP(op="is-at", hwsrc=found, psrc=address, hwdst=mac(host), pdst="10.9.0.2")
    )


def ping(data, **ip_fields):
    return to_switch(**ip_fields) / ICMP(id=7, seq=9) / data


def pong(data):
    return bytes(
        Ether(src=SWITCH_MAC, dst=mac(1))
        / IP(src=SWITCH_IP, dst="10.9.0.2")
        / ICMP(type="echo-reply", id=7, seq=9)
        / data
    )


def wire(interface):
    """The far end of a port, as a socket for whole frames."""
    end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
    end.bind((interface, 0x0003))  # every protocol
    end.settimeout(30)
    return end


def silence_kernel():
    """Keeps IPv6 from announcing new interfaces, in a lab's own network namespace."""
    assert "TRIB_LAB" in os.environ
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
