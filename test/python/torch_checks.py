"""What each rank of test_torch.py's job checks. Expected values come from local tensor arithmetic."""

import functools
import os
import signal
import threading
import warnings
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import ReduceOp
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import trib
import trib.torch

SIZE = 4
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64]
COMPLEX = [torch.complex64, torch.complex128]
FOLDS = {
    "SUM": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}
CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


def data(seed, *shape, dtype=torch.float32):
    """Small integers, so that every dtype's sums and products are exact."""
    values = torch.randint(-3, 4, (2, *shape), generator=torch.Generator().manual_seed(seed))
    if dtype.is_complex:
        return torch.complex(*values.double()).to(dtype)
    return values[0] > 0 if dtype == torch.bool else values[0].to(dtype)


def everyone(*shape, dtype=torch.float32):
    return [data(rank, *shape, dtype=dtype) for rank in range(SIZE)]


def strided(tensor):
    """The same values, not contiguous."""
    return torch.stack([tensor, tensor], dim=-1)[..., 0]


def store():
    return dist.distributed_c10d._get_default_store()


@check
def reductions(rank):
    cases = [(dtype, name) for dtype in [*INTEGERS, torch.bool] for name in FOLDS]
    cases += [(dtype, name) for dtype in FLOATS for name in list(FOLDS)[:4]]
    for dtype, name in cases + [(dtype, "SUM") for dtype in COMPLEX]:
        inputs, op = everyone(SIZE, 500, dtype=dtype), getattr(ReduceOp, name)
        expected = functools.reduce(FOLDS[name], inputs)
        for layout in (torch.clone, strided):
            dist.all_reduce(tensor := layout(inputs[rank]), op)
            same(tensor, expected)
            dist.reduce(tensor := layout(inputs[rank]), 2, op)
            same(tensor, expected if rank == 2 else inputs[rank])
            dist.reduce_scatter_single(tensor := layout(expected[0] * False), layout(inputs[rank]), op)
            same(tensor, expected[rank])


@check
def averages_and_factors(rank):
    for dtype in [*FLOATS, *COMPLEX, torch.int32]:
        inputs = everyone(SIZE, 9, dtype=dtype)
        total = functools.reduce(torch.add, inputs)
        cases = [(ReduceOp.AVG, (total / SIZE).to(dtype))]
        if dtype in FLOATS:
            cases += [
                (ReduceOp.PREMUL_SUM(0.5), total / 2),
                (ReduceOp.PREMUL_SUM(torch.tensor([2.0])), total * 2),
            ]
        for op, expected in cases:
            dist.all_reduce(tensor := inputs[rank].clone(), op)
            same(tensor, expected)
            dist.reduce(tensor := inputs[rank].clone(), 1, op)
            same(tensor, expected if rank == 1 else inputs[rank])
            dist.reduce_scatter(part := total[0] * 0, list(given := inputs[rank].clone()), op)
            same((part, given), (expected[rank], inputs[rank]))


@check
def movements(rank):
    for dtype in [*FLOATS, *INTEGERS, *COMPLEX, torch.bool]:
        inputs = everyone(SIZE, 3, 5, dtype=dtype)
        mine, exchanged = inputs[rank], torch.stack(inputs)[:, rank]
        for layout in (torch.clone, strided):

            def blank(like, layout=layout):
                return layout(torch.zeros_like(like))

            dist.broadcast(out := layout(mine), 3)
            same(out, inputs[3])
            dist.all_gather(out := [blank(mine) for _ in inputs], layout(mine))
            same(out, inputs)
            dist.all_gather_single(out := blank(torch.cat(inputs)), layout(mine))
            same(out, torch.cat(inputs))
            dist.gather(layout(mine), out := [blank(mine) for _ in inputs] if rank == 1 else None, 1)
            same(out, inputs if rank == 1 else None)
            dist.gather_single(layout(mine), out := blank(torch.cat(inputs)) if rank == 1 else None, 1)
            same(out, torch.cat(inputs) if rank == 1 else None)
            dist.scatter(out := blank(mine), list(map(layout, inputs)) if rank == 2 else None, 2)
            same(out, mine)
            dist.all_to_all_single(out := blank(mine), layout(mine))
            same(out, exchanged)
            dist.all_to_all(out := list(blank(mine)), list(layout(mine)))
            same(out, list(exchanged))


@check
def uneven_and_in_place(rank):
    inputs = [data(r, r * 700) for r in range(SIZE)]
    dist.all_gather(out := [torch.empty_like(tensor) for tensor in inputs], inputs[rank])
    same(out, inputs)
    for dtype in (torch.int16, torch.complex64):
        blocks = [tensor.to(dtype) for tensor in inputs]
        dist.reduce_scatter(out := torch.empty_like(blocks[rank]), blocks)
        same(out, blocks[rank] * SIZE)

    def block(source, target):  # rank 0's are all of one size
        return data(source * SIZE + target, 2 + source * target % 3 * 300 - 2 * (source * target == 3), 2)

    sent, expected = [block(rank, r) for r in range(SIZE)], [block(r, rank) for r in range(SIZE)]
    splits = [[len(b) for b in blocks] if rank else None for blocks in (expected, sent)]
    dist.all_to_all_single(out := torch.empty_like(torch.cat(expected)), torch.cat(sent), *splits)
    same(out, torch.cat(expected))
    dist.all_to_all(out := [torch.empty_like(b) for b in expected], sent)
    same(out, expected)

    inputs = everyone(SIZE, 7)
    dist.all_to_all_single(out := inputs[rank].clone(), out)
    same(out, torch.stack(inputs)[:, rank])
    out = inputs[rank].clone()
    dist.all_gather_single(out, out[rank])
    same(out, torch.stack([inputs[r][r] for r in range(SIZE)]))


@check
def odd_tensors(rank):
    dist.all_reduce(torch.empty(0))
    dist.all_reduce(scalar := torch.tensor(rank))
    assert scalar == 6
    dist.all_reduce(parameter := nn.Parameter(torch.ones(2, 3).t()))
    same(parameter.data, torch.full((3, 2), 4.0))
    image = data(rank, 2, 3, 4, 5).to(memory_format=torch.channels_last if rank else torch.contiguous_format)
    dist.all_reduce(image)
    same(image, sum(everyone(2, 3, 4, 5)))
    inputs = [tensor.conj() for tensor in everyone(SIZE, dtype=torch.complex64)]
    dist.reduce_scatter_single(out := torch.zeros(1, dtype=torch.complex64), inputs[rank])
    same(out[0], sum(inputs)[rank])
    with torch.inference_mode():
        dist.all_reduce(inferred := strided(torch.ones(3)), async_op=True).wait()
    same(inferred, torch.full((3,), 4.0))
    dist.all_gather_single(
        out := torch.empty(SIZE, dtype=torch.float8_e4m3fn), torch.tensor([rank]).to(out.dtype)
    )
    same(out.float(), torch.arange(4.0))
    dist.all_reduce(sparse := torch.eye(SIZE)[rank].to_sparse())
    same(sparse.to_dense(), torch.ones(SIZE))


@check
def refusals(rank):
    one = torch.ones(4)
    for text, call in {
        "ReduceOp.BAND does not take torch.float32": lambda: dist.all_reduce(one, ReduceOp.BAND),
        "float8_e5m2 can be moved but not": lambda: dist.all_reduce(one.to(torch.float8_e5m2)),
        "all_gather: out has 20 bytes, but needs 64": lambda: dist.all_gather_single(torch.ones(5), one),
        "the list has 2 tensors": lambda: dist.all_gather([one, one], one),
        "one dtype": lambda: dist.all_gather_single(torch.ones(16, dtype=torch.int32), one),
        "does not divide by 4": lambda: dist.all_to_all_single(torch.ones(5), torch.ones(5)),
    }.items():
        with pytest.raises(trib.ArgumentError, match=text):
            call()


@check
def objects(rank):
    values = [{"rank": r, "text": "é" * r * 1000} for r in range(SIZE)]
    dist.all_gather_object(out := [None] * SIZE, values[rank])
    assert out == values
    dist.gather_object(values[rank], out := [None] * SIZE if rank == 1 else None, 1)
    assert rank != 1 or out == values
    dist.broadcast_object_list(out := [values[rank], rank], 3)
    assert out == [values[3], 3]
    dist.scatter_object_list(out := [None], values if rank == 2 else None, 2)
    assert out == [values[rank]]


@check
def coalesced(rank):
    small, large = everyone(SIZE), everyone(SIZE * 500)
    with dist._coalescing_manager():
        for tensor in (out := [small[rank].clone(), large[rank].clone()]):
            dist.all_reduce(tensor)
    same(out, [sum(small), sum(large)])
    with dist._coalescing_manager(async_ops=True) as manager:
        dist.all_gather_single(first := torch.cat(small) * 0, small[rank])
        dist.all_gather_single(second := torch.cat(large) * 0, large[rank])
    manager.wait()
    same((first, second), (torch.cat(small), torch.cat(large)))
    out = functional.reduce_scatter_tensor_coalesced(
        [small[rank], large[rank]], "sum", [0, 0], dist.group.WORLD
    )
    same([tensor + 0 for tensor in out], [sum(small).chunk(SIZE)[rank], sum(large).chunk(SIZE)[rank]])
    out = [[small[0] * 0, large[0] * 0] for _ in range(SIZE)]
    dist.all_gather_coalesced(out, [small[rank], large[rank]], async_op=True).wait()
    same(out, [list(pair) for pair in zip(small, large, strict=True)])


@check
def point_to_point(rank):
    after, before = (rank + 1) % SIZE, (rank - 1) % SIZE
    out = strided(torch.zeros(5))
    for work in dist.batch_isend_irecv(
        [dist.P2POp(dist.isend, data(rank, 5), after), dist.P2POp(dist.irecv, out, before)]
    ):
        work.wait()
    same(out, data(before, 5))
    if rank == 3:
        dist.send(torch.ones(5), 0, tag=99)  # Gloo's monitored barrier uses low tags
    elif rank == 0:
        assert dist.recv(out, tag=99) == 3
        same(out, torch.ones(5))
    dist.monitored_barrier(timeout=timedelta(seconds=60))


@check
def subgroups_and_wire(rank):
    odd = dist.new_group([1, 3])
    if rank % 2:
        dist.broadcast(out := torch.tensor(rank), 3, group=odd)
        assert out == 3
        dist.destroy_process_group(odd)
    half, _ = dist.new_subgroups(2)
    dist.all_reduce(out := torch.tensor(rank), group=half)
    assert out == [1, 5][rank // 2]

    narrow = dist.new_group(pg_options=trib.torch.Options(wire="bf16"))
    for elements, group, expected in [(1024, narrow, 1024), (1023, narrow, 1028), (1024, None, 1028)]:
        dist.all_reduce(out := torch.full((elements,), 257.0), group=group)
        same(out, torch.full((elements,), float(expected)))


@check
def the_background(rank):
    """The others start only after rank 0 has gone on, and nobody waits before the future has fired."""
    if rank:
        store().wait(["started"])
    work = dist.all_reduce(out := torch.ones(100_000), async_op=True)
    if rank == 0:
        assert not work.is_completed()
        with pytest.raises(dist.DistBackendError, match="it goes on"):
            work.wait(timedelta(milliseconds=10))
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            work.wait()
        store().set("started", "yes")
    fired = threading.Event()
    future = work.get_future().then(lambda done: (fired.set(), threading.current_thread(), done.value()))
    assert fired.wait(60) and work.is_completed()
    same(future.wait()[2], [torch.full_like(out, SIZE)])
    assert rank or future.value()[1] is not threading.current_thread()
    dist.all_reduce(torch.ones(1 << 20), async_op=True)  # nobody keeps this tensor
    dist.barrier()


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 33), nn.Tanh(), nn.Linear(33, 33), nn.Tanh(), nn.Linear(33, 1))


def plain_gradients():
    model = network()
    model(torch.cat(everyone(6, 8))).mean().backward()
    return [parameter.grad for parameter in model.parameters()]


@check
def overlap_with_backward(rank):
    """The backward pass stops at the first layer until the last layer's gradient has been summed."""
    model, summed, waited = network(), threading.Event(), []
    parallel = DistributedDataParallel(model, bucket_cap_mb=1e-6)

    def hook(state, bucket):
        return default_hooks.allreduce_hook(None, bucket).then(lambda done: (summed.set(), done.value())[1])

    parallel.register_comm_hook(None, hook)
    for step in range(3):  # DDP makes its buckets in the second
        summed.clear()
        model.zero_grad()
        inputs = data(rank, 6, 8).requires_grad_()
        if step == 2:
            model[1].register_full_backward_pre_hook(lambda *_: waited.append(summed.wait(60)))
        parallel(inputs).mean().backward()
    assert waited == [True]
    torch.testing.assert_close([parameter.grad for parameter in model.parameters()], plain_gradients())


@check
def a_hook_that_waits_in_its_callback(rank):
    gradients = []
    for group in (dist.group.WORLD, dist.new_group(backend="gloo")):
        parallel = DistributedDataParallel(network(), process_group=group)
        state = powerSGD_hook.PowerSGDState(group, start_powerSGD_iter=2)
        parallel.register_comm_hook(state, powerSGD_hook.powerSGD_hook)
        for _ in range(3):
            parallel(data(rank, 6, 8)).mean().backward()
        gradients.append([parameter.grad for parameter in parallel.parameters()])
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


@check
def fsdp_on_a_mesh(rank):
    for mesh in (
        init_device_mesh("cpu", (4,)),
        init_device_mesh("cpu", (2, 2), mesh_dim_names=("copy", "shard")),
    ):
        model = network()
        for module in (model[0], model[2], model):
            fully_shard(module, mesh=mesh)
        model(data(rank, 6, 8)).mean().backward()
        torch.testing.assert_close([p.grad.full_tensor() for p in model.parameters()], plain_gradients())


class Refused(torch.utils.data.Dataset):
    def __len__(self):
        return 3

    def __getitem__(self, index):
        with pytest.raises(dist.DistBackendError, match="belongs to the parent process"):
            dist.all_reduce(torch.ones(1))
        return index


@check
def forked_workers(rank):
    for index in torch.utils.data.DataLoader(Refused(), num_workers=1, multiprocessing_context="fork"):
        dist.all_reduce(total := index.clone())
        assert total == index * SIZE


@check
def timeouts_and_failures(rank):
    late = dist.new_group([0, 1])
    if rank == 0:
        dist.set_timeout(timedelta(seconds=0.1), late)
        with pytest.raises(dist.DistBackendError, match=r"all_reduce: not every rank .* 0\.1 s"):
            dist.all_reduce(torch.ones(1), group=late)
    dist.barrier()
    if rank == 1:
        with pytest.raises(dist.DistBackendError, match="rank 0"):
            dist.all_reduce(torch.ones(1), group=late)

    pair = dist.new_group([2, 3])
    if rank >= 2:
        parallel = DistributedDataParallel(network(), process_group=pair)
    if rank == 2:
        with pytest.raises(RuntimeError, match=r"trib: all_reduce: .*rank 1"):
            parallel(data(0, 6, 8)).mean().backward()
    elif rank == 3:
        dist.destroy_process_group(pair)


def run_all():
    warnings.simplefilter("ignore", FutureWarning)  # of the deprecated forms
    dist.init_process_group("trib")
    for function in CHECKS:
        function(dist.get_rank())
        dist.barrier()
    name = dist.get_backend_impl().name()
    dist.destroy_process_group()
    assert [thread.name for thread in threading.enumerate() if "trib" in thread.name] == []
    return name
