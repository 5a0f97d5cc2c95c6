import pandas as pd
from scalex.data import BatchSampler

experiments = pd.Series(["a"] * 45 + ["b"] * 34 + ["c"] * 21, dtype="category").rename("cell{}".format)
list(BatchSampler(8, experiments, drop_last=False))
