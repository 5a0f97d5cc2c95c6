"""The releases that the scripts run on."""

from cache import Pin
from pipelines import PIPELINES
from watched_frameworks import FRAMEWORKS

_PIPELINES = {pin.requirement: pin for pin in PIPELINES}

TRANSFORMERS = FRAMEWORKS  # with accelerate and Lightning
DATASETS = _PIPELINES["datasets==5.2.0"]
WEBDATASET = _PIPELINES["webdataset==1.0.2"]
# Its compiled operators need torch's CUDA build, and only this module asks for them on import.
TORCHVISION = Pin("torchvision==0.28.0", slimmed={"torchvision/_meta_registrations": ""})
TRL = Pin("trl==1.21.0")
TIMM = Pin("timm==1.0.32")
KERAS = Pin("keras==3.16.0", ("absl-py", "h5py", "ml-dtypes", "namex", "optree"))
MONAI = Pin("monai==1.6.2")
PYG = Pin("torch-geometric==2.8.1", ("xxhash", "tqdm"))
SKLEARN = Pin("scikit-learn==1.9.1", ("joblib", "narwhals"))
SENTENCE_TRANSFORMERS = Pin("sentence-transformers==6.3.0")
FASTAI = Pin(
    "fastai==2.8.12",
    (
        "fastcore==2.3.47",
        "fastprogress==1.0.3",
        "fasttransform",
        "fastdownload",
        "plum-dispatch<2.10",
        "beartype",
    ),
)
IGNITE = Pin("pytorch-ignite==0.5.5", ("tqdm",), folder="ignite-engine")
SKORCH = Pin("skorch==1.4.0", ("tabulate", "tqdm"))
OPACUS = Pin("opacus==1.6.0", ("opt-einsum", "tqdm"))
TABNET = Pin("pytorch-tabnet==4.1.0", ("tqdm",))
FORECASTING = Pin("pytorch-forecasting==1.8.0", ("scikit-base==1.0.2", "pandas==2.3.3", "pytz"))
POUTYNE = Pin("poutyne==1.19.0")
PYRO = Pin("pyro-ppl==1.9.2", ("pyro-api", "opt-einsum", "tqdm"))
GPYTORCH = Pin("gpytorch==1.15.2", ("linear-operator==0.6.2",))
TORCHTNT = Pin(
    "torchtnt==0.2.4",
    (
        "setuptools<80",
        "pyre-extensions",
        "typing-inspect",
        "mypy-extensions",
        "tabulate",
        "tqdm",
        "tensorboard",
        "absl-py",
        "protobuf",
    ),
)
DARTS = Pin("darts==0.48.1", ("holidays", "pytorch-lightning==2.6.6"))
MMENGINE = Pin(
    "mmengine-lite==0.10.7",
    ("addict", "opencv-python-headless", "termcolor", "yapf", "platformdirs", "pyyaml"),
)
FRAME = Pin("pytorch-frame==0.3.0", ("tqdm",))
NUMBA = Pin("numba==0.68.1", ("llvmlite==0.50.0",))
PYOD = Pin("pyod==3.6.10", ("tqdm",))
PYCOX = Pin("pycox==0.3.0", ("torchtuples==0.2.2", "h5py"))
