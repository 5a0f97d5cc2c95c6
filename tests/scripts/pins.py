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
