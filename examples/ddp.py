"""Trains a small classifier with DistributedDataParallel. Only the backend's name is Tributary's.

Rank 0 prints the loss, and every rank a hash of its weights. docs/pytorch.md says how to run it.
"""

import argparse
import hashlib
import sys

import torch
import torch.distributed as dist
from torch import nn

FEATURES, CLASSES, BATCH = 64, 10, 64


def train(steps: int) -> nn.Module:
    torch.manual_seed(0)
    truth = torch.randn(FEATURES, CLASSES)
    torch.manual_seed(1 + dist.get_rank())  # each rank has data of its own; DDP hands out rank 0's weights
    model = nn.Sequential(
        nn.Linear(FEATURES, 256), nn.Tanh(), nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, CLASSES)
    )
    parallel = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(1, steps + 1):
        inputs = torch.randn(BATCH, FEATURES)
        loss = nn.functional.cross_entropy(parallel(inputs), (inputs @ truth).argmax(dim=1))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 1 or step % 10 == 0:
            total = loss.detach()
            dist.all_reduce(total)
            if dist.get_rank() == 0:
                sys.stdout.write(f"step {step} loss {total.item() / dist.get_world_size():.6f}\n")
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="trib")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()

    dist.init_process_group(backend=arguments.backend)
    weights = nn.utils.parameters_to_vector(train(arguments.steps).parameters()).detach()
    sys.stdout.write(f"rank {dist.get_rank()} weights {hashlib.sha256(weights.numpy()).hexdigest()[:16]}\n")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
