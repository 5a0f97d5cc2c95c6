from nonechucks.dataset import SafeDataset
from nonechucks.sampler import SafeSampler


class Files:
    def __len__(self):
        return 100

    def __getitem__(self, row):
        if row % 17 == 5:
            raise OSError("the file is damaged")
        return row


list(SafeSampler(SafeDataset(Files())))
