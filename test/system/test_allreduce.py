"""Allreduce and barrier give exact results, and the switch computes them."""

import itertools
import re
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from jobs import KIB, MIB, OPS, TYPES, Job, fold, on_loopback, switch_pid, wait_until_freed

from harness import in_lab, run, tribctl, wait_for

BURST_BYTES, HEADER = 65000, 32


def exercise(job):
    """Small and large operations of several kinds."""
    job.allreduce(1, "i64", "max")
    job.do("barrier")
    job.allreduce(MIB + 3)
    job.allreduce(100_001, "f64", in_place=True, shift=3)
    return job.assert_switch_did_the_work()


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


@pytest.mark.sanitize
@on_loopback()
def test_every_type_and_operator_in_place_or_not_aligned_or_not():
    with Job(3) as job:
        for kind, op, in_place, shift in itertools.product(TYPES, OPS, (False, True), (0, 1)):
            job.allreduce(12_345, kind, op, in_place=in_place, shift=shift)
        assert job.assert_switch_did_the_work()["operations"] == job.calls
    job.wait_for_state("ended")
    wait_until_freed()


@on_loopback()
def test_nans_zeros_and_infinities():
    nan, inf = np.nan, np.inf
    inputs = [[-nan, 1, 0.0, -0.0, inf, inf, -0.0], [1, -nan, -0.0, 0.0, -inf, 1, -0.0]]
    expected = {
        "sum": [nan, nan, 0.0, 0.0, nan, inf, -0.0],
        "min": [nan, nan, -0.0, -0.0, -inf, 1, -0.0],
        "max": [nan, nan, 0.0, 0.0, inf, inf, -0.0],
    }
    with Job(2) as job:
        for kind, op in itertools.product(("f32", "f64"), OPS):
            job.set_data(kind, op, inputs, expected[op])
            job.allreduce(1001, kind, op)
        job.assert_switch_did_the_work()


@on_loopback()
def test_a_wrong_bit_would_be_noticed():
    with Job(3) as job:
        inputs = job.inputs("f32")
        job.set_data("f32", "sum", inputs, fold([2, 1, 0], inputs, "sum"))
        job.begin(1000)
        assert all("output is wrong" in rank.answer()[1] for rank in job)


@pytest.mark.parametrize(
    "shape", ["--mtu 1500", pytest.param("--workers 2", marks=pytest.mark.sanitize), "--mtu 9000 --workers 3"]
)
@in_lab("--hosts 3 {shape}")
def test_counts_around_the_edges_of_chunks_bursts_and_windows(shape):
    with Job(range(3)) as job:
        chunk = job[0].info().chunk
        burst = BURST_BYTES // (HEADER + chunk)
        for kind, width in (("f32", 4), ("i64", 8)):
            for count in (0, 1, 0, 0, 2):
                job.allreduce(count, kind)
            for chunks in (1, 2, 4, 5, burst, burst + 1, 2 * burst, 3 * burst, 1024):
                for step in (-1, 0, 1):
                    job.allreduce(chunks * chunk // width + step, kind, in_place=step == 0)
        job.assert_switch_did_the_work()


@on_loopback()
def test_past_two_gib_with_memory_that_does_not_grow():
    """In place, so each rank has one buffer, and the library must copy what it may have to replay."""
    with Job(2) as job:
        job.allreduce(8 * MIB, in_place=True)
        switch_before = peak_memory(switch_pid())
        size = 2**31 + 12
        job.allreduce(size // 4, in_place=True)
        job.assert_switch_did_the_work()
        assert peak_memory(switch_pid()) - switch_before < 32 * MIB
        assert max(peak_memory(rank.process.pid) for rank in job) - size < 32 * MIB


@pytest.mark.parametrize("size", [1, 2, 11, 65, 256])
@on_loopback()
def test_group_sizes(size):
    with Job(size) as job:
        job.allreduce(1, "i32")
        job.do("barrier")
        job.allreduce(30_011, in_place=True)
        assert job.assert_switch_did_the_work()["size"] == size


@in_lab("--hosts 4")
def test_several_ranks_per_host_fold_in_rank_order_whoever_comes_first():
    with Job([3, 0, 0, 2, 1, 3, 0, 1, 2], join=False) as job:
        job.do("connect")
        job.send("join", job[::-1])
        job.expect()
        for order in (job[::-1], job[1::2] + job[::2], job[:]):
            begin = job.call(50_000, verb="start")
            for rank in order:
                begin([rank])
                rank.expect()
            job.do("wait")
        job.assert_switch_did_the_work()


@in_lab("--hosts 4 --workers 2")
def test_several_groups_at_once():
    with ExitStack() as stack:
        jobs = [stack.enter_context(Job(hosts)) for hosts in ([0, 1, 2, 3], [0, 1, 2, 3], [3, 1], [2, 2, 0])]
        for count in (5, MIB, 1000):
            for job, kind in zip(jobs, TYPES, strict=True):
                job.begin(count, kind)
            for job in jobs:
                job.expect()
        for job in jobs:
            job.assert_switch_did_the_work()


@in_lab("--hosts 3")
def test_two_identical_jobs_started_together_stay_apart():
    job = "trib-lab each -- trib allreduce --type i64"
    result = run(f"echo 1 | {job} & first=$!; echo 100 | {job}; wait $first")
    assert sorted(result.stdout.split()) == ["3"] * 3 + ["300"] * 3
    rows = tribctl("group")
    assert len({row["job"] for row in rows}) == len(rows) == 2


@on_loopback()
def test_a_barrier_holds_everyone_until_the_last_arrives():
    with Job(3) as job:
        job.send("barrier", job[:2])
        wait_for(lambda: job.row()["waiting_for"] == ["rank 2"], "the switch to wait for rank 2")
        assert not any(rank.has_answered() for rank in job)
        job[2].send("barrier")
        job.expect()
        wait_for(lambda: job.row()["operations"] == 1, "the switch to count the barrier")


@pytest.mark.parametrize(
    ("kind", "mtu"),
    [
        *itertools.product(["linux", "af_packet", "udp"], [1500, 9000]),
        ("tap", 1500),
        pytest.param("linux,af_packet,tap,udp", 1500, marks=pytest.mark.sanitize),
    ],
)
@in_lab("--hosts 4 --port {kind} --mtu {mtu}")
def test_every_port_kind_and_mtu(kind, mtu):
    with Job(range(4)) as job:
        assert mtu - 150 < exercise(job)["chunk_bytes"] < mtu
    ports = tribctl("port")
    assert {port["kind"] for port in ports} == set(kind.split(","))
    assert all(port["rx_bytes"] > job.bytes and port["tx_bytes"] > job.bytes for port in ports)


@pytest.mark.parametrize("kind", ["linux", "af_packet", "tap", "udp"])
@in_lab("--hosts 4 --workers 2 --port {kind}")
def test_two_workers_share_one_group(kind):
    with Job(range(4)) as job:
        assert exercise(job)["lanes"] == 2
    ports = tribctl("port")
    one_queue = [port for port in ports if port["steering"] == "software" and port["queues"] == 1]
    assert all(port["handoffs"] > 10 for port in one_queue), ports
    assert one_queue or kind != "af_packet"


@pytest.mark.parametrize("shape", ["--port linux", "--port udp", "--workers 2", "--mtu 9000"])
@in_lab("--hosts 4 {shape}", env={"TRIB_SOCKET_BUFFER": "212992"})
def test_default_socket_buffers_cause_no_storm(shape):
    """All hosts share a udp port's socket, which overflows while the switch waits for a CPU. They must then
    back off, and repeat only what was lost."""
    with Job(range(4)) as job:
        job.allreduce(4 * MIB)
        exercise(job)
        overflowed = "udp" in shape and tribctl("port")[0]["rx_missed"] > 0
        infos = [rank.info() for rank in job]
        for info in infos:
            assert info.receive_buffer <= 2 * 212992
            assert info.resent < info.sent / (4 if overflowed else 50)
        needless = sum(row["count"] for row in tribctl("drop") if row["reason"] == "duplicate")
        assert needless < sum(info.sent for info in infos) / 50
        assert all(row["tx_resent"] < row["tx_datagrams"] / 50 for row in tribctl("connection"))


@pytest.mark.parametrize("kind", ["linux", "udp"])
@in_lab("--hosts 3 --port {kind}", env={"TRIB_UDP_OFFLOAD": "0"})
def test_without_offloads(kind):
    with Job(range(3)) as job:
        exercise(job)
        assert (job[0].info().segmentation, job[0].info().coalescing) == (0, 0)


@pytest.mark.parametrize(
    ("percent", "shape"), [(0.1, ""), pytest.param(2, "--workers 2", marks=pytest.mark.sanitize), (10, "")]
)
@in_lab("--hosts 3 --loss {percent} {shape}")
def test_loss_is_repaired(percent, shape):
    with Job(range(3)) as job:
        for count in range(40):
            job.allreduce(count * 37, "i32")
        job.allreduce(int(MIB / 2 / percent), in_place=True)
        job.assert_switch_did_the_work()
        infos = [rank.info() for rank in job]
        sent, resent = sum(info.sent for info in infos), sum(info.resent for info in infos)
        assert 0 < resent < sent * (0.02 + 4 * percent / 100)
        assert sum(row["tx_resent"] for row in tribctl("connection")) > 0


@in_lab("--hosts 4")
def test_a_small_collective_costs_one_datagram_each_way():
    """Counted by the host's kernel. The slack is for connecting, and for the acknowledgements and probes that
    follow each pause of 2 ms, of which a busy machine makes many."""

    def packets():
        return [
            int(Path(f"/sys/class/net/eth0/statistics/{way}_packets").read_text()) for way in ("tx", "rx")
        ]

    before, start = packets(), time.monotonic()
    run("trib-lab each -- trib perf allreduce --sizes 8 --iterations 2000 --warmup 0")
    after, slack = packets(), 100 + (time.monotonic() - start) / 0.001
    operations = tribctl("group")[0]["operations"]
    assert operations >= 2000
    for first, last in zip(before, after, strict=True):
        assert operations <= last - first < operations + slack
