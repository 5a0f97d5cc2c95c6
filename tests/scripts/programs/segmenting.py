"""MONAI's UNet on random crops, made by two workers."""

import monai
import torch
from monai import transforms

monai.utils.set_determinism(0)
scans = [{"image": torch.rand(1, 32, 32), "label": torch.rand(1, 32, 32).round()} for _ in range(64)]
augment = transforms.Compose(
    [
        transforms.RandSpatialCropd(["image", "label"], (16, 16)),
        transforms.RandFlipd(["image", "label"], prob=0.5),
        transforms.RandGaussianNoised("image", prob=1),
    ]
)
loader = monai.data.DataLoader(monai.data.Dataset(scans, augment), batch_size=8, shuffle=True, num_workers=2)
model = monai.networks.nets.UNet(2, 1, 1, channels=(4, 8), strides=(2,))
loss = monai.losses.DiceLoss(sigmoid=True)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    for batch in loader:
        loss(model(batch["image"]), batch["label"]).backward()
        optimizer.step()
        optimizer.zero_grad()
