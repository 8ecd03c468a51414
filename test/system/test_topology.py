"""`tribctl topology show`: the whole fabric from any one switch, and what is wrong with it."""

import json
import os
import re
import socket
import struct
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest

from harness import background, in_lab, run, tribctl, wait_for

MARKUP = '<img src=x onerror=alert(1)>"];&amp;\\N\\'
REORDERS = "\u202e"


def topology(switch="leaf0"):
    return json.loads(run(["tribctl", "--json", "--switch", switch, "topology", "show"]).stdout)


def wait_for_fabric(condition, what, switch="leaf0"):
    return wait_for(lambda: condition(fabric := topology(switch)) and fabric, what, timeout=60)


def problems(fabric):
    return {(row["problem"], row["switch"], row["port"]): row["detail"] for row in fabric["problems"]}


def link(fabric, switch, port):
    (found,) = (row for row in fabric["links"] if (row["switch"], row["port"]) == (switch, port))
    return found


def rewrite(switch, pattern, replacement):
    file = Path(os.environ["TRIB_LAB"], f"{switch}.conf")
    text, count = re.subn(pattern, replacement, file.read_text())
    assert count
    file.write_text(text)


def introduce(name):
    """Sends the LLDP frame of a host with this name, from h0."""
    fields = {1: b"\7id", 2: b"\5eth0", 3: b"\0\xff", 5: name.encode(), 0: b""}
    body = b"".join(struct.pack("!H", kind << 9 | len(value)) + value for kind, value in fields.items())
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("eth0", 0))
        wire.send(bytes.fromhex("0180c200000e") + wire.getsockname()[4] + b"\x88\xcc" + body)


def drawn_texts():
    """What Graphviz itself makes of the graph."""
    drawing = run("tribctl topology show --dot | dot -Tsvg")
    assert drawing.stderr == ""
    return [text.text for text in ElementTree.fromstring(drawing.stdout).findall(".//{*}text")]


def wait_for_drawing(*texts):
    wait_for(lambda: set(texts) <= set(drawn_texts()), f"Graphviz to draw {texts}")


@in_lab("--hosts 4 --pods 2 --leaves 1 --spines 2 --setting ageing=1 --tenant a")
def test_every_switch_shows_the_whole_fabric_as_the_lab_built_it():
    run("trib-lab each -- ping -c 1 -w 60 leaf0")
    cables = {(f"leaf{pod}", f"spine{2 * pod + i}") for pod in range(2) for i in range(2)}
    cables |= {(f"spine{i}", f"top{i % 2}") for i in range(4)}
    tiers = {name: ["leaf", "spine", "top"].index(name[:-1]) for cable in cables for name in cable}
    wait_for_fabric(lambda fabric: sum(bool(row["connected"]) for row in fabric["links"]) == 8, "all uplinks")
    wait_for(lambda: "h0" not in run("tribctl fdb show").stdout, "the bridge to forget h0")

    for asked in ("leaf1", "spine0", "top1"):
        fabric = wait_for_fabric(lambda fabric: fabric["complete"] and not fabric["problems"], "all", asked)
        assert fabric["asked"] == asked
        assert {row["name"]: row["tier"] for row in fabric["switches"]} == tiers
        assert [(row["address"], row["switch"], row["port"]) for row in fabric["hosts"]] == [
            (f"10.77.0.{i + 1}", f"leaf{i // 2}", f"h{i}") for i in range(4)
        ]
        assert [(row["switch"], row["port"], row["peer"], row["peer_port"]) for row in fabric["links"]] == [
            *((lower, upper, upper, lower) for lower, upper in sorted(cables)),
            *((f"leaf{i // 2}", f"h{i}", f"10.77.0.{i + 1}", None) for i in range(4)),
        ]
    wait_for_drawing(*tiers, "10.77.0.4", "top1 to spine3")

    def one_way(fabric):
        sender, receiver = link(fabric, "leaf0", "h0"), link(fabric, "leaf1", "h3")
        return sender["rx_bps"] > 10 * sender["tx_bps"] and receiver["tx_bps"] > 10_000

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        wait_for_fabric(lambda fabric: udp.sendto(bytes(30_000), ("h3", 9)) and one_way(fabric), "the rates")


@pytest.mark.sanitize
@in_lab("--hosts 2 --leaves 2 --spines 2 --port-setting leaf0:spine0:mtu=1400")
def test_links_that_disagree_with_the_configuration_are_flagged():
    mtu = ("mtu-mismatch", "leaf0", "spine0")
    fabric = wait_for_fabric(lambda fabric: set(problems(fabric)) == {mtu}, "the MTUs", "spine1")
    assert "MTU 1400 here, but 1500 on port leaf0 of spine0" in problems(fabric)[mtu]
    checked = run("tribctl topology show --check", status=1)
    assert re.search(r"^leaf0 +spine0 +switch +spine0 +leaf0 .* mtu-mismatch", checked.stdout, re.MULTILINE)
    assert re.search(r"the fabric has \d+ problem", checked.stderr)

    run("ip link set eth0 mtu 1300")
    with background("TRIB_RANK=0 TRIB_SIZE=2 exec trib barrier --group g"):
        host = ("mtu-mismatch", "leaf0", "h0")
        assert "with 1300" in problems(wait_for_fabric(lambda fabric: host in problems(fabric), "h0"))[host]

    # As if leaf1's two cables were swapped.
    rewrite("leaf1", r'port = "spine(\d)"', lambda found: f'port = "spine{1 - int(found[1])}"')
    run("trib-lab restart leaf1")
    swapped = {("wrong-parent", "leaf1", "spine0"), ("wrong-parent", "leaf1", "spine1")}
    fabric = wait_for_fabric(lambda fabric: set(problems(fabric)) == swapped, "the swap", "leaf1")
    assert problems(fabric)["wrong-parent", "leaf1", "spine1"].startswith(
        "parent 10.77.255.101 should be here, but the cable leads to spine1; the parent is on port spine0"
    )
    assert (link(fabric, "leaf1", "spine1")["peer"], len(fabric["links"])) == ("spine1", 3)
    strays = {("unexpected-switch", "spine0", "leaf1"), ("unexpected-switch", "spine1", "leaf1")}
    fabric = wait_for_fabric(
        lambda fabric: set(problems(fabric)) == strays | {mtu}, "the spines to miss leaf1"
    )
    assert [row["name"] for row in fabric["switches"] if not row["answered"]] == ["leaf1"]

    run("trib-lab link leaf0 spine1 down")
    lost = ("parent-unreachable", "leaf0", "spine1")
    fabric = wait_for_fabric(
        lambda fabric: "the port is down" in problems(fabric).get(lost, ""), "the uplink"
    )
    assert link(fabric, "leaf0", "spine1")["state"] == "down"
    wait_for_drawing("parent-unreachable")


@pytest.mark.sanitize
@in_lab("--hosts 2 --leaves 2")
def test_names_stay_plain_text():
    rewrite("leaf1", 'name = "leaf1"', lambda _: f"name = {json.dumps(MARKUP)}")
    run("trib-lab restart leaf1; ping -c 1 -w 60 leaf0")
    introduce(f"\033[2J{REORDERS}{MARKUP}")

    def named(fabric):
        hosts = {row["name"] for row in fabric["hosts"]}
        return f"?[2J{REORDERS}{MARKUP}" in hosts and link(fabric, "leaf0", "h0")["peer_port"] == "eth0"

    wait_for_fabric(
        lambda fabric: named(fabric) and MARKUP in [row["switch"] for row in fabric["links"]], "both"
    )
    shown = f"?[2J\\xe2\\x80\\xae{MARKUP}"
    assert shown in run("tribctl topology show").stdout
    wait_for_drawing(MARKUP, f"{shown} 10.77.0.1")


@in_lab("--hosts 2 --leaves 2")
def test_a_spine_does_not_inherit_the_hosts_of_a_leaf_that_has_stopped():
    wait_for_fabric(
        lambda fabric: sum(bool(row["connected"]) for row in fabric["links"]) == 2, "both uplinks"
    )
    wait_for(lambda: len(tribctl("lldp", "spine0")) == 2, "the spine to hear both")
    run("ping -c 1 -w 60 h1; kill $(trib-lab pid leaf1)")
    fabric = wait_for_fabric(lambda fabric: len(fabric["switches"]) == 2, "leaf1 to go")
    assert [row["address"] for row in fabric["hosts"]] == ["10.77.0.1"]


def test_a_local_switch_is_a_fabric_of_one():
    script = """
        TRIB_RANK=0 TRIB_SIZE=2 trib barrier &
        until tribctl topology show | grep '^Hosts: 1' >/dev/null; do sleep 0.05; done
        tribctl --json topology show --check && kill $!"""
    fabric = json.loads(run(["tribd", "--local", "--", "sh", "-c", script]).stdout)
    assert [row["peer"] for row in fabric["links"]] == ["127.0.0.1"]
    assert [(row["address"], row["mac"], row["switch"]) for row in fabric["hosts"]] == [
        ("127.0.0.1", None, "local")
    ]
    assert "give one" in run("tribctl --json topology show --dot", status=2).stderr
