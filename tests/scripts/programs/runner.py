"""MMEngine's runner counts iterations, over an endless sampler."""

import torch
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.runner import Runner
from torch.utils.data import TensorDataset


class Classifier(BaseModel):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(10, 2)

    def forward(self, rows, labels, mode):
        scores = self.layer(rows)
        return {"loss": torch.nn.functional.cross_entropy(scores, labels)} if mode == "loss" else scores


class Count(BaseMetric):
    def process(self, batch, scores):
        self.results.append(len(scores))

    def compute_metrics(self, results):
        return {"rows": sum(results)}


def loader(rows, **sampler):
    data = TensorDataset(rows, (rows[:, 0] > 0).long())
    return {"dataset": data, "batch_size": 8, "sampler": sampler, "collate_fn": {"type": "default_collate"}}


x = torch.randn(800, 10)
Runner(
    Classifier(),
    "out",
    train_dataloader=loader(x[:600], type="InfiniteSampler"),
    val_dataloader=loader(x[600:], type="DefaultSampler", shuffle=False),
    train_cfg={"by_epoch": False, "max_iters": 200, "val_interval": 100},
    val_cfg={},
    val_evaluator=[Count()],
    optim_wrapper={"optimizer": {"type": "SGD", "lr": 0.1}, "accumulative_counts": 2},
).train()
