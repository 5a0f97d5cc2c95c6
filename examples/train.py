"""A small DDP training script with one common fault. Its data is made up, so it downloads nothing.

samplercheck watch -- torchrun --standalone --nproc-per-node 2 examples/train.py
"""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset, random_split


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    points = torch.randn(1250, 16)
    data = TensorDataset(points, (points[:, 0] > points[:, 1]).long())
    train_set, val_set = random_split(data, [1000, 250])
    sampler = DistributedSampler(train_set)
    train_loader = DataLoader(train_set, batch_size=32, sampler=sampler)
    val_loader = DataLoader(val_set, batch_size=32, sampler=DistributedSampler(val_set, shuffle=False))

    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for epoch in range(3):
        if "--fixed" in sys.argv:
            sampler.set_epoch(epoch)
        for x, y in train_loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        with torch.no_grad():
            n_right = torch.stack([(model(x).argmax(1) == y).sum() for x, y in val_loader]).sum()
        dist.all_reduce(n_right)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: accuracy {n_right / len(val_set):.2f}")


if __name__ == "__main__":
    main()
    dist.barrier()
    dist.destroy_process_group()
