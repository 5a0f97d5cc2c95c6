"""PyTorch Frame's table, whose loader gives indices to its collate function."""

import torch
from torch_frame import stype
from torch_frame.data import DataLoader
from torch_frame.datasets import FakeDataset
from torch_frame.nn import ResNet

data = FakeDataset(800, stypes=[stype.numerical, stype.categorical]).materialize().shuffle()
model = ResNet(8, 1, 1, data.col_stats, data.tensor_frame.col_names_dict)
optimizer = torch.optim.Adam(model.parameters())
loader = DataLoader(data[:600].tensor_frame, batch_size=16, shuffle=True)
held_out = DataLoader(data[600:].tensor_frame, batch_size=16)
for _ in range(2):
    model.train()
    for batch in loader:
        optimizer.zero_grad()
        (model(batch).squeeze(1) - batch.y).square().mean().backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        for batch in held_out:
            model(batch)
