"""Darts cuts windows from one series, and scores a later part of it."""

import numpy as np
from darts import TimeSeries
from darts.models import NBEATSModel

series = TimeSeries.from_values(np.random.default_rng(0).normal(size=900).astype("float32"))
options = {"accelerator": "cpu", "enable_progress_bar": False}
model = NBEATSModel(16, 4, num_stacks=1, layer_widths=8, n_epochs=2, batch_size=16, pl_trainer_kwargs=options)
model.fit(series[:650], val_series=series[650:])
model.predict(8)
