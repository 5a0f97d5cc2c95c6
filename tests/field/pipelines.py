"""Pinned releases of libraries that make streams and whole loaders.

torchdata 0.11.0 and accelerate 1.16.0 are pinned in releases.py. Ask for both to get a stateful loader.
"""

from cache import Pin

REQUESTS = ("requests", "urllib3", "idna", "certifi", "charset-normalizer")
HUB = ("huggingface-hub==0.35.3", "tqdm", "pyyaml", *REQUESTS)
AIOHTTP = (
    "aiohttp",
    "aiohappyeyeballs",
    "aiosignal",
    "attrs",
    "frozenlist",
    "multidict",
    "propcache",
    "yarl",
)
OLD_DATASETS = (
    *("pyarrow==20.0.0", "pyarrow-hotfix", "dill==0.3.8", "multiprocess==0.70.16", "xxhash"),
    *("httpx", "httpcore", "h11", "anyio"),
    *HUB,
    *AIOHTTP,
)
DATASETS = (
    *("pyarrow==27.0.0", "dill==0.4.1", "multiprocess==0.70.19", "xxhash", "huggingface-hub==2.8.0"),
    *("httpx2", "httpcore2", "h11", "anyio", "idna", "truststore", "click", "tqdm", "pyyaml"),
)
GRAIN = ("absl-py", "array-record", "etils", "importlib-resources", "portpicker", "protobuf")
LITDATA = ("lightning-utilities", "boto3", "botocore", "s3transfer", "jmespath", *REQUESTS)

# A library's releases stand oldest first, and the last is the one that examples/ is written for.
PIPELINES = [
    Pin("accelerate==1.14.0", ("torchdata==0.11.0", "safetensors", *HUB)),
    *(Pin(f"datasets=={each}", OLD_DATASETS) for each in ("2.20.0", "2.21.0", "3.5.1", "4.5.0", "4.8.4")),
    # Outside a site-packages folder, dill pickles pyarrow by value, and fails on its newer releases.
    Pin("datasets==5.2.0", DATASETS, subfolder="site-packages"),
    *(Pin(f"grain=={each}", GRAIN) for each in ("0.2.15", "0.2.16", "0.2.19")),
    Pin("litdata==0.2.29", LITDATA),
    Pin("litdata==0.2.78", (*LITDATA, "tifffile")),
    Pin("webdataset==1.0.2", ("braceexpand", "pyyaml")),
]
