"""PyOD fits an autoencoder, scores its training set, and then new rows."""

import numpy as np
from pyod.models.auto_encoder import AutoEncoder

x = np.random.default_rng(0).normal(size=(800, 10))
m = AutoEncoder(epoch_num=3, batch_size=16, verbose=0).fit(x[:600])
m.decision_function(x[600:])
