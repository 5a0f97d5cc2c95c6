from pytorch_lightning_spells.samplers import SortishSampler, SortSampler

texts = [[1] * (5 + row * 37 % 101) for row in range(100)]
list(SortishSampler(texts, key=lambda row: len(texts[row]), bs=8, chunk_size=4))
list(SortSampler(texts, key=lambda row: len(texts[row])))
