import numpy as np
from cell_load.data_modules.samplers import PerturbationBatchSampler
from torch.utils.data import ConcatDataset, Subset


class Codes:
    """Two cell types, each on a plate of its own and under three perturbations."""

    def __init__(self, n):
        self.n_cells = n
        self.cell_type_codes, self.pert_codes = np.divmod(np.arange(n) * 6 // n, 3)
        self.batch_codes = self.cell_type_codes.copy()


class Screen:
    def __init__(self, n):
        self.h5_path, self.metadata_cache = "screen.h5", Codes(n)

    def __len__(self):
        return self.metadata_cache.n_cells

    def __getitem__(self, cell):
        return cell


cells = ConcatDataset([Subset(Screen(100), list(range(100)))])
list(PerturbationBatchSampler(dataset=cells, batch_size=4, drop_last=False, cell_sentence_len=4, test=False))
