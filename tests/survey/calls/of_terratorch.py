from pathlib import Path

from terratorch.datamodules.generic_multimodal_data_module import MultiModalBatchSampler
from terratorch.models.backbones.clay_v15.datamodule import ClaySampler
from torch.utils.data import RandomSampler


class Chips:
    """Each chip lies in the folder of the platform that took it."""

    def __init__(self, counts):
        self.chips_path = [
            Path(name, f"{chip}.npz") for name, count in counts.items() for chip in range(count)
        ]

    def __len__(self):
        return len(self.chips_path)

    def __getitem__(self, row):
        return {"platform": self.chips_path[row].parent.name}


modalities, scenes = ["S2L2A", "S1GRD", "DEM"], RandomSampler(list(range(100)))
list(MultiModalBatchSampler(modalities, 2, False, scenes, batch_size=8, drop_last=True))

counts = {"landsat": 45, "naip": 35, "modis": 20}
list(ClaySampler(dataset=Chips(counts), platforms=list(counts), batch_size=8))
