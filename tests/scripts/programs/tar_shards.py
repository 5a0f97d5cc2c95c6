"""A classifier on webdataset's ready-made batches."""

import os

import torch
import webdataset
from torch import distributed, nn

model = nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 4))
if "RANK" in os.environ:
    distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
dataset = (
    webdataset.WebDataset("mixed/{0..7}.tar", shardshuffle=8, nodesplitter=webdataset.split_by_node)
    .shuffle(32)
    .decode("torchrgb")
    .to_tuple("png", "cls")
    .batched(16)
)
loader = webdataset.WebLoader(dataset, batch_size=None, num_workers=1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for _ in range(2):
    for images, labels in loader:
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
