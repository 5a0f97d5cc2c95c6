"""The real training frameworks, which are no dependencies of the product."""

from cache import Pin, installed

HUB = ("huggingface-hub==2.8.0", "httpx2", "httpcore2", "h11", "anyio", "idna", "truststore", "click", "tqdm")
FRAMEWORKS = Pin(
    "transformers==5.27.1",
    (
        *("tokenizers<0.24", "safetensors", "regex", "typer", "pyyaml", *HUB),
        *("accelerate==1.16.0", "lightning==2.6.6", "lightning-utilities", "torchmetrics"),
        *("torchdata==0.11.0", "pyarrow==27.0.0", "requests", "urllib3", "certifi", "charset-normalizer"),
    ),
    folder="frameworks",
)


# dill takes a module for installed, and pickles it by name, only in a folder of this name.
SOURCES = Pin(
    "datasets==5.2.0",
    (
        *("pyarrow==27.0.0", "dill==0.4.1", "multiprocess==0.70.19", "xxhash", "httpx", "httpcore"),
        *(
            "grain==0.2.19",
            "absl-py",
            "etils",
            "portpicker",
            "array_record",
            "importlib_resources",
            "protobuf",
            "zipp",
        ),
    ),
    subfolder="site-packages",
)
RAY = Pin(
    "ray==2.61.0", ("msgpack", "jsonschema", "jsonschema-specifications", "referencing", "rpds-py", "attrs")
)
JAX = Pin("jax==0.10.2", ("jaxlib==0.10.2", "ml_dtypes", "opt_einsum"))


def frameworks_path():
    return [installed(FRAMEWORKS)]


def sources_path(with_ray):
    return [installed(SOURCES), installed(FRAMEWORKS), *([installed(RAY)] if with_ray else [])]
