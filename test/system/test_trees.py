"""Groups that span racks, and ordinary traffic beside them."""

import sys
from contextlib import ExitStack

import numpy as np
import pytest
from jobs import MIB, Job, fold

from harness import background, in_lab, run, tribctl, wait_for

PAIRS = [[0, 1], [2, 3]]
QUICK = "--setting uplink_timeout=0.5"


def port(switch, name):
    return next(row for row in tribctl("port", switch) if row["name"] == name)


def wait_for_parents(count, *switches):
    def connected(switch):
        return sum(row["kind"] == "parent" for row in tribctl("connection", switch)) == count

    wait_for(lambda: all(map(connected, switches)), f"{switches} to reach {count} parents")


def outline(job, switch):
    rows = [row for row in tribctl("tree", switch) if row["job"] == job.name]
    return [(row["level"], row["switch"], row["parent"], row["ranks"]) for row in rows]


@pytest.mark.sanitize
@in_lab("--hosts 4 --leaves 2")
def test_two_levels_send_one_reduced_stream_up():
    tree = [[0, 2, 4, 5, 7], [1, 3, 6]]
    with Job([3, 0, 2, 1, 2, 3, 0, 3], tree=tree) as job:
        inputs = job.inputs("f32")
        assert not np.array_equal(fold(tree, inputs, "sum"), fold(list(range(8)), inputs, "sum"))
        job.allreduce(MIB)
        job.allreduce(0)
        job.do("barrier")
        job.allreduce(1001, "i64", "min", in_place=True)
        assert job.assert_switch_did_the_work("spine0", children=2)["up_bytes"] == 0
        for leaf, children in (("leaf0", 3), ("leaf1", 5)):
            assert 0 <= job.assert_switch_did_the_work(leaf, children)["up_bytes"] - job.bytes < 100
            uplink = port(leaf, "spine0")
            assert job.bytes < uplink["tx_bytes"] < 1.25 * job.bytes
            assert job.bytes < uplink["rx_bytes"] < 1.25 * job.bytes
        for switch in ("leaf0", "leaf1", "spine0"):
            assert outline(job, switch) == [
                (0, "spine0", None, "ranks 0-7"),
                (1, "leaf1", "spine0", "ranks 0, 2, 4-5, 7"),
                (1, "leaf0", "spine0", "ranks 1, 3, 6"),
            ]
        assert "ranks 1, 3, 6" in run("tribctl tree show").stdout


@in_lab("--hosts 8 --pods 2 --leaves 2 --spines 1 --loss 0.5")
def test_three_levels_under_loss_and_no_higher_than_needed():
    with Job(range(8), tree=[PAIRS, [[4, 5], [6, 7]]]) as job, Job(range(4), tree=PAIRS) as pod:
        for each in (job, pod):
            each.allreduce(3)
            each.allreduce(MIB // 4, in_place=True)
        assert job.assert_switch_did_the_work("top0", children=2)["root"] == "top0"
        for switch in ("spine0", "spine1", "leaf0", "leaf3"):
            assert 0 <= job.assert_switch_did_the_work(switch, children=2)["up_bytes"] - job.bytes < 100
        assert (2, "leaf3", "spine1", "ranks 6-7") in outline(job, "leaf0")
        assert len(outline(job, "top0")) == 7
        assert pod.assert_switch_did_the_work("spine0", children=2)["root"] == "spine0"
        assert pod.row("top0").get("state") != "active"


@in_lab("--hosts 2 --leaves 2 --spines 3")
def test_groups_spread_over_the_spines():
    wait_for_parents(3, "leaf0", "leaf1")
    roots = []
    for _ in range(18):
        with Job(range(2)) as job:
            job.allreduce(1000)
            roots.append(job.row()["root"])
            job.assert_switch_did_the_work(roots[-1])
    assert set(roots) == {"spine0", "spine1", "spine2"}


@pytest.mark.parametrize(
    "shape",
    [
        "--mtu 9000,1500",
        "--workers 1,3,2",
        "--workers 2,2,1 --mtu 1280,9000",
        "--port af_packet --workers 2,1",
    ],
)
@in_lab("--hosts 4 --leaves 2 {shape}")
def test_unlike_leaves_work_together(shape):
    with Job(range(4), tree=PAIRS) as job, Job(range(2)) as rack:
        for each in (job, rack):
            each.allreduce(5)
            each.allreduce(MIB + 1, in_place=True)
        chunk = job.assert_switch_did_the_work("spine0", children=2)["chunk_bytes"]
        mtus = [rank.info().mtu for rank in job]
        assert min(mtus) - 150 < chunk < min(mtus)
        assert mtus[0] - 150 < rack.assert_switch_did_the_work()["chunk_bytes"] < mtus[0]


@pytest.mark.parametrize(
    ("shape", "switches"),
    [
        ("--leaves 4", ["leaf0", "leaf3", "spine0", "spine1"]),
        ("--pods 2 --leaves 2", ["leaf3", "top0", "top1", "spine0", "spine1", "spine2", "spine3"]),
    ],
)
@in_lab("--hosts 4 --spines 2 {shape}")
def test_any_switch_sends_a_client_on_to_its_own_leaf(shape, switches):
    for switch in switches:
        with Job(range(4), TRIB_SWITCH=f"{switch}:7640") as job:
            assert [rank.info().switch for rank in job] == ["leaf0", "leaf1", "leaf2", "leaf3"]
            job.allreduce(1000, "i64")


@in_lab(f"--hosts 4 --leaves 2 {QUICK}")
def test_a_rack_works_alone_with_its_uplinks_down():
    with Job(range(2)) as older, older.running(100_000):
        run("trib-lab link leaf0 spine0 down")
        wait_for_parents(0, "leaf0")
        with Job([1, 0, 1], TRIB_SWITCH="leaf0") as job:
            job.allreduce(100_000)
            row = job.assert_switch_did_the_work()
            assert (row["root"], row["up_bytes"]) == ("leaf0", 0)
        assert older.row()["epoch"] == 1


@in_lab("--hosts 2 --leaves 2")
def test_a_rack_needs_no_uplink_even_if_trib_switch_names_a_spine():
    run("trib-lab link leaf0 spine0 down")
    with Job([0, 0], TRIB_TIMEOUT=3) as job:
        job.allreduce(1000)
        assert job.assert_switch_did_the_work()["root"] == "leaf0"


@in_lab(f"--hosts 4 --leaves 2 --spines 2 {QUICK}")
def test_links_change_under_a_running_job():
    wait_for_parents(2, "leaf0", "leaf1")
    with Job(range(4), tree=PAIRS) as job, job.running(MIB // 4, in_place=True):
        first = job.row()["root"]
        other = {"spine0": "spine1", "spine1": "spine0"}[first]
        for change in (f"leaf1 {first} rate 20mbit", f"leaf1 {first} rate none"):
            run(f"trib-lab link {change}")
            job.wait_for_progress(amount=MIB)

        run("trib-lab link h3 leaf1 down")
        wait_for(lambda: any(row["silent_ms"] > 500 for row in tribctl("connection", "leaf1")), "silence")
        run("trib-lab link h3 leaf1 up")
        job.wait_for_progress(amount=MIB)

        for lost, left in ((first, other), (other, first)):
            run(f"trib-lab link leaf1 {lost} down")
            job.wait_for_progress(left, amount=MIB)
            assert job.row()["root"] == left
            run(f"trib-lab link leaf1 {lost} up")
            wait_for_parents(2, "leaf1")


ECHO = """import socket
listener = socket.create_server(("", 5000))
print(flush=True)
while True:
    with listener.accept()[0] as peer:
        peer.sendall(b"%d" % len(peer.makefile("rb").read()))"""
FLOWS = """import socket
for _ in range(24):
    with socket.create_connection(("h3", 5000), 20) as peer:
        peer.sendall(bytes(200_000))
        peer.shutdown(socket.SHUT_WR)
        assert peer.recv(20) == b"200000\""""


@in_lab(f"--hosts 4 --leaves 2 --spines 2 {QUICK}")
def test_ordinary_traffic_shares_the_uplinks_without_a_loop():
    def everyone_reaches_everyone():
        pings = "for n in 1 2 3 4; do ping -c 1 -W 1 10.77.0.$n; ping -c 1 -W 1 fd77::$n; done"
        return run(["trib-lab", "each", "--", "sh", "-ec", pings], status=None).returncode == 0

    def copies_of_a_broadcast():
        """How many frames each other host is sent when h0 asks 20 times for an address that nobody has.

        By IPv6, because an ARP request also has a copy addressed to a switch that might own the address.
        """
        ends = [("leaf0", "h1"), ("leaf1", "h2"), ("leaf1", "h3")]
        before = [port(*end)["tx_packets"] for end in ends]
        run("for n in $(seq 20); do echo > /dev/udp/fd77::9:$n/9; done")
        run("ip -6 neigh flush dev eth0 nud incomplete")
        wait_for(lambda: port(*ends[-1])["tx_packets"] >= before[-1] + 20, "the broadcasts to cross")
        return [port(*end)["tx_packets"] - first for end, first in zip(ends, before, strict=True)]

    wait_for_parents(2, "leaf0", "leaf1")
    with ExitStack() as stack:
        server = stack.enter_context(background(["ip", "netns", "exec", "h3", sys.executable, "-c", ECHO]))
        server.stdout.readline()
        wait_for(everyone_reaches_everyone, "all pings to be answered")
        assert all(20 <= copies < 40 for copies in copies_of_a_broadcast())
        for host in range(2):
            run(["ip", "netns", "exec", f"h{host}", sys.executable, "-c", FLOWS])
        assert all(port("leaf0", spine)["tx_bytes"] > 200_000 for spine in ("spine0", "spine1"))

        for spine in ("spine0", "spine1"):
            run(f"trib-lab link leaf1 {spine} down")
            wait_for(everyone_reaches_everyone, f"traffic to avoid {spine}")
            run([sys.executable, "-c", FLOWS])
            assert all(20 <= copies < 40 for copies in copies_of_a_broadcast())
            run(f"trib-lab link leaf1 {spine} up")
            wait_for_parents(2, "leaf1")
