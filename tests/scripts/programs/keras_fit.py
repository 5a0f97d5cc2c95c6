"""Keras on torch, fitted to arrays."""

import os

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np

generator = np.random.default_rng(0)
features, labels = generator.normal(size=(600, 12)), generator.integers(3, size=600)
model = keras.Sequential(
    [keras.Input((12,)), keras.layers.Dense(8, "relu"), keras.layers.Dense(3, "softmax")]
)
model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(features[:500], labels[:500], epochs=3, validation_data=(features[500:], labels[500:]), verbose=2)
