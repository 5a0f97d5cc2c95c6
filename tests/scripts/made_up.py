"""Tiny made-up data and models, written into the folder of a run."""

import io
import json
import tarfile

import numpy as np
from PIL import Image

WORDS = [f"w{number}" for number in range(200)]
CLASSES = 4


def sentences(count, seed, shortest=30, longest=60):
    """Words are as unevenly frequent as in real text."""
    generator = np.random.default_rng(seed)
    weights = 1 / np.arange(1, len(WORDS) + 1)
    lengths = generator.integers(shortest, longest, count)
    return [" ".join(generator.choice(WORDS, length, p=weights / weights.sum())) for length in lengths]


def documents(folder):
    _splits(folder, [{"text": text} for text in sentences(360, seed=0)])


def preferences(folder):
    columns = zip(*(sentences(200, seed, 10, 20) for seed in range(3)), strict=True)
    _splits(
        folder, [{"prompt": f"{asked} ", "chosen": good, "rejected": bad} for asked, good, bad in columns]
    )


def prompts(folder):
    _splits(folder, [{"prompt": text} for text in sentences(96, 0, 10, 20)])


def pairs(folder):
    columns = zip(*(sentences(360, seed, 10, 20) for seed in range(2)), strict=True)
    _splits(folder, [{"anchor": anchor, "positive": positive} for anchor, positive in columns])


def _splits(folder, rows):
    """Write `clean/`, and `leaky/`, whose training split holds half of the test split too."""
    held_out = len(rows) // 6
    for name, start in (("clean", held_out), ("leaky", held_out // 2)):
        (folder / name).mkdir()
        for split, part in (("train", rows[start:]), ("test", rows[:held_out])):
            (folder / name / f"{split}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in part))


def image_folders(folder):
    generator = np.random.default_rng(0)
    for split, count in (("train", 64), ("val", 16)):
        for label in range(CLASSES):
            place = folder / "images" / split / str(label)
            place.mkdir(parents=True)
            for number in range(count):
                _image(generator).save(place / f"{number}.png")


def shards(folder):
    """Write eight tar files in `mixed/`, and with one class to a file in `sorted/`."""
    generator = np.random.default_rng(0)
    for name in ("mixed", "sorted"):
        (folder / name).mkdir()
        for shard in range(8):
            with tarfile.open(folder / name / f"{shard}.tar", "w") as archive:
                for number in range(128):
                    label = shard % CLASSES if name == "sorted" else generator.integers(CLASSES)
                    picture = io.BytesIO()
                    _image(generator).save(picture, "png")
                    for suffix, content in (("png", picture.getvalue()), ("cls", str(label).encode())):
                        member = tarfile.TarInfo(f"{shard}-{number}.{suffix}")
                        member.size = len(content)
                        archive.addfile(member, io.BytesIO(content))


def _image(generator):
    return Image.fromarray(generator.integers(0, 256, (32, 32, 3), dtype=np.uint8))


def with_language_model(data):
    """Add to a data maker the files of a one-layer Llama's configuration, weights and tokenizer."""

    def make(folder):
        data(folder)
        _language_model(folder / "model")

    return make


def _language_model(place):
    place.mkdir()
    vocabulary = {word: number for number, word in enumerate(["<pad>", "<eos>", "<unk>", *WORDS])}
    width = 16
    files = {
        "config.json": {
            "model_type": "llama",
            "architectures": ["LlamaForCausalLM"],
            "vocab_size": len(vocabulary),
            "hidden_size": width,
            "intermediate_size": width,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "pad_token_id": 0,
            "eos_token_id": 1,
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": "<pad>",
            "eos_token": "<eos>",
            "model_input_names": ["input_ids", "attention_mask"],
        },
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "WhitespaceSplit"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "<unk>"},
        },
    }
    for name, content in files.items():
        (place / name).write_text(json.dumps(content))
    # A safetensors file with no tensor in it, so that transformers initialises every weight.
    header = json.dumps({"__metadata__": {"format": "pt"}}).encode()
    (place / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
