"""A loop under accelerate, with gradient accumulation and gathered evaluation."""

import torch
from accelerate import Accelerator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
torch.manual_seed(0)
training, validation = random_split(TensorDataset(torch.randn(740, 8), torch.randint(3, (740,))), [630, 110])
model = nn.Linear(8, 3)
model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters()))
loader = DataLoader(training, 16, shuffle=True)
loader = accelerator.prepare(loader)
held_out = accelerator.prepare(DataLoader(validation, 16))
for _ in range(2):
    model.train()
    for features, labels in loader:
        with accelerator.accumulate(model):
            accelerator.backward(nn.functional.cross_entropy(model(features), labels))
            optimizer.step()
            optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        for features, labels in held_out:
            accelerator.gather_for_metrics(model(features).argmax(1) == labels)
accelerator.end_training()
