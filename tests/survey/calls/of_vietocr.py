from vietocr.loader.dataloader import ClusterRandomSampler


class Lines:
    """What the sampler asks of an OCRDataset, which would open a database of images."""

    def __init__(self):
        self.cluster_indices = {}
        for row in range(len(self)):
            self.cluster_indices.setdefault((120, 160, 120, 240, 160, 120)[row % 6], []).append(row)

    def __len__(self):
        return 100


list(ClusterRandomSampler(Lines(), 8, True))
