"""Debian 12 and our packages under qemu's software emulation. Its NICs are cabled only to each other."""

import base64
import json
import socket
from contextlib import contextmanager

from harness import Result, background, run, wait_for
from roots import SLOW, Root

SYSTEM = (
    "linux-image-amd64",
    "systemd-sysv",
    "udev",
    "dbus",
    "qemu-guest-agent",
    "iproute2",
    "ethtool",
    "dpdk",
)
EXTRAS = ("iputils-ping", "librte-net-e1000-23", "librte-net-virtio23", "librte-net-vmxnet3-23")
VIRTIO = "virtio-net-pci,disable-legacy=on,iommu_platform=on"

# The switch's NICs by PCI address. Each is cabled to a virtio NIC, which the kernel keeps for a host.
# The last sits on the second NUMA node.
NICS = {"0000:01:00.0": VIRTIO, "0000:02:00.0": "e1000e", "0000:03:00.0": "vmxnet3", "0000:81:00.0": VIRTIO}


def host_mac(index):
    return f"52:54:00:00:01:{index:02x}"


def _machine():
    options = (
        "-accel tcg,thread=multi -cpu max -machine q35 -smp 4,sockets=2,cores=2 -m 4G -device intel-iommu"
    )
    for node in 0, 1:
        options += f" -object memory-backend-ram,id=ram{node},size=2G"
        options += f" -numa node,nodeid={node},cpus={2 * node}-{2 * node + 1},memdev=ram{node}"
    options += " -device pxb-pcie,id=far,bus_nr=128,numa_node=1,addr=0x18"
    for index, (address, model) in enumerate(NICS.items()):
        place = "bus=far" if address.startswith("0000:81") else f"bus=pcie.0,addr={2 + index}"
        options += f" -device pcie-root-port,id=slot{index},chassis={index + 1},{place}"
        options += "".join(f" -netdev hubport,id={end}{index},hubid={index}" for end in ("port", "host"))
        options += f" -device {model},bus=slot{index},netdev=port{index},romfile="
        options += f" -device {VIRTIO},bus=pcie.0,addr={0x10 + index:x},netdev=host{index},romfile="
        options += f",mac={host_mac(index)}"
    return options.split()


class Guest:
    def __init__(self, agent):
        self._agent = agent.makefile("rw")

    def _ask(self, command, **arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._agent, flush=True)
        answer = json.loads(self._agent.readline())
        assert "return" in answer, answer
        return answer["return"]

    def run(self, script, status=0):
        """Runs a script as root under `bash -euo pipefail`. Asserts its status, unless None."""
        arguments = {
            "path": "timeout",
            "arg": ["180", "bash", "-euo", "pipefail", "-c", script],
            "capture-output": True,
        }
        pid = self._ask("guest-exec", **arguments)["pid"]

        def ended():
            state = self._ask("guest-exec-status", pid=pid)
            return state["exited"] and state

        state = wait_for(ended, script, timeout=SLOW)
        out, err = (base64.b64decode(state.get(f"{name}-data", "")).decode() for name in ("out", "err"))
        assert status in (None, state.get("exitcode")), f"{script}\n{out}{err}"
        return Result(script, state.get("exitcode", -1), out, err)

    def tribctl(self, noun):
        return json.loads(self.run(f"tribctl --json {noun} show").stdout)


@contextmanager
def boot(folder):
    root, disk, agent_path = Root(folder / "root", SYSTEM), folder / "disk", folder / "agent"
    root.install(["tributary-switch", "tributary-client", "libtrib0"], EXTRAS)
    root.run("rm /usr/sbin/policy-rc.d -f; : >/etc/fstab")
    run(["mke2fs", "-q", "-t", "ext4", "-d", root.path, disk, "3G"], timeout=SLOW)
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot", *_machine()),
        *("-kernel", root.path / "vmlinuz", "-initrd", root.path / "initrd.img"),
        *("-append", "root=/dev/vda rw console=ttyS0 intel_iommu=on mitigations=off no_timer_check"),
        *(
            "-serial",
            f"file:{folder / 'console.log'}",
            "-drive",
            f"file={disk},if=none,id=disk,format=raw,cache=unsafe",
        ),
        *(
            "-device",
            "virtio-blk-pci,drive=disk,bus=pcie.0,addr=8",
            "-device",
            "virtio-serial,bus=pcie.0,addr=9",
        ),
        *("-chardev", f"socket,id=agent,path={agent_path},server=on,wait=off"),
        *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
    ]
    with background(command) as qemu, socket.socket(socket.AF_UNIX) as agent:
        wait_for(lambda: qemu.poll() is not None or agent.connect_ex(str(agent_path)) == 0, "qemu to start")
        assert qemu.poll() is None, qemu.stderr.read()
        agent.settimeout(SLOW)
        guest = Guest(agent)
        guest.run("systemctl is-system-running --wait || true")
        yield guest
