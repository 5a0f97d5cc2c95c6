from fuse.data.utils.samplers import BatchSamplerDefault


class Scans:
    """Three diagnoses, of which the first is the most common."""

    def __init__(self, n):
        self.records = [{"data.class": {0: 2, 1: 1, 2: 1}.get(row % 6, 0)} for row in range(n)]

    def __len__(self):
        return len(self.records)

    def __getitem__(self, row):
        return self.records[row]

    def subset(self, rows):
        if rows is not None:
            self.records = [self.records[row] for row in rows]

    def get_multi(self, rows, **options):
        return self.records if rows is None else [self.records[row] for row in rows]


options = {"balanced_class_name": "data.class", "num_balanced_classes": 3, "workers": 0}
list(BatchSamplerDefault(Scans(100), batch_size=6, **options))
