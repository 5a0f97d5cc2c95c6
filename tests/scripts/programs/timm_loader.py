"""A model and a loader of timm's on two ranks, with repeated augmentation."""

import timm
import torch
from timm.data import create_dataset, create_loader
from torch import distributed, nn

distributed.init_process_group("gloo")
timm.utils.random_seed(0, distributed.get_rank())
model = nn.parallel.DistributedDataParallel(timm.create_model("test_resnet", num_classes=4))
loader = create_loader(
    create_dataset("", "images", "train"),
    (3, 32, 32),
    16,
    is_training=True,
    num_aug_repeats=3,
    num_workers=1,
    distributed=True,
    device=torch.device("cpu"),
)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for epoch in range(3):
    loader.sampler.set_epoch(epoch)
    for images, labels in loader:
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
distributed.destroy_process_group()
