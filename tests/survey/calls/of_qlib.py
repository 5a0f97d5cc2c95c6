import pandas as pd
from qlib.contrib.model.pytorch_gats_ts import DailyBatchSampler


class Quotes:
    """Ordered by instrument and then by day, as qlib's time series are."""

    def __init__(self, instruments, days):
        self.index = pd.MultiIndex.from_product([instruments, days], names=["instrument", "datetime"])

    def get_index(self):
        return self.index.swaplevel()

    def __len__(self):
        return len(self.index)


list(DailyBatchSampler(Quotes(list("ABCDEF"), pd.bdate_range("2020-01-06", periods=15))))
