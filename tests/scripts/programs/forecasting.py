"""pytorch-forecasting's windows of several series, under Lightning."""

import numpy as np
import pandas as pd
from lightning.pytorch import Trainer
from pytorch_forecasting import NBeats, TimeSeriesDataSet

steps, series = np.meshgrid(np.arange(120), np.arange(8))
table = pd.DataFrame({"step": steps.ravel(), "series": series.ravel()})
table["value"] = np.random.default_rng(0).normal(size=len(table))
training = TimeSeriesDataSet(
    table[table.step < 90],
    "step",
    "value",
    ["series"],
    max_encoder_length=12,
    max_prediction_length=4,
    time_varying_unknown_reals=["value"],
)
test = TimeSeriesDataSet.from_dataset(training, table, min_prediction_idx=90)
trainer = Trainer(
    max_epochs=2, accelerator="cpu", logger=False, enable_checkpointing=False, enable_progress_bar=False
)
model = NBeats.from_dataset(training, widths=[8, 8])
trainer.fit(model, training.to_dataloader(True, 16), test.to_dataloader(False, 16))
