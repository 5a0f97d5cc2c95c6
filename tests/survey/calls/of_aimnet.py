import numpy as np
from aimnet.data.sgdataset import SizeGroupedDataset, SizeGroupedSampler

molecules = SizeGroupedDataset(
    {
        atoms: {"numbers": np.full((count, atoms), 6), "energy": np.linspace(-2, -1, count)}
        for atoms, count in {3: 45, 5: 35, 8: 20}.items()
    }
)
list(SizeGroupedSampler(molecules, batch_size=8, batch_mode="molecules", shuffle=True, seed=42))
