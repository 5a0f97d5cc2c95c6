"""The scripts, and one fault for each.

The verdicts are model-labelled, and were written down before the first run: every healthy run exits 0, and a
fault fails one of the invariants that stand beside it.
"""

from pathlib import Path

import made_up
import pins
from running import Fault, Script

PROGRAMS = Path(__file__).absolute().parent / "programs"
HUGGING_FACE = (pins.DATASETS, pins.TRANSFORMERS)
TRAINER_FLAGS = "--output_dir out --use_cpu --bf16 false --report_to none --disable_tqdm true"
TRL_FLAGS = (
    f"{TRAINER_FLAGS} --model_name_or_path model --dataset_name clean --gradient_checkpointing false"
    " --num_train_epochs 2 --eval_strategy epoch --save_strategy no"
)
LEAK = "half of the test rows are trained on"


def trl(name, flags, data, ranks=1):
    """One of the scripts that TRL ships, as it is."""
    return Script(
        f"trl-{name}",
        (f"trl/scripts/{name}.py",),
        f"{name}.py {TRL_FLAGS} {flags}",
        Fault(LEAK, ("disjoint-splits",), flags="--dataset_name leaky"),
        pins=(pins.TRL, *HUGGING_FACE),
        ranks=ranks,
        data=made_up.with_language_model(data),
    )


def program(name, file, what, named_by, search, replace, **settings):
    """A program of ours over a released library, whose fault is one edit."""
    fault = Fault(what, (named_by,), ((file, search, replace),))
    return Script(name, (PROGRAMS / file,), file, fault, **settings)


def leaking(name, file, search, replace, *needs):
    """A program whose fault scores some of the rows that it trains on."""
    return program(
        name, file, "some test rows are trained on", "disjoint-splits", search, replace, pins=needs
    )


SCRIPTS = [
    trl("sft", "--packing --packing_strategy wrapped --max_length 64", made_up.documents),
    trl("dpo", "--max_length 64", made_up.preferences),
    trl(
        "grpo",
        "--reward_funcs get_soft_overlong_punishment --num_generations 4 --max_completion_length 4"
        " --per_device_train_batch_size 16 --per_device_eval_batch_size 16",
        made_up.prompts,
        ranks=2,
    ),
    Script(
        "trainer-resume",
        (PROGRAMS / "trainer_stream.py",),
        f"trainer_stream.py {TRAINER_FLAGS} --max_steps 20 --save_steps 15",
        Fault("a resume does not skip what was read", ("resume",), flags="--ignore_data_skip"),
        pins=HUGGING_FACE,
        data=made_up.with_language_model(made_up.documents),
        relaunch="--max_steps 35 --resume_from_checkpoint out/checkpoint-15",
    ),
    program(
        "webdataset",
        "tar_shards.py",
        "shards are not split by rank",
        "coverage",
        "webdataset.split_by_node",
        "None",
        pins=(pins.WEBDATASET,),
        ranks=2,
        data=made_up.shards,
    ),
    program(
        "webdataset-sorted",
        "tar_shards.py",
        "a small buffer over shards of one class",
        "mixing",
        "mixed/",
        "sorted/",
        pins=(pins.WEBDATASET,),
        data=made_up.shards,
    ),
    program(
        "fsdp2-tp",
        "mesh.py",
        "tensor-parallel peers get different rows",
        "coverage",
        ', mesh["dp"].size(), mesh["dp"].get_local_rank()',
        "",
        ranks=4,
    ),
    program(
        "lightning",
        "lightning_lstm.py",
        "each rank splits with its own seed",
        "disjoint-splits",
        "seed_everything(0)",
        'seed_everything(int(__import__("os").environ["RANK"]))',
        pins=(pins.TRANSFORMERS,),
        ranks=2,
    ),
    program(
        "accelerate",
        "accelerated.py",
        "the training loader is not prepared",
        "coverage",
        "loader = accelerator.prepare(loader)",
        "",
        pins=(pins.TRANSFORMERS,),
        ranks=2,
    ),
    program(
        "timm-loader",
        "timm_loader.py",
        "no set_epoch",
        "epochs",
        "loader.sampler.set_epoch(epoch)",
        "",
        pins=(pins.TIMM, pins.TORCHVISION, pins.TRANSFORMERS),
        ranks=2,
        data=made_up.image_folders,
    ),
    program("keras", "keras_fit.py", LEAK, "disjoint-splits", "[:500]", "[:550]", pins=(pins.KERAS,)),
    program(
        "monai",
        "segmenting.py",
        "torch's loader clones the transforms' seeds",
        "independent-draws",
        "monai.data.DataLoader",
        "torch.utils.data.DataLoader",
        pins=(pins.MONAI,),
    ),
    program(
        "pyg",
        "graphs.py",
        "shuffled again between the two slices",
        "disjoint-splits",
        "dataset[240:]",
        "dataset.shuffle()[240:]",
        pins=(pins.PYG, pins.TRANSFORMERS),
    ),
    program(
        "sentence-transformers",
        "embedding.py",
        LEAK,
        "disjoint-splits",
        '"clean"',
        '"leaky"',
        pins=(pins.SENTENCE_TRANSFORMERS, pins.SKLEARN, *HUGGING_FACE),
        data=made_up.with_language_model(made_up.pairs),
    ),
    program(
        "fastai",
        "fastai_table.py",
        LEAK,
        "disjoint-splits",
        "range(640))",
        "range(720))",
        pins=(pins.FASTAI, pins.SKLEARN, pins.TORCHVISION, pins.TRANSFORMERS),
    ),
    program(
        "ignite",
        "ignite_engine.py",
        "no set_epoch",
        "epochs",
        "loader.sampler.set_epoch(trainer.state.epoch)",
        "0",
        pins=(pins.IGNITE,),
        ranks=2,
    ),
    program(
        "torchtnt",
        "tnt_unit.py",
        "no DistributedSampler",
        "coverage",
        "sampler=DistributedSampler(training)",
        "shuffle=True",
        pins=(pins.TORCHTNT,),
        ranks=2,
    ),
    leaking("skorch", "skorch_search.py", "[400:]", "[300:]", pins.SKORCH, pins.SKLEARN),
    leaking("opacus", "private.py", "[1000:]", "[900:]", pins.OPACUS),
    leaking("tabnet", "tabnet_fit.py", "[800:]", "[700:]", pins.TABNET, pins.SKLEARN),
    leaking(
        "forecasting", "forecasting.py", "idx=90", "idx=60", pins.FORECASTING, pins.SKLEARN, pins.TRANSFORMERS
    ),
    leaking("poutyne", "poutyne_fit.py", "[600:]", "[500:]", pins.POUTYNE, pins.TRANSFORMERS),
    leaking("pyro", "variational.py", "[600:]", "[500:]", pins.PYRO),
    leaking("gpytorch", "gaussian.py", "[600:]", "[500:]", pins.GPYTORCH),
    leaking("darts", "darts_fit.py", "[650:]", "[500:]", pins.DARTS, pins.SKLEARN, pins.TRANSFORMERS),
    leaking("mmengine", "runner.py", "[600:]", "[500:]", pins.MMENGINE),
    leaking("pytorch-frame", "frames.py", "data[600:]", "data.shuffle()[600:]", pins.FRAME),
    leaking("pyod", "outliers.py", "[600:]", "[500:]", pins.PYOD, pins.NUMBA, pins.SKLEARN),
    leaking(
        "pycox", "survival.py", "[600:]", "[500:]", pins.PYCOX, pins.NUMBA, pins.SKLEARN, pins.TRANSFORMERS
    ),
]
