"""pycox fits through torchtuples, which fetches whole batches by index."""

import numpy as np
import torchtuples
from pycox.models import CoxPH

random = np.random.default_rng(0)
x, time, event = (random.random(shape, "float32") for shape in ((800, 10), 800, 800))
rows = torchtuples.tuplefy(x, (time, event.round()))
model = CoxPH(torchtuples.practical.MLPVanilla(10, [16], 1), torchtuples.optim.Adam)
model.fit(*rows.iloc[:600], 16, 3, verbose=False, val_data=rows.iloc[600:], val_batch_size=32)
model.compute_baseline_hazards()
