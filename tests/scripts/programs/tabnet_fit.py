"""TabNet's own loop, with classes drawn in balance."""

import numpy as np
from pytorch_tabnet.tab_model import TabNetClassifier

x = np.random.default_rng(0).normal(size=(1000, 10)).astype("float32")
y = (x[:, 0] > 0.5).astype("int64")
model = TabNetClassifier(verbose=0)
model.fit(
    x[:800], y[:800], [(x[800:], y[800:])], max_epochs=3, batch_size=32, virtual_batch_size=16, weights=1
)
