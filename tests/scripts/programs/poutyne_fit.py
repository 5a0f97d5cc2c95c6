"""Poutyne fits arrays, with two batches to a step."""

import torch
from poutyne import Model

x = torch.randn(800, 10)
y = (x[:, 0] > 0).long()
model = Model(
    torch.nn.Sequential(torch.nn.Linear(10, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2)),
    "sgd",
    "cross_entropy",
)
model.fit(x[:600], y[:600], (x[600:], y[600:]), batch_size=16, epochs=3, batches_per_step=2, verbose=False)
