"""scikit-learn's grid search over a skorch classifier, which holds out a part of each fold."""

import numpy as np
import torch
from sklearn.model_selection import GridSearchCV
from skorch import NeuralNetClassifier


class Classifier(torch.nn.Sequential):
    def __init__(self):
        super().__init__(
            torch.nn.Linear(10, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2), torch.nn.Softmax(-1)
        )


x = np.random.default_rng(0).normal(size=(600, 10)).astype("float32")
y = (x[:, 0] > 0).astype("int64")
net = NeuralNetClassifier(Classifier, max_epochs=3, batch_size=16, iterator_train__shuffle=True, verbose=0)
search = GridSearchCV(net, {"lr": [0.01, 0.1]}, cv=2).fit(x[:400], y[:400])
search.score(x[400:], y[400:])
