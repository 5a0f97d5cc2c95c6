"""A tabular learner of fastai's."""

import numpy as np
import pandas as pd
from fastai.tabular.all import CategoryBlock, Normalize, TabularPandas, tabular_learner

generator = np.random.default_rng(0)
columns = list("abcdef")
table = pd.DataFrame(generator.normal(size=(800, 6)), columns=columns)
table["label"] = generator.integers(3, size=800)
splits = list(range(640)), list(range(640, 800))
rows = TabularPandas(table, [Normalize], [], columns, "label", CategoryBlock(), splits)
learner = tabular_learner(rows.dataloaders(bs=32), layers=[16])
with learner.no_bar():
    learner.fit_one_cycle(3)
