"""TorchTNT's unit, which fetches each batch a step ahead."""

import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
from torchtnt.framework import AutoUnit, fit


class Unit(AutoUnit):
    def compute_loss(self, state, data):
        scores = self.module(data[0])
        return torch.nn.functional.cross_entropy(scores, data[1]), scores

    def configure_optimizers_and_lr_scheduler(self, module):
        return torch.optim.SGD(module.parameters(), 0.1), None


torch.manual_seed(0)
x = torch.randn(800, 10)
training, test = (TensorDataset(part, (part[:, 0] > 0).long()) for part in x.split(640))
unit = Unit(module=torch.nn.Linear(10, 2), strategy="ddp", gradient_accumulation_steps=2)
fit(unit, DataLoader(training, 8, sampler=DistributedSampler(training)), DataLoader(test, 8), max_epochs=3)
