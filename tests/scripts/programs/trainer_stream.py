"""The Trainer of transformers on a stream from datasets, which resumes if it is told a checkpoint."""

import sys

from datasets import load_dataset
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
)

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses(sys.argv[1:])
tokenizer = AutoTokenizer.from_pretrained("model")
stream = load_dataset("clean", split="train", streaming=True).shuffle(seed=0, buffer_size=100)
Trainer(
    AutoModelForCausalLM.from_pretrained("model"),
    arguments,
    DataCollatorForLanguageModeling(tokenizer, mlm=False),
    stream.map(lambda row: tokenizer(row["text"]), remove_columns="text"),
).train(arguments.resume_from_checkpoint)
