"""Ignite's trainer and evaluator, over the loaders that it shards itself."""

import ignite.distributed as idist
import torch
from ignite.engine import Events, create_supervised_evaluator, create_supervised_trainer
from ignite.metrics import Accuracy
from torch.utils.data import TensorDataset, random_split

idist.initialize("gloo")
torch.manual_seed(0)
x = torch.randn(800, 10)
training, test = random_split(TensorDataset(x, (x[:, 0] > 0).long()), [640, 160])
loader, held_out = (
    idist.auto_dataloader(training, batch_size=16, shuffle=True),
    idist.auto_dataloader(test, batch_size=16),
)
model = idist.auto_model(
    torch.nn.Sequential(torch.nn.Linear(10, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
trainer = create_supervised_trainer(
    model, optimizer, torch.nn.CrossEntropyLoss(), gradient_accumulation_steps=2
)
evaluator = create_supervised_evaluator(model, {"accuracy": Accuracy()})
trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: evaluator.run(held_out))
trainer.add_event_handler(Events.EPOCH_STARTED, lambda: loader.sampler.set_epoch(trainer.state.epoch))
trainer.run(loader, 3)
idist.finalize()
