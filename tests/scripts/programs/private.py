"""Opacus draws Poisson batches, and takes each in parts that fit into memory."""

import torch
from opacus import PrivacyEngine
from opacus.utils.batch_memory_manager import BatchMemoryManager
from torch.utils.data import DataLoader, TensorDataset

x = torch.randn(1200, 10)
y = (x[:, 0] > 0).long()
model = torch.nn.Sequential(torch.nn.Linear(10, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
model, optimizer, loader = PrivacyEngine().make_private(
    module=model,
    optimizer=torch.optim.SGD(model.parameters(), 0.1),
    data_loader=DataLoader(TensorDataset(x[:1000], y[:1000]), 64),
    noise_multiplier=1.0,
    max_grad_norm=1.0,
)
for _ in range(3):
    model.train()
    with BatchMemoryManager(data_loader=loader, max_physical_batch_size=16, optimizer=optimizer) as parts:
        for rows, labels in parts:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(rows), labels).backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        for rows, _ in DataLoader(TensorDataset(x[1000:], y[1000:]), 64):
            model(rows)
