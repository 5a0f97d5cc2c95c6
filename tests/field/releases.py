"""The pinned releases, and what the gate finds in each."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Release:
    requirement: str
    example: str
    findings: dict[str, str]  # for each subject, all the invariants that fail
    imports: tuple[str, ...] = ()  # light packages that it needs
    # A new __init__.py for each package that would import something heavy. The samplers are untouched.
    slimmed: dict[str, str] = field(default_factory=dict)
    is_light: bool = False
    # Subjects that the next release imports or calls in another way, so that their scripts cannot run there.
    reshaped: tuple[str, ...] = ()

    @property
    def expected(self):
        return {
            (subject, each) for subject, invariants in self.findings.items() for each in invariants.split()
        }


ACCELERATE = ("pyyaml", "safetensors", "huggingface-hub")
SHARDS = {"BatchSamplerShard": "length", "SkipBatchSampler": "completes"}
BRAIN = {"torch_brain/datasets": "from .dataset import DatasetIndex"}
BRAIN_0_1 = {
    "torch_brain": "",
    "torch_brain/data": "from temporaldata import Interval",
    "torch_brain/samplers": "from ..data.sampler import *",
}
WINDOWS = {"evaluation_of_a_shuffle": "coverage", "RandomFixedWindowSampler": "length"}

# A library's releases stand oldest first.
RELEASES = [
    Release(
        "annbatch==0.3.0",
        "annbatch",
        {
            "SequentialSampler": "mask-mid-pass",
            "RandomSampler": "no-aliasing falsy-seed completes length num-samples mask-mid-pass",
            "ClassSampler": "no-aliasing falsy-seed mask-mid-pass weights-by-label",
            "WeightedClassSampler": "no-aliasing falsy-seed mask-mid-pass weights-by-label",
            "DistributedSampler": "wrapped-unmodified well-formed",
        },
    ),
    Release(
        "annbatch==0.3.1",
        "annbatch",
        {
            "SequentialSampler": "mask-mid-pass",
            "RandomSampler": "completes length num-samples mask-mid-pass",
            "ClassSampler": "lifecycle",
            "WeightedClassSampler": "lifecycle",
            "DistributedSampler": "well-formed lifecycle",
        },
        is_light=True,
    ),
    Release("torch==2.13.0", "torch", {"WeightedRandomSampler": "distribution"}, is_light=True),
    Release(
        "aitune==0.6.0",
        "aitune",
        {
            "MinMaxRandomDataset": "length num-samples index-iter-agree",
            "ensure_enough_samples": "wrapped-unmodified",
        },
        slimmed={"aitune": "", "aitune/torch": ""},
        is_light=True,
    ),
    Release(
        "torch-brain==0.1.2",
        "torch_brain",
        WINDOWS
        | {"DistributedEvaluationSamplerWrapper": "length", "evaluation_of_a_shuffle": "length coverage"},
        ("temporaldata", "h5py", "einops"),
        BRAIN_0_1,
        reshaped=("DistributedEvaluationSamplerWrapper", "evaluation_of_a_shuffle"),
    ),
    Release("torch-brain==0.2.0", "torch_brain", WINDOWS, ("h5py",), BRAIN),
    Release("torch-brain==0.2.1", "torch_brain", WINDOWS, ("h5py",), BRAIN),
    *(
        Release(f"accelerate=={version}", "accelerate", {"SeedableRandomSampler": found} | SHARDS, ACCELERATE)
        for version, found in {
            "0.24.1": "seed-matters length num-samples",
            "0.25.0": "epochs",
            "0.27.1": "epochs",
            "0.27.2": "reproducible seed-matters",
            "1.16.0": "reproducible seed-matters",
        }.items()
    ),
    *(
        Release(
            f"lightning-fabric=={version}",
            "lightning",
            {"DistributedSamplerWrapper": found},
            ("lightning-utilities",),
        )
        for version, found in {"2.6.0": "epochs independent-passes", "2.6.1": "independent-passes"}.items()
    ),
    Release(
        "torchdata==0.10.1",
        "torchdata",
        {
            "RandomSampler": "seed-matters resume",
            "BatchSampler": "seed-matters independent-passes resume",
            "StatefulDistributedSampler": "resume",
        },
        reshaped=("BatchSampler",),
    ),
    Release(
        "torchdata==0.11.0",
        "torchdata",
        {"RandomSampler": "reseed", "BatchSampler": "reseed", "StatefulDistributedSampler": "resume"},
    ),
    Release(
        "mmengine==0.10.7",
        "mmengine",
        {"InfiniteSampler": "abandoned-pass"},
        ("addict", "pyyaml", "termcolor", "yapf", "platformdirs"),
        {"mmengine": ""},
        is_light=True,
    ),
    Release("timm==1.0.32", "timm", {}, slimmed={"timm": "", "timm/data": ""}),
    Release(
        "monai==1.6.2",
        "monai",
        {"DistributedSampler": "completes", "DistributedWeightedRandomSampler": "epochs completes"},
    ),
    Release("pytorch-ignite==0.5.5", "ignite", {"DistributedProxySampler": "global-rng epochs"}),
    Release(
        "pytorch-metric-learning==2.9.0",
        "metric_learning",
        {"MPerClassSampler": "reseed length"},
        ("tqdm",),
        {"pytorch_metric_learning/samplers": ""},
    ),
]
BY_NAME = {each.requirement: each for each in RELEASES}


def successor(release):
    later = RELEASES[RELEASES.index(release) + 1 :]
    return next((each for each in later if each.example == release.example), None)
