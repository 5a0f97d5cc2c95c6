from tempfile import TemporaryDirectory

from graphium.data.sampler import DatasetSubSampler

molecules = [{"labels": {"graph_toxicity" if row < 60 else "graph_energy": 0.5}} for row in range(100)]
fractions = {"graph_toxicity": 0.5, "graph_energy": 1.0}
with TemporaryDirectory() as cache:
    list(iter(DatasetSubSampler(molecules, fractions, cache, "0a1b")))
