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
)


def frameworks_path():
    return [installed(FRAMEWORKS)]
