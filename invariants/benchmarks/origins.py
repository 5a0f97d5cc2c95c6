"""Make sure that the code being measured is the commit's.

Python falls back on an installed copy without a word. Both sides of a comparison would then be the same
code, and every commit would pass.
"""

import json
import os
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from urllib.parse import unquote, urlparse

from ..errors import CannotCheck
from ..subjects.imports import module_files

TREE_VARIABLE, REPOSITORY_VARIABLE = "SAMPLERCHECK_BENCHMARK_TREE", "SAMPLERCHECK_BENCHMARK_REPOSITORY"


def is_source_in(folder: Path, file: Path) -> bool:
    """Say whether a file is the project's own, and not part of an environment inside its folder."""
    if not file.is_relative_to(folder) or "site-packages" in file.relative_to(folder).parts:
        return False
    environments = (Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix))
    return not any(folder in prefix.parents and file.is_relative_to(prefix) for prefix in environments)


def refuse_other_copies() -> None:
    """Raise CannotCheck if a module of the project was imported from outside the measured tree."""
    if TREE_VARIABLE not in os.environ:
        return
    tree, repository = Path(os.environ[TREE_VARIABLE]), Path(os.environ[REPOSITORY_VARIABLE])
    installed = set(_installed_from(repository))
    for name, file in module_files():
        if name.partition(".")[0] == "samplercheck":
            continue  # the measure, which may be vendored
        if file in installed or (is_source_in(repository, file) and not file.is_relative_to(tree)):
            raise CannotCheck(
                f"{name} was imported from {file}, and not from the files being measured. "
                "If it is among them, add the folder that holds it to `pythonpath` in asv.conf.json"
            )


def _installed_from(repository: Path) -> Iterator[Path]:
    for distribution in distributions():
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        source = Path(unquote(url.path))
        # A wheel in the project's folder may as well be someone else's.
        if url.scheme == "file" and source.is_dir() and source.resolve().is_relative_to(repository):
            # An editable install lists only the module that finds the real ones.
            files = (file for file in distribution.files or () if not file.name.startswith("__editable"))
            yield from (Path(str(file.locate())) for file in files)
