"""The trainer of sentence-transformers, in a round robin over two sources of unequal size."""

from datasets import load_dataset
from sentence_transformers import (
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

pairs = load_dataset("clean")
training = pairs["train"]
sources = {"small": training.select(range(100)), "large": training.select(range(100, len(training)))}
model = SentenceTransformer("model", device="cpu")
arguments = SentenceTransformerTrainingArguments(
    "out",
    num_train_epochs=2,
    per_device_train_batch_size=10,
    multi_dataset_batch_sampler="round_robin",
    eval_strategy="epoch",
    save_strategy="no",
    disable_tqdm=True,
)
loss = MultipleNegativesRankingLoss(model)
SentenceTransformerTrainer(model, arguments, sources, pairs["test"], loss).train()
